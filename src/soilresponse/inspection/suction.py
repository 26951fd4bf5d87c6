"""Faults of suction readings: a tensiometer that has drawn air, and a wrong unit."""

import numpy as np

from soilresponse.compiled import kernel
from soilresponse.inspection.steps import may_melt
from soilresponse.physics.sensors import PROOF_READINGS, TENSIOMETER_MOST_KPA
from soilresponse.physics.stores import bucket_deficit
from soilresponse.records import Bools, Floats, Site

# By judgement; `python benchmarks/checks.py` shows their effect:
STRAINED_KPA = 50.0  # air enters only above this
LATEST_DAYS, LONGEST_DAYS = 60, 150  # after that: until the fault shows, and until wet readings are believed
WET_KPA = 15.0  # no soil as dry as it was at STRAINED_KPA has a lower suction
VENTED_KPA = 1.0  # a cup open to the air
REFILL_KPA = 15.0  # an emptied tensiometer cannot rise by this much
RISING_KPA = 0.3  # a working one rises by more over the quiet days
QUIET_DAYS = 3  # without wetting for this long, suction has no cause to fall
WETTING_THETA = 0.002  # m³/m³ in a day
WETTING_MM = 6.0  # less rain does not reach the cup
DEEPEST_DEFICIT_MM = 80.0  # of the topsoil, which stands in for a missing water content
RAIN_WEIGHT = 2.0  # rain wets the top of a dry soil before it makes up the deficit
USUAL_PET_MM = 2.5  # a day, where none is given


def emptied_tensiometer(site: Site, variable: str, causal: bool) -> Bools:
    """Days on which a tensiometer reads wet while water content, or else the weather, says dry."""
    deficits = bucket_deficit(RAIN_WEIGHT * site.precip_mm, _pet(site), DEEPEST_DEFICIT_MM, 0.0, False)
    return _emptied(site.suction_kpa, site.theta, site.precip_mm, deficits, may_melt(site))


def _pet(site: Site) -> Floats:
    return np.nan_to_num(site.pet_mm, nan=USUAL_PET_MM)


@kernel
def _emptied(suction: Floats, theta: Floats, precip_mm: Floats, deficits: Floats, melting: Bools) -> Bools:
    found = np.zeros(len(suction), np.bool_)
    dry_theta, dry_deficit = np.nan, np.nan  # the soil when the reading last rose to STRAINED_KPA
    peak, lowest, last, last_theta = 0.0, 0.0, np.nan, np.nan
    soaking = 0.0  # recent rain, each day counting half as much as the next
    wetted, last_strain, beyond, strained, emptied = 0, 0, 0, False, False
    for day, reading in enumerate(suction):
        rain, deficit = precip_mm[day], deficits[day]
        soaking = rain + soaking / 2 if rain > 0 else soaking / 2
        if soaking >= WETTING_MM or theta[day] - last_theta > WETTING_THETA:
            wetted, peak = day, 0.0
        if not np.isnan(theta[day]):
            last_theta = theta[day]
        if np.isnan(reading) or day < QUIET_DAYS:
            continue
        beyond += reading > TENSIOMETER_MOST_KPA
        if beyond >= PROOF_READINGS:
            break
        if reading > last >= STRAINED_KPA and not strained:
            dry_theta, dry_deficit, strained = theta[day], deficit, True
        if reading >= STRAINED_KPA:
            last_strain = day
        if reading < WET_KPA:
            strained = False

        watched = not np.isnan(theta[day] + dry_theta)
        if watched:
            dry = theta[day] <= dry_theta
            drying = theta[day - QUIET_DAYS] - theta[day] > WETTING_THETA
        elif not np.isnan(rain):
            dry = not melting[day] and deficit > (0.0 if emptied else dry_deficit / 2 + WETTING_MM)
            drying = deficit - deficits[day - QUIET_DAYS] > WETTING_MM
        else:  # no witness but the reading itself
            dry, drying = reading <= VENTED_KPA and (emptied or last >= STRAINED_KPA), False

        if emptied:
            lowest = min(lowest, reading)
            # A shower makes a wet reading right for a while, but it does not refill the tensiometer.
            emptied = (dry or watched) and reading < lowest + REFILL_KPA and day - last_strain <= LONGEST_DAYS
        elif dry and day - wetted >= QUIET_DAYS and day - last_strain <= LATEST_DAYS:
            collapsed = peak >= STRAINED_KPA and reading < peak / 2
            idle = drying and reading < WET_KPA and reading < suction[day - QUIET_DAYS] + RISING_KPA
            emptied, lowest = collapsed or idle, reading
        if day - wetted >= QUIET_DAYS - 1:
            peak = 0.0 if emptied else max(peak, min(reading, last))
        found[day], last = emptied and dry, reading
    return found


