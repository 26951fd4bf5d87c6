"""From channels to stations, and from a station's sensors to sites.

A station that no file names is called after its sheet, its file or its series of downloads.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from soilresponse.errors import InputError
from soilresponse.io.channels import Channel
from soilresponse.io.daily import MOST_DISAGREEING, WATER, Daily, Unusable, daily_series, disagreement, filled
from soilresponse.io.dates import day_text
from soilresponse.io.ensemble import with_members
from soilresponse.io.notes import Notes, some
from soilresponse.io.vocabulary import PROBES, SOIL, UNITS_OF, find_depth, plain
from soilresponse.records import Floats, grouped
from soilresponse.variables import DAY_S, VOLUMETRIC

NEEDED = (*PROBES, *WATER, "pet_mm")  # an open unit in these stops the run
_YEAR = r"(?:19|20)\d\d"
_DATE_IN_NAME = rf"[-_ ]*(?<!\d)(?:\d\d?\.\d\d?\.)?({_YEAR})(?:[-_. T]?\d\d){{0,5}}(?!\d)"


@dataclass
class SensorSeries:
    """One position in the soil."""

    label: str
    depth_cm: float
    series: Daily
    facts: dict[str, Any]
    water: Daily = field(default_factory=dict)  # the rain or irrigation of this plot alone

    @property
    def name(self) -> str:
        return "_".join(filter(None, (self.label, "" if np.isnan(self.depth_cm) else f"{self.depth_cm:g}cm")))


@dataclass
class StationSeries:
    name: str
    sensors: list[SensorSeries]
    weather: Daily
    facts: dict[str, Any]
    by_stem: bool = False  # named after its file, for want of a name inside it
    empty: list[str] = field(default_factory=list)  # sensors that have a column, but no usable reading in it

    @property
    def span(self) -> tuple[int, int]:
        """The first and last day of its soil readings, or else of its weather."""
        soil = [series for sensor in self.sensors for series in sensor.series.values()]
        days = [series.index for series in soil or self.weather.values()]
        return min((int(own.min()) for own in days), default=0), max(
            (int(own.max()) for own in days), default=0
        )

    def positions(self) -> Iterator[tuple[str, SensorSeries, dict[str, Any]]]:
        """Each site's name and sensor, and what the files say of it. Weather alone is one site."""
        position = {key: self.facts[key] for key in ("lat", "lon", "elevation_m") if key in self.facts}
        for sensor in self.sensors or [SensorSeries("", np.nan, {}, self.facts)]:
            alone = len(self.sensors) <= 1 and ("product" not in sensor.facts or not sensor.label)
            name = self.name if alone or not sensor.name else f"{self.name}_{sensor.name}"
            found = re.search(r"(?:\b0-)?[\d.]+ ?cm\b", plain(name))  # control_10cm states a depth too
            named = find_depth(found[0])[0] if found else np.nan
            depths = [d for d in (named, sensor.facts.get("depth_cm", np.nan), sensor.depth_cm) if d >= 0]
            depth = {"depth_cm": depths[-1]} if depths else {}
            yield name, sensor, position | {"station": self.name} | sensor.facts | depth


def build_station(name: str, channels: list[Channel]) -> StationSeries:
    """Merge a station's downloads, pair its soil sensors and choose its weather."""
    for channel in channels:
        if channel.meaning.doubt:
            channel.note(f"set aside, since {channel.meaning.doubt}; --column can say what it is")
    columns = grouped((c for c in channels if not c.meaning.doubt), lambda channel: channel.meaning.key)
    soil: dict[str, list[SensorSeries]] = {variable: [] for variable in SOIL}
    used, weather, empty = list[Channel](), Daily(), list[list[Channel]]()
    for (variable, label, _), pieces in columns.items():
        if variable in SOIL and (series := _soil_series(pieces)):
            soil[variable].append(SensorSeries(label, pieces[0].meaning.depth_cm, series, _facts(pieces)))
            used.append(pieces[0])
        elif variable in PROBES:
            empty.append(pieces)
    sensors = _paired(soil["theta"], soil["suction_kpa"])
    for sensor in sensors:
        sensor.series |= _from_same_place(sensor, soil["tsoil_c"])
        sensor.series |= _from_same_place(sensor, soil["last_suction_kpa"])
    if not sensors and len(soil["tsoil_c"]) == 1:
        weather |= soil["tsoil_c"][0].series
    shared = [pieces for (variable, *_), pieces in columns.items() if variable not in SOIL]
    members = [pieces for pieces in shared if _is_member(pieces[0])]
    shared = [pieces for pieces in shared if not _is_member(pieces[0])]
    for variable in WATER:
        if own := _add_own_water(sensors, [p for p in shared if p[0].meaning.variable == variable]):
            shared = [pieces for pieces in shared if pieces[0].meaning.variable != variable]
            used += own
    for pieces in sorted(shared, key=_preference):
        if _add_weather(weather, pieces):
            used.append(pieces[0])
    weather = _with_ensemble(weather, members) if members else weather
    channels[0].notes.add(name, _understood(used), routine=True)
    lost = [f"{name}_{lost}" for pieces in empty if (lost := _lost_sensor(pieces, sensors))]
    return StationSeries(name, sensors, weather, _facts(channels), channels[0].by_stem, lost)


