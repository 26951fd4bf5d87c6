"""The probability that the soil is drier than a threshold, and the count of such days in a season.

A day's log10 suction is a two-piece normal with the prediction m as its median and the band's edges as its
5th and 95th percentiles:

    P(drier than t) = Φ((m - t) / σ),   σ = |edge - m| / 1.645,

with the edge on the side of t. Where that edge has no limit, σ is unknown and so is P.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from scipy.special import log_ndtr, ndtr

from soilresponse.errors import InputError
from soilresponse.periods import first_month, split
from soilresponse.physics.sensors import (
    BELOW_FLOOR_KPA,
    NEAR_FLOOR_KPA,
    at_tensiometers_end,
    proven_dielectric,
)
from soilresponse.records import DAY, NO_DATE, Bools, Dates, Floats
from soilresponse.suction.band import NO_LIMIT_KPA
from soilresponse.suction.method import Prediction

TAIL, EDGE_SIGMAS = 0.05, 1.6448536269514722  # beyond each edge of the 90 % band, and Φ⁻¹(1 - TAIL)
SEASONS, YEAR = ("Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov"), "year"
WETTEST_KPA = 0.01  # stands for a prediction of zero, which has no logarithm


class DryDays(NamedTuple):
    """The days drier than a threshold in one season or year. Without an answer, the counts are NaN."""

    season: str  # one of SEASONS, or YEAR
    start: np.datetime64
    end: np.datetime64
    days: int  # with a probability
    drier_days: float  # the expected count
    drier_low: float  # its 90 % interval
    drier_high: float


@dataclass(frozen=True, eq=False)
class Drier:
    """One site against one threshold."""

    kpa: float
    probability: Floats  # on the site's days; NaN where it is unknown
    first: np.datetime64  # from the day asked for on
    counts: list[DryDays]


def checked(thresholds: Iterable[float] | float | None) -> tuple[float, ...]:
    """The distinct thresholds in rising order, to the six digits that name their columns.

    >>> checked([1500, 100, 100.0])
    (100.0, 1500.0)
    """
    if isinstance(thresholds, str) or not isinstance(thresholds, Iterable):
        thresholds = [] if thresholds is None else [thresholds]
    distinct = set()
    for given in thresholds:
        try:
            kpa = float(f"{float(given):g}")
        except TypeError, ValueError:
            raise InputError(f"--threshold {given}: give a number of kPa, such as 100.") from None
        if not 0 < kpa < NO_LIMIT_KPA:
            raise InputError(
                f"--threshold {kpa:g}: give a suction above 0 and under {NO_LIMIT_KPA:g} kPa, such as 100."
                + (" Suction is the matric potential without its minus sign." if kpa < 0 else "")
            )
        distinct.add(kpa)
    return tuple(sorted(distinct))


def probability_drier(kpa: float, prediction: Prediction, readings: Floats, may_have_floor: Bools) -> Floats:
    """P(suction > kpa) on each day; NaN where it is unknown. A reading decides its day, unless it is a bound.

    A reading r at a tensiometer's limit gives P(> kpa) / P(> r). One near a floor, on the days on which the
    sensor `may_have_floor`, gives 1 - P(< kpa) / P(< r).
    """
    at_ceiling = ~proven_dielectric(readings) & at_tensiometers_end(readings)
    at_floor = may_have_floor & (readings >= BELOW_FLOOR_KPA) & (readings < NEAR_FLOOR_KPA)
    threshold, bound = _sigmas(kpa, prediction), _sigmas(readings, prediction)
    # In logarithms, since a bound may lie far out in a tail.
    drier = np.exp(np.minimum(log_ndtr(-threshold) - log_ndtr(-bound), 0))
    wetter = np.exp(np.minimum(log_ndtr(threshold) - log_ndtr(bound), 0))
    return np.select(
        [np.isnan(readings), at_ceiling & (kpa > readings), at_floor & (kpa < readings)],
        [ndtr(-threshold), drier, 1 - wetter],
        at_ceiling | (readings > kpa),
    )


def _sigmas(kpa: Floats | float, prediction: Prediction) -> Floats:
    """How many σ a suction lies above the prediction; NaN where the band has no limit on that side."""
    low = np.where(prediction.low_kpa > 0, prediction.low_kpa, np.nan)
    high = np.where(prediction.high_kpa < NO_LIMIT_KPA, prediction.high_kpa, np.nan)
    level, median, low, high = (
        np.log10(np.maximum(values, WETTEST_KPA), dtype=float)
        for values in (kpa, prediction.suction_kpa, low, high)
    )
    reach = np.where(level < median, median - low, high - median)
    return EDGE_SIGMAS * (level - median) / np.maximum(reach, 1e-9)


def first_drier(dates: Dates, probability: Floats, today: np.datetime64) -> np.datetime64:
    """The first day from `today` on with a probability of a half or more."""
    days = dates[(dates >= today) & (probability >= 0.5)]
    return days[0] if days.size else NO_DATE


def dry_days(dates: Dates, probability: Floats, lat: float) -> list[DryDays]:
    """A count for each season that the dates reach, and then for each year.

    Errors persist for months, so all days of a period are taken to err by the same quantile. The count's 5th
    percentile is then the number of days with P > 0.95, and its 95th that of days with P > 0.05.
    """
    if not dates.size:
        return []
    parts = (np.isfinite(probability), np.nan_to_num(probability), probability > 1 - TAIL, probability > TAIL)
    rows = []
    for start_month, months in ((12, 3), (first_month(None, lat), 12)):
        period, edges = split(dates, start_month, months)
        sums = np.array([np.bincount(period, part) for part in parts])
        sums[1:, sums[0] == 0] = np.nan
        for start, after, (days, *counts) in zip(edges[:-1], edges[1:], sums.T.tolist(), strict=True):
            season = YEAR if months == 12 else SEASONS[start.item().month % 12 // 3]
            rows.append(DryDays(season, start, after - DAY, int(days), *counts))
    return rows
