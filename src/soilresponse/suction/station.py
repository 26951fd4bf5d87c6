"""A station's sensors together: the wettest forbids, and so does any that is not accounted for."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from soilresponse.records import Bools, Dates, Site, name_key, station_of
from soilresponse.suction.outcome import Outcome
from soilresponse.suction.trafficability import HEEDED_DAYS, Machine, Rules, judge

SILENT_DAYS = 1  # a morning run has yesterday's readings; older ones do not account for a sensor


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
    outcomes: Sequence[Outcome], machine: Machine | None, rules: Rules, today: np.datetime64
) -> list[Outcome]:
    """The outcomes, judged again with what the other sensors of their stations say."""
    stations, judged = defaultdict(list), {}
    for outcome in outcomes:
        stations[name_key(outcome.site.station or outcome.site.name)].append(outcome)
    for together in stations.values():
        ends = [today, *(day for one in together for day in (*one.site.dates[:1], *one.site.dates[-1:]))]
        dates = np.arange(min(ends), max(ends) + 1)
        days = [(one.site.dates - dates[0]).astype(int) for one in together]
        wettest = np.full(len(dates), np.nan)
        for one, own in zip(together, days, strict=True):
            forbidding = np.full(len(dates), np.nan)
            forbidding[own] = one.evidence.forbidding_kpa
            if own.size:  # a record that ends sooner than the others goes on forbidding
                forbidding[own[-1] :][: HEEDED_DAYS + 1] = forbidding[own[-1]]
            wettest = np.fmin(wettest, forbidding)
        silent = {one.site.name: _silent(one, dates, today) for one in together}
        missing = [name for one in together for name in one.site.missing_sensors.split("; ") if name]
        unaccounted = np.any(list(silent.values()), axis=0) | bool(missing)
        names = tuple(
            dict.fromkeys([*missing, *(name for name in silent if silent[name][dates == today][0])])
        )
        for one, own in zip(together, days, strict=True):
            traffic = judge(one.evidence, machine, rules, wettest[own], unaccounted[own])
            judged[one] = replace(one, traffic=traffic, unaccounted=names)
    return [judged[outcome] for outcome in outcomes]


def _silent(outcome: Outcome, dates: Dates, today: np.datetime64) -> Bools:
    """The days on which a sensor should have a recent sound reading, but has none. Days ahead go by today.

    Water content stands in for a tensiometer that has fallen silent only where the model answers.
    """
    site = outcome.site
    has_suction = np.isfinite(site.suction_kpa)
    enough = np.isfinite(outcome.prediction.suction_kpa) | (has_suction.cumsum() == 0)
    reported = (has_suction | (np.isfinite(site.theta) & enough)) & np.logical_not(
        outcome.evidence.wrong_unit
    )
    heard, asked = site.dates[reported], np.minimum(dates, today)
    recent = np.searchsorted(heard, asked, "right") > np.searchsorted(heard, asked - SILENT_DAYS)
    installed = asked >= min(heard[0], today) if heard.size else True
    return ~recent & installed & (dates < min(site.retired, default=dates[-1] + 1))