def _is_member(channel: Channel) -> bool:
    return bool(re.search(r"member ?\d", plain(channel.heading)))


def _with_ensemble(weather: Daily, columns: list[list[Channel]]) -> Daily:
    """The members' rain. The column without a number, an ensemble's control run, is one of them."""
    members = []
    for pieces in columns:
        if pieces[0].meaning.variable != "precip_mm":
            pieces[0].note("not used: members of an ensemble, other than its rain")
        elif _add_weather(own := Daily(), pieces):
            members.append(own["precip_mm"])
    if members and "precip_mm" in weather:
        first = min(rain.index[0] for rain in members)
        members.append(weather["precip_mm"].loc[first:])
    if members:
        columns[0][0].note("read as an ensemble of rain", f"{len(members)} members")
    return with_members(weather, members)


def _lost_sensor(pieces: list[Channel], sensors: list[SensorSeries]) -> str:
    """The name of the sensor that a column without readings stands for, if it stands for any.

    Many tables have both columns for every site, also for those with only one kind of sensor.
    """
    meaning = pieces[0].meaning
    own = SensorSeries(meaning.sensor, meaning.depth_cm, {}, {})
    others = [s for s in sensors if _same_depth(s, own) and meaning.variable not in s.series]
    if not any(
        s.label == own.label or (np.isfinite(own.depth_cm) and not (s.label and own.label)) for s in others
    ):
        return own.name
    beside_tensiometers = meaning.variable == "suction_kpa" and any(
        "suction_kpa" in s.series for s in sensors
    )
    return f"{own.name}_suction" if beside_tensiometers and all(piece.blank for piece in pieces) else ""


def _facts(channels: list[Channel]) -> dict[str, Any]:
    return {key: value for channel in channels for key, value in channel.facts.items()}


def _preference(pieces: list[Channel]) -> tuple[int, int, str]:
    readings = sum(int(np.isfinite(piece.values).sum()) for piece in pieces)
    return min(piece.meaning.rank for piece in pieces), -readings, pieces[0].heading.lower()


def _series(pieces: list[Channel], *, needed: bool) -> Daily:
    try:
        return daily_series(pieces)
    except Unusable:
        if needed:
            raise
        pieces[0].note("set aside, since its unit is open; --column can give it")
        return {}


def _soil_series(pieces: list[Channel]) -> Daily:
    first, variable = pieces[0], pieces[0].meaning.variable
    series = _series(pieces, needed=variable in NEEDED)
    if not series and variable in NEEDED:
        first.note("set aside: no readings")
    most = 1 if first.facts.get("theta_unit", VOLUMETRIC) == VOLUMETRIC else 2
    theta = np.asarray(series.get("theta", []))
    if (theta > most).any() and np.nanpercentile(theta, 10) > most:
        first.note(
            "set aside: too large for water content in its unit (raw counts?); --column can give the unit"
        )
        return {}
    return series


def _add_own_water(sensors: list[SensorSeries], gauges: list[list[Channel]]) -> list[Channel]:
    """Give each sensor the rain or irrigation of its plot, if plots have their own; those channels."""
    own = by_plot(gauges, [sensor.label for sensor in sensors])
    for sensor in sensors:
        if sensor.label in own:
            _add_weather(sensor.water, own[sensor.label])
    taken = {piece.heading for pieces in own.values() for piece in pieces}
    for first, *_ in gauges:
        if own and first.heading not in taken:
            first.note("not used, since no sensor has its label")
    return [pieces[0] for pieces in own.values()]


