"""What a reader wants to know beside the state: yearly bias, earlier trend, and the range that shifted."""

from statistics import median
from typing import Any

import numpy as np
from scipy.special import ndtr

from soilresponse.inspection.priors import PRIORS
from soilresponse.inspection.profile import Z95
from soilresponse.inspection.quarters import Quarters, in_years
from soilresponse.periods import Span, split
from soilresponse.records import DAY, Bools, Floats
from soilresponse.resilience.verdict import PeriodBias

# By judgement:
FULL_YEAR = 0.4  # a year is scored with this share of the usual days, in all but one of the usual quarters
YEAR_SCATTER = 0.85  # of a year's mean, as a share of the scatter from quarter to quarter
LAST_DAYS = 3 * 365  # fewer years differ too much among themselves to show a change of range


def yearly_bias(own: Quarters, bias: Floats, first_month: int) -> PeriodBias:
    """Each year's mean of the quarters' bias in vol %, with a 95 % band.

        ± 1.96 YEAR_SCATTER σ (days of the fullest year / days of this one)^¼

    σ is the sensor's scatter from quarter to quarter, in vol %. The band is a guide for the eye: the years'
    errors are correlated, so it is no test of a shift. A year that is not a FULL_YEAR has NaN.
    """
    year, edges = split(own.site.dates[own.days[own.starts + own.counts // 2]], first_month)
    count, days, total = (np.bincount(year, values) for values in (None, own.counts, bias))
    usual_count, usual_days = (median(values[count > 0].tolist()) for values in (count, days))
    full = (count >= max(usual_count - 1, min(usual_count, 2))) & (days >= FULL_YEAR * usual_days)
    mean = np.where(full, total / np.maximum(count, 1), np.nan)
    reach = Z95 * YEAR_SCATTER * 100 * own.level * own.scatter * (days.max() / np.maximum(days, 1)) ** 0.25
    return PeriodBias(
        start=edges[:-1],
        end=edges[1:] - DAY,
        days=days.astype(float),
        bias=mean,
        bias_low=mean - reach,
        bias_high=mean + reach,
        baseline=0.0,
    )


def prior_trend(own: Quarters, bias: Floats, baseline: Bools) -> dict[str, Any]:
    """The slope of the bias within the baseline, in vol % a year, and its two-sided p-value.

        slope = w'bias,    w = t / Σt²,    variance = σ² w'Cw

    t is each quarter's time from their mean in years, and σ the sensor's scatter in vol %. The slope is that
    of ordinary least squares, but C allows for the station model's white, quick, slow and wandering scatter.
    """
    time, p = own.time[baseline] - own.time[baseline].mean(), PRIORS
    weights, apart = time / (time @ time), abs(time[:, None] - time)
    kind = p.roughness[1]  # a steadier site's: a trend should be told early
    covariance = p.quick**2 * np.exp(-apart / p.quick_years) + kind.slow**2 * np.exp(-apart / p.slow_years)
    covariance += p.white**2 * np.eye(len(time)) - kind.wander**2 * apart / 2
    slope = float(weights @ bias[baseline])
    error = 100 * own.level * own.scatter * np.sqrt(weights @ covariance @ weights)
    return {"prior_trend": slope, "prior_trend_p": float(2 * ndtr(-abs(slope) / error))}


def shift_range(own: Quarters, theta: Floats, shape: Floats) -> str:
    """Whether a shift shows in "wet" soil, in "dry" soil, or over the "whole" range.

    The daily bias is regressed on the shift's `shape` in time, on the wettest and on the driest third of
    days by expected water content. A side is named if its slope is over twice the other's. It is no test.
    """
    expected = own.response.expected[own.days]
    shift, bias = np.interp(in_years(own.site.dates[own.days]), own.time, shape), expected - theta[own.days]
    driest, wettest = np.quantile(expected, [1 / 3, 2 / 3])
    wet, dry = (_slope(shift[side], bias[side]) for side in (expected >= wettest, expected <= driest))
    return "wet" if wet > 2 * dry else "dry" if dry > 2 * wet else "whole"


def gain(own: Quarters, theta: Floats, event: Span) -> float:
    """The factor by which the swing from wet to dry has changed, for the same weather; 1 if it has not.

    It is the least-squares slope of the readings on the expected water content in the last LAST_DAYS after
    the event, over that slope before the event.
    """
    day, (start, stop) = own.days, np.searchsorted(own.site.dates, [event.start, event.end])
    before, last = (
        _slope(own.response.expected[part], theta[part])
        for part in (day[day < start], day[day >= min(max(stop, day[-1] - LAST_DAYS), day[-1])])
    )
    return last / max(before, 1e-6)


def _slope(x: Floats, y: Floats) -> float:
    centred = x - x.mean()
    return abs(float(centred @ y / (centred @ centred + 1e-9)))
