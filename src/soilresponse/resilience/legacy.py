"""The network's answer: the mean shift of its stations by years since the event, and against controls.

A sensor's effect is its yearly bias less the mean bias of its baseline years, and a station's is the mean
of its sensors. The network's is the mean of n stations, with the variance

    s² / n + τ² w'Rw

s² is the variance between stations. The second term is for errors that all stations share in a year, which
no number of stations averages away: w holds the weight that the estimate gives each calendar year, R is
the correlation ρ^|years apart|, and τ² follows from how much more the stations' mean moves from year to
year than independent stations would move it.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
lazy from scipy.special import stdtr, stdtrit

from soilresponse.periods import Span
from soilresponse.reasons import Reason
from soilresponse.records import Bools, Floats, Ints, name_key
from soilresponse.resilience.groups import labels
from soilresponse.resilience.states import SIGNIFICANT
from soilresponse.resilience.verdict import Assessment
from soilresponse.variables import VOLUMETRIC

ALL = "all"
# By judgement:
HEADLINE_YEARS = (1, 2, 3)  # after the event; their mean is the one test that answers for the network
BASELINE_YEARS = 2  # the least that a sensor needs
LEAST_STEPS = 3  # from one year to the next, to learn the shared error from
MOST_VALUES = 20  # a label with more values names sites, not groups
DEPTHS_CM = {"to 15 cm": 15, "15 to 40 cm": 40, "below 40 cm": np.inf}  # each with its lower face
SEVERITIES = {"under 1": 1, "1 to 2": 2, "2 and more": np.inf}  # standard deviations
# By judgement too, and checked for false alarms at 40 untouched US stations (benchmarks/legacy.py):
SHARED_MEMORY = 0.5  # ρ of the errors that stations share
OWN_MEMORY = 0.95  # ρ of a lone station, whose probes' wander no other station can show


class Finding(StrEnum):
    """What a pooled effect shows."""

    DRIER = "drier"
    WETTER = "wetter"
    NONE = "no shift found in the network's mean"
    UNTESTED = "not tested"


class Effect(NamedTuple):
    """In the unit of the bias, positive when drier, with a 95 % interval."""

    stations: int
    effect: float = np.nan
    effect_low: float = np.nan
    effect_high: float = np.nan
    p_value: float = np.nan


@dataclass(frozen=True, eq=False)
class Panel:
    """Yearly bias with a row for each sensor and a column for each calendar year."""

    sensors: Sequence[Assessment]
    station: Ints
    stations: int  # in the whole network, of which this panel may be a part
    event: Ints  # the column of each sensor's event
    bias: Floats  # NaN where a year is not scored or not asked for

    @classmethod
    def of(cls, assessments: Sequence[Assessment], baseline: Span | None = None) -> Self:
        """The sensors that could be tested, whatever came of it. Relative ones only if there is no other."""
        sensors = [a for a in assessments if np.isfinite(a.verdict.drift) and a.periods.start.size]
        sensors = [a for a in sensors if a.site.theta_unit == VOLUMETRIC] or sensors
        years = [a.periods.start.astype("datetime64[Y]").astype(int) for a in sensors]
        first, last = min((y[0] for y in years), default=0), max((y[-1] for y in years), default=0)
        bias, event = np.full((len(sensors), last - first + 1), np.nan), np.zeros(len(sensors), int)
        for row, (one, own) in enumerate(zip(sensors, years, strict=True)):
            periods, start = one.periods, one.verdict.event_start
            asked = baseline is None or baseline.holds(periods.middle) | (periods.end >= start)
            bias[row, own - first] = np.where(asked, periods.bias, np.nan)
            event[row] = own[0] - first + np.sum(periods.end < start)
        names = [name_key(a.site.station_name) for a in sensors]
        return cls(sensors, np.unique(names, return_inverse=True)[1], len(set(names)), event, bias)

    @cached_property
    def since(self) -> Ints:
        """Years since the event, in the shape of `bias`."""
        return np.arange(self.bias.shape[1]) - self.event[:, None]

    @property
    def years_after(self) -> list[int]:
        return [int(year) for year in np.unique(self.since[np.isfinite(self.bias)]) if year >= 0]

    def only(self, kept: Bools) -> Self:
        sensors = list(compress(self.sensors, kept))
        return type(self)(sensors, self.station[kept], self.stations, self.event[kept], self.bias[kept])

    def moved(self, years: int) -> Self:
        """With an earlier or later year as the event, and only the years on that side of the real one."""
        kept = self.since < 0 if years < 0 else self.since > 0
        return replace(self, event=self.event + years, bias=np.where(kept, self.bias, np.nan))

    def effects(self, years_after: Collection[int]) -> tuple[Floats, Floats]:
        """Each station's mean effect in those years (NaN without one), and each calendar year's weight."""
        known, asked = np.isfinite(self.bias), (self.since[..., None] == list(years_after)).any(axis=2)
        before, after = known & (self.since < 0), known & asked
        used = (before.sum(axis=1) >= BASELINE_YEARS) & after.any(axis=1)
        first, second = (side[used] / side[used].sum(axis=1, keepdims=True) for side in (before, after))
        station, own = (
            self.station[used],
            ((second - first) * np.where(known, self.bias, 0)[used]).sum(axis=1),
        )
        sensors = np.bincount(station, minlength=self.stations)
        weights = (1 / sensors[station]) @ (second - first) / max(np.count_nonzero(sensors), 1)
        return np.bincount(station, own, self.stations) / np.where(sensors, sensors, np.nan), weights

    @cached_property
    def steps(self) -> Floats:
        """Each station's change from each year to the next, apart from those that the event may make.

        A step that under half as many stations have as the commonest one is left out.
        """
        steps = np.diff(self.bias)
        known = np.isfinite(steps) & (self.since[:, 1:] != 0) & (self.since[:, 1:] != 1)
        total, sensors = np.zeros((2, self.stations, steps.shape[1]))
        np.add.at(total, self.station, np.where(known, steps, 0))
        np.add.at(sensors, self.station, known)
        stations = np.count_nonzero(sensors, axis=0)
        return total / np.where((sensors > 0) & (stations >= stations.max(initial=0) / 2), sensors, np.nan)


def _mean_and_variance(arms: Floats) -> tuple[Floats, Floats]:
    """The sum of the arms' means, and its variance if stations are independent; on (arm, station, ...)."""
    known = np.isfinite(arms)
    count = known.sum(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        means = np.where(known, arms, 0).sum(axis=1, keepdims=True) / count
        shares = np.where(known & (count > 1), (arms - means) / np.sqrt(count * (count - 1)), 0).sum(axis=0)
    return means.sum(axis=(0, 1)), (shares**2).sum(axis=0)


def pooled(panel: Panel, years_after: Collection[int], control: Panel | None = None) -> Effect:
    """The stations' mean effect in some years after the event, with a 95 % interval.

        variance = s² / n + τ² w'Rw,    τ² = max(0, mean(m² - u²)) / (2 (1 - ρ))

    m is the stations' mean change of bias in each of K steps from one year to the next, and u its standard
    error. The module explains the other symbols. The interval is Student's, with Satterthwaite's degrees of
    freedom from n - 1 and K. It allows for errors that stations share and that fade within years, but not
    for a drift that is common to all their probes. See "The pooled effect" in docs/theory.md.

    Parameters
    ----------
    panel : Panel
        The sensors' yearly bias, in vol %.
    years_after : collection of int
        The years to average, with the event's as 0.
    control : Panel, optional
        Sensors whose mean effect is subtracted. A station with treated and control sensors is one unit
        still, and what its sensors share cancels.

    Returns
    -------
    Effect
        In vol %, positive when drier. With K under LEAST_STEPS it has no interval or p-value.
    """
    effects, weights = panel.effects(years_after)
    arms = np.array([effects, *([-control.effects(years_after)[0]] if control else [])])
    fewest, stations = int(np.isfinite(arms).sum(axis=1).min()), int(np.isfinite(arms).any(axis=0).sum())
    if not fewest:
        return Effect(0)
    effect, between = map(float, _mean_and_variance(arms))
    steps, by_chance = _mean_and_variance(np.array([panel.steps, *([-control.steps] if control else [])]))
    excess = (steps**2 - by_chance * (fewest > 1))[np.isfinite(steps)]
    if len(excess) < LEAST_STEPS:
        return Effect(stations, effect)
    memory, years = SHARED_MEMORY if fewest > 1 else OWN_MEMORY, np.arange(len(weights))
    correlation = memory ** np.abs(years[:, None] - years)
    shared = float(np.maximum(excess.mean(), 0) / (2 * (1 - memory)) * (weights @ correlation @ weights))
    parts = [(shared, len(excess)), *([(between, fewest - 1)] if fewest > 1 else [])]
    if not (variance := sum(part for part, _ in parts)) > 0:
        return Effect(stations, effect)
    freedom, error = variance**2 / sum(part**2 / count for part, count in parts), np.sqrt(variance)
    reach, p_value = stdtrit(freedom, 0.975) * error, 2 * stdtr(freedom, -abs(effect) / error)
    return Effect(stations, effect, effect - reach, effect + reach, p_value)


def subsets(panel: Panel) -> Iterator[tuple[str, Panel]]:
    """All sensors, then those of each depth, severity of the event and label, where these differ."""
    yield ALL, panel
    sites, severity = [a.site for a in panel.sensors], [a.verdict.event_severity for a in panel.sensors]
    depths = [next((name for name, cm in DEPTHS_CM.items() if s.depth_cm <= cm), "") for s in sites]
    severities = [next((name for name, top in SEVERITIES.items() if x < top), "") for x in severity]
    kinds = [("depth", depths, list(DEPTHS_CM)), ("severity", severities, list(SEVERITIES))]
    for label in labels(panel.sensors):
        values = [site.groups.get(label, "") for site in sites]
        kinds.append((label, values, sorted(set(values) - {""})))
    for kind, values, names in kinds:
        if 1 < len(set(values)) <= MOST_VALUES:
            yield from ((f"{kind}: {n}", panel.only(np.array(values) == n)) for n in names if n in values)


def _by_year(panel: Panel, control: Panel | None = None) -> list[tuple[Any, ...]]:
    found = ((year, pooled(panel, [year], control)) for year in panel.years_after)
    return [(year, *effect) for year, effect in found if effect.stations]


def _table(rows: Sequence[tuple[Any, ...]], *keys: str) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=[*keys, *Effect._fields])
    return table.astype({"stations": int} | dict.fromkeys(Effect._fields[1:], float))


