"""The default model's predictors: how dry the soil is for this site, and how it got there.

Nothing here looks ahead. Water content is scaled by the record so far, against the weather so far, so
that a record which has only seen a winter does not take its driest day for a drought.

Model files find a coefficient by its predictor's name, so one that changes its meaning needs a new name.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from soilresponse.compiled import kernel
from soilresponse.inspection.steps import LEAST_STEP, USUAL_STEPS, usual_step
from soilresponse.physics.seasons import harmonics, year_fraction
from soilresponse.physics.stores import bucket_deficit, exponential_mean
from soilresponse.records import Bools, Floats, Site

# Judgement, checked with benchmarks/suction_accuracy.py. So are the numbers in `features`: time constants in
# days, and factors that bring each predictor to order one.
SCALE_DAYS = 365.0  # time constant of a site's scaling, in readings; it lets that follow a drifting sensor
BUCKETS_MM = (15.0, 50.0, 150.0)  # topsoil, root zone and subsoil
USUAL_SPAN = 0.4  # share of its mean water content that a soil loses as the 50 mm store empties
INTERCEPTION_MM = 1.0  # a day
WET_DEFICIT = 0.1  # below about this share of the store, the soil is taken to be at field capacity
DRYING = 0.3  # of the predictor "below the week's mean": about 3 % of the span
SOAKED = 0.05  # share of the 150 mm store: with less missing, the weather alone says that the soil is wet
LAG_DAYS = 5.0  # time constant with which half of each predictor reaches the suction
KNOTS = (-0.2, 0.15, 0.35, 0.6, 0.8)  # of a site's own piecewise linear curve, from wettest (0) to driest (1)
MAIN_PREDICTORS = ("constant", "drawdown", "demand since a wetting", "recent demand")  # of that curve
MINOR_SCALE = 0.5  # of the others there, so that only many readings bring them in


@dataclass(frozen=True, eq=False)
class Features:
    """On the site's days. Days without water content carry on from the last that had it."""

    predictors: dict[str, Floats]  # each of order one
    moments: Floats  # the whole record's scaling, for a model to remember the site by
    wet_theta: Floats  # water content in wet weather, so far
    span: Floats  # the water content that is lost as the store empties, so far
    coupling: Floats  # its correlation with the store, so far
    deficit: Floats  # the store's empty share
    soaked: Bools  # whether the weather has filled even a deep store

    @property
    def drying(self) -> Bools:
        """Whether the soil is on its way down. After a wetting, suction is far less certain."""
        return self.predictors["below the week's mean"] > DRYING

    @property
    def since_wetting(self) -> Floats:
        """From 0 just after the water content rose, to 1 after some 100 mm of PET without a rise."""
        return _lagged(self.predictors["demand since any rise"]) / 3

    def shared(self) -> Floats:
        """On (day, predictor), for the regression that all sites share."""
        return np.array([_lagged(values) for values in self.predictors.values()]).T

    def own(self, theta: Floats, driest: float, wettest: float) -> Floats:
        """On (day, predictor), for a site's own curve."""
        return np.column_stack([*self.own_predictors(theta, driest, wettest).values()])

    def own_predictors(self, theta: Floats, driest: float, wettest: float) -> dict[str, Floats]:
        """The shared ones, and dryness on the site's fixed scale, from wettest (0) to driest (1)."""
        dryness = ((wettest - carried(theta)) / (wettest - driest)).clip(-0.2, 1.2)
        # A probe drifts, which shows in the wet and dry levels of the last year.
        year, seen = pd.Series(dryness).rolling(365, min_periods=1), np.arange(len(theta)).clip(max=365) / 365
        wet_level = 0.05 + seen * (year.quantile(0.1).to_numpy() - 0.05)
        dry_level = 1 + seen * (year.quantile(0.97).to_numpy() - 1)
        in_year = ((dryness - wet_level) / (dry_level - wet_level).clip(0.3)).clip(-0.2, 1.2)
        own = {k: v * (1 if k in MAIN_PREDICTORS else MINOR_SCALE) for k, v in self.predictors.items()}
        own |= {f"own dryness above {knot}": 3 * (dryness - knot).clip(0) for knot in KNOTS}
        own["own dryness within the year"] = 3 * in_year
        own |= {"wet level of the year": 4.5 * wet_level, "dry level of the year": 4.5 * (dry_level - 1)}
        return {name: _lagged(values) for name, values in own.items()} | {"own dryness": 3 * dryness}


def _lagged(values: Floats) -> Floats:
    """Suction lags behind its causes."""
    return (values + exponential_mean(values, LAG_DAYS)) / 2


