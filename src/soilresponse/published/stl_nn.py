"""The published resilience method (Sections 2.2 to 2.5 of the paper): one site's network judges them all.

The paper is "Detecting the resilience of soil moisture dynamics to drought periods as a function of soil type
and climatic region", EGUsphere preprint 2025-5141. docs/published-methods.md lists where we depart from it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from soilresponse.compiled import side_by_side
from soilresponse.errors import InputError, SiteDeclined
from soilresponse.inspection.breaks import Break, Kind
from soilresponse.inspection.gauge import weather_breaks
from soilresponse.inspection.station import Inspection
from soilresponse.metrics import nse
from soilresponse.periods import PERIOD_MONTHS, Span, first_month, split
from soilresponse.published.network import Architecture, Ensemble
from soilresponse.published.stl_features import weather_features
from soilresponse.reasons import Doubt, Reason, Remark, State, sentences
from soilresponse.records import DAY, Floats, Site
from soilresponse.resilience.drought import cut_to_question, find_event
from soilresponse.resilience.verdict import Assessment, PeriodBias, Question, Verdict
lazy from soilresponse.published.training import train


def judge(
    site: Site, verdict: Verdict, periods: PeriodBias, event: Span, baseline: Span | None, months: int
) -> tuple[Verdict, PeriodBias]:
    """Fill in a verdict that has its threshold, by the paper's rule. In vol %:

        drift = the last period's bias - the baseline
        amplitude = the largest |bias - baseline| from the event to the last period but one

    The soil has changed if |drift| exceeds the threshold. Else it is resilient if the amplitude does, and
    stable if not. The first scored period is the baseline, or the mean of those in `baseline`. A period
    shorter than a year is compared with the baseline of its own season. Raises SiteDeclined if the periods
    do not span the event.
    """
    scored = np.isfinite(periods.bias)
    before = scored & (periods.end < event.start)
    if baseline is not None:
        before &= periods.start <= baseline.end
    season, level = np.arange(len(scored)) % max(12 // months, 1), np.full(len(scored), np.nan)
    used = np.zeros(len(scored), bool)
    for each in np.unique(season[before]):
        own = np.flatnonzero(before & (season == each))[: None if baseline else 1]
        level[season == each], used[own] = periods.bias[own].mean(), True
    if not used.any():
        raise SiteDeclined(
            Reason(
                Doubt.NO_BASELINE,
                "No baseline: no period before {day} has enough readings with weather.",
                day=event.start,
            )
        )
    departure = periods.bias - level
    since = np.flatnonzero(np.isfinite(departure) & (periods.end >= event.start))
    if not since.size or periods.start[since[-1]] <= event.end:
        raise SiteDeclined(
            Reason(Doubt.TOO_EARLY, "No period after {day} has enough readings with weather.", day=event.end)
        )

    drift = float(departure[since[-1]])
    amplitude = float(np.abs(departure[since[:-1]]).max()) if since.size > 1 else np.nan
    limit = "the threshold of {threshold:.2f} vol %"
    if abs(drift) > verdict.threshold:
        state, text = (
            State.CHANGED,
            "The record ends {size:.2f} vol % {way} than it began, beyond " + limit + ".",
        )
    elif amplitude > verdict.threshold:
        state, text = (
            State.RESILIENT,
            "The bias moved by {amplitude:.2f} vol %, then came back within " + limit + ".",
        )
    elif np.isfinite(amplitude):
        state, text = State.STABLE, f"From the event on, the bias stays within {limit}."
    else:
        state, text = State.INCONCLUSIVE, f"The record ends within {limit}, but the event was not recorded."
    code, way = (
        Doubt.EVENT_MISSED if state is State.INCONCLUSIVE else state,
        "drier" if drift > 0 else "wetter",
    )
    reason = Reason(code, text, size=abs(drift), way=way, amplitude=amplitude, threshold=verdict.threshold)
    verdict = replace(
        verdict,
        state=state,
        reasons=(reason,),
        drift=drift,
        amplitude=amplitude,
        baseline_years=used.sum() * months / 12,
    )
    compared = Span(periods.start[used][0], periods.end[since[-1]])
    return _unless_explained(site, verdict, compared), replace(periods, baseline=float(level[since[-1]]))


def _unless_explained(site: Site, verdict: Verdict, compared: Span) -> Verdict:
    """An alarm across a date that the user has named, or across a break in the weather, is not the soil's."""
    known = [Break(day, Kind.REPLACED) for day in site.replaced] + [
        Break(day, Kind.MANAGED) for day in site.managed
    ]
    alarm = verdict.state in (State.RESILIENT, State.CHANGED)
    for one in sorted([*known, *weather_breaks(site)]) if alarm else ():
        if compared.start < one.date <= compared.end:
            first = Reason(Doubt.BREAK, "The record has a break: {story} may be the cause.", story=one.story)
            verdict = replace(verdict, state=State.INCONCLUSIVE, reasons=(first, *verdict.reasons))
            return replace(verdict, break_kind=one.cause, break_date=one.date)
    return verdict


