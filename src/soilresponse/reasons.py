"""Outcomes as data. A reason has a code and values, and becomes a sentence only where it is shown."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any


class State(StrEnum):
    """A soil after a drought."""

    STABLE = "stable"
    RESILIENT = "resilient"
    CHANGED = "changed"
    INCONCLUSIVE = "inconclusive"


ALARMS = (State.CHANGED, State.RESILIENT)


class Cause(StrEnum):
    """What is behind a shift or a break in a record."""

    EVENT = "event"
    SENSOR = "sensor"
    WEATHER = "weather"
    MANAGEMENT = "management"
    OTHER_TIME = "other time"
    NONE = "none"
    UNKNOWN = "unknown"


class Doubt(StrEnum):
    """Why a site has no answer, or a less sure one."""

    NO_READINGS = "no usable readings"
    NO_WEATHER = "no usable weather"
    FEW_READINGS = "too few readings"
    CONSTANT = "the readings never vary"
    UNIT = "unsuitable unit"
    POOR_FIT = "the model does not fit"
    NO_BASELINE = "no baseline"
    TOO_EARLY = "too early to tell"
    BREAK = "a break in the record"
    NOT_COMPARABLE = "the periods cannot be compared"
    UNPROVEN = "a shift is neither shown nor ruled out"
    UNCLEAR_RECOVERY = "recovery is unclear"
    RANGE_CHANGED = "the range changed"
    EVENT_MISSED = "the event was not recorded"
    SHARED_DRIFT = "the whole map drifts"
    UNKNOWN_SITE = "the model does not know the site"
    UNLIKE_TRAINING = "unlike the model's training"
    MOVED_PROBE = "the probe may have moved"


class Remark(StrEnum):
    """What a reason adds to its first sentence."""

    ONSET = "onset"
    PRIOR_TREND = "prior trend"
    MILD_EVENT = "mild event"
    BREAK = "break"
    ADVICE = "advice"
    OTHER = "remark"


class Reason:
    """`text` has a place for each value. `for_pixel` replaces it on a map, where nobody tends a sensor.

    >>> short = Reason(Doubt.FEW_READINGS, "Only {days} days have a reading.", days=12)
    >>> short.code.value, short.values["days"], str(short)
    ('too few readings', 12, 'Only 12 days have a reading.')
    """

    def __init__(self, code: StrEnum, text: str, *, for_pixel: str | None = None, **values: Any) -> None:
        self.code, self.text, self.for_pixel, self.values = code, text, for_pixel, values

    def sentence(self, *, pixel: bool = False) -> str:
        text = self.for_pixel if pixel and self.for_pixel is not None else self.text
        values = {k: v.sentence(pixel=pixel) if isinstance(v, Reason) else v for k, v in self.values.items()}
        return text.format(**values) if values else text

    def __str__(self) -> str:
        return self.sentence()

    def __repr__(self) -> str:
        return f"Reason({self.code!r}, {self.values})"


def sentences(reasons: Iterable[Reason], *, pixel: bool = False) -> str:
    """The reasons as one text."""
    return " ".join(filter(None, (reason.sentence(pixel=pixel) for reason in reasons)))
