"""The Swiss rules for construction sites. Compaction cannot be undone, so doubt means no."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from enum import StrEnum

import numpy as np

from soilresponse.errors import InputError
from soilresponse.physics.sensors import (
    BELOW_FLOOR_KPA,
    NEAR_FLOOR_KPA,
    PROOF_READINGS,
    TENSIOMETER_CEILING_KPA,
    TENSIOMETER_MOST_KPA,
    TENSIOMETER_RANGE_KPA,
    proven_dielectric,
)
from soilresponse.physics.stores import max_24h_precip
from soilresponse.records import Bools, Floats, Ints, Site
from soilresponse.suction.band import MOIST_KPA, VERY_MOIST_KPA
from soilresponse.suction.method import Prediction


class Coded(StrEnum):
    """Tables show a member's words. Arrays and grid stores hold its position, so only append."""

    @property
    def position(self) -> int:
        return list(type(self)).index(self)


class SuctionSource(Coded):
    """What a day's decision rests on."""

    NONE = "none"
    MEASURED = "measured"
    MODELLED = "modelled"
    FORECAST = "forecast"
    CARRIED_OVER = "carried over"


class MoistureClass(Coded):
    """The class of a suction."""

    UNKNOWN = "unknown"
    WET = "wet"
    VERY_MOIST = "very moist"
    MOIST = "moist"
    DRY = "dry"


class Permit(Coded):
    """What the soil allows."""

    NOTHING = "nothing"
    MATS = "earthworks from mats"
    EARTHWORKS = "earthworks"
    TRACKS = "tracks or low-pressure tyres"
    ANY_VEHICLE = "any vehicle"


class Obstacle(Coded):
    """Why a machine may not drive."""

    NONE = ""
    NO_SUCTION = "no suction for this day"
    NO_BAND = "the method has no band"
    AT_FLOOR = "the reading is near the sensor's floor"
    TOO_WET = "too wet"
    MAY_BE_WET = "may be too wet"
    HEAVY_RAIN = "heavy rain on this day or the day before"
    UNKNOWN_RAIN = "recent rain is unknown"
    UNKNOWN_DEPTH = "the sensor's depth is unknown"
    OTHER_DEPTH = "the sensor is not at the depth of the rules"
    OTHER_TOO_WET = "another sensor of the station is too wet"
    NOT_ACCOUNTED_FOR = "a sensor of the station is missing or silent"
    WRONG_UNIT = "the suction is too high for kPa, and probably in hPa"
    BEYOND_RANGE = "the machine's limit is beyond what the sensor can read"
    TOO_STONY = "the rules do not hold for so stony a soil"
    MAY_RAIN = "heavy rain is possible"


# The words at each position.
SOURCES, CLASSES, PERMITS, OBSTACLES = (
    tuple(map(str, members)) for members in (SuctionSource, MoistureClass, Permit, Obstacle)
)

KG_CM2_PER_BAR = 1.01972

# Judgement, checked with `benchmarks/suction_accuracy.py DATA carried`.
CARRIED_SHARE = 0.9  # of a reading is left the next day, if it was not falling and no rain came
CARRIED_RAIN_MM = 20.0  # this much rain on the two days divides it by e
SUBSOIL_CM = 20.0  # a sensor further than this below the rules' depths has no say in its station's answer
HEEDED_DAYS = 14  # for which a wet reading forbids after the sensor has fallen silent


