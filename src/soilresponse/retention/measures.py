"""Water content at equal suction, compared between sets of days and averaged over a range.

These are regressions on the readings themselves, so they hold where a van Genuchten curve fits badly.
Days of one dry spell are much alike, so intervals come from leaving out whole blocks of days.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched, pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import stdtrit

from soilresponse.errors import SiteDeclined
from soilresponse.periods import Span, first_month, split
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import DAY, Bools, Dates, Floats, Site

LEAST_KPA = 0.1  # 1 cm of water, pF 0: wetter readings are put here, so that they have a logarithm
WETTING, DRYING = -1.0, 1.0


@dataclass(frozen=True, eq=False)
class Pairs:
    """`branch` is WETTING, DRYING, or 0 where the two sensors do not agree on a direction."""

    site: Site
    dates: Dates
    theta: Floats
    suction_kpa: Floats
    branch: Floats

    @classmethod
    def of(cls, site: Site) -> Self:
        both = np.isfinite(site.theta) & np.isfinite(site.suction_kpa)
        # From the day before to the day after, so that a day's own noise does not choose its branch.
        theta, suction, branch = site.theta, site.suction_kpa, np.zeros(len(both))
        gain, pull = theta[2:] - theta[:-2], suction[2:] - suction[:-2]
        branch[1:-1] = np.select([(gain > 0) & (pull < 0), (gain <= 0) & (pull > 0)], [WETTING, DRYING])
        return cls(site, site.dates[both], theta[both], np.maximum(suction[both], LEAST_KPA), branch[both])

    def __len__(self) -> int:
        return len(self.dates)

    def __getitem__(self, days: Bools) -> Self:
        return type(self)(
            self.site, self.dates[days], self.theta[days], self.suction_kpa[days], self.branch[days]
        )

    @property
    def pf(self) -> Floats:
        """The logarithm of suction in cm of water."""
        return np.log10(self.suction_kpa / LEAST_KPA)

    def of_one_sensor(self) -> Self:
        """The longest run of days that no replacement cuts."""
        sensor = np.searchsorted(np.sort(np.array(self.site.replaced, "datetime64[D]")), self.dates, "right")
        return self[sensor == np.bincount(sensor, minlength=1).argmax()]

    def in_summer(self) -> Bools:
        """April to September, or the other half of the year south of the equator."""
        month = self.dates.astype("datetime64[M]").astype(np.int64) % 12 + 1
        return ((month >= 4) & (month <= 9)) != (self.site.lat < 0)

    def years(self) -> dict[str, Span]:
        """The years with readings, by name: 2016, or 2016/17 south of the equator."""
        if not len(self):
            return {}
        month = first_month(None, self.site.lat)
        number, edges = split(self.dates, month)
        spans = (Span(edges[year], edges[year + 1] - DAY) for year in np.unique(number))
        return {str(span.start)[:4] + f"/{str(span.end)[2:4]}" * (month > 1): span for span in spans}


# Judgement.
PF_RANGE = (2.0, 2.7)  # 10 to 50 kPa, which both tensiometers and dielectric sensors measure
MARGIN_PF = 0.2  # days this far outside the range help to fix its ends
SLACK_PF = 0.1  # the readings may stop this short of an end
REACH_DAYS = 3  # the data reach a suction if this many days lie on either side of it
FEWEST_DAYS = 15
FEWEST_BLOCKS = 3
BLOCK_DAYS = 60  # left out together when levels are compared
KNOTS = 6  # of the broken line that stands for the curve


class Estimate(NamedTuple):
    """A value with its 95 % interval."""

    value: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, variance: float, freedom: float, together: int = 1) -> Estimate:
        """Student's interval, widened to hold for `together` values at once (Bonferroni)."""
        half = float(stdtrit(freedom, 1 - 0.025 / together) * np.sqrt(variance))
        return cls(float(value), float(value) - half, float(value) + half)


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def reaches(pairs: Pairs, suction_kpa: float) -> bool:
    """Whether the curve is measured at this suction, and not extrapolated to it."""
    wetter, drier = pairs.suction_kpa <= suction_kpa, pairs.suction_kpa >= suction_kpa
    return bool(min(wetter.sum(), drier.sum()) >= REACH_DAYS)


