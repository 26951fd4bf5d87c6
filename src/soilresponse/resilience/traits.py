"""What changed: four traits of a water content record, before and after the event.

They need no model and no suction. Each is worked out year by year, and the years are the replicates. They
describe the record as the weather made it: a run of dry years lowers the dry floor of an unchanged soil.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
lazy from scipy.special import stdtrit

from soilresponse.compiled import kernel
from soilresponse.periods import Span
from soilresponse.records import DAY, Bools, Floats
from soilresponse.resilience.verdict import Assessment, Question

TRAITS = {"wet_plateau": "{}", "dry_floor": "{}", "dry_down_time": "days", "rise_per_mm": "{}/mm"}  # units
# By judgement:
WET_QUANTILE, DRY_QUANTILE = 0.9, 0.05  # the wettest tenth of days are peaks that have yet to drain
DRY_DAY_MM = 1.0  # less rain does not reach a probe
STORM_MM = 5.0  # in two days; less is mostly intercepted
LEAST_DAYS = 150  # of readings in a year
LEAST_COVER = 0.75  # of the readings in the sensor's median year; with fewer, a season is missing
LEAST_DRYING_DAYS, LEAST_STORMS = 20, 3  # in a year
LEAST_YEARS = 2  # on either side of the event
# By judgement too, and checked at 40 untouched US stations (benchmarks/legacy.py):
MEMORY = 0.5  # ρ, the correlation of a trait from one year to the next


class Change(NamedTuple):
    """A trait's mean over the years before and after the event, and the difference; intervals are 95 %."""

    trait: str
    years_before: int
    years_after: int
    before: float
    before_low: float
    before_high: float
    after: float
    after_low: float
    after_high: float
    change: float
    change_low: float
    change_high: float


def traits(theta: Floats, precip_mm: Floats) -> tuple[float, float, float, float]:
    """The TRAITS of one year of daily readings.

    Parameters
    ----------
    theta : array
        Water content θ in vol %, with at least one reading.
    precip_mm : array
        Rain on the same days.

    Returns
    -------
    wet_plateau, dry_floor : float
        The 90th and the 5th percentile of θ, in vol %.
    dry_down_time : float
        τ of dθ/dt = -(θ - floor) / τ, in days. It is Σ(θ - floor) / Σ(-Δθ) from one day to the next, where
        neither they nor the day before had rain. NaN with under LEAST_DRYING_DAYS of those.
    rise_per_mm : float
        Σ Δθ / Σ rain over the first two days of storms, in vol % per mm. Only soil in the drier half of the
        range from floor to plateau counts, since it has room for the water. NaN with under LEAST_STORMS.
    """
    ranked = np.sort(theta[np.isfinite(theta)])
    plateau, floor = (float(ranked[round(q * (len(ranked) - 1))]) for q in (WET_QUANTILE, DRY_QUANTILE))
    return plateau, floor, *_rates(theta, precip_mm, floor, plateau)


@kernel
def _rates(theta: Floats, precip_mm: Floats, floor: float, plateau: float) -> tuple[float, float]:
    """The dry-down time and the rise per mm."""
    drying_days, excess, fall, storms, rise, rain = 0, 0.0, 0.0, 0, 0.0, 0.0
    for day in range(2, len(theta)):
        first, second, third = theta[day - 2], theta[day - 1], theta[day]
        if not precip_mm[day - 2] < DRY_DAY_MM:
            continue
        if precip_mm[day - 1] < DRY_DAY_MM:
            if precip_mm[day] < DRY_DAY_MM and (second + third) / 2 > floor:
                drying_days += 1
                excess, fall = excess + (second + third) / 2 - floor, fall + second - third
        elif precip_mm[day - 1] + precip_mm[day] >= STORM_MM and first < (floor + plateau) / 2 and third >= 0:
            storms += 1
            rise, rain = rise + third - first, rain + precip_mm[day - 1] + precip_mm[day]
    dries = drying_days >= LEAST_DRYING_DAYS and fall > 0
    return excess / fall if dries else np.nan, rise / rain if storms >= LEAST_STORMS else np.nan


def changes(assessment: Assessment, question: Question) -> Iterator[Change]:
    """Each trait that has enough years on both sides. The event's own years belong to neither."""
    site, verdict, periods = assessment.site, assessment.verdict, assessment.periods
    if not assessment.homogenised.size or not periods.start.size or np.isnat(verdict.event_start):
        return
    corrected = assessment.homogenised[0] if assessment.of_soil is None else assessment.of_soil
    theta = np.where(np.isfinite(site.theta), 100 * corrected, np.nan)
    starts, stops = (np.searchsorted(site.dates, days) for days in (periods.start, periods.end + DAY))
    years = list(map(slice, starts, stops, strict=True))
    read = np.array([np.isfinite(theta[year]).sum() for year in years])
    whole = read >= max(LEAST_DAYS, LEAST_COVER * float(np.median(read)))
    values = np.full((len(years), len(TRAITS)), np.nan)
    for year in np.flatnonzero(whole):
        values[year] = traits(theta[years[year]], site.precip_mm[years[year]])
    baseline = question.baseline or Span(periods.start[0], verdict.event_start)
    earlier = (periods.end < verdict.event_start) & baseline.holds(periods.middle)
    for trait, own in zip(TRAITS, values.T, strict=True):
        sides = np.isfinite(own) & np.array([earlier, periods.start > verdict.event_end])
        if sides.sum(axis=1).min() >= LEAST_YEARS:
            yield _compared(trait, np.where(np.isfinite(own), own, 0), sides)


def _compared(trait: str, yearly: Floats, sides: Bools) -> Change:
    """Student's intervals for the mean before, the mean after, and their difference.

    Each is a weighted sum w'y of the yearly values, with the variance σ² w'Rw and R = ρ^|years apart|.
    σ² is the sum of squares within both sides, divided by what that sum would be on average for σ = 1.
    """
    counts, years = sides.sum(axis=1), np.arange(len(yearly))
    means = sides / counts[:, None]
    correlation = MEMORY ** np.abs(years[:, None] - years)
    centring = np.diag(sides.any(axis=0)) - sides.T @ means
    variance = ((centring @ yearly) ** 2).sum() / (centring * correlation).sum()
    weights = np.array([*means, means[1] - means[0]])
    reach = stdtrit(counts.sum() - 2, 0.975) * np.sqrt(
        variance * (weights @ correlation * weights).sum(axis=1)
    )
    intervals = (weights @ yearly)[:, None] + reach[:, None] * [0, -1, 1]
    return Change(trait, *counts.tolist(), *intervals.ravel().tolist())
