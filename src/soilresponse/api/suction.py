"""Suction without a tensiometer, and whether a machine may drive."""

import datetime
import inspect
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
lazy import plotly.graph_objects as go

from soilresponse.api.inputs import Data, PathLike, read
from soilresponse.api.result import Days, Result, long_table, named, with_plain_text
from soilresponse.compiled import side_by_side
from soilresponse.errors import InputError
from soilresponse.io.model_file import fit_function, fit_method, load_model, save_model
from soilresponse.io.output import Run
from soilresponse.reasons import sentences
from soilresponse.records import NO_DATE, Bools, Floats, to_sites
from soilresponse.suction.method import Fitted
from soilresponse.suction.neighbours import with_neighbours
from soilresponse.suction.thresholds import Drier, DryDays, checked, dry_days, first_drier, probability_drier
from soilresponse.trafficability.evidence import may_have_floor
from soilresponse.trafficability.outcome import SuctionOutcome, assess_as_read, by_station, with_expected
from soilresponse.trafficability.rules import (
    CLASSES,
    OBSTACLES,
    PERMITS,
    SOURCES,
    Machine,
    Rules,
)
from soilresponse.trafficability.stations import Outlook, outlooks
lazy from soilresponse.report import morning, suction, trafficability
lazy from soilresponse.report.figures import to_plotly

ANSWERS = ("no", "yes")
WORDS = {
    "trafficability": CLASSES,
    "source": SOURCES,
    "permits": PERMITS,
    "may_drive": ANSWERS,
    "obstacle": OBSTACLES,
}


@dataclass(frozen=True, repr=False, eq=False)
class SuctionResult(Result):
    """`summary` answers for one day at each site, and `daily` has every day with a prediction or reading."""

    outcomes: list[SuctionOutcome]
    today: np.datetime64
    machine: Machine | None
    rules: Rules
    method: str
    thresholds: tuple[float, ...] = ()  # kPa

    @property
    def about_driving(self) -> bool:
        """Whether a machine or a depth of the rules was given. If not, the report is about suction."""
        at_depth = any(self.rules.depth_counts(one.site.depth_cm) for one in self.outcomes)
        return self.machine is not None or at_depth

    @cached_property
    def summary(self) -> pd.DataFrame:
        return pd.DataFrame([self._answer(outcome) for outcome in self.outcomes])

    @cached_property
    def outlooks(self) -> list[Outlook]:
        """What each station allows on `today` and each day ahead, for any machine."""
        return outlooks(self.outcomes, self.rules, self.today)

    @cached_property
    def stations(self) -> pd.DataFrame:
        """Whether the machine may drive at each station, today and on each day ahead: yes, no or unknown."""
        return pd.DataFrame([row for one in self.outlooks for row in one.rows(self.machine, self.rules)])

    @cached_property
    def latest(self) -> pd.DataFrame:
        """Each site's suction on `today`, or else on the last earlier day with a prediction or reading."""
        return pd.DataFrame([self._latest(outcome) for outcome in self.outcomes])

    @cached_property
    def dry_days(self) -> pd.DataFrame:
        """The days drier than each threshold, in each season and year."""
        rows = [
            (outcome.site.name, drier.kpa, *count)
            for outcome in self.outcomes
            for drier in self._drier[outcome]
            for count in drier.counts
        ]
        return pd.DataFrame(rows, columns=["site", "threshold_kpa", *DryDays._fields])

    @cached_property
    def _drier(self) -> dict[SuctionOutcome, list[Drier]]:
        return {one: [_against(one, kpa, self.today) for kpa in self.thresholds] for one in self.outcomes}

    @cached_property
    def daily(self) -> pd.DataFrame:
        return with_plain_text(self._daily())

    def _daily(self) -> pd.DataFrame:
        parts = [
            Days(one.site, one.source > 0, one.daily | self._probabilities(one)) for one in self.outcomes
        ]
        return long_table(parts, WORDS)

    def _probabilities(self, outcome: SuctionOutcome) -> dict[str, Floats]:
        return {f"p_drier_{drier.kpa:g}": drier.probability for drier in self._drier[outcome]}

    def _first_days(self, outcome: SuctionOutcome) -> dict[str, np.datetime64]:
        return {f"first_drier_{drier.kpa:g}": drier.first for drier in self._drier[outcome]}

    def _latest(self, outcome: SuctionOutcome) -> dict[str, Any]:
        site, daily = outcome.site, outcome.daily
        series = {name: daily[name] for name in ("suction_kpa", "low_kpa", "high_kpa", "measured_kpa")}
        days = np.flatnonzero(_has_suction(outcome) & (site.dates <= self.today))
        series |= self._probabilities(outcome)
        values = {name: float(column[days[-1]]) if days.size else np.nan for name, column in series.items()}
        date = site.dates[days[-1]] if days.size else NO_DATE
        return {"site": site.name, "date": date, **values, **self._first_days(outcome)}

    def _answer(self, outcome: SuctionOutcome) -> dict[str, Any]:
        answer = outcome.on(self.today)
        return {
            "site": outcome.site.name,
            **answer.row(),
            "may_drive": ANSWERS[answer.may_drive],
            "field_capacity": outcome.field_capacity,
            "wilting_point": outcome.wilting_point,
            **self._first_days(outcome),
            "reason": sentences(outcome.reasons),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"stations.csv": self.stations, "summary.csv": self.summary, "suction.csv": self._daily()}
        return tables | ({"dry_days.csv": self.dry_days} if self.thresholds else {})

    def html(self) -> str:

        today, left_out = self.today, self.run.options["reading"].get("left_out", ())
        if self.about_driving:
            return morning.page(
                self.outlooks, today=today, machine=self.machine, rules=self.rules, left_out=left_out
            )
        return suction.page(
            self.outcomes, self.latest, self._drier, today=today, method=self.method, left_out=left_out
        )

    def _linked_pages(self) -> dict[str, str]:

        if not self.about_driving:
            return {}
        left_out = self.run.options["reading"].get("left_out", ())
        charts = trafficability.page(self._drier, today=self.today, method=self.method, left_out=left_out)
        return {morning.CHARTS_FILE: charts}

    def plot(self, site: str | None = None) -> go.Figure:
        """Draw a site's suction with its band and readings.

        Parameters
        ----------
        site : str, optional
            Its name, as in `summary`. Unless given: the first site.

        Returns
        -------
        plotly.graph_objects.Figure
        """
        by_name = {outcome.site.name: outcome for outcome in self.outcomes}
        outcome = self.outcomes[0] if site is None else named(site, by_name)
        report = trafficability if self.about_driving else suction
        return to_plotly(report.site_figure(outcome, thresholds=self.thresholds))


