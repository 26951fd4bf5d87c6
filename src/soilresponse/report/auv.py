"""The page of autoencoder values, with Figures 6 and C1 of Aqel et al. (2024)."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from soilresponse.published.autoencoder import KINDS, Autoencoder
from soilresponse.records import Site, percent_unit
from soilresponse.report import figures as fig
from soilresponse.report.page import Block, Chart, Columns, Facts, Heading, Note, Row, Table, render

VALUE = "Autoencoder value (no unit)"
KIND_COLOURS: dict[str, str] = dict(zip(KINDS, (fig.ORANGE, fig.GREEN, fig.BLUE), strict=True))
LOOKS = {kind: (KIND_COLOURS[kind], fig.SYMBOLS[n]) for n, kind in enumerate(KINDS)}


def values_figure(summary: pd.DataFrame, autoencoder: Autoencoder) -> fig.Figure:
    """Figure 6a: the values in rising order, with the boundaries between the types."""
    value, spread = summary["auv"], summary["auv_spread"]
    if value.count() <= fig.MOST_NAMES:  # more whiskers would hide the points
        summary = summary.assign(low=value - spread, high=value + spread)
    marks = [fig.hline(boundary, "limit of the types") for boundary in autoencoder.boundaries]
    return fig.ranking(summary, "auv", "type", LOOKS, x="Sites in rising order", y=VALUE, marks=marks)


def comparison_figure(comparison: pd.DataFrame) -> fig.Figure:
    """Figure C1: each product's value beside the station's over the same period."""
    rows = comparison.dropna(subset="product_auv").sort_values("station_auv")
    stations = fig.points(rows["site"], rows["station_auv"], "station", fig.INK, "star", size=9)
    products = fig.site_points(rows.sort_values("product"), "site", "product_auv", "product")
    return fig.figure([stations, *products], x="Station", y=VALUE)


def _curves(rows: pd.DataFrame, sites: Sequence[Site], unit: str) -> Iterator[Block]:
    """Figure 6b, if two sites have suction."""
    paired = {site.name: site for site in sites if np.isfinite(site.theta + site.suction_kpa).any()}
    ordered, traces = rows[rows["site"].isin(paired)].sort_values("auv"), []
    if len(ordered) < 2:
        return
    for row, color in zip(ordered.iloc[[0, -1]].itertuples(), (fig.ORANGE, fig.BLUE), strict=True):
        site, name = paired[row.site], f"{row.site} ({row.type})"
        traces.append(fig.points(100 * site.theta, site.suction_kpa, name, color, size=3))
    drawing = fig.figure(traces, x=f"Water content ({unit})", y="Suction (kPa)")
    caption = "Each point is a day (the paper's Figure 6b)."
    yield Chart(drawing, "Retention at the lowest and the highest value", caption)


def _meaning(rows: pd.DataFrame, unit: str, r: float, errors: pd.Series) -> list[Block]:
    facts = {
        "Correlation with mean water content": "too few sites" if np.isnan(r) else f"{r:.3f}",
        "Error of a year rebuilt from its value": f"{errors['rmse']:.1f} {unit}",
        "Error from the year's mean": f"{errors['rmse_window_mean']:.1f} {unit}",
        "Error from the mean of all sites": f"{errors['rmse_overall_mean']:.1f} {unit}",
    }
    points = fig.site_points(rows, "mean_theta", "auv", "type", LOOKS)
    drawing = fig.figure(points, x=f"Mean water content ({unit})", y=VALUE)
    return [
        Heading("What the value is"),
        "A correlation near 1 means that the value says little more than mean water content. The errors "
        "are root mean squares of five-day means, over the years that the autoencoder learnt from. Unlike "
        "a mean, it has also learnt their seasons.",
        Facts(facts),
        Chart(drawing, "The value against mean water content"),
    ]


def satellites(comparison: pd.DataFrame, agreement: pd.DataFrame) -> Iterator[Block]:
    """The section that sets stations beside satellite products."""
    yield Heading("Stations and satellites")
    pairs = comparison.dropna(subset="product_auv")
    if pairs.empty:
        yield Note("No station could be compared with a satellite series. The table says why.", "warn")
    else:
        caption = "Station and product are encoded over the period that both cover (the paper's Figure C1)."
        yield Chart(comparison_figure(pairs), "Values at the same places", caption)
        caption = (
            "A product whose range is small sees all these soils as alike, and cannot give their suction."
        )
        yield Table(agreement, caption=caption)
    headings = ["Station", "Product", "Series", "Distance (km)", "Station's value", "Product's value"]
    yield Table(comparison.set_axis([*headings, "Station's type", "Product's type", "Note"], axis=1))


def page(
    summary: pd.DataFrame,
    comparison: pd.DataFrame,
    autoencoder: Autoencoder,
    sites: Sequence[Site],
    agreement: pd.DataFrame,
    correlation: float,
    errors: pd.Series,
) -> str:
    """The whole report."""
    summary = summary.assign(mean_theta=100 * summary["mean_theta"])
    rows = summary.dropna(subset="auv")
    unit = percent_unit(sites[rows.index[0]].theta_unit)
    columns = {"site": "Site", "product": "Product", "auv": "Value", "auv_spread": "Spread", "type": "Type"}
    more: Columns = {"mean_theta": (f"Mean water content ({unit})", ".1f"), "reason": "Note"}
    caption = "Whiskers: the spread over the years. Dashed: the types' limits (the paper's Figure 6a)."
    blocks: list[Block] = [
        Heading("Values and types"),
        "Type 1 soils hold little water, and type 2 soils much. In the paper, type 2 also varied most in "
        "water content at a given suction, which makes its suction the hardest to predict.",
        Row([Chart(values_figure(summary, autoencoder), "Values", caption), *_curves(rows, sites, unit)]),
        Table(summary, {**columns, **more}),
        *(satellites(comparison, agreement) if len(comparison) else ()),
        *_meaning(rows, unit, correlation, 100 * errors),
    ]
    intro = (
        f"One {'variational ' * autoencoder.network.layout.variational}autoencoder squeezes each year of "
        "water content into one number. The sites' means are scaled to 1.9–7.0 and split into three types, "
        "so values and types compare within this run only. The paper is Aqel et al. (2024)."
    )
    return render("Autoencoder values", intro, blocks)
