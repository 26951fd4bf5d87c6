"""Which rows of a long table belong to which station, sensor, depth and variable."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from soilresponse.errors import InputError
from soilresponse.io.cells import MISSING_WORDS
from soilresponse.io.layout import Column, TableLayout
from soilresponse.io.limits import require_series
from soilresponse.io.vocabulary import UNITS_OF, plain
from soilresponse.records import Floats, Ints

KEYS = ("site", "station", "sensor", "replicate", "depth_cm")  # they part a long table
# Judgement.
MOST_DEPTHS = 200  # more would be a measured depth, of snow or groundwater
MOST_CLASHING = 0.25  # of a sensor's rows; more means that several sensors are mixed

_SENSOR = r"\b(?:plot|sensor|probe|port|rep|replicate|position|pit|profile|tube|tree|channel)"
_IDENTIFIER = (
    rf"(?:[a-z]+ )?(?:{_SENSOR}|logger|device|node|block|field)(?: ?(?:id|no|nr|number|name|code|#)\.?)?"
    r"|(?:[a-z]+ )?id|serial(?: ?(?:no|number))?"
)
_NO_SENSOR = r"min\w*|max\w*|mean|avg|average|median|sd|std|[ap]m|morning|evening|day|night|raw|obs\w*|sim\w*"
Keys = dict[str, list[Column]]  # by role, in the table's order
Part = tuple[dict[str, str], Ints | slice]  # of a table: the keys that its rows share, and those rows


def value_column(layout: TableLayout) -> Column | None:
    """That of a table with a row for each variable. Their names may stand under any heading."""
    value = layout.roles.get("value")
    for column in layout.columns if value and "name" not in layout.roles else ():
        free = not column.meaning.variable and column.meaning.rank and _in_words(column)
        if free and any(layout.meaning(name, "").variable in UNITS_OF for name in column.coded[0][:100]):
            column.meaning, layout.roles["name"] = replace(column.meaning, variable="name"), column
            break
    if value and "name" not in layout.roles:
        value.meaning = replace(value.meaning, variable="", doubt="no column names its variable")
        del layout.roles["value"]
    return layout.roles.get("value")


def is_depth_word(text: str) -> bool:
    """Such as `vertical` or `topsoil`, which then labels the sensor."""
    return not re.search(r"\d", text) and not re.fullmatch(MISSING_WORDS, text.lower())


def key_columns(layout: TableLayout, stamps: Floats, readings: Sequence[Floats], *, named: bool) -> Keys:
    """The columns that part the table. `named` says that the station has its name from elsewhere.

    Further columns join those headed so if, without them, different sensors would be mixed.
    """
    keys: Keys = {}
    for role in (*KEYS, "name", "unit") if value_column(layout) else KEYS:
        if (first := layout.roles.get(role)) and not (role == "station" and "site" in keys):
            declared = first.meaning.rank == 0 or not layout.source.guess
            alike = [
                c
                for c in layout.columns
                if c.meaning.variable == role and c.meaning.rank == first.meaning.rank
            ]
            keys[role] = alike if declared and role in KEYS[:-1] else [first]
    known = [column for own in keys.values() for column in own]
    free = [column for column in layout.columns if column not in known and _may_name(layout, column)]
    added = _telling_apart(known, free, stamps, readings)
    position = [column for column in free if column.meaning.variable in ("lat", "lon")]
    if set(position) & set(added):  # a point is named by both
        added = list(dict.fromkeys(added + position))
    for column in added:
        in_soil = column.meaning.variable in ("sensor", "replicate") or re.search(
            _SENSOR, plain(column.heading)
        )
        role = "sensor" if named or in_soil else "site" if "site" in keys else "station"
        keys[role] = sorted([*keys.get(role, []), column], key=layout.columns.index)
        layout.note(f"taken as part of each {role}'s name, since it tells readings apart", column.heading)
    return keys


def _in_words(column: Column) -> bool:
    return any(
        not re.fullmatch(rf"[-+]?[\d.,]+(?:e[-+]?\d+)?|{MISSING_WORDS}", text.strip().lower())
        for text in column.first(50)
    )


def _is_identifier(column: Column) -> bool:
    return column.meaning.variable in KEYS or bool(re.fullmatch(_IDENTIFIER, plain(column.heading)))


def _may_name(layout: TableLayout, column: Column) -> bool:
    if column.meaning.variable in (*KEYS[:-1], "lat", "lon"):
        return True
    if column.meaning.variable or column is layout.date or not (layout.source.guess and column.meaning.rank):
        return False
    if re.search(r"flag|qual|\bq[ac]\b|stat(?:us|istic)|source|file|version|method", plain(column.heading)):
        return False
    if not (_is_identifier(column) or _in_words(column)):
        return False
    texts, codes = column.coded
    return 2 * len(texts) <= len(codes) and not any(re.fullmatch(_NO_SENSOR, text, re.I) for text in texts)


def _telling_apart(
    known: list[Column], free: list[Column], stamps: Floats, readings: Sequence[Floats]
) -> list[Column]:
    """The fewest of the free columns that part mixed sensors; none if some would stay mixed."""
    added: list[Column] = []
    while free:
        part = _numbered([*known, *added], len(stamps))
        varying = [column for column in free if _varies(column, part)]
        if not (varying or added):
            break
        before, after = _successive(part, stamps)
        differ = np.any([np.abs(v[after] - v[before]) > 1e-3 * np.abs(v[after]) for v in readings], axis=0)
        clash = differ & (stamps[after] == stamps[before])
        clash &= (np.bincount(part[after], clash, part.max() + 1) > MOST_CLASHING * np.bincount(part))[
            part[after]
        ]
        parted = {c: np.sum(clash & (c.coded[1][after] != c.coded[1][before])) for c in varying}
        if clash.any() and not any(parted.values()):
            return []
        if clash.any():
            added.append(max(varying, key=parted.__getitem__))
        elif turns := [c for c in varying if _is_identifier(c) and _take_turns(c, part, stamps, readings)]:
            added.append(turns[0])
        else:
            break
    return added


def _numbered(columns: list[Column], rows: int) -> Ints:
    """Each row's number among the different combinations of these columns."""
    part = np.zeros(rows, int)
    for texts, codes in (column.coded for column in columns):
        part = pd.factorize(part * len(texts) + codes)[0]
    return part


