"""From the figures to a state, and the sentence that gives the reason."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from soilresponse.inspection.breaks import Stretch
from soilresponse.records import percent_unit
from soilresponse.resilience.verdict import Verdict

SIGNIFICANT = 0.05
ROUGH = 0.11  # of the mean: past this detection limit, odd years often mimic a passing shift
SIGNIFICANT_IF_ROUGH = 0.01
MILD = 1.0  # an event under this many standard deviations is hardly a drought
LEAST_CHANGE = 0.05  # of the mean water content: about what a good sensor drifts by itself
LARGE_CHANGE = 0.2  # of the mean water content: `stable` promises that such a shift would have been seen
RECOVERY_YEARS = 4.0  # the time that the paper gives a soil to come back
LEAST_WAIT_YEARS = 2.5  # sooner after the event, most soils that will recover have not yet
LEAST_WATCHED_YEARS = 1.0  # of the event's second half and the two years after it
MOST_GAIN = (
    1.45  # the swing from wet to dry may change by this factor in a soil that is called back or stable
)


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


def decide(v: Verdict, c: Context) -> str:
    """A state, or the kind of doubt that leaves it open."""
    large = max(LARGE_CHANGE * c.mean, 2 * v.threshold)
    drifted, apart = abs(v.drift) >= v.threshold, not v.drift_low < 0 < v.drift_high
    sharp, significant = v.detection_limit <= large, v.p_value < SIGNIFICANT
    back = sharp and max(-v.drift_low, v.drift_high) <= large and not (drifted and apart)
    if significant and drifted and apart and c.lately >= v.threshold:
        return "changed" if c.years_after >= LEAST_WAIT_YEARS else "early"
    if not back:
        return "unsettled" if significant else "suspect" if sharp else "noisy"
    if not 1 / MOST_GAIN < c.gain < MOST_GAIN:
        return "reshaped"
    if c.last > 2 * v.threshold:
        return "recent"
    if significant and c.passed > 0.5 and v.amplitude >= v.threshold:
        rough = v.detection_limit > ROUGH * c.mean and v.p_value > SIGNIFICANT_IF_ROUGH
        return "suspect" if rough else "resilient"
    if significant and drifted:
        return "unsettled"
    return (
        "unwatched" if c.watched_years < LEAST_WATCHED_YEARS else "erratic" if c.largest > large else "stable"
    )


def explained(v: Verdict, outcome: str, c: Context, stretch: Stretch, theta_unit: str) -> Verdict:
    """The verdict with its state and reason."""
    if outcome == "resilient" and (v.onset_fits_event == "no" or v.onset < v.event_start - 365):
        outcome = "unrelated"
    unit = percent_unit(theta_unit)
    now = f"{abs(v.drift):.1f} {unit} {'drier' if v.drift > 0 else 'wetter'} than its weather explains"
    drift = f"drift {v.drift:+z.1f}, from {v.drift_low:+z.1f} to {v.drift_high:+z.1f} {unit}"
    p = "p < 0.001" if v.p_value < 0.001 else f"p = {v.p_value:.3f}"
    seen = f"a lasting shift of {v.detection_limit:.1f} {unit} would have been seen four times in five"
    small = f"The bias moved ({p}), but ends within {v.threshold:.1f} {unit} of the baseline's mean"
    after = f"{c.years_after:.1f} years after the event"
    reason = {
        "changed": f"The soil ends {now} ({p})."
        + (f" That is only {after}, so it may yet recover." if c.years_after < RECOVERY_YEARS - 0.3 else ""),
        "resilient": f"The soil departed from its baseline by up to {v.amplitude:.1f} {unit} ({p}) "
        f"and was back about {v.recovery_years:.1f} years later ({drift}).",
        "stable": f"{small if v.p_value < SIGNIFICANT else f'No shift was found ({p})'}; {seen}.",
        "noisy": f"Too noisy to tell: no shift was found ({p}), but only {seen}, "
        f"which is {v.detection_limit / c.mean:.0%} of the mean water content.",
        "suspect": f"A shift is neither shown nor ruled out ({p}; {drift}).",
        "unsettled": f"Recovery is unclear: the bias moved ({p}), and may not have come back ({drift}).",
        "early": f"Too early to tell: {after} the soil is {now} ({p}), but it may yet recover.",
        "reshaped": f"The range changed: the mean is as before ({drift}), but the swing from wet to dry is "
        f"{c.gain:z.0%} of what it was. Check the sensor, then the retention curve.",
        "unwatched": f"The event was not recorded: there is no lasting shift ({drift}), "
        "but too few readings follow the event to tell a stable soil from one that recovered.",
        "erratic": f"One year stands out: it lies {c.largest:.1f} {unit} off the baseline, "
        f"in a course that does not follow the event ({p}).",
        "recent": f"The last year stands out: {c.last:.1f} {unit} off the baseline, too soon to judge.",
        "unrelated": f"A shift passed at another time: the bias moved ({p}) and came back ({drift}).",
    }[outcome]
    if not np.isnat(v.onset):
        fits = {
            "yes": "which fits the event",
            "no": "which does not fit the event: look for another cause, such as a new sensor or crop",
            "unclear": "but too vaguely to say whether that fits the event",
        }[v.onset_fits_event]
        reason += f" The shift began around {v.onset.astype('datetime64[M]')}, {fits}."
        if v.prior_trend_p < SIGNIFICANT:
            reason += f" The bias was already moving before the event, by {v.prior_trend:+.1f} {unit} a year."
    if v.event_severity < MILD:
        reason += " The event was hardly a drought here."
    for word, bound in (("from", stretch.opened_by), ("up to", stretch.closed_by)):
        if bound:
            reason += f" Judged only {word} {bound.story}."
    if stretch.beyond:
        reason += f" Outside that period: {'; '.join(other.story for other in stretch.beyond)}."
    return replace(
        v, state=outcome if outcome in ("stable", "resilient", "changed") else "inconclusive", reason=reason
    )
