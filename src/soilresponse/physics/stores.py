"""Simple accounts of water: a storm's rain, a bucket, the climatic deficit and the exponential mean."""

import numpy as np

from soilresponse.compiled import kernel
from soilresponse.physics.seasons import year_fraction
from soilresponse.records import YEAR_DAYS, Floats, Site, once_for_each_weather

DROUGHT_DAYS = 180  # judgement: long enough to empty a root zone; one dry month is not yet a drought


def max_24h_precip(precip_mm: Floats, measured_mm: Floats) -> Floats:
    """For each day, the most rain in 24 hours that end with rain on that day, in mm.

    `measured_mm` holds it where a gauge was read more often than daily. Elsewhere a storm may span
    midnight, so a day with rain counts together with the day before. Unknown rain gives NaN.

    >>> max_24h_precip(np.array([0.0, 6, 7, 0, 6, 7]), np.array([*[np.nan] * 5, 7]))
    array([ 0.,  6., 13.,  0.,  6.,  7.])
    """
    two_days = precip_mm + np.where(precip_mm > 0, np.append(np.nan, precip_mm)[:-1], 0)
    return np.where(np.isnan(measured_mm), two_days, np.maximum(measured_mm, precip_mm)).round(6)


@kernel
def bucket_deficit(
    rain_mm: Floats, pet_mm: Floats, capacity_mm: float, start_mm: float = 0.0, stressed: bool = False
) -> Floats:
    """The water missing from a bucket at the end of each day, in mm.

    D(t) = D(t-1) + E - rain, kept between 0 and the capacity. Evaporation E is PET or, with `stressed`,
    PET times the bucket's filling, 1 - D/capacity. A day without rain on record changes nothing.
    """
    deficits, deficit = np.empty(len(rain_mm)), start_mm
    for day, rain in enumerate(rain_mm):
        if not np.isnan(rain):
            evaporation = pet_mm[day] * (1 - stressed * deficit / capacity_mm)
            deficit = min(max(deficit + evaporation - rain, 0.0), capacity_mm)
        deficits[day] = deficit
    return deficits


def climatic_deficit(site: Site, days: int = 30) -> Floats:
    """PET minus rain in mm over the preceding days; NaN where over a tenth of them lack weather."""
    return _running_total(site.pet_mm - site.precip_mm, days)


@kernel
def _running_total(daily: Floats, days: int) -> Floats:
    totals, total, known = np.empty(len(daily)), 0.0, 0
    for day, value in enumerate(daily):
        if np.isfinite(value):
            total, known = total + value, known + 1
        if day >= days and np.isfinite(daily[day - days]):
            total, known = total - daily[day - days], known - 1
        totals[day] = total * days / known if known >= 0.9 * days else np.nan
    return totals


@kernel
def exponential_mean(values: Floats, days: float) -> Floats:
    """m(t) = m(t-1) + (x(t) - m(t-1)) / days: a running mean of the past with that time constant."""
    means, mean = np.empty_like(values), values[0]
    for day, value in enumerate(values):
        mean += (value - mean) / days
        means[day] = mean
    return means


@once_for_each_weather
def climatic_anomaly(site: Site) -> Floats:
    """The climatic deficit of the preceding half-year, in standard deviations above the usual for that day.

    NaN throughout with under two years of weather.
    """
    total = climatic_deficit(site, DROUGHT_DAYS)
    known = np.isfinite(total)
    if known.sum() < 2 * YEAR_DAYS:
        return np.full(len(total), np.nan)
    season = (366 * year_fraction(site.dates)).astype(int)
    usual = np.bincount(season[known], total[known], 366) / np.bincount(season[known], None, 366).clip(1)
    anomaly = total - usual[season]
    return anomaly / max(float(anomaly[known].std()), 1e-6)
