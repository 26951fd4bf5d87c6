"""A sensor's daily residuals gathered into quarters of a year, where their scatter is close to normal."""

from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any

import numpy as np

from soilresponse.periods import split
from soilresponse.physics.stores import climatic_anomaly
from soilresponse.records import YEAR_DAYS, Dates, Floats, Ints, Site
from soilresponse.response.model import Response

# By judgement:
FEWEST_SHARE = 0.15  # a quarter with under this share of the usual number of scored days is left out
LEAST_SCATTER = 0.002  # of the mean reading: no sensor is taken to be steadier


def in_years(dates: Dates | np.datetime64) -> Any:
    """Years since 1970."""
    return np.asarray(dates, "datetime64[D]").view(np.int64) / YEAR_DAYS


def quarter_of(dates: Dates) -> Ints:
    """The number since 1970 of the quarter of each date. The dates are in order."""
    quarter, edges = split(dates, 1, 3)
    return quarter + edges[0].astype("datetime64[M]").astype(int) // 3


def as_date(years: float) -> np.datetime64:
    """The inverse of `in_years`."""
    return np.datetime64(round(years * YEAR_DAYS), "D")


@dataclass(frozen=True, eq=False)
class Quarters:
    """Means over the scored days of each quarter, weighted by the model's precision on that day."""

    site: Site
    response: Response
    days: Ints  # the site's scored days in the quarters that are kept
    starts: Ints  # where each quarter begins among those
    number: Ints  # of each quarter since 1970

    @classmethod
    def of(cls, site: Site, response: Response) -> Quarters:
        days = np.flatnonzero(response.scored)
        quarter = quarter_of(site.dates[days])
        counts = np.bincount(quarter - quarter[0])
        kept = counts >= max(FEWEST_SHARE * median(counts[counts > 0].tolist()), 2)
        starts = np.cumsum(counts[kept]) - counts[kept]
        return cls(site, response, days[kept.repeat(counts)], starts, quarter[0] + np.flatnonzero(kept))

    @cached_property
    def _weight(self) -> Floats:
        return self.response.spread[self.days].astype(float) ** -2

    @cached_property
    def _total(self) -> Floats:
        return np.add.reduceat(self._weight, self.starts)

    def mean(self, daily: Floats) -> Floats:
        return np.add.reduceat(self._weight * daily[self.days], self.starts) / self._total

    def after(self, days: Ints) -> Floats:
        """The share of each quarter that lies on or after each of these days, on (quarter, day)."""
        reached = np.append(0, np.cumsum(self._weight))
        before = reached[np.searchsorted(self.days, days)] - reached[self.starts, None]
        return 1 - (before / self._total[:, None]).clip(0, 1)

    def since(self, date: np.datetime64) -> Floats:
        """The same for one date."""
        return self.after(np.searchsorted(self.site.dates, [date]))[:, 0]

    @cached_property
    def level(self) -> float:
        """The mean reading. Residuals and shifts are shares of it."""
        return float(self.site.theta[self.days].mean()) + 1e-9

    @cached_property
    def residual(self) -> Floats:
        """Reading minus expected, so positive where wetter."""
        return self.mean(self.site.theta - self.response.expected) / self.level

    @cached_property
    def time(self) -> Floats:
        return self.mean(in_years(self.site.dates))

    @cached_property
    def wetness(self) -> Floats:
        """The expected water content above its mean, as a share of that."""
        return self.mean(self.response.expected) / self.level - 1

    @cached_property
    def dryness(self) -> Floats:
        """Of the weather in the half-year before, in standard deviations."""
        return self.mean(np.where(np.isnan(anomaly := climatic_anomaly(self.site)), 0, anomaly))

    @cached_property
    def counts(self) -> Ints:
        return np.diff(self.starts, append=len(self.days))

    @cached_property
    def spread(self) -> Floats:
        """The usual size of errors at that season and wetness, 1 on average."""
        spread = np.sqrt(self.counts / self._total)
        return spread / np.sqrt(np.mean(spread**2))

    @cached_property
    def scatter(self) -> float:
        """The standard deviation of the residual from one quarter to the next, without its largest steps."""
        steps = np.abs(np.diff(self.residual)) / np.hypot(self.spread[1:], self.spread[:-1])
        return max(1.3 * float(np.minimum(steps, 3 * median(steps.tolist())).mean()), LEAST_SCATTER)
