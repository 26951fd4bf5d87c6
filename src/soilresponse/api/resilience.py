"""Resilience verdicts for a network of sites."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from soilresponse.api.inputs import Data, read
from soilresponse.api.result import Result, named, require_water_content
from soilresponse.errors import InputError
from soilresponse.inspection.flags import clean
from soilresponse.inspection.station import inspect
from soilresponse.io.output import Run
from soilresponse.metrics import nse_rating
from soilresponse.periods import Span, parse_span
from soilresponse.records import Site, to_sites
from soilresponse.resilience.default import assess
from soilresponse.resilience.drought import dryness, severity
from soilresponse.resilience.groups import group_table
from soilresponse.resilience.retention import with_curve_shift
from soilresponse.resilience.verdict import FALSE_DISCOVERY_RATE, Assessment, Question, false_discovery_q

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

When: TypeAlias = int | str | date | None
Known: TypeAlias = Mapping[str, Sequence[When] | When] | Sequence[When] | When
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
    """The verdicts. Bias is expected minus observed water content in vol %, so positive means drier."""

    assessments: Sequence[Assessment]
    method: str = "default"
    reference: str = ""  # the published method's training site
    notes: Sequence[str] = ()

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row a site."""
        table = pd.DataFrame([{"site": a.site.name, **a.verdict.row()} for a in self.assessments])
        q = false_discovery_q(table["p_value"].to_numpy())
        alarm = table["state"].isin(["changed", "resilient"]) & np.isfinite(q)
        table["q_value"] = q
        table["discovery"] = np.where(alarm, np.where(q < FALSE_DISCOVERY_RATE, "yes", "no"), "")
        table["nse_rating"] = table["nse"].map(nse_rating)
        return table

    @cached_property
    def yearly(self) -> pd.DataFrame:
        """One row for each site and year, or other period."""
        names = ("start", "end", "days", "bias", "bias_low", "bias_high")
        columns = {
            name: np.concatenate([getattr(a.periods, name) for a in self.assessments]) for name in names
        }
        sites = [a.site.name for a in self.assessments for _ in a.periods.start]
        year = columns["start"].astype("datetime64[Y]").astype(int) + 1970
        return pd.DataFrame({"site": sites, "year": year, **columns})

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The paper's Table 1 for the sites' grouping labels; empty without any."""
        return group_table(self.assessments)

    @property
    def retention(self) -> pd.DataFrame:
        """For sites with suction: the shift of the retention curve since before the event, in vol %."""
        curves = [(a.site.name, a.curve) for a in self.assessments if a.curve]
        rows = [(site, *c.spans[c.later], c.shift.shift, c.shift.low, c.shift.high) for site, c in curves]
        return pd.DataFrame(rows, columns=["site", "start", "end", "shift", "shift_low", "shift_high"])

    def tables(self) -> dict[str, pd.DataFrame]:
        groups = {"groups.csv": self.groups} if len(self.groups) else {}
        return {"summary.csv": self.summary, "yearly.csv": self.yearly, **groups}

    def html(self) -> str:
        from soilresponse.report.resilience import page

        return page(
            self.assessments,
            self.summary,
            self.groups,
            method=self.method,
            notes=self.notes,
            reference=self.reference,
        )

    def plot(self, site: str | None = None) -> "Figure":
        """One site's series, yearly bias and drought; without a name, every site's drift."""
        from soilresponse.report.figures import to_plotly
        from soilresponse.report.resilience_figures import network_figure, site_figure

        if site is None:
            return to_plotly(network_figure(self.assessments))
        return to_plotly(site_figure(named(site, {a.site.name: a for a in self.assessments})))


def assess_resilience(
    data: Data,
    *,
    event: When = None,
    method: str = "default",
    baseline: When = None,
    end: When = None,
    settling_days: int = 0,
    year_start: int | None = None,
    replaced: Known = None,
    managed: Known = None,
    min_change: float | None = None,
    reference: str | None = None,
    threshold: float | None = None,
    own_classes: bool = False,
    period: str = "year",
    check: bool = True,
    seed: int = 0,
) -> Resilience:
    """Whether each site's soil stayed stable, recovered or changed after a drought.

    `event` and `baseline` are a year, or a range such as "2018-04-15:2018-11-15"; without an event, each
    site's worst drought is taken. `replaced` and `managed` give known dates by site name, or for all sites.
    `min_change` (vol %) belongs to the default method; `reference`, `threshold` (vol %), `own_classes` and
    `period` to "stl-nn".
    """
    options = {name: value for name, value in locals().items() if name not in ("data", "seed")}
    question = question_of(
        event=event, baseline=baseline, end=end, settling_days=settling_days, year_start=year_start
    )
    if method not in METHODS:
        raise InputError(f"--method {method}: choose {' or '.join(METHODS)}.")
    if method == "default" and (reference or threshold is not None or own_classes or period != "year"):
        raise InputError("--reference, --threshold, --own-classes and --period need --method stl-nn.")
    if min_change is not None and (method != "default" or not 0 <= min_change < 100):
        raise InputError(
            "--min-change takes vol % from 0 up, with the default method; stl-nn has --threshold."
        )
    records = read(data)
    require_water_content(records)
    sites = _with_dates(_with_dates(to_sites(records), "replaced", replaced), "managed", managed)
    _require_within(sites, question)
    run = Run.on(records, "resilience", options, seed)
    if method == "default":
        found = inspect(sites, partial(assess, question=question, min_change=min_change), check=check)
        return Resilience(run, list(map(with_curve_shift, found)))

    from soilresponse.published.stl_nn import assess_all
    from soilresponse.retention.shift import curve_spread

    sites = [clean(site) for site in sites] if check else sites
    assessments, reference, why = assess_all(
        sites,
        question,
        reference=reference,
        threshold=threshold,
        own_classes=own_classes,
        period=period,
        seed=seed,
        steadiness=None if reference else {site.name: curve_spread(site) for site in sites},
    )
    return Resilience(
        run,
        [with_curve_shift(_with_severity(a)) for a in assessments],
        method,
        reference,
        [why] if why else [],
    )


def _with_dates(sites: list[Site], kind: str, given: Known) -> list[Site]:
    by_name = {site.name: site for site in sites}
    for name, days in (given if isinstance(given, Mapping) else {"*": given or []}).items():
        listed = days if isinstance(days, list | tuple) else [days]
        spans = [parse_span(day, f"--{kind}") for day in listed]  # one that is vague is broken at both ends
        dates = tuple(
            day for s in spans for day in ((s.start,) if s.start == s.end else (s.start, s.end + 1))
        )
        for site in list(by_name.values()) if name == "*" else [named(name, by_name)]:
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
        assessment.site, Span(verdict.event_start, verdict.event_end), dryness(assessment.site)
    )
    return replace(assessment, verdict=replace(verdict, **figures))