def legacy_table(panel: Panel) -> pd.DataFrame:
    """A row for each group and year since the event."""
    rows = [(group, *row) for group, own in subsets(panel) for row in _by_year(own)]
    return _table(rows, "group", "years_after")


def other_years_table(panel: Panel) -> pd.DataFrame:
    """The same for all sensors, with the event moved by whole years."""
    reach = panel.bias.shape[1]
    moves = [years for years in range(-reach, reach) if years]
    rows = [(years, *row) for years in moves for row in _by_year(panel.moved(years))]
    return _table(rows, "event_moved", "years_after")


def _arms(panel: Panel, control: Collection[str]) -> Iterator[tuple[str, Panel, Panel]]:
    """Treated sensors and their controls. A station of controls alone takes the commonest treated event."""
    chosen = np.array([a.site.name in control for a in panel.sensors], bool)
    if chosen.all() or not chosen.any():
        return
    commonest = Counter(panel.event[~chosen].tolist()).most_common(1)[0][0]
    paired = np.isin(panel.station, panel.station[~chosen])
    for group, own in subsets(replace(panel, event=np.where(paired, panel.event, commonest))):
        controls = np.array([a.site.name in control for a in own.sensors], bool)
        if controls.any() and not controls.all():
            yield group, own.only(~controls), own.only(controls)


