"""Field retention curves of sites that have both water content and suction."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy import plotly.graph_objects as go

from soilresponse.api.inputs import Data, read
from soilresponse.api.result import Result, named
from soilresponse.compiled import side_by_side
from soilresponse.errors import InputError
from soilresponse.inspection.flags import clean
from soilresponse.io.output import Run
from soilresponse.metrics import nse
from soilresponse.periods import parse_span
from soilresponse.reasons import sentences
from soilresponse.records import Floats, Site, to_sites
from soilresponse.report import retention as drawing
from soilresponse.report.figures import to_plotly
from soilresponse.retention.describe import BASELINE, Curve, Retention, describe
from soilresponse.retention.envelope import linear_model
from soilresponse.retention.measures import PF_RANGE
from soilresponse.retention.shift import MOVED, CurveShift
lazy from soilresponse.published.autoencoder import Autoencoder

PARAMETERS = {"theta_r": "theta_r", "theta_s": "theta_s", "alpha": "alpha_per_kpa", "n": "n"}
ENVELOPE = [f"{line}_{part}" for line in ("upper", "lower") for part in ("saturated", "residual", "decay")]
MODELS = {
    "six envelope parameters": ENVELOPE,
    "mean water content": ["mean_theta"],
    "mean water content and clay": ["mean_theta", "clay_pct"],
}
SHIFT_COLUMNS = [
    *("site", "kind", "baseline", "period", "suction", "from_kpa", "to_kpa", "baseline_days", "days"),
    *("shift", "shift_low", "shift_high", "moved"),
]
FEWEST_AUV_SITES = 4  # with fewer, not even the smallest model can be scored


@dataclass(frozen=True, repr=False, eq=False)
class RetentionResult(Result):
    """`summary` has a row for each site (those with curves first), `curves` for each fit.

    `shifts` has one for each range of suction: of the site's finding, and of each period from the baseline.
    """

    sites: tuple[Retention, ...]
    summary: pd.DataFrame
    curves: pd.DataFrame
    models: pd.DataFrame
    shifts: pd.DataFrame

    def tables(self) -> dict[str, pd.DataFrame]:
        means = [
            {"site": site.site.name, "theta": theta, "suction_kpa": suction}
            for site in self.sites
            if site.envelope
            for theta, suction in zip(site.envelope.theta, site.envelope.suction_kpa, strict=True)
        ]
        return {
            "summary.csv": self.summary,
            "curves.csv": self.curves,
            "shifts.csv": self.shifts,
            "means.csv": pd.DataFrame(means, columns=["site", "theta", "suction_kpa"]),
            "auv_models.csv": self.models,
        }

    def html(self) -> str:
        return drawing.page(
            self.sites, self.summary, self.curves, self.shifts, self.models, self.run.options["pf_range"]
        )

    def plot(self, site: str | None = None, *, by: str = "period") -> go.Figure:
        """A site's curves (the first site's unless named) by `period`, `season` or `branch`."""
        if by not in ("period", "season", "branch"):
            raise InputError(f"by={by!r}: choose period, season or branch.")
        return to_plotly(drawing.curves_figure(self._site(site), by))

    def plot_envelope(self, site: str | None = None) -> go.Figure:
        """A site's 15-day means and their envelope."""
        return to_plotly(drawing.envelope_figure(self._site(site)))

    def plot_integral_mean(self, site: str | None = None) -> go.Figure:
        """A site's integral mean water content by period."""
        return to_plotly(drawing.integral_mean_figure(self._site(site)))

    def plot_auv(self) -> go.Figure:
        """The autoencoder value against the linear model of the envelope."""
        return to_plotly(drawing.auv_figure(self.summary))

    def _site(self, name: str | None) -> Retention:
        return self.sites[0] if name is None else named(name, {r.site.name: r for r in self.sites})


