"""What is wrong with the records, and the records without it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
lazy import plotly.graph_objects as go

from soilresponse.api.inputs import Data, read
from soilresponse.api.result import Days, Result, long_table, named, with_plain_text
from soilresponse.compiled import side_by_side
from soilresponse.inspection.breaks import Break, Kind
from soilresponse.inspection.flags import SOIL, Flag
from soilresponse.inspection.gauge import weather_breaks
from soilresponse.inspection.station import Inspection, profiles
from soilresponse.io.datasets import plain_table
from soilresponse.io.output import Run
from soilresponse.reasons import Cause
from soilresponse.records import Floats, Site, Station, percent_unit, to_records, to_sites, to_stations
from soilresponse.report import check as drawing
from soilresponse.report.figures import to_plotly
lazy from soilresponse.resilience.verdict import Assessment

HOMOGENISED = ("theta", "theta_low", "theta_high")
FLAGGED = {  # the breaks that are flags too, with their variable
    Kind.JUMP: ("theta", "level_shift"),
    Kind.VISIT: ("theta", "level_shift"),
    Kind.REPLACED: ("theta", "level_shift"),
    Kind.RAIN: ("precip_mm", "weather_break"),
    Kind.PET: ("pet_mm", "weather_break"),
}


class Checked(NamedTuple):
    """A site's breaks, and its homogenised readings on the days of `site`."""

    site: Site
    breaks: Sequence[Break]
    homogenised: Floats
    inspection: Inspection  # of the whole record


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
    checked: tuple[Checked, ...]
    attrs: dict[str, Any]  # of the records: their files, and how they were read

    @property
    def cleaned_sites(self) -> list[Site]:
        """They share with `sites` the arrays that lost nothing."""
        return [one.inspection.site for one in self.checked]

    @cached_property
    def breaks(self) -> pd.DataFrame:
        """Each break in a record, with its cause, size in vol % and probability."""
        return breaks_table(self.checked)

    @property
    def homogenised(self) -> pd.DataFrame:
        """Water content by site and day on the scale of the latest sensor, in m³/m³."""
        return homogenised_table(self.checked)

    @cached_property
    def cleaned(self) -> xr.Dataset:
        """The records without the removed values."""
        return to_records(self.cleaned_sites).assign_attrs(self.attrs)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "summary.csv": self.summary,
            "flags.csv": self.flags,
            "breaks.csv": self.breaks,
            "homogenised.csv": self.homogenised,
            "cleaned.csv": plain_table(to_records(self.cleaned_sites)),
        }

    def html(self) -> str:
        return drawing.page(self.sites, self.summary, self.flags)

    def plot(self, site: str | None = None) -> go.Figure:
        """A site's raw series with its flags; the first site's unless named."""
        raw = self.sites[0] if site is None else named(site, {raw.name: raw for raw in self.sites})
        return to_plotly(drawing.site_figure(raw, self.flags[self.flags["site"] == raw.name]))


def check(data: Data) -> CheckResult:
    """Find faulty readings and breaks at every site. The data given stay as they are.

    Faults such as impossible values, frozen soil, spikes and stuck sensors are flagged day by day. A break
    is a lasting change in the sensor or the weather record. It is found from the water content that the
    weather implies, and from the station's other depths.

    Parameters
    ----------
    data : path, list of paths, DataFrame or Dataset
        Daily records, as `read` takes them. Call `read` first if it needs options, such as a table of
        sites with known replacements. Breaks in water content need rain and PET.

    Returns
    -------
    CheckResult
        `summary` has a row for each site, `flags` one for each fault and `breaks` one for each break.
        `cleaned` holds the records without the removed values, and feeds any analysis. `homogenised` has
        water content on the scale of the latest sensor. `plot` draws a site, and `save` writes the tables
        and the report.

    Raises
    ------
    InputError
        If the data cannot be read.
    """
    records = read(data)
    sites = tuple(to_sites(records))
    found = side_by_side(_station, to_stations(sites))
    by_name = {one.site.name: one for station in found for one in station}
    checked = tuple(by_name[site.name] for site in sites)
    findings = [_findings(raw, one) for raw, one in zip(sites, checked, strict=True)]
    summary = pd.DataFrame(map(_site_row, sites, findings, strict=True))
    flags = pd.DataFrame([row for own in findings for row in own], columns=Finding._fields)
    return CheckResult(Run.on(records, "check", {}), sites, summary, flags, checked, records.attrs)


def _station(station: Station) -> list[Checked]:
    whole = [Inspection.screened(raw, remarks=True) for raw in station.sites]
    modelled = {
        own.site.name: (profile, k)
        for profile in profiles(one.of(one.site) for one in whole)
        for k, own in enumerate(profile.sensors)
    }
    checked = []
    for one in whole:
        if one.site.name in modelled:
            profile, k = modelled[one.site.name]
            checked.append(Checked(profile.sensors[k].site, profile.breaks(k), profile.homogenised(k), one))
        else:
            checked.append(Checked(one.site, weather_breaks(one.site), np.empty((3, 0)), one))
    return checked


def breaks_table(sites: Iterable[Checked | Assessment]) -> pd.DataFrame:
    """A row for each site and break; sizes in vol %."""
    rows = [
        (one.site.name, one.site.station_name, b.date, b.cause.value, *b[2:], b.kind.name.lower())
        for one in sites
        for b in one.breaks
    ]
    table = pd.DataFrame(rows, columns=["site", "station", "date", "cause", *Break._fields[2:], "kind"])
    return table.astype({"date": "datetime64[s]"} | dict.fromkeys(Break._fields[2:], float))


def homogenised_table(sites: Iterable[Checked | Assessment]) -> pd.DataFrame:
    """A row for each reading. A site without a model keeps its readings, and has no interval."""
    days = []
    for one in sites:
        theta = one.site.theta
        rows = one.homogenised if one.homogenised.size else np.outer([1, np.nan, np.nan], theta)
        days.append(Days(one.site, np.isfinite(theta), dict(zip(HOMOGENISED, rows, strict=True))))
    return with_plain_text(long_table(days, {}))[["site", "date", *HOMOGENISED]]


def _findings(raw: Site, checked: Checked) -> list[Finding]:
    found = [finding for flag in checked.inspection.flags for finding in _runs(raw, flag)]
    for one in checked.breaks:
        if one.kind in FLAGGED:
            story, unit = str(one.story), percent_unit(raw.theta_unit)
            size = f": the readings moved by {one.size:+z.1f} {unit}" if one.cause is Cause.SENSOR else ""
            reason = f"{story[0].upper()}{story[1:]}{size}."
            found.append(Finding(raw.name, *FLAGGED[one.kind], one.date, one.date, 1, False, reason))
    return sorted(found, key=lambda finding: finding.start)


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
