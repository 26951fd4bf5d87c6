"""Which column of a table holds what: by the user's word, else the source's declaration, else the heading."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property, partial
from math import isnan

import pyarrow as pa
import pyarrow.compute as pc

from soilresponse.io.cells import distinct
from soilresponse.io.notes import Notes, short
from soilresponse.io.roles import ROLES
from soilresponse.io.sources import identify
from soilresponse.io.tables import LIKE_A_DATE, RawTable, beside, is_data
from soilresponse.io.vocabulary import (
    AIR_OR_SOIL,
    BARE_TEMPERATURE,
    PROBES,
    SOIL,
    TEMPERATURES,
    UNITS_OF,
    ColumnMeaning,
    declared,
    plain,
    understand,
)
from soilresponse.records import Ints

LENGTH = r"(?:\b|(?<=depth))(?:cm|mm|m|in|inch(?:es)?|met(?:er|re)s?)\b"
NO_MEANS = ("std", "min", "max", "tmn", "tmx", "alfalfa")  # below a heading, these change its meaning


@dataclass(frozen=True)
class TableOptions:
    """What the user says about files, where they do not say it themselves."""

    columns: Mapping[str, str] = field(default_factory=dict)  # heading or pattern -> VARIABLE[:UNIT][@DEPTH]
    dates: str | None = None  # dmy, mdy or ymd
    stamps: str | None = None  # start or end
    depth_unit: str | None = None  # of depths that state none: cm, mm, m or in
    station: str = ""
    matched: set[str] = field(default_factory=set, compare=False)  # those of `columns` that some table had


@dataclass(eq=False)
class Column:
    table: RawTable
    heading: str
    unit: str  # the cell below the heading
    statistic: str  # the cell below that, in which a logger writes Avg or Smp
    meaning: ColumnMeaning
    cells: pa.Array
    purpose: str = ""  # what it turns out to serve for, if its heading does not say

    def where(self, cell: str = "") -> str:
        """Its place, for messages; with the line of a cell, if one is given."""
        return f"{self.table.where(cell) if cell else self.table.place}, column {self.heading!r}"

    @cached_property
    def coded(self) -> tuple[list[str], Ints]:
        """The different texts, and each row's number among them."""
        texts, codes = distinct(pc.utf8_trim_whitespace(self.cells.cast(pa.string())).fill_null(""))
        return [unquoted(text) for text in texts.to_pylist()], codes.to_numpy()

    def first(self, count: int) -> list[str]:
        """The different texts among the first filled cells."""
        return self.cells.drop_null()[:count].cast(pa.string()).unique().to_pylist()


class TableLayout:
    """A table's columns with their meanings. The cells move out of the table, to be held only once."""

    def __init__(self, table: RawTable, reading: TableOptions, notes: Notes) -> None:
        self.table, self.reading, self.notes = table, reading, notes
        self.note = partial(notes.add, short(table.place))
        self.top = "\n".join(",".join(row) for row in (*table.above, table.headings))
        self.source = identify(table, self.top)
        headings = list(map(unquoted, _full_headings(table, self.source.stacked)))
        heads = list(beside(headings, *_units_and_statistics(table)))
        meanings = settled([self.meaning(*head) for head in heads])
        self.columns = [
            Column(table, heading, unit, statistic, meaning, table.columns.pop(0))
            for (heading, unit, statistic), meaning in zip(heads, meanings, strict=True)
        ]
        for column in filter(_is_label, self.columns):
            column.meaning = ColumnMeaning("", doubt="it holds words, not numbers")
        for column in filter(has_bare_depths, self.columns if reading.depth_unit else ()):
            column.unit = reading.depth_unit or ""
        self.roles: dict[str, Column] = {}  # of several columns, the user's choice or the one headed just so
        for column in sorted(
            self.columns, key=lambda c: (c.meaning.rank, plain(c.heading) != c.meaning.variable)
        ):
            self.roles.setdefault(column.meaning.variable, column)
        self.date = self.roles.get("date") or next(filter(_holds_dates, self.columns), None)

    def meaning(self, heading: str, unit_cell: str, statistic: str = "") -> ColumnMeaning:
        ours, rank = self.table.described.get(heading, heading if self.source.guess else ""), 0
        words = heading[:300].split()
        for number, (pattern, rewritten) in enumerate(self.source.columns.items(), 2):
            found = re.fullmatch(pattern, " ".join(words), re.I) or re.fullmatch(
                pattern, "_".join(words), re.I
            )
            if found:
                ours, rank = found.expand(rewritten), number
                unit_cell = unit_cell if self.source.guess else ""
                break
        for pattern, spec in self.reading.columns.items():
            if "*" in pattern and understand(ours).variable in ROLES:
                continue  # a pattern is for readings, and leaves the date alone
            if matches(plain(pattern), plain(heading)):
                self.reading.matched.add(pattern)
                return declared(spec, ours or heading, unit_cell)
        if statistic.lower() in NO_MEANS and statistic.lower() not in ours.lower():
            ours += f" {statistic}"
        meaning = understand(ours, unit_cell)
        return replace(meaning, rank=rank) if rank else meaning


