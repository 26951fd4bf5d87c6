"""Droughts in a site's weather, and the part of its record that a question is about."""

from dataclasses import replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from soilresponse.errors import SiteDeclined
from soilresponse.periods import Span, first_month, parse_span, split
from soilresponse.physics.stores import DROUGHT_DAYS, climatic_anomaly, climatic_deficit
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import DAY, YEAR_DAYS, Dates, Floats, Site
from soilresponse.resilience.verdict import Question

# By judgement:
BASELINE_YEARS = 2  # fewer cannot show how much the bias moves by itself
ROOMY_BASELINE_YEARS = 3  # a search prefers droughts that leave this much before them
YEARS_AFTER = 3  # and this much after them, for the soil to recover in
SLACK_YEARS = 0.25  # a record that begins in spring still has that year
LEAST_SEVERITY = 1.5  # standard deviations; most years hold a half-year that reaches 1


class Passed(StrEnum):
    """Why a drought was not judged, though it is worse than the event."""

    OTHER_EVENT = "another event was given"
    IN_BASELINE = "it lies in the baseline"
    TOO_EARLY = "too few years before it"
    TOO_LATE = "too few years after it"


NO_EVENT = Reason(
    Doubt.NO_BASELINE,
    f"The record is too short: no year has {BASELINE_YEARS} baseline years of readings before it.",
)


class Drought(NamedTuple):
    """A year that holds an unusually dry half-year, or the event."""

    span: Span
    deficit_mm: float  # the largest 30-day PET minus rain
    severity: float  # standard deviations above the usual deficit of that half-year
    judged: bool
    passed_over: Reason | None  # only for one that is worse than the event


def cut_to_question(site: Site, question: Question) -> Site:
    """The site without readings that the question excludes."""
    unwanted, first = np.zeros(len(site.dates), bool), site.dates[np.flatnonzero(np.isfinite(site.theta))[:1]]
    for installed in (*first, *site.replaced) if first.size else ():
        day = int((installed - site.dates[0]).astype(int))
        unwanted[max(day, 0) : max(day + question.settling_days, 0)] = True
    if question.baseline is not None:
        unwanted |= site.dates < question.baseline.start
    if question.end is not None:
        unwanted |= site.dates > question.end
    theta = np.where(unwanted, np.nan, site.theta)
    if np.isnan(theta).all():
        raise SiteDeclined(
            Reason(
                Doubt.NO_READINGS,
                "The period has no usable water content; `soilresponse check` shows what was flagged.",
            )
        )
    return replace(site, theta=theta)


def _worst_by_year(site: Site, question: Question, anomaly: Floats) -> tuple[Dates, Floats]:
    """The years' edges and their largest anomaly. A half-year belongs to the year that holds its middle."""
    year, edges = split(site.dates, first_month(question.year_start, site.lat))
    centred = anomaly[DROUGHT_DAYS // 2 :]
    worst = np.full(len(edges) - 1, -np.inf)
    np.fmax.at(worst, year[: len(centred)], centred)
    return edges, worst


def _years_around(site: Site, edges: Dates) -> tuple[Floats, Floats]:
    """For each year, how many years of readings lie before it and after it."""
    read = site.dates[np.isfinite(site.theta)]
    before, after = (edges[:-1] - read[0]).astype(float), (read[-1] - edges[1:]).astype(float)
    return before / YEAR_DAYS, after / YEAR_DAYS


def find_event(site: Site, question: Question) -> Span:
    """The question's event, else the site's, else the year of the worst drought with a baseline."""
    if question.event is not None or site.event:
        return question.event or parse_span(site.event, f"{site.name}: event")
    if np.isfinite(site.theta).any():
        edges, worst = _worst_by_year(site, question, climatic_anomaly(site))
        before, after = _years_around(site, edges)
        free = np.isfinite(worst) & (question.baseline is None or edges[:-1] > question.baseline.end)
        for least_before, least_after in (
            (ROOMY_BASELINE_YEARS, YEARS_AFTER),
            (BASELINE_YEARS, 1),
            (BASELINE_YEARS, 0),
        ):
            fitting = free & (before >= least_before - SLACK_YEARS) & (after >= least_after - SLACK_YEARS)
            if fitting.any():
                chosen = int(np.argmax(np.where(fitting, worst, -np.inf)))
                return Span(edges[chosen], edges[chosen + 1] - DAY)
    raise SiteDeclined(NO_EVENT)


def severity(site: Site, event: Span, anomaly: Floats) -> dict[str, Any]:
    """The event's largest 30-day deficit, and the peak of `anomaly` in the half-years centred on it."""
    later = Span(*(day + DROUGHT_DAYS // 2 * DAY for day in event))
    deficits = climatic_deficit(site)[event.holds(site.dates)]
    return {
        "event_deficit_mm": float(np.fmax.reduce(deficits, initial=np.nan)),
        "event_severity": float(np.fmax.reduce(anomaly[later.holds(site.dates)], initial=np.nan)),
    }


def droughts(site: Site, question: Question, event: Span | None) -> list[Drought]:
    """The event that was judged and the other droughts during the readings, by date."""
    if np.isnan(site.theta).all():
        return []
    anomaly = climatic_anomaly(site)
    edges, worst = _worst_by_year(site, question, anomaly)
    before, after = _years_around(site, edges)

    def drought(span: Span) -> Drought:
        figures = severity(site, span, anomaly)
        return Drought(span, figures["event_deficit_mm"], figures["event_severity"], span == event, None)

    found = [drought(event)] if event else []
    to_beat = found[0].severity if event else -np.inf
    for year in np.flatnonzero((worst >= LEAST_SEVERITY) & (before > -1) & (after > -1)):
        other = drought(Span(edges[year], edges[year + 1] - DAY))
        if event and other.span.start <= event.end and event.start <= other.span.end:
            continue
        why = _why_passed(other.span, question, before[year], after[year])
        found.append(other._replace(passed_over=why) if other.severity > to_beat else other)
    return sorted(found, key=lambda one: one.span.start)


def _why_passed(year: Span, question: Question, before: float, after: float) -> Reason:
    if question.event is not None:
        return Reason(Passed.OTHER_EVENT, "Another event was given.")
    if question.baseline is not None and year.start <= question.baseline.end:
        return Reason(Passed.IN_BASELINE, "It begins before the baseline has ended.")
    text = "Only {years:.1f} years of readings lie {side} it; the search prefers {wanted}."
    if before < ROOMY_BASELINE_YEARS - SLACK_YEARS:
        return Reason(
            Passed.TOO_EARLY, text, years=max(before, 0), side="before", wanted=ROOMY_BASELINE_YEARS
        )
    return Reason(Passed.TOO_LATE, text, years=max(after, 0), side="after", wanted=YEARS_AFTER)
