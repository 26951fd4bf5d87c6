"""The rules, applied to one sensor's days. Compaction cannot be undone, so doubt clears nothing."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from soilresponse.physics.sensors import TENSIOMETER_RANGE_KPA, at_tensiometers_end
from soilresponse.physics.stores import max_24h_precip
from soilresponse.records import Bools, Floats, Ints
from soilresponse.suction.persistence import least_at_depth
from soilresponse.trafficability.evidence import SuctionEvidence
from soilresponse.trafficability.rules import Machine, Obstacle, Rules


@dataclass(frozen=True, eq=False)
class Trafficability:
    """The rules applied to each of a site's days."""

    decisive_kpa: Floats  # the least suction; at the rules' depth if the sensor's is accepted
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


def _day_before(values: Floats) -> Floats:
    return np.append(np.nan, values)[:-1]


def judge(
    evidence: SuctionEvidence,
    machine: Machine | None,
    rules: Rules,
    wettest_kpa: Floats | float = np.nan,
    unaccounted: Bools | bool = False,
) -> Trafficability:
    """Apply the rules to each of a sensor's days.

    A day is cleared if its least suction reaches `Rules.needed_kpa` and nothing vetoes it: heavy or unknown
    rain on that day or the one before, stones, the sensor's depth, or another sensor of the station.
    The rules are those for Swiss construction sites: see docs/trafficability.md.

    Parameters
    ----------
    evidence : SuctionEvidence
        From `weigh`.
    machine : Machine or None
        None stands for the lightest tracked machine.
    rules : Rules
        The limits.
    wettest_kpa : array or float
        The suction of the station's wettest sensor, which forbids if it is under the needed one.
    unaccounted : array or bool
        The days on which a sensor of the station is missing or silent.
    """
    site, decisive = evidence.site, evidence.least_kpa
    if rules.accept_depth and not rules.at_depth(site.depth_cm):
        middle_cm = (rules.shallowest_cm + rules.deepest_cm) / 2
        decisive = least_at_depth(middle_cm, site, decisive, evidence.forbidding_kpa)
    needed = rules.needed_kpa(machine, site.clay_pct)
    storm = max_24h_precip(site.precip_mm, site.max_24h_precip_mm)
    rain = np.stack([site.precip_mm, storm, _day_before(site.precip_mm), _day_before(storm)])
    possible = np.fmax(site.wet_24h_precip_mm, _day_before(site.wet_24h_precip_mm))
    depth_counts = rules.depth_counts(site.depth_cm)
    vetoes = {
        Obstacle.TOO_STONY: site.stones_pct >= rules.stones_limit_pct,
        Obstacle.HEAVY_RAIN: (rain > rules.rain_limit_mm).any(axis=0),
        Obstacle.UNKNOWN_RAIN: np.isnan(rain).any(axis=0),
        Obstacle.UNKNOWN_DEPTH: not depth_counts and np.isnan(site.depth_cm),
        Obstacle.OTHER_DEPTH: not depth_counts,
        Obstacle.NOT_ACCOUNTED_FOR: unaccounted,
        Obstacle.MAY_RAIN: possible > rules.rain_limit_mm,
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
        classes=_reached(evidence.least_kpa, (-np.inf, rules.very_moist_kpa, rules.moist_kpa, rules.dry_kpa)),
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


def _reached(suction_kpa: Floats, limits: tuple[float, ...]) -> Ints:
    return np.sum([suction_kpa >= limit for limit in limits], axis=0, dtype=np.int8)
