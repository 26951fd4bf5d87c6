"""Soil readings that are no measure of water: frozen soil, and a sensor that is stuck."""

import numpy as np

from soilresponse.compiled import kernel
from soilresponse.inspection.steps import FROST_C, usual_step
from soilresponse.records import Bools, Floats, Site

# By judgement; `python benchmarks/checks.py` shows their effect:
NEAR_FREEZING_C = 0.5  # a soil thermometer's accuracy
THAWED_SOIL_C = 2.0
THAW_DEGREE_DAYS = 40.0  # this much warmth after the cold thaws the topsoil
LEAST_DROP = 0.02  # m³/m³ below the lowest reading of the days before, more than winter drainage takes
FROST_STEPS = 4.0  # the same for a noisy sensor, in its own steps
LIQUID_KPA = 10.0  # ice pulls far harder, so a soil at a lower suction is only draining
COMPARED_DAYS = (14, 4)  # those days: from and to this long ago


def frozen_soil(site: Site, variable: str, causal: bool) -> Bools:
    """Days with soil below 0 °C, and cold spells from a drop in water content until it recovers."""
    drops = _frost_drops(site.theta, usual_step(site.theta), site.tair_c, site.tsoil_c)
    return (site.tsoil_c < 0) | (drops & ~(site.suction_kpa < LIQUID_KPA))


@kernel
def _frost_drops(theta: Floats, usual: Floats, tair_c: Floats, tsoil_c: Floats) -> Bools:
    found = np.zeros(len(theta), np.bool_)
    warmth, unfrozen, frozen = 0.0, 0.0, False
    for day, value in enumerate(theta):
        air = 0.0 if np.isnan(tair_c[day]) else tair_c[day]
        cold = air < FROST_C if np.isnan(tsoil_c[day]) else tsoil_c[day] < NEAR_FREEZING_C
        if frozen:
            warmth = 0.0 if cold else warmth + max(air, 1.0)
            thawed = warmth > THAW_DEGREE_DAYS or tsoil_c[day] > THAWED_SOIL_C
            frozen = not (thawed or value > unfrozen - LEAST_DROP / 2)
        elif cold and not np.isnan(value):
            unfrozen, warmth = np.inf, 0.0
            for earlier in range(max(day - COMPARED_DAYS[0], 0), day - COMPARED_DAYS[1] + 1):
                if theta[earlier] < unfrozen and not found[earlier]:
                    unfrozen = theta[earlier]
            frozen = unfrozen < np.inf and unfrozen - value > max(LEAST_DROP, FROST_STEPS * usual[day])
        found[day] = frozen
    return found


# By judgement; `python benchmarks/checks.py` shows their effect:
SHORTEST_RUN = 6  # equal readings; a sensor that never repeats itself is stuck after these
SHORTEST_DRY_SUCTION_RUN = 3  # sooner, because such a reading clears soil for driving
DRY_KPA = 15.0  # above the floor of any suction sensor
LEAST_LIMIT_KPA = 75.0  # some loggers hold a tensiometer at its limit, and the soil is at least that dry
RUN_PER_REPEAT_SHARE = 30  # a sensor that repeats a fifth of its readings is given six more
COARSE_SHARE = 0.3  # one that repeats more than this is rounded, or lies in quiet soil
RESTING_SHARE = 0.1  # of its range: this near its driest, only rain must move a water content
MOVING_MM, MOVING_COARSE_MM = 20.0, 60.0  # a water surplus or deficit that would move a resting reading
ALWAYS_STUCK = 365  # equal readings that no soil gives, whatever the weather
RELEASE_STEPS, LEAST_RELEASE = 4, 0.015  # a soil at rest starts to dry by less: in finest steps, and m³/m³


def stuck_values(site: Site, variable: str, causal: bool) -> Bools:
    """Runs of one value that are too long for this sensor. With `causal`, from the day that this shows."""
    gain_mm = site.precip_mm - site.pet_mm
    if variable == "theta":
        return _stuck(site.theta, gain_mm, SHORTEST_RUN, RESTING_SHARE, causal)
    suction = np.where(_at_limit(site), np.nan, site.suction_kpa)
    off_floor = np.where(suction > np.fmin.accumulate(suction), -suction, np.nan)
    dry = np.where(suction >= DRY_KPA, -suction, np.nan)
    return _stuck(off_floor, gain_mm, SHORTEST_RUN, 0.0, causal) | _stuck(
        dry, gain_mm, SHORTEST_DRY_SUCTION_RUN, 0.0, causal
    )


def _at_limit(site: Site) -> Bools:
    """Readings that rose to the sensor's highest so far, while the soil has stayed as dry as it was then."""
    suction = site.suction_kpa
    top = (suction >= LEAST_LIMIT_KPA) & (suction == np.fmax.accumulate(suction))
    before = np.maximum.accumulate(np.where(top | np.isnan(suction), 0, np.arange(len(suction))))
    return top & (suction[before] >= DRY_KPA) & (site.theta <= site.theta[before] + LEAST_RELEASE)


@kernel
def _stuck(values: Floats, gain_mm: Floats, shortest: int, resting_share: float, causal: bool) -> Bools:
    """`values` rise with wetness. A run's first reading is taken to be true."""
    found = np.zeros(len(values), np.bool_)
    repeats, readings = 1.0, 4.0  # a new sensor is taken to repeat itself until it shows otherwise
    low, high, finest = np.inf, -np.inf, np.inf  # the range and the resolution so far
    held, start, last, length, slowed, stuck = np.nan, 0, 0, 0, True, False
    surplus, deficit, wettest, driest = 0.0, 0.0, 0.0, 0.0
    for day, value in enumerate(values):
        if np.isnan(value):
            continue
        if value != held:
            if length:
                released = day == last + 1 and held - value > max(RELEASE_STEPS * finest, LEAST_RELEASE)
                if released and not causal and length >= SHORTEST_RUN and held < high:
                    found[start + 1 : day] = True
                low, high, finest = min(low, held), max(high, held), min(finest, abs(value - held))
                slowed = abs(value - held) / length < 2.5 * finest
                if not stuck:
                    repeats, readings = repeats + length - 1, readings + length
            held, start, last, length, stuck = value, day, day, 1, False
            surplus, deficit, wettest, driest = 0.0, 0.0, 0.0, 0.0
            continue
        last, length = day, length + 1
        if not np.isnan(gain_mm[day]):
            surplus, deficit = max(surplus + gain_mm[day], 0.0), max(deficit - gain_mm[day], 0.0)
            wettest, driest = max(wettest, surplus), max(driest, deficit)

        share = repeats / readings
        if share > COARSE_SHARE or low > high:
            should_move = min(wettest, driest) >= MOVING_COARSE_MM
        elif value == low or (slowed and value < low + resting_share * (high - low)):
            should_move = wettest >= MOVING_MM
        elif value >= high:  # saturated, or at the sensor's limit
            should_move = driest >= MOVING_MM
        else:
            should_move = not slowed or max(wettest, driest) >= MOVING_MM or np.isnan(gain_mm[day])
        too_long = should_move and length >= shortest + int(RUN_PER_REPEAT_SHARE * share)
        if not stuck and (too_long or length >= ALWAYS_STUCK):
            stuck = True
            found[day if causal else start + 1 : day] = True
        found[day] = stuck
    return found
