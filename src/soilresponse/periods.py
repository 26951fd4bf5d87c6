"""Spans of days as users type them, and the years or other periods over which bias is averaged."""

import re
from datetime import datetime
from typing import NamedTuple

import numpy as np

from soilresponse.errors import InputError
from soilresponse.records import DAY, MONTH, YEAR, Bools, Dates, Ints

PERIOD_MONTHS = {"year": 12, "half-year": 6, "quarter": 3, "month": 1, "two-years": 24}


class Span(NamedTuple):
    """A run of days, both ends included."""

    start: np.datetime64
    end: np.datetime64

    def holds(self, dates: Dates) -> Bools:
        days, start, end = (np.asarray(x, "datetime64[D]").view(np.int64) for x in (dates, *self))
        return (days >= start) & (days <= end)  # as integers, which compare far faster

    def __str__(self) -> str:
        return f"{self.start} to {self.end}"


def parse_span(text: object, option: str) -> Span:
    """A year, month or day, or two of them joined by a colon.

    >>> print(parse_span(2018, "--event"), parse_span("2019-11:2020-02", "--event"), sep=", ")
    2018-01-01 to 2018-12-31, 2019-11-01 to 2020-02-29
    """
    if isinstance(text, datetime | np.datetime64):
        text = np.datetime_as_string(np.datetime64(text), "auto")[:10]
    if (season := re.fullmatch(r"(\d{4})[-/](\d\d)", str(text))) and int(season[2]) == (
        int(season[1]) + 1
    ) % 100:
        raise InputError(
            f"{option} {text} may be a month or two years. Give a range, such as 2011-07:2012-06."
        )
    day = r"(\d{4}(?:-\d\d){0,2})"
    found = re.fullmatch(rf"{day}(?:\s*(?::|\.\.|/|-|–|to)\s*{day})?", str(text).strip())
    try:
        if found:
            first, last = np.datetime64(found[1]), np.datetime64(found[2] or found[1])
            after = last + (YEAR, MONTH, DAY)[str(last).count("-")]
            span = Span(first.astype("datetime64[D]"), after.astype("datetime64[D]") - DAY)
            if span.start <= span.end:
                return span
    except ValueError:
        pass
    raise InputError(
        f"{option} {text}: give a year (2018), a date (2018-06-15) or a range from the earlier "
        "to the later one (2018-04-15:2018-11-15)."
    )


def first_month(year_start: int | None, lat: float) -> int:
    """The month in which years begin: in winter, so that no summer is cut in two."""
    return year_start or (7 if lat < 0 else 1)


def split(dates: Dates, start_month: int, months: int = 12) -> tuple[Ints, Dates]:
    """The number of each day's period, from 0, and the periods' first days followed by the next one's."""
    ends = (dates[[0, -1]].astype("datetime64[M]").astype(np.int64) - (start_month - 1)) // months
    firsts = np.arange(ends[0], ends[1] + 2) * months + start_month - 1
    edges = firsts.astype("datetime64[M]").astype("datetime64[D]")
    return np.repeat(np.arange(len(edges) - 1), np.diff(np.searchsorted(dates, edges))), edges
