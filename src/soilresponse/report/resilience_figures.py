"""The figures of the resilience page, after Figures 1 and 5 to 10 of the paper."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from soilresponse.records import Dates, Floats, Site, percent_unit
from soilresponse.report import borders
from soilresponse.report import figures as fig
from soilresponse.resilience.groups import departures_by_year, labels
from soilresponse.resilience.verdict import STATES, Assessment

COLOURS = dict(zip(STATES, (fig.GREEN, fig.BLUE, fig.RED, fig.GREY), strict=True))
LOOKS = {state: (COLOURS[state], fig.SYMBOLS[n]) for n, state in enumerate(STATES)}
BREAKS = {"sensor": "Sensor break", "weather": "Weather break", "management": "Management"}
PENS = {  # of the lines that mark a break
    "New sensor": (fig.INK, "solid"),
    "Sensor break": (fig.INK, "dash"),
    "Weather break": (fig.PURPLE, "dashdot"),
    "Management": (fig.GREEN, "dashdot"),
    "Shift at another time": (fig.INK, "dot"),
}
LEAST_MAP_DEGREES = 0.3  # around the stations


def unit_of(assessments: Sequence[Assessment]) -> str:
    """The unit of bias and drift."""
    return " or ".join(sorted({percent_unit(a.site.theta_unit) for a in assessments}))


def site_figure(assessment: Assessment) -> fig.Figure:
    """Observed and expected water content, the bias of each period, and the weather's 30-day deficit."""
    site, unit = assessment.site, unit_of([assessment])
    scored = assessment.scored if assessment.scored.size else np.isfinite(site.theta)
    series = [fig.readings(site.dates, np.where(scored, 100 * site.theta, np.nan), "Observed", fig.BLUE)]
    if (unscored := ~scored & np.isfinite(site.theta)).any():
        theta = np.where(unscored, 100 * site.theta, np.nan)
        series.append(fig.points(site.dates, theta, "Not scored", fig.GREY, size=3))
    if assessment.expected.size:
        expected = assessment.expected
        if assessment.correction.size:  # on the scale of the probe that was in the soil on each day
            expected = expected + pd.Series(assessment.correction).ffill().bfill().to_numpy()
        series.insert(0, fig.line(site.dates, 100 * expected, "Expected", fig.ORANGE))
    panels = [fig.figure(series, y=f"Water content ({unit})", height=240)]
    if np.isfinite(assessment.periods.bias).any():
        panels.append(_bias_panel(assessment, unit))
    weather = fig.line(site.dates, assessment.deficit_mm.round(), "30-day deficit", fig.GREY)
    read = site.dates[np.isfinite(site.theta)]
    axis = {"range": [str(read[0]), str(read[-1])]} if len(read) > 1 else {}  # without the model's spin-up
    panels.append(fig.figure([weather], y="PET − rain (mm)", marks=[fig.hline(0)], height=120, xaxis=axis))
    breaks = [fig.vline(day, name, *PENS[name]) for day, name in _breaks(assessment).items()]
    return fig.titled(fig.stacked(panels, _event([assessment]) + breaks), site.name)


def _event(sensors: Sequence[Assessment]) -> list[fig.Mark]:
    spans = {
        (a.verdict.event_start, a.verdict.event_end) for a in sensors if not np.isnat(a.verdict.event_start)
    }
    return [fig.vspan(*span, "Event", fig.RED) for span in sorted(spans)]


def _breaks(assessment: Assessment) -> dict[np.datetime64, str]:
    """The known breaks, and those that are more likely than not, with their names in PENS."""
    site, likely = assessment.site, (one for one in assessment.breaks if one.probability >= 0.5)
    dated = {one.date: BREAKS.get(one.cause, "Shift at another time") for one in likely}
    return dated | dict.fromkeys(site.replaced, "New sensor") | dict.fromkeys(site.managed, "Management")


def _bias_panel(assessment: Assessment, unit: str) -> fig.Figure:
    periods = assessment.periods
    edges = np.ravel([periods.start, periods.end], "F")
    traces = fig.band(edges, periods.bias_low.repeat(2), periods.bias_high.repeat(2), "95 % band", fig.GREY)
    traces.append(fig.line(periods.middle, periods.bias, "Mean bias", fig.INK, mode="lines+markers"))
    if np.isfinite(periods.baseline):
        traces.append(
            fig.line(edges[[0, -1]], [periods.baseline] * 2, "Baseline", fig.GREEN, hoverinfo="skip")
        )
        limits = periods.baseline + np.array([-1, -1, np.nan, 1, 1]) * assessment.verdict.threshold
        across = edges[[0, -1, -1, 0, -1]]
        traces.append(fig.line(across, limits, "Baseline ± threshold", fig.GREEN, "dash", hoverinfo="skip"))
    y = f"Bias ({unit}), + is drier"
    return fig.figure(traces, y=y, height=170, yaxis={"showgrid": False})


