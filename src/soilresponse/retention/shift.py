"""Whether a retention curve has moved: the one sign that the soil changed, and not just its plants.

A soil spends most days wet, where curves differ least. So each range of suction is compared on its own,
and counts the same however many days it has.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from soilresponse.errors import SiteDeclined
from soilresponse.periods import Span
from soilresponse.reasons import Doubt, Reason, sentences
from soilresponse.records import Bools, Floats, Ints, Site
from soilresponse.retention.measures import (
    BLOCK_DAYS,
    Estimate,
    Pairs,
    jackknife_variance,
    offsets,
    shared_range,
)

# Judgement, checked with benchmarks/retention.py.
FEWEST_YEAR_DAYS = 60  # a year with fewer shows one season, not the curve
FEWEST_YEARS = 3  # for a spread
ASSUMED_YEARS = 4  # the scatter within years weighs as this many years, beside the scatter between them
EDGES_KPA = (0.0, 3.0, 10.0, 30.0, 100.0, np.inf)  # half a unit of pF apart; each range has its lower edge
FEWEST_RANGE_DAYS = 10  # of one year in one range
LEAST_SHIFT = 1.0  # vol %: a single range must shift by this much for the curve to have moved
WHOLE_YEAR_MONTHS = 10  # a period with readings in fewer months of the year is a part year
MOVED = {True: "yes", False: "not clearly"}  # as tables say it


class RangeShift(NamedTuple):
    """The shift in one range of suction, in vol %. The intervals of all ranges hold together at 95 %."""

    from_kpa: float
    to_kpa: float
    baseline_days: int
    days: int
    shift: float
    low: float
    high: float

    @property
    def moved(self) -> bool:
        return (self.low > 0 or self.high < 0) and abs(self.shift) >= LEAST_SHIFT

    @property
    def name(self) -> str:
        if np.isinf(self.to_kpa):
            return f"over {self.from_kpa:g} kPa"
        return f"{self.from_kpa:g} to {self.to_kpa:g} kPa" if self.from_kpa else f"under {self.to_kpa:g} kPa"

    @property
    def where(self) -> str:
        return f"at {self.name}" if self.from_kpa > 0 and self.to_kpa < np.inf else f"at suctions {self.name}"


def _measured(shift: RangeShift | CurveShift) -> str:
    return f"{shift.shift:+z.1f} vol %, 95 % interval {shift.low:+z.1f} to {shift.high:+z.1f}"


@dataclass(frozen=True)
class CurveShift:
    """The mean shift of the `ranges` of suction that both periods reach.

    In vol % with a 95 % interval; positive when the soil holds less water at the same suction.
    """

    shift: float = np.nan
    low: float = np.nan
    high: float = np.nan
    obstacle: tuple[Reason, ...] = ()  # why there is no value
    ranges: tuple[RangeShift, ...] = ()

    @property
    def moved(self) -> bool:
        """Whether the curve clearly moved, as a whole or in one of its ranges."""
        return self.low > 0 or self.high < 0 or any(part.moved for part in self.ranges)

    def sentence(self, bias: float = np.nan) -> str:
        """Whether the curve moved, and if so the way that the bias did (vol %, positive when drier)."""
        if self.obstacle:
            return f"The retention curves cannot be compared: {sentences(self.obstacle)}."
        text, shift = self._finding()
        if np.isnan(bias) or bias == 0:
            return f"{text}."
        if not self.moved:
            parts: list[CurveShift | RangeShift] = [self, *self.ranges]
            if any(part.low <= bias <= part.high for part in parts):
                return f"{text}, but a shift like that of the bias ({bias:+z.1f}) cannot be ruled out."
            return f"{text}, so look to plants and water supply for the bias ({bias:+z.1f})."
        if shift * bias < 0:
            return f"{text}; that is against the bias ({bias:+z.1f}), and does not explain it."
        return (
            f"{text}; that is the way the bias ({bias:+z.1f}) went, "
            "which points to the soil itself or to a drifting sensor."
        )

    def _finding(self) -> tuple[str, float]:
        """The words, and the shift that they rest on."""
        opposed = any(part.moved and part.shift * self.shift < 0 for part in self.ranges)
        whole = (self.low > 0 or self.high < 0) and not opposed
        clear = [] if whole else [part for part in self.ranges if part.moved]
        most = max(clear or self.ranges, key=lambda part: abs(part.shift), default=None)
        shift = most.shift if most and not whole else self.shift
        holds = f"the soil holds {'less' if shift > 0 else 'more'} water"
        if most and clear:
            return f"The retention curve moved in part: {most.where} {holds} ({_measured(most)})", shift
        finding = f"moved: {holds} at the same suction" if whole else "did not clearly move"
        text = f"The retention curve {finding} (on average {_measured(self)})"
        if most and len(self.ranges) == 1:
            text += f", judged {most.where} only"
        elif most and whole:
            text += f", and differs most {most.where} ({most.shift:+z.1f})"
        elif most and abs(most.shift) >= LEAST_SHIFT:
            text += f", as even the largest shift, {most.shift:+z.1f} {most.where}, is within the scatter"
        return text, shift


def curve_shift(pairs: Pairs, baseline: Span, later: Span) -> CurveShift:
    """The shift from one period to the other, over the suctions that both reach. Never raises.

    Each year gets a level in each range of suction, from `offsets`, allowing for branch and season. In vol %,

        shift = the mean over the ranges of (mean level of the baseline's years - that of the later years).

    Each period needs 60 days at shared suctions, from one sensor. With one year on each side, the interval
    cannot know how much years differ anyway. The resilience paper compares curves by eye; this test is ours.
    """
    pairs = pairs[baseline.holds(pairs.dates) | later.holds(pairs.dates)]
    before, after = baseline.holds(pairs.dates), later.holds(pairs.dates)
    try:
        if (before & after).any():
            raise SiteDeclined(Reason(Doubt.NOT_COMPARABLE, "the two periods overlap"))
        if replaced := [day for day in pairs.site.replaced if 0 < (pairs.dates < day).sum() < len(pairs)]:
            raise SiteDeclined(Reason(Doubt.BREAK, "a sensor was replaced on {day}", day=replaced[0]))
        shared = shared_range(pairs, before, after)
        for own, other in ((pairs[after], pairs[before]), (pairs[before], pairs[after])):
            if is_wet_part_year(own, other):
                text = "the readings from {first} to {last} cover part of a year, and the soil never dried"
                raise SiteDeclined(Reason(Doubt.NOT_COMPARABLE, text, first=own.dates[0], last=own.dates[-1]))
        cells = _cells(pairs, before & shared, after & shared)
        if not cells or min((before & shared).sum(), (after & shared).sum()) < FEWEST_YEAR_DAYS:
            text = "each period needs {days} days at suctions that both reach"
            raise SiteDeclined(Reason(Doubt.FEW_READINGS, text, days=FEWEST_YEAR_DAYS))
    except SiteDeclined as declined:
        return CurveShift(obstacle=declined.reasons)
    return _compare(pairs, cells)


def is_wet_part_year(own: Pairs, other: Pairs) -> bool:
    """Whether `own` lacks some months of the year, and never reached half the suction that `other` did."""
    months = np.unique(own.dates.astype("datetime64[M]").astype(np.int64) % 12)
    driest, usual = (float(np.percentile(days.suction_kpa, 99)) for days in (own, other))
    return len(months) < WHOLE_YEAR_MONTHS and driest < usual / 2


# The days of one year in one range of suction, by (number of the range, 1 if later or else 0, year).
Cells = dict[tuple[int, int, int], Bools]


def _cells(pairs: Pairs, before: Bools, after: Bools) -> Cells:
    cells: Cells = {}
    years = [year.holds(pairs.dates) for year in pairs.years().values()]
    block = pairs.dates.astype(np.int64) // BLOCK_DAYS
    for number, (wet, dry) in enumerate(pairwise(EDGES_KPA)):
        inside = (pairs.suction_kpa >= wet) & (pairs.suction_kpa < dry)
        early, late = (
            {
                (number, later, year): days
                for year, of_year in enumerate(years)
                if (days := period & inside & of_year).sum() >= FEWEST_RANGE_DAYS
            }
            for later, period in enumerate((before, after))
        )
        # Days of a single block are one spell of weather, and give no interval.
        if all(own and np.ptp(block[np.any([*own.values()], axis=0)]) for own in (early, late)):
            cells |= early | late
    return cells


def _compare(pairs: Pairs, cells: Cells) -> CurveShift:
    """One regression gives a level to each cell."""
    levels, replicates = _levels(pairs, list(cells.values()))
    keys, days = np.array(list(cells)), np.sum(list(cells.values()), axis=1)
    numbers, parts = np.unique(keys[:, 0]), []
    for number in numbers:
        own = keys[:, 0] == number
        early, late = np.bincount(keys[own, 1], days[own]).astype(int).tolist()
        shift = _difference(levels[own], replicates[:, own], keys[own], together=len(numbers))
        parts.append(RangeShift(EDGES_KPA[number], EDGES_KPA[number + 1], early, late, *shift))
    return CurveShift(*_difference(levels, replicates, keys, together=1), ranges=tuple(parts))


def _difference(levels: Floats, replicates: Floats, keys: Ints, together: int) -> Estimate:
    """Early minus late cells, averaged over their ranges, as one of `together` comparisons.

        variance = max((4 J + S) / (4 + k), J),    with 4 + k degrees of freedom

    J is the jackknife's variance within years, and S the sum of squares between them, with k degrees of
    freedom. From k = 3 on, the interval from S / k alone is taken if it is wider.
    """
    number, later, year = keys.T
    side, period_year = 2 * number + later, 2 * year + later
    years = np.bincount(side)[side]
    weights = (1 - 2 * later) / years / len(set(number))
    within = jackknife_variance(replicates @ weights)
    # A year's ranges may be off together, so their departures are summed before they are squared.
    departures = levels - np.bincount(side, levels)[side] / years
    departures *= np.sqrt(np.bincount(number, weights**2))[number]
    scatter, own = np.sum(np.bincount(period_year, departures) ** 2), len(set(period_year)) - 2
    freedom = ASSUMED_YEARS + own
    variance = max((ASSUMED_YEARS * within + scatter) / freedom, within)
    estimates = [Estimate.around(levels @ weights, variance, freedom, together)]
    if own >= FEWEST_YEARS:  # enough years to speak for themselves
        estimates.append(Estimate.around(levels @ weights, scatter / own, own, together))
    return max(estimates, key=lambda estimate: estimate.high)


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
