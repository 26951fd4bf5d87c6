"""The default method: each site against its own past, from weather alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from soilresponse.errors import SiteDeclined
from soilresponse.inspection.breaks import Break, Stretch, joined
from soilresponse.inspection.station import Inspection
from soilresponse.periods import Span, first_month
from soilresponse.reasons import Doubt, Reason, State
from soilresponse.records import Bools, Floats, Site
from soilresponse.resilience import describe
from soilresponse.resilience.bias import QUARTER, Quarters, in_years
from soilresponse.resilience.drought import BASELINE_YEARS, cut_to_question, dryness, find_event, severity
from soilresponse.resilience.evidence import Z95, Evidence, shapes, weigh
from soilresponse.resilience.states import LEAST_CHANGE, Context, decide, explained, on_breaks
from soilresponse.resilience.verdict import Assessment, PeriodBias, Question, Verdict
from soilresponse.response.model import Response

# By judgement:
LEAST_NSE = 0.3  # below it the model misses so much weather that a drought could pass for a shift
LEAST_QUARTERS = 5  # in the baseline
YEARS_AFTER = 0.7  # of readings after the event: less is not yet "after"
BASELINE_SLACK = 0.3  # years; a record that begins in spring still has its baseline years
WATCHED_YEARS = 2  # after the event, in which a shift that passes would show
STUB_DAYS = 120  # a year that loses no more than this to a break still counts
WELL_OUTSIDE = 1.3  # times a year's 95 % band, which makes about 99 %
NEAR_EVENT_DAYS = 180  # on either side, a true shift makes any chance jump look lasting
DROUGHT_ODDS = 1.0  # so there a step needs this much more in log odds


def assess(inspection: Inspection, question: Question, *, min_change: float | None = None) -> Assessment:
    """One site's verdict. `min_change` is the least shift that counts, in vol %."""
    found: dict[str, Any] = {}  # the verdict's columns so far: a declined site keeps them
    site, response, periods, judged = inspection.site, None, PeriodBias(), None
    stretch, doubted = None, list[Break]()
    try:
        inspection = inspection.of(cut_to_question(site, question))
        site = inspection.site
        response = inspection.response()
        found["nse"] = response.nse
        event = find_event(site, question)
        dry = dryness(site)
        found |= {"event_start": event.start, "event_end": event.end, **severity(site, event, dry)}
        stretch, doubted = _unbroken(inspection, event)
        response = inspection.response(stretch.span)
        found["nse"] = response.nse
        if bound := stretch.closed_by or stretch.opened_by:
            found |= {"break_kind": bound.cause, "break_date": bound.date}
            judged = stretch.span

        month = first_month(question.year_start, site.lat)
        quarters = Quarters.of(site, response, dry, month, stretch.span)
        before, used = _baseline(quarters.time, event, stretch.span, question.baseline)
        level = float(quarters.bias[before].mean()) if before.any() else 0.0
        response = replace(response, expected=response.expected - level / 100)
        periods = describe.yearly_bias(site, quarters, month, level)
        found["baseline_years"] = _years(quarters.time[before])
        _require_enough(quarters.time[used], before[used], event, stretch, response.nse)

        tested, before = quarters.only(used), before[used]
        evidence = weigh(tested, before, shapes(tested.time, event, searched=question.event is None))
        periods = describe.with_band(periods, evidence)
        found |= describe.prior_trend(evidence, before)
        verdict = _judged(Verdict(**found), site, response, stretch, evidence, periods, min_change)
    except SiteDeclined as declined:
        verdict = Verdict(reasons=declined.reasons, **found)
    verdict = replace(verdict, reasons=(*verdict.reasons, *on_breaks(stretch, doubted, verdict.reasons[0])))
    return Assessment(site, verdict, periods, response.expected if response else np.empty(0), judged)


