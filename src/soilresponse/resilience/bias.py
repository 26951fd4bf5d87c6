"""Daily bias gathered into quarters of a year, and how those quarters scatter when nothing changes."""

from dataclasses import dataclass
from statistics import median
from typing import Self

import numpy as np

from soilresponse.periods import Span, split
from soilresponse.records import YEAR_DAYS, Bools, Floats, Ints, Site
from soilresponse.response.model import Response

QUARTER = 0.25  # years
# By judgement:
FEWEST_SHARE = 0.15  # a quarter with under this share of the usual number of days is left out
WEIGHT_POWER = 1.1  # errors that last for weeks vary more with the season than daily ones do
QUICK_YEARS = 0.25  # the model's own errors fade over a season
SLOW_YEARS = 0.6  # sensors and plants wander for longer
DROUGHT_ERROR = 0.15  # the model may err in step with drought, which is no change of the soil
# Shares of the slow scatter: wandering; and, new each year, a level, a wet-dry contrast and the growth.
WANDER, LEVEL, CONTRAST, GROWTH = 0.6, 0.4, 0.15, 0.2


@dataclass(frozen=True, eq=False)
class Quarters:
    """Precision-weighted means for each quarter that has enough scored days."""

    bias: Floats  # expected minus observed, vol %
    time: Floats  # years since 1970
    wetness: Floats  # expected water content, in standard deviations from its mean
    fullness: Floats  # the same, as a share of its mean
    dryness: Floats  # of the weather in the half-year before, in standard deviations
    spread: Floats  # the usual size of errors then, 1 on average
    days: Floats
    year: Ints  # counted from the site's first

    @classmethod
    def of(cls, site: Site, response: Response, dryness: Floats, first_month: int, unbroken: Span) -> Self:
        """A quarter that an end of `unbroken` cuts in two keeps only its days inside."""
        quarter, edges = split(site.dates, first_month, 3)
        inside = unbroken.holds(site.dates)
        first, last = quarter[inside][[0, -1]]
        scored = np.flatnonzero(response.scored & (inside | (quarter < first) | (quarter > last)))
        quarter, expected = quarter[scored], response.expected[scored]
        weight = response.spread[scored] ** np.float32(-2 * WEIGHT_POWER)
        days = np.bincount(quarter)
        kept = np.flatnonzero(days >= max(FEWEST_SHARE * median(days[days > 0].tolist()), 2))
        total = np.bincount(quarter, weight)[kept]
        bias, day, level, dry = (
            np.bincount(quarter, weight * values)[kept] / total
            for values in (expected - site.theta[scored], scored, expected, np.nan_to_num(dryness[scored]))
        )
        skipped = (edges[0].astype("datetime64[M]").astype(int) - first_month + 1) % 12 // 3
        return cls(
            bias=100 * bias,
            time=in_years(site.dates[0]) + day / YEAR_DAYS,
            wetness=(level - expected.mean()) / (expected.std() + 1e-9),
            fullness=level / (expected.mean() + 1e-9),
            dryness=dry,
            spread=np.sqrt(days[kept] / total),
            days=days[kept].astype(float),
            year=(kept + skipped) // 4,
        )

    def only(self, kept: Bools) -> Self:
        return type(self)(**{name: values[kept] for name, values in vars(self).items()})

    def covariances(self) -> tuple[Floats, Floats]:
        """The patterns of quick and of slow scatter. How much there is of each is learnt at each site."""
        apart = np.abs(self.time[:, None] - self.time)
        spreads = np.outer(self.spread, self.spread)
        thin = 0.03 + 0.1 * np.maximum(
            median(self.days.tolist()) / self.days - 1, 0
        )  # few days average less away
        quick = spreads * (np.exp(-apart / QUICK_YEARS) + np.diag(thin))
        quick += DROUGHT_ERROR * np.outer(self.dryness, self.dryness)
        yearly = LEVEL + CONTRAST * np.outer(self.wetness, self.wetness) + GROWTH * spreads
        return quick, WANDER * np.exp(-apart / SLOW_YEARS) + yearly * (self.year[:, None] == self.year)


def in_years(date: np.datetime64) -> float:
    return float(date.astype("datetime64[D]").astype(int)) / YEAR_DAYS


def as_date(years: float) -> np.datetime64:
    return np.datetime64(round(years * YEAR_DAYS), "D")
