"""The default suction model on readings that it never saw.

python benchmarks/suction_accuracy.py DATA [PART...]

The parts are known, new, few, ahead, carried and faults; by default, all.
DATA holds the folders solothurn, pfynwald and davos. Every reading that passes the checks is scored.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd

import soilresponse as sr
from soilresponse.inspection.flags import clean
from soilresponse.metrics import nse
from soilresponse.records import to_sites
from soilresponse.suction import learning
from soilresponse.suction.default import FIRST_STRETCH_DAYS
from soilresponse.trafficability.outcome import assess
from soilresponse.trafficability.rules import SOURCES

SPLITS = {"solothurn": "2021-07-01", "pfynwald": "2021-01-01", "davos": "2022-01-01"}
OTHER_SPLITS = [("solothurn", day) for day in ("2020-10-01", "2021-01-01", "2022-01-01", "2022-04-01")]
OTHER_SPLITS += [("pfynwald", day) for day in ("2018-01-01", "2019-01-01")]


learn = partial(learning.learn, any_soil=sr.SuctionModel.bundled().fitted.any_soil)


def position(site, date):
    return int(np.searchsorted(site.dates, np.datetime64(date)))


def before(site, date):
    return clean(site.cut(slice(position(site, date))))


def without(site, *variables):
    return replace(site, **dict.fromkeys(variables, np.full(len(site.dates), np.nan)))


def days(model, site, first=0, given=None):
    """Readings beside predictions from day `first` on. The model gets `given`, and never the suction."""
    found = assess(clean(without(given or site, "suction_kpa"), causal=True), model, ahead=given is not None)
    sound, predicted = clean(site), found.prediction
    read = np.where(np.isfinite(sound.theta), sound.suction_kpa, np.nan)
    table = {"read": read, "kpa": predicted.suction_kpa, "low": predicted.low_kpa, "high": predicted.high_kpa}
    return pd.DataFrame(table).iloc[first:].dropna(subset="read").assign(site=site.name)


def scores(tables, log=False):
    table = pd.concat(tables)
    answered, cleared = table.dropna(), table["low"] >= 10
    scale = (lambda kpa: np.log(kpa.clip(1))) if log else (lambda kpa: kpa.clip(0, 85))
    skill = [
        nse(scale(s["read"].to_numpy()), scale(s["kpa"].to_numpy())) for _, s in answered.groupby("site")
    ]
    return {
        "answered %": 100 * len(answered) / len(table),
        "median NSE": pd.Series(skill, dtype=float).median(),
        "worst NSE": pd.Series(skill, dtype=float).min(),
        "band holds %": 100 * answered["read"].clip(0).between(answered["low"], answered["high"]).mean(),
        "width kPa": (answered["high"] - answered["low"]).median(),
        "wet cleared %": 100 * cleared[table["read"] < 10].mean(),
        "dry cleared %": 100 * cleared[table["read"] > 20].mean(),
    }


def pieces(site, length, first=0):
    """The site's record, had it been only this long and begun on various days."""
    site = replace(site, suction_kpa=clean(site).suction_kpa)  # the whole record shows faults best
    return [site.cut(slice(day, day + length)) for day in range(first, len(site.dates) - length, 70)]


def from_others(sites, start=None):
    sound = [clean(site) for site in sites]
    return [learn(sound[:i] + sound[i + 1 :], start=start).for_new_sites_only() for i in range(len(sites))]


def known(networks):
    for name, split in [*SPLITS.items(), *OTHER_SPLITS]:
        sites, log = networks[name], name != "solothurn"
        model = learn([before(site, split) for site in sites])
        yield (
            f"{name} from {split}{', log' * log}",
            scores([days(model, s, position(s, split)) for s in sites], log),
        )
        if split == SPLITS["solothurn"]:
            short = [piece for site in sites for piece in pieces(site, 60, position(site, split))]
            yield (
                "the same, given 60 days at a time",
                scores([days(model, s, FIRST_STRETCH_DAYS) for s in short]),
            )


def new(networks):
    pairs = list(zip(from_others(networks["solothurn"]), networks["solothurn"], strict=True))
    yield "solothurn, each from the other eight", scores([days(model, site) for model, site in pairs])
    young = [days(model, piece, FIRST_STRETCH_DAYS) for model, site in pairs for piece in pieces(site, 120)]
    yield "the same, records of 120 days", scores(young)


