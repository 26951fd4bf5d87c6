"""When each row of a table was read: from one column of dates, or from several with their parts."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from soilresponse.errors import InputError
from soilresponse.io.cells import to_numbers
from soilresponse.io.dates import require_span, to_clock, to_stamps
from soilresponse.io.layout import Column, TableLayout
from soilresponse.io.notes import NoReadings, NotRecords
from soilresponse.io.roles import role_of
from soilresponse.io.vocabulary import ColumnMeaning, plain
from soilresponse.records import Floats, Ints
from soilresponse.variables import DAY_S

DATE_PARTS = ("year", "month", "day", "doy")
NAME_THE_DATE = (
    'Name it with --column "HEADING=date", or each of its parts with "HEADING=year", =month and =day, '
    "or with =year and =doy."
)


def keep_dated_rows(layout: TableLayout, readings: list[Column]) -> Floats:
    """The stamps. Rows without one are taken out of the layout's columns."""
    date, stamps = _stamps(layout)
    dated, undated = np.flatnonzero(np.isfinite(stamps)), np.flatnonzero(np.isnan(stamps))
    if undated.size:
        _require_same_headings(layout, undated, layout.columns.index(date))
        left = (column.cells.take(undated).cast(pa.string()) for column in readings)
        if dated.size and any(pc.any(pc.match_substring_regex(cells, r"^\s*-?\d")).as_py() for cells in left):
            layout.note("set aside: rows without a date", str(undated.size))
        for column in layout.columns:
            column.cells = column.cells.take(dated)
    if not dated.size:
        raise NoReadings(layout.table.place, "has no row with a date")
    require_span(stamps[dated], layout.table.where)
    return stamps[dated]


def _stamps(layout: TableLayout) -> tuple[Column, Floats]:
    """The column that dates the rows, and each row's stamp."""
    parts = _date_columns(layout)
    year, month, day, doy = map(parts.get, DATE_PARTS)
    remark = ""
    if date := parts.get("date"):
        stamps, remark = to_stamps(date.cells, date.where, layout.reading.dates or "")
    elif year and month and day:
        cells = pc.binary_join_element_wise(*map(_whole, (year, month, day)), "-")
        date, stamps = year, to_stamps(cells, year.where, "ymd")[0]
    elif year and (doy := doy or (day if day and _largest(day) > 31 else None)):
        date, stamps = year, _from_day_of_year(year, doy)
    else:
        raise NotRecords(layout.table.place, "has no column of dates", NAME_THE_DATE)
    if remark:
        layout.note(remark)
    for part in filter(None, (year, month, day, doy) if "date" in parts else ()):
        if len(part.heading) <= 2:  # beside a whole date, mm may be rain and dd the wind's direction
            part.meaning = replace(part.meaning, variable="")
    if (clock := parts.get("clock")) and clock is not date and not np.nansum(stamps % DAY_S):
        stamps += np.nan_to_num(to_clock(clock.cells, clock.where))
        if minute := layout.roles.get("minute"):
            stamps += 60 * np.nan_to_num(to_numbers(minute.cells, minute.where)[0])
    return date, stamps


def _date_columns(layout: TableLayout) -> dict[str, Column]:
    """The date, or else its parts, and the clock. A column called the date may hold only a part."""
    parts = {role: layout.roles[role] for role in (*DATE_PARTS, "clock") if role in layout.roles}
    for column in layout.columns if "year" in parts and "clock" not in parts else ():
        if plain(column.heading) == "hr" and _largest(column) <= 24:  # else it is relative humidity
            column.meaning, column.purpose, parts["clock"] = ColumnMeaning("clock"), "clock", column
    told = [c for c in layout.columns if c.meaning.variable == "date" and not c.meaning.rank]
    if not told and all(role in parts and not parts[role].meaning.rank for role in ("year", "month", "day")):
        return parts
    unplaced = []
    for column in told or filter(None, [layout.date]):
        if not _all_like(column, r"\d{1,4}(?:\.0*)?|\d{1,3}\.\d+|[^\W\d]{3,9}|\d\d?:\d\d.*"):
            parts.setdefault("date", column)
        elif "date" in parts or _all_like(column, ".*:.*"):
            parts["clock"] = column
        elif (role := role_of(plain(column.heading))) in (*DATE_PARTS, "clock"):
            parts[role] = column
        elif "year" not in parts and _all_like(column, r"(?:18|19|20)\d\d(?:\.0*)?"):
            parts["year"] = column
        else:
            unplaced.append(column)
    for column in sorted(unplaced, key=_largest, reverse=True):
        lacking = [role for role in ("day", "month") if role not in parts]
        if len(lacking) == 2 and _largest(column) <= 12:
            raise InputError(f"{column.where()}: it is open which part of the date this is. {NAME_THE_DATE}")
        parts |= dict.fromkeys(lacking[:1], column)
    return parts


def _all_like(column: Column, pattern: str) -> bool:
    first = column.first(50)
    return bool(first) and all(re.fullmatch(pattern, cell.strip()) for cell in first)


def _largest(column: Column) -> float:
    return float(np.nan_to_num(to_numbers(column.cells, column.where)[0]).max(initial=0))


def _whole(column: Column) -> pa.Array:
    return pc.replace_substring_regex(column.cells.cast(pa.string()), r"\.0*\s*$", "")


def _from_day_of_year(year: Column, doy: Column) -> Floats:
    """Day 1 is 1 January. Half-hourly tables end a year at the very start of a day beyond its last."""
    days = to_numbers(doy.cells, doy.where)[0]
    if (wrong := days[(days < 1) | (days > 367)]).size:
        raise InputError(f"{doy.where()}: {wrong[0]:g} is no day of the year, in which 1 January is 1.")
    new_year = to_stamps(pc.binary_join_element_wise(_whole(year), "1", "1", "-"), year.where, "ymd")[0]
    return new_year + 60 * np.round((days - 1) * DAY_S / 60)


def _require_same_headings(layout: TableLayout, undated: Ints, date: int) -> None:
    """Downloads pasted below each other repeat their headings, and must agree in them."""
    place, first = layout.table.place, [plain(heading) for heading in layout.table.headings]
    columns = [column.cells.take(undated[:1000]).to_pylist() for column in layout.columns]
    for cells in zip(*columns, strict=True):
        row = [plain(str(cell or "")) for cell in cells]
        if first[date] and first[date] in row and row != first:
            raise InputError(f"{place} has other headings further down. Save each part as its own file.")


def ends_interval(layout: TableLayout, heading: str, statistic: str, daily: bool) -> bool:
    """Whether a column's stamps end the intervals of its readings."""
    source, date = layout.source, layout.date
    if source.day_before and re.fullmatch(source.day_before, heading, re.I):
        return True
    if daily and source.daily_starts:
        return False
    timed = not daily or (date and ":" in str(date.cells[0]))
    if source.bare_date_open and not timed:
        if not layout.reading.stamps:
            layout.note(
                f"{source.name} stamps a day with the midnight that ends it. These dates have no time, and "
                "are taken as each row's own day; if they are still the provider's, give --stamps end"
            )
        return layout.reading.stamps == "end"
    if layout.reading.stamps and timed:  # a bare date, as in a weather file beside it, names its own day
        return layout.reading.stamps == "end"
    if date and plain(date.heading).endswith(" end"):
        return True
    return bool(source.ends and re.fullmatch(source.ends, f"{heading} {statistic}".strip(), re.I))
