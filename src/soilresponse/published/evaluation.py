"""Scoring suction methods side by side on readings that they never saw."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from soilresponse.compiled import side_by_side
from soilresponse.errors import InputError, SiteDeclined
from soilresponse.metrics import nse, rmse
from soilresponse.physics.sensors import TENSIOMETER_MOST_KPA, TENSIOMETER_RANGE_KPA
from soilresponse.published import appendix_a
from soilresponse.published.dnn import AunnDnn, SiteNetworks
from soilresponse.reasons import Doubt, Reason, sentences
from soilresponse.records import Bools, Floats, Site, to_stations
from soilresponse.suction.band import MOIST_KPA
from soilresponse.suction.method import Fitted, Prediction

WITHHELD, TRAINING, HOLDOUT = "withheld", "training", "holdout"
WET_RANGE_KPA = 20.0  # literature: the 200 cm of Aqel et al. (2024), and where traffic is decided

# Judgement.
MOST_FOLDS = 10
LEAST_SCORED = 10  # days; fewer say nothing about a method


class Scores(NamedTuple):
    """How well a method did on some days."""

    nse: float
    rmse_kpa: float
    wet_rmse_kpa: float  # where under 20 kPa was read
    bias_kpa: float  # observed minus predicted
    nse_log: float  # of the logarithm, with everything under 1 kPa taken as 1
    wet_days_cleared: float  # share of the days under 10 kPa that were taken for 10 kPa or more
    dry_days_cleared: float  # the same of the days with 20 kPa or more
    band_holds: float  # share of the days within the 90 % band


SCORE_COLUMNS = ("site", "method", "part", "days", *Scores._fields, "days_answered", "auv", "type", "note")
RUN_COLUMNS = ("site", "method", "part", "auv", "run", "nse")


class Method(NamedTuple):
    """How to fit a method, and what it can do for withheld sites."""

    fit: Callable[[Sequence[Site]], Fitted]
    own_sites_only: bool = False
    uses_values: bool = False  # its autoencoder may read the water content of withheld sites, as in the paper


@dataclass(eq=False)
class MethodResult:
    """One method's prediction for one site, and which of its days each score covers."""

    prediction: Prediction | None = None
    reasons: tuple[Reason, ...] = ()
    parts: dict[str, Bools] = field(default_factory=dict)
    auv: float = np.nan
    kind: str = ""


MethodResults = dict[str, MethodResult]  # by site


def _blind(site: Site) -> Site:
    return replace(site, suction_kpa=np.full(len(site.dates), np.nan))


def _unanswered(sites: Sequence[Site], code: Doubt, text: str) -> MethodResults:
    return {site.name: MethodResult(reasons=(Reason(code, text),)) for site in sites}


def _answer(model: Fitted, site: Site, parts: Mapping[str, Bools]) -> MethodResult:
    """The model sees no suction of the site that it is asked about."""
    try:
        prediction = model.predict(_blind(site))
    except SiteDeclined as declined:
        return MethodResult(reasons=declined.reasons)
    answer = MethodResult(prediction, prediction.reasons, dict(parts))
    if isinstance(model, AunnDnn):
        answer.auv = model.value(site)
        answer.kind = model.autoencoder.kind(answer.auv)
        if site.name not in model.trained_on:
            answer.parts.pop(TRAINING, None)
    if isinstance(model, SiteNetworks):
        held = np.isin(site.dates, model.holdout[site.name])
        answer.parts |= {TRAINING: parts[TRAINING] & ~held, HOLDOUT: held}
    return answer


def by_years(
    method: Method, sites: Sequence[Site], asked: Sequence[Site], start: np.datetime64
) -> tuple[MethodResults, list[str]]:
    """Learn from the days before `start`, and answer for whole records. Also gives the fit's notes."""
    earlier = [site.cut(slice(np.searchsorted(site.dates, start))) for site in sites]
    try:
        model = method.fit([site for site in earlier if len(site.dates)])
    except InputError as reason:
        return _unanswered(asked, Doubt.FEW_READINGS, str(reason)), [str(reason)]
    answers = side_by_side(
        lambda site: _answer(model, site, {WITHHELD: site.dates >= start, TRAINING: site.dates < start}),
        asked,
    )
    return {s.name: answer for s, answer in zip(asked, answers, strict=True)}, getattr(model, "notes", [])


def folds(sites: Sequence[Site]) -> list[set[str]]:
    """The sites to withhold in turn. Sensors of one station go together, unless it is the only station."""
    stations = sorted(to_stations(sites), key=lambda station: station.name)
    groups = [{site.name for site in station.sites} for station in stations]
    if len(groups) == 1:
        groups = [{name} for name in sorted(groups[0])]
    return [set().union(*groups[first::MOST_FOLDS]) for first in range(min(len(groups), MOST_FOLDS))]


