"""One statistical model of the sensors in a soil profile.

A sensor's quarterly residual (reading minus expected, over the mean reading) is

    r = level + Σ size·term + quick scatter + slow scatter.

Each term (see `terms`) is absent or has a normal size: a spike-and-slab prior (Mitchell and Beauchamp 1988,
doi:10.1080/01621459.1988.10478694). Neighbouring depths share much of their scatter, but no sensor's fault.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from soilresponse.inspection.breaks import STEPS, Break, Kind
from soilresponse.inspection.gauge import candidates
from soilresponse.inspection.priors import PRIORS, Priors
from soilresponse.inspection.quarters import Quarters, in_years
from soilresponse.inspection.selection import log_chance_of_none, probabilities, select, whitened, whitening
from soilresponse.inspection.terms import (
    ALL,
    FADE_CM,
    SETTLING_YEARS,
    Term,
    ramp,
    scaling,
    sensor_terms,
    shift_terms,
)
from soilresponse.records import YEAR_DAYS, Floats

Z95 = 1.96
USUAL_DEPTH_CM = 10.0  # for a sensor without a depth


class Scatter(NamedTuple):
    """The model for one roughness."""

    log_weight: float
    factor: Floats  # the Cholesky factor of the covariance
    whitened: Floats  # the terms and, last, the residuals
    gram: Floats


class Profile:
    """Arrays run over the first sensor's quarters, then the next one's."""

    def __init__(self, sensors: Sequence[Quarters], priors: Priors = PRIORS) -> None:
        self.sensors, self.priors = sensors, priors
        self.sensor = np.repeat(np.arange(len(sensors)), [len(own.time) for own in sensors])
        edges = np.searchsorted(self.sensor, np.arange(len(sensors) + 1))
        self.rows = {k: slice(*edges[k : k + 2]) for k in range(len(sensors))} | {ALL: slice(None)}
        self.time, self.wetness, self.residual = map(self._joined, ("time", "wetness", "residual"))
        depths = np.array([own.site.depth_cm for own in sensors])
        self.depth = np.nan_to_num(depths, nan=USUAL_DEPTH_CM).clip(1)
        self.fade = np.exp(-self.depth / FADE_CM)
        size = self.fade[self.sensor] * scaling(self.wetness)
        self.terms = [*sensor_terms(sensors, priors), *shift_terms(self.time, size, priors)]
        outside = self._outside_evidence()
        self.log_odds = np.array([term.log_odds for term in self.terms])
        self.kinds = np.array([term.kind for term in self.terms], object)
        self.dates = np.array([term.date for term in self.terms], "datetime64[D]")
        table = np.zeros((len(self.time), len(self.terms) + 1))
        for n, term in enumerate(self.terms):
            table[self.rows[term.sensor], n] = term.column
        self.columns, table[:, -1] = table[:, :-1], self.residual
        (quick, *slow), self.scatters = self._covariances(), []
        for share, *sizes in priors.roughness:
            factor = whitening(sum((size**2 * part for size, part in zip(sizes, slow, strict=True)), quick))
            white, weight = whitened(factor, table), np.log(share) - np.log(factor.diagonal()).sum()
            self.scatters.append(Scatter(weight, factor, white, white.T @ white + outside))

    def _joined(self, name: str) -> Floats:
        return np.concatenate([getattr(own, name) for own in self.sensors])

    def _outside_evidence(self) -> Floats:
        """Add the weather's terms. Returns what daily readings and weather add to the Gram matrix."""
        site, grams = max((own.site for own in self.sensors), key=lambda site: len(site.dates)), []
        odds = np.log(self.priors.weather_breaks_a_year)
        for found in candidates(site, self.priors):
            row = int(found.kind is Kind.PET)
            effect = np.concatenate([q.mean(q.response.sensitivity[row]) / q.level for q in self.sensors])
            grams.append(([*(len(self.terms) + np.arange(len(found.dates))), -1], found.gram))
            for date in found.dates:  # too much rain on record makes the soil look too dry
                after = ramp(self.time, in_years(date), 0.6)  # the stores take a while to show it
                # The response was fitted to both levels, so it errs on both sides of the break.
                column = -self.priors.weather_break * effect * (after - after.mean())
                self.terms.append(Term(found.kind, date, ALL, odds, column))
        outside = np.diag([*(term.precision for term in self.terms), 0])
        outside[-1, :-1] = outside[:-1, -1] = [term.score for term in self.terms]
        for at, gram in grams:
            outside[np.ix_(at, at)] += gram
        return outside

    def _covariances(self) -> tuple[Floats, ...]:
        """Of the quick scatter, with each sensor's free level, and of the three parts of a `Roughness`."""
        p, k, years = self.priors, self.sensor, self._joined("number") / 4
        size = np.array([own.scatter for own in self.sensors])[k]
        today, dry = size * self._joined("spread"), size * self._joined("dryness")
        full = np.concatenate([own.counts / np.median(own.counts) for own in self.sensors]).clip(max=1)
        apart, same = abs(years[:, None] - years), k[:, None] == k
        between = abs(np.log(self.depth[:, None] / self.depth))
        quick = np.outer(today, today) * p.quick**2 * np.exp(-apart / p.quick_years)
        quick = (quick + p.drought**2 * np.outer(dry, dry)) * np.exp(-between / p.quick_reach)[k][:, k]
        elapsed = np.minimum(years[:, None], years) - years.min()
        slope = (0.01 + p.gain**2 * elapsed) * np.outer(self.wetness, self.wetness)
        quick += np.diag((p.white * today) ** 2 / full) + same * (1 + slope)
        size = size * (self.depth[k] / USUAL_DEPTH_CM) ** p.deeper
        shared, both = np.exp(-between / p.slow_reach)[k][:, k], np.outer(size, size)
        slow = np.exp(-apart / p.slow_years) * shared
        wander = same * elapsed
        yearly = (years[:, None] // 1 == years // 1) * shared
        return quick, both * slow, both * wander, both * yearly

    @cached_property
    def _fits(self) -> tuple[Floats, Floats]:
        """For each roughness: the log evidence, and what `select` says of the terms."""
        fits = [select(one.gram, np.arange(len(self.terms)), self.log_odds) for one in self.scatters]
        evidence, found = map(np.array, zip(*fits, strict=True))
        return evidence + [one.log_weight for one in self.scatters], found

    @property
    def log_evidence(self) -> float:
        """The log-likelihood of the priors, up to a constant."""
        return float(np.logaddexp.reduce(self._fits[0])) + log_chance_of_none(self.log_odds)

    @cached_property
    def posterior(self) -> Floats:
        """Each term's probability, and its size and variance if it is there. No event is assumed."""
        weights, (probability, size, variance) = (
            probabilities(self._fits[0]),
            self._fits[1].transpose(1, 0, 2),
        )
        given = weights[:, None] * probability + 1e-300
        total = given.sum(axis=0)
        mean = (given * size).sum(axis=0) / total
        return np.array([total, mean, (given * (variance + (size - mean) ** 2)).sum(axis=0) / total])

    def as_break(self, k: int, n: int | np.integer, probability: float, size: float, error: float) -> Break:
        """Term n as sensor k shows it: its mean in the two years of its full effect, in vol %."""
        term, own = self.terms[n], self.sensors[k]
        column = self.columns[self.rows[k], n]
        if term.kind in STEPS:
            reach = self.priors.jump
        else:
            reach = (
                column.max() if term.kind is Kind.SETTLING else column[own.time > own.time[-1] - 1.9].mean()
            )
            reach -= column[:4].mean() if term.kind in (Kind.RAIN, Kind.PET) else 0
        size, error = 100 * own.level * reach * size, 100 * own.level * abs(reach) * Z95 * error
        return Break(term.date, term.kind, size, size - error, size + error, min(probability, 1.0))

    def breaks(self, k: int, least_probability: float = 0.5) -> list[Break]:
        """The breaks of sensor k that are more probable than this, by date. A shift of the soil is none."""
        (probability, size, variance), own = self.posterior, self.sensors[k]
        first, last = own.site.dates[own.days[[0, -1]]]
        found: dict[tuple[np.datetime64, Kind], Break] = {}
        for n in np.flatnonzero(probability > least_probability):
            term = self.terms[n]
            if term.sensor in (k, ALL) and term.kind is not Kind.SHIFT and first <= term.date <= last:
                one = self.as_break(k, n, probability[n], size[n], np.sqrt(variance[n]))
                unsized = Break(term.date, term.kind)  # management has several terms
                found[term.date, term.kind] = unsized if term.kind is Kind.MANAGED else one
        return [found[key] for key in sorted(found)]

    def homogenised(self, k: int, left_in: Sequence[np.datetime64] = ()) -> Floats:
        """Sensor k's readings without its probable jumps and settling, and their 95 % interval, as rows.

        They are on the scale of the latest sensor. The interval also allows for the less probable jumps.
        Breaks on the dates `left_in` are not taken out.
        """
        own = self.sensors[k]
        (probability, size, variance), days = self.posterior, len(own.site.dates)
        counted = size * ((probability > 0.5) & ~np.isin(self.dates, np.array(left_in, "datetime64[D]")))
        unsure = probability * variance + np.minimum(probability, 1 - probability) * size**2
        steps, added, doubt = np.zeros((2, days + 1)), np.zeros(days), np.zeros(days)
        for n in np.flatnonzero(probability > 0.01):
            term, day = self.terms[n], np.searchsorted(own.site.dates, self.dates[n])
            if term.sensor in (k, ALL) and term.kind in STEPS:
                steps[:, day] += counted[n], unsure[n]
            elif term.sensor == k and term.kind is Kind.SETTLING:  # its column starts in mid-quarter
                since = np.maximum(np.arange(days - day) / YEAR_DAYS - 0.125, 0)
                shape = self.priors.settling * np.exp(-since / SETTLING_YEARS)
                added[day:] += shape * counted[n]
                doubt[day:] += shape**2 * unsure[n]
        later = np.cumsum(steps[:, :0:-1], axis=1)[:, ::-1]  # the steps after each day
        jump = self.priors.jump * scaling(own.response.expected / own.level - 1)
        theta = own.site.theta - own.level * (added - jump * later[0])
        reach = Z95 * own.level * np.sqrt(np.maximum(doubt + jump**2 * later[1], 0))
        return np.array([theta, theta - reach, theta + reach]).clip(0, 1)
