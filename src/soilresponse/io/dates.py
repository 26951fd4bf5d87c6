"""Cells to time stamps, in seconds on the file's own clock. Day and month are never swapped on a guess."""

import re
from calendar import isleap
from datetime import date
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from soilresponse.errors import InputError
from soilresponse.io.cells import Where, distinct, to_floats
from soilresponse.io.vocabulary import plain
from soilresponse.records import Floats
from soilresponse.variables import DAY_S

# Judgement, in years.
YEARS = (1800, 2200)
LONGEST_GAP_YEARS = 20  # a few rows further than this from all others are a typing error

ORDERS = ("dmy", "mdy", "ymd")
_EPOCH = date(1970, 1, 1).toordinal()
_SERIAL_1970 = 25_569  # as spreadsheets count days
_MONTHS = r"jan fe[bv] ma?e?r|mrz a[pv]r ma[iy] jun|juin jul|juil aug|aou sep o[ck]t nov de[cz]"
_CLOCK = r"(\d\d?)(?:[:h]([0-5]\d)(?::([0-5]\d)(?:[.,]\d+)?)?)?\s*(?:([ap])\.?m\.?)?"
_ZONE = r"\s*(?:z|utc|gmt|[a-z]{1,2}[sde][tz])?\s*(?:[-+]\d\d?:?(?:\d\d)?)?"
_MEANT_AS_DATE = re.compile(r"\d\W+\w+\W+\d|\d{5}|\d[-/.]\d|\d\W* \d{4}|\d{4}[_ ]\d{3}|\d[A-Za-z]{3}\d\d")


def to_stamps(cells: pa.Array, where: Where, order: str = "") -> tuple[Floats, str]:
    """The stamps, NaN in a row without (a total, a repeated heading), and a remark on their spelling."""
    if pa.types.is_floating(cells.type):  # written in full, not as 2.02e+11
        cells = pa.array([None if day is None else f"{day:.15g}" for day in cells.to_pylist()], pa.string())
    elif not pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.string())
    try:
        cells[:100].cast(pa.timestamp("s"), safe=False)  # failing on all cells is slow
        return to_floats(cells.cast(pa.timestamp("s"), safe=False).cast(pa.int64())), ""
    except pa.ArrowInvalid:
        cells = pc.utf8_trim_whitespace(cells)
    if pc.any(pc.match_substring(cells, ":")).as_py():
        spelling = r"(?P<day>.*?)[ T,_-]*(?P<clock>\d\d?:\d\d.*)?"
    elif pc.any(pc.match_substring_regex(cells[:50], r"^(19|20)\d{8}(\d\d){0,2}(\.0)?$")).as_py():
        spelling = r"(?P<day>\d{8}|.*?)(?P<clock>\d{4}|\d\d|)(?:\d\d)?(?:\.0)?"  # 202103131830
    else:
        return _days(cells, where, order, timed=False)
    dates, clocks = pc.extract_regex(cells, f"(?s)^{spelling}$").flatten()
    seconds = np.nan_to_num(to_clock(clocks, where))
    days, remark = _days(dates, where, order, timed=bool(np.ptp(seconds) >= DAY_S / 2))
    return days + seconds, remark


def to_clock(cells: pa.Array, where: Where) -> Floats:
    """Seconds since midnight, from 18:30, 6:30 PM, 1830 or a number of hours."""
    different, codes = distinct(cells.cast(pa.string()))
    texts = [text.strip().lower() for text in different.to_pylist()]
    if any(re.fullmatch(r"\d{3,4}", text) for text in texts):
        texts = [f"{text[:-2] or 0}:{text[-2:]:0>2}" if text.isdecimal() else text for text in texts]
    seconds = [_seconds(text, where) for text in texts]
    return to_floats(pa.array(seconds, pa.float64()).take(codes))


def _seconds(text: str, where: Where) -> float:
    if not re.search(r"\d", text):
        return np.nan
    if re.fullmatch(r"(?:[01]?\d|2[0-4])[.,](?:0|25|5|75)0*", text):  # decimal hours
        return 3600 * float(text.replace(",", "."))
    found = re.fullmatch(_CLOCK + _ZONE, text)
    if not found or int(found[1]) > 24:
        raise InputError(f"{where(text)}: {text[:40]!r} is not a time of day.")
    hour, minute, second = (int(part or 0) for part in found.groups()[:3])
    return 3600 * (hour % 12 + 12 * (found[4] == "p") if found[4] else hour) + 60 * minute + second


def _days(cells: pa.Array, where: Where, order: str, *, timed: bool) -> tuple[Floats, str]:
    """Seconds to the start of each day. `timed` says that the readings go round the clock."""
    different, codes = distinct(cells)
    texts = different.to_pylist()
    dated = np.array([bool(_MEANT_AS_DATE.search(text)) for text in texts], bool)
    texts = [text for text, meant in zip(texts, dated, strict=True) if meant]
    if not texts:
        return np.full(len(cells), np.nan), ""
    orders = ORDERS if any(re.match(r"\D*\d\d?\D", text) for text in texts) else ["ymd"]
    readings = {name: np.array([parse_day(text, name) for text in texts], float) for name in orders}
    order = _only_order(readings, texts, where, order, timed)
    year_first = {bool(re.match(r"\d{4}", text)) for text in texts}
    if len(year_first) > 1 and len(set(np.sign(np.diff(readings[order]))) - {0}) > 1:
        raise InputError(
            f"{where('')}: dates are written in two ways and are out of order. "
            "A spreadsheet may have swapped day and month in some; export the original again."
        )
    days = np.full(len(dated), np.nan)
    days[dated] = readings[order]
    remark = f"dates read as {'-'.join(order)}" if re.match(r"\d\d?\W\d", texts[0]) else ""
    remark = "dates read as a spreadsheet's day numbers" if re.match(r"\d{5}\b", texts[0]) else remark
    return to_floats(pa.array(days * DAY_S).take(codes)).round(), remark