# From the paper:
LAYOUT = Architecture((12, 12, 6), normalise_after=2)
CLASS_PERCENTILES = (30, 70)
DRY, MODERATE, WET = 30, 20, 1  # the paper's codes
THRESHOLD_SPREADS = 3
# By judgement:
LEAST_DAYS = 100  # with readings and weather, to learn from or to score
LEAST_PERIODS = 3  # for a standard deviation
LEAST_SCORED = 0.5  # share of a period's days; with fewer, its mean is that of one season
LONG_ENOUGH = 0.8  # of the longest record's years, for a site to be proposed
LEAST_NSE = 0.5  # "satisfactory"; a site that ignores the weather is steady too, but teaches nothing


class Judged(NamedTuple):
    """The sites' assessments in the order given, and the reference; its name is empty if none could be."""

    assessments: list[Assessment]
    reference: str
    why: str


@dataclass(frozen=True, eq=False)
class _Prepared:
    site: Site  # cut to the question
    weather: Floats

    def class_limits(self) -> Floats:
        return np.nanpercentile(self.site.theta, CLASS_PERCENTILES)

    def inputs(self, limits: Floats) -> Floats:
        theta = self.site.theta
        wetness = np.select(
            [theta < limits[0], theta <= limits[1], theta > limits[1]], [DRY, MODERATE, WET], np.nan
        )
        return np.column_stack([self.weather, wetness])

    def scored(self) -> Floats:
        """The readings of the days that have all inputs."""
        return np.where(np.isfinite(self.weather[:, 0]), self.site.theta, np.nan)


def period_bias(site: Site, expected: Floats, question: Question, months: int = 12) -> PeriodBias:
    """The mean bias of each period from the first reading to the last: Equation 1 of the paper.

        bias = 100 · mean(expected θ - read θ)

    θ is in m³/m³, so the bias is in vol %, and positive where the soil is drier than expected. A period needs
    readings over half its length, or its bias is NaN.
    """
    read = slice(np.isfinite(site.theta).argmax(), None)
    number, edges = split(site.dates[read], first_month(question.year_start, site.lat), months)
    error = 100 * (expected - site.theta)[read]
    known = np.isfinite(error)
    days, total = (np.bincount(number[known], w, len(edges) - 1) for w in (None, error[known]))
    # A product read every third day covers a period as well as a daily sensor does.
    step = np.median(np.diff(np.flatnonzero(known))) if known.sum() > 1 else 1
    bias = np.where(days * step >= LEAST_SCORED * np.diff(edges).astype(int), total / days.clip(1), np.nan)
    none = np.full(len(bias), np.nan)
    return PeriodBias(
        start=edges[:-1],
        end=edges[1:] - DAY,
        days=days.astype(float),
        bias=bias,
        bias_low=none,
        bias_high=none,
    )


class _Candidate(NamedTuple):
    """Sorts the best reference first."""

    poor_fit: bool
    unsteadiness: float
    name: str
    years: int
    bias_spread: float  # vol %


def _candidate(one: _Prepared, question: Question, steadiness: Mapping[str, float]) -> _Candidate | None:
    """How much a site's yearly bias, and its retention curve if any, move for its range of readings."""
    site = one.site
    try:
        response = Inspection(site).response()
    except SiteDeclined:
        return None
    bias = period_bias(replace(site, theta=one.scored()), response.expected, question).bias
    if (years := int(np.isfinite(bias).sum())) < LEAST_PERIODS:
        return None
    spread = float(np.nanstd(bias, ddof=1))
    unsteadiness = np.nanmean([spread, steadiness.get(site.name, np.nan)]) / np.nanstd(site.theta)
    return _Candidate(not response.nse > LEAST_NSE, float(unsteadiness), site.name, years, spread)


def _propose(
    sites: Iterable[_Prepared], question: Question, steadiness: Mapping[str, float]
) -> tuple[str, str]:
    """The steadiest of the longest records, and why."""
    candidates = list(filter(None, side_by_side(lambda one: _candidate(one, question, steadiness), sites)))
    if not candidates:
        return "", f"No site can be the reference: it needs {LEAST_PERIODS} years of readings and weather."
    longest = max(candidate.years for candidate in candidates)
    long = [candidate for candidate in candidates if candidate.years >= LONG_ENOUGH * longest]
    best = min(long)
    curve = steadiness.get(best.name, np.nan)
    return best.name, (
        f"Of the {len(long)} longest records, {best.name} is the steadiest for its range of water content: "
        f"over {best.years} years its bias against a water balance has a standard deviation of "
        f"{best.bias_spread:.2f} vol %"
        + (f", and its retention curve one of {curve:.2f} vol %." if np.isfinite(curve) else ".")
    )


