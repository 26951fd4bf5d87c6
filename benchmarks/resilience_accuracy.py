"""How often the verdicts are right, on simulated soils and on real stations with their years shuffled.

python benchmarks/resilience_accuracy.py DATA
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from peers import pettitt_p

import soilresponse as sr
from soilresponse.demo.column import SOILS
from soilresponse.demo.simulate import simulate
from soilresponse.demo.weather import make_weather
from soilresponse.records import UNITS, Site, to_records, to_sites

ALARMS = ["changed", "resilient"]
NETWORKS = 12
DAYS = np.arange("2014-01-01", "2024-01-01", dtype="datetime64[D]")
ONSET = np.clip((DAYS - np.datetime64("2018-07-01")).astype(int) / 180, 0, 1)


def verdicts(sites, **options):
    return sr.assess_resilience(to_records(sites), **({"event": 2018} | options)).summary.set_index("site")


def network(seed):
    """Two climates, each soil in each state, shifts of 2 to 4 vol %. The first site is stable."""
    rng = np.random.default_rng(seed)
    weathers = [
        make_weather(climate, seed=2 * seed + i) for i, climate in enumerate(("continental", "oceanic"))
    ]
    return [
        simulate(
            f"{i} {soil} {state}",
            weather,
            soil,
            state,
            shift=rng.choice([-1, 1]) * rng.uniform(2, 4),
            seed=seed,
        )
        for i, weather in enumerate(weathers)
        for soil in SOILS
        for state in ("stable", "resilient", "changed")
    ]


def simulated():
    networks, rows = [network(seed) for seed in range(NETWORKS)], {}
    paper = {"method": "stl-nn", "reference": networks[0][0].site.name}
    runs = {
        "default": {},
        "default, no event": {"event": None},
        "stl-nn": paper,
        "stl-nn, 1.52": paper | {"threshold": 1.52},
    }
    for name, options in runs.items():
        table = pd.concat(
            verdicts([s.site for s in made], **options).assign(
                truth=[s.state for s in made], true=[s.drift for s in made]
            )[1:]
            for made in networks
        )
        rows[name] = {
            "sites": len(table),
            "right": (table.state == table.truth).groupby(table.truth).mean().mean(),
            "false alarms": table.state[table.truth == "stable"].isin(ALARMS).mean(),
            "inconclusive": (table.state == "inconclusive").mean(),
            "drift RMSE": ((table.drift - table.true) ** 2).mean() ** 0.5,
            "interval holds": table.true.between(table.drift_low, table.drift_high)[
                table.drift_low.notna()
            ].mean(),
        }
    print(pd.DataFrame(rows).T.round(3).to_string())
    for shifted in (False, True):
        groups = [[s.site for s in made if (s.state != "stable") == shifted] for made in networks]
        jumped = sum(
            sr.check(to_records(own)).flags.query("flag == 'level_shift'").site.nunique() for own in groups
        )
        print(f"Soil shifted: {shifted}. False jumps at {jumped / sum(map(len, groups)):.0%} of sites")


def shuffle(site, rng, copy):
    """Ten of the station's fuller years in random order: a real soil with no lasting change."""
    year = site.dates.astype("datetime64[Y]")
    usable = np.isfinite(site.theta + site.precip_mm + site.pet_mm)
    full = [y for y in np.unique(year) if (year == y).sum() >= 365 and usable[year == y].sum() >= 230]
    if len(full) < 10:
        return None
    new_year = DAYS.astype("datetime64[Y]")
    first = np.searchsorted(year, rng.permutation(full)[(new_year - new_year[0]).astype(int)])
    since = (DAYS - new_year).astype(int)
    daily = {key: getattr(site, key)[first + since.clip(max=364)] for key in UNITS}
    daily["theta"][since < 45] = np.nan  # until then, the soil remembers weather that no longer precedes it
    return Site.of(f"{site.name} {copy}", DAYS, **daily)


def shuffled(folder):
    rng, stations = np.random.default_rng(0), to_sites(sr.read(folder))
    steady = [made for copy in range(8) for site in stations if (made := shuffle(site, rng, copy))]
    changed = [replace(site, theta=site.theta * (1 - ONSET / 5)) for site in steady]
    before, after, searched = verdicts(steady), verdicts(changed), verdicts(steady, event=None)
    print(f"{len(steady)} shuffled records")
    print(
        pd.DataFrame(
            {
                k: t.state.value_counts(normalize=True)
                for k, t in {
                    "unchanged": before,
                    "unchanged, no event": searched,
                    "a fifth less": after,
                }.items()
            }
        ).round(3)
    )
    alarms = [np.mean([pettitt_p(site) < 0.05 for site in sites[::3]]) for sites in (steady, changed)]
    print("Pettitt on Pastas, a third of them: alarms {:.2f} unchanged, {:.2f} changed\n".format(*alarms))


if __name__ == "__main__":
    simulated()
    shuffled(Path(sys.argv[1]) / "uscrn")
