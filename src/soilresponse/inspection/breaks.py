"""Dates across which readings cannot be compared, and the stretches between them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from soilresponse.periods import Span
from soilresponse.reasons import Cause, Reason, Remark
from soilresponse.records import Site

SAME_BREAK_DAYS = 60  # by judgement: a step found this near a known date is that one
KNOWN = {Cause.SENSOR: "sensor replacement", Cause.MANAGEMENT: "change of management"}
FOUND = {Cause.SENSOR: "sensor replacement", Cause.WEATHER: "break in the weather record"}


class Break(NamedTuple):
    """The first day at a new level, whether the user gave it or a detector found it."""

    date: np.datetime64
    cause: Cause
    size: float = (
        np.nan
    )  # in the unit of water content for a sensor; a share of the earlier level for weather
    evidence: Reason | None = None  # none for a date that the user gave
    variable: str = "theta"
    log_odds: float = np.inf  # above the least that its detector asks for

    @property
    def story(self) -> Reason:
        """A noun phrase that names it."""
        if self.evidence is None:
            text, what, on_map = "the {} on {{day}}", KNOWN[self.cause], "change of satellite"
        else:
            text, what, on_map = (
                "a {} on {{day}} ({{evidence}})",
                f"probable {FOUND[self.cause]}",
                "sudden step",
            )
        for_pixel = text.format(on_map) if self.cause is Cause.SENSOR else None
        return Reason(
            Remark.BREAK, text.format(what), for_pixel=for_pixel, day=self.date, evidence=self.evidence
        )


def known_breaks(site: Site) -> list[Break]:
    """Those that the user has given."""
    dates = {Cause.SENSOR: site.replaced, Cause.MANAGEMENT: site.managed}
    return [Break(day, cause) for cause, days in dates.items() for day in days]


def joined(breaks: Sequence[Break], found: Iterable[Break]) -> list[Break]:
    """The breaks, and those found that are not among them yet, by date."""
    new = (one for one in found if all(abs(one.date - other.date) > SAME_BREAK_DAYS for other in breaks))
    return sorted([*breaks, *new], key=lambda one: one.date)


class Stretch(NamedTuple):
    """An unbroken run of days, the breaks that bound it, and those beyond."""

    span: Span
    opened_by: Break | None
    closed_by: Break | None
    beyond: list[Break]

    @classmethod
    def around(cls, day: np.datetime64, readings: Span, breaks: Iterable[Break]) -> "Stretch":
        """The one that holds this day. The breaks are in order of date."""
        inside = [one for one in breaks if readings.start < one.date <= readings.end]
        opened = next((one for one in reversed(inside) if one.date <= day), None)
        closed = next((one for one in inside if one.date > day), None)
        span = Span(opened.date if opened else readings.start, closed.date - 1 if closed else readings.end)
        return cls(span, opened, closed, [one for one in inside if one is not opened and one is not closed])