@dataclass(frozen=True, init=False)
class Machine:
    """A machine by its weight and contact pressure, on tracks or low-pressure tyres unless stated.

    The rules take the pressure in kg/cm². One that is given as `pressure_bar` is converted.
    """

    weight_t: float
    pressure_kg_cm2: float
    ordinary_tyres: bool

    def __init__(
        self,
        weight_t: float,
        pressure_kg_cm2: float | None = None,
        ordinary_tyres: bool = False,
        *,
        pressure_bar: float | None = None,
    ) -> None:
        if (pressure_kg_cm2 is None) == (pressure_bar is None):
            raise InputError("Give the machine's contact pressure once, in kg/cm² or as pressure_bar.")
        pressure = pressure_kg_cm2 or KG_CM2_PER_BAR * (pressure_bar or 0)
        if not (0 < weight_t <= 500 and 0 < pressure <= 10):
            raise InputError(
                "Give the machine's weight in tonnes (up to 500) and its contact pressure in kg/cm² "
                f"(up to 10), not {weight_t:g} and {pressure:g}."
            )
        vars(self).update(weight_t=weight_t, pressure_kg_cm2=pressure, ordinary_tyres=ordinary_tyres)


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The Swiss limits (docs/suction.md), which differ between cantons. A range includes its lower end."""

    very_moist_kpa: float = VERY_MOIST_KPA
    moist_kpa: float = MOIST_KPA  # also the least limit of any machine
    dry_kpa: float = 20.0
    machine_factor: float = 1.25  # kPa for each tonne times kg/cm²
    clay_limit_pct: float = 30.0  # with more clay, or unknown clay, the next two apply
    clay_earthworks_kpa: float = 15.0
    clay_margin_kpa: float = 10.0
    stones_limit_pct: float = 50.0  # by volume; from here on the rules do not hold
    rain_limit_mm: float = 10.0  # in any 24 hours
    shallowest_cm: float = 30.0
    deepest_cm: float = 40.0
    accept_depth: bool = False  # let a sensor at another or unknown depth clear a site

    def __post_init__(self) -> None:
        if not all(0 <= value < np.inf for value in astuple(self)):
            raise InputError("The limits of the rules must be numbers of zero or more.")
        if not self.very_moist_kpa <= self.moist_kpa <= self.dry_kpa:
            raise InputError("The class limits must rise: very_moist_kpa, moist_kpa, dry_kpa.")

    def depth_counts(self, depth_cm: float) -> bool:
        """Whether a sensor at this depth may clear a site."""
        return self.accept_depth or self.shallowest_cm <= depth_cm <= self.deepest_cm

    def heeds(self, depth_cm: float) -> bool:
        """Whether a sensor at this depth can forbid driving at its station."""
        return not depth_cm > self.deepest_cm + SUBSOIL_CM

    def light_soil(self, clay_pct: float) -> bool:
        """Whether the soil is known to have little clay."""
        return bool(clay_pct <= self.clay_limit_pct)

    def needed_kpa(self, machine: Machine | None, clay_pct: float) -> float:
        """The suction from which a machine may drive; without one, the lightest tracked machine.

        >>> Rules().needed_kpa(Machine(24, 0.5), clay_pct=18), Rules().needed_kpa(Machine(24, 0.5), np.nan)
        (15.0, 25.0)
        """
        load = machine.weight_t * machine.pressure_kg_cm2 if machine else 0.0
        margin, least = self.demands(clay_pct, bool(machine and machine.ordinary_tyres))
        return max(load * self.machine_factor + margin, least)

    def demands(self, clay_pct: float, ordinary_tyres: bool) -> tuple[float, float]:
        """What the soil adds to a machine's limit, and the least suction that any machine needs, in kPa."""
        if not self.light_soil(clay_pct):
            return self.clay_margin_kpa, max(self.moist_kpa + self.clay_margin_kpa, self.dry_kpa)
        return 0.0, self.dry_kpa if ordinary_tyres else self.moist_kpa


@dataclass(frozen=True, eq=False)
class SuctionEvidence:
    """What one sensor says of each of its days, from that day and earlier ones only."""

    site: Site
    source: Ints  # in SuctionSource
    least_kpa: Floats  # what can be relied on; NaN where nothing can
    likeliest_kpa: Floats
    at_floor: Bools  # the likeliest is a reading that may be an upper limit only
    range_kpa: Floats  # the most that this sensor, or the model of it, can show
    wrong_unit: Bools | bool = False

    @property
    def forbidding_kpa(self) -> Floats:
        """The suction that it holds against the other sensors of its station."""
        return np.where(self.at_floor, 0.0, self.likeliest_kpa)


