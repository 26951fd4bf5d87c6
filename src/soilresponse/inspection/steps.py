"""Steps from one reading to the next that no soil makes: spikes, dropouts, jumps and rises without rain.

A step is judged against the sensor's own usual step, so a noisy satellite retrieval gets more room
than a buried probe. The kernels work on wetness: water content, or suction turned to rise with it.
"""

import numpy as np

from soilresponse.compiled import kernel
from soilresponse.physics.water_balance import snowpack
from soilresponse.records import Bools, Floats, Site, once_for_each_weather

# From the makers of probes:
LEAST_STEP = 0.03  # m³/m³, a probe's accuracy: no smaller step is judged
# By judgement; `python benchmarks/checks.py` shows their effect:
USUAL_STEPS = 6.0  # nor one of less than this many times the usual step
MEMORY_READINGS = 100  # the usual step is a running mean over about a season
FIRST_READINGS = 10  # before these, it is not known
STORM_STEPS = 2.0  # a larger step counts as this many usual ones, so that storms do not pass for noise
RAIN_DAYS = 3  # rain may take this long to reach a sensor
WETTED_MM = {"theta": 200.0, "suction_kpa": 20.0}  # rain per unit of wetness; a shower ends any suction
THINNEST_MM = 25.0  # of soil that a sensor sees
UNKNOWN_RAIN_MM = 5.0  # allowed for each day without a rain record
MELT_MM = 10.0  # allowed while snow or ice may melt
MELT_MM_PER_DEGREE_DAY = 2.0  # on the slow side, so that snow is rather assumed for too long
SNOW_C = 1.0  # a day's mean below which rain is taken for snow
FROST_C = -1.5  # a day's mean that can freeze the topsoil
THAW_DAYS = 7  # soil ice and melt water may last this long after frost and snow
DRAINING_DAYS = 7  # what the soil gained in this time, it may lose quickly
SPIKE_DAYS = 2
DROPOUT_DAYS = 30  # a level that holds for longer is the sensor's new level
REPLACED_SLACK = np.timedelta64(2, "D")  # between a logbook's date and the step in daily means
SPIKE_MISMATCH, DROPOUT_MISMATCH = 0.6, 0.35  # the most that the two steps differ, as a share of the larger
SUCTION_OFFSET_KPA = 10.0  # steps in suction are ratios when dry and differences when wet
SUCTION_SCALE = 0.05  # a factor of 1.8 in suction then weighs as much as LEAST_STEP
SUCTION_DOUBT_DAYS = 3  # a refilled tensiometer jumps too, and is right


def wetness(site: Site, variable: str) -> Floats:
    """Water content as it is, or suction on a scale where the same steps are odd."""
    if variable == "theta":
        return site.theta
    return -SUCTION_SCALE * np.log(np.maximum(site.suction_kpa, 0.0) + SUCTION_OFFSET_KPA)


def spikes(site: Site, variable: str, causal: bool) -> Bools:
    """One or two days that leave the level in one step and come back in one."""
    if causal:  # the way back is not known yet; `dropouts` holds a sudden fall in doubt instead
        return np.zeros(len(site.dates), bool)
    values = wetness(site, variable)
    steps = _large_steps(values, 1.0)
    odd = _odd(values, steps, _recent_rain(site.precip_mm) / WETTED_MM[variable], 0.5) & ~_receding(steps)
    return _excursions(steps, odd, SPIKE_DAYS, SPIKE_MISMATCH)


def dropouts(site: Site, variable: str, causal: bool) -> Bools:
    """Up to a month on a false level, between a jump and the jump back.

    With `causal`, every sudden drying is in doubt for that long: it could clear a wet soil for driving.
    """
    values = wetness(site, variable)
    steps = _large_steps(values, 1.0)
    water_mm = _recent_rain(site.precip_mm) + MELT_MM * may_melt(site)
    odd = _odd(values, steps, water_mm / WETTED_MM[variable], 1.0)
    if causal:
        return _in_doubt(values, steps * odd, DROPOUT_DAYS if variable == "theta" else SUCTION_DOUBT_DAYS)
    for day in site.replaced:  # a new sensor's level is no fault, and no later rain undoes it
        steps[np.abs(site.dates - day) <= REPLACED_SLACK] = 0.0
    return _excursions(_abrupt(values, steps), odd, DROPOUT_DAYS, DROPOUT_MISMATCH)


def jumps(site: Site, variable: str, causal: bool) -> Bools:
    """Days on which the soil seems to dry faster than it can."""
    values = wetness(site, variable)
    steps = _large_steps(values, 1.0)
    return _odd(values, steps, np.full(len(steps), np.inf), 0.5)


def rises_without_rain(site: Site, variable: str, causal: bool) -> Bools:
    """Days of clear wetting with nothing to melt, and too little rain even for the thinnest layer."""
    steps = _large_steps(wetness(site, variable), 1.0)
    return (steps * THINNEST_MM > _recent_rain(site.precip_mm)) & ~may_melt(site)


