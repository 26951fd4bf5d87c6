"""One answer for each station and day, from today on: yes, no or unknown, for any machine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from soilresponse.physics.sensors import at_tensiometers_end
from soilresponse.records import DAY, NO_DATE, Station, to_stations
from soilresponse.trafficability.outcome import SuctionOutcome
from soilresponse.trafficability.rules import Machine, Obstacle, Rules, SuctionSource

MOST_DAYS = 14  # after today


class Answer(StrEnum):
    """Only `yes` clears. `no` means that the soil is probably too wet, or that heavy rain forbids."""

    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


class Step(NamedTuple):
    """The answer for machines that need more suction than the step before, and at most `up_to_kpa`."""

    up_to_kpa: float
    answer: Answer
    obstacle: Obstacle
    suction_kpa: float = np.nan  # the one that decides: the least for yes and "may be", else the likeliest


@dataclass(frozen=True)
class StationDay:
    """What a station allows on one day. The steps rise, and the last has no end."""

    date: np.datetime64
    source: SuctionSource
    rain_mm: float
    steps: tuple[Step, ...]

    def step(self, needed_kpa: float) -> Step:
        """The answer for a machine that needs this suction."""
        return next(step for step in self.steps if needed_kpa <= step.up_to_kpa)


@dataclass(frozen=True, eq=False)
class Outlook:
    """A station's days, from today to the last day on which any station of the run has weather."""

    station: str
    lat: float
    lon: float
    clay_pct: float  # the most among the sensors that decide; NaN if one's is unknown
    last_reading: np.datetime64
    days: tuple[StationDay, ...]
    sensors: tuple[SuctionOutcome, ...]

    @property
    def unaccounted(self) -> tuple[str, ...]:
        """The sensors that are missing or silent today."""
        return self.sensors[0].unaccounted

    def rows(self, machine: Machine | None, rules: Rules) -> Iterator[dict[str, Any]]:
        """Those of `stations.csv`."""
        needed = rules.needed_kpa(machine, self.clay_pct)
        for day in self.days:
            step = day.step(needed)
            yield {
                "station": self.station,
                "date": day.date,
                "may_drive": step.answer.value,
                "obstacle": str(self.sensors[0].why_not(step.obstacle)),
                "suction_kpa": step.suction_kpa,
                "needed_kpa": needed,
                "source": day.source.value,
            }


def outlooks(outcomes: Sequence[SuctionOutcome], rules: Rules, today: np.datetime64) -> list[Outlook]:
    """Each station's, from outcomes that `by_station` has judged."""
    by_site = {outcome.site: outcome for outcome in outcomes}
    last = max([today, *(day for site in by_site for day in site.dates[-1:])])
    dates = np.arange(today, min(last, today + MOST_DAYS * DAY) + DAY)

    def outlook(station: Station) -> Outlook:
        sensors = tuple(by_site[site] for site in station.sites)
        deciding = [site for site in station.sites if rules.depth_counts(site.depth_cm)] or station.sites
        placed = next((site for site in station.sites if np.isfinite(site.lat + site.lon)), deciding[0])
        read = [day for one in sensors if not np.isnat(day := one.last_reading(today))]
        clay_pct = float(np.max([site.clay_pct for site in deciding]))
        days = tuple(_day(sensors, rules, date) for date in dates)
        return Outlook(
            station.name, placed.lat, placed.lon, clay_pct, max(read, default=NO_DATE), days, sensors
        )

    return list(map(outlook, to_stations(by_site)))


class _Sensor(NamedTuple):
    """What one sensor says of one day."""

    decides: bool
    allowed_kpa: float  # 0 if it clears nothing
    likeliest_kpa: float  # infinite if it has nothing to hold against a machine
    range_kpa: float
    doubt: Obstacle  # why it does not clear more
    source: SuctionSource
    rain_mm: float
    heavy_rain: bool


def _sensor(outcome: SuctionOutcome, rules: Rules, day: int) -> _Sensor:
    site, evidence, traffic = outcome.site, outcome.evidence, outcome.traffic
    veto, obstacle = (list(Obstacle)[codes[day]] for codes in (traffic.veto, traffic.obstacle))
    blind = obstacle in (Obstacle.WRONG_UNIT, Obstacle.NO_SUCTION, Obstacle.AT_FLOOR)
    source = list(SuctionSource)[evidence.source[day]]
    stale = veto is Obstacle.NOT_ACCOUNTED_FOR and source is SuctionSource.FORECAST
    heeded = rules.heeds(site.depth_cm) and not (blind or stale)
    doubt = veto or Obstacle.MAY_BE_WET
    if (blind or obstacle is Obstacle.NO_BAND) and veto is not Obstacle.NOT_ACCOUNTED_FOR:
        doubt = obstacle
    return _Sensor(
        decides=rules.depth_counts(site.depth_cm),
        allowed_kpa=0.0 if blind else float(np.nan_to_num(traffic.allowed_kpa[day])),
        likeliest_kpa=float(np.fmin(evidence.likeliest_kpa[day], np.inf)) if heeded else np.inf,
        range_kpa=float(evidence.range_kpa[day]),
        doubt=Obstacle.WRONG_UNIT if obstacle is Obstacle.WRONG_UNIT else doubt,
        source=source,
        rain_mm=float(site.precip_mm[day]),
        heavy_rain=veto is Obstacle.HEAVY_RAIN,
    )


def _day(outcomes: Sequence[SuctionOutcome], rules: Rules, date: np.datetime64) -> StationDay:
    """The sensor that allows most decides, since each has already heeded the others. The wettest says no."""
    sensors = [
        _sensor(one, rules, int(day)) for one in outcomes for day in np.flatnonzero(one.site.dates == date)
    ]
    if not sensors:
        return StationDay(
            date, SuctionSource.NONE, np.nan, (Step(np.inf, Answer.UNKNOWN, Obstacle.NO_SUCTION),)
        )
    best = max(sensors, key=lambda one: (one.decides, one.allowed_kpa, one.source is not SuctionSource.NONE))
    wettest = min(sensors, key=lambda one: one.likeliest_kpa)
    kpa, sure_kpa = wettest.likeliest_kpa if best.decides else np.inf, best.allowed_kpa or np.nan
    beyond = Answer.UNKNOWN if at_tensiometers_end(kpa) else Answer.NO
    doubt = Step(kpa, Answer.UNKNOWN, best.doubt, sure_kpa)
    if best.heavy_rain:
        doubt, beyond = Step(kpa, Answer.NO, Obstacle.HEAVY_RAIN), Answer.NO
    candidates = [
        *([Step(sure_kpa, Answer.YES, Obstacle.NONE, sure_kpa)] if best.allowed_kpa > 0 else []),
        doubt,
        Step(wettest.range_kpa, Answer.NO, Obstacle.TOO_WET, kpa),
        Step(np.inf, beyond, Obstacle.BEYOND_RANGE, kpa),
    ]
    steps = candidates[:1]
    for step in candidates:
        steps += [step] * (step.up_to_kpa > steps[-1].up_to_kpa)
    return StationDay(date, best.source, best.rain_mm, tuple(steps))
