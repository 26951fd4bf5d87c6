"""The Swiss rules for construction sites. Their limits, and the words for their outcomes."""

from dataclasses import astuple, dataclass
from enum import StrEnum

import numpy as np

from soilresponse.errors import InputError
from soilresponse.suction.band import MOIST_KPA, VERY_MOIST_KPA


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

# Judgement.
SUBSOIL_CM = 20.0  # a sensor further than this below the rules' depths has no say in its station's answer


@dataclass(frozen=True, init=False)
class Machine:
    """A machine, for ``SuctionModel.predict``. `Rules.needed_kpa` gives the suction that it needs.

    Parameters
    ----------
    weight_t : float
        Its weight when loaded, in tonnes, up to 500.
    pressure_kg_cm2 : float, optional
        Its contact pressure in kg/cm², up to 10. Give this or `pressure_bar`.
    ordinary_tyres : bool, default False
        Whether it has ordinary tyres, and not tracks or low-pressure ones. Those need dry soil.
    pressure_bar : float, optional
        Its contact pressure in bar. 1 bar is 1.02 kg/cm².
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
    """The limits of the Swiss rules for construction sites. They differ between cantons.

    A class of suction includes its lower limit. docs/trafficability.md explains the rules.

    Parameters
    ----------
    very_moist_kpa : float, default 6
        Below this suction the soil is wet, and no earthworks are allowed.
    moist_kpa : float, default 10
        From here on the soil is moist. No machine may drive below it.
    dry_kpa : float, default 20
        From here on the soil is dry, as ordinary tyres need it.
    machine_factor : float, default 1.25
        The kPa that a machine needs for each tonne of weight times kg/cm² of contact pressure.
    clay_limit_pct : float, default 30
        With more clay than this, or unknown clay, the next two apply.
    clay_earthworks_kpa : float, default 15
        The least suction for earthworks on such a soil.
    clay_margin_kpa : float, default 10
        What such a soil adds to every machine's limit.
    stones_limit_pct : float, default 50
        From this share of stones by volume, the rules do not hold and nothing is cleared.
    rain_limit_mm : float, default 10
        More rain than this in 24 hours forbids driving on that day and the next.
    shallowest_cm, deepest_cm : float, default 30 and 40
        The depths between which a sensor may clear a site.
    accept_depth : bool, default False
        Let a sensor at another or an unknown depth clear a site, with a margin for the distance.
    """

    very_moist_kpa: float = VERY_MOIST_KPA
    moist_kpa: float = MOIST_KPA
    dry_kpa: float = 20.0
    machine_factor: float = 1.25
    clay_limit_pct: float = 30.0
    clay_earthworks_kpa: float = 15.0
    clay_margin_kpa: float = 10.0
    stones_limit_pct: float = 50.0
    rain_limit_mm: float = 10.0
    shallowest_cm: float = 30.0
    deepest_cm: float = 40.0
    accept_depth: bool = False

    def __post_init__(self) -> None:
        if not all(0 <= value < np.inf for value in astuple(self)):
            raise InputError("The limits of the rules must be numbers of zero or more.")
        if not self.very_moist_kpa <= self.moist_kpa <= self.dry_kpa:
            raise InputError("The class limits must rise: very_moist_kpa, moist_kpa, dry_kpa.")

    def depth_counts(self, depth_cm: float) -> bool:
        """Whether a sensor at `depth_cm` may clear a site."""
        return self.accept_depth or self.at_depth(depth_cm)

    def at_depth(self, depth_cm: float) -> bool:
        """Whether `depth_cm` is a depth of the rules."""
        return self.shallowest_cm <= depth_cm <= self.deepest_cm

    def heeds(self, depth_cm: float) -> bool:
        """Whether a sensor at `depth_cm` can forbid driving at its station."""
        return not depth_cm > self.deepest_cm + SUBSOIL_CM

    def light_soil(self, clay_pct: float) -> bool:
        """Whether `clay_pct` is known, and within the clay limit."""
        return bool(clay_pct <= self.clay_limit_pct)

    def needed_kpa(self, machine: Machine | None, clay_pct: float) -> float:
        """The suction from which a machine may drive.

            max(machine_factor · weight · contact pressure + margin, least)

        `demands` gives the margin and the least suction.

        Parameters
        ----------
        machine : Machine or None
            None stands for the lightest tracked machine.
        clay_pct : float
            The soil's clay content. NaN counts as much clay.

        Returns
        -------
        float
            In kPa.

        Examples
        --------
        >>> Rules().needed_kpa(Machine(24, 0.5), clay_pct=18), Rules().needed_kpa(Machine(24, 0.5), np.nan)
        (15.0, 25.0)
        """
        load = machine.weight_t * machine.pressure_kg_cm2 if machine else 0.0
        margin, least = self.demands(clay_pct, bool(machine and machine.ordinary_tyres))
        return max(load * self.machine_factor + margin, least)

    def demands(self, clay_pct: float, ordinary_tyres: bool) -> tuple[float, float]:
        """What the soil adds to a machine's limit, and the least suction that any machine needs.

        Parameters
        ----------
        clay_pct : float
            The soil's clay content. NaN counts as much clay.
        ordinary_tyres : bool
            As for `Machine`.

        Returns
        -------
        margin, least : float
            In kPa.
        """
        if not self.light_soil(clay_pct):
            return self.clay_margin_kpa, max(self.moist_kpa + self.clay_margin_kpa, self.dry_kpa)
        return 0.0, self.dry_kpa if ordinary_tyres else self.moist_kpa
