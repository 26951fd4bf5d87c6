"""Droughts in a site's weather, and the part of its record that a question is about."""

from dataclasses import replace
from typing import Any

import numpy as np

from soilresponse.errors import SiteDeclined
from soilresponse.periods import Span, first_month, split
from soilresponse.physics.seasons import year_fraction
from soilresponse.physics.stores import climatic_deficit
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import YEAR_DAYS, Floats, Site
from soilresponse.resilience.verdict import Question

# By judgement:
DROUGHT_DAYS = 180  # long enough to empty a root zone; one dry month is not yet a drought
BASELINE_YEARS = 2  # fewer cannot show how much the bias moves by itself
ROOMY_BASELINE_YEARS = 3  # a search prefers droughts that leave this much before them
YEARS_AFTER = 3  # and this much after them, for the soil to recover in


def dryness(site: Site) -> Floats:
    """The half-year's deficit in standard deviations above what is usual for that day of the year."""
    total = climatic_deficit(site, DROUGHT_DAYS)
    known = np.isfinite(total)
    if known.sum() < 2 * YEAR_DAYS:
        return np.full(len(total), np.nan)
    season = (366 * year_fraction(site.dates)).astype(int)
    usual = np.bincount(season[known], total[known], 366) / np.bincount(season[known], None, 366).clip(1)
    anomaly = total - usual[season]
    return anomaly / max(float(anomaly[known].std()), 1e-6)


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


def find_event(site: Site, question: Question) -> Span:
    """The question's event, else the year of the worst drought that has a baseline before it."""
    if question.event is not None:
        return question.event
    year, edges = split(site.dates, first_month(question.year_start, site.lat))
    read = site.dates[np.isfinite(site.theta)]
    # A drought belongs to the year that holds the middle of its half-year.
    centred = np.append(dryness(site)[DROUGHT_DAYS // 2 :], np.full(DROUGHT_DAYS // 2, np.nan))[: len(year)]
    worst = np.full(len(edges) - 1, -np.inf)
    np.fmax.at(worst, year, centred)
    if read.size:
        before = (edges[:-1] - read[0]).astype(float) / YEAR_DAYS
        after = (read[-1] - edges[1:]).astype(float) / YEAR_DAYS
        free = np.isfinite(worst) & (question.baseline is None or edges[:-1] > question.baseline.end)
        for least_before, least_after in ((ROOMY_BASELINE_YEARS, YEARS_AFTER), (BASELINE_YEARS, 0)):
            fitting = free & (before >= least_before - 0.25) & (after >= least_after - 0.25)
            if fitting.any():
                chosen = int(np.argmax(np.where(fitting, worst, -np.inf)))
                return Span(edges[chosen], edges[chosen + 1] - 1)
    raise SiteDeclined(
        Reason(
            Doubt.NO_BASELINE,
            f"The record is too short: no year has {BASELINE_YEARS} baseline years of readings before it.",
        )
    )


def severity(site: Site, event: Span, dry: Floats) -> dict[str, Any]:
    """The event's largest 30-day deficit, and the peak of `dryness` in the half-years centred on it."""
    later = Span(event.start + DROUGHT_DAYS // 2, event.end + DROUGHT_DAYS // 2)
    return {
        "event_deficit_mm": float(
            np.fmax.reduce(climatic_deficit(site)[event.holds(site.dates)], initial=np.nan)
        ),
        "event_severity": float(np.fmax.reduce(dry[later.holds(site.dates)], initial=np.nan)),
    }
