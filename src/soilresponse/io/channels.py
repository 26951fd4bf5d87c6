"""From a table to channels: the readings of one variable by one sensor of one station."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from soilresponse.errors import InputError
from soilresponse.io.cells import to_numbers
from soilresponse.io.dates import require_span, to_clock, to_stamps, usual_step
from soilresponse.io.files import File, find_files
from soilresponse.io.layout import Column, TableLayout, settled
from soilresponse.io.notes import NoReadings, Notes, NotRecords, OtherContent, short, some
from soilresponse.io.properties import SOIL_NUMBERS, label_name, property_value
from soilresponse.io.roles import FACTS
from soilresponse.io.sources import ANY_TABLE
from soilresponse.io.tables import as_text, text_table
from soilresponse.io.vocabulary import PROBES, SOIL, UNITS_OF, ColumnMeaning, plain
from soilresponse.records import Floats, Ints
from soilresponse.variables import DAY_S

KEYS = ("site", "station", "sensor", "replicate", "depth_cm")  # they part a long table
MOST_DEPTHS = 200  # judgement: more would be a measured depth, of snow or groundwater
_POSITION = {"lat": "lat(?:itude)?", "lon": "lon(?:gitude)?", "elevation_m": "(?:elevation|altitude)"}
_DEGREES_OR_METRES = r"[,:= ]+(-?\d+(?:\.\d+)?) ?°? ?[nem]?(?:,\D|,?$| \w\w)"
FAILED = r"^\s*(?:[1-9]|M)"  # the sum of the tests that a reading failed, or missing
FILLED = r"^\s*[EI]"  # estimated or infilled: good enough for weather, but no reading of the soil
Part = tuple[dict[str, str], Ints | slice]  # of a table: the keys that its rows share, and those rows


@dataclass
class Channel:
    station: str  # empty if the file does not name it
    place: str
    notes: Notes
    heading: str
    meaning: ColumnMeaning
    stamps: Floats  # seconds since 1970
    step: float  # the usual seconds between them
    ends: bool  # whether a stamp ends its interval
    values: Floats  # in the file's unit
    facts: dict[str, Any]  # properties of the site, and its group labels
    plot: str  # in a long table, the sensor in whose rows the readings stand
    blank: bool  # its column has no value in the whole table
    sheet: str = ""  # set if the sheets of its workbook are different stations
    by_stem: bool = False  # the station has its name from the file's

    @property
    def in_soil(self) -> bool:
        return self.meaning.variable in PROBES

    @property
    def where(self) -> str:
        return f"{self.place}, column {self.heading!r}"

    def note(self, remark: str, detail: str = "") -> None:
        self.notes.add(short(self.place), remark, detail or self.heading)


def channels(layout: TableLayout, stem: str = "", nameless: str = "") -> list[Channel]:
    """Every channel of a table, long or wide. `nameless` is the station of rows that name none."""
    place, source, notes = layout.table.place, layout.source, layout.notes
    value = layout.roles.get("value") if "name" in layout.roles else None
    columns = [column for column in layout.columns if column.meaning.variable in UNITS_OF or column is value]
    if not columns:
        if not layout.date and layout.roles.keys() & {"site", "station"}:
            raise OtherContent(place, "is a table of sites", "Give it with --sites.")
        headings = some(column.heading for column in layout.columns if column.heading)
        advice = 'Name one with --column "HEADING=theta:%".'
        raise NotRecords(place, "has no known variable in its headings", advice, headings)
    stamps = _keep_dated_rows(layout, columns)
    daily = usual_step(stamps) == DAY_S
    readings = {column: _readings(layout, column, daily) for column in columns}
    blank = {column for column, values in readings.items() if np.isnan(values).all()}
    ending = {column for column in columns if _ends(layout, column, daily)}
    own_id = re.search(source.station, f"{layout.top}\n{stem}", re.I | re.M) if source.station else None
    named = layout.reading.station or (next(filter(None, own_id.groups()), "").strip() if own_id else "")
    parts = list(_parts(layout, (*KEYS, "name", "unit") if value else KEYS))
    names = list(dict.fromkeys((keys.get("name", ""), keys.get("unit", "")) for keys, _ in parts))
    long = dict(zip(names, settled([layout.meaning(*name) for name in names]), strict=True))
    labels = [column for column in layout.columns if _describes_sites(layout, column, parts)]
    found = []
    for keys, rows in parts:
        station = named or keys.get("site") or keys.get("station") or nameless
        facts, times = _facts(layout, station, rows, labels), stamps[rows]
        step, plot = usual_step(times), "_".join(filter(None, (keys.get("sensor"), keys.get("replicate"))))
        channel = partial(Channel, station, place, notes, stamps=times, step=step, plot=plot)
        for column, values in readings.items():
            heading = keys["name"] if column is value else column.heading
            meaning = long[heading, keys.get("unit", "")] if column is value else column.meaning
            if meaning.variable not in UNITS_OF:
                layout.note("variables not used", heading)
                continue
            if meaning.variable in SOIL:
                sensor = "_".join(filter(None, (plot, meaning.sensor)))
                depth = facts.get("depth_cm", np.nan) if np.isnan(meaning.depth_cm) else meaning.depth_cm
                meaning = replace(meaning, sensor=sensor, depth_cm=depth)
            own = facts | {"product": meaning.sensor.upper()} if source.satellite else facts
            ends, empty = column in ending, column in blank
            found.append(channel(heading, meaning, ends=ends, values=values[rows], facts=own, blank=empty))
    _describe(layout, labels)
    return found


def _describe(layout: TableLayout, labels: list[Column]) -> None:
    source = layout.source
    if layout.table.cut_off:
        layout.note("set aside: the last line, which is cut off")
    for column in layout.columns if source.guess else ():
        bookkeeping = column.heading.lower() in ("", "#", "record", source.flag[1])
        if not (column.meaning.variable or bookkeeping or column in (*labels, layout.date)):
            layout.note("columns not used", column.heading)
    if source is not ANY_TABLE:
        layout.note(f"read as {source.name}", routine=True)


def _keep_dated_rows(layout: TableLayout, readings: list[Column]) -> Floats:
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
    year, month, day, doy = map(layout.roles.get, ("year", "month", "day", "doy"))
    offset: Floats | float = 0.0
    if date := layout.date:
        cells = date.cells
    elif year and month and day:
        parts = (part.cells.cast(pa.string()) for part in (year, month, day))
        date, cells = year, pc.binary_join_element_wise(*parts, "-")
    elif year and doy:
        date, cells = year, pc.binary_join_element_wise(year.cells.cast(pa.string()), "1", "1", "-")
        offset = (to_numbers(doy.cells, doy.where)[0] - 1) * DAY_S
    else:
        raise NotRecords(
            layout.table.place, "has no column of dates", 'Name it with --column "HEADING=date".'
        )
    stamps, remark = to_stamps(cells, date.where, "ymd" if date is year else layout.reading.dates or "")
    if remark:
        layout.note(remark)
    if (clock := layout.roles.get("clock")) and clock is not date and not np.nansum(stamps % DAY_S):
        offset += np.nan_to_num(to_clock(clock.cells, clock.where))
        if minute := layout.roles.get("minute"):
            offset += 60 * np.nan_to_num(to_numbers(minute.cells, minute.where)[0])
    return date, stamps + offset


def _require_same_headings(layout: TableLayout, undated: Ints, date: int) -> None:
    """Downloads pasted below each other repeat their headings, and must agree in them."""
    place, first = layout.table.place, [plain(heading) for heading in layout.table.headings]
    columns = [column.cells.take(undated[:1000]).to_pylist() for column in layout.columns]
    for cells in zip(*columns, strict=True):
        row = [plain(str(cell or "")) for cell in cells]
        if first[date] and first[date] in row and row != first:
            raise InputError(f"{place} has other headings further down. Save each part as its own file.")


def _readings(layout: TableLayout, column: Column, daily: bool) -> Floats:
    """A column's numbers, without those that the source itself flags."""
    source, variable = layout.source, column.meaning.variable
    values, words = to_numbers(column.cells, column.where, thousands=variable in ("suction_kpa", "value"))
    if words:
        layout.note("words in place of numbers count as missing", some(words, 3))
    if variable in ("precip_mm", "sunshine_h"):
        values[values == source.trace] = 0
    if flagged := re.fullmatch(source.flag[0], column.heading.replace(" ", "_"), re.I):
        name = flagged.expand(source.flag[1]).lower()
        if flags := next((c for c in layout.columns if c.heading.lower().replace(" ", "_") == name), None):
            bad = ~source.good(to_numbers(flags.cells, flags.where)[0], daily) & np.isfinite(values)
            values[bad] = np.nan
            if bad.any():
                layout.note(f"set aside: readings that {source.name} flags", str(bad.sum()))
    return values


