"""The figures and page of `suction evaluate`."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from soilresponse.published.evaluation import HOLDOUT, LEAST_SCORED, TRAINING, WITHHELD, Trial
from soilresponse.records import percent_unit
from soilresponse.report import figures as fig
from soilresponse.report.page import Block, Chart, Columns, Heading, Note, Row, Sites, Table, render

SUCTION = "Suction (kPa)"
NSE = "NSE (1 is perfect)"
PAPERS_LEAST_NSE = 0.55


def methods_figure(scores: pd.DataFrame) -> fig.Figure:
    """Each method's NSE on each site's withheld days. Scores under zero are drawn at zero."""
    rows = scores[scores["part"] == WITHHELD]
    labels = [f"{row.method}: {row.nse:.2f}" for row in rows.itertuples()]
    points = fig.site_points(
        rows.assign(label=labels, nse=rows["nse"].clip(lower=0)), "site", "nse", "method"
    )
    traces = [trace | {"cliponaxis": False} for trace in points]
    return fig.figure(traces, x="Site", y=NSE, scattermode="group", scattergap=0.6)


def runs_figure(runs: pd.DataFrame) -> fig.Figure:
    """Figure 9: one method's single runs at each site, in the order of the autoencoder values."""
    withheld = runs["part"] == WITHHELD
    rows = runs[withheld | ~runs["site"].isin(runs.loc[withheld, "site"])].sort_values("auv")
    traces = [
        fig.bars(own["site"], own["nse"], str(part), fig.GREEN if part == TRAINING else fig.BLUE, type="box")
        for part, own in rows.groupby("part")
    ]
    means = rows.groupby("site", sort=False)["nse"].mean()
    traces.append(fig.points(means.index, means, "mean of the runs' scores", fig.INK, "diamond"))
    order = {"categoryorder": "array", "categoryarray": [fig.plain(site) for site in means.index]}
    mark = fig.hline(PAPERS_LEAST_NSE, "least NSE that the paper accepts", fig.RED)
    return fig.figure(traces, x="Site, by rising autoencoder value", y=NSE, marks=[mark], xaxis=order)


def panels(trial: Trial, method: str) -> dict[str, fig.Figure]:
    """The four panels of Figures 5 and 7, on the withheld days or, at a training site, on all."""
    answer, site = trial.answers[method], trial.site
    if not (answer.prediction and answer.parts):
        return {}
    days = trial.days(method, WITHHELD if WITHHELD in answer.parts else TRAINING)
    if days.sum() < LEAST_SCORED:
        return {}
    shown = slice(days.argmax(), len(days) - days[::-1].argmax())
    dates, prediction, colour = site.dates[shown], answer.prediction, fig.ORANGE
    observed, predicted, theta = site.suction_kpa[days], prediction.suction_kpa[days], 100 * site.theta[days]
    error, ends = observed - predicted, np.array([0, max(observed.max(), predicted.max())])
    margin = trial.error_margin(prediction, days)
    counts, edges = np.histogram(error, 40)
    high = np.minimum(prediction.high_kpa[shown], 1.2 * ends[1])  # a band may have no upper limit
    series = [
        *fig.band(dates, prediction.low_kpa[shown], high, "90 % band", colour),
        fig.readings(dates, site.suction_kpa[shown], "observed"),
        fig.line(dates, prediction.suction_kpa[shown], "predicted", colour),
    ]
    scatter = [
        fig.points(observed, predicted, "days", colour, size=3),
        fig.line(ends, ends, "1:1", fig.INK),
        fig.line(ends, ends + margin, "95 % of errors, if normal", fig.GREY, "dash"),
        fig.line(ends, ends - margin, "", fig.GREY, "dash"),
    ]
    curve = [
        fig.points(theta, observed, "observed", fig.INK, size=3),
        fig.points(theta, predicted, "predicted", colour, size=3),
    ]
    bars = [fig.bars((edges[1:] + edges[:-1]) / 2, counts, color=colour)]
    square = {"range": [-0.03 * ends[1], 1.03 * ends[1]]}
    panel = partial(fig.figure, height=300)
    drawings = {
        "retention": panel(curve, x=f"Water content ({percent_unit(site.theta_unit)})", y=SUCTION),
        "scatter": panel(scatter, x="Observed (kPa)", y="Predicted (kPa)", xaxis=square, yaxis=square),
        "series": panel(series, y=SUCTION),
        "errors": panel(bars, x="Observed minus predicted (kPa)", y="Days", marks=[fig.vline(0)]),
    }
    return {name: fig.titled(drawing, f"{site.name}: {method}") for name, drawing in drawings.items()}


