"""Suction methods side by side, scored on later years or on sites left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
lazy import plotly.graph_objects as go

from soilresponse.api.inputs import Data, read
from soilresponse.api.result import Result, named
from soilresponse.errors import InputError
from soilresponse.inspection.flags import clean
from soilresponse.io.model_file import METHODS, fit_method
from soilresponse.io.output import Run
from soilresponse.periods import parse_span
from soilresponse.published import appendix_a as published_cleaning
from soilresponse.published import evaluation
from soilresponse.published.dnn import AunnDnn
from soilresponse.published.evaluation import RUN_COLUMNS, SCORE_COLUMNS, WITHHELD, Method, Scores, Trial
from soilresponse.records import Site, to_sites
from soilresponse.report import evaluation as report
from soilresponse.report.figures import to_plotly

VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {name: (name, {}) for name in METHODS} | {
    "dnn-log": ("dnn", {"log_target": True}),
    "aunn-dnn-log": ("aunn-dnn", {"log_target": True}),
    "aunn-dnn-all": ("aunn-dnn", {"training_sites": "all"}),
    "aunn-dnn-variational": ("aunn-dnn", {"variational": True}),
}
TRAINING_SHARE = 0.6  # of the readings, by judgement; the paper's was 1825 of 3204 days
USUAL = {
    "years": ("default", "curve", "dnn", "aunn-dnn", "aunn-dnn-log"),
    "sites": ("default", "aunn-dnn", "aunn-dnn-log"),
}


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """`summary` has each method's medians over the sites, `scores` each site's, and `runs` each run's NSE."""

    summary: pd.DataFrame
    scores: pd.DataFrame
    runs: pd.DataFrame
    trials: list[Trial]
    design: str  # what was withheld, in a sentence
    notes: list[str]

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"summary.csv": self.summary, "scores.csv": self.scores}
        return tables | ({"runs.csv": self.runs} if len(self.runs) else {})

    def html(self) -> str:
        return report.page(self.summary, self.scores, self.runs, self.trials, self.design, self.notes)

    def plot(self) -> go.Figure:
        """Each method's NSE at each site."""
        return to_plotly(report.methods_figure(self.scores))

    def plot_runs(self, method: str = "aunn-dnn") -> go.Figure:
        """The spread of the single runs (the paper's Figure 9)."""
        if method not in set(self.runs["method"]):
            raise InputError(f"`{method}` has no single runs in this evaluation.")
        return to_plotly(report.runs_figure(self.runs[self.runs["method"] == method]))

    def plot_site(self, site: str, method: str = "default", panel: str = "series") -> go.Figure:
        """A panel of Figures 5 and 7: `retention`, `scatter`, `series` or `errors`."""
        trial = named(site, {trial.site.name: trial for trial in self.trials})
        if method not in trial.answers or not (panels := report.panels(trial, method)):
            raise InputError(f"`{method}` has no score for {site}; see `.scores`.")
        if panel not in panels:
            raise InputError(f"Choose a panel from {', '.join(panels)}.")
        return to_plotly(panels[panel])


def _method(name: str, seed: int, check: bool, all_sites: bool, earlier: dict[bool, AunnDnn]) -> Method:
    """A method that learns from records as they were read, cleaning them just as `suction fit` does.

    Every `aunn-dnn` of an evaluation sees the same water content, so an `earlier` one lends its autoencoder.
    """
    base, options = VARIANTS[name]
    fit: Callable[..., Any] = partial(fit_method, base, check=check, seed=seed, **options)
    if base != "aunn-dnn":
        return Method(fit, own_sites_only=base != "default")
    variational, training = "variational" in options, {"training_sites": "all"} if all_sites else {}

    def with_shared_autoencoder(sites: Sequence[Site]) -> AunnDnn:
        earlier[variational] = fit(sites, start=earlier.get(variational), **training)
        return earlier[variational]

    return Method(with_shared_autoencoder, uses_values=True)


def _withheld_years(paired: Sequence[Site], withhold_from: object) -> tuple[np.datetime64, str]:
    """By default from the month in which the readings pass their training share.

    It is one day for all sites, or a pooled model would know a withheld summer from the site next door.
    """
    days = np.sort(
        np.concatenate([site.dates[np.isfinite(site.theta + site.suction_kpa)] for site in paired])
    )
    start = days[int(TRAINING_SHARE * len(days))].astype("datetime64[M]").astype("datetime64[D]")
    if withhold_from is not None:
        start = parse_span(withhold_from, "--withhold-from").start
    if not days[0] < start <= days[-1]:
        raise InputError(
            f"The readings, {days[0]} to {days[-1]}, cannot be split on {start}. "
            "Give --withhold-from a day between."
        )
    return start, f"The methods learnt from the days before {start}; all later ones were withheld."


def _withheld_sites(paired: Sequence[Site], train_on: Sequence[str]) -> tuple[list[set[str]], str]:
    names = {site.name for site in paired}
    if train_on:
        if not set(train_on) < names:
            raise InputError(f"--train-on: name some, but not all, of {', '.join(sorted(names))}.")
        design = f"The methods learnt from {', '.join(train_on)}; all other sites were withheld."
        return [names - set(train_on)], design
    if len(names) < 2:
        raise InputError("--split sites needs suction readings at two sites or more. Use --split years.")
    folds = evaluation.folds(paired)
    return folds, f"The sites were withheld in {len(folds)} turns, and the methods fitted anew to the others."


