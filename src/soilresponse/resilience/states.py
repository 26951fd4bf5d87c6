"""From the evidence to a state, and the sentence that gives the reason."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from soilresponse.inspection.breaks import Break
from soilresponse.reasons import ALARMS, Cause, Doubt, Reason, Remark, State
from soilresponse.records import percent_unit
from soilresponse.resilience.verdict import Verdict

SIGNIFICANT = 0.05
RECOVERY_YEARS = 4.0  # the time that the paper gives a soil to come back
# Probabilities, tuned on 40 USCRN stations with simulated faults:
LIKELY = 2 / 3  # an alarm needs a shift to be this probable, and `stable` needs none to be
RULED_OUT = 0.06  # `stable` also needs a large lasting shift to be less probable than this,
NO_SIGN = 0.2  # and a p-value above this, unless any shift that counts is ruled out too
# By judgement:
MILD = 1.0  # an event under this many standard deviations is hardly a drought
LEAST_CHANGE = 0.05  # of the mean water content: about what a good sensor drifts by itself
LEAST_WAIT_YEARS = 2.5  # sooner after the event, most soils that will recover have not yet
LEAST_WATCHED_YEARS = 1.0  # of the event's second half and the two years after it
MOST_GAIN = 1.45  # the most by which the swing from wet to dry changes in a soil that is back or stable


class Context(NamedTuple):
    """What bears on the state besides the verdict's own figures. Departures are in the shift's direction."""

    lasting: float  # the probability of a shift that began with the event and stayed
    large: float  # that of one which is twice the threshold
    soon: float  # the departure in the two years after the event, without breaks, in vol %
    late: float  # and in the last two years
    drifted: float  # the size of what was put down to a drift of the sensor, in the same years
    moved_by: Cause  # what else moved the last two years most, if that was by more than the threshold
    interrupted: bool  # at the event, by a known break or by a service visit that may have moved the readings
    as_read: float  # `late` with all breaks left in
    depths: int  # that were judged together
    years_after: float  # from the event to the last reading
    watched_years: float  # of readings from the event's middle to two years after it; 0 if it has none
    gain: float  # the last years' swing from wet to dry over the baseline's, for the same weather


def decide(v: Verdict, c: Context) -> State | Doubt:
    """A state, or the kind of doubt that leaves it open. What the model finds must show in the bias too."""
    shifted = v.probability > LIKELY and v.p_value < SIGNIFICANT and c.soon > v.threshold
    if shifted and c.interrupted:
        return Doubt.BREAK
    if shifted and c.late > max(v.threshold, c.soon / 2) and c.as_read > v.threshold:
        return State.CHANGED if c.years_after >= LEAST_WAIT_YEARS else Doubt.TOO_EARLY
    if shifted and (abs(c.late) > v.threshold or c.lasting > v.probability / 2):
        return Doubt.UNCLEAR_RECOVERY
    hinted = v.probability > (1 - LIKELY if v.p_value > NO_SIGN else RULED_OUT)
    if not shifted and (hinted or c.large > RULED_OUT or (c.depths == 1 and c.drifted > v.threshold)):
        return Doubt.UNPROVEN
    if not 1 / MOST_GAIN < c.gain < MOST_GAIN:
        return Doubt.RANGE_CHANGED
    if shifted:
        return State.RESILIENT
    return State.STABLE if c.watched_years >= LEAST_WATCHED_YEARS else Doubt.EVENT_MISSED


NOW = "{size:.1f} {unit} {way} than its weather explains"
DRIFT = "drift {drift:+z.1f}, from {drift_low:+z.1f} to {drift_high:+z.1f} {unit}"
TEXTS: dict[State | Doubt, str] = {
    State.CHANGED: "A shift began with the event ({chance}, {p}), and the soil ends " + NOW + ".",
    State.RESILIENT: "A shift began with the event ({chance}, {p}). "
    "The soil departed from its baseline by up to "
    "{amplitude:.1f} {unit} and was back about {recovery_years:.1f} years later (" + DRIFT + ").",
    State.STABLE: "There is no sign that a shift began with the event ({chance} that one did); "
    "a lasting shift of {detection_limit:.1f} {unit} would have been seen four times in five.",
    Doubt.UNPROVEN: "A shift at the event is neither shown nor ruled out ({chance}, {p}; " + DRIFT + ").",
    Doubt.UNCLEAR_RECOVERY: "Recovery is unclear: the bias moved with the event ({chance}), "
    "and may or may not have come back (" + DRIFT + ").",
    Doubt.BREAK: "The bias moved with the event ({chance}), "
    "but a break in the record lies too near to tell them apart.",
    Doubt.TOO_EARLY: "Too early to tell: {years_after:.1f} years after the event the soil is "
    + NOW
    + " ({chance}), but it may yet recover.",
    Doubt.RANGE_CHANGED: "The range changed: the swing from wet to dry is {gain:z.0%} of what it was ("
    + DRIFT
    + "). Check the sensor, then the retention curve.",
    Doubt.EVENT_MISSED: "The event was not recorded: too few readings lie in and after it "
    "to tell whether the soil was stable (" + DRIFT + ").",
}


def cause_of(outcome: State | Doubt, v: Verdict, c: Context, others: Sequence[Break]) -> Cause:
    """The event for an alarm; else what caused the largest other shift that counts, if the event did not."""
    if outcome in ALARMS:
        return Cause.EVENT
    largest = max(
        (one for one in others if abs(one.size) > v.threshold), key=lambda b: abs(b.size), default=None
    )
    if v.probability < 0.5 and largest:
        return Cause.OTHER_TIME if largest.cause is Cause.MANAGEMENT else largest.cause
    return c.moved_by if outcome is State.STABLE else Cause.UNKNOWN


def explained(
    v: Verdict, outcome: State | Doubt, c: Context, theta_unit: str, others: Sequence[Break]
) -> Verdict:
    """The verdict with its state, cause and reasons."""
    unit, alarm = percent_unit(theta_unit), outcome in ALARMS
    allowed = [one for one in others if one.probable]
    values: dict[str, Any] = vars(v) | c._asdict() | {"unit": unit, "size": abs(v.drift)}
    values |= {"way": "drier" if v.drift > 0 else "wetter", "month": v.onset.astype("datetime64[M]")}
    values["chance"] = f"probability {np.clip(v.probability, 0.01, 0.99):.2f}"
    values["p"] = "p < 0.001" if v.p_value < 0.001 else f"p = {v.p_value:.3f}"
    said: list[tuple[bool, StrEnum, str]] = [
        (True, outcome, TEXTS[outcome]),
        (
            outcome is State.CHANGED and c.years_after < RECOVERY_YEARS - 0.3,
            Remark.OTHER,
            "That is only {years_after:.1f} years after the event, so it may yet recover.",
        ),
        (
            outcome is State.STABLE and abs(v.drift) > v.threshold,
            Remark.OTHER,
            "The record ends " + NOW + ", but that cannot be tied to the event.",
        ),
        (
            outcome is State.STABLE and c.moved_by is not Cause.NONE and not allowed,
            Remark.OTHER,
            "Allowed for: small shifts of no clear date ({moved_by}).",
        ),
        (alarm, Remark.ONSET, "It began around {month}."),
        (alarm and c.depths > 1, Remark.OTHER, "The {depths} depths were judged together."),
        (
            alarm and v.prior_trend_p < SIGNIFICANT,
            Remark.PRIOR_TREND,
            "The bias was already moving before the event, by {prior_trend:+.1f} {unit} a year.",
        ),
        (v.event_severity < MILD, Remark.MILD_EVENT, "The event was hardly a drought here."),
    ]
    reasons = [Reason(code, text, **values) for holds, code, text in said if holds]
    if alarm and c.depths == 1:
        reasons.append(Reason(Remark.OTHER, "No other depth confirms it.", for_pixel=""))
    for one in others:
        text = "Allowed for: {story}" + (", {size:+z.1f} {unit}." if np.isfinite(one.size) else ".")
        if not one.probable:
            text = "What looks like {story} may be the event's doing instead."
        reasons.append(Reason(Remark.BREAK, text, story=one.story, size=one.size, unit=unit))
    state = outcome if isinstance(outcome, State) else State.INCONCLUSIVE
    return replace(v, state=state, cause=cause_of(outcome, v, c, allowed), reasons=tuple(reasons))