def cleaning_figure(trial: Trial) -> fig.Figure:
    """Figure A1: the pairs of readings that Appendix A keeps, and those that each rule removes."""
    site, traces = trial.raw, []
    for number, (rule, own) in enumerate(trial.cleaning.items()):
        if own.any():
            theta, suction, name = 100 * site.theta[own], site.suction_kpa[own], f"{rule} ({own.sum()})"
            traces.append(fig.points(theta, suction, name, *fig.look(number), size=5 if number else 3))
    x = f"Water content ({percent_unit(site.theta_unit)})"
    return fig.titled(fig.figure(traces, x=x, y=SUCTION, height=420), site.name)


SCORES: Columns = {
    "nse": "NSE",
    "rmse_kpa": ("RMSE (kPa)", ".1f"),
    "wet_rmse_kpa": ("Wet RMSE (kPa)", ".1f"),
    "bias_kpa": ("Bias (kPa)", ".1f"),
    "nse_log": "NSE of log suction",
    "wet_days_cleared": ("Wet days cleared", ".1%"),
    "dry_days_cleared": ("Dry days cleared", ".1%"),
    "band_holds": ("Band holds", ".1%"),
    "days_answered": ("Days answered", ".1%"),
}
PAPERS_METHODS = {"dnn": " (the paper's Figure 5)", "aunn-dnn": " (the paper's Figure 7)"}
MOST_DRAWN = 60  # sites with panels of their own; their clouds of points would outgrow the page


def _summary(summary: pd.DataFrame, scores: pd.DataFrame) -> Iterator[Block]:
    yield Heading("Methods")
    if summary["nse"].notna().any():
        best = summary.sort_values("nse", ascending=False).iloc[0]
        yield Note(f"{best['method']} has the highest median NSE on withheld readings: {best['nse']:.2f}.")
    else:
        yield Note("No site has a score from every method. Each site's table says why.", "warn")
    columns = {"method": "Method", "sites": "Sites compared", "sites_answered": "Sites answered", **SCORES}
    caption = (
        "Medians over the same sites and days. Wet RMSE is that of readings under 20 kPa, and bias "
        "is observed minus predicted. A day is cleared if the band's lower edge, or without a band the "
        "prediction, reaches 10 kPa. Wet days read under 10 kPa, dry days 20 kPa or more."
    )
    yield Table(summary, columns, caption=caption)
    yield Chart(methods_figure(scores), "NSE at each site", "Scores under zero are drawn at zero.")


def _site_networks(scores: pd.DataFrame) -> Iterator[Block]:
    rows = scores[(scores["method"] == "dnn") & scores["nse"].notna()]
    if len(rows):
        wide = rows.pivot(index="site", columns="part", values=["days", "nse", "rmse_kpa"])
        wide.columns = [f"{part} {score}" for score, part in wide.columns]
        shown = (("days", "days", ".0f"), ("nse", "NSE", ".2f"), ("rmse_kpa", "RMSE (kPa)", ".1f"))
        columns = {
            f"{part} {score}": (f"{part.capitalize()}: {heading}", digits)
            for part in (TRAINING, HOLDOUT, WITHHELD)
            for score, heading, digits in shown
        }
        yield Heading("dnn")
        caption = "One network for each site (the paper's Table 1). The holdout is 30 % of the earlier days."
        yield Table(wide.reset_index(), {"site": "Site", **columns}, caption=caption)


