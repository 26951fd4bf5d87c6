"""Whether a retention curve has moved: the one sign that the soil changed, and not just its plants."""

from dataclasses import dataclass

import numpy as np

from soilresponse.errors import SiteDeclined
from soilresponse.periods import Span
from soilresponse.reasons import Doubt, Reason, sentences
from soilresponse.records import Bools, Floats, Site
from soilresponse.retention.measures import Estimate, Pairs, jackknife_variance, offsets, shared_range

# Judgement, checked with benchmarks/retention.py.
FEWEST_YEAR_DAYS = 60  # a year with fewer shows one season, not the curve
FEWEST_YEARS = 3  # for a spread
ASSUMED_YEARS = 4  # the scatter within years weighs as this many years, beside the scatter between them


@dataclass(frozen=True)
class CurveShift:
    """In vol % with a 95 % interval; positive when the soil holds less water at the same suction."""

    shift: float = np.nan
    low: float = np.nan
    high: float = np.nan
    obstacle: tuple[Reason, ...] = ()  # why there is no value

    def sentence(self, bias: float) -> str:
        """Whether the curve moved the way that the bias did (vol %, positive when drier; NaN for none)."""
        if self.obstacle:
            return f"The retention curves cannot be compared: {sentences(self.obstacle)}."
        measured = f"{self.shift:+z.1f} vol %, 95 % interval {self.low:+z.1f} to {self.high:+z.1f}"
        if self.low <= 0 <= self.high:
            text = f"The retention curve did not clearly move ({measured})"
            if np.isnan(bias) or bias == 0:
                return f"{text}."
            if self.low <= bias <= self.high:
                return f"{text}, but a shift like that of the bias ({bias:+z.1f}) cannot be ruled out."
            return f"{text}, so look to plants and water supply for the bias ({bias:+z.1f})."
        text = f"The soil holds {'less' if self.shift > 0 else 'more'} water at the same suction ({measured})"
        if np.isnan(bias) or bias == 0:
            return f"{text}."
        if self.shift * bias < 0:
            return f"{text}: the curve moved against the bias ({bias:+z.1f}), and does not explain it."
        return (
            f"{text}: the curve moved the way the bias ({bias:+z.1f}) did, "
            "which points to the soil itself or to a drifting sensor."
        )


def curve_shift(pairs: Pairs, baseline: Span, later: Span) -> CurveShift:
    """The shift from one period to the other, over the suctions that both reach. Never raises."""
    pairs = pairs[baseline.holds(pairs.dates) | later.holds(pairs.dates)]
    before, after = baseline.holds(pairs.dates), later.holds(pairs.dates)
    try:
        if (before & after).any():
            raise SiteDeclined(Reason(Doubt.NOT_COMPARABLE, "the two periods overlap"))
        if replaced := [day for day in pairs.site.replaced if 0 < (pairs.dates < day).sum() < len(pairs)]:
            raise SiteDeclined(Reason(Doubt.BREAK, "a sensor was replaced on {day}", day=replaced[0]))
        shared = shared_range(pairs, before, after)
        early, late = _years(pairs, before & shared), _years(pairs, after & shared)
        if not (early and late):
            text = "each period needs {days} days at suctions that both reach"
            raise SiteDeclined(Reason(Doubt.FEW_READINGS, text, days=FEWEST_YEAR_DAYS))
    except SiteDeclined as declined:
        return CurveShift(obstacle=declined.reasons)
    levels, replicates = _levels(pairs, early + late)
    weights = np.repeat([1 / len(early), -1 / len(late)], [len(early), len(late)])
    within = jackknife_variance(replicates @ weights)
    scatter = sum(len(part) * part.var() for part in np.split(levels, [len(early)])) * (weights @ weights)
    freedom = ASSUMED_YEARS + len(levels) - 2
    variance = max((ASSUMED_YEARS * within + scatter) / freedom, within)
    estimates = [Estimate.around(levels @ weights, variance, freedom)]
    if (own := len(levels) - 2) >= FEWEST_YEARS:  # enough years to speak for themselves
        estimates.append(Estimate.around(levels @ weights, scatter / own, own))
    return CurveShift(*max(estimates, key=lambda estimate: estimate.high))


def curve_spread(site: Site) -> float:
    """How unsteady the curve is: the standard deviation of its yearly level in vol %; NaN under 3 years."""
    pairs = Pairs.of(site).of_one_sensor()
    years = _years(pairs, np.ones(len(pairs), bool))
    return float(_levels(pairs, years)[0].std(ddof=1)) if len(years) >= FEWEST_YEARS else np.nan


def _years(pairs: Pairs, days: Bools) -> list[Bools]:
    years = (days & year.holds(pairs.dates) for year in pairs.years().values())
    return [year for year in years if year.sum() >= FEWEST_YEAR_DAYS]


def _levels(pairs: Pairs, years: list[Bools]) -> tuple[Floats, Floats]:
    """A year that is merely wetter, or covers other months, gets the same level."""
    return offsets(pairs, years, pairs.branch, pairs.in_summer() - 0.5)
