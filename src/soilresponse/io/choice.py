"""Which of several columns gives a station's weather, and which a single plot's rain or irrigation."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from soilresponse.io.channels import Channel
from soilresponse.io.daily import WATER, Daily, daily_series, disagreement, filled, set_aside
from soilresponse.io.ensemble import with_members
from soilresponse.io.questions import Question, Questions
from soilresponse.io.vocabulary import BY_UNIT, TEMPERATURES, plain
from soilresponse.records import Floats, grouped
from soilresponse.variables import DAY_S

NEEDED = (*WATER, "pet_mm")  # a question about these stops the run
# Judgement.
MOST_SHARED = 0.05  # of a column's days; with more in common, it does not continue another
SAME_WATER, SAME_WEATHER, SAME_C = 0.01, 0.1, 1.5  # two columns say the same within these shares, or °C
REPLICATES = (0.15, 0.3)  # gauges side by side differ by up to these shares, in total and day by day
Pieces = list[Channel]  # one column, in all its downloads


@dataclass
class WeatherChoice:
    """The choice for one station. It adds to `used` the columns that it takes."""

    questions: Questions
    used: list[Pieces]

    def choose(self, columns: list[Pieces], plots: Mapping[str, Daily]) -> Daily:
        """The station's weather. Each of the `plots` gets the water that has its label."""
        members = [pieces for pieces in columns if _is_member(pieces[0])]
        shared = [pieces for pieces in columns if not _is_member(pieces[0])]
        weather = Daily()
        for variable, own in grouped(
            sorted(shared, key=_preference), lambda p: p[0].meaning.variable
        ).items():
            own = self._without_plots(own, plots) if variable in WATER else own
            if own and not self._open(own, bool(plots)):
                for pieces in own:
                    self._add(weather, pieces)
        return self._with_ensemble(weather, members) if members else weather

    def _without_plots(self, gauges: list[Pieces], plots: Mapping[str, Daily]) -> list[Pieces]:
        """Give plots their own water. Only a gauge without a label is left for the other plots."""
        own = by_plot(gauges, list(plots))
        for label, pieces in own.items():
            self._add(plots[label], pieces)
        taken, left = {piece.heading for pieces in own.values() for piece in pieces}, []
        for pieces in (pieces for pieces in gauges if pieces[0].heading not in taken):
            rain = pieces[0].meaning.variable == "precip_mm"
            if not own or (rain and len(own) < len(plots) and not pieces[0].meaning.sensor):
                left.append(pieces)
            else:
                set_aside(pieces, "no sensor has its label")
        return left

    def _open(self, columns: list[Pieces], has_sensors: bool) -> bool:
        """Whether the best columns of a variable differ, and nothing tells them apart. If so, ask."""
        best, variable = columns[0], columns[0][0].meaning.variable
        if len(columns) == 1 or 1 < best[0].meaning.rank < 50:  # a provider's columns are declared in order
            return False
        equal = [
            p
            for p in columns[1:]
            if _preference(p)[:2] == _preference(best)[:2] or variable == "irrigation_mm"
        ]
        rivals = [best, *(pieces for pieces in equal if _overlap(pieces, best))]
        if len(rivals) == 1:
            return False
        series = []
        for pieces in rivals:
            with self.questions.about(pieces, needed=variable in NEEDED):
                series.append(daily_series(pieces).get(variable, pd.Series()))
        if variable not in NEEDED and len(series) < 2:
            return False
        same = len(series) == len(rivals) or variable not in NEEDED
        if (
            same
            and variable != "irrigation_mm"
            and all(_agree(variable, series[0], one, has_sensors) for one in series[1:])
        ):
            return False
        pieces = [piece for own in rivals for piece in own]
        self.questions.ask(_which(rivals, has_sensors), pieces, needed=variable in NEEDED)
        return True

    def _add(self, weather: Daily, pieces: Pieces) -> bool:
        """Use a column unless a preferred one covers its time. PET is never joined from two columns."""
        first, variable = pieces[0], pieces[0].meaning.variable
        had = weather.get(variable)
        if had is not None:
            if not (days := _days(pieces)).size:
                return False
            if variable == "pet_mm" or np.isin(days, had.dropna().index).mean() > MOST_SHARED:
                advice = f'--column "{first.heading}={variable}" would prefer it'
                set_aside(pieces, f"another column gives {variable}; {advice}")
                return False
        found = Daily()
        with self.questions.about(pieces, needed=variable in NEEDED and had is None):
            found = daily_series(pieces)
        weather.update((found | weather) if had is None else filled(weather, found))
        if found and not _is_member(first):
            self.used.append(pieces)
        for piece in pieces if found else ():
            piece.use.used = True
        if found and first.meaning.rank == BY_UNIT:
            first.note(
                f'taken for {variable} by the unit alone; if it is not, give --column "HEADING=ignore"'
            )
        return bool(found)

    def _with_ensemble(self, weather: Daily, columns: list[list[Channel]]) -> Daily:
        """The members' rain. The column without a number, an ensemble's control run, is one of them."""
        members = []
        for pieces in columns:
            if pieces[0].meaning.variable != "precip_mm":
                set_aside(pieces, "members of an ensemble, other than its rain")
            elif self._add(own := Daily(), pieces):
                members.append(own["precip_mm"])
        if members and "precip_mm" in weather:
            first = min(rain.index[0] for rain in members)
            members.append(weather["precip_mm"].loc[first:])
        if members:
            columns[0][0].note("read as an ensemble of rain", f"{len(members)} members")
        return with_members(weather, members)


