"""Steps in the water content that no soil makes: the mark of a replaced or disturbed sensor.

No single sign tells such a step from a shower or a quick change of the soil, so a logistic regression on
several predictors gives its odds.
"""

from typing import NamedTuple

import numpy as np

from soilresponse.inspection.breaks import Break
from soilresponse.physics.seasons import year_fraction
from soilresponse.reasons import Cause, Reason, Remark
from soilresponse.records import YEAR_DAYS, Floats, Ints, Site

# Fitted by `python benchmarks/sensor_steps.py DATA`.
# Each predictor's weight in the log odds: for readings a day apart, a few days apart, and across a gap.
WEIGHTS = {
    "any jump": (-4.05, -6.18, -4.27),
    "stands alone": (1.82, 1.67, 0.81),
    "neighbours go the same way": (-1.16, -0.29, 0.17),
    "clear over a month": (0.9, 0.98, 0.47),
    "clear over a season": (0.86, 0.89, 0.77),
    "large": (0.34, 0.01, 0.26),
    "is the record's largest step": (1.81, 2.11, 2.27),
    "differs from the week's step": (-1.82, -0.22, -0.34),
    "week's step is short of the lasting one": (-2.05, -2.08, -1.8),
    "readings move too little": (-1.06, -0.14, -0.16),
    "overshoots the lasting step": (-1.94, -1.71, -0.77),
    "goes away in later years": (-0.54, -0.64, -0.68),
    "model moves too": (-0.46, -0.39, -0.06),
    "rises with rain": (-0.55, -0.15, 0.0),
    "cold": (-0.69, -0.35, -0.23),
    "wet soil": (-0.51, -0.56, -0.08),
    "length of the gap": (0.0, 1.13, 0.95),
    "gap that it has every year": (0.0, 0.0, -2.95),
}
# The rest is by judgement.
# The log odds needed, for the same three. Across a gap, a soil's own change looks sudden too.
LEAST_ODDS = np.array([-1.0, -1.3, -0.25])
LEAST_STEP, LEAST_STEP_THETA = 0.07, 0.012  # of the mean water content, and in its unit
LEAST_SHARE = 0.25  # of the lasting step must come at once, for the predictors to be weighed at all
WEEK, MONTH, SEASON = 5, 25, 70  # readings on each side, whose means should all show the step
LASTING_DAYS = 550  # the same, for the lasting step
LEAST_READINGS, LEAST_DAYS = 40, 150  # on each side
BRIDGED_DAYS = 3  # readings further apart have a gap between them
SPARSE_DAYS = 250  # where a month's readings take longer, a soil's own shift looks as sudden as a sensor's
OUTAGE_DAYS, OUTAGE_ODDS = 120, 2.0  # a sensor that fails for longer often comes back as another one
AROUND = np.array([1, 1, 2, 1, 0, 1, 2, 1, 1]) / 10  # weights of the changes around a jump
FLOOR = 0.15  # of the mean change, added to theirs: rounded readings can stand still
SUSPECT, SUSPECT_STEP = 5.0, 0.11  # a jump this far above those, and this share of the mean, gets an offset
THETA_PER_MM = 0.008  # the most that rain adds to a probe's reading
UNKNOWN_RAIN_MM = 50.0
THAW_C = 3.0  # below it, melting snow or ice may wet the soil and freezing may seem to dry it


class Jumps(NamedTuple):
    """The changes from one reading to the next that may be a sensor's."""

    day: Ints  # of the later reading
    lag: Ints  # days since the earlier one
    size: Floats  # between the weeks on both sides
    predictors: dict[str, Floats]  # most are logarithms of ratios


def _isolation(changes: Floats) -> Floats:
    """How far each change stands above its neighbours. A soil's quick changes come in runs."""
    size = np.abs(changes)
    return size / (np.convolve(size, AROUND, "same") + FLOOR * size.mean() + 1e-9)


def _recent_rain(site: Site) -> Floats:
    rain = np.where(np.isnan(site.precip_mm), UNKNOWN_RAIN_MM, site.precip_mm)
    return np.convolve(rain, np.ones(BRIDGED_DAYS))


def suspect_days(site: Site) -> Ints:
    """The days on which a new sensor is known or may have begun, told from the readings alone."""
    days = np.flatnonzero(np.isfinite(site.theta))
    known = np.searchsorted(site.dates, np.array(site.replaced, "datetime64[D]"))
    if len(days) <= 2 * LEAST_READINGS:
        return known
    changes = np.diff(site.theta[days])
    large = (np.abs(changes) > SUSPECT_STEP * site.theta[days].mean()) & (np.diff(days) <= BRIDGED_DAYS)
    unexplained = (changes < 0) | (THETA_PER_MM * _recent_rain(site)[days[1:]] < changes)
    return np.append(known, days[1:][large & unexplained & (_isolation(changes) > SUSPECT)])


def _habitual(site: Site, last: Ints, first: Ints) -> Floats:
    """The share of each gap of over a month that is the sensor's habit, as in a soil that freezes yearly."""
    long = first - last > MONTH
    if not long.any():
        return np.zeros(len(long))
    month, read = (12 * year_fraction(site.dates)).astype(int), np.isfinite(site.theta)
    usual = np.bincount(month, read)
    missed = np.cumsum(~read * usual[month] / usual.max())
    return long * (1 - (missed[first] - missed[last]) / (first - last))


def spacing(lag: Ints) -> Ints:
    """Which of a predictor's weights holds for readings this many days apart."""
    return np.searchsorted([1, BRIDGED_DAYS], lag)