@cache
def predictor_names() -> dict[str, list[str]]:
    """The columns of `Features.shared` and `Features.own`."""
    seen = features(day := Site.of("", ["2000-01-01"], theta=[0.3]))
    return {"shared": list(seen.predictors), "own": list(seen.own_predictors(day.theta, 0, 1))}


def features(site: Site, moments: Floats | None = None) -> Features:
    """The predictors, each without unit, from daily water content θ and from rain and PET in mm.

    The main one scales θ against D, the empty share of a 50 mm store that rain fills and PET empties:

        dryness = mean(D) + (mean(θ) - θ) / span,    span = sd(θ) / sd(D)

    Means and standard deviations are exponential, over 365 readings. So the probe's gain and offset drop out
    once the weather has varied; until then the span is near 0.4 mean(θ). With `moments`, the scaling starts
    from those and not afresh. The site needs some water content. The predictors are this project's own.
    """
    theta = carried(site.theta)
    rain, throughfall, pet = forcing(site)
    topsoil, deficit, subsoil = (bucket_deficit(throughfall, pet, mm, 0.0, True) / mm for mm in BUCKETS_MM)

    read, known = np.isfinite(site.theta), moments is not None
    wet = np.exp(-deficit / WET_DEFICIT)
    terms = np.array(
        [theta, theta**2, deficit, deficit**2, theta * deficit, wet, wet * theta, wet * theta**2]
    )
    means = _exponential_moments(terms, read, np.zeros(len(terms)) if moments is None else moments, known)
    mean, square, mean_deficit, square_deficit, product, wet_share, wet_sum, wet_square = means

    # Until the weather has varied, the usual span stands in for the site's own.
    prior, usual = 0.003 + 2 / (np.cumsum(read) + 2 * SCALE_DAYS * known + 100), USUAL_SPAN * mean + 1e-3
    deficit_variance = (square_deficit - mean_deficit**2).clip(0) + prior
    span = np.sqrt(((square - mean**2).clip(0) + prior * usual**2) / deficit_variance)
    slope = ((mean * mean_deficit - product + prior * usual) / deficit_variance).clip(span / 4)
    wet_theta = (wet_sum + 1e-3 * mean) / (wet_share + 1e-3)
    wet_variance = (wet_square - 2 * wet_sum * wet_theta + wet_share * wet_theta**2) / (wet_share + 1e-3)
    wet_spread = 2 * np.sqrt(wet_variance.clip(0)) + 0.06 * span

    dryness = (mean_deficit + (mean - theta) / span).clip(-1, 2)
    below_wet = ((wet_theta - theta) / span).clip(-1, 2)
    change = np.diff(theta, prepend=theta[0]) / span
    rise, fall = change.clip(0), (-change).clip(0)
    drawdown = np.tanh(3 * _since_wetting(fall, rise, 8.0))
    winter, spring = harmonics(year_fraction(site.dates))
    predictors = {
        "constant": np.ones(len(theta)),
        "dryness": 3 * dryness,
        "dryness by regression": 2 * (mean_deficit + (mean - theta) / slope).clip(-1, 2),
        "below the wet level": np.arcsinh(4 * below_wet),
        "below the wet level, in its spreads": np.arcsinh((wet_theta - theta) / wet_spread),
        "dryness of the season": 3 * np.tanh(exponential_mean(dryness, 100.0)),
        "hysteresis branch": (_play_operator(theta, 0.15 * span) - theta) / (0.15 * span),
        "direction": (_play_operator(theta, 0.04 * span) - theta) / (0.04 * span),
        "days since a rise": 3 * np.tanh(_since_wetting(np.ones(len(theta)), rise, 20.0) / 30),
        "change": np.arcsinh(30 * change) / 2,
        "below the week's mean": np.arcsinh(20 * (exponential_mean(theta, 7.0) - theta) / span) / 2,
        "drawdown": 3 * drawdown,
        "drawdown by roots": 3 * np.tanh(3 * _since_wetting(fall * topsoil, rise, 20.0)),
        "drawdown when dry": 3 * drawdown * below_wet,
        "demand since a wetting": 3 * np.tanh(_since_wetting(pet, rise, 8.0) / 60),
        "demand since any rise": 3 * np.tanh(_since_wetting(pet, rise, 30.0) / 60),
        "demand on dry soil": 3 * np.tanh(_since_wetting(pet * below_wet.clip(0), rise, 2.5) / 20),
        "loss per demand": np.arcsinh(200 * exponential_mean(fall, 3.0) / (exponential_mean(pet, 3.0) + 0.3)),
        "topsoil deficit": 3 * topsoil,
        "deficit": 4 * deficit,
        "subsoil deficit": 4 * subsoil,
        "days since rain": 3 * np.tanh(_since_wetting(np.ones(len(rain)), throughfall, 0.05) / 20),
        "rain": np.sqrt(rain) / 1.5,
        "recent rain": np.sqrt(exponential_mean(rain, 3.0)),
        "recent demand": exponential_mean(pet, 5.0) / 1.5,
        "demand of the month": exponential_mean(pet, 30.0) / 1.5,
        "winter": winter,
        "dryness in spring": 3 * dryness * spring,
        "dryness in winter": 3 * dryness * winter,
        "deficit in winter": 4 * deficit * winter,
    }
    return Features(
        predictors, terms[:, read].mean(axis=1), wet_theta, span, slope / span, deficit, subsoil < SOAKED
    )


