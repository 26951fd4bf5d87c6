"""The weather inputs of the published resilience method (Section 2.2.1 of the paper)."""

import numpy as np
lazy from statsmodels.nonparametric.smoothers_lowess import lowess
lazy from statsmodels.tsa.seasonal import STL

from soilresponse.errors import SiteDeclined
from soilresponse.physics.seasons import year_fraction
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import Floats, Site

# From the paper:
CYCLE_DAYS = 180
TREND_DAYS = 90
# By judgement:
LEAST_KNOWN = 0.8  # share of the trend's window that must have weather for its day to be scored
SEASONS = 24  # half-months, whose means stand in for missing weather inside the decomposition


def decompose(daily: Floats) -> tuple[Floats, Floats]:
    """The seasonal part by STL, and a 90-day LOESS of the rest. There must be no gaps."""
    jump = CYCLE_DAYS // 10  # the long smoothers are interpolated between every 18th day, as in R's stl
    seasonal = STL(daily, period=CYCLE_DAYS, trend_jump=jump, low_pass_jump=jump).fit().seasonal
    return seasonal, _trend(daily - seasonal)


def _trend(values: Floats) -> Floats:
    """LOESS, as a running mean away from the ends: statsmodels' time grows with the length squared."""
    half, days = TREND_DAYS // 2, np.arange(float(TREND_DAYS))
    tricube = (1 - np.abs(np.linspace(-1, 1, 2 * half + 1)) ** 3) ** 3
    first, last = (
        lowess(end, days, frac=1, it=0, xvals=days[:half])
        for end in (values[:TREND_DAYS], values[::-1][:TREND_DAYS])
    )
    return np.concatenate([first, np.convolve(values, tricube / tricube.sum(), "valid"), last[::-1]])


def weather_features(site: Site, done: dict[bytes, Floats]) -> Floats:
    """Rain, PET and their difference, each raw, seasonal and trend, on (day, feature).

    Days without weather, or with too little around them, are NaN. Sites that share weather share `done`.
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
        if (key := whole.tobytes()) not in done:
            done[key] = np.column_stack([whole, *decompose(whole)])
        parts.append(done[key])
    features = np.full((len(known), 9), np.nan)
    features[span] = np.hstack([*parts, parts[0] - parts[1]])  # the decomposition is linear
    missing = np.convolve(~known[span], np.ones(TREND_DAYS), "same") / TREND_DAYS
    features[span][~known[span] | (missing > 1 - LEAST_KNOWN)] = np.nan
    return features
