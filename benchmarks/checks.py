"""How many faults `check` finds when they are injected into real records, and how much else it flags.

    python benchmarks/checks.py DATA [SEED]

Each copy of a record gets one fault. It is found when half of its days carry a flag on its variable
that the untouched record lacks; a lasting shift or a rise, when such a flag lies near its first day.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import soilresponse as sr
from soilresponse.inspection.flags import SOIL, clean
from soilresponse.records import to_records, to_sites

FOLDERS = ("uscrn", "solothurn", "pfynwald", "davos")
COPIES = 100  # for each kind of fault
WARM_UP = 60  # days at the start of a record that get no fault


def place(site, rng, variable, length, suitable=True):
    """A run of days with readings throughout, and on the days around it."""
    known = pd.Series(np.isfinite(getattr(site, variable))).rolling(length + 4).sum().shift(-length - 1)
    starts = np.flatnonzero((known == length + 4).to_numpy() & suitable)
    starts = starts[starts >= WARM_UP]
    if not starts.size:
        raise LookupError
    start = rng.choice(starts)
    return slice(start, start + length)


def ahead(values, days):
    """Rolling windows that start on each day."""
    return pd.Series(values).rolling(pd.api.indexers.FixedForwardWindowIndexer(window_size=days))


def offset(site, rng, days, least, most):
    """Up or down, but never to an impossible value."""
    size = rng.uniform(least, most)
    down = rng.random() < 0.5 and np.nanmin(site.theta[days]) > size
    return site.theta[days] + (-size if down else size)


def impossible(site, rng):
    """Not the usual codes for a missing value, which are gone once a record has been read."""
    variable, values = [("theta", (-0.1, 1.2)), ("precip_mm", (-3.0, 2500.0))][rng.integers(2)]
    return variable, place(site, rng, variable, 1), rng.choice(values)


def spike(site, rng):
    days = place(site, rng, "theta", rng.integers(1, 3))
    return "theta", days, offset(site, rng, days, 0.05, 0.3)


def suction_spike(site, rng):
    days = place(site, rng, "suction_kpa", 1)
    return "suction_kpa", days, site.suction_kpa[days] * rng.uniform(2, 5) + rng.uniform(20, 60)


def dropout(site, rng):
    days = place(site, rng, "theta", rng.integers(3, 26))
    return "theta", days, offset(site, rng, days, 0.05, 0.3)


def stuck(site, rng):
    days = place(site, rng, "theta", rng.integers(10, 91))
    return "theta", days, site.theta[days.start - 1]


def stuck_suction(site, rng):
    days = place(site, rng, "suction_kpa", rng.integers(10, 91))
    return "suction_kpa", days, site.suction_kpa[days.start - 1]


def frozen(site, rng):
    """Ice takes 30-70 % of the water within three days of a real cold spell; no soil thermometer."""
    length = rng.integers(5, 15)
    cold = (ahead(site.tair_c, length).max() < 0) & (ahead(site.tair_c, length).mean() < -3)
    days = place(site, rng, "theta", length, cold.to_numpy() & (site.theta > 0.1))
    return (
        "theta",
        days,
        site.theta[days] * (1 - rng.uniform(0.3, 0.7) * np.minimum(np.arange(1, length + 1) / 3, 1)),
    )


def rise_without_rain(site, rng):
    dry = pd.Series(site.precip_mm).rolling(5).sum().eq(0) & pd.Series(site.tair_c).gt(5)
    days = place(site, rng, "theta", 20, dry.to_numpy())
    return "theta", days, site.theta[days] + rng.uniform(0.05, 0.2) * np.exp(-np.arange(20) / 5)


def stopped_gauge(site, rng):
    length = rng.integers(30, 181)
    hidden = ahead(site.precip_mm, length).sum().to_numpy() >= 30
    return "precip_mm", place(site, rng, "precip_mm", length, hidden), 0.0


def emptied_tensiometer(site, rng):
    """From above 60 kPa to about 0 while the soil stays dry, at sites that have tensiometers."""
    length = rng.integers(5, 31)
    dry = (ahead(site.suction_kpa, length).min() > 30).to_numpy() & (np.roll(site.suction_kpa, 1) > 60)
    days = place(site, rng, "suction_kpa", length, dry & ~(site.suction_kpa > 100).any())
    fall = site.suction_kpa[days.start - 1] * rng.uniform(0.05, 0.6) ** np.arange(1, length + 1)
    return "suction_kpa", days, np.round(fall + rng.uniform(0, 3) + rng.normal(0, 0.2, length), 1)


def emptied_without_water_content(site, rng):
    return emptied_tensiometer(site, rng)


def level_shift(site, rng):
    inside = np.arange(len(site.dates))
    days = slice(place(site, rng, "theta", 1, (inside > 365) & (inside < inside[-365])).start, None)
    return "theta", days, offset(site, rng, days, 0.04, 0.12)


FAULTS = (
    *(impossible, spike, suction_spike, dropout, stuck, stuck_suction, frozen, rise_without_rain),
    *(stopped_gauge, emptied_tensiometer, emptied_without_water_content, level_shift),
)
HIDDEN = {frozen: "tsoil_c", emptied_without_water_content: "theta"}
NEAR_DAYS = {rise_without_rain: 1, level_shift: 30}


def flagged(site, flags, variables):
    days = np.zeros(len(site.dates), bool)
    for row in flags[(flags["site"] == site.name) & flags["variable"].isin(variables)].itertuples():
        days |= (site.dates >= row.start) & (site.dates <= row.end)
    return days


def trial(fault, sites, before, rng):
    cases = []
    while len(cases) < COPIES:
        site = sites[rng.integers(len(sites))]
        try:
            variable, days, values = fault(site, rng)
        except LookupError:
            continue
        old = flagged(site, before, [variable])
        if old[days][:30].any():
            continue
        changed = {variable: getattr(site, variable).copy()}
        changed[variable][days] = values
        if fault in HIDDEN:
            changed[HIDDEN[fault]] = np.full(len(site.dates), np.nan)
        name = f"{site.name} {len(cases)}"  # a station of its own, or the copies would be judged together
        cases.append((replace(site, name=name, station=name, **changed), variable, days, old))
    flags = sr.check(to_records([case[0] for case in cases])).flags
    found, in_time = [], []
    for site, variable, days, old in cases:
        new = flagged(site, flags, [variable]) & ~old
        if near := NEAR_DAYS.get(fault):
            found.append(new[days.start - near : days.start + near + 1].any())
        else:
            found.append(new[days].mean() >= 0.5)
            in_time.append(np.isnan(getattr(clean(site, causal=True), variable)[days]).mean())
    return {
        "fault": fault.__name__.replace("_", " "),
        "found %": 100 * np.mean(found),
        "days removed without looking ahead %": 100 * np.mean(in_time) if in_time else np.nan,
    }


def main(data, seed=0):
    sites, tables, sound = [], [], []
    for folder in FOLDERS:
        result = sr.check(Path(data) / folder)
        own, flags = to_sites(sr.read(Path(data) / folder)), result.flags
        days = [np.isfinite(site.theta) | np.isfinite(site.suction_kpa) for site in own]
        row = {"records": folder, "days": sum(map(np.sum, days))}
        for name, rows in {"flagged %": flags, "removed %": flags[flags["removed"]]}.items():
            marked = [flagged(site, rows, [*SOIL, "precip_mm", "pet_mm"]) for site in own]
            row[name] = 100 * sum((a & b).sum() for a, b in zip(days, marked, strict=True)) / row["days"]
        sites, tables, sound = [*sites, *own], [*tables, flags], [*sound, row]
    total = pd.DataFrame(sound)
    sound.append({"records": "all", "days": total["days"].sum()})
    sound[-1] |= {name: np.average(total[name], weights=total["days"]) for name in ("flagged %", "removed %")}
    print("Untouched records (their real faults count as false alarms)")
    print(pd.DataFrame(sound).round(2).to_string(index=False))
    alone = [replace(site, theta=site.theta * np.nan) for site in sites]
    kept, given = (sum(np.isfinite(s.suction_kpa).sum() for s in some) for some in (map(clean, alone), alone))
    print(f"With water content hidden, {100 * (1 - kept / given):.2f} % of suction readings are removed.")
    before = pd.concat(tables)
    table = pd.DataFrame(
        [trial(fault, sites, before, np.random.default_rng([seed, i])) for i, fault in enumerate(FAULTS)]
    )
    print(f"\nInjected faults, {COPIES} of each kind\n{table.round(0).to_string(index=False, na_rep='')}")
    print(f"All kinds: {table['found %'].mean():.1f} % found")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