def _is_member(channel: Channel) -> bool:
    return bool(re.search(r"member ?\d", plain(channel.heading)))


def _preference(pieces: Pieces) -> tuple[int, float, int, str]:
    """The surest heading, then the height nearest to 2 m, then the most readings."""
    readings = sum(int(np.isfinite(piece.values).sum()) for piece in pieces)
    off_height = abs(np.nan_to_num(pieces[0].meaning.height_m, nan=2) - 2)
    return min(piece.meaning.rank for piece in pieces), off_height, -readings, pieces[0].heading.lower()


def _days(pieces: Pieces) -> Floats:
    return np.concatenate([piece.stamps[np.isfinite(piece.values)] for piece in pieces]) // DAY_S


def _overlap(pieces: Pieces, other: Pieces) -> bool:
    days = _days(pieces)
    return bool(days.size and np.isin(days, _days(other)).mean() > MOST_SHARED)


def _agree(variable: str, one: pd.Series, other: pd.Series, has_sensors: bool) -> bool:
    share = SAME_WATER if variable in NEEDED else SAME_WEATHER
    if variable == "precip_mm" and has_sensors and abs((one - other).mean()) <= REPLICATES[0] * one.mean():
        share = REPLICATES[1]
    return not (one - other).abs().mean() > (SAME_C if variable in TEMPERATURES else share * one.abs().mean())


def _which(rivals: list[Pieces], has_sensors: bool) -> Question:
    """The question for columns that compete."""
    variable, headings = rivals[0][0].meaning.variable, [pieces[0].heading for pieces in rivals]
    cause = f"each could give {variable}, and nothing tells them apart"
    if variable == "irrigation_mm":
        cause = "with several columns of irrigation, it is open which sensors each waters"
    others = " ".join(f'--column "{heading}=ignore"' for heading in headings[1:])
    advice = f"To use {headings[0]!r}, give {others}, and likewise for another"
    if variable in WATER and (has_sensors or variable == "irrigation_mm"):
        advice += f'. If each belongs to a plot, give it that plot\'s label: "{headings[0]}={variable}#LABEL"'
    elif variable == "precip_mm":
        advice += ". To keep all, each as a station of its own, give {}"
    return Question(cause, variable, advice)


def by_gauge(channels: list[Channel]) -> list[Channel]:
    """Weather alone, of which the user has named several gauges, is a station for each gauge."""
    named = (c for c in channels if c.meaning.variable == "precip_mm" and not c.meaning.rank)
    gauges = grouped(named, lambda channel: channel.meaning.sensor)
    if any(c.in_soil for c in channels) or not any(_overlap(*two) for two in pairwise(gauges.values())):
        return channels
    shared = [channel for channel in channels if channel.meaning.variable != "precip_mm"]
    return [
        replace(channel, station="_".join(filter(None, (channel.station, label))))
        for label, own in gauges.items()
        for channel in (*own, *shared)
    ]


def by_plot(columns: Sequence[list[Channel]], sensors: Sequence[str]) -> dict[str, list[Channel]]:
    """Each sensor label's own readings among the columns of one variable; none if they serve all sensors.

    A column is a plot's if it has the plot's label, or differs between the plots of a long table.
    Numbered gauges must then be there for every sensor, since a gauge's number may match a probe's by chance.
    """
    plots = defaultdict(list)
    for column in columns:
        read = (piece for piece in column if not np.isnan(piece.values).all())
        parted = any(a.plot != b.plot and disagreement(a, b) for a, b in pairwise(read))
        for piece in column:
            plots[piece.plot if parted else piece.meaning.sensor].append(piece)
    own = {
        sensor: plots[label]
        for sensor in sensors
        if (label := max((label for label in plots if _is_part(label, sensor)), key=len, default=""))
    }
    if own.keys() == set(sensors):
        return own if len(plots) > 1 else {}
    named = len(plots) > 1 and not any(own[sensor][0].meaning.sensor.isdecimal() for sensor in own)
    return own if own and (named or columns[0][0].meaning.variable == "irrigation_mm") else {}


def _is_part(label: str, sensor: str) -> bool:
    """A bare number counts only in first place: plot 1 is not replicate 1 of plot 2."""
    return f"{sensor}_".startswith(f"{label}_") if label.isdecimal() else f"_{label}_" in f"_{sensor}_"
