"""From the figures to a state, and the sentence that gives the reason."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from soilresponse.inspection.breaks import Break, Stretch
from soilresponse.reasons import Doubt, Reason, Remark, State
from soilresponse.records import percent_unit
from soilresponse.resilience.verdict import Verdict

SIGNIFICANT = 0.05
RECOVERY_YEARS = 4.0  # the time that the paper gives a soil to come back
# By judgement:
ROUGH = 0.11  # of the mean: past this detection limit, odd years often mimic a passing shift
SIGNIFICANT_IF_ROUGH = 0.01
MILD = 1.0  # an event under this many standard deviations is hardly a drought
LEAST_CHANGE = 0.05  # of the mean water content: about what a good sensor drifts by itself
LARGE_CHANGE = 0.2  # of the mean water content: `stable` promises that such a shift would have been seen
LEAST_WAIT_YEARS = 2.5  # sooner after the event, most soils that will recover have not yet
LEAST_WATCHED_YEARS = 1.0  # of the event's second half and the two years after it
MOST_GAIN = 1.45  # the most by which the swing from wet to dry changes in a soil that is back or stable


class Context(NamedTuple):
    """What bears on the state besides the verdict's own figures."""

    mean: float  # water content, vol %
    passed: float  # the probability that a shift, if there was one, has passed
    years_after: float  # from the event to the last reading
    watched_years: float  # of readings in the event's second half and the two years after it
    largest: float  # departure of any year from the event on, the last one too
    lately: float  # the larger departure of the last two years, in the direction of the drift
    last: float  # the last year's departure if it lies well outside its band, else 0
    gain: float  # the last years' swing from wet to dry over the baseline's, for the same weather


def decide(v: Verdict, c: Context) -> State | Doubt:
    """A state, or the kind of doubt that leaves it open."""
    large = max(LARGE_CHANGE * c.mean, 2 * v.threshold)
    drifted, apart = abs(v.drift) >= v.threshold, not v.drift_low < 0 < v.drift_high
    sharp, significant = v.detection_limit <= large, v.p_value < SIGNIFICANT
    back = sharp and max(-v.drift_low, v.drift_high) <= large and not (drifted and apart)
    if significant and drifted and apart and c.lately >= v.threshold:
        return State.CHANGED if c.years_after >= LEAST_WAIT_YEARS else Doubt.TOO_EARLY
    if not back:
        return Doubt.UNCLEAR_RECOVERY if significant else Doubt.UNPROVEN if sharp else Doubt.NOISY
    if not 1 / MOST_GAIN < c.gain < MOST_GAIN:
        return Doubt.RANGE_CHANGED
    if c.last > 2 * v.threshold:
        return Doubt.ODD_LAST_YEAR
    if significant and c.passed > 0.5 and v.amplitude >= v.threshold:
        rough = v.detection_limit > ROUGH * c.mean and v.p_value > SIGNIFICANT_IF_ROUGH
        return Doubt.UNPROVEN if rough else State.RESILIENT
    if significant and drifted:
        return Doubt.UNCLEAR_RECOVERY
    return (
        Doubt.EVENT_MISSED
        if c.watched_years < LEAST_WATCHED_YEARS
        else Doubt.ODD_YEAR
        if c.largest > large
        else State.STABLE
    )


