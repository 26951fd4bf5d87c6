"""Figures of field retention curves, and their page."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from soilresponse.periods import Span
from soilresponse.reasons import sentences
from soilresponse.records import Floats, Site
from soilresponse.report import figures as fig
from soilresponse.report.page import Block, Chart, Columns, Facts, Heading, Note, Row, Sites, Table, render
from soilresponse.retention.describe import Retention
from soilresponse.retention.measures import Estimate, Pairs
from soilresponse.retention.shift import MOVED

THETA = "Water content (vol %)"
SUMMARY_COLUMNS: Columns = {
    "site": "Site",
    "days": "Days",
    "moved": "Curve moved",
    "integral_mean": ("Integral mean (vol %)", ".1f"),
    "field_capacity": ("Field capacity (vol %)", ".1f"),
    "available_water": ("Available water (vol %)", ".1f"),
    "hysteresis": "Hysteresis (vol %)",
    "yearly_spread": "Spread of years (vol %)",
    "envelope_width": "Envelope (vol %)",
    "auv": "Autoencoder value",
    "reason": "Remark",
}
CURVE_COLUMNS: Columns = {
    "curve": "Curve",
    "days": "Days",
    "theta_r": ("θr (vol %)", ".1f"),
    "theta_s": ("θs (vol %)", ".1f"),
    "alpha_per_kpa": ("α (1/kPa)", ".3g"),
    "n": "n",
    "rmse": "RMSE (vol %)",
    "shift": "Mean shift (vol %)",
    "shift_low": "95 % from",
    "shift_high": "to",
    "moved": "Moved",
    "no_shift": "Why no shift",
}
SHIFT_COLUMNS: Columns = {
    "suction": "Suction",
    "baseline_days": "Earlier days",
    "days": "Later days",
    "shift": ("Shift (vol %)", ".1f"),
    "shift_low": ("95 % from", ".1f"),
    "shift_high": ("to", ".1f"),
    "moved": "Moved",
}
MODEL_COLUMNS = {
    "model": "Autoencoder value from",
    "sites": "Sites",
    "coefficients": "Coefficients",
    "r2_fitted": "R², fitted",
    "r2_left_out": "R², site left out",
    "reason": "Remark",
}
CONTENTS = ("integral_mean", "field_capacity", "available_water", "theta_r", "theta_s", "rmse")


def _in_percent(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{name: 100 * table[name] for name in CONTENTS})


def _curve_axes(site: Site, traces: list[fig.Trace]) -> fig.Figure:
    return fig.titled(fig.figure(traces, x=THETA, y="Suction (kPa)", log_y=True, height=400), site.name)


def _cloud(pairs: Pairs, name: str, color: str, opacity: float = 0.5) -> fig.Trace:
    days = fig.points(100 * pairs.theta, pairs.suction_kpa, name, color, size=fig.SPECK_PX)
    return days | {"opacity": opacity, "legendgroup": name}


def _fit(theta: Callable[[Floats], Floats], read_kpa: Floats, name: str, color: str) -> fig.Trace:
    """A fitted curve, over the suctions that were read."""
    at = np.geomspace(read_kpa.min(), read_kpa.max(), 50)
    return fig.line(100 * theta(at), at, name, color, width=2.2, legendgroup=name)


def years_figure(
    site: Site, periods: Mapping[str, Span] | None = None, reference: Site | None = None
) -> fig.Figure:
    """The readings by period (by year unless given), over those of a reference site in grey."""
    pairs = Pairs.of(site)
    periods = periods or pairs.years()
    traces = [_cloud(Pairs.of(reference), reference.name, fig.GREY, 0.25)] if reference else []
    for (name, period), color in zip(periods.items(), fig.shades(len(periods)), strict=True):
        traces.append(_cloud(pairs[period.holds(pairs.dates)], name, color))
    return _curve_axes(site, traces)


def curves_figure(retention: Retention, kind: str = "period") -> fig.Figure:
    """Readings and van Genuchten fits by period, season or branch."""
    curves, clouds, lines = retention.of_kind(kind), [], []
    for curve, color in zip(curves, fig.shades(len(curves)), strict=True):
        clouds.append(_cloud(curve.pairs, curve.name, color, 0.35) | {"showlegend": not curve.fit})
        if curve.fit:
            lines.append(_fit(curve.fit.theta, curve.pairs.suction_kpa, curve.name, color))
    return _curve_axes(retention.site, clouds + lines)


def envelope_figure(retention: Retention) -> fig.Figure:
    """The 15-day means between their two exponential lines."""
    if not (means := retention.envelope):
        return _curve_axes(retention.site, [])
    points = fig.points(100 * means.theta, means.suction_kpa, "15-day means", fig.INK, size=5)
    upper = _fit(means.upper.theta, means.suction_kpa, "upper", fig.BLUE)
    lower = _fit(means.lower.theta, means.suction_kpa, "lower", fig.ORANGE)
    return _curve_axes(retention.site, [points, upper, lower])


def integral_mean_figure(retention: Retention) -> fig.Figure:
    """Integral mean water content by period, with 95 % intervals."""
    curves = retention.of_kind("period")
    mean, low, high = 100 * np.array([curve.integral_mean for curve in curves]).reshape(-1, 3).T
    names, whiskers = [curve.name for curve in curves], fig.whiskers(mean, low, high)
    points = fig.points(names, mean, "Integral mean, with its 95 % interval", error_y=whiskers)
    return fig.titled(fig.figure([points], x="Span", y=THETA, height=300), retention.site.name)


def auv_figure(summary: pd.DataFrame) -> fig.Figure:
    """The autoencoder value against what the six envelope parameters make of it."""
    named = summary.rename(columns={"auv_fitted": "fitted", "auv_left_out": "site left out"})
    rows, ends = named.melt(["site", "auv"], ["fitted", "site left out"]), summary["auv"].agg(["min", "max"])
    traces = [
        fig.line(ends, ends, "1:1", fig.GREY, "dash"),
        *fig.site_points(rows, "auv", "value", "variable"),
    ]
    return fig.figure(traces, x="Autoencoder value", y="Value from the envelope")


def _with_interval(estimate: Estimate) -> str:
    if np.isnan(estimate.value):
        return "not known"
    interval = f" ({estimate.low:z.1f} to {estimate.high:z.1f})" if np.isfinite(estimate.low) else ""
    return f"{estimate.value:z.1f}{interval}"


def _panel(
    retention: Retention, fits: pd.DataFrame | None, shifts: pd.DataFrame, pf_range: tuple[float, float]
) -> Iterator[Block]:
    if retention.reasons:
        yield Note(sentences(retention.reasons), "warn")
    if fits is None:
        return
    yield Note(retention.finding(), "plain")
    if (change := retention.change) and change.shift.ranges:
        caption = (
            f"{change.later} against {change.earlier}, from readings at equal suction. A shift is positive "
            "when the soil holds less water, so that its curve in the figure has moved left. The intervals "
            "hold for all ranges at once, so the mean of the ranges can be clear when no single one is."
        )
        whole = change.shift
        mean = {"suction": "Mean of the ranges", "moved": MOVED[whole.low > 0 or whole.high < 0]}
        rows = shifts[shifts["kind"] == "site"]
        days = rows[["baseline_days", "days"]].sum().to_dict()
        last = {**mean, **days, "shift": whole.shift, "shift_low": whole.low, "shift_high": whole.high}
        yield Table(pd.concat([rows, pd.DataFrame([last])]), SHIFT_COLUMNS, caption=caption)
    gaps = {"Drying minus wetting": retention.hysteresis, "Winter minus summer": retention.seasonal}
    yield Facts({f"{name} (vol %)": _with_interval(gap) for name, gap in gaps.items()})
    yield Row([Chart(curves_figure(retention, kind), f"By {kind}") for kind in ("period", "season")])
    envelope = [Chart(envelope_figure(retention), "Envelope")] if retention.envelope else []
    yield Row([Chart(curves_figure(retention, "branch"), "Drying and wetting"), *envelope])
    caption = (
        f"The curve's mean from pF {pf_range[0]:g} to {pf_range[1]:g}, with its 95 % interval. "
        "A period whose readings do not span that range has none."
    )
    yield Chart(integral_mean_figure(retention), "Integral mean water content", caption)
    caption = (
        "Van Genuchten fits hold over the measured suctions only. The shift from the first full period is "
        "the mean over the ranges of suction. The curve has moved if that mean has, or one range alone."
    )
    yield Table(fits, CURVE_COLUMNS, caption=caption)


def page(
    retentions: Sequence[Retention],
    summary: pd.DataFrame,
    curves: pd.DataFrame,
    shifts: pd.DataFrame,
    models: pd.DataFrame,
    pf_range: tuple[float, float],
) -> str:
    """The report of `soilresponse retention`."""
    fits = dict(iter(_in_percent(curves).groupby("site")))
    names = [retention.site.name for retention in retentions]
    caption = "Field capacity (33 kPa) and available water (to 1500 kPa) need readings that far."
    blocks: list[Block] = [
        Heading("Sites"),
        Table(_in_percent(summary), SUMMARY_COLUMNS, caption=caption),
        Heading("Curves"),
        Sites(
            names,
            lambda i: _panel(retentions[i], fits.get(names[i]), shifts[shifts["site"] == names[i]], pf_range),
        ),
    ]
    if summary["auv"].notna().any():
        advice = (
            "A model with almost as many coefficients as sites fits anything. Judge each by its score for "
            "a site that it has not seen: 1 is perfect, and below 0 is worse than the mean of the sites."
        )
        blocks += [Heading("Autoencoder value"), advice, Table(models, MODEL_COLUMNS)]
    if summary["auv_fitted"].notna().any():
        blocks.append(Chart(auv_figure(summary), "The linear model of the envelope"))
    intro = "How much water each soil holds at a given suction, as measured in the field."
    return render("Retention curves", intro, blocks)