def wettings(site: Site, variable: str, share: float = 1.0) -> Bools:
    """Days on which the soil got wetter by this share of a large step, unless melting may be the cause."""
    return (_large_steps(wetness(site, variable), share) > 0) & ~may_melt(site)


@once_for_each_weather
def may_melt(site: Site) -> Bools:
    """Days on which snow or soil ice may wet the soil."""
    air, rain = site.tair_c, np.nan_to_num(site.precip_mm)
    snowing = (air < SNOW_C) & (rain > 0)
    snow = snowpack(rain, 1.0 * snowing, MELT_MM_PER_DEGREE_DAY * np.fmax(air, 0) * ~snowing)
    day = np.arange(len(air))
    wintry = np.where((air < FROST_C) | ((snow > 0) & np.isfinite(air)), day, -THAW_DAYS)
    return day - np.maximum.accumulate(wintry) < THAW_DAYS


@kernel
def _recent_rain(precip_mm: Floats) -> Floats:
    total = np.zeros(len(precip_mm))
    for day, rain in enumerate(precip_mm):
        for later in range(day, min(day + RAIN_DAYS, len(total))):
            total[later] += UNKNOWN_RAIN_MM if np.isnan(rain) else rain
    return total


@kernel
def usual_step(values: Floats) -> Floats:
    """The running mean size of the steps before each day; infinite until there are enough."""
    usual, mean, count, last = np.empty(len(values)), 0.0, 0, np.nan
    for day, value in enumerate(values):
        usual[day] = mean if count >= FIRST_READINGS else np.inf
        if not np.isnan(value):
            if not np.isnan(last):
                count += 1
                step = min(abs(value - last), max(STORM_STEPS * usual[day], LEAST_STEP / USUAL_STEPS))
                mean += (step - mean) * (1.0 / min(count, MEMORY_READINGS))
            last = value
    return usual


@kernel
def _large_steps(values: Floats, share: float) -> Floats:
    """Each step from the day before that stands out for this sensor; else 0. Across a gap any can be real."""
    usual, steps = usual_step(values), np.zeros(len(values))
    for day in range(1, len(values)):
        if abs(values[day] - values[day - 1]) > max(share * LEAST_STEP, USUAL_STEPS * usual[day]):
            steps[day] = values[day] - values[day - 1]
    return steps


@kernel
def _odd(values: Floats, steps: Floats, added: Floats, draining_share: float) -> Bools:
    """Large steps that are more than the water can add, or than can drain of the last week's gain."""
    odd = np.zeros(len(values), np.bool_)
    for day, step in enumerate(steps):
        if step > 0:
            odd[day] = step > LEAST_STEP + added[day]
        elif step < 0:
            before = values[day - 1]
            lowest, seen = before, False  # after a gap, the gain is not known
            for earlier in range(max(day - DRAINING_DAYS - 1, 0), day):
                if not np.isnan(values[earlier]):
                    lowest, seen = min(lowest, values[earlier]), seen or day - earlier > DRAINING_DAYS - 2
            odd[day] = seen and -step > LEAST_STEP + draining_share * (before - lowest)
    return odd


@kernel
def _receding(steps: Floats) -> Bools:
    """Falls just after a large rise. Sand can shed a downpour in a day, so only the rise is judged."""
    found, rise = np.zeros(len(steps), np.bool_), -SPIKE_DAYS - 1
    for day, step in enumerate(steps):
        found[day] = step < 0 and day - rise <= SPIKE_DAYS
        rise = day if step > 0 else rise
    return found


@kernel
def _abrupt(values: Floats, steps: Floats) -> Floats:
    """The steps, without falls that are part of a longer one: draining takes days, a fault does not."""
    alone = steps.copy()
    for day in range(2, len(steps) - 1):
        beside = values[day - 1] - values[day - 2], values[day + 1] - values[day]
        if steps[day] < 0 and (beside[0] < steps[day] / 3 or beside[1] < steps[day] / 3):
            alone[day] = 0.0
    return alone


@kernel
def _excursions(steps: Floats, odd: Bools, longest_days: int, most_mismatch: float) -> Bools:
    """The days between a step and the one that best undoes it, where at least one of the two is odd."""
    found, resume = np.zeros(len(steps), np.bool_), 0
    for end in range(len(steps)):
        if steps[end] == 0:
            continue
        best, least = end, most_mismatch
        for start in range(max(end - longest_days, resume), end):
            if odd[start] or odd[end]:
                mismatch = abs(steps[start] + steps[end]) / max(abs(steps[start]), abs(steps[end]))
                if mismatch < least:
                    best, least = start, mismatch
        if best < end:
            found[best:end] = True
            resume = end + 1
    return found


@kernel
def _in_doubt(values: Floats, odd_steps: Floats, longest_days: int) -> Bools:
    """The days from an odd fall until the reading has made up half of it."""
    found, until, halfway = np.zeros(len(values), np.bool_), 0, 0.0
    for day, value in enumerate(values):
        if day >= until and odd_steps[day] < 0:
            until, halfway = day + longest_days, value - odd_steps[day] / 2
        elif value > halfway:
            until = 0
        found[day] = day < until
    return found