def by_sites(
    method: Method, sites: Sequence[Site], asked: Sequence[Site], withheld: Sequence[set[str]]
) -> MethodResults:
    """Withhold each set of sites in turn. Those that are never withheld are scored as training sites."""
    if method.own_sites_only:
        return _unanswered(
            asked, Doubt.UNKNOWN_SITE, "This method holds only for sites that it was fitted to."
        )
    answers: MethodResults = {}
    # The paper's model learns from three sites, so one fit serves every turn that withholds none of them.
    spare: AunnDnn | None = None
    for fold in withheld:
        here = [site for site in asked if site.name in fold or len(withheld) == 1]
        seen = [_blind(s) if s.name in fold else s for s in sites if method.uses_values or s.name not in fold]
        try:
            if method.uses_values and len(withheld) > 1 and spare is None:
                spare = whole if isinstance(whole := method.fit(sites), AunnDnn) else None
            model = spare if spare and fold.isdisjoint(spare.trained_on) else method.fit(seen)
        except InputError as reason:
            answers |= _unanswered(here, Doubt.FEW_READINGS, str(reason))
            continue
        for site in here:
            part = WITHHELD if site.name in fold else TRAINING
            answers[site.name] = _answer(model, site, {part: np.ones(len(site.dates), bool)})
    return answers


@dataclass(frozen=True, eq=False)
class Trial:
    """One site, whose `suction_kpa` is what predictions are scored against, and each method's answer."""

    site: Site
    answers: Mapping[str, MethodResult]
    raw: Site  # as it was read

    @property
    def cleaning(self) -> dict[str, Bools]:
        """The raw days with both readings that Appendix A keeps, and those that each rule removes."""
        paired, removed = np.isfinite(self.raw.theta + self.raw.suction_kpa), appendix_a.reasons(self.raw)
        return {"kept": appendix_a.kept(self.raw)} | {rule: days & paired for rule, days in removed.items()}

    def days(self, method: str, part: str) -> Bools:
        """The days of a score. Withheld ones are the same for all methods that answer for the site."""
        days = self.answers[method].parts[part] & np.isfinite(self.site.suction_kpa)
        for name, answer in self.answers.items():
            if answer.prediction and (name == method or part == WITHHELD):
                days &= np.isfinite(answer.prediction.suction_kpa)
        return days

    def rows(self) -> Iterator[dict[str, Any]]:
        """The rows of `scores.csv`."""
        for method, answer in self.answers.items():
            for part in answer.parts if answer.prediction else [WITHHELD]:
                row = {"site": self.site.name, "method": method, "part": part, "days": 0}
                row |= {"auv": answer.auv, "type": answer.kind, "note": sentences(answer.reasons)}
                if answer.prediction:
                    row["days"] = count = int((days := self.days(method, part)).sum())
                    read = answer.parts[part] & np.isfinite(self.site.theta + self.site.suction_kpa)
                    row["days_answered"] = _mean(np.isfinite(answer.prediction.suction_kpa[read]))
                    if count >= LEAST_SCORED:
                        row |= scores(self.site.suction_kpa, answer.prediction, days)._asdict()
                    else:
                        row["note"] = f"Only {count} days have a reading and an answer from each method."
                yield row

    def run_rows(self) -> Iterator[tuple[str, str, str, float, int, float]]:
        """The NSE of each single run of the methods that average several."""
        for method, answer in self.answers.items():
            if answer.prediction and answer.prediction.runs_kpa is not None:
                for part in answer.parts:
                    if (days := self.days(method, part)).sum() >= LEAST_SCORED:
                        observed = self.site.suction_kpa[days]
                        for number, run in enumerate(answer.prediction.runs_kpa[:, days], 1):
                            yield (
                                self.site.name,
                                method,
                                part,
                                answer.auv,
                                number,
                                nse(*as_read(observed, run)),
                            )

    def error_margin(self, prediction: Prediction, days: Bools) -> float:
        """In kPa: 95 % of the errors lie within this, if they are normal."""
        return float(
            1.96 * np.subtract(*as_read(self.site.suction_kpa[days], prediction.suction_kpa[days])).std()
        )


def _mean(values: Floats | Bools) -> float:
    return float(values.mean()) if values.size else np.nan


def as_read(observed: Floats, predicted: Floats) -> tuple[Floats, Floats]:
    """Both, with predictions cut to a tensiometer's range: it cannot show that a higher one is wrong."""
    most = observed.max(initial=TENSIOMETER_RANGE_KPA)
    return observed, predicted.clip(max=most) if most <= TENSIOMETER_MOST_KPA else predicted


def scores(observed_kpa: Floats, prediction: Prediction, days: Bools) -> Scores:
    """Score the given days, with predictions cut to a tensiometer's range if the readings are one's.

        NSE = 1 - Σ (observed - predicted)² / Σ (observed - its mean)²

    NSE is 1 for a perfect prediction and 0 for one no better than the mean. A day is cleared if the band's
    lower edge reaches 10 kPa, or without a band if the prediction does.
    """
    observed, predicted = as_read(observed_kpa[days], prediction.suction_kpa[days])
    low, high = prediction.low_kpa[days], prediction.high_kpa[days]
    banded, wet = np.isfinite(low), observed < WET_RANGE_KPA
    cleared = np.where(banded, low, predicted) >= MOIST_KPA
    return Scores(
        nse=nse(observed, predicted),
        rmse_kpa=rmse(observed, predicted),
        wet_rmse_kpa=rmse(observed[wet], predicted[wet]),
        bias_kpa=_mean(observed - predicted),
        nse_log=nse(np.log10(observed.clip(1)), np.log10(predicted.clip(1))),
        wet_days_cleared=_mean(cleared[observed < MOIST_KPA]),
        dry_days_cleared=_mean(cleared[observed >= WET_RANGE_KPA]),
        band_holds=_mean(((low <= observed) & (observed <= high))[banded]),
    )
