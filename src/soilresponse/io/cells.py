"""Cells to numbers, as loggers and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from soilresponse.errors import InputError
from soilresponse.records import Bools, Floats, Ints

MISSING_CODES = np.array(
    [-99999, -9999.9, -9999, -8888, -7999, -6999, -999.9, -999, -99.99, -99.9, -99, 6999, 7999, 9999, 99999]
)
MISSING_WORDS = r"|-+|[*. ]+|nan?|n/a|n\.a\.|#n/a|#nv|=#n/a|null|none"
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GROUPED = r"^-?[1-9]\d{0,2}[.,]\d{3}$"
Where = Callable[[str], str]  # names the place of a cell, for messages


def distinct(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The different cells, and each row's number among them: slow work is then done once for each."""
    encoded = cells.dictionary_encode()
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    return encoded.dictionary, encoded.indices


def to_numbers(cells: pa.Array, where: Where, *, thousands: bool = False) -> tuple[Floats, list[str]]:
    """The numbers, NaN where one is missing, and the words found in their place.

    `thousands` says that the quantity reaches them, so 1,234 has two readings.
    """
    words: list[str] = []
    try:
        cells[:100].cast(pa.float64(), safe=False)  # failing on all cells is slow
        numbers = cells.cast(pa.float64(), safe=False)
    except pa.ArrowNotImplementedError:
        raise InputError(f"{where('')}: holds {cells.type}, not numbers.") from None
    except pa.ArrowInvalid:
        texts, codes = distinct(cells)
        texts = _decimal_points(pc.utf8_trim_whitespace(texts), where, thousands)
        sound = pc.match_substring_regex(texts, _NUMBER)
        for cell in texts.filter(pc.invert(sound)).to_pylist():
            if re.search(r"\d", unicodedata.normalize("NFKC", cell)) and not cell.startswith("#"):
                raise InputError(
                    f"{where(cell)}: {cell[:40]!r} is not a number. Correct or empty the cell."
                ) from None
            if not re.fullmatch(MISSING_WORDS, cell.lower()):
                words.append(cell)
        numbers = pc.if_else(sound, texts, None).cast(pa.float64()).take(codes)
    return _without_codes(to_floats(numbers), thousands), words


def to_floats(numbers: pa.Array) -> Floats:
    """A copy, with NaN for null. Arrow's own memory is then free for the next file."""
    return numbers.to_numpy(zero_copy_only=False).astype(float)


def _without_codes(values: Floats, thousands: bool) -> Floats:
    """The values, changed in place: NaN for each code that stands for a missing one."""
    sizes = np.abs(values)
    if len(values) > 2 and np.mean(sizes == 9.999) > 0.5:  # 9999 with a thousands point
        values[sizes == 9.999] = np.nan
    if not (large := np.flatnonzero(sizes >= 99)).size:
        return values
    coded = large[np.isin(values[large], MISSING_CODES) | (sizes[large] > 1e30)]
    codes = values[coded]
    values[coded] = np.nan
    if thousands and coded.size:
        values[coded] = np.where(_on_the_way(values, coded, codes), codes, np.nan)
    return values


def _on_the_way(values: Floats, rows: Ints, codes: Floats) -> Bools:
    """A drying soil passes -99 and -999 hPa. There they are readings: those on both sides are near them."""
    known = np.flatnonzero(np.isfinite(values))
    around, after = np.pad(values[known], 1, constant_values=np.nan), np.searchsorted(known, rows)
    near = np.abs(np.stack([around[after], around[after + 1]]) / codes - 1) < 0.25
    return near.all(axis=0) & np.isin(codes, (-99, -999))


def _decimal_points(cells: pa.Array, where: Where, thousands: bool) -> pa.Array:
    cells = pc.replace_substring_regex(cells, "^[−–]", "-")
    cells = pc.replace_substring_regex(cells, r"^(-?\d{1,3})['’ \x{a0}\x{202f}](\d{3}([.,]\d+)?)$", r"\1\2")
    cells = pc.replace_substring_regex(cells, r"^(-?\d{1,3})(?:,(\d{3}\.\d+)|\.(\d{3},\d+))$", r"\1\2\3")
    signed = {sign: cells.filter(pc.match_substring(cells, sign)) for sign in ",."}
    grouped = [
        sign for sign, own in signed.items() if pc.all(pc.match_substring_regex(own, _GROUPED)).as_py()
    ]
    if len(signed[","]) and grouped:
        sign, example = grouped[0], signed[grouped[0]][0].as_py()
        codes = set(signed[sign].to_pylist()) <= {f"9{sign}999", f"-9{sign}999"}
        if codes or (len(grouped) == 1 and len(signed["."])):  # the other sign is the decimal one
            cells = pc.replace_substring(cells, sign, "")
        elif thousands:
            raise InputError(
                f"{where(example)}: {example!r} may hold a decimal or a thousands sign. "
                "Save the column without thousands signs."
            )
    return pc.replace_substring(cells, ",", ".")
