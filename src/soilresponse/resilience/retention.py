"""Whether the retention curve moved with the bias: the one sign that the soil itself changed."""

from dataclasses import replace

import numpy as np

from soilresponse.periods import Span
from soilresponse.reasons import State
from soilresponse.records import DAY
from soilresponse.resilience.verdict import Assessment, CurveComparison
from soilresponse.retention.measures import Pairs
from soilresponse.retention.shift import curve_shift


def with_curve_shift(assessment: Assessment) -> Assessment:
    """Compares the years before the event with the final year, or with a resilient soil's largest bias."""
    site, verdict, periods = assessment.site, assessment.verdict, assessment.periods
    if np.isnan(verdict.drift) or len(pairs := Pairs.of(site)) < 2:
        return assessment
    judged = assessment.judged  # a new probe would move the curve too
    since_event = (periods.end >= verdict.event_start) & (periods.start < judged.end)
    departure = np.where(since_event, assessment.departures, np.nan)
    if np.isnan(departure).all() or judged.end - 364 * DAY < verdict.event_start:
        return assessment
    last = min(periods.end[np.isfinite(departure)][-1], judged.end)
    before, final = Span(judged.start, verdict.event_start - DAY), Span(last - 364 * DAY, last)
    name, later, bias = "Final year", final, verdict.drift if verdict.state is State.CHANGED else np.nan
    if verdict.state is State.RESILIENT:
        peak = np.nanargmax(np.abs(departure))
        name, bias, start = "Largest bias", departure[peak], periods.start[peak]
        later = Span(start, min(max(periods.end[peak], start + 364 * DAY), last))
    spans = {"Before the event": before, name: later} | {"Final year": final}
    return replace(assessment, curve=CurveComparison(spans, name, curve_shift(pairs, before, later), bias))