def _pooled_network(scores: pd.DataFrame, runs: pd.DataFrame, trials: Sequence[Trial]) -> Iterator[Block]:
    by_name = {trial.site.name: trial for trial in trials}
    rows = scores[(scores["method"] == "aunn-dnn") & scores["nse"].notna()].sort_values("auv", kind="stable")
    if rows.empty:
        return
    yield Heading("aunn-dnn")
    columns = {"site": "Site", "auv": "Autoencoder value", "type": "Type", "part": "Days scored"}
    scored = {"days": "Days", "nse": "NSE", "rmse_kpa": SCORES["rmse_kpa"], "note": "Note"}
    caption = "One network for all sites, as the mean of its runs (the paper's Table 2)."
    yield Table(rows, columns | scored, caption=caption)
    caption = (
        "How much the random start matters. Dashed: the least NSE that the paper accepts (its Figure 9)."
    )
    yield Chart(runs_figure(runs[runs["method"] == "aunn-dnn"]), "The single runs", caption)

    def scatter(site: str, method: str, title: str, number: str) -> list[Block]:
        drawn = panels(by_name[site], method) if method in by_name[site].answers else {}
        caption = f"Each point is a day (the paper's Figure {number})."
        return [Chart(drawn["scatter"], f"{site}: {title}", caption)] if drawn else []

    ranked = rows[rows["part"] == WITHHELD].sort_values("nse")["site"].tolist()
    if len(ranked) > 1:
        lowest = scatter(ranked[0], "aunn-dnn", "the lowest NSE", "8a")
        yield Row(lowest + scatter(ranked[-1], "aunn-dnn", "the highest NSE", "8b"))
    learnt = rows.loc[rows["part"] == TRAINING, "site"].tolist() or ranked
    middle = learnt[len(learnt) // 2]
    if logarithmic := scatter(middle, "aunn-dnn-log", "trained on log suction", "B1a"):
        yield Row(logarithmic + scatter(middle, "aunn-dnn", "trained on suction", "B1b"))


def _site(trial: Trial, scores: pd.DataFrame, drawn: bool) -> Iterator[Block]:
    yield Table(scores, {"method": "Method", "part": "Days scored", "days": "Days", **SCORES})
    for note, rows in scores[scores["note"] != ""].groupby("note"):
        yield Note(str(note), "warn", ", ".join(rows["method"].unique()))
    if not drawn:
        yield f"Only the first {MOST_DRAWN} sites have figures here; `plot_site` in Python draws any."
        return
    for method in trial.answers:
        if drawings := panels(trial, method):
            yield Chart(drawings["series"], method + PAPERS_METHODS.get(method, ""))
            titles = {"retention": "retention", "scatter": "predicted against observed", "errors": "errors"}
            yield Row([Chart(drawings[panel], f"{method}: {title}") for panel, title in titles.items()])
    caption = "The raw readings by the rule that removes them before dnn and aunn-dnn learn (Figure A1)."
    yield Chart(cleaning_figure(trial), "The paper's cleaning", caption)


def page(
    summary: pd.DataFrame,
    scores: pd.DataFrame,
    runs: pd.DataFrame,
    trials: Sequence[Trial],
    design: str,
    notes: Sequence[str],
) -> str:
    """The whole report. `design` says what was withheld."""
    names, by_site = [trial.site.name for trial in trials], dict(iter(scores.groupby("site")))
    blocks: list[Block] = [
        *_summary(summary, scores),
        *notes,
        *_site_networks(scores),
        *_pooled_network(scores, runs, trials),
        Heading("Sites"),
        Sites(names, lambda i: _site(trials[i], by_site.get(names[i], scores[:0]), i < MOST_DRAWN)),
    ]
    return render("Suction methods side by side", f"{design} The paper is Aqel et al. (2024).", blocks)
