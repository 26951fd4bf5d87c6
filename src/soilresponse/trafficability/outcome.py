"""From a site's record to its suction and clearance, and from its station's sensors to the answer."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from soilresponse.errors import SiteDeclined
from soilresponse.inspection.flags import SUCTION_UNIT, screen
from soilresponse.physics.curves import FIELD_CAPACITY_KPA, WILTING_POINT_KPA
from soilresponse.reasons import Doubt, Reason, Remark
from soilresponse.records import (
    DAY,
    NO_DATE,
    Bools,
    Dates,
    Floats,
    Ints,
    Site,
    name_key,
    station_of,
    to_stations,
)
from soilresponse.suction.ahead import with_days_ahead
from soilresponse.suction.forecast_error import with_forecast_error
from soilresponse.suction.method import Fitted, Prediction
from soilresponse.suction.neighbours import informed
from soilresponse.suction.persistence import HEEDED_DAYS
from soilresponse.trafficability.clearance import Trafficability, judge
from soilresponse.trafficability.evidence import SuctionEvidence, weigh
from soilresponse.trafficability.rules import Machine, MoistureClass, Obstacle, Rules, SuctionSource

# Judgement.
SILENT_DAYS = 1  # a morning run has yesterday's readings; older ones do not account for a sensor
NEAR_FACTOR = 1.3  # days within this factor of a suction show the water content that goes with it
LEAST_NEAR_DAYS = 5

LENT = "It has no probe, so its prediction uses that of {probe}. Its own suction was last read {when}."
READINGS_DECIDE = Reason(Remark.OTHER, "Its own suction readings decide.")


@dataclass(frozen=True, kw_only=True)
class Clearance:
    """May the machine drive on one day, and if not, from which day on? One row of `summary.csv`."""

    date: np.datetime64
    may_drive: bool
    cleared_from: np.datetime64  # the first cleared day from `date` on
    cleared_until: np.datetime64  # the last day of that unbroken run
    trafficability: MoistureClass
    decisive_kpa: float
    needed_kpa: float
    source: SuctionSource
    last_reading: np.datetime64  # of water content or suction, up to `date`
    obstacle: Reason  # its code is an Obstacle

    def row(self) -> dict[str, Any]:
        """With words in place of enums and reasons."""
        return {k: str(v) if isinstance(v, str | Reason) else v for k, v in vars(self).items()}


@dataclass(frozen=True, eq=False)
class SuctionOutcome:
    """All arrays are on the site's days. A declined site has NaN predictions and a reason."""

    site: Site  # as analysed, so `site.suction_kpa` holds the sound readings
    prediction: Prediction  # from water content and weather, also on days with a reading
    evidence: SuctionEvidence
    traffic: Trafficability
    reasons: tuple[Reason, ...] = ()  # why the model declined, or what the user should know
    unaccounted: tuple[str, ...] = ()  # the station's sensors that are missing or silent today

    @property
    def source(self) -> Ints:
        """What each day's decision rests on, as positions in SuctionSource."""
        return self.evidence.source

    @property
    def daily(self) -> dict[str, NDArray[Any]]:
        """The columns of `suction.csv` and the series of a grid store. Enums are given by position."""
        return {
            "suction_kpa": self.prediction.suction_kpa,
            "low_kpa": self.prediction.low_kpa,
            "high_kpa": self.prediction.high_kpa,
            "trafficability": self.traffic.classes,
            "measured_kpa": self.site.suction_kpa,
            "source": self.source,
            "permits": self.traffic.permits,
            "may_drive": self.traffic.cleared.astype(np.int8),
            "obstacle": self.traffic.obstacle,
        }

    @property
    def field_capacity(self) -> float:
        """Water content at FIELD_CAPACITY_KPA; NaN if the record does not get there."""
        return self._theta_at(FIELD_CAPACITY_KPA)

    @property
    def wilting_point(self) -> float:
        """Water content at WILTING_POINT_KPA; NaN if the record does not get there."""
        return self._theta_at(WILTING_POINT_KPA)

    def _theta_at(self, kpa: float) -> float:
        """The median water content in m³/m³ on days with a suction within NEAR_FACTOR of `kpa`.

        Readings are used if there are LEAST_NEAR_DAYS of them, and else predictions with a lower edge.
        """
        if self.site.probe_from:  # that is another depth's water
            return np.nan
        vouched = np.where(self.prediction.low_kpa == 0, np.nan, self.prediction.suction_kpa)
        for suction in (self.site.suction_kpa, vouched):
            theta: Floats = self.site.theta[(suction > kpa / NEAR_FACTOR) & (suction < kpa * NEAR_FACTOR)]
            if np.isfinite(theta).sum() >= LEAST_NEAR_DAYS:
                return float(np.nanmedian(theta))
        return np.nan

    def on(self, date: np.datetime64) -> Clearance:
        """The answer for that very day: a record that ends before it clears nothing."""
        site, traffic = self.site, self.traffic
        dates, cleared = site.dates, traffic.cleared
        day = int(np.searchsorted(dates, date))
        first = last = NO_DATE
        if cleared[day:].any():
            start = day + int(cleared[day:].argmax())
            first, last = dates[start], dates[start + np.append(cleared[start:], False).argmin() - 1]
        answered = date in dates[self.source > 0]
        obstacle = list(Obstacle)[traffic.obstacle[day] if answered else 0]
        return Clearance(
            date=date,
            may_drive=bool(answered and cleared[day]),
            cleared_from=first,
            cleared_until=last,
            trafficability=list(MoistureClass)[traffic.classes[day] if answered else 0],
            decisive_kpa=float(traffic.decisive_kpa[day]) if answered else np.nan,
            needed_kpa=traffic.needed_kpa,
            source=list(SuctionSource)[self.source[day] if answered else 0],
            last_reading=self.last_reading(date),
            obstacle=self.why_not(obstacle) if answered else self._why_unanswered(date),
        )

    def last_reading(self, date: np.datetime64) -> np.datetime64:
        """The last day up to `date` with a water content or a suction."""
        site = self.site
        read = site.dates[(np.isfinite(site.theta) | np.isfinite(site.suction_kpa)) & (site.dates <= date)]
        return max(read[-1:], default=NO_DATE)

    def why_not(self, obstacle: Obstacle) -> Reason:
        """The obstacle in words, with the names of missing sensors."""
        if obstacle is Obstacle.NOT_ACCOUNTED_FOR and self.unaccounted:
            return Reason(obstacle, obstacle + ": {sensors}", sensors=", ".join(self.unaccounted))
        return Reason(obstacle, obstacle.value)

    def _why_unanswered(self, date: np.datetime64) -> Reason:
        dates, obstacle = self.site.dates, Obstacle.NO_SUCTION
        if np.any(self.evidence.wrong_unit & (dates <= date) & (dates >= date - DAY)):
            return self.why_not(Obstacle.WRONG_UNIT)
        if np.isfinite(self.site.theta[dates == date]).any():
            return Reason(obstacle, "the model has no answer for this site")
        read = np.isin(self.source, (SuctionSource.MEASURED.position, SuctionSource.MODELLED.position))
        if not (earlier := np.flatnonzero(read & (dates < date))).size:
            return Reason(obstacle, obstacle.value)
        moisture = list(MoistureClass)[self.traffic.classes[earlier[-1]]]
        return Reason(obstacle, obstacle + "; {moisture} on {day}", moisture=moisture, day=dates[earlier[-1]])