def _depth_names(sensors: Sequence[Assessment]) -> list[str]:
    """The sensors' depths if those tell them apart, and else their names."""
    depths = [f"{a.site.depth_cm:g} cm" for a in sensors if np.isfinite(a.site.depth_cm)]
    return depths if len(set(depths)) == len(sensors) else [a.site.name for a in sensors]


def profile_figure(sensors: Sequence[Assessment], tag: str = "") -> fig.Figure:
    """A station's sensors from the top down, each with its drift, interval and cause."""
    verdicts, names = [a.verdict for a in sensors], [a.site.name + tag for a in sensors]
    drifts, traces = np.array([(v.drift, v.drift_low, v.drift_high) for v in verdicts]), []
    for state, (color, symbol) in LOOKS.items():
        if (own := np.flatnonzero([v.state == state and np.isfinite(v.drift) for v in verdicts])).size:
            drift, low, high = drifts[own].T
            more: fig.Trace = {"error_x": fig.whiskers(drift, low, high, color), "hoverinfo": "x"}
            more["customdata"] = [names[place] for place in own]
            traces.append(fig.points(drift, own + 1, state, color, symbol, size=8, **more))
    axis: dict[str, Any] = fig.named_axis(_depth_names(sensors)) | {"range": [len(sensors) + 0.5, 0.5]}
    causes = (f"<br>cause: {v.cause}" if np.isfinite(v.probability) else "" for v in verdicts)
    axis["ticktext"] = [name + cause for name, cause in zip(axis["ticktext"], causes, strict=True)]
    spread = ", 95 % CI" if np.isfinite(drifts[:, 1]).any() else ""
    x, marks = f"Drift ({unit_of(sensors)}{spread}), + is drier", [fig.vline(0) | {"layer": "below"}]
    return fig.figure(traces, x=x, y="", yaxis=axis, marks=marks, height=110 + 38 * len(sensors))


def station_figure(sensors: Sequence[Assessment]) -> fig.Figure:
    """All depths together: weekly water content with each sensor's breaks, and the bias with its interval."""
    water, bias, breaks = [], [], list[fig.Trace]()
    looks = zip(sensors, _depth_names(sensors), fig.shades(len(sensors)), strict=True)
    for place, (one, name, color) in enumerate(looks):
        weeks, theta = _weekly(one.site)
        water.append(fig.line(weeks, theta, name, color, legendgroup=fig.plain(name)))
        if (read := np.isfinite(theta)).any() and (dated := _breaks(one)):
            days = np.array(list(dated), "datetime64[D]")
            level = np.interp(days.view(int), weeks[read].view(int), theta[read])
            marker = {
                "color": color,
                "size": 11,
                "symbol": "diamond",
                "line": {"color": fig.INK, "width": 1.5},
            }
            texts = [f"{fig.plain(name)}: {kind}" for kind in dated.values()]
            shown: fig.Trace = {
                "showlegend": not breaks,
                "legendgroup": "breaks",
                "hoverinfo": "text",
                "hovertext": texts,
            }
            breaks.append(fig.points(days, level, "Break, in its sensor's colour", marker=marker, **shown))
        if np.isfinite(one.departures).any():
            own = one.periods
            aside = ((own.end - own.start) * 0.4 * ((place + 0.5) / len(sensors) - 0.5)).astype(
                "timedelta64[D]"
            )
            whiskers = fig.whiskers(own.bias, own.bias_low, own.bias_high, fig.faded(color, 0.55))
            style: fig.Trace = {
                "mode": "lines+markers",
                "marker": {"size": 5},
                "error_y": whiskers | {"width": 0},
            }
            style |= {"showlegend": False, "legendgroup": fig.plain(name)}
            bias.append(fig.line(own.middle + aside, one.departures, name, color, **style))
    unit = unit_of(sensors)
    panels = [fig.figure(water + breaks, y=f"Water content ({unit})", height=230)]
    if bias:
        panels.append(fig.figure(bias, y=f"Bias − baseline ({unit})", marks=[fig.hline(0)], height=200))
    return fig.titled(fig.stacked(panels, _event(sensors)), sensors[0].site.station_name)


def _weekly(site: Site) -> tuple[Dates, Floats]:
    """Each week's middle and mean water content in %, from the first reading to the last."""
    read = np.flatnonzero(np.isfinite(site.theta))
    week = (read - read[:1]) // 7
    counts = np.bincount(week)
    means = np.bincount(week, site.theta[read]) / np.where(counts, counts, np.nan)
    return site.dates[read[:1]] + (3 + 7 * np.arange(len(counts))).astype("timedelta64[D]"), 100 * means


def map_figure(rows: pd.DataFrame) -> fig.Figure:
    """A point at each row's `lat` and `lon`, by its `state`. Alarms are drawn last, so nothing hides them."""
    extent = borders.Extent.around(rows["lat"], rows["lon"])
    extent = extent.widened(max(0.08 * extent.side, LEAST_MAP_DEGREES))
    more = max(extent.side / 2 - (extent.north - extent.south), 0) / 2  # stations in a row make no strip
    extent = extent._replace(south=max(extent.south - more, -90), north=min(extent.north + more, 90))
    rows = rows.assign(x=extent.longitudes(rows["lon"]), label=rows["name"] + ": " + rows["state"])
    looks = {state: LOOKS[state] for state in ("inconclusive", "stable", "resilient", "changed")}
    points = fig.site_points(rows, "x", "lat", "state", looks)
    shown = [trace | {"marker": trace["marker"] | {"size": 11}, "hoverinfo": "text"} for trace in points]
    return borders.figure(extent, above=shown, height=400)


