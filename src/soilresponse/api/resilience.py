"""Resilience verdicts for a network of sites."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
lazy from plotly.graph_objects import Figure

from soilresponse.api.check import breaks_table, homogenised_table
from soilresponse.api.inputs import Data, read
from soilresponse.api.result import Days, Result, long_table, named, require_water_content, with_plain_text
from soilresponse.compiled import side_by_side
from soilresponse.errors import InputError
from soilresponse.inspection.flags import clean
from soilresponse.io.layout import matches
from soilresponse.io.notes import some
from soilresponse.io.output import Run
from soilresponse.metrics import nse_rating
from soilresponse.periods import Span, parse_span
from soilresponse.physics.stores import climatic_anomaly
from soilresponse.records import (
    NO_DATE,
    Site,
    Station,
    grouped,
    name_key,
    percent_unit,
    to_sites,
    to_stations,
)
from soilresponse.resilience import legacy
from soilresponse.resilience.default import assess_station
from soilresponse.resilience.drought import droughts, severity
from soilresponse.resilience.groups import group_table, labels
from soilresponse.resilience.retention import with_curve_shift
from soilresponse.resilience.traits import TRAITS, Change, changes
from soilresponse.resilience.verdict import (
    FALSE_DISCOVERY_RATE,
    Assessment,
    Question,
    StationAssessment,
    false_discovery_q,
)
lazy from soilresponse.published.stl_nn import assess_all
lazy from soilresponse.report.figures import to_plotly
lazy from soilresponse.report.resilience import Answer, page
lazy from soilresponse.report.resilience_figures import network_figure, site_figure
lazy from soilresponse.retention.shift import curve_spread

type When = int | str | date | None
type Known = Mapping[str, Sequence[When] | When] | Sequence[When] | When
METHODS = ("default", "stl-nn")


def question_of(
    *,
    event: When = None,
    baseline: When = None,
    end: When = None,
    settling_days: int = 0,
    year_start: int | None = None,
) -> Question:
    """The options as users give them, checked against each other."""
    asked = Question(
        event=None if event is None else parse_span(event, "--event"),
        baseline=None if baseline is None else parse_span(baseline, "--baseline"),
        end=None if end is None else parse_span(end, "--end").end,
        settling_days=settling_days,
        year_start=year_start,
    )
    if settling_days < 0:
        raise InputError(f"--settling-days {settling_days}: give 0 or more days.")
    if year_start not in (None, *range(1, 13)):
        raise InputError(f"--year-start {year_start}: give a month from 1 to 12.")
    if asked.event and asked.baseline and asked.baseline.end >= asked.event.start:
        raise InputError(f"--baseline ({asked.baseline}) must end before --event ({asked.event}) begins.")
    if asked.event and asked.end is not None and asked.end <= asked.event.end:
        raise InputError(f"--end ({asked.end}) must lie after --event ({asked.event}).")
    return asked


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
        asked = _asked_at(Station(site.station_name, tuple(a.site for a in own)), question)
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


def assess_resilience(
    data: Data,
    *,
    event: When | Sequence[When] = None,
    method: str = "default",
    baseline: When = None,
    end: When = None,
    settling_days: int = 0,
    year_start: int | None = None,
    replaced: Known = None,
    managed: Known = None,
    control: str | Sequence[str] | None = None,
    min_change: float | None = None,
    reference: str | None = None,
    threshold: float | None = None,
    own_classes: bool = False,
    period: str = "year",
    check: bool = True,
    daily: bool = False,
    seed: int = 0,
) -> Resilience:
    """Whether each site's soil stayed stable, recovered or changed after a drought.

    `event` and `baseline` are a year, or a range such as "2018-04-15:2018-11-15". Several events are judged
    one by one; without any, a station has the `event` of its sites, or else its worst drought. `replaced`
    and `managed` give known dates by site, station or pattern, or for all sites. `control` names sites
    likewise, or a group as "treatment=control". With `daily`, `save` writes the daily tables too.
    `control` and `min_change` (vol %) belong to the default method; `reference`, `threshold` (vol %),
    `own_classes` and `period` to "stl-nn".
    """
    options = {name: value for name, value in locals().items() if name not in ("data", "seed")}
    asked = (
        question_of(event=one, baseline=baseline, end=end, settling_days=settling_days, year_start=year_start)
        for one in _listed(event) or [None]
    )
    questions = list(dict.fromkeys(asked))
    if method not in METHODS:
        raise InputError(f"--method {method}: choose {' or '.join(METHODS)}.")
    if method == "default" and (reference or threshold is not None or own_classes or period != "year"):
        raise InputError("--reference, --threshold, --own-classes and --period need --method stl-nn.")
    if min_change is not None and (method != "default" or not 0 <= min_change < 100):
        raise InputError(
            "--min-change takes vol % from 0 up, with the default method; stl-nn has --threshold."
        )
    if control and method != "default":
        raise InputError("--control needs the default method.")
    records = read(data)
    require_water_content(records)
    sites = _with_dates(_with_dates(to_sites(records), "replaced", replaced), "managed", managed)
    for question in questions:
        _require_within(sites, question)
    controls, stations = _controls(sites, _listed(control)), to_stations(sites)
    at_station = {station: [_asked_at(station, question) for question in questions] for station in stations}
    overruled = questions[0].event and any(site.event for site in sites)
    notes = ["--event takes the place of the sites' own `event`."] if overruled else []
    run = Run.on(records, "resilience", options, seed)
    if method == "default":
        found = side_by_side(
            lambda station: assess_station(station, at_station[station], check=check, min_change=min_change),
            stations,
        )
        assessments, by_question = [], list(zip(*found, strict=True))
        for answers in by_question:
            by_name = {one.site.name: one for answer in answers for one in answer.sensors}
            assessments += [with_curve_shift(by_name[site.name]) for site in sites]
        judged = [answer for answers in by_question for answer in answers]
        return Resilience(run, assessments, method, "", notes, questions, judged, controls, daily)

    sites, assessments = [clean(site) if check else site for site in sites], []
    for question in questions:  # the reference that is chosen for the first event serves the others
        own, reference, why = assess_all(
            sites,
            question,
            reference=reference,
            threshold=threshold,
            own_classes=own_classes,
            period=period,
            seed=seed,
            steadiness=None if reference else {site.name: curve_spread(site) for site in sites},
        )
        assessments += [with_curve_shift(_with_severity(one)) for one in own]
        notes += [why] if why and why not in notes else []
    return Resilience(run, assessments, method, reference or "", notes, questions, save_daily=daily)


def _listed(given: Any) -> list[Any]:
    return [] if given is None else list(given) if np.ndim(given) else [given]


def _asked_at(station: Station, question: Question) -> Question:
    """The question with the station's own event, unless it has one already."""
    given = {parse_span(site.event, f"{site.name}: event") for site in station.sites if site.event}
    if question.event or not given:
        return question
    if len(given) > 1:
        raise InputError(
            f"The sites of {station.name} have different events ({some(sorted(map(str, given)))}). "
            "Give the station one, or give the sites different stations."
        )
    event = given.pop()
    if question.baseline and question.baseline.end >= event.start:
        raise InputError(f"--baseline must end before the event of {station.name} ({event}) begins.")
    if question.end is not None and question.end <= event.end:
        raise InputError(f"--end must lie after the event of {station.name} ({event}).")
    return replace(question, event=event)


