"""What files cannot say: the network file (TOML) and the table of sites."""

import json
import os
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import GenericAlias
from typing import Any

import numpy as np
import pandas as pd
lazy from pydantic import ConfigDict, ValidationError, create_model

from soilresponse.errors import InputError
from soilresponse.io.dates import ORDERS
from soilresponse.io.files import WORKBOOKS, find_files
from soilresponse.io.layout import LENGTH, TableOptions, matches, unquoted
from soilresponse.io.notes import GUESSED_DEPTH, Notes, short, some
from soilresponse.io.properties import SOIL_NUMBERS, label_name, property_value
from soilresponse.io.roles import FACTS
from soilresponse.io.sheets import workbook_bytes
from soilresponse.io.tables import RawTable, as_text, frame_table, text_table, workbook_tables
from soilresponse.io.vocabulary import declared, plain, understand, variable_named
from soilresponse.io.weather import OPEN_METEO, WEATHER_KEYS, Sources
from soilresponse.records import KNOWN_DATES, Site, grouped, name_key
from soilresponse.variables import PROPERTIES

FORMAT = 1
FILE_NAME = "network.toml"
READING_KEYS = ("columns", "dates", "stamps", "depth_unit")
SITE_KEYS = (*PROPERTIES, "texture", "event", *KNOWN_DATES, "groups", *WEATHER_KEYS)
# Files of format 1 may have these under `groups`, with any text.
ALSO_LABELS = (*SOIL_NUMBERS, "texture", "event", "stones_pct", "retired")
SECTION_KEYS = {
    "top": ("format", "input", "sites", *READING_KEYS, *SITE_KEYS),
    "input": ("path", "station", *READING_KEYS),
    "sites": SITE_KEYS,
}
Settings = dict[str, Any]  # a site's properties and labels, and its `weather` sources and `weather_station`


@dataclass
class NetworkSettings:
    """Inputs, and what is said about their sites."""

    inputs: list[tuple[Path, TableOptions]] = field(default_factory=list)
    reading: TableOptions = field(default_factory=TableOptions)  # for the weather files
    defaults: Settings = field(default_factory=dict)  # for sites that state nothing themselves
    sites: dict[str, Settings] = field(default_factory=dict)  # by the name of site or station, or a pattern
    table: dict[str, Settings] = field(default_factory=dict)  # the table of sites, which wins over all

    def settings_of(self, names: Sequence[str]) -> list[Settings]:
        """What is said of a site under any of its names (the first is its own), the weightiest last."""
        patterns = [own for key, own in self.sites.items() if _covers(key, names)]
        named = [own for said in self._by_key for name in names[::-1] for own in said[name_key(name)]]
        return patterns + named

    @cached_property
    def _by_key(self) -> list[dict[str, list[Settings]]]:
        """The sections and then the rows, under names in which letter case and blanks do not count."""
        found: list[dict[str, list[Settings]]] = [defaultdict(list), defaultdict(list)]
        for by_key, said in zip(found, (self.sites, self.table), strict=True):
            for name, own in said.items():
                by_key[name_key(name)].append(own)
        return found

    def in_table(self, names: Iterable[str]) -> bool:
        """Whether the table of sites has a row for any of these names."""
        return any(self._by_key[1][name_key(name)] for name in names)

    def require_known(self, names: set[str]) -> None:
        """A mistyped name would lose what was said of the site."""
        stated = [key for key, own in self.sites.items() if own.keys() - {"retired"}]
        keys = set(map(name_key, names))
        unknown = [key for key in stated if name_key(key) not in keys and not _covers(key, names)]
        if unknown or (self.table and not self.in_table(names)):
            raise InputError(
                f"The {'network file' if unknown else 'table of sites'} names {some(unknown or self.table)}, "
                f"but the files hold no such site or station. They hold {some(sorted(names))}."
            )


def _covers(pattern: str, names: Iterable[str]) -> bool:
    return "*" in pattern and any(matches(pattern, name) for name in names)


def with_options(
    reading: TableOptions,
    place: str,
    columns: Any = None,
    dates: Any = None,
    stamps: Any = None,
    depth_unit: Any = None,
) -> TableOptions:
    """The reading with these options on top, checked."""
    if dates not in (None, *ORDERS) or stamps not in (None, "start", "end"):
        raise InputError(f"{place}: dates must be dmy, mdy or ymd, and stamps start or end.")
    if depth_unit not in (None, "cm", "mm", "m", "in"):
        raise InputError(f"{place}: the depth unit must be cm, mm, m or in.")
    reading = replace(reading, depth_unit=depth_unit or reading.depth_unit)
    columns = [columns] if isinstance(columns, str) else columns or {}
    if isinstance(columns, Sequence) and all(isinstance(text, str) for text in columns):
        columns = dict(map(_column_option, columns))
    if not isinstance(columns, Mapping) or not all(isinstance(spec, str) for spec in columns.values()):
        raise InputError(f'{place}: columns must look like "VWC_1" = "theta:%@20".')
    given = {str(heading): spec for heading, spec in columns.items()}
    for heading, spec in given.items():
        declared(spec, heading)
    given |= {heading: spec for heading, spec in reading.columns.items() if heading not in given}
    return replace(reading, columns=given, dates=dates or reading.dates, stamps=stamps or reading.stamps)