def contrast_table(panel: Panel, control: Collection[str]) -> pd.DataFrame:
    """The effect at the other sites less that at the sites named, for each group that has both."""
    rows = [(group, *row) for group, *arms in _arms(panel, control) for row in _by_year(*arms)]
    return _table(rows, "group", "years_after")


def answer_table(panel: Panel, control: Collection[str] = ()) -> pd.DataFrame:
    """The mean over HEADLINE_YEARS for each group: against its own baseline, then against the controls."""
    rows = [(group, "baseline", *pooled(own, HEADLINE_YEARS)) for group, own in subsets(panel)]
    rows += [(group, "control", *pooled(a, HEADLINE_YEARS, b)) for group, a, b in _arms(panel, control)]
    return _table(rows, "group", "against")


def findings(answers: pd.DataFrame, unit: str) -> list[Reason]:
    """The rows of an `answer_table` that are about all sensors, in words."""
    return [_finding(row, unit) for row in answers[answers["group"] == ALL].to_dict("records")]


def _finding(row: dict[Any, Any], unit: str) -> Reason:
    values: dict[str, Any] = row | {"unit": unit, "first": HEADLINE_YEARS[0], "last": HEADLINE_YEARS[-1]}
    values |= {"plural": "s" * (row["stations"] != 1), "size": abs(row["effect"])}
    who = "the soil" if row["against"] == "baseline" else "the treated soil"
    than = "its baseline and the weather imply" if row["against"] == "baseline" else "the controls imply"
    if np.isnan(row["p_value"]):
        text = "Too few sensors or years could be judged for a pooled test against the {against}."
        return Reason(Finding.UNTESTED, text, **values)
    side = Finding.DRIER if row["effect"] > 0 else Finding.WETTER
    code = side if row["p_value"] < SIGNIFICANT else Finding.NONE
    text = (
        f"In years {{first}} to {{last}} after the event, {who} was {{size:.1f}} {{unit}} {side} than {than} "
        "(bias {effect_low:+z.1f} to {effect_high:+z.1f}, 95 % interval; {stations} station{plural})."
    )
    return Reason(code, text + " That is within chance." * (code is Finding.NONE), **values)
