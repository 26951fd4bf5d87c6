"""The result of a resilience run, and its tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
lazy from plotly.graph_objects import Figure

from soilresponse.api.check import breaks_table, homogenised_table
from soilresponse.api.resilience_options import asked_at
from soilresponse.api.result import Days, Result, long_table, named, with_plain_text
from soilresponse.metrics import nse_rating
from soilresponse.periods import Span
from soilresponse.records import NO_DATE, Station, grouped, name_key, percent_unit
from soilresponse.resilience import legacy
from soilresponse.resilience.drought import droughts
from soilresponse.resilience.groups import group_table, labels
from soilresponse.resilience.traits import TRAITS, Change, changes
from soilresponse.resilience.verdict import (
    FALSE_DISCOVERY_RATE,
    Assessment,
    Question,
    StationAssessment,
    false_discovery_q,
)
lazy from soilresponse.report.figures import to_plotly
lazy from soilresponse.report.resilience import Answer, page
lazy from soilresponse.report.resilience_figures import network_figure, site_figure


@dataclass(frozen=True, repr=False, eq=False)
class Resilience(Result):
    """The verdicts. Bias is expected minus observed water content in vol %, so positive means drier.

    With several events, each table has rows for each, told apart by `event_start` and `event_end`.
    """

    assessments: Sequence[Assessment]  # every site for the first question, then for the next
    method: str = "default"
    reference: str = ""  # the published method's training site
    notes: Sequence[str] = ()
    questions: Sequence[Question] = (Question(),)
    station_assessments: Sequence[StationAssessment] = ()  # in the same order; the default method's only
    control: Sequence[str] = ()  # the names of the control sites
    save_daily: bool = False

    @cached_property
    def by_event(self) -> list[Resilience]:
        """A result for each event that was given."""
        if (events := len(self.questions)) == 1:
            return [self]
        sites, stations = len(self.assessments) // events, len(self.station_assessments) // events
        return [
            replace(
                self,
                questions=[question],
                assessments=self.assessments[n * sites : (n + 1) * sites],
                station_assessments=self.station_assessments[n * stations : (n + 1) * stations],
            )
            for n, question in enumerate(self.questions)
        ]

    def _stacked(self, table_of: Callable[[Resilience], pd.DataFrame]) -> pd.DataFrame:
        """The table of the one event, or those of all events one below the other."""
        if len(self.questions) == 1:
            return table_of(self)
        tables = []
        for one in self.by_event:
            start, end = one.questions[0].event or (NO_DATE, NO_DATE)
            tables.append(table_of(one).assign(event_start=start, event_end=end))
        return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row a site."""
        return self._stacked(lambda one: _summary(one.assessments))

    @cached_property
    def stations(self) -> pd.DataFrame:
        """A verdict for each station; empty for the published method."""
        return self._stacked(lambda one: pd.DataFrame([own.row() for own in one.station_assessments]))

    @cached_property
    def yearly(self) -> pd.DataFrame:
        """One row for each site and year, or other period."""
        return self._stacked(lambda one: _yearly(one.assessments))

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The paper's Table 1 for the sites' grouping labels; empty without any."""
        return self._stacked(lambda one: group_table(one.assessments))

    @cached_property
    def breaks(self) -> pd.DataFrame:
        """Each break in a record, with its cause, size and probability."""
        return self._stacked(lambda one: breaks_table(one.assessments))

    @cached_property
    def droughts(self) -> pd.DataFrame:
        """Each station's droughts: the one that was judged, and why a worse one was not."""
        return self._stacked(lambda one: _droughts(one.assessments, one.questions[0]))

    @cached_property
    def traits(self) -> pd.DataFrame:
        """Each site's wet plateau, dry floor, dry-down time and rise per mm of rain, before and after."""
        return self._stacked(lambda one: _traits(one.assessments, one.questions[0]))

    @cached_property
    def _panel(self) -> legacy.Panel:
        """Without the published method's bias, which still holds every sensor's jumps."""
        return legacy.Panel.of(
            self.assessments if self.method == "default" else (), self.questions[0].baseline
        )

    @cached_property
    def legacy(self) -> pd.DataFrame:
        """The stations' mean effect by years since the event: overall, and by depth, severity and label."""
        return self._stacked(lambda one: legacy.legacy_table(one._panel))

    @cached_property
    def legacy_mean(self) -> pd.DataFrame:
        """The mean effect of the three years after the event, against the baseline and against controls."""
        return self._stacked(lambda one: legacy.answer_table(one._panel, one.control))

    @cached_property
    def other_years(self) -> pd.DataFrame:
        """The overall effect with an earlier or later year in the event's place."""
        return self._stacked(lambda one: legacy.other_years_table(one._panel))

    @cached_property
    def contrast(self) -> pd.DataFrame:
        """The effect at the treated sites less that at the controls; empty without controls."""
        return self._stacked(lambda one: legacy.contrast_table(one._panel, one.control))

    @cached_property
    def findings(self) -> list[str]:
        """The network's answer in words."""
        if len(self.questions) > 1:
            return [f"Event {e.questions[0].event}: {text}" for e in self.by_event for text in e.findings]
        if not self._panel.sensors:
            return []
        unit = percent_unit(self._panel.sensors[0].site.theta_unit)
        return list(map(str, legacy.findings(self.legacy_mean, unit)))

    @property
    def homogenised(self) -> pd.DataFrame:
        """Water content by site and day on the scale of the latest sensor, in m³/m³."""
        return self._stacked(lambda one: homogenised_table(one.assessments))

    @property
    def daily(self) -> pd.DataFrame:
        """Observed and expected water content in m³/m³, what breaks add to it, and the days that count."""
        return self._stacked(lambda one: with_plain_text(long_table(list(map(_days, one.assessments)), {})))

    @property
    def retention(self) -> pd.DataFrame:
        """For sites with suction: the shift of the retention curve since before the event, in vol %."""
        return self._stacked(lambda one: _retention(one.assessments))

    def _tables(self, *names: str) -> dict[str, pd.DataFrame]:
        """Those named, after the ones that the method always has."""
        always = ["summary", "yearly", "droughts"]
        if self.method == "default":
            always += ["stations", "breaks", "legacy", "legacy_mean", "other_years", "traits"]
        always += ["groups"] * bool(len(self.groups)) + ["contrast"] * bool(self.control)
        return {name: getattr(self, name) for name in (*always, *names)}

    def tables(self) -> dict[str, pd.DataFrame]:
        daily = ("daily", "homogenised") if self.method == "default" else ("daily",)
        return {f"{name}.csv": table for name, table in self._tables(*daily * self.save_daily).items()}

    def html(self) -> str:

        answers = [
            Answer(one.questions[0].event, one.assessments, one._tables(), one.findings)
            for one in self.by_event
        ]
        return page(answers, method=self.method, notes=self.notes, reference=self.reference)

    def plot(self, site: str | None = None) -> Figure:
        """One site's series, yearly bias and drought; without a name, every site's drift.

        Of several events it draws the first; `by_event` has the others.
        """
        assessments = self.by_event[0].assessments
        if site is None:
            return to_plotly(network_figure(assessments))
        return to_plotly(site_figure(named(site, {a.site.name: a for a in assessments})))