NOW = "{size:.1f} {unit} {way} than its weather explains"
DRIFT = "drift {drift:+z.1f}, from {drift_low:+z.1f} to {drift_high:+z.1f} {unit}"
SEEN = "a lasting shift of {detection_limit:.1f} {unit} would have been seen four times in five"
TEXTS: dict[State | Doubt, str] = {
    State.CHANGED: "The soil ends " + NOW + " ({p}).",
    State.RESILIENT: "The soil departed from its baseline by up to {amplitude:.1f} {unit} ({p}) "
    "and was back about {recovery_years:.1f} years later (" + DRIFT + ").",
    State.STABLE: "No shift was found ({p}); " + SEEN + ".",
    Doubt.NOISY: "Too noisy to tell: no shift was found ({p}), but only " + SEEN + ", "
    "which is {share:.0%} of the mean water content.",
    Doubt.UNPROVEN: "A shift is neither shown nor ruled out ({p}; " + DRIFT + ").",
    Doubt.UNCLEAR_RECOVERY: "Recovery is unclear: the bias moved ({p}), and may not have come back ("
    + DRIFT
    + ").",
    Doubt.TOO_EARLY: "Too early to tell: {years_after:.1f} years after the event the soil is "
    + NOW
    + " ({p}), "
    "but it may yet recover.",
    Doubt.RANGE_CHANGED: "The range changed: the mean is as before ("
    + DRIFT
    + "), but the swing from wet to "
    "dry is {gain:z.0%} of what it was. Check the sensor, then the retention curve.",
    Doubt.EVENT_MISSED: "The event was not recorded: there is no lasting shift (" + DRIFT + "), "
    "but too few readings follow the event to tell a stable soil from one that recovered.",
    Doubt.ODD_YEAR: "One year stands out: it lies {largest:.1f} {unit} off the baseline, "
    "in a course that does not follow the event ({p}).",
    Doubt.ODD_LAST_YEAR: "The last year stands out: {last:.1f} {unit} off the baseline, too soon to judge.",
    Doubt.OTHER_TIME: "A shift passed at another time: the bias moved ({p}) and came back (" + DRIFT + ").",
}
SMALL = "The bias moved ({p}), but ends within {threshold:.1f} {unit} of the baseline's mean; " + SEEN + "."
FITS = {
    "yes": "which fits the event",
    "no": "which does not fit the event: look for another cause, such as a new sensor or crop",
    "unclear": "but too vaguely to say whether that fits the event",
}


def explained(v: Verdict, outcome: State | Doubt, c: Context, theta_unit: str) -> Verdict:
    """The verdict with its state and reasons."""
    if outcome is State.RESILIENT and (v.onset_fits_event == "no" or v.onset < v.event_start - 365):
        outcome = Doubt.OTHER_TIME
    p, shifted = "p < 0.001" if v.p_value < 0.001 else f"p = {v.p_value:.3f}", not np.isnat(v.onset)
    values: dict[str, Any] = (
        vars(v) | c._asdict() | {"unit": percent_unit(theta_unit), "p": p, "size": abs(v.drift)}
    )
    values |= {"way": "drier" if v.drift > 0 else "wetter", "share": v.detection_limit / c.mean}
    values |= {"month": v.onset.astype("datetime64[M]"), "fits": FITS.get(v.onset_fits_event)}
    said: list[tuple[bool, StrEnum, str]] = [
        (True, outcome, SMALL if outcome is State.STABLE and v.p_value < SIGNIFICANT else TEXTS[outcome]),
        (
            outcome is State.CHANGED and c.years_after < RECOVERY_YEARS - 0.3,
            Remark.OTHER,
            "That is only {years_after:.1f} years after the event, so it may yet recover.",
        ),
        (shifted, Remark.ONSET, "The shift began around {month}, {fits}."),
        (
            shifted and v.prior_trend_p < SIGNIFICANT,
            Remark.PRIOR_TREND,
            "The bias was already moving before the event, by {prior_trend:+.1f} {unit} a year.",
        ),
        (v.event_severity < MILD, Remark.MILD_EVENT, "The event was hardly a drought here."),
    ]
    reasons = tuple(Reason(code, text, **values) for holds, code, text in said if holds)
    return replace(v, state=outcome if isinstance(outcome, State) else State.INCONCLUSIVE, reasons=reasons)


def on_breaks(stretch: Stretch | None, doubted: Sequence[Break], first: Reason) -> Iterator[Reason]:
    """A reason for each break, except one that the `first` reason is about."""
    named = {Doubt.NO_BASELINE: "Judged only from {story}.", Doubt.BREAK: "Judged only up to {story}."}
    for (code, text), bound in zip(named.items(), stretch[1:3] if stretch else (), strict=False):
        if bound and first.code is not code:
            yield Reason(Remark.BREAK, text, story=bound.story)
    for one in stretch.beyond if stretch else ():
        yield Reason(Remark.BREAK, "Outside that period: {story}.", story=one.story)
    for one in doubted:
        text = "On {day} {evidence}; so near the event, that is not taken for a break."
        yield Reason(Remark.BREAK, text, day=one.date, evidence=one.evidence)