def few(networks):
    sites, split, rng = networks["solothurn"], SPLITS["solothurn"], np.random.default_rng(0)
    starts = from_others(sites)
    yield "no readings", scores([days(m, s, position(s, split)) for m, s in zip(starts, sites, strict=True)])
    for count, least_kpa in ((20, -np.inf), (60, -np.inf), (20, 20)):
        tables = {"alone": [], "from the other eight": []}
        for site, start in list(zip(sites, starts, strict=True)) * 3:
            earlier = before(site, split)
            read = np.flatnonzero(np.isfinite(earlier.theta) & (earlier.suction_kpa > least_kpa))
            kept = np.isin(np.arange(len(earlier.dates)), rng.permutation(read)[:count])
            spots = replace(earlier, suction_kpa=np.where(kept, earlier.suction_kpa, np.nan))
            for found, model in zip(tables.values(), (None, start), strict=True):
                found.append(days(learn([spots], start=model), site, position(site, split)))
        for how, found in tables.items():
            yield f"{count} readings{' on dry days' * (least_kpa > 0)}, {how}", scores(found)


def ahead(networks):
    sites, split, tables = networks["solothurn"], SPLITS["solothurn"], []
    model = learn([before(site, split) for site in sites])
    for site in sites:
        for day in range(position(site, split), len(site.dates) - 14, 30):
            cut = site.cut(slice(day + 14))
            given = replace(cut, theta=np.where(np.arange(day + 14) < day, cut.theta, np.nan))
            tables.append(days(model, cut, day, given).assign(lead=lambda t, day=day: t.index - day + 1))
    for first, last in ((1, 3), (4, 7), (8, 14)):
        yield f"{first} to {last} days ahead", scores([t[t["lead"].between(first, last)] for t in tables])


def carried(networks):
    """Every other reading is hidden, and so is the water content."""
    for name in SPLITS:
        tables, model = [], sr.SuctionModel.bundled().fitted
        for site, hidden in product(networks[name], (0, 1)):
            shown = np.where(np.arange(len(site.dates)) % 2 == hidden, np.nan, site.suction_kpa)
            given = clean(replace(without(site, "theta"), suction_kpa=shown, depth_cm=35), causal=True)
            found = assess(given, model, rules=sr.Rules(clay_margin_kpa=0, dry_kpa=10))
            table = {"read": clean(site).suction_kpa, "cleared": found.traffic.cleared}
            tables.append(pd.DataFrame(table)[found.source == SOURCES.index("carried over")])
        read, cleared = (pd.concat(tables)[column] for column in ("read", "cleared"))
        yield (
            name,
            {
                "wet cleared %": 100 * cleared[read < 10].mean(),
                "dry cleared %": 100 * cleared[read > 20].mean(),
            },
        )


def faults(networks):
    """Faults of the probe that nobody declared, begun on various days."""
    for name in ("solothurn", "pfynwald"):
        sites, split, tables = networks[name], SPLITS[name], defaultdict(list)
        model = learn([before(site, split) for site in sites])
        for site in sites:
            day = np.arange(len(site.dates))
            for first in day[position(site, split) : -100 : 120]:
                for fault, theta, length in (
                    ("reads a fifth lower, for a year", site.theta - np.nanmean(site.theta) / 5, 365),
                    ("stuck, for a month", site.theta[first], 30),
                ):
                    given = replace(site, theta=np.where(day < first, site.theta, theta))
                    tables[fault].append(days(model, site, first, given).loc[: first + length])
        for site, other in permutations(sites, 2):
            later = replace(other, name=site.name).cut(slice(position(other, split), None))
            tables["another site of the same name"].append(days(model, later))
        for fault, found in tables.items():
            yield f"{name}: {fault}", {k: v for k, v in scores(found).items() if "cleared" in k}


def main():
    parts = {part.__name__: part for part in (known, new, few, ahead, carried, faults)}
    if len(sys.argv) < 2 or not parts.keys() >= set(sys.argv[2:]):
        sys.exit(__doc__)
    networks = {name: to_sites(sr.read(Path(sys.argv[1]) / name)) for name in SPLITS}
    for name in sys.argv[2:] or parts:
        table = pd.DataFrame(dict(parts[name](networks))).T
        print(f"{name}\n{table.round(2).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
