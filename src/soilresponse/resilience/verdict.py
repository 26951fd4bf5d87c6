"""What is asked of a resilience method, and what it answers for one site."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.stats import false_discovery_control

from soilresponse.inspection.breaks import STEPS, Break, Kind
from soilresponse.periods import Span
from soilresponse.physics.stores import climatic_deficit
from soilresponse.reasons import ALARMS, Cause, Reason, State, sentences
from soilresponse.records import DAY, NO_DATE, Bools, Dates, Floats, Site
from soilresponse.retention.shift import CurveShift

STATES = tuple(state.value for state in State)
FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True, kw_only=True)
class Question:
    """The options that both methods share."""

    event: Span | None = None  # None: each site's worst drought
    baseline: Span | None = None  # None: everything before the event
    end: np.datetime64 | None = None  # the last day to use
    settling_days: int = 0  # dropped after installation and after each known replacement
    year_start: int | None = None  # month; None: January, or July south of the equator


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """One row of `summary.csv`. Bias is expected minus observed in vol %, so positive means drier."""

    state: State = State.INCONCLUSIVE
    drift: float = np.nan
    drift_low: float = np.nan
    drift_high: float = np.nan
    amplitude: float = np.nan
    p_value: float = np.nan
    detection_limit: float = np.nan
    nse: float = np.nan
    reasons: tuple[Reason, ...] = ()  # the first has the gist
    threshold: float = np.nan  # the least shift that counts, vol %
    event_start: np.datetime64 = NO_DATE
    event_end: np.datetime64 = NO_DATE
    event_deficit_mm: float = np.nan  # the event's largest 30-day PET minus rain
    event_severity: float = np.nan  # in standard deviations above the site's usual dryness
    baseline_years: float = np.nan
    onset: np.datetime64 = NO_DATE
    onset_fits_event: str = ""  # yes, or empty without a shift
    prior_trend: float = np.nan  # vol % a year within the baseline
    prior_trend_p: float = np.nan
    recovery_years: float = np.nan
    shift_range: str = ""  # wet, dry, whole, or empty without a shift
    break_kind: Cause | None = None
    break_date: np.datetime64 = NO_DATE
    cause: Cause = Cause.UNKNOWN
    probability: float = np.nan  # that a shift of more than `threshold` began with the event

    def row(self, *, pixel: bool = False) -> dict[str, Any]:
        """The columns, with outcomes in words."""
        words = {"state": self.state.value, "reasons": sentences(self.reasons, pixel=pixel)}
        words |= {"break_kind": str(self.break_kind or ""), "cause": self.cause.value}
        return {"reason" if key == "reasons" else key: value for key, value in (vars(self) | words).items()}


def false_discovery_q(p_values: Floats) -> Floats:
    """Benjamini-Hochberg q-values: of the sites with q below 0.05, one in twenty is expected to be false.

    Sites without a p-value do not count as tests.

    >>> false_discovery_q(np.array([0.01, np.nan, 0.04])).tolist()
    [0.02, nan, 0.04]
    """
    q, tested = np.array(p_values, float), np.isfinite(p_values)
    if tested.sum() > 1:
        q[tested] = false_discovery_control(q[tested])
    return q


def _none() -> Floats:
    return np.empty(0)


@dataclass(frozen=True, kw_only=True, eq=False)
class PeriodBias:
    """The rows of `yearly.csv`: mean bias in vol % for each year or other period, NaN where not scored."""

    start: Dates = field(default_factory=lambda: np.empty(0, "datetime64[D]"))
    end: Dates = field(default_factory=lambda: np.empty(0, "datetime64[D]"))  # the period's last day
    days: Floats = field(default_factory=_none)
    bias: Floats = field(default_factory=_none)
    bias_low: Floats = field(default_factory=_none)  # 95 %; NaN for the published method
    bias_high: Floats = field(default_factory=_none)
    baseline: float = np.nan  # the bias that drift and amplitude are measured from

    @property
    def middle(self) -> Dates:
        return self.start + (self.end - self.start) // 2


class CurveComparison(NamedTuple):
    """The retention curve before the event, against that of a later period."""

    spans: dict[str, Span]  # by name
    later: str  # the name of the period that is compared
    shift: CurveShift
    bias: float  # of that period in vol %, if the verdict rests on it; else NaN


@dataclass(frozen=True, eq=False)
class Assessment:
    """A site's verdict with the series behind it."""

    site: Site  # as analysed: checked, and cut to the question
    verdict: Verdict
    periods: PeriodBias = field(default_factory=PeriodBias)
    expected: Floats = field(default_factory=_none)  # water content on the site's days; empty without a fit
    scored: Bools = field(default_factory=lambda: np.empty(0, bool))  # the days that count
    breaks: Sequence[Break] = ()
    overruled: Sequence[np.datetime64] = ()  # the dates of those that the event explains better
    homogenised: Floats = field(default_factory=lambda: np.empty((3, 0)))  # and its 95 % interval, as rows
    of_soil: Floats | None = (
        None  # the first of those rows with the overruled breaks left in, if there are any
    )
    curve: CurveComparison | None = None  # where the site has suction

    @property
    def correction(self) -> Floats:
        """What a sensor's jumps and settling added to each reading."""
        return self.site.theta - self.homogenised[0] if self.homogenised.size else _none()

    @property
    def judged(self) -> Span:
        """The days around the event that one sensor read under one management."""
        dates = [one.date for one in self.breaks if one.kind in (*STEPS, Kind.MANAGED)]
        dates = [day for day in dates if day not in self.overruled]
        start, days = self.verdict.event_start, self.site.dates
        return Span(
            max((day for day in dates if day <= start), default=days[0]),
            min((day - DAY for day in dates if day > start), default=days[-1]),
        )

    @property
    def departures(self) -> Floats:
        """Each period's bias less the baseline's."""
        return self.periods.bias - self.periods.baseline

    @property
    def deficit_mm(self) -> Floats:
        """PET minus rain over the 30 days up to each day, as in the paper's Figure 1."""
        return climatic_deficit(self.site)