def _add_weather(weather: Daily, pieces: list[Channel]) -> bool:
    """Use a column unless a preferred one covers its time. PET is never joined from two columns."""
    first, variable = pieces[0], pieces[0].meaning.variable
    had = weather.get(variable)
    if had is not None:
        days = np.concatenate([p.stamps[np.isfinite(p.values)] for p in pieces]) // DAY_S
        covered = np.isin(days, had.dropna().index)
        if variable == "irrigation_mm" and covered.any():
            raise InputError(
                f"{first.where}: with several columns of irrigation, it is open which sensors each waters. "
                "Read them as part of the sensors' station, with their labels: "
                f'--column "{first.heading}=irrigation#north". Or ignore all but one.'
            )
        if variable == "pet_mm" or not days.size or covered.mean() > 0.05:
            if variable in NEEDED and days.size:
                first.note(f"not used, since another column gives {variable}")
            return False
    found = _series(pieces, needed=variable in NEEDED and had is None)
    for key, series in found.items():
        require_plausible(first.where, key, series.to_numpy())
    weather.update((found | weather) if had is None else filled(weather, found))
    return bool(found)


def require_plausible(place: str, variable: str, daily: Floats) -> None:
    """Refuse a column whose bulk has the wrong unit or sign. Single values are for the quality checks.

    The limits, in °C and mm a day, are judgement.
    """
    values = daily[np.isfinite(daily)]
    if len(values) < 10 or variable not in ("precip_mm", "pet_mm", "tair_c"):
        return
    middle, high = np.percentile(values, [50, 95])
    whole_year = len(values) >= 300
    if variable == "tair_c":
        fault = "is too warm for °C" if middle > 45 else ""
    elif middle < (0 if whole_year else -0.3) or (variable == "precip_mm" and np.mean(values < -1) > 0.1):
        fault = "is negative: it must count positive, so change its sign in the file"
    elif variable == "precip_mm":
        fault = "is too high for a day's rain: is it a running total?" if middle > 60 else ""
    elif middle > (9 if whole_year else 15):  # the hottest deserts reach about 3000 mm a year
        fault = "is too high for grass reference evapotranspiration"
    else:
        fault = "is too low for grass reference evapotranspiration" if whole_year and 0 < high < 0.5 else ""
    if fault:
        raise InputError(
            f"{place}: {variable}, typically {middle:.3g}, {fault}. "
            f'Give its unit with --column "HEADING={variable}:UNIT", or leave it out with "HEADING=ignore".'
        )


def _same_depth(one: SensorSeries, other: SensorSeries) -> bool:
    return str(one.depth_cm) == str(other.depth_cm)


def _paired(thetas: list[SensorSeries], suctions: list[SensorSeries]) -> list[SensorSeries]:
    """Water content and suction are one site if they share a label, or are the only two at their depth."""
    sensors = list(thetas)
    for suction in suctions:
        level = [s for s in thetas if _same_depth(s, suction) and not ("product" in s.facts and s.label)]
        only_two = len(level) == 1 and sum(_same_depth(other, suction) for other in suctions) == 1
        # Without a depth, two labels such as port 1 and port 3 may be anywhere.
        placed = only_two and (np.isfinite(suction.depth_cm) or not (suction.label and level[0].label))
        partner = level[0] if placed else next((s for s in level if s.label == suction.label), None)
        if partner:
            partner.series |= suction.series
        else:
            sensors.append(suction)
    return sorted(sensors, key=lambda sensor: (np.nan_to_num(sensor.depth_cm), sensor.label))


def _from_same_place(sensor: SensorSeries, others: list[SensorSeries]) -> Daily:
    """From the same probe, else the same depth, else the station's only one, of unknown depth."""
    level = [other for other in others if _same_depth(other, sensor)]
    own = [other for other in level if other.label == sensor.label]
    lone = others if len(others) == 1 and np.isnan(others[0].depth_cm) else []
    return next((t.series for t in own + (level if np.isfinite(sensor.depth_cm) else []) + lone), {})


def _understood(used: list[Channel]) -> str:
    parts, by_variable = [], grouped(used, lambda channel: channel.meaning.variable)
    for variable in (variable for variable in UNITS_OF if variable in by_variable):
        names = list(map(_with_unit, by_variable[variable]))
        evident = len(names) == 1 and names[0].lower().startswith(variable)
        parts.append(names[0] if evident else f"{variable} from {some(names, 2)}")
    return "; ".join(parts) or "no readings"


