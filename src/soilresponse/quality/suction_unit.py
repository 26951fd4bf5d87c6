"""Suction that is too high for its unit, such as hPa labelled kPa, which makes wet soil look dry.

Soil that rain has soaked drains to a few kPa, and stays there until it is dried by plants. So the
readings on soaked days show the scale of the whole column.
"""

import numpy as np

from soilresponse.compiled import kernel
from soilresponse.quality.steps import may_melt
from soilresponse.quality.tensiometer import USUAL_PET_MM
from soilresponse.records import Bools, Floats, Site

STORE_MM, SOAKED_MM = 100.0, 60.0  # a store that starts empty, and what it holds on a soaked day
LEAST_SOAKED_DAYS = 7
SPELL_DAYS = (90, 365)  # judged apart as well, since a logger's unit can change: the last, and each year
RESTING_KPA = 8.0  # a tensiometer's median on soaked days lies below this
DOUBTFUL_KPA = 20.0  # and that of any sensor below this
HPA_RANGE = (
    240.0,
    1000.0,
)  # a highest reading beyond a resistance block's, but within a tensiometer's in hPa
FLOOR_KPA = (7.0, 13.0)  # a dielectric sensor's readings pile up at a floor in this range
PILE = 1.25  # the wettest tenth of them lie within this factor of the floor
DIELECTRIC_KPA = 60.0  # such a sensor gets below this on some soaked day, unless it is in hPa


def wrong_suction_unit(site: Site, variable: str, causal: bool) -> Bools:
    """Spells in which the rain and the water content keep contradicting the readings.

    A unit belongs to a whole column, so even with `causal` later days can discredit earlier ones.
    """
    readings, found = site.suction_kpa, np.zeros(len(site.dates), bool)
    read = np.flatnonzero(np.isfinite(readings))
    if not read.size:
        return found
    gain_mm = np.nan_to_num(site.precip_mm - np.nan_to_num(site.pet_mm, nan=USUAL_PET_MM))
    soaked = (_stored(gain_mm) >= SOAKED_MM) & np.isfinite(readings) & ~may_melt(site)
    if np.isfinite(site.theta).any():
        soaked &= ~(site.theta < np.nanmedian(site.theta))
    if soaked.sum() < LEAST_SOAKED_DAYS:
        return found
    end, (last, year) = read[-1] + 1, SPELL_DAYS
    years = [slice(max(stop - year, 0), stop) for stop in range(end, read[0], -year)]
    quantile, most_kpa = _limit(readings[soaked], highest_kpa=np.sort(readings[read])[-3])  # past two spikes
    for spell in (slice(0, end), slice(max(end - last, 0), end), *years):
        soaked_kpa = readings[spell][soaked[spell]]
        found[spell] |= len(soaked_kpa) >= LEAST_SOAKED_DAYS and np.quantile(soaked_kpa, quantile) > most_kpa
    return found


def _limit(soaked_kpa: Floats, highest_kpa: float) -> tuple[float, float]:
    """A quantile of the readings on soaked days, and the most that it can be for this kind of sensor."""
    floor, wettest_tenth = np.quantile(soaked_kpa, [0.01, 0.1])
    if highest_kpa > HPA_RANGE[1] or (FLOOR_KPA[0] < floor < FLOOR_KPA[1] and wettest_tenth < PILE * floor):
        return 0.0, DIELECTRIC_KPA
    return 0.5, RESTING_KPA if highest_kpa > HPA_RANGE[0] else DOUBTFUL_KPA


@kernel
def _stored(gain_mm: Floats) -> Floats:
    held, water = np.empty(len(gain_mm)), 0.0
    for day, gain in enumerate(gain_mm):
        held[day] = water = min(max(water + gain, 0.0), STORE_MM)
    return held