def _only_order(readings: dict[str, Floats], texts: list[str], where: Where, given: str, timed: bool) -> str:
    """The one order of day, month and year in which all are dates, and follow each other without leaps."""
    wrong = {name: int(np.isnan(days).sum()) for name, days in readings.items()}
    if "." in texts[0] and wrong.get("dmy") == 0:
        wrong.pop("mdy", None)  # nobody writes month.day.year
    if wrong.get(given) == 0:  # other files of the run may need another order
        return given
    # An order that fails on a few is kept in the running: a typing error must not hand the win to another.
    likely = [name for name in wrong if wrong[name] <= min(wrong.values()) + len(texts) / 10]
    travel = {name: np.abs(np.diff(readings[name][np.isfinite(readings[name])])).sum() for name in likely}
    near = [name for name in likely if travel[name] <= 5 * min(travel.values())]
    if not timed and len(texts) <= 12 and "ymd" not in near:  # days 1 to 12, or twelve months?
        near = [name for name in likely if name != "ymd"]
    best, *rivals = sorted(near, key=wrong.__getitem__)
    if wrong[best]:
        text = texts[int(np.isnan(readings[best]).argmax())]
        raise InputError(f"{where(text)}: {text[:40]!r} is not a date, or not written like the others.")
    if rivals := [name for name in rivals if not wrong[name] and (readings[name] != readings[best]).any()]:
        text = texts[int(np.argmax(readings[best] != readings[rivals[0]]))]
        choices = " or ".join(f"--dates {name}" for name in (best, *rivals))
        raise InputError(f"{where(text)}: the order of day and month in {text!r} is open. Give {choices}.")
    return best


@lru_cache(maxsize=2**17)
def parse_day(text: str, order: str) -> float:
    """Days since 1970; NaN if the text is no date in this order, which not every spelling needs."""
    if re.fullmatch(r"[0-9]{5}(?:[.,][0-9]+)?", text):
        return float(text.replace(",", ".")) - _SERIAL_1970
    if re.fullmatch(r"1[0-9]{9}", text):
        return int(text) / DAY_S
    if ordinal := re.fullmatch(r"((?:18|19|2[01])\d\d)[-/_ ]?([0-3]\d\d)", text):  # 2013-001
        year, number = int(ordinal[1]), int(ordinal[2])
        first = date(year, 1, 1).toordinal() - _EPOCH
        return first + number - 1 if 1 <= number <= 365 + isleap(year) else np.nan
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)(?:\.0)?$", r"\1-\2-\3", plain(text[:60]))
    numbers = re.findall(r"[0-9]+", text)
    words = re.findall(r"[a-z]{3,}", text)
    months = [
        number for word in words for number, name in enumerate(_MONTHS.split(), 1) if re.match(name, word)
    ]
    if months and len(numbers) == 2:
        numbers, order = [numbers[0], str(months[-1]), numbers[1]], "dmy"
    if len(numbers) != 3:
        return np.nan
    part = dict(zip("ymd" if len(numbers[0]) > 2 else order, numbers, strict=True))
    if len(part["y"]) not in (2, 4) or len(part["d"]) > 2 or len(part["m"]) > 2:
        return np.nan
    year = int(part["y"])
    year += 0 if len(part["y"]) == 4 else 2000 if year < 60 else 1900
    try:
        return date(year, int(part["m"]), int(part["d"])).toordinal() - _EPOCH
    except ValueError:
        return np.nan


def usual_step(stamps: Floats) -> float:
    """The seconds between the first few hundred stamps, up to a day, in round minutes."""
    steps = np.diff(np.unique(stamps[:300]))
    return min(max(round(np.median(steps) / 60) * 60, 1), DAY_S) if steps.size else DAY_S


def day_text(stamp: float) -> str:
    return str(np.datetime64(int(stamp // DAY_S), "D"))


def require_span(stamps: Floats, where: Where) -> None:
    """Refuse a mistyped year before a calendar is built up to it."""
    first, last = stamps.min(), stamps.max()
    for stamp in (first, last):
        if not YEARS[0] <= 1970 + stamp / DAY_S / 365.2425 < YEARS[1]:
            day = day_text(float(stamp))
            raise InputError(
                f"{where(day)}: {day} is outside the years {YEARS[0]} to {YEARS[1]}. Correct it."
            )
    if last - first > (gap_s := LONGEST_GAP_YEARS * 365 * DAY_S):
        days = np.unique(stamps // DAY_S) * DAY_S
        for at in np.flatnonzero(np.diff(days) > gap_s):
            if min(at + 1, len(days) - at - 1) <= min(3, len(days) // 3):
                day = day_text(days[at] if at < len(days) / 2 else days[at + 1])
                raise InputError(
                    f"{where(day)}: {day} is over {LONGEST_GAP_YEARS} years from the other dates. Correct it."
                )
