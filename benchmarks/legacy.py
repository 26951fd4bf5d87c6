"""Whether the network's answer is quiet on untouched stations, and finds a twentieth less water.

python benchmarks/legacy.py FOLDER...   (each with a table for each station, such as DATA/uscrn-profiles)
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import soilresponse as sr
from soilresponse.records import to_records, to_sites
from soilresponse.resilience.legacy import ALL, HEADLINE_YEARS, Panel, pooled
from soilresponse.resilience.states import SIGNIFICANT

EVENTS = range(2014, 2021)
LOSS = 0.05  # of every reading, reached over the half-year from the event's July
DRAWS = 100  # of smaller networks, for each event


def drier(site, year):
    onset = np.clip((site.dates - np.datetime64(f"{year}-07-01")).astype(int) / 180, 0, 1)
    return replace(site, theta=site.theta * (1 - LOSS * onset))


def alarms(p_values):
    tested = pd.Series(p_values, dtype=float).dropna()
    return f"{(tested < SIGNIFICANT).mean():.1%} of {len(tested)}"


def smaller_networks(panels, stations, controls):
    """The p-values of random sets of stations, against their baseline or against other stations."""
    rng = np.random.default_rng(0)
    for panel in panels:
        for _ in range(DRAWS):
            drawn = rng.permutation(np.unique(panel.station))
            treated, control = (
                panel.only(np.isin(panel.station, part)) for part in (drawn[:stations], drawn[-stations:])
            )
            yield pooled(treated, HEADLINE_YEARS, control if controls else None).p_value


def main(folders):
    records = sr.read(folders)
    sites, untouched = to_sites(records), sr.assess_resilience(records, event=list(EVENTS))
    print("Mean of years 1 to 3 after the event, vol %")
    for year, one in zip(EVENTS, untouched.by_event, strict=True):
        changed = sr.assess_resilience(to_records([drier(site, year) for site in sites]), event=year)
        rows = (result.legacy_mean.iloc[0] for result in (one, changed))
        text = "{0.effect:+.2f} ({0.effect_low:+.2f} to {0.effect_high:+.2f}), p {0.p_value:.3f}"
        print(year, "untouched {}; drier {}".format(*map(text.format, rows)), flush=True)
    print(f"A twentieth of the mean is {100 * LOSS * np.mean([np.nanmean(s.theta) for s in sites]):.2f}")

    legacy = untouched.legacy
    print("Untouched, p < 0.05 in the rows of group all:", alarms(legacy["p_value"][legacy["group"] == ALL]))
    print("... in the other rows:", alarms(legacy["p_value"][legacy["group"] != ALL]))
    panels = [Panel.of(one.assessments) for one in untouched.by_event]
    for stations in (1, 3, 10):
        own, against = (alarms(list(smaller_networks(panels, stations, c))) for c in (False, True))
        print(f"... in networks of {stations}: {own}; against as many controls: {against}")
    traits = untouched.traits
    outside = (traits["change_low"] > 0) | (traits["change_high"] < 0)
    print("Traits whose interval excludes zero:", outside.groupby(traits["trait"]).mean().round(2).to_dict())


if __name__ == "__main__":
    main(sys.argv[1:])
