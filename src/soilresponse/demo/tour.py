"""Both analyses of the simulated network, by the published and the default methods, beside the truth."""

import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from soilresponse.api.evaluate import Evaluation, evaluate_suction
from soilresponse.api.inputs import read
from soilresponse.api.resilience import Resilience, assess_resilience
from soilresponse.api.suction import SuctionModel, SuctionResult
from soilresponse.demo.network import DROUGHT, NEW_SENSORS, REFERENCE, input_files, lysimeters
from soilresponse.demo.simulate import Simulated
from soilresponse.io.network import FILE_NAME
from soilresponse.io.output import Content, Run, write_file, write_folder
from soilresponse.records import DAY
from soilresponse.report import figures as fig
from soilresponse.report.export import figure_files
from soilresponse.report.page import (
    Block,
    Chart,
    Columns,
    Facts,
    Heading,
    Links,
    Note,
    Table,
    labelled,
    render,
)
from soilresponse.report.resilience import TONES
from soilresponse.trafficability.rules import Machine

SIMULATED = "These lysimeters are simulated: nothing here was measured."
BACK = ("Back to the demo", "../report.html")
TODAY = np.datetime64("2023-05-01")  # in spring, when soils dry out and the question is open
FORECAST_DAYS = 10
MACHINE = Machine(24, 0.5)
METHODS = ("stl_nn", "default")  # as columns of the verdicts
FILES = {
    "resilience/report.html": "the default verdicts, site by site",
    "resilience-stl-nn/report.html": "those of the published method",
    "suction-methods/report.html": "both suction methods on withheld years",
    "trafficability/report.html": f"the morning page of {TODAY}: where may a machine drive?",
    f"input/{FILE_NAME}": "the network file; copy it and the tables beside it for your own data",
}