def _with_unit(channel: Channel) -> str:
    heading, unit = re.sub(r" ?(?:\(LGR.*|¦.*)", "", channel.heading), channel.meaning.unit
    return f"{heading} ({unit.name})" if unit and unit.name not in heading else heading


def by_plot(columns: Sequence[list[Channel]], sensors: Sequence[str]) -> dict[str, list[Channel]]:
    """Each sensor label's own readings among the columns of one variable; none if they serve all sensors.

    A column is a plot's if it has the plot's label, or differs between the plots of a long table.
    Rain must then be there for every sensor, since a gauge's number may match a probe's by chance.
    """
    plots = defaultdict(list)
    for column in columns:
        parted = any(a.plot != b.plot and disagreement(a, b) for a, b in pairwise(column))
        for piece in column:
            plots[piece.plot if parted else piece.meaning.sensor].append(piece)
    own = {
        sensor: plots[label]
        for sensor in sensors
        if (label := max((label for label in plots if _is_part(label, sensor)), key=len, default=""))
    }
    if own.keys() == set(sensors):
        return own if len(plots) > 1 else {}
    return own if own and columns[0][0].meaning.variable == "irrigation_mm" else {}


def _is_part(label: str, sensor: str) -> bool:
    """A bare number counts only in first place: plot 1 is not replicate 1 of plot 2."""
    return f"{sensor}_".startswith(f"{label}_") if label.isdecimal() else f"_{label}_" in f"_{sensor}_"


def undated(stem: str) -> str:
    """A file's name without the date that tells one download from the next."""
    return re.sub(_DATE_IN_NAME, "", stem).strip("-_. ")


def across_sheets(sheets: Mapping[str, list[Channel]]) -> list[Channel]:
    """Sheets named by year continue each other. Other sheets with the same columns are different sensors."""
    plots = {sheet: found for sheet, found in sheets.items() if not re.fullmatch(_YEAR, sheet)}
    sensors = {(c.meaning.key, sheet) for sheet in plots for c in plots[sheet] if c.in_soil and not c.station}
    counts = Counter(key for key, _ in sensors)
    apart = {sheet for key, sheet in sensors if counts[key] > 1}
    result = []
    for sheet, found in sheets.items():
        owners = [sheet] if sheet in apart else [] if any(c.in_soil for c in found) else sorted(apart)
        result += [replace(c, sheet=owner) for c in found for owner in owners if not c.station]
        result += [c for c in found if c.station or not owners]
    return result


def name_by_stem(by_file: Mapping[Path, list[Channel]], notes: Notes) -> None:
    """Name what the files do not name. Equal stems in different folders get their folders' names too."""
    nameless = {path: own for path, found in by_file.items() if (own := [c for c in found if not c.station])}
    stems = {path: path.with_suffix("") for path in nameless} | _downloads(nameless, notes)
    parts = {
        name: next(n for n in count(1) if len({stem.parts[-n:] for stem in own}) == len(own))
        for name, own in grouped(set(stems.values()), lambda stem: stem.name).items()
    }
    for path, stem in stems.items():
        name = os.fsencode("/".join(stem.parts[-parts[stem.name] :])).decode(errors="replace")
        for channel in nameless[path]:
            channel.station, channel.by_stem = "_".join(filter(None, (name, channel.sheet))), True


def _downloads(by_file: Mapping[Path, list[Channel]], notes: Notes) -> dict[Path, Path]:
    """The common stem of soil files whose names differ only in a date, if they agree where they overlap."""
    series: dict[Path, dict[Path, list[Channel]]] = defaultdict(dict)
    for path, found in by_file.items():
        soil = [channel for channel in found if channel.in_soil]
        if soil and (dated := re.search(_DATE_IN_NAME, path.stem)):
            first, last = (int(day_text(end)[:4]) for end in (soil[0].stamps.min(), soil[0].stamps.max()))
            if first <= int(dated[1]) <= last + 1:  # else it is some other number
                series[path.parent / undated(path.stem)][path] = soil
    joined: dict[Path, Path] = {}
    for stem, files in series.items():
        sensors = grouped(chain(*files.values()), lambda channel: (channel.sheet, channel.meaning.key))
        pairs = [pair for pieces in sensors.values() for pair in pairwise(pieces)]
        if pairs and all(disagreement(*pair) <= MOST_DISAGREEING for pair in pairs):
            joined |= dict.fromkeys(files, stem)
            for path in files:
                notes.add(path.name, "joined as downloads of one logger, since only a date parts their names")
    return joined
