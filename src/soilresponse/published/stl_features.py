"""The weather inputs of the published resilience method (Section 2.2.1 of the paper)."""

from functools import lru_cache

import numpy as np

from soilresponse.errors import SiteDeclined
from soilresponse.physics.seasons import year_fraction
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import Floats, Site

# From the paper:
CYCLE_DAYS = 180
TREND_DAYS = 90
# The defaults of statsmodels' STL for that cycle: its three LOESS windows, and its passes.
SEASONAL_CYCLES, STL_TREND_DAYS, LOW_PASS_DAYS = 7, 345, 181
PASSES = 5
# By judgement:
LEAST_KNOWN = 0.8  # share of the trend's window that must have weather for its day to be scored
SEASONS = 24  # half-months, whose means stand in for missing weather inside the decomposition


def decompose(daily: Floats) -> tuple[Floats, Floats]:
    """The seasonal part S of a daily series Y by STL, and its trend as a 90-day LOESS of Y - S.

    Each pass of STL smooths the same day of successive cycles, and moves what is slow in that to its trend T:

        C = LOESS over 7 cycles of (Y - T),    S = C - low pass of C,    T = LOESS over 345 days of (Y - S).

    The low pass is running means of 180, 180 and 3 days, then a LOESS over 181. Y has any unit, no gaps and
    two cycles or more. The result is that of statsmodels' `STL(period=180)`, which the tests check. Written
    as convolutions, it takes a small part of that one's time.
    """
    cycle_mean = np.full(CYCLE_DAYS, 1 / CYCLE_DAYS)
    running_means = np.convolve(np.convolve(cycle_mean, cycle_mean), np.full(3, 1 / 3))
    trend: Floats = np.zeros(len(daily))
    for _ in range(PASSES):
        cycles = _across_cycles(daily - trend)
        slow = _loess(np.convolve(cycles, running_means, "valid"), LOW_PASS_DAYS)
        seasonal = cycles[CYCLE_DAYS:-CYCLE_DAYS] - slow
        trend = _loess(daily - seasonal, STL_TREND_DAYS)
    return seasonal, _loess(daily - seasonal, TREND_DAYS)


def _across_cycles(values: Floats) -> Floats:
    """Each day of the cycle smoothed over the cycles, and continued for one cycle at either end."""
    whole, rest = divmod(len(values), CYCLE_DAYS)
    table = np.resize(values, (whole + 1, CYCLE_DAYS))
    smooth = np.empty((whole + 3, CYCLE_DAYS))
    for count, days in ((whole + 1, slice(rest)), (whole, slice(rest, None))):
        weights = _loess_weights(count, SEASONAL_CYCLES, range(-1, count + 1))
        smooth[: count + 2, days] = weights @ table[:count, days]
    return smooth.ravel()[: len(values) + 2 * CYCLE_DAYS]


def _loess(values: Floats, window: int) -> Floats:
    """Away from the ends, each day has the same weights."""
    half = window // 2
    end = _loess_weights(window, window, range(half))
    (middle,) = _loess_weights(2 * half + 1, window, range(half, half + 1))
    first, last = end @ values[:window], end @ values[::-1][:window]
    return np.concatenate([first, np.convolve(values, middle, "valid"), last[::-1]])


@lru_cache(32)
def _loess_weights(count: int, window: int, positions: range) -> Floats:
    """On (position, value): the weights that give a local straight line through evenly spaced values.

    The line is fitted with the weights (1 - (d / h)³)³, for a value at the distance d. The furthest of the
    `window` nearest values lies at h.
    """
    offset = np.arange(count) - np.array(positions)[:, None]
    reach = np.sort(abs(offset))[:, [min(window, count) - 1]] + max(window - count, 0) // 2
    weights = (1 - (abs(offset) / reach) ** 3).clip(0) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    centre = (weights * offset).sum(axis=1, keepdims=True)
    variance = (weights * (offset - centre) ** 2).sum(axis=1, keepdims=True)
    return weights * (1 - centre * (offset - centre) / variance)


def weather_features(site: Site) -> Floats:
    """Rain, PET and their difference, each raw, seasonal and trend, in mm a day on (day, feature).

    Days without weather, or with too little around them, are NaN. Raises SiteDeclined with under 360 days.
    """
    known = np.isfinite(site.precip_mm + site.pet_mm)
    if known.sum() < 2 * CYCLE_DAYS:
        raise SiteDeclined(
            Reason(
                Doubt.NO_WEATHER,
                "It has {days} days with rain and PET, and {needed} are needed.",
                days=known.sum(),
                needed=2 * CYCLE_DAYS,
            )
        )
    span = slice(known.argmax(), len(known) - known[::-1].argmax())
    season = (year_fraction(site.dates[span]) * SEASONS).astype(int)
    parts = []
    for daily in (site.precip_mm[span], site.pet_mm[span]):
        read = np.isfinite(daily)
        count, total = np.bincount(season[read]), np.bincount(season[read], daily[read])
        usual = np.interp(season, np.flatnonzero(count), total[count > 0] / count[count > 0], period=SEASONS)
        whole = np.where(read, daily, usual)
        parts.append(np.column_stack([whole, *decompose(whole)]))
    features = np.full((len(known), 9), np.nan)
    features[span] = np.hstack([*parts, parts[0] - parts[1]])  # the decomposition is linear
    missing = np.convolve(~known[span], np.ones(TREND_DAYS), "same") / TREND_DAYS
    features[span][~known[span] | (missing > 1 - LEAST_KNOWN)] = np.nan
    return features