def _ends(layout: TableLayout, column: Column, daily: bool) -> bool:
    source, date = layout.source, layout.date
    if source.day_before and re.fullmatch(source.day_before, column.heading, re.I):
        return True
    if daily and source.daily_starts:
        return False
    timed = not daily or (date and ":" in str(date.cells[0]))
    if layout.reading.stamps and timed:  # a bare date, as in a weather file beside it, names its own day
        return layout.reading.stamps == "end"
    if date and plain(date.heading).endswith(" end"):
        return True
    return bool(
        source.ends and re.fullmatch(source.ends, f"{column.heading} {column.statistic}".strip(), re.I)
    )


def _parts(layout: TableLayout, roles: tuple[str, ...]) -> Iterator[Part]:
    """The rows of each site, sensor, depth and variable."""
    keys = {role: layout.roles[role].coded for role in roles if role in layout.roles}
    if not keys:
        yield {}, slice(None)
        return
    owner = "site" if "site" in keys else "station"
    if owner in keys and "" in keys[owner][0] and len(keys[owner][0]) > 1:
        raise InputError(f"{layout.roles[owner].where()}: some rows name no site. Fill it in on every row.")
    if "depth_cm" in keys and len(keys["depth_cm"][0]) > MOST_DEPTHS:
        raise InputError(
            f'{layout.roles["depth_cm"].where()}: too many depths. Try --column "HEADING=ignore".'
        )
    codes = np.stack([code for _, code in keys.values()])
    order = np.lexsort(codes[::-1])
    for rows in np.split(order, np.flatnonzero(np.diff(codes[:, order]).any(axis=0)) + 1):
        yield {role: texts[code[rows[0]]] for role, (texts, code) in keys.items()}, rows