@dataclass(frozen=True, eq=False)
class Trafficability:
    """The rules applied to each of a site's days."""

    decisive_kpa: Floats  # the evidence's least suction
    classes: Ints  # in MoistureClass, at the sensor's depth
    permits: Ints  # in Permit, after clay and the vetoes; a vehicle must also be within its limit
    obstacle: Ints  # in Obstacle: why the machine may not drive, 0 where it may
    needed_kpa: float
    allowed_kpa: Floats  # the most that a machine may need and still drive; NaN if none may
    veto: Ints  # in Obstacle: what stops every machine, however dry the soil

    @property
    def cleared(self) -> Bools:
        """Whether the machine may drive."""
        return self.obstacle == 0


def may_have_floor(readings: Floats) -> Bools:
    """On each day: have the readings so far failed to prove that they come from a tensiometer?"""
    reads_low = np.cumsum(readings < BELOW_FLOOR_KPA) >= PROOF_READINGS
    return ~reads_low | proven_dielectric(readings)


def weigh(site: Site, prediction: Prediction, wrong_unit: Bools | bool = False) -> SuctionEvidence:
    """A reading decides its day. Else the band does, and without water content the day before's reading.

    A day's reading is its mean, or its last value if that is wetter.
    """
    readings = np.where(site.last_suction_kpa < site.suction_kpa, site.last_suction_kpa, site.suction_kpa)
    measured, predicted = np.isfinite(readings), np.isfinite(prediction.suction_kpa)
    day = np.arange(len(site.dates))
    carried = _carried_over(readings, site.precip_mm)
    modelled = ~measured & predicted & np.isfinite(site.theta)
    carried_over = ~measured & ~modelled & np.isfinite(carried)
    forecast = predicted & ~(measured | modelled | carried_over)
    sources = [measured, modelled, forecast, carried_over]  # in the order of SuctionSource
    source = np.select(sources, range(1, len(SuctionSource))).astype(np.int8)

    last = np.maximum.accumulate(np.where(measured, day, 0))
    heeded, latest = measured[last] & (day - last <= HEEDED_DAYS), readings[last]
    by_reading = heeded & ~(modelled | forecast)
    read_kpa = np.where(carried_over, carried, latest)
    near_floor = may_have_floor(readings) & (latest >= BELOW_FLOOR_KPA) & (read_kpa < NEAR_FLOOR_KPA)
    at_floor = by_reading & near_floor

    # Where the last reading lay below the band, the model is taken to stay too dry by that factor.
    edge, shown = prediction.low_kpa[last], np.where(near_floor, 0, latest.clip(0))
    factor = np.divide(shown, edge, out=np.ones(len(day)), where=heeded & (shown < edge))
    least = np.where(measured | carried_over, read_kpa, factor * prediction.low_kpa)
    likeliest = np.where(by_reading, latest, factor * prediction.suction_kpa)
    shown_kpa = np.where(by_reading, readings, np.fmax(readings, prediction.suction_kpa))
    dielectric = np.where(by_reading, proven_dielectric(readings), proven_dielectric(shown_kpa))
    range_kpa = np.select([dielectric, by_reading], [np.inf, TENSIOMETER_RANGE_KPA], TENSIOMETER_CEILING_KPA)
    least = np.where(at_floor | wrong_unit, np.nan, least)
    return SuctionEvidence(site, source, least, likeliest, at_floor, range_kpa, wrong_unit)


def _carried_over(readings: Floats, precip_mm: Floats) -> Floats:
    """The least suction that the day before's reading leaves, as its fall goes on and rain comes."""
    before = _day_before(readings).clip(0)
    trend = np.fmin(before / _day_before(before).clip(0.1), 1)
    rain = np.nansum([precip_mm, _day_before(precip_mm)], axis=0)  # unknown rain is a veto anyway
    return CARRIED_SHARE * before * trend * np.exp(-rain.clip(0) / CARRIED_RAIN_MM)