# By judgement; `python benchmarks/suction_unit.py` shows their effect:
STORE_MM, SOAKED_MM = 100.0, 60.0  # a store that starts empty, and what it holds on a soaked day
LEAST_SOAKED_DAYS = 7
SPELL_DAYS = (90, 365)  # judged apart as well, since a logger's unit can change: the last, and each year
RESTING_KPA = 8.0  # a tensiometer's median on soaked days lies below this
DOUBTFUL_KPA = 20.0  # and that of any sensor below this
HPA_RANGE = (240.0, 1000.0)  # a highest reading past a resistance block's, yet a tensiometer's in hPa
FLOOR_KPA = (7.0, 13.0)  # a dielectric sensor's readings pile up at a floor in this range
PILE = 1.25  # the wettest tenth of them lie within this factor of the floor
DIELECTRIC_KPA = 60.0  # such a sensor gets below this on some soaked day, unless it is in hPa


def wrong_suction_unit(site: Site, variable: str, causal: bool) -> Bools:
    """Spells in which the rain and the water content keep contradicting the readings.

    Soaked soil drains to a few kPa, so its readings show the column's scale: in hPa, they are ten times that.
    An earlier year must also lie nearer to ten times the record's usual value than to that value itself,
    because a fine soil can stay drier for one winter. The last year, which clears machines, need not.
    A unit belongs to a whole column, so even with `causal` later days can discredit earlier ones.
    """
    readings, found = site.suction_kpa, np.zeros(len(site.dates), bool)
    read = np.flatnonzero(np.isfinite(readings))
    if not read.size:
        return found
    held_mm = STORE_MM - bucket_deficit(site.precip_mm, _pet(site), STORE_MM, STORE_MM, False)
    soaked = (held_mm >= SOAKED_MM) & np.isfinite(readings) & ~may_melt(site)
    if np.isfinite(site.theta).any():
        soaked &= ~(site.theta < np.nanmedian(site.theta))
    if soaked.sum() < LEAST_SOAKED_DAYS:
        return found
    end, (last, year) = read[-1] + 1, SPELL_DAYS
    years = [slice(max(stop - year, 0), stop) for stop in range(end, read[0], -year)]
    quantile, most_kpa = _limit(readings[soaked], highest_kpa=np.sort(readings[read])[-3])  # past two spikes
    earlier_kpa = max(most_kpa, 10**0.5 * float(np.quantile(readings[soaked], quantile)))
    for spell in (slice(0, end), slice(max(end - last, 0), end), *years):
        soaked_kpa, limit = readings[spell][soaked[spell]], most_kpa if spell.stop == end else earlier_kpa
        found[spell] |= len(soaked_kpa) >= LEAST_SOAKED_DAYS and np.quantile(soaked_kpa, quantile) > limit
    return found


def _limit(soaked_kpa: Floats, highest_kpa: float) -> tuple[float, float]:
    """A quantile of the readings on soaked days, and the most that it can be for this kind of sensor."""
    floor, wettest_tenth = np.quantile(soaked_kpa, [0.01, 0.1])
    if highest_kpa > HPA_RANGE[1] or (FLOOR_KPA[0] < floor < FLOOR_KPA[1] and wettest_tenth < PILE * floor):
        return 0.0, DIELECTRIC_KPA
    return 0.5, RESTING_KPA if highest_kpa > HPA_RANGE[0] else DOUBTFUL_KPA