def _describes_sites(layout: TableLayout, column: Column, parts: list[Part]) -> bool:
    """Whether a column holds a known property, or a label that stays the same within each site."""
    if column.meaning.variable:
        return column.meaning.variable in (*FACTS, "sensor", "replicate")
    unknown = layout.source is ANY_TABLE and column.heading and column.meaning.rank  # rank 0: told to ignore
    if not unknown or (len(parts) == 1 and len({text.strip().casefold() for text in column.first(50)}) > 1):
        return False
    texts, codes = column.coded
    named = "site" in parts[0][0] or any(re.match(r"(?!nan?$)[^\W\d]", text, re.I) for text in texts)
    words = np.unique([text.casefold() for text in texts], return_inverse=True)[1]
    return named and len(codes) > len(parts) and not any(np.ptp(words[codes[rows]]) for _, rows in parts)


def _position(layout: TableLayout, station: str) -> dict[str, float]:
    """As the lines above the headings give it. A value stands beside or below its name."""
    stacked = [pair for two in pairwise(layout.table.above) for pair in zip(*two, strict=False)]
    above, position = "\n".join(map(",".join, [*layout.table.above, *stacked])), {}
    for key, name in _POSITION.items():
        if found := re.search(rf"\b{name}{_DEGREES_OR_METRES}", above, re.I | re.M):
            position[key] = float(found[1])
    if found := re.search(layout.source.position.format(station=re.escape(station)), above, re.M):
        position |= {key: float(text) for key, text in found.groupdict().items()}
    return position


def _facts(layout: TableLayout, station: str, rows: Ints | slice, labels: list[Column]) -> dict[str, Any]:
    """The position, and from each label the text that most of the rows have."""
    facts: dict[str, Any] = _position(layout, station)
    for label in labels:
        texts, codes = label.coded
        present, counts = np.unique(codes[rows], return_counts=True)
        text = next((texts[code] for code in present[np.argsort(-counts)] if texts[code]), "")
        key = label.meaning.variable if label.meaning.variable in FACTS else label.heading
        key = label_name(key, text, (*SOIL_NUMBERS, "event"))
        if (value := property_value(key, text, label.where(), f"{label.heading} {label.unit}")) is not None:
            facts[key] = value
    if facts.get("lat") == facts.get("lon") == 0:  # a logger without a satellite fix
        del facts["lat"], facts["lon"]
    return facts


def apply_flag_files(layout: TableLayout, file: File) -> list[File]:
    """Empty the cells flagged in files beside this one, as COSMOS-UK keeps them. Returns those files."""
    used = []
    for other, data in _beside(file, layout.source.flag_files):
        try:
            table = text_table(str(other.path), as_text(str(other.path), data))
        except NotRecords as error:
            raise InputError(f"{error} It should hold the flags: download it again, or move it.") from error
        names = (re.sub(r" ?(?:qc ?)?flags?$", "", plain(heading)) for heading in table.headings)
        flags = dict(zip(names, table.columns, strict=True))
        keys = [layout.roles[role] for role in ("date", "station") if role in layout.roles]
        if not all(plain(key.heading) in flags for key in keys):
            raise InputError(f"{other.path} lacks the date or site of its flags. Download it again.")
        ours, theirs = ([key.cells for key in keys], [flags[plain(key.heading)] for key in keys])
        rows = pc.index_in(*(pc.binary_join_element_wise(*cells, " ") for cells in (ours, theirs)))
        for column in layout.columns:
            if column not in keys and column.meaning.variable and plain(column.heading) in flags:
                pattern = f"{FAILED}|{FILLED}" if column.meaning.variable in SOIL else FAILED
                bad = pc.match_substring_regex(flags[plain(column.heading)].take(rows), pattern)
                column.cells = pc.if_else(bad.fill_null(False), pa.scalar(None, pa.string()), column.cells)
        layout.note(f"the flags of {layout.source.name} beside it are applied", routine=True)
        used.append(other)
    return used


def _beside(file: File, endings: tuple[str, ...]) -> Iterator[tuple[File, bytes]]:
    """In the same folder or archive, the files whose names add one of these endings."""
    names = [f"{file.path.stem}{ending}{file.path.suffix}".lower() for ending in endings]
    if not names:
        return
    nearby = (p for p in file.on_disk.parent.iterdir() if p.name.lower().removesuffix(".gz") in names)
    places = [file.on_disk] if file.on_disk.suffix.lower() == ".zip" else list(nearby)
    for other in (other for place in sorted(places) for other in find_files(place, Notes())):
        if other.path.parent == file.path.parent and other.path.name.lower() in names:
            yield other, other.load()