def _summary(assessments: Sequence[Assessment]) -> pd.DataFrame:
    table = pd.DataFrame([{"site": a.site.name, **a.verdict.row()} for a in assessments])
    q = false_discovery_q(table["p_value"].to_numpy())
    alarm = table["state"].isin(["changed", "resilient"]) & np.isfinite(q)
    table["q_value"] = q
    table["discovery"] = np.where(alarm, np.where(q < FALSE_DISCOVERY_RATE, "yes", "no"), "")
    table["nse_rating"] = table["nse"].map(nse_rating)
    table["station"] = [a.site.station_name for a in assessments]
    table["depth_cm"] = [a.site.depth_cm for a in assessments]
    for label in labels(assessments):  # a site's `state` may be Texas
        table[f"{label}_label" if label in table else label] = [
            a.site.groups.get(label, "") for a in assessments
        ]
    return table


def _yearly(assessments: Sequence[Assessment]) -> pd.DataFrame:
    names = ("start", "end", "days", "bias", "bias_low", "bias_high")
    columns = {name: np.concatenate([getattr(a.periods, name) for a in assessments]) for name in names}
    sites = [a.site.name for a in assessments for _ in a.periods.start]
    year = columns["start"].astype("datetime64[Y]").astype(int) + 1970
    return pd.DataFrame({"site": sites, "year": year, **columns})


def _droughts(assessments: Sequence[Assessment], question: Question) -> pd.DataFrame:
    rows = []
    for own in grouped(assessments, lambda a: name_key(a.site.station_name)).values():
        longest = max(
            own, key=lambda a: (not np.isnat(a.verdict.event_start), np.isfinite(a.site.theta).sum())
        )
        site, event = longest.site, Span(longest.verdict.event_start, longest.verdict.event_end)
        asked = asked_at(Station(site.station_name, tuple(a.site for a in own)), question)
        for one in droughts(site, asked, None if np.isnat(event.start) else event):
            why = str(one.passed_over or "")
            rows.append((site.station_name, *one.span, one.severity, one.deficit_mm, one.judged, why))
    columns = ["station", "start", "end", "severity", "deficit_mm", "judged", "passed_over"]
    return pd.DataFrame(rows, columns=columns)


def _traits(assessments: Sequence[Assessment], question: Question) -> pd.DataFrame:
    rows = [
        (a.site.name, *change, TRAITS[change.trait].format(percent_unit(a.site.theta_unit)))
        for a in assessments
        for change in changes(a, question)
    ]
    return pd.DataFrame(rows, columns=["site", *Change._fields, "unit"])


def _retention(assessments: Sequence[Assessment]) -> pd.DataFrame:
    curves = [(a.site.name, a.curve) for a in assessments if a.curve]
    rows = [(site, *c.spans[c.later], c.shift.shift, c.shift.low, c.shift.high) for site, c in curves]
    return pd.DataFrame(rows, columns=["site", "start", "end", "shift", "shift_low", "shift_high"])


def _days(one: Assessment) -> Days:
    observed = one.site.theta
    expected = one.expected if one.expected.size else np.full(len(observed), np.nan)
    columns: dict[str, Any] = {
        "observed": observed,
        "correction": one.correction if one.correction.size else np.zeros(len(observed)),
        "expected": expected,
        "scored": one.scored if one.scored.size else np.isfinite(observed + expected),
    }
    return Days(one.site, np.isfinite(observed) | np.isfinite(expected), columns)
