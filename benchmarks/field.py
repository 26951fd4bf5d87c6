"""Verdicts at real stations in true order, untouched and with one simulated fault or change added.

python benchmarks/field.py STATIONS [--all]

The event is a year drawn at random, so few alarms on untouched records can be a drought's. The priors were
tuned on two thirds of the stations; without --all, only the third that was set aside is used.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import soilresponse as sr
from soilresponse.records import UNITS, to_records, to_sites, to_stations

SET_ASIDE = """
AR_Batesville_8_WNW CA_Fallbrook_5_NE CO_Boulder_14_W FL_Everglades_City_5_NE GA_Newton_8_W
IL_Shabbona_5_NNE LA_Lafayette_13_SE MN_Goodridge_12_NNW MS_Newton_5_ENE MT_Wolf_Point_34_NE
NE_Harrison_20_SSE NM_Socorro_20_N OH_Coshocton_8_NNE OK_Stillwater_2_W OR_Riley_10_WSW
SC_McClellanville_7_NE TX_Austin_33_NW TX_Panther_Junction_2_N WA_Quinault_4_NE WY_Sundance_8_NNW
"""
ALARMS = ["changed", "resilient"]


def moved(site, share, rng):
    """Partly an offset and partly a factor."""
    mix = rng.uniform()
    return replace(
        site, theta=(site.theta + share * (mix * site.theta + (1 - mix) * np.nanmean(site.theta))).clip(0)
    )


def with_case(case, sites, scored, year, rng, limit):
    def size():
        return rng.choice([-1, 1]) * rng.uniform(0.13, 0.27)

    def days(site):
        return (site.dates - np.datetime64(f"{year}-01-01")).astype(int)

    def swapped(site):
        theta = moved(site, size() * (days(site) >= start), rng).theta
        return replace(
            site, theta=np.where((days(site) < start) & (days(site) >= start - gap), np.nan, theta)
        )

    start, gap = rng.integers(-60, 600), rng.integers(3, 100) * rng.integers(2)
    onset, rise, reach, share = rng.uniform(90, 300), rng.uniform(45, 365), rng.uniform(40, 400), size()
    if case == "shift at the detection limit":
        share = np.sign(share) * limit / 100 / np.nanmean(scored.theta) * np.exp(scored.depth_cm / reach)
    catch, pace = rng.uniform(0.62, 0.78), rng.uniform(1400, 2200)
    lost = rng.random(30_000) < 0.02
    change = {
        "untouched": lambda s: s,
        "2 % of rows dropped": lambda s: replace(
            s, **{key: np.where(lost[days(s)], np.nan, getattr(s, key)) for key in UNITS}
        ),
        "2 % of readings dropped": lambda s: replace(s, theta=np.where(lost[days(s)], np.nan, s.theta)),
        "every third day only": lambda s: replace(s, theta=np.where(days(s) % 3, np.nan, s.theta)),
        "new probe": lambda s: swapped(s) if s is scored else s,
        "all probes new": swapped,
        "drifting probe": lambda s: (
            moved(s, share * ((days(s) - 2 * start + 600) / pace).clip(0), rng) if s is scored else s
        ),
        "gauge catches less": lambda s: replace(
            s, precip_mm=s.precip_mm * np.where(days(s) >= start, catch, 1)
        ),
    }.get(
        case,
        lambda s: moved(s, share * np.exp(-s.depth_cm / reach) * ((days(s) - onset) / rise).clip(0, 1), rng),
    )
    return [change(site) for site in sites]


CASES = (
    "untouched",
    "2 % of rows dropped",
    "2 % of readings dropped",
    "every third day only",
    "new probe",
    "all probes new",
    "drifting probe",
    "gauge catches less",
    "changed soil",
    "shift at the detection limit",
)


def fit_to_score(site, year):
    read = site.dates[np.isfinite(site.theta)]
    before, after = (read < np.datetime64(f"{year}")).sum(), (read >= np.datetime64(f"{year + 1}")).sum()
    return site.depth_cm <= 20 and before > 600 and after > 750


def main(folder, every):
    stations = [s for s in to_stations(to_sites(sr.read(folder))) if every or s.name in SET_ASIDE.split()]
    rng, rows = np.random.default_rng(11), []
    for year in range(2014, 2021):
        plans, limits = {}, {}
        for station in stations:
            if fit := [site for site in station.sites if fit_to_score(site, year)]:
                scored = fit[rng.integers(len(fit))]
                plans[scored] = [scored] if rng.random() < 0.25 else station.sites
        for case in CASES:
            made = [
                site
                for scored, sites in plans.items()
                if case != CASES[-1] or scored.name in limits
                for site in with_case(case, sites, scored, year, rng, limits.get(scored.name))
            ]
            table = sr.assess_resilience(to_records(made), event=year).summary.set_index("site")
            table = table[table.index.isin([site.name for site in plans])]
            limits = limits or table.query("state == 'stable'").detection_limit.to_dict()
            rows += [(case, year, *row) for row in table.state.items()]
    table = pd.DataFrame(rows, columns=["case", "year", "site", "state"])
    print(pd.crosstab(table.case, table.state, normalize="index").loc[list(CASES)].round(3).to_string())
    states = table.pivot(index=["year", "site"], columns="case", values="state")
    print(len(states), "records")
    for case in CASES[1:3]:
        flipped = states[case] != states.untouched
        between = flipped & (states[[case, "untouched"]] != "inconclusive").all(axis=1)
        print(f"{case}: {flipped.mean():.3f} flip, {between.mean():.3f} between verdicts")
    print(
        f"Of a step of a fifth of the mean, homogenising leaves {step_left(stations, rng):.2f} in the median"
    )


def step_left(stations, rng):
    """The step is added to one sensor of each station, on a day with two years of readings on either side."""
    shares = []
    for station in 3 * stations:
        long = [site for site in station.sites if np.isfinite(site.theta).sum() > 1600]
        site = long[rng.integers(len(long))]
        day, step = rng.choice(site.dates[np.isfinite(site.theta)][730:-730]), rng.choice([-0.2, 0.2])
        stepped = replace(site, theta=site.theta + step * np.nanmean(site.theta) * (site.dates >= day))
        sound, mended = (
            sr.check(to_records([one if s is site else s for s in station.sites]))
            .homogenised.set_index(["site", "date"])
            .theta[site.name]
            for one in (site, stepped)
        )
        left = (mended - sound).dropna()
        shares.append(abs(left[day:][:365].mean() - left[:day][-365:].mean()) / np.nanmean(site.theta) / 0.2)
    return np.median(shares)


if __name__ == "__main__":
    main(sys.argv[1], "--all" in sys.argv)