def _column_option(text: str) -> tuple[str, str]:
    """HEADING=VARIABLE, which people also type the other way round."""
    heading, _, spec = text.rpartition("=")
    if not heading:
        raise InputError(f'--column {text!r} must look like "HEADING=VARIABLE", as in "VWC_1=theta:%@20".')
    left, right = (variable_named(re.split("[:@#]", side)[0]) for side in (heading, spec))
    swapped = left is not None and (right is None or bool({":", "@"} & set(heading)))
    return (spec, heading) if swapped else (heading, spec)


def _require_structure(content: dict[str, Any], path: Path) -> None:
    """Check sections and keys. The values go through the checks that options and the table of sites get."""

    def section(name: str, **nested: Any) -> Any:
        fields = {key: (nested.get(key, Any), None) for key in SECTION_KEYS[name]}
        return create_model(name, __config__=ConfigDict(extra="forbid"), **fields)  # type: ignore[call-overload]

    schema = section(
        "top", input=GenericAlias(list, section("input")), sites=GenericAlias(dict, (str, section("sites")))
    )
    try:
        schema.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        unknown = fault["type"] == "extra_forbidden"
        at = [str(step) for step in fault["loc"][: -1 if unknown else None]]
        place = f"{path}, [[input]]" if at[:1] == ["input"] else f"{path}, [{'.'.join(at)}]" if at else path
        allowed = ", ".join(SECTION_KEYS[at[0] if at else "top"])
        raise InputError(
            f"{place}: {fault['loc'][-1]!r} is not a setting. Those allowed there are {allowed}."
            if unknown
            else f"{place} must be a table of settings."
        ) from None


def _paths(given: Any, folder: Path, place: str) -> tuple[Path, ...]:
    names = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(name, str | os.PathLike) and "\0" not in str(name) for name in names):
        raise InputError(f"{place}: {given!r} must be a path in quotation marks, or a list of them.")
    return tuple(folder / name for name in names)


def weather_sources(given: Any, folder: Path, place: str) -> Sources:
    """Only the bare text `open-meteo` is the service: `./open-meteo` and a `Path` are files."""
    names = given if isinstance(given, list | tuple) else [given]
    if not any(isinstance(name, str) and name == OPEN_METEO for name in names):
        return _paths(given, folder, place)
    if len(set(map(str, names))) > 1:
        raise InputError(
            f"{place}: {OPEN_METEO} cannot be one of several sources. "
            f"To continue a file's weather, give --weather FILE --forecast {OPEN_METEO}."
        )
    return (OPEN_METEO,)


def settings(given: Mapping[str, Any], folder: Path, place: str) -> Settings:
    """A site's settings, checked, with paths taken from the folder."""
    groups = given.get("groups", {})
    if not isinstance(groups, dict) or set(groups).difference(ALSO_LABELS) & {*SITE_KEYS, *FACTS}:
        raise InputError(f'{place}: groups must look like {{ treatment = "dry" }}, with names of your own.')
    groups = {label_name(key, value, ALSO_LABELS): value for key, value in groups.items()}
    flat = {key: value for key, value in {**groups, **given}.items() if key != "groups" and value is not None}
    weather = flat.pop("weather", None)
    checked = {key: property_value(key, value, place) for key, value in flat.items()}
    checked["weather"] = weather_sources(weather, folder, place) if weather else None
    return {key: value for key, value in checked.items() if value is not None}


def load_network(path: Path, options: TableOptions) -> NetworkSettings:
    """A network file. Options given beside it win."""
    (file,) = find_files(path, Notes())
    try:
        content = tomllib.loads(as_text(str(path), file.load()).decode())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Write paths with / between folders.") from error
    if content.get("format") != FORMAT:
        raise InputError(
            f"{path} must start with `format = {FORMAT}`; a higher number needs a newer soilresponse. "
            "`soilresponse init FOLDER` drafts a network file."
        )
    inputs = content.get("input", [{"path": "."}])
    content["input"] = inputs if isinstance(inputs, list) else [inputs]
    _require_structure(content, path)

    def reading(*sections: Mapping[str, Any]) -> TableOptions:
        result = TableOptions(matched=options.matched)
        for section in (*sections, vars(options)):
            result = with_options(result, str(path), *map(section.get, READING_KEYS))
        return result

    network = NetworkSettings(reading=reading(content))
    for section in content["input"]:
        place = f"{path}, [[input]]"
        own = replace(reading(content, section), station=str(section.get("station", "")))
        network.inputs += [(each, own) for each in _paths(section.get("path"), path.parent, place)]
    network.defaults = settings({k: content[k] for k in SITE_KEYS if k in content}, path.parent, str(path))
    for name, section in content.get("sites", {}).items():
        network.sites[name] = settings(section, path.parent, f"{path}, [sites.{name}]")
    return network