def _train(reference: _Prepared, seed: int) -> Ensemble:
    inputs = reference.inputs(reference.class_limits())
    days = np.isfinite(inputs).all(axis=1)
    return train(inputs[days], reference.site.theta[days], LAYOUT, seed=reference.site.rng(seed)).network


def _prepare(site: Site, question: Question) -> _Prepared:
    site = Inspection(site).of(cut_to_question(site, question)).site
    prepared = _Prepared(site, weather_features(site))
    scored = prepared.scored()
    if np.isfinite(scored).sum() < LEAST_DAYS:
        raise SiteDeclined(
            Reason(Doubt.FEW_READINGS, f"Fewer than {LEAST_DAYS} days have both water content and weather.")
        )
    if np.nanmin(scored) == np.nanmax(scored):
        raise SiteDeclined(Reason(Doubt.CONSTANT, "Its water content never varies."))
    return prepared


def assess_all(
    sites: Sequence[Site],
    question: Question,
    *,
    reference: str | None = None,
    threshold: float | None = None,
    own_classes: bool = False,
    period: str = "year",
    seed: int = 0,
    steadiness: Mapping[str, float] | None = None,
) -> Judged:
    """Train at the reference, then judge each site by how its mean bias moves.

    `threshold` is in vol %; by default it is three standard deviations of the reference's bias.
    `own_classes` takes dry, moderate and wet from each site's own readings, not the reference's.
    `steadiness` is the spread of sites' retention curves over the years, in vol %, for the proposal.
    """
    if period not in PERIOD_MONTHS:
        raise InputError(f"--period {period}: choose from {', '.join(PERIOD_MONTHS)}.")
    if threshold is not None and not 0 < threshold < 100:
        raise InputError(f"--threshold {threshold}: give a positive number of vol %, such as 1.52.")
    months, prepared, declined = PERIOD_MONTHS[period], {}, {}
    for site in sites:
        try:
            prepared[site.name] = _prepare(site, question)
        except SiteDeclined as reason:
            declined[site.name] = reason.reasons

    if reference is None:
        reference, why = _propose(prepared.values(), question, steadiness or {})
        if not reference:
            none = (Reason(Doubt.FEW_READINGS, why),)
            unjudged = [Assessment(site, Verdict(reasons=declined.get(site.name, none))) for site in sites]
            return Judged(unjudged, "", why)
    elif reference in prepared:
        why = f"{reference} was given as the reference."
    else:
        names = ", ".join(list(prepared)[:10]) or "none"
        fault = sentences(declined.get(reference, ())) or "No site has this name."
        raise InputError(f"--reference {reference}: {fault} Usable sites: {names}.")

    trained_on = prepared[reference]
    network, limits = _train(trained_on, seed), trained_on.class_limits()

    def expected_at(one: _Prepared) -> Floats:
        return network.predict(one.inputs(one.class_limits() if own_classes else limits))[0, :, 0]

    if threshold is None:
        bias = period_bias(trained_on.site, expected_at(trained_on), question, months).bias
        if np.isfinite(bias).sum() < LEAST_PERIODS:
            raise InputError(
                f"The reference {reference} has under {LEAST_PERIODS} scored periods, too few for a "
                "threshold. Give --threshold, a shorter --period or another --reference."
            )
        threshold = THRESHOLD_SPREADS * float(np.nanstd(bias, ddof=1))

    def assess(given: Site) -> Assessment:
        if given.name in declined:
            return Assessment(given, Verdict(reasons=declined[given.name]))
        site = prepared[given.name].site
        if site.theta_unit != trained_on.site.theta_unit:
            text = "Its water content is in {unit}, the reference's in {other}."
            units = Reason(Doubt.UNIT, text, unit=site.theta_unit, other=trained_on.site.theta_unit)
            return Assessment(site, Verdict(reasons=(units,)))
        expected = expected_at(prepared[site.name])
        periods = period_bias(site, expected, question, months)
        verdict = Verdict(nse=nse(site.theta, expected), threshold=threshold)
        try:
            event = find_event(site, question)
            verdict = replace(verdict, event_start=event.start, event_end=event.end)
            verdict, periods = judge(site, verdict, periods, event, question.baseline, months)
        except SiteDeclined as reason:
            verdict = replace(verdict, reasons=reason.reasons)
        if site.name == reference:
            in_sample = Reason(Remark.OTHER, "This is the reference, judged in sample.")
            verdict = replace(verdict, reasons=(*verdict.reasons, in_sample))
        return Assessment(site, verdict, periods, expected)

    return Judged([assess(site) for site in sites], reference, why)
