"""From a table to channels: the readings of one variable by one sensor of one station."""

import re
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from soilresponse.io.dates import usual_step
from soilresponse.io.file_format import ANY_TABLE
from soilresponse.io.layout import Column, TableLayout, settled
from soilresponse.io.long_tables import Keys, Part, is_depth_word, key_columns, parts_of, value_column
from soilresponse.io.notes import ColumnUse, Notes, NotRecords, OtherContent, short, some
from soilresponse.io.properties import SOIL_NUMBERS, label_name, property_value
from soilresponse.io.readings import headed, readings_of
from soilresponse.io.roles import FACTS
from soilresponse.io.stamps import ends_interval, keep_dated_rows
from soilresponse.io.vocabulary import PROBES, SOIL, UNITS_OF, ColumnMeaning, find_unit, plain
from soilresponse.records import Floats, Ints
from soilresponse.variables import DAY_S

_POSITION = {"lat": "lat(?:itude)?", "lon": "lon(?:gitude)?", "elevation_m": "(?:elevation|altitude)"}
_DEGREES_OR_METRES = r"[,:= ]+(-?\d+(?:\.\d+)?) ?°? ?[nem]?(?:,\D|,?$| \w\w)"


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
    use: ColumnUse = field(default_factory=ColumnUse)  # its column's entry in the list of all columns
    clock_changes: dict[int, int] = field(default_factory=dict)  # the seconds that a day has over 24 hours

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
    value = value_column(layout)
    columns = [column for column in layout.columns if column.meaning.variable in UNITS_OF or column is value]
    if not columns:
        if not layout.date and layout.roles.keys() & {"site", "station"}:
            raise OtherContent(place, "is a table of sites", "Give it with --sites.")
        raise _no_variable(layout)
    stamps = keep_dated_rows(layout, columns)
    daily = usual_step(stamps) == DAY_S
    readings = {column: readings_of(layout, column, daily) for column in columns}
    readings = {column: values for column, values in readings.items() if column.meaning.variable}
    blank = {column for column, values in readings.items() if np.isnan(values).all()}
    ending = cache(partial(ends_interval, layout, daily=daily))
    own_id = re.search(source.station, f"{layout.top}\n{stem}", re.I | re.M) if source.station else None
    named = layout.reading.station or (next(filter(None, own_id.groups()), "").strip() if own_id else "")
    naming = key_columns(layout, stamps, list(readings.values()), named=bool(named) and not source.grid_cell)
    for role, own_columns in naming.items():
        for column in own_columns:
            column.purpose = role
    parts = list(parts_of(naming, len(readings)))
    names = list(dict.fromkeys((keys.get("name", ""), keys.get("unit", "")) for keys, _ in parts))
    long = dict(zip(names, settled([layout.meaning(*name) for name in names]), strict=True))
    labels = [column for column in layout.columns if _describes_sites(layout, column, parts)]
    found = []
    for keys, rows in parts:
        station = named or keys.get("site") or keys.get("station") or nameless
        facts, times = _facts(layout, station, rows, labels), stamps[rows]
        facts |= _names(layout, naming, keys, rows, stem)
        if source.grid_cell and named and not layout.reading.station and {"lat", "lon"} <= facts.keys():
            station = f"{named}_{facts['lat']:.2f}_{facts['lon']:.2f}"
        if "station_name" in facts and station:
            notes.add(station, f"is {facts['station_name']}", routine=True)
        step, plot = usual_step(times), _plot(layout, keys)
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
            if meaning.variable in ("precip_mm", "sunshine_h") and not np.isnan(source.trace):
                values[rows] = np.where(values[rows] == source.trace, 0, values[rows])
            ends, empty = ending(heading, column.statistic), column in blank
            found.append(channel(heading, meaning, ends=ends, values=values[rows], facts=own, blank=empty))
    _describe(layout, labels)
    return found


def _no_variable(layout: TableLayout) -> NotRecords:
    """With the columns of numbers, and an option for the first whose unit fits a variable."""
    free = [c for c in layout.columns if c.heading and not c.meaning.variable and c is not layout.date]
    numeric = [c for c in free if any(re.fullmatch(r"[-+\d.,e ]+", cell) for cell in c.first(50))]
    listed = {c.heading: f"{c.heading} [{c.unit}]" if c.unit else c.heading for c in numeric}
    fitting = (
        f'If {heading!r} holds {variable}, give --column "{heading}={variable}:{unit.name}".'
        for variable in ("precip_mm", "theta", "suction_kpa", "tair_c", "solar_mj", "wind_ms")
        for heading, text in listed.items()
        if (unit := find_unit(variable, " ".join(re.findall(r"[(\[].*?[)\]]", plain(text))))[0])
    )
    general = 'Name one with --column "HEADING=VARIABLE:UNIT", such as theta:%, suction:kPa or precip:mm.'
    detail = f"numbers in {some(listed.values(), 12)}" if listed else some(c.heading for c in free)
    cause = "has no known variable in its headings"
    return NotRecords(layout.table.place, cause, next(fitting, general), detail)


