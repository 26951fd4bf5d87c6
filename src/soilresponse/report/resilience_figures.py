"""The figures of the resilience page, after Figures 1 and 5 to 10 of the paper."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from soilresponse.records import percent_unit
from soilresponse.report import figures as fig
from soilresponse.resilience.groups import departures_by_year, labels
from soilresponse.resilience.verdict import STATES, Assessment

COLOURS = dict(zip(STATES, (fig.GREEN, fig.BLUE, fig.RED, fig.GREY), strict=True))
LOOKS = {state: (COLOURS[state], fig.SYMBOLS[n]) for n, state in enumerate(STATES)}
BREAKS = {"sensor": "Sensor break", "weather": "Weather break", "management": "Management"}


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
    weather = fig.line(
        site.dates, assessment.deficit_mm.round(), "30-day deficit", fig.GREY, showlegend=False
    )
    read = site.dates[np.isfinite(site.theta)]
    axis = {"range": [str(read[0]), str(read[-1])]} if len(read) > 1 else {}  # without the model's spin-up
    panels.append(fig.figure([weather], y="PET − rain (mm)", marks=[fig.hline(0)], height=120, xaxis=axis))
    return fig.stacked(panels, _marks(assessment))


def _marks(assessment: Assessment) -> list[fig.Mark]:
    """The event, and the breaks that are more likely than not."""
    site, verdict = assessment.site, assessment.verdict
    dated = {one.date: BREAKS.get(one.cause, "Break") for one in assessment.breaks if one.probability >= 0.5}
    dated |= dict.fromkeys(site.replaced, "New sensor") | dict.fromkeys(site.managed, "Management")
    marks = [fig.vline(day, name, fig.INK, "dot") for day, name in dated.items()]
    event = fig.vspan(verdict.event_start, verdict.event_end, "Event", fig.RED)
    return ([] if np.isnat(verdict.event_start) else [event]) + [mark | {"layer": "above"} for mark in marks]


def _bias_panel(assessment: Assessment, unit: str) -> fig.Figure:
    periods, marks = assessment.periods, []
    edges = np.ravel([periods.start, periods.end], "F")
    traces = fig.band(edges, periods.bias_low.repeat(2), periods.bias_high.repeat(2), "95 % band", fig.GREY)
    traces.append(fig.line(periods.middle, periods.bias, "Mean bias", fig.INK, mode="lines+markers"))
    if np.isfinite(periods.baseline):
        marks.append(fig.hline(periods.baseline, color=fig.GREEN, dash="solid"))
        limits = periods.baseline + np.array([-1, -1, np.nan, 1, 1]) * assessment.verdict.threshold
        across = edges[[0, -1, -1, 0, -1]]
        traces.append(fig.line(across, limits, "Baseline ± threshold", fig.GREEN, "dash", hoverinfo="skip"))
    y = f"Bias ({unit}), + is drier"
    return fig.figure(traces, y=y, marks=marks, height=170, yaxis={"showgrid": False})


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
        fig.line(years, effect, "The event", fig.RED, width=2, mode="lines+markers", error_y=whiskers)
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
    x, y = "Sites in order of drift", f"Drift ({unit_of(assessments)}), + is drier"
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
            fig.line(np.tile([*years, years[-1]], count), apart, "", "#c3cbd1", width=0.7, hoverinfo="skip"),
            *fig.band(years, mean - spread, mean + spread, "", color),
            fig.line(years, mean, f"Mean of {count}", fig.INK, "dash", width=2.5),
            fig.line(years, own[typical], typical, color, width=2),
        ]
        drawings[state] = fig.figure(
            traces, x=x, y=y, marks=[fig.vline(origin, "Event")], yaxis=axis, height=300
        )
    return drawings
