"""The yearly cycle."""

import numpy as np

from soilresponse.compiled import kernel
from soilresponse.records import YEAR_DAYS, Dates, Floats, Ints


def year_fraction(dates: Dates) -> Floats:
    """The season of each day: near 0 on 1 January, near 1 on 31 December."""
    years = dates.astype("datetime64[D]").astype(np.int64) / YEAR_DAYS
    return years - np.floor(years)


def harmonics(season: Floats, count: int = 1) -> Floats:
    """cos(2πks) and sin(2πks) of the year fraction s, in pairs for k = 1 to `count`, on (term, day).

    >>> harmonics(np.array([0.25]), 2).round().ravel().tolist()
    [0.0, 1.0, -1.0, 0.0]
    """
    return np.array([wave(2 * np.pi * k * season) for k in range(1, count + 1) for wave in (np.cos, np.sin)])


@kernel
def usual_in_gaps(values: Floats, month: Ints) -> Floats:
    """The values, with the mean of their month in each gap; for a month without any, the overall mean."""
    total, days = np.zeros(12), np.zeros(12)
    for day, value in enumerate(values):
        if np.isfinite(value):
            total[month[day]] += value
            days[month[day]] += 1
    filled = values.copy()
    for day, own in enumerate(month):
        if not np.isfinite(values[day]):
            filled[day] = total[own] / days[own] if days[own] else total.sum() / days.sum()
    return filled