def _varies(column: Column, part: Ints) -> bool:
    codes, last = column.coded[1], np.zeros(part.max() + 1, int)
    last[part] = codes
    return bool((last[part] != codes).any())


def _successive(part: Ints, stamps: Floats) -> tuple[Ints, Ints]:
    """The pairs of rows that follow each other in time within a part."""
    order = np.lexsort((stamps, part))
    same = np.diff(part[order]) == 0
    return order[:-1][same], order[1:][same]


def _take_turns(column: Column, part: Ints, stamps: Floats, readings: Sequence[Floats]) -> bool:
    """Whether sensors that are not read at the same moment alternate, each on a level of its own."""
    texts, codes = column.coded
    mixed, apart = _successive(part, stamps), _successive(part * len(texts) + codes, stamps)
    if np.sum(codes[mixed[0]] != codes[mixed[1]]) < 3 * len(texts):  # a replaced sensor is no second one
        return False
    return any(
        np.nansum(np.abs(v[apart[1]] - v[apart[0]])) < np.nansum(np.abs(v[mixed[1]] - v[mixed[0]])) / 2
        for v in readings
    )


def parts_of(keys: Keys, variables: int) -> Iterator[Part]:
    """The rows of each site, sensor, depth and variable."""
    if not keys:
        yield {}, slice(None)
        return
    for column in keys.get("depth_cm", []):
        if len(column.coded[0]) > MOST_DEPTHS:
            raise InputError(f'{column.where()}: too many depths. Try --column "{column.heading}=ignore".')
    owner = "site" if "site" in keys else "station"
    codes = np.stack([column.coded[1] for own in keys.values() for column in own])
    order = np.lexsort(codes[::-1])
    starts = np.flatnonzero(np.diff(codes[:, order]).any(axis=0)) + 1
    require_series(next(iter(keys.values()))[0].table.place, (len(starts) + 1) * variables)
    for rows in np.split(order, starts):
        names = {role: _name(own, rows[0]) for role, own in keys.items()}
        if names.get(owner) == "" and any(len(column.coded[0]) > 1 for column in keys[owner]):
            raise InputError(f"{keys[owner][0].where()}: some rows name no site. Fill it in on every row.")
        yield names, rows


def _name(columns: list[Column], row: int) -> str:
    texts = [texts[codes[row]] for texts, codes in (column.coded for column in columns)]
    return "_".join([text for text in texts if not re.fullmatch(MISSING_WORDS, text.lower())] or texts[:1])