def retention_curves(
    data: Data,
    *,
    periods: Sequence[str | int] = (),
    pf_range: tuple[float, float] = PF_RANGE,
    auv: bool = True,
    check: bool = True,
    seed: int = 0,
) -> RetentionResult:
    """Field retention curves by period, season and branch, and whether each site's curve has moved.

    Parameters
    ----------
    data : path, list of paths, DataFrame or Dataset
        Whatever `read` takes. A curve needs 20 days with volumetric water content and suction.
    periods : list of str or int, optional
        The times to compare, such as `["2015:2016", "2021:2023"]`. By default each year is a period.
    pf_range : (float, float)
        The range of the integral mean water content, in pF (log10 of suction in cm), between 0 and 7.
        The default is 10 to 50 kPa.
    auv : bool
        Whether to relate each site's autoencoder value to its curve's envelope. That needs four sites with
        curves, and takes some seconds to train.
    check : bool
        Whether to leave out the readings that fail the checks.
    seed : int
        Of the autoencoder. Nothing else here is random.

    Returns
    -------
    RetentionResult
        `.summary` has a row for each site, with `moved` and its `finding` in a sentence. `.curves` has each
        van Genuchten fit, `.shifts` the shift in each range of suction (vol %, positive when the soil holds
        less), and `.models` the scores of the autoencoder value's linear models. `.plot(site)` draws a site's
        curves and `.save()` writes everything.

    Raises
    ------
    InputError
        If no site has a curve, or no site has readings in one of the `periods`.
    """
    if not 0 <= pf_range[0] < pf_range[1] <= 7:
        raise InputError("--pf-range takes two values between 0 and 7, the lower one first.")
    texts = [periods] if isinstance(periods, str | int) else periods
    spans = {str(text): parse_span(text, "--period") for text in texts}
    records = read(data)
    described = side_by_side(
        lambda site: describe(clean(site) if check else site, spans, pf_range), to_sites(records)
    )
    found = tuple(sorted(described, key=lambda retention: not retention.curves))
    reasons = [sentences(retention.reasons) for retention in found]
    if not any(retention.curves for retention in found):
        raise InputError(" ".join(["No site has a retention curve.", *sorted(set(reasons))]))
    for text in spans:
        if not any(curve.name == text for retention in found for curve in retention.of_kind("period")):
            raise InputError(f"--period {text}: no site has both water content and suction in that time.")

    summary = pd.DataFrame([_site_row(retention) for retention in found])
    wanted = auv and sum(bool(retention.curves) for retention in found) >= FEWEST_AUV_SITES
    summary["auv"] = _autoencoder_values([r.site for r in found], seed) if wanted else np.nan
    summary["auv_fitted"], summary["auv_left_out"] = _model(summary, ENVELOPE)
    summary["days"], summary["reason"] = summary["days"].astype("Int64"), reasons
    curves = pd.DataFrame([{"site": r.site.name} | _curve_row(curve) for r in found for curve in r.curves])
    models = pd.DataFrame([_model_row(name, columns, summary) for name, columns in MODELS.items()])
    options = {"periods": list(spans), "pf_range": pf_range, "auv": auv, "check": check}
    run = Run.on(records, "retention", options, seed)
    return RetentionResult(run, found, summary, curves, models, _shifts(found))


def _shifts(found: Sequence[Retention]) -> pd.DataFrame:
    rows = []
    for retention in found:
        change, periods = retention.change, retention.of_kind("period")
        baseline = next((curve.name for curve in periods if curve.shift is BASELINE), "")
        compared = [("site", change.earlier, change.later, change.shift)] if change else []
        compared += [("period", baseline, curve.name, curve.shift) for curve in periods]
        for *names, shift in compared:
            rows += [(retention.site.name, *names, r.name, *r, MOVED[r.moved]) for r in shift.ranges]
    return pd.DataFrame(rows, columns=SHIFT_COLUMNS)


def _interval(name: str, values: Sequence[float]) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))


def _measures(curve: Curve) -> dict[str, Any]:
    row: dict[str, Any] = {"days": len(curve.pairs)}
    row |= {column: getattr(curve.fit, name, np.nan) for name, column in PARAMETERS.items()}
    return row | {
        "rmse": curve.rmse,
        "least_kpa": curve.pairs.suction_kpa.min(),
        "most_kpa": curve.pairs.suction_kpa.max(),
        **_interval("integral_mean", curve.integral_mean),
        "field_capacity": curve.field_capacity,
        "wilting_point": curve.wilting_point,
        "available_water": curve.field_capacity - curve.wilting_point,
    }


def _moved(shift: CurveShift) -> str:
    return MOVED[shift.moved] if shift.ranges else ""


def _curve_row(curve: Curve) -> dict[str, Any]:
    shift = _interval("shift", (curve.shift.shift, curve.shift.low, curve.shift.high))
    names = {"kind": curve.kind, "curve": curve.name}
    answer = {"moved": _moved(curve.shift), "no_shift": sentences(curve.shift.obstacle)}
    return names | _measures(curve) | shift | answer


def _site_row(retention: Retention) -> dict[str, Any]:
    row: dict[str, Any] = {"site": retention.site.name}
    if not retention.curves:
        return row
    row |= _measures(retention.curves[0]) | _interval("hysteresis", retention.hysteresis)
    row |= _interval("seasonal", retention.seasonal) | {"yearly_spread": retention.spread}
    row |= {
        "moved": _moved(retention.change.shift) if retention.change else "",
        "finding": retention.finding(),
    }
    row |= {"mean_theta": np.nanmean(retention.site.theta), "clay_pct": retention.site.clay_pct}
    row |= dict.fromkeys(["envelope_width", *ENVELOPE], np.nan)
    if lines := retention.envelope:
        row["envelope_width"] = lines.width
        row |= dict(zip(ENVELOPE, (*astuple(lines.upper), *astuple(lines.lower)), strict=True))
    return row


def _autoencoder_values(sites: Sequence[Site], seed: int) -> Floats:
    """From one autoencoder for all the sites, with suction or without; NaN where a record is too short."""
    try:
        autoencoder = Autoencoder.fit(sites, seed=seed)
    except InputError:
        return np.full(len(sites), np.nan)
    return np.array([autoencoder.describe(site).auv for site in sites])


def _model(summary: pd.DataFrame, columns: list[str]) -> tuple[Floats, Floats]:
    return linear_model(summary[columns].to_numpy(float), summary["auv"].to_numpy(float))


def _model_row(name: str, columns: list[str], summary: pd.DataFrame) -> dict[str, Any]:
    fitted, left_out = _model(summary, columns)
    values = summary["auv"].to_numpy(float)
    return {
        "model": name,
        "sites": len(summary[[*columns, "auv"]].dropna()),
        "coefficients": len(columns) + 1,
        "r2_fitted": nse(values, fitted),
        "r2_left_out": nse(values, left_out),
        "reason": "" if np.isfinite(fitted).any() else f"Needs {len(columns) + 3} sites with these values.",
    }
