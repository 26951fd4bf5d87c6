"""Water content in gaps and on days ahead: the model's, joined to the nearest readings.

The model's error is taken as a sum of parts that decay over days, months and years. A Kalman smoother
carries each part into a gap from both sides, and says how much is left unknown.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from soilresponse.compiled import kernel
from soilresponse.errors import SiteDeclined
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import YEAR_DAYS, Floats, Ints, Site
from soilresponse.response.model import Response

# By judgement, for a band that holds at real stations:
MEMORY_DAYS = np.array([6.0, 45.0, 900.0, 900.0])  # weather, plants, the sensor's level and its gain
LAGS = np.array([1, 2, 3, 4, 6, 9, 14, 21, 30, 45, 70, 110, 180, 270, 365, 550, 730, 1100])  # days
LEAST_SHARES = np.array([0.1, 0.1, 0.15])  # of the error's variance, however smooth a short record looks
GAIN_SHARE = 0.25  # the gain wanders with this share of the level's variance
OTHER_YEARS = 0.22  # unseen years differ by this share of the soil's variance, divided by the years seen
Z90 = 1.645
UNSEEN = 0.35  # errors on unseen days exceed the fitted ones by this share, divided by the years of readings
LEAST_DAYS = 180  # from the first reading to the last
SOURCES = ("measured", "gap", "before", "ahead")  # of a value; before and ahead of all readings


@dataclass(frozen=True, eq=False)
class Filled:
    """Water content on each of a site's days with its 90 % band; NaN without a reading or weather."""

    theta: Floats
    low: Floats
    high: Floats
    source: Ints  # in SOURCES
    nse: float = np.nan
    reasons: tuple[Reason, ...] = ()  # why the model declined, so that there are the readings only


@kernel
def _smooth(errors: Floats, loads: Floats, kept: Floats, variances: Floats, noise: float) -> Floats:
    """Mean and variance of each day's error given all others, as two rows (Durbin and Koopman 2012, 4.4).

    A day's error is `loads` times the parts, and the share `kept` of each part survives the night before.
    """
    days, parts = loads.shape
    state, covariance = np.zeros(parts), np.diag(variances)
    gains, answer = np.zeros((days, parts)), np.zeros((2, days))
    for day in range(days):
        for i in range(parts):
            state[i] *= kept[day, i]
            for j in range(parts):
                covariance[i, j] *= kept[day, i] * kept[day, j]
            covariance[i, i] += variances[i] * (1 - kept[day, i] ** 2)
        for i in range(parts):
            for j in range(parts):
                gains[day, i] += covariance[i, j] * loads[day, j]
            answer[0, day] += loads[day, i] * state[i]
            answer[1, day] += loads[day, i] * gains[day, i]
        if not np.isnan(errors[day]):
            for i in range(parts):
                share = gains[day, i] / (answer[1, day] + noise)
                state[i] += share * (errors[day] - answer[0, day])
                for j in range(parts):
                    covariance[i, j] -= share * gains[day, j]

    score, precision, shared = np.zeros(parts), np.zeros((parts, parts)), np.zeros(parts)
    for day in range(days - 1, -1, -1):
        gain, load, moved, narrowed = gains[day], loads[day], 0.0, 0.0
        for i in range(parts):
            shared[i] = 0.0
            for j in range(parts):
                shared[i] += precision[i, j] * gain[j]
            moved += gain[i] * score[i]
            narrowed += gain[i] * shared[i]
        if np.isnan(errors[day]):
            answer[0, day] += moved
            answer[1, day] -= narrowed
        else:
            total = answer[1, day] + noise
            for i in range(parts):
                score[i] += load[i] * (errors[day] - answer[0, day] - moved) / total
                for j in range(parts):
                    both = load[i] * load[j] * (1 + narrowed / total)
                    precision[i, j] += (both - load[i] * shared[j] - shared[i] * load[j]) / total
        for i in range(parts):
            score[i] *= kept[day, i]
            for j in range(parts):
                precision[i, j] *= kept[day, i] * kept[day, j]
    return answer


def _error_parts(errors: Floats) -> tuple[Floats, float]:
    """The variance of each autoregressive part and of the readings' noise, from the errors' variogram."""
    total = float(np.nanvar(errors)) + 1e-10
    steps = [errors[lag:] - errors[:-lag] for lag in LAGS]
    pairs = np.array([np.isfinite(step).sum() for step in steps])
    seen = np.array([np.nansum(step**2) / 2 for step in steps]) / pairs.clip(1) + 1e-3 * total
    curves = np.column_stack([1 - np.exp(-LAGS[:, None] / MEMORY_DAYS[:3]), np.ones(len(LAGS))])
    weight = np.sqrt(pairs / (pairs.max() + 1)) / seen
    *parts, noise = nnls(curves * weight[:, None], seen * weight)[0]
    weather, plants, level = np.maximum(parts, LEAST_SHARES * max(total - noise, 0.2 * total))
    return np.array([weather, plants, level, GAIN_SHARE * level]), max(noise, 0.002 * total)


def _carried_error(site: Site, response: Response) -> tuple[Floats, Floats]:
    """What to add to the expected water content on each day, and the variance that remains."""
    errors = np.where(response.scored, site.theta - response.expected, np.nan)
    variances, noise = _error_parts(errors)
    seen, years = response.expected[response.scored], np.ptp(np.flatnonzero(response.scored)) / YEAR_DAYS
    variances[2] += seen.var() * OTHER_YEARS / max(years, 1)
    wetness = (response.expected - seen.mean()) / (seen.std() + 1e-6)
    loads = np.column_stack([response.spread, response.spread, np.ones(len(errors)), wetness])
    kept = np.tile(np.exp(-1 / MEMORY_DAYS), (len(errors), 1))
    kept[np.isin(site.dates, np.array(site.replaced, "datetime64[D]")), 2:] = (
        0  # a new sensor has a new level
    )
    correction, variance = _smooth(errors, loads, kept, variances, noise)
    return correction, variance.clip(0) + noise


def fill_site(site: Site, response: Response) -> Filled:
    """The readings where there are any, and the model's water content on every other day with weather.

    A gap draws on readings on both sides of it, so later readings can change it.
    """
    read, day = np.isfinite(site.theta), np.arange(len(site.dates))
    first, last = day[read][[0, -1]]
    if last - first < LEAST_DAYS:
        raise SiteDeclined(
            Reason(
                Doubt.FEW_READINGS,
                "The readings span {days} days; the model needs {needed}.",
                days=last - first + 1,
                needed=LEAST_DAYS,
            )
        )
    correction, variance = _carried_error(site, response)
    # In a season that the readings never covered, the model may be off by as much as they vary.
    fortnight = (day % YEAR_DAYS // 14.05).astype(int)
    unseen_season = np.bincount(fortnight, response.scored)[fortnight] == 0
    variance += site.theta[read].var() * unseen_season * (1 - np.exp(-np.abs(day - last) / MEMORY_DAYS[1]))
    optimism = 1 + UNSEEN * YEAR_DAYS / (last - first)
    reach = np.sqrt((Z90 * optimism) ** 2 * variance + (response.doubt / 2) ** 2)

    weather = np.isfinite(site.precip_mm) & np.isfinite(site.pet_mm)
    modelled = np.where(weather, response.expected + correction, np.nan)
    theta, low, high = (
        np.where(read, site.theta, (modelled + side * reach).clip(0, 1)) for side in (0, -1, 1)
    )
    source = np.select([read, day < first, day > last], [0, 2, 3], 1).astype(np.int8)
    return Filled(theta, low, high, source, response.nse)