def _day_before(values: Floats) -> Floats:
    return np.append(np.nan, values)[:-1]


def judge(
    evidence: SuctionEvidence,
    machine: Machine | None,
    rules: Rules,
    wettest_kpa: Floats | float = np.nan,
    unaccounted: Bools | bool = False,
) -> Trafficability:
    """Class and clearance on each day.

    The station's wettest sensor can forbid, and so does any that is `unaccounted` for.
    """
    site, decisive = evidence.site, evidence.least_kpa
    needed = rules.needed_kpa(machine, site.clay_pct)
    storm = max_24h_precip(site.precip_mm, site.max_24h_precip_mm)
    rain = np.stack([site.precip_mm, storm, _day_before(site.precip_mm), _day_before(storm)])
    depth_counts = rules.depth_counts(site.depth_cm)
    vetoes = {
        Obstacle.TOO_STONY: site.stones_pct >= rules.stones_limit_pct,
        Obstacle.HEAVY_RAIN: (rain > rules.rain_limit_mm).any(axis=0),
        Obstacle.UNKNOWN_RAIN: np.isnan(rain).any(axis=0),
        Obstacle.UNKNOWN_DEPTH: not depth_counts and np.isnan(site.depth_cm),
        Obstacle.OTHER_DEPTH: not depth_counts,
        Obstacle.NOT_ACCOUNTED_FOR: unaccounted,
    }
    other_wetter = (wettest_kpa < needed) & ~(decisive < needed)
    obstacles = {  # the first that applies is reported
        Obstacle.WRONG_UNIT: evidence.wrong_unit,
        Obstacle.NO_SUCTION: evidence.source == 0,
        Obstacle.NO_BAND: np.isnan(decisive) & ~evidence.at_floor,
        Obstacle.AT_FLOOR: evidence.at_floor,
        Obstacle.BEYOND_RANGE: ((decisive < needed) & (needed > evidence.range_kpa))
        | (other_wetter & (needed > TENSIOMETER_RANGE_KPA) & at_tensiometers_end(wettest_kpa)),
        Obstacle.TOO_WET: evidence.likeliest_kpa < needed,
        Obstacle.MAY_BE_WET: decisive < needed,
        **vetoes,
        Obstacle.OTHER_TOO_WET: other_wetter,
    }
    veto = _first(vetoes)
    allowed = np.where(veto > 0, np.nan, np.where(wettest_kpa < decisive, wettest_kpa, decisive))
    if rules.light_soil(site.clay_pct):
        steps = (rules.very_moist_kpa, rules.moist_kpa, rules.moist_kpa, rules.dry_kpa)
    else:
        driving = rules.needed_kpa(None, site.clay_pct)
        steps = (rules.clay_earthworks_kpa, rules.clay_earthworks_kpa, driving, driving)
    return Trafficability(
        decisive_kpa=decisive,
        classes=_reached(decisive, (-np.inf, rules.very_moist_kpa, rules.moist_kpa, rules.dry_kpa)),
        permits=_reached(allowed, steps),
        obstacle=_first(obstacles),
        needed_kpa=needed,
        allowed_kpa=allowed,
        veto=veto,
    )


def _first(obstacles: Mapping[Obstacle, Bools | np.bool_ | bool]) -> Ints:
    """The position of the first obstacle that applies on each day, or 0."""
    applies = np.broadcast_arrays(*obstacles.values())
    return np.select(applies, [one.position for one in obstacles]).astype(np.int8)


def at_tensiometers_end(kpa: Floats | float) -> Bools | bool:
    """Whether the soil may be drier than this reading, since a tensiometer reads no more."""
    return (kpa >= CARRIED_SHARE * TENSIOMETER_CEILING_KPA) & (kpa <= TENSIOMETER_MOST_KPA)


def _reached(suction_kpa: Floats, limits: tuple[float, ...]) -> Ints:
    return np.sum([suction_kpa >= limit for limit in limits], axis=0, dtype=np.int8)
