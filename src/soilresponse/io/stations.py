"""From channels to stations, and from a station's sensors to sites.

A station that no file names is called after its sheet, its file or its series of downloads.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, count, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from soilresponse.io.channels import Channel
from soilresponse.io.choice import WeatherChoice
from soilresponse.io.daily import MOST_DISAGREEING, Daily, daily_series, disagreement, set_aside
from soilresponse.io.dates import day_text
from soilresponse.io.notes import Notes, some
from soilresponse.io.plausible import warn_of_unit, with_doubt
from soilresponse.io.questions import Question, Questions
from soilresponse.io.vocabulary import AIR_OR_SOIL, PROBES, SOIL, UNITS_OF, find_depth, plain, usual_units
from soilresponse.records import grouped
from soilresponse.variables import FRACTION, VOLUMETRIC

_YEAR = r"(?:19|20)\d\d"
_DATE_IN_NAME = rf"[-_ ]*(?<!\d)(?:\d\d?\.\d\d?\.)?({_YEAR})(?:[-_. T]?\d\d){{0,5}}(?!\d)"


@dataclass(eq=False)
class SensorSeries:
    """One position in the soil."""

    label: str
    depth_cm: float
    series: Daily
    facts: dict[str, Any]
    columns: list[Channel] = field(default_factory=list)  # its raw readings, until the station is built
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
    questions, channels = Questions(), list(map(with_doubt, channels))
    for channel in channels:
        if channel.meaning.doubt and not channel.blank:
            questions.ask(_doubt(channel), [channel], needed=False)
    columns = grouped((c for c in channels if not c.meaning.doubt), lambda channel: channel.meaning.key)
    soil: dict[str, list[SensorSeries]] = {variable: [] for variable in SOIL}
    empty = []
    for (variable, label, _), pieces in columns.items():
        if variable in SOIL and (series := _soil_series(pieces, questions)):
            soil[variable].append(
                SensorSeries(label, pieces[0].meaning.depth_cm, series, _facts(pieces), pieces)
            )
        elif variable in PROBES:
            empty.append(pieces)
    used = [own.columns for variable in PROBES for own in soil[variable]]
    sensors, weather = _paired(soil["theta"], soil["suction_kpa"]), Daily()
    if not sensors and len(soil["tsoil_c"]) == 1:
        weather |= soil["tsoil_c"][0].series
        used.append(soil["tsoil_c"].pop().columns)
    used += _attach(sensors, soil["tsoil_c"]) + _attach(sensors, soil["last_suction_kpa"])
    choice = WeatherChoice(questions, used)
    shared = [pieces for (variable, *_), pieces in columns.items() if variable not in SOIL]
    weather |= choice.choose(shared, {sensor.label: sensor.water for sensor in _share_water(sensors)})
    for pieces in used:
        for piece in pieces:
            unit = piece.meaning.unit or pieces[0].meaning.unit
            piece.use.used, piece.use.unit = True, unit.name if unit else ""
    questions.put()
    channels[0].notes.add(name, _understood([pieces[0] for pieces in used]), routine=True)
    lost = [f"{name}_{lost}" for pieces in empty if (lost := _lost_sensor(pieces, sensors))]
    return StationSeries(name, sensors, weather, _facts(channels), channels[0].by_stem, lost)


def _attach(sensors: list[SensorSeries], others: list[SensorSeries]) -> list[list[Channel]]:
    """Give each sensor the series from its place, such as soil temperature. Returns the columns so used."""
    taken = []
    for sensor in sensors:
        if other := _from_same_place(sensor, others):
            sensor.series |= other.series
            taken.append(other)
    for other in others:
        if other not in taken:
            set_aside(other.columns, "no sensor of water content or suction has its depth or label")
    return [other.columns for other in others if other in taken]


def _share_water(sensors: list[SensorSeries]) -> list[SensorSeries]:
    """The sensors of one label share their plot's water. They let go of their raw readings here."""
    plots: dict[str, Daily] = {}
    for sensor in sensors:
        sensor.water, sensor.columns = plots.setdefault(sensor.label, {}), []
    return sensors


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