def _named_sites(name: str, sites: Sequence[Site]) -> list[Site]:
    """The site of that name, else the sites of that station, else those that fit it as a pattern."""
    return (
        [site for site in sites if site.name == name]
        or [site for site in sites if name_key(name) in map(name_key, (site.name, site.station))]
        or [site for site in sites if matches(name, site.name) or matches(name, site.station)]
    )


def _controls(sites: Sequence[Site], names: Sequence[str]) -> list[str]:
    """The names of the sites that are given as sites, stations, patterns, LABEL=VALUE or a label's value."""

    def in_group(name: str) -> Iterator[Site]:
        for site in sites:
            spellings = [text for key, value in site.groups.items() for text in (value, f"{key}={value}")]
            if name_key(name) in map(name_key, spellings):
                yield site

    chosen = set()
    for name in map(str, names):
        if not (found := _named_sites(name, sites) or list(in_group(name))):
            groups = sorted({f"{key}={value}" for site in sites for key, value in site.groups.items()})
            raise InputError(
                f"--control {name} is no site, station or group. The sites are {some(s.name for s in sites)}"
                + (f"; the groups are {some(groups)}." if groups else ".")
            )
        chosen |= {site.name for site in found}
    if len(chosen) == len(sites):
        raise InputError("--control covers every site. Leave the treated ones out of it.")
    return sorted(chosen)


def _with_dates(sites: list[Site], kind: str, given: Known) -> list[Site]:
    by_name = {site.name: site for site in sites}
    for name, days in (given if isinstance(given, Mapping) else {"*": given}).items():
        spans = [parse_span(day, f"--{kind}") for day in _listed(days)]  # a vague one is broken at both ends
        dates = tuple(
            day for s in spans for day in ((s.start,) if s.start == s.end else (s.start, s.end + 1))
        )
        for site in _named_sites(str(name), list(by_name.values())) or [named(name, by_name)]:
            by_name[site.name] = replace(site, **{kind: getattr(site, kind) + dates})
    return list(by_name.values())


def _require_within(sites: Sequence[Site], question: Question) -> None:
    ends = [day for site in sites if np.isfinite(site.theta).any() for day in site.dates[[0, -1]]]
    first, last = min(ends), max(ends)
    ending = None if question.end is None else Span(min(question.end, first), question.end)
    for option, span in {"--event": question.event, "--baseline": question.baseline, "--end": ending}.items():
        if span and (span.end < first or span.start > last):
            raise InputError(f"{option} lies outside the records, which run from {first} to {last}.")


def _with_severity(assessment: Assessment) -> Assessment:
    verdict = assessment.verdict
    if np.isnat(verdict.event_start):
        return assessment
    figures = severity(
        assessment.site, Span(verdict.event_start, verdict.event_end), climatic_anomaly(assessment.site)
    )
    return replace(assessment, verdict=replace(verdict, **figures))