def _has_suction(outcome: SuctionOutcome) -> Bools:
    return np.isfinite(outcome.prediction.suction_kpa) | np.isfinite(outcome.site.suction_kpa)


def _against(outcome: SuctionOutcome, kpa: float, today: np.datetime64) -> Drier:
    site = outcome.site
    probability = probability_drier(
        kpa, outcome.prediction, site.suction_kpa, may_have_floor(site.suction_kpa)
    )
    probability = np.where(outcome.evidence.wrong_unit, np.nan, probability)
    days = np.flatnonzero(_has_suction(outcome))
    span = slice(days[0], days[-1] + 1) if days.size else slice(0)  # the weather may reach much further
    counts = dry_days(site.dates[span], probability[span], site.lat)
    return Drier(kpa, probability, first_drier(site.dates, probability, today), counts)


class SuctionModel:
    """A model of suction from water content and weather.

    Get one with ``SuctionModel.bundled()``, ``SuctionModel().fit(data)`` or ``SuctionModel.load(path)``,
    and then call `predict`. See "The suction model" in docs/theory.md.

    Parameters
    ----------
    method : {"default", "curve", "dnn", "aunn-dnn"}, default "default"
        "curve" is a van Genuchten curve for each site. "dnn" is the neural network of Aqel et al. (2024)
        for each site, and "aunn-dnn" their one network for all sites. Only "default" gives a band, without
        which no prediction clears a machine.
    seed : int, default 0
        For training the networks. The other two methods have nothing random.
    **options
        For the networks only:

        - ``log_target=True`` learns the logarithm of suction.
        - `training_sites` ("aunn-dnn") is a list of names, "all", or by default "types": one of each type.
        - ``variational=True`` ("aunn-dnn") uses a variational autoencoder.
        - `runs` ("aunn-dnn") is the number of trainings to average, by default 20.
    """

    def __init__(self, method: str = "default", *, seed: int = 0, **options: Any) -> None:
        offered = inspect.signature(fit_function(method)).parameters.keys() - {
            "sites",
            "start",
            "clean",
            "any_soil",
        }
        if foreign := sorted(options.keys() - offered):
            raise InputError(f"The {method} method has no option --{foreign[0].replace('_', '-')}.")
        self.method, self.seed, self.options = method, seed, options
        self._fitted: Fitted | None = None
        self._inputs: tuple[str, ...] = ()
        self._stations: dict[str, str] = {}  # of the sensors that it was fitted to

    @property
    def fitted(self) -> Fitted:
        """The model itself, which works on single sites."""
        if self._fitted is None:
            raise InputError("The model is not fitted. Call .fit(data), or use SuctionModel.bundled().")
        return self._fitted

    @property
    def notes(self) -> list[str]:
        """What the fit left out or chose."""
        return list(getattr(self.fitted, "notes", ()))

    def fit(
        self, data: Data, *, from_bundled: bool = False, new_sites_only: bool = False, check: bool = True
    ) -> Self:
        """Learn from the sites that have suction readings.

        Parameters
        ----------
        data : path, list of paths, pandas.DataFrame or xarray.Dataset
            Water content, suction, rain and PET. To learn about other sites, it takes three or more.
            For reading options such as `weather` or `depth_cm`, pass the result of `read`.
        from_bundled : bool, default False
            Start from the bundled model's regression, which is best with few readings. Default method only.
        new_sites_only : bool, default False
            Keep no site's name or readings, and take every site as new. Default method only.
        check : bool, default True
            Leave out readings that fail a check. The networks use their paper's cleaning instead.

        Returns
        -------
        SuctionModel
            This model, fitted. Its `notes` say which sites were left out, and why.

        Raises
        ------
        InputError
            If no site has enough to learn from.
        """
        if (from_bundled or new_sites_only) and self.method != "default":
            raise InputError("--from-bundled and --new-sites-only go with the default method only.")
        options = self.options | ({"start": load_model()[1]} if from_bundled else {})
        sites = to_sites(read(data))
        fitted = fit_method(self.method, sites, check=check, seed=self.seed, **options)
        sensors = [s for s in sites if not s.retired and np.isfinite(np.fmin(s.theta, s.suction_kpa)).any()]
        self._stations = {} if new_sites_only else {site.name: site.station for site in sensors}
        self._fitted = fitted.for_new_sites_only() if new_sites_only else fitted
        self._inputs = ()
        return self

    def predict(
        self,
        data: Data,
        *,
        machine: Machine | None = None,
        rules: Rules | None = None,
        accept_depth: bool = False,
        today: str | datetime.date | np.datetime64 | None = None,
        thresholds: Iterable[float] | float | None = None,
        check: bool = True,
    ) -> SuctionResult:
        """Give each day's suction with its 90 % band, and say whether a machine may drive.

        Parameters
        ----------
        data : path, list of paths, pandas.DataFrame or xarray.Dataset
            Water content with rain and PET, or suction readings. Later weather gives the days ahead.
            For reading options such as `weather` or `depth_cm`, pass the result of `read`.
        machine : Machine, optional
            Stands for --weight, --pressure and --tyres. Unless given: the lightest tracked machine.
        rules : Rules, optional
            Stands for --limit, as in ``Rules(dry_kpa=25)``. Unless given: the Swiss limits.
        accept_depth : bool, default False
            Let a sensor outside the rules' depths (30 to 40 cm), or at no known depth, clear a site, with a
            margin for the distance. The same as ``Rules(accept_depth=True)``; either one switches it on.
        today : str, datetime.date or numpy.datetime64, optional
            The day to answer for, such as "2024-06-15". Unless given: the calendar's.
        thresholds : float or list of float, optional
            Suctions in kPa. For each, the result has every day's probability of being drier, and the count of
            such days in each season.
        check : bool, default True
            Leave out readings that fail a check.

        Returns
        -------
        SuctionResult
            `daily` has each day's `suction_kpa`, `low_kpa` and `high_kpa`, and `latest` each site's on
            `today` or its last day before. `stations` has `may_drive` and `obstacle` for today and each day
            ahead, and `summary` each sensor's answer for today. `dry_days` has the counts for `thresholds`.
            Also ``plot(site)``, ``html()`` and ``save(folder)``.
        """
        levels = checked(thresholds)
        fitted, day, rules, records = self.fitted, _day(today), rules or Rules(), read(data)
        if accept_depth:
            rules = replace(rules, accept_depth=True)
        retired = json.loads(records.attrs["reading"]).get("retired", ())
        sites = with_neighbours(with_expected(to_sites(records), self._stations, retired), fitted)
        outcomes = side_by_side(lambda site: assess_as_read(site, fitted, machine, rules, check, day), sites)
        options = {"method": self.method, "today": day, "machine": machine and asdict(machine)}
        options |= {"rules": asdict(rules), "check": check} | ({"thresholds": levels} if levels else {})
        run = Run.on(records, "suction predict", options, self.seed)
        run = replace(run, inputs=(*run.inputs, *self._inputs))
        outcomes = by_station(outcomes, machine, rules, day)
        return SuctionResult(run, outcomes, day, machine, rules, self.method, levels)

    def save(self, path: PathLike) -> None:
        """Write the model to a file, for `load` or for ``suction predict --model``.

        Parameters
        ----------
        path : path
            The file, such as "model.npz". It names the sites, unless the fit had `new_sites_only`.
        """
        save_model(path, self.method, self.fitted, self._stations)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a model file. It holds only numbers and text, so opening it runs no code.

        Parameters
        ----------
        path : path
            A file from `save` or ``suction fit``, of this or an earlier release.

        Returns
        -------
        SuctionModel
        """
        method, fitted, stations = load_model(path)
        model = cls(method)
        model._fitted, model._inputs, model._stations = fitted, (str(path),), stations
        return model

    @classmethod
    def bundled(cls) -> Self:
        """Open the model that comes with the package, which needs no suction readings.

        It answers for any mineral soil, to within a factor of about three: see docs/model-card.md.

        Returns
        -------
        SuctionModel
        """
        model = cls()
        model._fitted = load_model()[1]
        return model

    def __repr__(self) -> str:
        return f"SuctionModel({self.method!r}), {'not ' if self._fitted is None else ''}fitted"


def _day(today: object) -> np.datetime64:
    try:
        text = str(datetime.date.today() if today is None else today).strip()
        return np.datetime64(datetime.datetime.fromisoformat(text).date(), "D")
    except ValueError:
        raise InputError(f"--today {today}: give a date as year-month-day, such as 2024-06-15.") from None