def _plot(layout: TableLayout, keys: dict[str, str]) -> str:
    """The label of the sensor in these rows."""
    word = keys.get("depth_cm", "") if is_depth_word(keys.get("depth_cm", "")) else ""
    if word:
        layout.note("a word in place of a depth labels its sensor, whose depth is unknown", word)
    return "_".join(filter(None, (keys.get("sensor"), keys.get("replicate"), word)))


def _names(
    layout: TableLayout, naming: Keys, keys: dict[str, str], rows: Ints | slice, stem: str
) -> dict[str, str]:
    """The station of these rows, where several columns name it, and its name in words."""
    names, pattern = {}, layout.source.station_name
    station = layout.roles.get("station")
    if station and station in naming.get("site", []) and "station" not in plain(station.heading):
        names["station"] = keys["site"]  # such as a corner that every field has
    elif len(naming.get("station", [])) > 1:
        names["station"] = keys["station"]
    if column := headed(layout, pattern):
        column.purpose, (texts, codes) = "station's name", column.coded
        names["station_name"] = texts[codes[rows][-1]]
    elif pattern and (found := re.search(pattern, stem, re.I)) and found.groups():
        names["station_name"] = found[1]
    return {key: name for key, name in names.items() if name}


def _describe(layout: TableLayout, labels: list[Column]) -> None:
    source = layout.source
    if layout.table.cut_off:
        layout.note("set aside: the last line, which is cut off")
    for column in layout.columns if source.guess else ():
        bookkeeping = column.heading.lower() in ("", "#", "record", source.flag[1])
        if not (column.meaning.variable or column.purpose or bookkeeping or column in (*labels, layout.date)):
            doubt = column.meaning.doubt
            layout.note(f"set aside, since {doubt}" if doubt else "columns not used", column.heading)
    if source.remark:
        layout.note(source.remark)
    if source is not ANY_TABLE:
        layout.note(f"read as {source.name}", routine=True)


def _describes_sites(layout: TableLayout, column: Column, parts: list[Part]) -> bool:
    """Whether a column holds a known property, or a label that stays the same within each site."""
    if column.meaning.variable:
        return column.meaning.variable in (*FACTS, "sensor", "replicate")
    unknown = layout.source.labels and column.heading and column.meaning.rank  # rank 0: told to ignore
    if not unknown or (len(parts) == 1 and len({text.strip().casefold() for text in column.first(50)}) > 1):
        return False
    texts, codes = column.coded
    named = "site" in parts[0][0] or any(re.match(r"(?!nan?$)[^\W\d]", text, re.I) for text in texts)
    words = np.unique([text.casefold() for text in texts], return_inverse=True)[1]
    return named and len(codes) > len(parts) and not any(np.ptp(words[codes[rows]]) for _, rows in parts)


def _position(layout: TableLayout, station: str) -> dict[str, Any]:
    """As the lines above the headings give it. A value stands beside or below its name."""
    stacked = [pair for two in pairwise(layout.table.above) for pair in zip(*two, strict=False)]
    above = "\n".join(map(",".join, [*layout.table.above, *stacked]))
    position: dict[str, Any] = {}
    for key, name in _POSITION.items():
        if found := re.search(rf"\b{name}{_DEGREES_OR_METRES}", above, re.I | re.M):
            position[key] = float(found[1])
    if pattern := layout.source.position.replace("{station}", re.escape(station)):
        lines = "\n".join(map(",".join, layout.table.above))
        for found in re.finditer(pattern, lines, re.I | re.M):  # a station that moved has its last place
            stated = {key: text for key, text in found.groupdict().items() if text}
            position |= {key: float(text) if key in _POSITION else text for key, text in stated.items()}
    return position


def _facts(layout: TableLayout, station: str, rows: Ints | slice, labels: list[Column]) -> dict[str, Any]:
    """The position, and from each label the text that most of the rows have."""
    facts: dict[str, Any] = _position(layout, station)
    for label in labels:
        texts, codes = label.coded
        present, counts = np.unique(codes[rows], return_counts=True)
        text = next((texts[code] for code in present[np.argsort(-counts)] if texts[code]), "")
        key = label.meaning.variable if label.meaning.variable in FACTS else label.heading
        if key == "depth_cm" and is_depth_word(text):
            continue
        key = label_name(key, text, (*SOIL_NUMBERS, "event"))
        if (value := property_value(key, text, label.where(), f"{label.heading} {label.unit}")) is not None:
            facts[key] = value
    if facts.get("lat") == facts.get("lon") == 0:  # a logger without a satellite fix
        del facts["lat"], facts["lon"]
    return facts