@dataclass(frozen=True, eq=False)
class Demo:
    """The truth, the input files, and what each method made of them."""

    truth: list[Simulated]
    inputs: dict[str, bytes]  # by their paths in the folder
    default: Resilience
    published: Resilience
    suction: Evaluation
    traffic: SuctionResult
    seed: int

    @property
    def verdicts(self) -> pd.DataFrame:
        """Each lysimeter's true state and drift, and both methods'."""
        table = pd.DataFrame(
            [(one.site.name, one.state, round(one.drift, 2) + 0.0) for one in self.truth],
            columns=["site", "truth", "true_drift"],
        )
        for name, result in zip(METHODS, (self.published, self.default), strict=True):
            own = result.summary.set_index("site").loc[table["site"]]
            table[name], table[f"{name}_drift"] = own["state"].to_numpy(), own["drift"].to_numpy()
        return table

    @property
    def tally(self) -> dict[str, str]:
        """How each method's verdicts compare with the truth."""
        table, words = self.verdicts, {}
        for name in METHODS:
            right, open_ = (table[name] == table["truth"]).sum(), (table[name] == "inconclusive").sum()
            wrong = len(table) - right - open_
            words[name.replace("_", "-")] = f"{right} right, {wrong} wrong, {open_} inconclusive"
        return words

    @property
    def new_sensors(self) -> list[str]:
        """What happened to each replaced sensor, and what the default method says of its site."""
        reasons = self.default.summary.set_index("site")["reason"]
        return [
            f"{site} got a new sensor on {day} that reads {offset:g} vol % higher; no method was told. "
            f"The default says: {reasons[site]}"
            for site, (day, offset) in NEW_SENSORS.items()
        ]

    @property
    def suction_scores(self) -> pd.DataFrame:
        """Medians over the lysimeters with a tensiometer, in the withheld years."""
        shares = ["wet_days_cleared", "dry_days_cleared", "band_holds"]
        table = self.suction.summary
        return table[["method", "nse", "rmse_kpa"]].join(100 * table[shares].add_suffix("_pct"))

    def save(
        self, folder: str | os.PathLike[str], *, report: bool = True, figures: str | None = None
    ) -> None:
        """Write the input files, each analysis in a folder of its own, and the comparison."""
        files: dict[str, Content] = dict(self.inputs)
        files |= {"verdicts.csv": self.verdicts, "suction_scores.csv": self.suction_scores}
        results = (self.default, self.published, self.suction, self.traffic)
        for page, result in zip(FILES, results, strict=False):
            for name, content in result.files(report=report, figures=figures, remark=SIMULATED).items():
                if isinstance(content, str):
                    content = labelled(content, SIMULATED, BACK)
                files[page.replace("report.html", name)] = content
        intro = "Two climates, three soils, ten years and a drought, with a known truth."
        overview = render("soilresponse demo", intro, self._blocks())
        if report:
            files["report.html"] = labelled(overview, SIMULATED)
        if figures:
            files |= figure_files([overview], figures, SIMULATED)
        write_folder(folder, files, Run("demo", seed=self.seed))

    def _drift_figure(self) -> fig.Figure:
        table = self.verdicts.sort_values("true_drift", kind="stable")
        sites, own = table["site"], self.default.summary.set_index("site").loc[table["site"]]
        whiskers = fig.whiskers(own["drift"], own["drift_low"], own["drift_high"])
        traces = [
            fig.points(sites, own["drift"], "Default", fig.BLUE, size=8, error_y=whiskers),
            fig.points(sites, table["true_drift"], "Truth", fig.INK, "star", size=11),
            fig.points(sites, table["stl_nn_drift"], "Published (stl-nn)", fig.ORANGE, "square"),
        ]
        x, y, marks = "Simulated lysimeter", "Drift (vol %), + is drier", [fig.hline(0)]
        return fig.figure(traces, x=x, y=y, marks=marks, height=400, scattermode="group", scattergap=0.5)

    def _blocks(self) -> Iterator[Block]:
        yield Heading(f"Did the soil come back after the drought of {DROUGHT}?")
        caption = "A good method's points lie on the stars. Whiskers are the default's 95 % intervals."
        yield Chart(self._drift_figure(), "True and estimated drift of each lysimeter", caption)
        yield Facts(self.tally)
        yield "Each analysis has a page of its own:"
        yield Links(FILES)
        states = {"site": "Site", "truth": "Truth", "stl_nn": "Published (stl-nn)", "default": "Default"}
        drifts = {f"{name}_drift": f"Drift, {name} (vol %)".replace("_", "-") for name in ("true", *METHODS)}
        caption = f"Positive drift means drier. The published method learns from {REFERENCE}."
        yield Table(self.verdicts, states | drifts, digits="+.1f", tones=TONES, caption=caption)
        yield from map(Note, self.new_sensors)
        yield Heading("How well is suction predicted?")
        columns: Columns = {
            "method": "Method",
            "nse": ("NSE", ".2f"),
            "rmse_kpa": ("RMSE (kPa)", ".2f"),
            "wet_days_cleared_pct": "Wet days cleared (%)",
            "dry_days_cleared_pct": "Dry days cleared (%)",
            "band_holds_pct": "90 % band holds (%)",
        }
        caption = (
            f"Medians over the lysimeters with a tensiometer. {self.suction.design} Wet days have under "
            "10 kPa and should never be cleared for driving; dry ones have 20 kPa or more."
        )
        yield Table(self.suction_scores, columns, caption=caption, digits=".1f")


def run_demo(seed: int = 0, progress: Callable[[str], None] = lambda _: None) -> Demo:
    """Simulate the network, and analyse it from its files as a user would."""
    progress("Simulating 12 lysimeters")
    truth = lysimeters(seed)
    inputs = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in input_files([one.site for one in truth]).items():
            write_file(Path(scratch, name), content)
            inputs[f"input/{name}"] = Path(scratch, name).read_bytes()
        records = read(Path(scratch, FILE_NAME))
    progress("Judging resilience by the default method, then by stl-nn")
    default = assess_resilience(records, event=DROUGHT)
    published = assess_resilience(records, event=DROUGHT, method="stl-nn", reference=REFERENCE, seed=seed)
    progress("Predicting suction by the default method, then by aunn-dnn")
    suction = evaluate_suction(records, methods=("aunn-dnn", "default"), seed=seed)
    known = _as_known_on(records, TODAY)
    traffic = SuctionModel().fit(known).predict(known, machine=MACHINE, today=TODAY)
    return Demo(truth, inputs, default, published, suction, traffic, seed)


def _as_known_on(records: xr.Dataset, today: np.datetime64) -> xr.Dataset:
    """Readings up to that day, and the next days' weather standing in for a forecast."""
    known = records.sel(time=slice(None, today + FORECAST_DAYS * DAY))
    return known.assign(
        {name: known[name].where(known["time"] <= today) for name in ("theta", "suction_kpa")}
    )