def assess(
    site: Site,
    model: Fitted,
    machine: Machine | None = None,
    rules: Rules | None = None,
    *,
    ahead: bool = True,
    wrong_unit: Bools | bool = False,
) -> SuctionOutcome:
    """Suction and trafficability of a site that is already checked. Never raises for a bad site.

    With `ahead`, days after the last water content get theirs from the weather.
    """
    try:
        prediction = model.predict(site)
        if ahead:
            prediction = with_days_ahead(site, model, prediction)
        reasons = prediction.reasons
    except SiteDeclined as declined:
        prediction, reasons = Prediction(*np.full((3, len(site.dates)), np.nan)), declined.reasons
        if np.isfinite(site.suction_kpa).any():  # a tensiometer alone needs no model, and no remark
            reasons = (*reasons, READINGS_DECIDE) if np.isfinite(site.theta).any() else ()
    if site.probe_from:
        read = site.dates[np.isfinite(site.suction_kpa)]
        when = f"on {read[-1]}" if read.size else "before this record"
        reasons = (*reasons, Reason(Remark.OTHER, LENT, probe=site.probe_from, when=when))
    if np.any(wrong_unit):
        reasons = (Reason(Doubt.UNIT, SUCTION_UNIT.reason),)
    evidence = weigh(site, prediction, wrong_unit)
    return SuctionOutcome(site, prediction, evidence, judge(evidence, machine, rules or Rules()), reasons)