def _soil_series(pieces: list[Channel], questions: Questions) -> Daily:
    first, variable = pieces[0], pieces[0].meaning.variable
    with questions.about(pieces, needed=variable in PROBES):
        series = daily_series(pieces)
        if not series and (variable in PROBES or first.blank):
            set_aside(pieces, "no readings")
        most = 1 if first.facts.get("theta_unit", VOLUMETRIC) == VOLUMETRIC else 2
        theta = np.asarray(series.get("theta", []))
        if not ((theta > most).any() and np.nanpercentile(theta, 10) > most):
            return series
        if np.nanmedian(theta) <= 100 and first.meaning.unit is FRACTION:
            cause = "it is too large for water content in m³/m³"
            question = Question(cause, "theta:%", "Its unit is probably %; if so, give {}")
            questions.ask(question, pieces, needed=False)
        else:
            set_aside(pieces, "too large for water content (raw counts?); calibrate the readings first")
    return {}


def _doubt(channel: Channel) -> Question:
    """What to ask of a column that may not be what it looks like."""
    variable, cause = channel.meaning.variable, channel.meaning.doubt
    unit = "" if channel.meaning.unit else ":UNIT"
    if cause == AIR_OR_SOIL and variable == "rh_pct":
        return Question(
            cause, "theta", "If it is the soil's water content, give {}; for the air, write rh_pct"
        )
    if cause == AIR_OR_SOIL and variable == "tair_c":
        advice = "For the soil give {}, and for the air write tair_c" + ". UNIT is C or F" * bool(unit)
        return Question(cause, f"tsoil_c{unit}", advice)
    units = f", where UNIT is one of {usual_units(variable)}"
    return Question(cause, variable + unit, f"If it is {variable}, give {{}}" + units * bool(unit))


def _check_suction_unit(sensor: SensorSeries, piece: Channel) -> None:
    """Wet soil at many MPa is in another unit. The limits, in m³/m³ and kPa, are judgement."""
    if piece.meaning.rank and piece.meaning.unit and piece.meaning.unit.factor > 1:
        theta, kpa = sensor.series["theta"], sensor.series["suction_kpa"]
        if (wet := kpa.reindex(theta.index[theta > 0.25]).dropna()).size >= 10 and wet.median() > 5000:
            warn_of_unit(piece, "hPa" if kpa.max() > 100 * piece.meaning.unit.factor else "kPa")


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
            _check_suction_unit(partner, suction.columns[0])
        else:
            sensors.append(suction)
    return sorted(sensors, key=lambda sensor: (np.nan_to_num(sensor.depth_cm), sensor.label))


def _from_same_place(sensor: SensorSeries, others: list[SensorSeries]) -> SensorSeries | None:
    """From the same probe, else the same depth, else the station's only one, of unknown depth."""
    level = [other for other in others if _same_depth(other, sensor)]
    own = [other for other in level if other.label == sensor.label]
    lone = others if len(others) == 1 and np.isnan(others[0].depth_cm) else []
    return next(iter(own + (level if np.isfinite(sensor.depth_cm) else []) + lone), None)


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


def undated(stem: str) -> str:
    """A file's name without the date that tells one download from the next."""
    return re.sub(_DATE_IN_NAME, "", stem).strip("-_. ")


def across_sheets(sheets: Mapping[str, list[Channel]]) -> list[Channel]:
    """Sheets named by year continue each other. Other sheets with the same columns are different sensors."""
    plots = {sheet: found for sheet, found in sheets.items() if not re.fullmatch(_YEAR, sheet)}
    sensors = {(c.meaning.key, sheet) for sheet in plots for c in plots[sheet] if c.in_soil and not c.station}
    counts = Counter(key for key, _ in sensors)
    apart = {sheet for key, sheet in sensors if counts[key] > 1}
    gauges = _weather_stations(
        {sheet: found for sheet, found in plots.items() if not any(c.in_soil for c in found)}
    )
    result = []
    for sheet, found in sheets.items():
        owners = (
            [sheet] if sheet in apart | gauges else [] if any(c.in_soil for c in found) else sorted(apart)
        )
        result += [replace(c, sheet=owner) for c in found for owner in owners if not c.station]
        result += [c for c in found if c.station or not owners]
    return result


def _weather_stations(sheets: Mapping[str, list[Channel]]) -> set[str]:
    """The sheets whose weather differs from another's at the same times."""
    nameless = [
        (sheet, channel) for sheet, found in sheets.items() for channel in found if not channel.station
    ]
    return {
        sheet
        for alike in grouped(nameless, lambda entry: entry[1].meaning.key).values()
        if any(
            a != b and disagreement(one, other) > MOST_DISAGREEING for (a, one), (b, other) in pairwise(alike)
        )
        for sheet, _ in alike
    }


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
            first, last = (
                int(day_text(float(end))[:4]) for end in (soil[0].stamps.min(), soil[0].stamps.max())
            )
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
