"""What is wrong with the records, and the records without it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from soilresponse.api.inputs import Data, read
from soilresponse.api.result import Result, named
from soilresponse.inspection.flags import SOIL, Flag
from soilresponse.inspection.station import Inspection, inspect
from soilresponse.io.datasets import plain_table
from soilresponse.io.output import Run
from soilresponse.reasons import Cause
from soilresponse.records import Site, to_records, to_sites
from soilresponse.report import check as drawing
from soilresponse.report.figures import to_plotly

if TYPE_CHECKING:
    import plotly.graph_objects as go

NEAR = np.timedelta64(30, "D")  # how well a shift can be dated


class Finding(NamedTuple):
    """A row of the flag table: consecutive readings with one flag."""

    site: str
    variable: str
    flag: str
    start: np.datetime64
    end: np.datetime64
    days: int
    removed: bool
    reason: str


@dataclass(frozen=True, repr=False, eq=False)
class CheckResult(Result):
    """`summary` has a row for each site and `flags` one for each fault. `cleaned` feeds any analysis."""

    sites: tuple[Site, ...]
    summary: pd.DataFrame
    flags: pd.DataFrame
    cleaned_sites: tuple[Site, ...]  # they share with `sites` the arrays that lost nothing
    attrs: dict[str, Any]  # of the records: their files, and how they were read

    @cached_property
    def cleaned(self) -> xr.Dataset:
        """The records without the removed values."""
        return to_records(self.cleaned_sites).assign_attrs(self.attrs)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "summary.csv": self.summary,
            "flags.csv": self.flags,
            "cleaned.csv": plain_table(to_records(self.cleaned_sites)),
        }

    def html(self) -> str:
        return drawing.page(self.sites, self.summary, self.flags)

    def plot(self, site: str | None = None) -> "go.Figure":
        """A site's raw series with its flags; the first site's unless named."""
        raw = self.sites[0] if site is None else named(site, {raw.name: raw for raw in self.sites})
        return to_plotly(drawing.site_figure(raw, self.flags[self.flags["site"] == raw.name]))


def check(data: Data) -> CheckResult:
    """Run every check on every site. The data given stay as they are."""
    records = read(data)
    sites = tuple(to_sites(records))
    raw = {site.name: site for site in sites}
    outcomes = inspect(sites, lambda found: _findings(raw[found.site.name], found), remarks=True)
    summary = pd.DataFrame([_site_row(site, found) for site, (_, found) in zip(sites, outcomes, strict=True)])
    flags = pd.DataFrame([row for _, found in outcomes for row in found], columns=Finding._fields)
    cleaned = tuple(site for site, _ in outcomes)
    return CheckResult(Run.on(records, "check", {}), sites, summary, flags, cleaned, records.attrs)


def _findings(raw: Site, inspection: Inspection) -> tuple[Site, list[Finding]]:
    site = inspection.site
    found = [finding for flag in inspection.flags for finding in _runs(raw, flag)]
    read = inspection.of(site)
    for flag, breaks in {"level_shift": read.sensor_steps(), "weather_break": read.weather_breaks()}.items():
        for one in breaks:
            text = f"{one.evidence}." + (_known_cause(site, one.date) if one.cause is Cause.SENSOR else "")
            reason = text[0].upper() + text[1:]
            found.append(Finding(site.name, one.variable, flag, one.date, one.date, 1, False, reason))
    return site, sorted(found, key=lambda finding: finding.start)


def _known_cause(site: Site, date: np.datetime64) -> str:
    for word, days in {"replacement": site.replaced, "change of management": site.managed}.items():
        for day in days:
            if abs(day - date) <= NEAR:
                return f" That fits the known {word} on {day}."
    return ""


def _runs(raw: Site, flag: Flag) -> list[Finding]:
    """Days without a reading do not end a run."""
    readings = ~np.isnan(getattr(raw, flag.variable))
    dates, rule = raw.dates[readings], flag.check
    edges = np.flatnonzero(np.diff(flag.days[readings], prepend=False, append=False)).reshape(-1, 2)
    return [
        Finding(
            raw.name, flag.variable, rule.name, dates[i], dates[j - 1], int(j - i), rule.removes, rule.reason
        )
        for i, j in edges
    ]


def _site_row(raw: Site, found: list[Finding]) -> dict[str, Any]:
    readings = sum(int((~np.isnan(getattr(raw, variable))).sum()) for variable in SOIL)
    removed = sum(row.days for row in found if row.removed and row.variable in SOIL)
    days: Counter[str] = Counter()
    for row in found:
        days[row.flag] += row.days
    return {
        "site": raw.name,
        "readings": readings,
        "removed": removed,
        "removed_pct": 100 * removed / readings if readings else np.nan,
        "weather_removed": sum(row.days for row in found if row.removed) - removed,
        "flags": ", ".join(f"{flag} {count}" for flag, count in days.most_common()),
    }
