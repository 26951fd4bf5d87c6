"""How much may be read. Each check comes before the memory is spent, and its message names the limit."""

import numpy as np

from soilresponse.errors import InputError

# Judgement: what a laptop can hold in memory.
MOST_FILE_BYTES = 10**9
MOST_UNPACKED_BYTES = 4 * 10**9  # of a whole archive
MOST_COLUMNS = 5000
MOST_LINE_BYTES = 10**6
# Judgement: readings pack 3- to 30-fold. What grows much further is mostly empty or repeats itself.
MOST_GROWTH = 100
FREE_BYTES = 32 * 10**6  # any file may grow to this size
CELL_BYTES = 8
FREE_UNEVEN_ROWS = 500_000
SHORTEST_ROW_BYTES = 20  # a time stamp and a reading
# Judgement. A series is one variable of one sensor; more than this is for the grid commands.
MOST_SERIES = 100_000
MOST_SITE_DAYS = 50_000_000  # 400 MB a variable
MOST_SERIES_DAYS = 400_000_000
IN_PARTS = "Run them in parts, or as a cube with `soilresponse grid`."


def _size(count: float) -> str:
    return f"{count / 1e9:.4g} GB" if count >= 1e9 else f"{count / 1e6:.4g} MB"


def room(on_disk: int, most: int = MOST_FILE_BYTES) -> int:
    """The bytes to which so many on disk may grow."""
    return min(max(MOST_GROWTH * on_disk, FREE_BYTES), most)


def require_size(place: object, size: int) -> None:
    if size > MOST_FILE_BYTES:
        raise InputError(f"{place} is {_size(size)}; the limit is {_size(MOST_FILE_BYTES)}. Split it up.")


def require_unpacked(
    place: object, size: int, on_disk: int, advice: str, most: int = MOST_FILE_BYTES
) -> None:
    if size > (limit := room(on_disk, most)):
        why, advice = (f" for {_size(on_disk)} on disk", advice) if limit < most else ("", "Split it up.")
        raise InputError(f"{place}, unpacked, is over the limit of {_size(limit)}{why}. {advice}")


def require_cells(place: object, cells: int, on_disk: int, advice: str) -> None:
    if cells > (limit := room(on_disk) // CELL_BYTES):
        raise InputError(
            f"{place} spans {cells:,} cells; the limit is {limit:,} for {_size(on_disk)} on disk. {advice}"
        )


def require_columns(place: object, count: int) -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"{place} has {count} columns; the limit is {MOST_COLUMNS}. Split it up.")


def most_uneven_rows(text_bytes: int, width: int) -> int:
    """Of the rows with more or fewer cells than headings, each of which is parsed alone and padded."""
    return max(
        min(FREE_UNEVEN_ROWS, FREE_BYTES // CELL_BYTES // width), text_bytes // max(width, SHORTEST_ROW_BYTES)
    )


def require_series(place: object, count: int) -> None:
    if count > MOST_SERIES:
        raise InputError(
            f"{place}: {count:,} series (sensors times variables) are over the limit of {MOST_SERIES:,}. "
            + IN_PARTS
        )


def require_site_days(sites: int, first: np.datetime64, last: np.datetime64) -> None:
    if sites * int((last - first).astype(int)) > MOST_SITE_DAYS:
        raise InputError(
            f"{sites} sites from {first} to {last} are over the limit of {MOST_SITE_DAYS:,} site-days. "
            + IN_PARTS
        )


def require_series_days(days: int) -> None:
    if days > MOST_SERIES_DAYS:
        raise InputError(
            f"The series of all sensors and variables span {days:,} days; the limit is {MOST_SERIES_DAYS:,}. "
            + IN_PARTS
        )