def integral_mean(pairs: Pairs, pf_range: tuple[float, float] = PF_RANGE) -> Estimate:
    """The curve's mean water content in m³/m³ over a range of pF, with its 95 % interval.

        mean = ∫ θ(pF) dpF / (high - low),    pF = log10(suction in cm of water)

    θ(pF) is a least-squares parabola, or a cubic for a range over one unit. The mean is unknown unless
    15 days lie in or near the range, and the readings come within 0.1 of both ends. The definition is ours.
    """
    low, high = pf_range
    near = pairs[(pairs.pf >= low - MARGIN_PF) & (pairs.pf <= high + MARGIN_PF)]
    ends = np.clip([low + SLACK_PF, high - SLACK_PF], low, high)
    if len(near) < FEWEST_DAYS or not all(reaches(pairs, LEAST_KPA * 10**pf) for pf in ends):
        return UNKNOWN
    # Legendre polynomials but the first average zero over the range, so its coefficient is the mean.
    design = legvander((2 * near.pf - low - high) / (high - low), 2 if high - low <= 1 else 3)
    return _estimate(*_jackknife(near, design, block_days=30), weights=np.array([1.0]))


def gap(pairs: Pairs, upper: Bools, lower: Bools) -> Estimate:
    """How much more water the `upper` days hold than the `lower` ones at the same suction, in vol %."""
    try:
        shared = shared_range(pairs, upper, lower)
    except SiteDeclined:
        return UNKNOWN
    return _estimate(*offsets(pairs, [upper & shared, lower & shared]), weights=np.array([1.0, -1.0]))


def shared_range(pairs: Pairs, first: Bools, second: Bools) -> Bools:
    """The days with a suction that both sets of days reach."""
    if min(first.sum(), second.sum()) < FEWEST_DAYS:
        text = "one of the two periods has too few days with both water content and suction"
        raise SiteDeclined(Reason(Doubt.FEW_READINGS, text))
    ends = np.array([np.percentile(pairs.suction_kpa[days], [1, 99]) for days in (first, second)])
    shared = (pairs.suction_kpa >= ends[:, 0].max()) & (pairs.suction_kpa <= ends[:, 1].min())
    if min((first & shared).sum(), (second & shared).sum()) < FEWEST_DAYS:
        text = "the two periods have too few days at the same suction"
        raise SiteDeclined(Reason(Doubt.NOT_COMPARABLE, text))
    return shared


def offsets(pairs: Pairs, groups: Sequence[Bools], *others: Floats) -> tuple[Floats, Floats]:
    """Each group of days' level a on one shared curve, in vol %; and the same without each block of days.

        θ = a(group) + f(pF) + Σ b · other

    by least squares. f is a broken line with six knots at even percentiles of pF. Only differences between
    levels mean something, and only where the groups share a range of suction.
    """
    used = np.any(groups, axis=0)
    pf = pairs.pf[used]
    knots = np.unique(np.percentile(pf, np.linspace(0, 100, KNOTS)))
    curve = [np.interp(pf, knots, peak) for peak in np.eye(len(knots))[1:]]
    design = np.column_stack([*(days[used] for days in (*groups, *others)), *curve]).astype(float)
    levels, replicates = _jackknife(pairs[used], design, block_days=BLOCK_DAYS)
    return 100 * levels[: len(groups)], 100 * replicates[:, : len(groups)]


def jackknife_variance(replicates: Floats) -> float:
    """The variance of a value, from what it becomes as each of n blocks is left out.

        variance = (n - 1) / n · Σ (replicate - their mean)²

    It holds if the blocks are independent of each other.
    """
    return float((len(replicates) - 1) * replicates.var())


def _jackknife(pairs: Pairs, design: Floats, *, block_days: int) -> tuple[Floats, Floats]:
    """The coefficients of water content on the design, and the same without each block of days."""
    starts = np.flatnonzero(np.diff(pairs.dates.astype(np.int64) // block_days)) + 1
    table = np.column_stack([design, pairs.theta])
    gram = design.T @ design + 1e-9 * np.eye(design.shape[1])
    whole, changes = np.linalg.solve(gram, design.T @ pairs.theta), []
    for blocks in batched(pairwise([0, *starts, len(table)]), 32, strict=False):  # to save memory
        products = np.array([table[a:b].T @ table[a:b] for a, b in blocks])
        grams, moments = products[:, :-1, :-1], products[:, :-1, -1]
        # As changes, so that a coefficient which only one block knows stays where it is without that block.
        misfit = grams @ whole - moments + 1e-9 * whole
        changes.append(np.linalg.solve(gram - grams, misfit[..., None])[..., 0])
    return whole, whole + np.concatenate(changes)


def _estimate(coefficients: Floats, replicates: Floats, *, weights: Floats) -> Estimate:
    value = float(coefficients[: len(weights)] @ weights)
    if len(replicates) < FEWEST_BLOCKS:
        return Estimate(value, np.nan, np.nan)
    return Estimate.around(
        value, jackknife_variance(replicates[:, : len(weights)] @ weights), len(replicates) - 1
    )