def assess_as_read(
    site: Site,
    model: Fitted,
    machine: Machine | None,
    rules: Rules,
    check: bool,
    today: np.datetime64 = NO_DATE,
) -> SuctionOutcome:
    """`assess` for a site that is not checked yet. With `check`, flagged readings are set aside first.

    Weather from `today` on is a forecast, and may be wrong.
    """
    ahead = bool(np.isnan(site.theta[-1:]).all())  # a last reading that fails a check is no day ahead
    checked, flags = screen(site, causal=True, remarks=False) if check else (site, [])
    wrong_unit: Bools | bool = False
    for flag in (flag for flag in flags if flag.check is SUCTION_UNIT):
        # The doubt lasts until the next reading, since a model may have learnt from the same column.
        last = np.maximum.accumulate(np.arange(len(site.dates)) * np.isfinite(site.suction_kpa))
        wrong_unit = flag.days[last]
    checked = with_forecast_error(checked, today)
    return assess(checked, model, machine, rules, ahead=ahead, wrong_unit=wrong_unit)


def out_of_date(outcomes: Sequence[SuctionOutcome], today: np.datetime64) -> str:
    """What to do if all records end before this day; else empty."""
    ends = [day for outcome in outcomes for day in outcome.site.dates[outcome.source > 0][-1:]]
    if not ends or max(ends) >= today:
        return ""
    if max(ends) == today - DAY:
        return (
            "Add today's weather with --forecast FILE or --forecast open-meteo, and the readings carry over."
        )
    return f"Add newer data, or ask for the last day with --today {max(ends)}."


def with_expected(sites: Sequence[Site], stations: Mapping[str, str], retired: Collection[str]) -> list[Site]:
    """The sites, each also missing the sensors that a model knows at its station and that are not here.

    `stations` has the station of each site that the model was fitted to, or an empty text.
    """
    # A station's only sensor takes the station's name, without its depth.
    here = {name_key(site.name + depth) for site in sites for depth in ("", f"_{site.depth_cm:g}cm")}
    here |= set(map(name_key, retired))
    absent, names = defaultdict(list), {site.station for site in sites}
    for name, station in stations.items():
        if name_key(name) not in here:
            absent[name_key(station or station_of(name, names))].append(name)
    marked = []
    for site in sites:
        keys = dict.fromkeys(map(name_key, (site.station, stations.get(site.name, ""))))
        missing = [*site.missing_sensors.split("; "), *(name for key in keys for name in absent[key])]
        marked.append(replace(site, missing_sensors="; ".join(dict.fromkeys(filter(None, missing)))))
    return marked