@dataclass(frozen=True, eq=False)
class StationAssessment:
    """A station has the state of most of its sensors that could be tested. Half suffice for an alarm."""

    name: str
    sensors: Sequence[Assessment]

    def row(self) -> dict[str, Any]:
        """One row of `stations.csv`. Drift and probability are means over the sensors that were tested."""
        verdicts = [one.verdict for one in self.sensors]
        tested = [verdict for verdict in verdicts if np.isfinite(verdict.probability)]
        counts = Counter(verdict.state for verdict in tested)
        alarms = [state for state in ALARMS if counts[state]]
        state = alarms[0] if len(alarms) == 1 else State.INCONCLUSIVE if alarms else State.STABLE
        if 2 * counts[state] < max(len(tested), 1):
            state = State.INCONCLUSIVE
        causes = Counter(verdict.cause for verdict in tested if verdict.state is state)
        known = causes and state is not State.INCONCLUSIVE
        tally = ", ".join(
            f"{count} {word}" for word, count in Counter(v.state for v in verdicts).most_common()
        )
        reason = f"Its sensors: {tally}."
        if not tested:  # they mostly share the reason, such as a missing baseline
            reason += f" {self.sensors[0].site.name}: {sentences(verdicts[0].reasons)}"
        return {
            "station": self.name,
            "state": state.value,
            "cause": (causes.most_common(1)[0][0] if known else Cause.UNKNOWN).value,
            "probability": np.mean([verdict.probability for verdict in tested] or np.nan),
            "drift": np.mean([verdict.drift for verdict in tested] or np.nan),
            "sensors": len(verdicts),
            "event_start": verdicts[0].event_start,
            "event_end": verdicts[0].event_end,
            "reason": sentences(verdicts[0].reasons) if len(verdicts) == 1 else reason,
        }