def _log(ratio: Floats) -> Floats:
    return np.log(np.maximum(ratio, 0.05))


def jumps(site: Site, errors: Floats) -> Jumps:
    """The jumps of `errors`, the readings minus what the weather explains, that go with a lasting step."""
    days = np.flatnonzero(np.isfinite(errors))
    theta, count, sums = site.theta[days], len(days), np.append(0, np.cumsum(errors[days]))

    def step(at: Ints, before: Ints | int, after: Ints | int) -> Floats:
        """The mean error of `after` readings from number `at` on, minus that of the `before` up to it."""
        start, stop = np.maximum(at - before, 0), np.minimum(at + after, count)
        return (sums[stop] - sums[at]) / (stop - at) - (sums[at] - sums[start]) / (at - start)

    def clearness(readings: int) -> Floats:
        usual = np.abs(step(np.arange(1, count, WEEK), readings, readings)).mean()
        return _log(side * step(at, readings, readings) / (usual + 1e-9))

    at, earlier = np.arange(1, count), np.append(0, np.cumsum(np.isfinite(errors)))
    before = at - earlier.take(days[:-1] - LASTING_DAYS, mode="clip")
    after = earlier.take(days[1:] + LASTING_DAYS, mode="clip") - at
    inside = np.minimum(days[:-1] - days[0], days[-1] - days[1:]) >= LEAST_DAYS
    lasting = step(at, before, after) * (inside & (np.minimum(before, after) >= LEAST_READINGS))
    changes, least = np.diff(errors[days]), max(LEAST_STEP * theta.mean(), LEAST_STEP_THETA)
    sudden = (changes * lasting > LEAST_SHARE * lasting**2) | (np.diff(days) > OUTAGE_DAYS)
    at = at[sudden & (np.abs(lasting) > least / 2)]

    side, size, lag = np.sign(lasting[at - 1]), np.abs(lasting[at - 1]), days[at] - days[at - 1]
    week = side * step(at, WEEK, WEEK)
    month_days = days.take(at + MONTH - 1, mode="clip") - days.take(at - MONTH, mode="clip") - lag
    kept = (np.maximum(week, size) > least) & (week > LEAST_SHARE * size)
    kept &= (month_days < SPARSE_DAYS) | (lag > YEAR_DAYS)
    at, side, size, lag, week = (values[kept] for values in (at, side, size, lag, week))

    day, jump = days[at], np.abs(changes[at - 1]) + 1e-9
    move_before, move, move_after = side * np.diff(theta).take([at - 2, at - 1, at], mode="clip")
    wetness = ((theta[at] - errors[day]) / theta.mean()).clip(0.1)
    rain = _recent_rain(site)[day].clip(0) * (side > 0) * (lag <= BRIDGED_DAYS)
    predictors = {
        "any jump": np.ones(len(at)),
        "stands alone": _log(_isolation(changes)[at - 1]),
        "neighbours go the same way": (move_before / jump).clip(0, 1) + (move_after / jump).clip(0, 1),
        "clear over a month": clearness(MONTH),
        "clear over a season": clearness(SEASON),
        "large": _log(size / theta.mean()),
        "is the record's largest step": _log(size / np.abs(lasting).max()),
        "differs from the week's step": np.abs(_log(week / jump)),
        "week's step is short of the lasting one": -_log(week / size).clip(max=0),
        "readings move too little": -_log(move / (size * wetness)).clip(max=0),
        "overshoots the lasting step": _log(jump / size).clip(0),
        "goes away in later years": -_log(side * step(at, count, count) / size).clip(max=0),
        "model moves too": _log(np.abs(move - jump) / jump),
        "rises with rain": np.log1p(rain),
        "cold": 1.0 * ((site.tair_c[day] < THAW_C) & ~(site.tsoil_c[day] > THAW_C)),
        "wet soil": wetness,
        "length of the gap": np.log(lag),
        "gap that it has every year": _habitual(site, day - lag, day),
    }
    return Jumps(day, lag, side * week, predictors)


def level_shifts(site: Site, expected: Floats | None = None) -> list[Break]:
    """Lasting jumps of the water content within days or across a gap, with no weather to explain them.

    `expected` is the water content that the weather explains, NaN where it cannot say; without it, only
    jumps from one day to the next are found.
    """
    errors = site.theta if expected is None else site.theta - expected
    if np.isfinite(errors).sum() <= 2 * LEAST_READINGS:
        return []
    day, lag, size, predictors = jumps(site, errors - np.nanmean(errors))
    kind = spacing(lag)
    odds = (np.array([WEIGHTS[name] for name in predictors])[:, kind] * list(predictors.values())).sum(axis=0)
    odds += (
        OUTAGE_ODDS * (lag * (1 - predictors["gap that it has every year"]) > OUTAGE_DAYS) - LEAST_ODDS[kind]
    )
    plain = np.flatnonzero((odds > 0) & ((lag == 1) | (expected is not None)))
    found: list[Break] = []
    for i in plain[np.argsort(-odds[plain])]:
        if all(abs(site.dates[day[i]] - other.date) > LASTING_DAYS // 2 for other in found):
            how = "at once" if lag[i] <= BRIDGED_DAYS else "across a gap of {gap} days"
            text = f"the readings jump by {{size:+.1f}} vol % {how}, with no weather to explain it"
            reason = Reason(Remark.BREAK, text, size=100 * size[i], gap=lag[i] - 1)
            found.append(Break(site.dates[day[i]], Cause.SENSOR, size[i], reason, log_odds=odds[i]))
    return sorted(found, key=lambda one: one.date)