def _summary(scores: pd.DataFrame, methods: Sequence[str]) -> pd.DataFrame:
    """Medians over the sites that every method has scored, of those that scored any."""
    scored = scores[(scores["part"] == WITHHELD) & scores["rmse_kpa"].notna()]
    shared = scored[scored.groupby("site")["method"].transform("size") == scored["method"].nunique()]
    medians = shared.groupby("method")[[*Scores._fields, "days_answered"]].median().reindex(methods)
    for position, (name, rows) in enumerate({"sites": shared, "sites_answered": scored}.items()):
        medians.insert(position, name, rows["method"].value_counts().reindex(methods, fill_value=0))
    return medians.reset_index(names="method")


def evaluate_suction(
    data: Data,
    *,
    split: str = "years",
    methods: Sequence[str] | str = (),
    withhold_from: object = None,
    train_on: Sequence[str] = (),
    appendix_a: bool = False,
    check: bool = True,
    seed: int = 0,
    progress: Callable[[str], None] = lambda _: None,
) -> Evaluation:
    """Fit each method without some readings, and score all on those.

    Parameters
    ----------
    data : path, list of paths, DataFrame or Dataset
        Whatever `read` takes. A site is scored if it has water content and suction on the same days.
    split : {"years", "sites"}
        "years" withholds the later readings of every site. "sites" withholds each station in turn, or with
        over ten stations a tenth of them.
    methods : str or list of str, optional
        From "default", "curve", "dnn", "dnn-log", "aunn-dnn", "aunn-dnn-log", "aunn-dnn-all" and
        "aunn-dnn-variational". By default "default", "aunn-dnn" and "aunn-dnn-log", and for a split by years
        also "curve" and "dnn". The networks take most of the time.
    withhold_from : date or str, optional
        With `split="years"`, the first day withheld. By default the last 40 % of the readings are.
    train_on : list of str, optional
        With `split="sites"`, learn from these sites and withhold all others at once, as the paper does.
    appendix_a : bool
        Score the days that the paper's Appendix A keeps, and not those that pass the checks.
    check : bool
        False takes the readings as they are: no method cleans what it learns from or predicts from.
    seed : int
        Of the networks' first weights and holdouts. The same seed gives the same result.
    progress : callable, optional
        Is given a line of text as each method starts.

    Returns
    -------
    Evaluation
        `.summary` has each method's medians over the sites, `.scores` a row for each site, method and part of
        the record, and `.runs` the NSE of each single network. `.plot()` draws and `.save()` writes them.

    Raises
    ------
    InputError
        If no site has both readings, or the readings cannot be split as asked.

    References
    ----------
    Aqel et al. (2024), doi:10.5194/gmd-17-6949-2024.
    """
    if split not in USUAL:
        raise InputError(f"--split {split}: choose years or sites.")
    names = list(dict.fromkeys([methods] if isinstance(methods, str) else methods or USUAL[split]))
    if unknown := [name for name in names if name not in VARIANTS]:
        raise InputError(f"--method {unknown[0]}: choose from {', '.join(VARIANTS)}.")
    if (train_on and split == "years") or (withhold_from is not None and split == "sites"):
        raise InputError("--withhold-from goes with --split years, and --train-on with --split sites.")
    records = read(data)
    raw = to_sites(records)
    as_read, paired, unscored = [], [], []
    for site in raw:
        sound = clean(site) if check and not appendix_a else site
        if appendix_a:
            sound = replace(
                site, suction_kpa=np.where(published_cleaning.kept(site), site.suction_kpa, np.nan)
            )
        if np.isfinite(sound.theta + sound.suction_kpa).any():
            as_read.append(site)
            paired.append(sound)
        else:
            unscored.append(site.name)
    if not paired:
        raise InputError("No site has water content and suction on the same day, so nothing can be scored.")
    asked = [clean(site, causal=True) if check else site for site in as_read]
    if split == "years":
        start, design = _withheld_years(paired, withhold_from)
    else:
        withheld, design = _withheld_sites(paired, train_on)

    answers = {}
    earlier: dict[bool, AunnDnn] = {}  # by whether its autoencoder is variational
    notes = [f"Not scored, for want of days with both readings: {', '.join(unscored)}."] if unscored else []
    for name in names:
        progress(f"Scoring {name}")
        method = _method(name, seed, check, bool(train_on), earlier)
        given = raw if method.uses_values else as_read
        if split == "years":
            answers[name], remarks = evaluation.by_years(method, given, asked, start)
            notes += [f"{name}: {r}" for r in remarks if not any(note.endswith(r) for note in notes)]
        else:
            answers[name] = evaluation.by_sites(method, given, asked, withheld)
    trials = [
        Trial(site, {name: answers[name][site.name] for name in names}, unchecked)
        for site, unchecked in zip(paired, as_read, strict=True)
    ]
    scores = pd.DataFrame([row for trial in trials for row in trial.rows()], columns=SCORE_COLUMNS)
    runs = pd.DataFrame([row for trial in trials for row in trial.run_rows()], columns=RUN_COLUMNS)
    options = {"split": split, "methods": names, "withhold_from": withhold_from, "train_on": list(train_on)}
    options |= {"appendix_a": appendix_a, "check": check}
    run = Run.on(records, "suction evaluate", options, seed)
    return Evaluation(run, _summary(scores, names), scores, runs, trials, design, notes)