def by_station(
    outcomes: Sequence[SuctionOutcome], machine: Machine | None, rules: Rules, today: np.datetime64
) -> list[SuctionOutcome]:
    """The outcomes, judged again with what the other sensors of their stations say.

    The wettest sensor that the rules heed forbids for all. So does one that is missing, or that has had no
    sound reading for more than SILENT_DAYS, since it may be the wet one.
    """
    by_site, judged = {outcome.site: outcome for outcome in outcomes}, {}
    for station in to_stations(by_site):
        together = [_informed(by_site[site], station.sites) for site in station.sites]
        ends = [today, *(day for one in together for day in (*one.site.dates[:1], *one.site.dates[-1:]))]
        dates = np.arange(min(ends), max(ends) + DAY)
        days = [(one.site.dates - dates[0]).astype(int) for one in together]
        wettest = np.full(len(dates), np.nan)
        heeded = [one for one in together if rules.heeds(one.site.depth_cm)]
        for one, own in zip(together, days, strict=True):
            forbidding = np.full(len(dates), np.nan)
            forbidding[own] = _forbidding(one.evidence, rules) if one in heeded else np.nan
            if own.size:  # a record that ends sooner than the others goes on forbidding
                forbidding[own[-1] :][: HEEDED_DAYS + 1] = forbidding[own[-1]]
            wettest = np.fmin(wettest, forbidding)
        unread = {one: _silent(one, dates, today) for one in together}
        silent = {
            one.site.name: unread[one] & (dates < min(one.site.retired, default=dates[-1] + DAY))
            for one in heeded or together
        }
        missing = [name for one in together for name in one.site.missing_sensors.split("; ") if name]
        unaccounted = np.any(list(silent.values()), axis=0) | bool(missing)
        names = tuple(
            dict.fromkeys([*missing, *(name for name in silent if silent[name][dates == today][0])])
        )
        for one, own in zip(together, days, strict=True):
            traffic = judge(one.evidence, machine, rules, wettest[own], (unaccounted | unread[one])[own])
            judged[one.site] = replace(one, traffic=traffic, unaccounted=names)
    return [judged[outcome.site] for outcome in outcomes]


def _forbidding(evidence: SuctionEvidence, rules: Rules) -> Floats:
    """No other sensor may overrule the doubt of one that measures suction at the rules' depth."""
    decides = evidence.read_lately & rules.at_depth(evidence.site.depth_cm)
    return np.where(
        decides & (evidence.least_kpa < evidence.forbidding_kpa), evidence.least_kpa, evidence.forbidding_kpa
    )


def _informed(outcome: SuctionOutcome, station: Sequence[Site]) -> SuctionOutcome:
    site = outcome.site
    others = [other for other in station if other is not site and np.isfinite(other.suction_kpa).any()]
    if not (others and np.any(outcome.prediction.general)):
        return outcome
    prediction = informed(site, outcome.prediction, others)
    evidence = weigh(site, prediction, outcome.evidence.wrong_unit)
    # A dry sensor elsewhere must not lift this one's veto.
    evidence = replace(
        evidence,
        likeliest_kpa=np.minimum(evidence.likeliest_kpa, outcome.evidence.likeliest_kpa),
        forbidding_kpa=np.minimum(evidence.forbidding_kpa, outcome.evidence.forbidding_kpa),
    )
    return replace(outcome, prediction=prediction, evidence=evidence)


def _silent(outcome: SuctionOutcome, dates: Dates, today: np.datetime64) -> Bools:
    """The days on which a sensor should have a recent sound reading, but has none. Days ahead go by today.

    Water content stands in for a tensiometer that has fallen silent only where the model answers.
    """
    site = outcome.site
    has_suction = np.isfinite(site.suction_kpa)
    enough = np.isfinite(outcome.prediction.suction_kpa) | (has_suction.cumsum() == 0)
    reported = (has_suction | (np.isfinite(site.theta) & enough)) & np.logical_not(
        outcome.evidence.wrong_unit
    )
    reported_on, asked = site.dates[reported], np.minimum(dates, today)
    recent = np.searchsorted(reported_on, asked, "right") > np.searchsorted(
        reported_on, asked - SILENT_DAYS * DAY
    )
    installed = asked >= min(reported_on[0], today) if reported_on.size else True
    return ~recent & installed
