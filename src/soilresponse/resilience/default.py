"""The default method: a station's sensors against their own past, from weather alone."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from soilresponse.errors import SiteDeclined
from soilresponse.inspection.breaks import Break, Kind
from soilresponse.inspection.priors import PRIORS, Priors
from soilresponse.inspection.profile import Z95, Profile
from soilresponse.inspection.quarters import Quarters, as_date, in_years
from soilresponse.inspection.station import Inspection, profiles
from soilresponse.inspection.terms import ALL
from soilresponse.periods import Span, first_month
from soilresponse.physics.stores import climatic_anomaly
from soilresponse.reasons import ALARMS, Cause, Doubt, Reason, State
from soilresponse.records import DAY, Bools, Floats, Site, Station
from soilresponse.resilience import describe
from soilresponse.resilience.drought import BASELINE_YEARS, NO_EVENT, cut_to_question, find_event, severity
from soilresponse.resilience.evidence import Evidence, weigh
from soilresponse.resilience.states import LEAST_CHANGE, Context, decide, explained
from soilresponse.resilience.verdict import Assessment, Question, StationAssessment, Verdict

QUARTER = 0.25  # years
POSSIBLE_VISIT = 0.15  # judgement: a service visit at the event that is this probable prevents an alarm
FAULTS = tuple(kind for kind in Kind if kind is not Kind.SHIFT)
DETECTABLE = 8.0  # standard errors at which a lasting shift is found four times in five at 40 USCRN stations
# By judgement:
LEAST_NSE = 0.3  # below it the model misses so much weather that a drought could pass for a shift
YEARS_AFTER = 0.7  # of readings after the event: less is not yet "after"
BASELINE_SLACK = 0.3  # years; a record that begins in spring still has its baseline years
LAST_YEARS = 1.9  # eight quarters: one year alone scatters too much to show where a soil ends
RECENT_YEARS = 5  # of the baseline, from which a departure must show


def assess_station(
    station: Station,
    questions: Sequence[Question],
    *,
    check: bool = True,
    min_change: float | None = None,
    priors: Priors = PRIORS,
) -> list[StationAssessment]:
    """The verdicts for each question; those may differ only in the event. `min_change` is in vol %."""
    sensors = [Inspection.screened(site, check=check) for site in station.sites]
    for n, one in enumerate(sensors):
        try:
            sensors[n] = one.of(cut_to_question(one.site, questions[0]))
        except SiteDeclined:
            sensors[n] = Inspection(replace(one.site, theta=np.full(len(one.site.dates), np.nan)))
    longest = max((one.site for one in sensors), key=lambda site: np.isfinite(site.theta).sum())
    models: dict[Span | None, list[Profile]] = {}
    answers = []
    for question in questions:
        event = None
        with suppress(SiteDeclined):
            event = find_event(longest, question)
        unused = Span(question.baseline.end + DAY, event.start - DAY) if event and question.baseline else None
        if unused not in models:
            models[unused] = list(profiles(sensors, unused, priors))
        found = {
            a.site.name: a for model in models[unused] for a in _profile(model, question, event, min_change)
        }
        own = [found.get(one.site.name) or _unmodelled(one, question, event) for one in sensors]
        answers.append(StationAssessment(station.name, tuple(own)))
    return answers


def _profile(
    profile: Profile, question: Question, event: Span | None, min_change: float | None
) -> Iterator[Assessment]:
    evidence = weigh(profile, event) if event else None
    for k, own in enumerate(profile.sensors):
        site, breaks, homogenised = own.site, profile.breaks(k), profile.homogenised(k)
        verdict = Verdict(nse=own.response.nse)
        bias, before = -100 * own.level * own.residual, np.zeros(len(own.time), bool)
        if event and evidence:
            bias += 100 * own.level * evidence.weights() @ _faults(evidence, k)
            before = own.time < in_years(event.start)
            verdict = replace(_about(verdict, site, event, breaks), baseline_years=_years(own.time[before]))
        bias -= bias[before].mean() if before.any() else 0.0
        baseline = own.days[before.repeat(own.counts)] if before.any() else own.days
        expected = own.response.expected + np.mean((homogenised[0] - own.response.expected)[baseline])
        periods = describe.yearly_bias(own, bias, first_month(question.year_start, site.lat))
        found = Assessment(site, verdict, periods, expected, own.response.scored, breaks, (), homogenised)
        try:
            if not (event and evidence):
                raise SiteDeclined(NO_EVENT)
            _require_enough(own, before, event)
            verdict = replace(verdict, **describe.prior_trend(own, bias, before))
            others = sorted(_other_shifts(evidence, k), key=lambda one: one.date)
            if overruled := [one.date for one in others if not one.probable]:
                found = replace(found, overruled=overruled, of_soil=profile.homogenised(k, overruled)[0])
            verdict = _judged(replace(found, verdict=verdict), evidence, k, others, min_change)
        except SiteDeclined as declined:
            verdict = replace(verdict, reasons=declined.reasons)
        yield replace(found, verdict=verdict)


def _about(verdict: Verdict, site: Site, event: Span, breaks: Sequence[Break] = ()) -> Verdict:
    """The verdict with the event, and the dated break that lies nearest to it."""
    middle = event.start + (event.end - event.start) // 2
    dated = [one for one in breaks if one.kind not in (Kind.SETTLING, Kind.DRIFT)]
    if nearest := min(dated, key=lambda one: abs(one.date - middle), default=None):
        verdict = replace(verdict, break_kind=nearest.cause, break_date=nearest.date)
    figures = severity(site, event, climatic_anomaly(site))
    return replace(verdict, event_start=event.start, event_end=event.end, **figures)


def _unmodelled(sensor: Inspection, question: Question, event: Span | None) -> Assessment:
    """A sensor that has no fit, or too few quarters for the model."""
    verdict = _about(Verdict(), sensor.site, event) if event else Verdict()
    try:
        cut_to_question(sensor.site, question)
        verdict = replace(verdict, nse=sensor.response().nse)
    except SiteDeclined as declined:
        return Assessment(sensor.site, replace(verdict, reasons=declined.reasons))
    short = Reason(Doubt.NO_BASELINE, "No baseline: the readings cover under a year and a half.")
    return Assessment(sensor.site, replace(verdict, reasons=(short,)), expected=sensor.response().expected)


def _judged(
    found: Assessment, evidence: Evidence, k: int, others: Sequence[Break], min_change: float | None
) -> Verdict:
    """The verdict that the evidence allows for sensor k."""
    own, event = evidence.profile.sensors[k], Span(found.verdict.event_start, found.verdict.event_end)
    mean = 100 * own.level
    threshold = LEAST_CHANGE * mean if min_change is None else min_change
    error = mean * evidence.estimate(k, evidence.lasting)[1]
    yearly = abs(found.periods.bias[np.isfinite(found.periods.bias) & (found.periods.end >= event.start)])
    verdict = replace(
        found.verdict,
        probability=float(evidence.weights() @ evidence.beyond(k, threshold / mean)),
        amplitude=float(yearly[: max(len(yearly) - 1, 1)].max()) if yearly.size else np.nan,
        p_value=evidence.p_value(k),
        detection_limit=max(DETECTABLE * error, threshold + 2 * error),
        threshold=threshold,
    )
    context = _context(found, evidence, k, event, threshold)
    outcome = decide(verdict, context)
    # An alarm's figures come from the fits that agree with it.
    agreeing = evidence.shifted & (evidence.lasting == (outcome is State.CHANGED))
    weights = evidence.weights(agreeing if outcome in ALARMS else True)
    bias = -mean * (own.residual - _faults(evidence, k))
    last = own.time > max(own.time[-1] - LAST_YEARS, in_years(event.end + DAY))
    drifts = bias[:, last].mean(axis=1) - bias[:, own.time < in_years(event.start)].mean(axis=1)
    drift = float(weights @ drifts)
    reach = Z95 * float(np.sqrt(error**2 + weights @ (drifts - drift) ** 2))
    verdict = replace(verdict, drift=drift, drift_low=drift - reach, drift_high=drift + reach)
    if outcome in ALARMS:
        course = weights @ evidence.shapes.at(own.time)
        onset, _, life, _ = np.nan_to_num(evidence.shapes, posinf=0) @ weights
        verdict = replace(
            verdict,
            onset=as_date(onset),
            onset_fits_event="yes",
            recovery_years=life or np.nan,
            shift_range=describe.shift_range(own, found.homogenised[0], course),
        )
    return explained(verdict, outcome, context, own.site.theta_unit, others)


def _context(found: Assessment, evidence: Evidence, k: int, event: Span, threshold: float) -> Context:
    own, weights = evidence.profile.sensors[k], evidence.weights()
    time, mean, start, stop = own.time, 100 * own.level, in_years(event.start), in_years(event.end + DAY)
    before = (time < start) & (time > time[time < start][-1] - RECENT_YEARS)
    late = time > time[-1] - LAST_YEARS

    def departure(residual: Floats, quarters: Bools = late) -> float:
        return mean * (residual[quarters].mean() - residual[before].mean())

    def moved(*kinds: Kind) -> float:
        return abs(departure(weights @ evidence.explained(k, *kinds)))

    toward = np.sign(evidence.estimate(k, evidence.shifted)[0])
    shown = toward * (own.residual - evidence.weights(evidence.shifted) @ evidence.explained(k, *FAULTS))
    causes = {Cause.NONE: threshold} | {
        cause: moved(*(kind for kind in Kind if kind.cause is cause))
        for cause in (Cause.SENSOR, Cause.WEATHER, Cause.OTHER_TIME)
    }
    possible = evidence.profile.breaks(k, POSSIBLE_VISIT)
    visits = [one.date for one in possible if one.kind is Kind.VISIT and toward * one.size > threshold]
    dated = (*own.site.replaced, *own.site.managed, *visits)
    recorded = np.any((time > start - QUARTER) & (time < stop + QUARTER))
    lasting = weights * evidence.lasting
    return Context(
        lasting=float(lasting @ evidence.beyond(k, threshold / mean)),
        large=float(lasting @ evidence.beyond(k, 2 * threshold / mean)),
        soon=departure(shown, (time > stop) & (time < time[time > stop][0] + LAST_YEARS)),
        late=departure(shown),
        drifted=moved(Kind.DRIFT),
        moved_by=max(causes, key=causes.__getitem__),
        interrupted=any(start - 0.5 < in_years(day) < stop + 1 for day in dated),
        as_read=departure(toward * own.residual),
        depths=len(evidence.profile.sensors),
        years_after=time[-1] + QUARTER / 2 - stop,
        watched_years=_years(time[(time > (start + stop) / 2) & (time < stop + 2)]) * recorded,
        gain=describe.gain(own, found.homogenised[0], event),
    )


def _faults(evidence: Evidence, k: int) -> Floats:
    """Their part of the residual, on (fit, quarter). A lone sensor's drift may be the soil's: it stays."""
    alone = len(evidence.profile.sensors) == 1
    return evidence.explained(k, *(kind for kind in FAULTS if not (alone and kind is Kind.DRIFT)))


def _other_shifts(evidence: Evidence, k: int) -> Iterator[Break]:
    """The breaks, as probable as they are once the event is weighed, and the soil's shifts at other times."""
    profile, best = evidence.profile, evidence.terms[np.argmax(evidence.log_weight)]
    probability = evidence.weights() @ evidence.terms[:, 0]
    own = np.array([term.sensor in (k, ALL) for term in profile.terms])
    for one in profile.breaks(k):
        yield one._replace(
            probability=float(
                probability[(profile.dates == one.date) & (profile.kinds == one.kind) & own].max()
            )
        )
    for n in np.flatnonzero((best[0] > 0.5) & (profile.kinds == Kind.SHIFT)):
        yield profile.as_break(k, n, best[0, n], best[1, n], np.sqrt(best[2, n]))


def _years(time: Floats) -> float:
    """How long quarters cover, not counting gaps past three quarters, which a frozen winter never is."""
    return float(np.diff(time).clip(max=3 * QUARTER).sum() + QUARTER) if time.size else 0.0


def _require_enough(own: Quarters, before: Bools, event: Span) -> None:
    years = _years(own.time[before])
    if years < BASELINE_YEARS - BASELINE_SLACK:
        text = (
            "No baseline: {years:.1f} years of readings lie before the event ({event}), "
            "and about {needed} are needed."
        )
        raise SiteDeclined(Reason(Doubt.NO_BASELINE, text, years=years, event=event, needed=BASELINE_YEARS))
    if _years(own.time[own.time > in_years(event.end + DAY)]) < YEARS_AFTER:
        text = "Too early to tell: the readings cover under a year after the event ({event})."
        raise SiteDeclined(Reason(Doubt.TOO_EARLY, text, event=event))
    if own.response.nse < LEAST_NSE:
        text = (
            "The model does not fit: weather explains little of this water content (NSE {nse:.2f}). "
            "Look for irrigation, groundwater, or weather from too far away."
        )
        raise SiteDeclined(Reason(Doubt.POOR_FIT, text, nse=own.response.nse))
