"""Dates across which readings cannot be compared, and the stretch between them that holds the event."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from soilresponse.inspection.shifts import Shift
from soilresponse.periods import Span
from soilresponse.records import Site

SAME_BREAK_DAYS = 60  # a step found this near a known date is that one


class Break(NamedTuple):
    date: np.datetime64
    kind: str  # sensor, weather or management
    story: str  # a noun phrase, for the reason


def known_breaks(site: Site) -> list[Break]:
    return [
        *(Break(day, "sensor", f"the sensor replacement on {day}") for day in site.replaced),
        *(Break(day, "management", f"the change of management on {day}") for day in site.managed),
    ]


def with_found(breaks: list[Break], shifts: Iterable[Shift], kind: str) -> list[Break]:
    """The breaks, and those of the shifts that are not among them yet."""
    what = "sensor replacement" if kind == "sensor" else "break in the weather record"
    return breaks + [
        Break(shift.date, kind, f"a probable {what} on {shift.date} ({shift.reason})")
        for shift in shifts
        if all(abs(shift.date - other.date) > SAME_BREAK_DAYS for other in breaks)
    ]


class Stretch(NamedTuple):
    """The unbroken run of days in which the event begins, the breaks that bound it, and those beyond."""

    span: Span
    opened_by: Break | None
    closed_by: Break | None
    beyond: list[Break]

    @property
    def breaks(self) -> list[Break]:
        return [bound for bound in (self.closed_by, self.opened_by) if bound]


def stretch_around(event: Span, readings: Span, breaks: Iterable[Break]) -> Stretch:
    inside = [b for b in breaks if readings.start < b.date <= readings.end]
    opened = max((b for b in inside if b.date <= event.start), default=None)
    closed = min((b for b in inside if b.date > event.start), default=None)
    span = Span(opened.date if opened else readings.start, closed.date - 1 if closed else readings.end)
    return Stretch(span, opened, closed, sorted(set(inside) - {opened, closed}))
