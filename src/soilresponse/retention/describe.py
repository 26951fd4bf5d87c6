"""All that is said about one site's retention curve."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from soilresponse.errors import SiteDeclined
from soilresponse.metrics import rmse
from soilresponse.periods import Span
from soilresponse.physics.curves import FIELD_CAPACITY_KPA, WILTING_POINT_KPA, VanGenuchten, fit_van_genuchten
from soilresponse.reasons import Doubt, Reason, Remark
from soilresponse.records import VOLUMETRIC, Site
from soilresponse.retention.envelope import Envelope, envelope
from soilresponse.retention.measures import (
    DRYING,
    PF_RANGE,
    UNKNOWN,
    WETTING,
    Estimate,
    Pairs,
    gap,
    integral_mean,
    reaches,
)
from soilresponse.retention.shift import CurveShift, curve_shift, curve_spread, is_wet_part_year

FULL_PERIOD_DAYS = 180  # judgement: the others are compared with the first period that has this many
NO_SHIFT = CurveShift()
BASELINE = CurveShift(obstacle=(Reason(Remark.OTHER, "the baseline"),))


@dataclass(frozen=True, eq=False)
class Curve:
    """The curve of some of a site's days. `kind` is all, period, season or branch."""

    kind: str
    name: str
    pairs: Pairs
    fit: VanGenuchten | None
    integral_mean: Estimate
    shift: CurveShift = NO_SHIFT  # of a period, from the first full one

    @property
    def rmse(self) -> float:
        return rmse(self.pairs.theta, self.fit.theta(self.pairs.suction_kpa)) if self.fit else np.nan

    def theta_at(self, suction_kpa: float) -> float:
        """The fitted water content; NaN where the readings do not reach."""
        return float(self.fit.theta(suction_kpa)) if self.fit and reaches(self.pairs, suction_kpa) else np.nan

    @property
    def field_capacity(self) -> float:
        return self.theta_at(FIELD_CAPACITY_KPA)

    @property
    def wilting_point(self) -> float:
        return self.theta_at(WILTING_POINT_KPA)


@dataclass(frozen=True)
class Change:
    """A site's one answer: the later half of its comparable periods against the earlier half, by name."""

    earlier: str
    later: str
    shift: CurveShift


@dataclass(frozen=True, eq=False)
class Retention:
    """One site's curves, the one of all days first. `reasons` say why some or all days are left out."""

    site: Site
    curves: tuple[Curve, ...] = ()
    hysteresis: Estimate = UNKNOWN  # drying minus wetting, vol %
    seasonal: Estimate = UNKNOWN  # winter minus summer, vol %
    spread: float = np.nan
    envelope: Envelope | None = None
    reasons: tuple[Reason, ...] = ()
    change: Change | None = None

    def of_kind(self, kind: str) -> list[Curve]:
        return [curve for curve in self.curves if curve.kind == kind]

    def finding(self) -> str:
        """One sentence on whether the curve moved."""
        if not self.change:
            return "No two periods can be compared, so it is not known whether the retention curve moved."
        text = self.change.shift.sentence()
        return f"In {self.change.later} against {self.change.earlier}, {text[0].lower()}{text[1:]}"


def describe(
    site: Site, periods: Mapping[str, Span] | None = None, pf_range: tuple[float, float] = PF_RANGE
) -> Retention:
    """Curves by period (by year unless given), season and branch. Never raises for a bad site."""
    pairs = Pairs.of(site)
    steady = pairs.of_one_sensor()  # two sensors draw two curves
    try:
        if site.theta_unit != VOLUMETRIC:
            raise SiteDeclined(Reason(Doubt.UNIT, "A retention curve needs volumetric water content."))
        fit = fit_van_genuchten(steady.theta, steady.suction_kpa)
        if np.cov(steady.theta, steady.pf)[0, 1] > 0:
            text = "Water content rises with suction. Check its sign, and the pairing of sensors."
            raise SiteDeclined(Reason(Doubt.POOR_FIT, text))
    except SiteDeclined as declined:
        return Retention(site, reasons=declined.reasons)
    curves = [Curve("all", "all", steady, fit, integral_mean(steady, pf_range))]
    spans = periods or pairs.years()
    by_period = {name: own for name, span in spans.items() if len(own := pairs[span.holds(pairs.dates)])}
    full = [
        spans[name]
        for name, own in by_period.items()
        if FULL_PERIOD_DAYS <= len(own) == len(own.of_one_sensor()) and not is_wet_part_year(own, pairs)
    ]
    for name, own in by_period.items():
        curves.append(_curve("period", name, own, pf_range, _shift(pairs, full, spans[name])))
    summer, drying, wetting = steady.in_summer(), steady.branch == DRYING, steady.branch == WETTING
    parts = {
        "season": {"summer": summer, "winter": ~summer},
        "branch": {"drying": drying, "wetting": wetting},
    }
    for kind, named in parts.items():
        curves += [_curve(kind, name, steady[days], pf_range) for name, days in named.items() if days.any()]
    text = "A sensor was replaced: the overall curve is of {first} to {last} only."
    kept = Reason(Doubt.BREAK, text, first=steady.dates[0], last=steady.dates[-1])
    return Retention(
        site,
        tuple(curves),
        hysteresis=gap(steady, drying, wetting),
        seasonal=gap(steady, ~summer, summer),
        spread=curve_spread(site),
        envelope=envelope(steady),
        reasons=(kept,) if len(steady) < len(pairs) else (),
        change=_change(pairs, curves),
    )


def _change(pairs: Pairs, curves: list[Curve]) -> Change | None:
    """The halves are fixed by the dates alone: a search for the best split would find one by chance."""
    usable = [curve for curve in curves if curve.shift.ranges or curve.shift is BASELINE]
    usable.sort(key=lambda curve: curve.pairs.dates[0])
    if not (half := len(usable) // 2):
        return None
    halves = usable[:half], usable[-half:]
    early, late = (np.concatenate([curve.pairs.dates for curve in own]) for own in halves)
    used = pairs[np.isin(pairs.dates, np.append(early, late))]
    shift = curve_shift(used, Span(early.min(), early.max()), Span(late.min(), late.max()))
    earlier, later = (own[0].name + f"–{own[-1].name}" * (half > 1) for own in halves)
    return Change(earlier, later, shift)


def _shift(pairs: Pairs, full: list[Span], span: Span) -> CurveShift:
    if not full:
        text = "no period has {days} days from one sensor, with a dry spell among them"
        return CurveShift(obstacle=(Reason(Doubt.NO_BASELINE, text, days=FULL_PERIOD_DAYS),))
    return BASELINE if span == full[0] else curve_shift(pairs, full[0], span)


def _curve(
    kind: str, name: str, pairs: Pairs, pf_range: tuple[float, float], shift: CurveShift = NO_SHIFT
) -> Curve:
    try:
        fit = fit_van_genuchten(pairs.theta, pairs.suction_kpa)
    except SiteDeclined:
        fit = None
    return Curve(kind, name, pairs, fit, integral_mean(pairs, pf_range), shift)