def _sites_table(path: Path) -> RawTable:
    if not path.is_file() or path.suffix.lower() == ".zip":
        raise InputError(f"--sites: {path} is not a table.")
    place, file = str(path), next(find_files(path, Notes()))
    if file.path.suffix.lower() in WORKBOOKS:
        return workbook_tables(place, workbook_bytes(file), dated=False)[0]
    return text_table(place, as_text(place, file.load()), dated=False)


def load_sites(given: Path | pd.DataFrame, notes: Notes, depth_unit: str | None) -> dict[str, Settings]:
    """A table with a row for each site or station. Columns that are no known property are group labels."""
    if isinstance(given, pd.DataFrame):
        table, folder = frame_table("The table of sites", given), Path()
    else:
        table, folder = _sites_table(given), given.parent
    roles = [understand(heading).variable for heading in table.headings]
    key = next((roles.index(role) for role in ("site", "station") if role in roles), None)
    if key is None:
        raise InputError(f"{table.place} has no column `site`. Its headings are {some(table.headings)}.")
    sites: dict[str, Settings] = {}
    spellings: dict[str, str] = {}
    for row in zip(*(column.cast("string").to_pylist() for column in table.columns), strict=True):
        name, own = unquoted(row[key] or ""), {}
        for at, (heading, role, cell) in enumerate(zip(table.headings, roles, row, strict=True)):
            ours = plain(heading).replace(" ", "_")
            label = role if role in FACTS else ours if ours in (*WEATHER_KEYS, "event") else unquoted(heading)
            if at != key and heading and name and cell:
                label = label_name(label, unquoted(cell))
                if label == "depth_cm" and not re.search(
                    LENGTH, plain(f"{heading} {cell.lstrip('0123456789.,-')}")
                ):
                    if not depth_unit:
                        notes.add(short(table.place), GUESSED_DEPTH, heading)
                    heading = f"{heading} {depth_unit or ''}"
                own[label] = property_value(label, unquoted(cell), f"{table.place}, site {name}", heading)
        own = {label: value for label, value in own.items() if value is not None}
        if "weather" in own:
            own["weather"] = weather_sources(own["weather"], folder, table.place)
        if name and sites.setdefault(spellings.setdefault(name_key(name), name), own) != own:
            raise InputError(f"{table.place} has two different rows for {name}. Keep one.")
    if not sites:
        raise InputError(
            f"{table.place} has no row below its headings. List the sites, or leave --sites out."
        )
    return sites


def draft(
    inputs: list[str], sites: Sequence[Site], weather: list[str], choices: list[str], reading: TableOptions
) -> str:
    """A section for each station and site. `choices` are weather files that no site has been given yet."""
    lines = ["# Paths are relative to this file. Remove the # before each line that you fill in."]
    lines += [f"format = {FORMAT}"]
    given = {"weather": weather, "dates": reading.dates, "stamps": reading.stamps}
    given["depth_unit"] = reading.depth_unit
    lines += [f"{key} = {_quoted(value)}" for key, value in given.items() if value]
    lines += ["# lat = 47.2  # up here, a setting holds for all sites that state none", "", "[columns]"]
    lines += ['# "HEADING" = "theta:%@20#north"  # VARIABLE[:UNIT][@DEPTH in cm][#LABEL], or "ignore"']
    lines += [f"{_quoted(heading)} = {_quoted(spec)}" for heading, spec in reading.columns.items()]
    lines += ["", "[[input]]", f"path = {_quoted(inputs)}"]
    for station, own in grouped(sites, lambda site: site.station).items():
        place = [f"# weather = {_quoted(path)}" for path in choices[:10] or ["weather.csv"]]
        place += _unknown(own[0], "lat", "lon", "elevation_m")
        if len(own) > 1 and all(site.name != station for site in own):
            lines += ["", f"[sites.{_quoted(station)}]  # for all {len(own)} sites of this station", *place]
            lines += ['# groups = { location = "valley" }', "# managed = [2019-05-31]"]
            place = []
        for site in own:
            lines += ["", f"[sites.{_quoted(site.name)}]", *place, *_unknown(site, "depth_cm", "clay_pct")]
            lines += ['# groups = { soil = "loam" }', "# replaced = [2019-05-31]"]
    return "\n".join(lines) + "\n"


def _unknown(site: Site, *keys: str) -> Iterator[str]:
    return (f"# {key} =" for key in keys if np.isnan(getattr(site, key)))


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
