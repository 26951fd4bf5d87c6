"""How much may be read. Each check comes before the memory is spent, and its message names the limit."""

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
