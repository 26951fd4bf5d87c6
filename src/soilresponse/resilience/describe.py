"""What a reader wants to know beside the state: yearly bias, earlier trend, onset, recovery and range."""

from dataclasses import replace
from statistics import median
from typing import Any

import numpy as np
from scipy.special import stdtr

from soilresponse.periods import Span, split
from soilresponse.records import YEAR_DAYS, Bools, Floats, Site
from soilresponse.resilience.bias import Quarters, as_date, in_years
from soilresponse.resilience.evidence import Z95, Evidence
from soilresponse.resilience.verdict import PeriodBias
from soilresponse.response.model import Response

# By judgement:
FULL_YEAR = 0.4  # a year is scored with this share of the usual days, in all but one of the usual quarters
RISES = (
    (0.2, 0.35),
    (0.7, 0.4),
    (2.0, 0.12),
    (4.0, 0.08),
    (10.0, 0.05),
)  # years to build up, and prior share
NEAR_YEARS = 12  # further from the event, onsets are tried a year apart
SURE = 0.8  # probability at which the onset is said to fit the event, or not to
LAST_DAYS = 3 * 365  # fewer years differ too much among themselves to show a change of range
FITS_YEARS = (0.25, 0.5)  # an onset fits from this long before the event to this long after it


def yearly_bias(site: Site, quarters: Quarters, first_month: int, level: float) -> PeriodBias:
    """Each year's mean of its quarters above `level`, without a band."""
    edges = split(site.dates[[0, -1]], first_month)[1][quarters.year[0] : quarters.year[-1] + 2]
    year = quarters.year - quarters.year[0]
    count, days, total = (np.bincount(year, values) for values in (None, quarters.days, quarters.bias))
    usual_count, usual_days = (median(values[count > 0].tolist()) for values in (count, days))
    full = (count >= max(usual_count - 1, min(usual_count, 2))) & (days >= FULL_YEAR * usual_days)
    bias, no_band = np.where(full, total / np.maximum(count, 1) - level, np.nan), np.full(len(days), np.nan)
    return PeriodBias(
        start=edges[:-1],
        end=edges[1:] - 1,
        days=days.astype(float),
        bias=bias,
        bias_low=no_band,
        bias_high=no_band,
        baseline=0.0,
    )


def with_band(periods: PeriodBias, evidence: Evidence) -> PeriodBias:
    """The 95 % band of a typical year's mean bias, wider for a year with fewer days."""
    error = np.sqrt(evidence.covariance[evidence.quarters.year[:, None] == evidence.quarters.year].mean())
    reach = Z95 * error * (periods.days.max() / np.maximum(periods.days, 1)) ** 0.25
    return replace(periods, bias_low=periods.bias - reach, bias_high=periods.bias + reach)


def prior_trend(evidence: Evidence, baseline: Bools) -> dict[str, Any]:
    """The slope of the bias within the baseline, in vol % a year, and its p-value."""
    quarters = evidence.quarters
    time = quarters.time[baseline] - quarters.time[baseline].mean()
    weights = time / (time @ time)
    slope = float(weights @ quarters.bias[baseline])
    error = np.sqrt(weights @ evidence.covariance[np.ix_(baseline, baseline)] @ weights)
    return {"prior_trend": slope, "prior_trend_p": float(2 * stdtr(len(baseline) - 3, -abs(slope) / error))}


def timing(evidence: Evidence, event: Span, *, passing: bool) -> tuple[dict[str, Any], Floats]:
    """When a lasting or `passing` shift began and ended, and its shape over the quarters.

    Onsets are tried throughout the record; those that fit the event get half of the prior.
    """
    quarters, tried = evidence.quarters, evidence.shapes
    weights = evidence.weights * (np.isfinite(tried.life) == passing)
    time, (rise, share) = quarters.time, np.array(RISES).T
    months = np.arange(time[0], time[-1] - 0.5, 1 / 12)
    months = months[
        (np.abs(months - in_years(event.start)) < NEAR_YEARS) | (np.arange(len(months)) % 12 == 0)
    ]
    remaining = tried.remaining(time)[:, np.argmax(weights)]
    shapes = ((time - months[:, None, None]) / rise[:, None]).clip(0, 1) * remaining  # (month, rise, quarter)
    inverse = np.linalg.inv(evidence.covariance)
    inverse -= np.outer(inverse.sum(axis=0), inverse.sum(axis=0)) / inverse.sum()  # the level is free
    weighted = np.tensordot(shapes, inverse, 1)
    explained = (weighted @ quarters.bias) ** 2 / ((weighted * shapes).sum(axis=-1) + 1e-9)
    fits = (months >= in_years(event.start) - FITS_YEARS[0]) & (months <= in_years(event.end) + FITS_YEARS[1])
    chance = (
        np.exp((explained - explained.max()) / 2) * share / np.where(fits, fits.sum(), (~fits).sum())[:, None]
    )
    fitting = chance[fits].sum() / chance.sum()
    month = np.argmax(chance.sum(axis=1) * (fits == (fitting > 0.5)))
    back = np.average((tried.onset + tried.life)[weights > 0], weights=weights[weights > 0])
    return {
        "onset": as_date(months[month]),
        "onset_fits_event": "yes" if fitting > SURE else "no" if fitting < 1 - SURE else "unclear",
        "recovery_years": float(back - months[month]) if np.isfinite(back) else np.nan,
    }, shapes[month, np.argmax(chance[month])]


def shift_range(site: Site, response: Response, days: Bools, time: Floats, shape: Floats) -> str:
    """Whether a shift with this `shape` shows on the wettest third of days, the driest, or throughout."""
    expected, bias = response.expected[days], response.expected[days] - site.theta[days]
    shift = np.interp(in_years(site.dates[0]) + np.flatnonzero(days) / YEAR_DAYS, time, shape)
    driest, wettest = np.quantile(expected, [1 / 3, 2 / 3])
    wet, dry = (_slope(shift[side], bias[side]) for side in (expected >= wettest, expected <= driest))
    return "wet" if wet > 2 * dry else "dry" if dry > 2 * wet else "whole"


def gain(site: Site, response: Response, days: Bools, event: Span) -> float:
    """The slope of the readings on the expected water content: the last years' over the baseline's."""
    day = np.flatnonzero(days)
    start, stop = np.searchsorted(site.dates, [event.start, event.end])
    before, last = (
        _slope(response.expected[part], site.theta[part])
        for part in (day[day < start], day[day >= min(max(stop, day[-1] - LAST_DAYS), day[-1])])
    )
    return last / max(before, 1e-6)


def _slope(x: Floats, y: Floats) -> float:
    centred = x - x.mean()
    return abs(float(centred @ y / (centred @ centred + 1e-9)))