def legacy_figure(rows: pd.DataFrame, unit: str, other_years: pd.DataFrame | None = None) -> fig.Figure:
    """One group's effect by years since the event, over that of other years in the event's place."""
    traces = []
    for number, (moved, own) in enumerate(() if other_years is None else other_years.groupby("event_moved")):
        style: fig.Trace = {
            "hovertext": f"Event moved by {moved:+} years",
            "mode": "lines+markers",
            "marker": {"size": 3},
        }
        name = "" if number else "Other years as the event"
        traces.append(fig.line(own["years_after"], own["effect"], name, "#b4bcc3", **style))
    years, effect = rows["years_after"], rows["effect"]
    whiskers = fig.whiskers(effect, rows["effect_low"], rows["effect_high"], fig.RED)
    traces.append(
        fig.line(
            years,
            effect,
            "The event, with its 95 % interval",
            fig.RED,
            width=2,
            mode="lines+markers",
            error_y=whiskers,
        )
    )
    x, y = "Years since the event", f"Effect ({unit}), + is drier"
    return fig.figure(
        traces, x=x, y=y, marks=[fig.hline(0)], xaxis={"dtick": 1 + len(rows) // 20}, height=320
    )


def _verdicts(assessments: Sequence[Assessment], tag: str) -> pd.DataFrame:
    """`tag` follows each site's name, where a page has several events."""
    return pd.DataFrame([{"site": a.site.name + tag, **a.verdict.row()} for a in assessments])


def network_figure(assessments: Sequence[Assessment], tag: str = "") -> fig.Figure:
    """Every site's drift with its interval, from the wettest to the driest."""
    rows = _verdicts(assessments, tag).rename(columns={"drift_low": "low", "drift_high": "high"})
    x = "Sites in order of drift" + ", with 95 % intervals" * bool(rows["low"].notna().any())
    y = f"Drift ({unit_of(assessments)}), + is drier"
    return fig.ranking(rows, "drift", "state", LOOKS, x=x, y=y, marks=[fig.hline(0)], height=380)


def skill_figure(assessments: Sequence[Assessment], tag: str = "") -> fig.Figure:
    """Figure 9: each site's NSE along one grouping label, coloured by a second one or by the verdict."""
    along, by = (*labels(assessments), "", "")[:2]
    rows = _verdicts(assessments, tag)
    for column, label in {"along": along, "by": by}.items():
        rows[column] = [a.site.groups.get(label, "none") for a in assessments] if label else rows["state"]
    rows = rows.dropna(subset="nse").sort_values("by", kind="stable")
    place, names = pd.factorize(rows["along"], sort=True)
    own = rows.groupby("along")["nse"]
    rows["x"] = 1 + place + 0.6 * ((own.cumcount() + 0.5) / own.transform("size") - 0.5)
    traces = fig.site_points(rows, "x", "nse", "by", None if by else LOOKS)
    axis = fig.named_axis(names) | {"range": [0.5, len(names) + 0.5]}
    return fig.figure(traces, x=along or "Verdict", y="NSE (–), 1 is perfect", xaxis=axis)


def departure_figures(assessments: Sequence[Assessment]) -> dict[str, fig.Figure]:
    """Figure 10: for each state, its sites' bias through the years, their mean and their spread."""
    table, origin = departures_by_year(assessments)
    judged = [a for a in assessments if a.site.name in table]
    x = "Year" if origin else "Years from the site's event"
    years, reach = table.index.to_numpy(), 1.05 * table.abs().max().max()
    y, axis, drawings = f"Bias − baseline ({unit_of(judged)})", {"range": [-reach, reach]}, {}
    for state, color in COLOURS.items():
        own = table[[a.site.name for a in judged if a.verdict.state == state]]
        if own.empty:
            continue
        mean, spread, count = own.mean(axis=1), own.std(axis=1), own.shape[1]
        typical = own.sub(mean, axis=0).abs().mean().idxmin()
        apart = np.vstack([own, np.full(count, np.nan)]).ravel("F")  # one line, with a gap after each site
        traces = [
            fig.line(
                np.tile([*years, years[-1]], count),
                apart,
                "Each site",
                "#c3cbd1",
                width=0.7,
                hoverinfo="skip",
            ),
            *fig.band(years, mean - spread, mean + spread, "± 1 SD", color),
            fig.line(years, mean, f"Mean of {count}", fig.INK, "dash", width=2.5),
            fig.line(years, own[typical], f"Most typical: {typical}", color, width=2),
        ]
        drawings[state] = fig.figure(
            traces, x=x, y=y, marks=[fig.vline(origin, "Event")], yaxis=axis, height=360
        )
    return drawings