def forcing(site: Site) -> tuple[Floats, Floats, Floats]:
    """Rain, what interception leaves of it, and PET. Unknown rain equals PET, so the stores hardly change."""
    pet = carried(site.pet_mm, before=0.0).clip(0)
    rain = np.where(np.isfinite(site.precip_mm), site.precip_mm, pet)
    return rain, (rain - INTERCEPTION_MM).clip(0), pet


def carried(values: Floats, before: float | None = None) -> Floats:
    """Each gap filled with the last value; the days before the first get `before`, or else the first.

    >>> carried(np.array([np.nan, 1.0, np.nan, 2.0]))
    array([1., 1., 1., 2.])
    """
    known = np.isfinite(values)
    first = values[known.argmax()] if before is None else before
    return np.append(first, values[known])[np.cumsum(known)]


@kernel
def _exponential_moments(terms: Floats, read: Bools, start: Floats, known: bool) -> Floats:
    """Exponential means on (term, day) over the days with a reading, normalised by their weight so far."""
    means = np.empty(terms.shape)
    for term in range(len(terms)):
        mean, weight = start[term], SCALE_DAYS if known else 0.0
        for day in range(len(read)):
            if read[day]:
                weight += 1 - weight / SCALE_DAYS
                mean += (terms[term, day] - mean) / weight
            means[term, day] = mean if weight else terms[term, day]
    return means


@kernel
def _since_wetting(values: Floats, rise: Floats, sensitivity: float) -> Floats:
    """S(t) = (S(t-1) + x(t)) exp(-sensitivity rise(t)): a sum that each wetting partly resets."""
    sums, total = np.empty(len(values)), 0.0
    for day in range(len(values)):
        total += values[day]
        if rise[day] > 0:
            total *= np.exp(-sensitivity * rise[day])
        sums[day] = total
    return sums


@kernel
def _play_operator(theta: Floats, half_width: Floats) -> Floats:
    """Hysteresis: y(t) = y(t-1), kept within theta(t) ± half_width. Above theta when drying, else below."""
    levels, level = np.empty(len(theta)), theta[0]
    for day in range(len(theta)):
        level = min(max(level, theta[day] - half_width[day]), theta[day] + half_width[day])
        levels[day] = level
    return levels


# Faulty probes. Judgement, checked with `benchmarks/suction_accuracy.py DATA faults`.
SETTLED_READINGS = 60  # before these, the span is hardly known
IGNORED_MM = 10.0  # rain that moves the last digit of nearly any working probe
DOUBT_DAYS = 365  # after this, the site's scaling has followed the probe to its new level


def ignores_rain(site: Site) -> Bools:
    """Days on which the reading has not changed at all since a good rain: the probe may be stuck."""
    day, rain = np.arange(len(site.dates)), np.nancumsum(site.precip_mm)
    changed = np.maximum.accumulate(np.where(np.diff(carried(site.theta), prepend=np.nan) != 0, day, 0))
    return rain - rain[changed] > IGNORED_MM


def unexplained_loss(site: Site, seen: Features) -> Floats:
    """On each day, the water content in m³/m³ lost in falls that the weather does not explain: a moved probe.

        fall = min(θ before, the wet level) - θ after,    explained = span · the rise of the deficit D

    A fall from one reading to the next, across any gap, counts if it exceeds the explained one by more than
    the probe's usual steps. It does so until the probe reads its old wet level again, or for a year.
    """
    read = np.flatnonzero(np.isfinite(site.theta))[SETTLED_READINGS:]
    before, after = read[:-1], read[1:]
    wet = seen.wet_theta[before]
    falls = np.minimum(site.theta[before], wet) - site.theta[after]  # above the wet level, it may just drain
    dried = seen.span[before] * (seen.deficit[after] - seen.deficit[before]).clip(0)
    least = np.maximum(LEAST_STEP, USUAL_STEPS * usual_step(site.theta)[after])
    lost = np.zeros(len(site.dates))
    for step in np.flatnonzero(falls - dried > least):
        days = slice(after[step], after[step] + DOUBT_DAYS)
        lost[days] += falls[step] * (np.cumsum(site.theta[days] >= wet[step]) == 0)
    return lost