def _judged(
    known: Verdict,
    site: Site,
    response: Response,
    stretch: Stretch,
    evidence: Evidence,
    periods: PeriodBias,
    min_change: float | None,
) -> Verdict:
    """The verdict that the evidence allows."""
    days = response.scored & stretch.span.holds(site.dates)
    mean = 100 * float(site.theta[days].mean())
    threshold = LEAST_CHANGE * mean if min_change is None else min_change
    event, time = Span(known.event_start, known.event_end), evidence.quarters.time
    since = np.isfinite(periods.bias) & (periods.end >= event.start)
    if stretch.closed_by:
        since &= periods.end - STUB_DAYS <= stretch.span.end
    departures, reach = np.abs(periods.bias[since]), (periods.bias_high - periods.bias)[since]
    verdict = replace(
        known,
        amplitude=departures[: max(len(departures) - 1, 1)].max() if departures.size else np.nan,
        drift=evidence.drift,
        drift_low=evidence.drift - Z95 * evidence.drift_error,
        drift_high=evidence.drift + Z95 * evidence.drift_error,
        p_value=evidence.p_value,
        detection_limit=evidence.detection_limit(threshold),
        threshold=threshold,
    )
    start, stop = in_years(event.start), in_years(event.end)
    context = Context(
        mean=mean,
        passed=evidence.passed,
        years_after=time[-1] + QUARTER / 2 - stop,
        watched_years=_years(time[(time > (start + stop) / 2) & (time < stop + WATCHED_YEARS)]),
        largest=float(departures.max(initial=0)),
        lately=float((np.sign(evidence.drift) * periods.bias[since][-2:]).max(initial=0)),
        last=float((departures * (departures > WELL_OUTSIDE * reach))[-1:].sum()),
        gain=describe.gain(site, response, days, event),
    )
    outcome = decide(verdict, context)
    if outcome in (State.CHANGED, State.RESILIENT):
        timing, shape = describe.timing(evidence, event, passing=outcome is State.RESILIENT)
        where = describe.shift_range(site, response, days, time, shape)
        verdict = replace(verdict, **timing, shift_range=where)
    return explained(verdict, outcome, context, site.theta_unit)


def _unbroken(inspection: Inspection, event: Span) -> tuple[Stretch, list[Break]]:
    """The stretch without a break around the event, and the steps near it that may be the soil's own."""
    drought = Span(event.start - NEAR_EVENT_DAYS, event.end + NEAR_EVENT_DAYS)
    steps = inspection.sensor_steps()
    plain = [
        one for one in steps if one.log_odds > DROUGHT_ODDS or not drought.start <= one.date <= drought.end
    ]
    stretch = Stretch.around(event.start, inspection.readings, joined(inspection.other_breaks(), plain))
    return stretch, [one for one in steps if one not in plain]


def _baseline(time: Floats, event: Span, stretch: Span, asked: Span | None) -> tuple[Bools, Bools]:
    """Which quarters form the baseline, and which take part in the test."""
    inside = (time >= in_years(stretch.start)) & (time <= in_years(stretch.end))
    later = time >= in_years(event.start)
    before = inside & ~later & (asked is None or time <= in_years(asked.end))
    return before, before | (inside & later)


def _years(time: Floats) -> float:
    """How long quarters cover, not counting gaps past three quarters, which a frozen winter never is."""
    return float(np.diff(time).clip(max=3 * QUARTER).sum() + QUARTER) if time.size else 0.0


def _require_enough(time: Floats, before: Bools, event: Span, stretch: Stretch, nse: float) -> None:
    opened, closed = stretch.opened_by, stretch.closed_by
    years = _years(time[before])
    if years < BASELINE_YEARS - BASELINE_SLACK or before.sum() < LEAST_QUARTERS:
        since = Reason(Doubt.BREAK, "between {story} and", story=opened.story) if opened else "before"
        raise SiteDeclined(
            Reason(
                Doubt.NO_BASELINE,
                "No baseline: {years:.1f} years of readings lie {since} the event ({event}), "
                "and {needed} are needed.",
                years=years,
                since=since,
                event=event,
                needed=BASELINE_YEARS,
            )
        )
    after = _years(time[time > in_years(event.end)])
    if closed and after < YEARS_AFTER + 1:
        raise SiteDeclined(
            Reason(Doubt.BREAK, "A break comes too soon after the event: {story}.", story=closed.story)
        )
    if after < YEARS_AFTER:
        raise SiteDeclined(
            Reason(
                Doubt.TOO_EARLY,
                "Too early to tell: the readings cover under a year after the event ({event}).",
                event=event,
            )
        )
    if nse < LEAST_NSE:
        raise SiteDeclined(
            Reason(
                Doubt.POOR_FIT,
                "The model does not fit: weather explains little of this water content (NSE {nse:.2f}). "
                "Look for irrigation, groundwater, or weather from too far away.",
                nse=nse,
            )
        )