def _full_headings(table: RawTable, stacked: bool) -> list[str]:
    """The headings, with the rows that group them (a plot over several columns) where they alone repeat."""
    headings, above = table.headings, table.above
    stacked = stacked and not any(re.match("port", heading, re.I) for heading in headings)
    repeat = max(Counter(filter(None, headings)).values(), default=0) > 1
    grouping = repeat and above and not is_data(above[-1]) and not above[-1][0].endswith(":")
    for row in reversed(above[-2:] if stacked else above[-1:] if grouping else []):
        group, joined = "", []
        for heading, cell in beside(headings, row):
            group = cell or group
            keep = not heading or understand(heading).variable in ("date", "clock")
            joined.append(heading if keep else f"{group} {heading}".strip())
        headings = joined
    return headings


def _units_and_statistics(table: RawTable) -> list[list[str]]:
    """The two rows below the headings, which may come in either order."""

    def statistics(row: list[str]) -> int:
        return sum(cell.lower() in ("avg", "mean", "smp", "sum", "tot", "total", "max") for cell in row)

    return sorted([*table.below, [], []][:2], key=statistics)


def _is_label(column: Column) -> bool:
    """Headed like a variable, but with words for values, such as irrigation = none."""
    guessed = column.meaning.variable in UNITS_OF and column.meaning.rank > 1 and not column.meaning.unit
    first = column.first(200) if guessed else []
    return bool(first) and all(re.match(r"(?!na|inf|null)[^\W\d]", cell, re.I) for cell in first)


def has_bare_depths(column: Column) -> bool:
    """Whether it is a column of depths that states their unit nowhere."""
    if column.meaning.variable != "depth_cm" or re.search(LENGTH, plain(f"{column.heading} {column.unit}")):
        return False
    return any(re.fullmatch(r"[-\d.,]*[1-9][\d.,]*", cell.strip()) for cell in column.first(200))


def _holds_dates(column: Column) -> bool:
    free = column.meaning.variable in ("", "clock", "day")
    return free and any(re.match(LIKE_A_DATE, cell.strip()) for cell in column.first(1))


def matches(pattern: str, name: str) -> bool:
    """With * and ? as in file names. A bracket is itself, since headings hold units in them."""
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def unquoted(text: str) -> str:
    """Without the apostrophe that keeps text from running as a formula."""
    return re.sub(r"^'(?=[=+\-@])", "", text.strip())


def settled(meanings: list[ColumnMeaning]) -> list[ColumnMeaning]:
    """The meanings, with what only the neighbouring columns can tell."""
    probes = [m for m in meanings if m.variable in PROBES]
    air_is_left = not probes or any(m.variable == "tsoil_c" for m in meanings)
    placed = [_air_or_soil(m, probes, air_is_left) for m in meanings]
    if any(m.unit and m.unit.name in ("inches", "°F") for m in meanings):
        doubt = "it states no unit, and may be in °F"
        placed = [replace(m, doubt=doubt) if m.variable in TEMPERATURES and not m.unit else m for m in placed]
    result, seen = [], Counter[tuple[str, str, str]]()
    for m in _with_bare_depths(placed, probes):
        seen[m.key] += 1
        again = m.variable in UNITS_OF and seen[m.key] > 1  # two columns are never one sensor
        result.append(replace(m, sensor=f"{m.sensor}_{seen[m.key]}".lstrip("_")) if again else m)
    return result


def _air_or_soil(m: ColumnMeaning, probes: list[ColumnMeaning], air_is_left: bool) -> ColumnMeaning:
    """A bare temperature is the soil's if a probe has its label, and the air's if nothing else is left."""
    if m.variable == "temperature" and m.sensor and any(probe.sensor == m.sensor for probe in probes):
        return replace(m, variable="tsoil_c")
    if m.variable == "temperature" or (m.variable in ("tmin_c", "tmax_c") and m.rank == BARE_TEMPERATURE):
        unlabelled = re.fullmatch(r"|m(?:in|ax)\w*", m.sensor)
        doubt = m.doubt if air_is_left and unlabelled else AIR_OR_SOIL
        return replace(m, variable="tair_c" if m.variable == "temperature" else m.variable, doubt=doubt)
    return m


def _with_bare_depths(meanings: list[ColumnMeaning], probes: list[ColumnMeaning]) -> list[ColumnMeaning]:
    """Sensors are counted 1, 2, 3. If probes' numbers are all multiples of five, they are depths."""

    def number(m: ColumnMeaning) -> str:
        found = [word for word in m.sensor.split("_") if word.isdecimal() and len(word) < 4]
        return found[0] if len(found) == 1 and int(found[0]) % 5 == 0 and isnan(m.depth_cm) else ""

    if len(numbers := set(map(number, probes))) < 2 or "" in numbers:
        return meanings
    return [
        replace(
            m,
            depth_cm=float(n),
            bare_depth=True,
            sensor="_".join(word for word in m.sensor.split("_") if word != n),
        )
        if m.variable in SOIL and (n := number(m))
        else m
        for m in meanings
    ]
