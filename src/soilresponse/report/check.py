"""Records with their flags drawn on them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from soilresponse.inspection.flags import CHECKS
from soilresponse.records import Dates, Floats, Site
from soilresponse.report import figures as fig
from soilresponse.report.page import Block, Chart, Heading, Note, Sites, Table, render
from soilresponse.variables import MEASURED

ALWAYS_SHOWN = ("theta", "suction_kpa", "precip_mm")  # the others only when a flag concerns them
LOOKS = {
    check.name: (fig.PALETTE[1 + n % 5], fig.SYMBOLS[n % 7] + ("" if check.removes else "-open"))
    for n, check in enumerate(CHECKS)
}
REMOVING = {check.name for check in CHECKS if check.removes}
SERIES_COLOURS = {"theta": fig.INK, "suction_kpa": fig.BLUE}  # the weather is grey
BREAK_PENS = {True: (fig.RED, "dash"), False: (fig.BLUE, "dashdot")}  # by whether it is the sensor's
FLAG = "flag"  # the `meta` of markers that plots.js zooms to
MARKS = (
    "Filled marks are left out of the analyses. Open marks and dashed lines are only pointed out. "
    "Click a mark, or a row below, to zoom to it."
)
SUMMARY_COLUMNS = {
    "site": "Site",
    "readings": "Soil readings",
    "removed_pct": "Removed (%)",
    "weather_removed": "Weather values removed",
    "flags": "Flags (days)",
}
FLAG_COLUMNS = {
    "start": "From",
    "end": "To",
    "days": "Days",
    "variable_in_words": "Variable",
    "flag_in_words": "Flag",
    "removed": "Removed",
    "reason": "Reason",
}


def site_figure(site: Site, flags: pd.DataFrame) -> fig.Figure:
    """The raw series above one another, with the site's rows of the flag table marked."""
    variables, names = (flags[column].to_numpy(str) for column in ("variable", "flag"))
    starts, ends = (flags[column].to_numpy("datetime64[D]") for column in ("start", "end"))
    wanted = {*ALWAYS_SHOWN, *variables, *(("tsoil_c", "tair_c") if "frozen" in names else ())}
    panels = []
    for variable, declared in MEASURED.items():
        values = getattr(site, variable)
        if variable not in wanted or np.isnan(values).all():
            continue
        # An impossible value would flatten the axis, so it is marked at the edge of the others.
        possible = np.where(declared.outside(values), np.nan, values)
        edges = (np.nanmin(possible), np.nanmax(possible)) if np.isfinite(possible).any() else (0.0, 0.0)
        traces, marks = _series(variable, site.dates, possible), []
        for name in dict.fromkeys(names[variables == variable]):
            words, own = name.replace("_", " "), (variables == variable) & (names == name)
            if name not in LOOKS:
                marks += [fig.vline(start, words, *BREAK_PENS[variable == "theta"]) for start in starts[own]]
                continue
            days = np.searchsorted(starts[own], site.dates, "right") > np.searchsorted(ends[own], site.dates)
            days &= ~np.isnan(values)
            label = words + " (not removed)" * (name not in REMOVING)
            flagged = fig.points(site.dates[days], values[days].clip(*edges), label, *LOOKS[name])
            first = variable == str(variables[names == name][0])  # one entry in the legend for all panels
            traces.append(
                flagged | {"legendgroup": words, "showlegend": first, "hoverinfo": "name", "meta": FLAG}
            )
        unit = site.theta_unit if variable == "theta" else declared.unit
        height = 220 if variable in ("theta", "suction_kpa") else 110
        panels.append(fig.figure(traces, y=f"{declared.label} ({unit})", marks=marks, height=height))
    known = (("replaced", "dot", site.replaced), ("managed", "dashdot", site.managed))
    said = " ".join(flags["reason"])
    unsaid = [
        fig.vline(day, word, fig.GREEN, dash)
        for word, dash, dates in known
        for day in dates
        if str(day) not in said
    ]
    return fig.titled(fig.stacked(panels, unsaid) if panels else fig.figure([], y="No readings"), site.name)


def _series(variable: str, dates: Dates, values: Floats) -> list[fig.Trace]:
    if variable == "precip_mm":
        return fig.rain(dates, values)
    return [fig.readings(dates, values, MEASURED[variable].label, SERIES_COLOURS.get(variable, fig.GREY))]


def page(sites: Sequence[Site], summary: pd.DataFrame, flags: pd.DataFrame) -> str:
    """The report of `soilresponse check`."""
    labels = {name: variable.label for name, variable in MEASURED.items()}
    flags = flags.assign(
        flag_in_words=flags["flag"].str.replace("_", " "), variable_in_words=flags["variable"].map(labels)
    )
    by_site, none = dict(iter(flags.groupby("site"))), flags[:0]

    def panel(place: int) -> list[Block]:
        own = by_site.get(sites[place].name, none)
        chart = Chart(site_figure(sites[place], own), "Readings and flags", MARKS if len(own) else "")
        if own.empty:
            return [Note("No check found a fault.", "good"), chart]
        return [chart, Table(own, FLAG_COLUMNS, zoom=("start", "end"))]

    intro = "Readings that the analyses leave out, and others that deserve a look. Your files are unchanged."
    blocks: list[Block] = [
        Heading("Sites"),
        Table(summary.assign(flags=summary["flags"].str.replace("_", " ")), SUMMARY_COLUMNS),
        Heading("Records"),
        Sites([site.name for site in sites], panel),
    ]
    return render("Data checks", intro, blocks)
