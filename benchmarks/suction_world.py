"""Suction away from home: at networks that the model was not fitted to, beside Rosetta.

python benchmarks/suction_world.py DATA [networks] [simulated] [profile] [season] [answered]

Errors are of log10 suction, with readings and predictions cut to the sensor's range. Days without an answer
count as 33 kPa. `networks` and `simulated` need rosetta-soil, from the `benchmarks` extra.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import soilresponse as sr
from soilresponse.demo.column import SOILS
from soilresponse.demo.simulate import simulate
from soilresponse.demo.weather import CLIMATES, make_weather
from soilresponse.inspection.flags import clean
from soilresponse.physics.curves import VanGenuchten
from soilresponse.records import to_records, to_sites
from soilresponse.suction.laboratory import CLASS_CENTRES

SOIL = ["depth_cm", "lat", "sand_pct", "silt_pct", "clay_pct", "bulk_density"]
SIMULATED_SAND = {"sand": 85, "loam": 42, "silt": 15, "clay": 25}


def real_sites(data):
    """Each checked site with its row of `world.csv`. The sensors of one plot are a station."""
    found = []
    for row in pd.read_csv(data / "world.csv").itertuples():
        (site,) = to_sites(sr.read(data / row.network / f"{row.site}.csv"))
        groups = {"texture": row.texture} if isinstance(row.texture, str) else {}
        known = {name: float(getattr(row, name)) for name in SOIL}
        site = replace(site, name=row.site, station=row.site.split("_")[0], groups=groups, **known)
        found.append((site, row))
    return found


def blind(site):
    return replace(site, suction_kpa=np.full(len(site.dates), np.nan), station="")


def predicted(model, site, *others):
    found = model.predict(to_records([site, *others])).outcomes[0]
    days = np.searchsorted(site.dates, found.site.dates)
    answer, said = np.full((3, len(site.dates)), np.nan), found.prediction
    answer[:, days] = said.suction_kpa, said.low_kpa, said.high_kpa
    return answer


def rosetta(site):
    """Rosetta 3 (Zhang and Schaap 2017) and van Genuchten's curve; loam where the texture is unknown."""
    from rosetta import rosetta

    sand, clay = (site.sand_pct, site.clay_pct)
    if np.isnan(sand):
        sand, clay = CLASS_CENTRES[site.texture or "loam"]
    row = [sand, 100 - sand - clay, clay, *([site.bulk_density] if site.bulk_density > 0 else [])]
    theta_r, theta_s, alpha_per_cm, n = rosetta(3, [row], estimate_type="geo")[0][0][:4]
    return VanGenuchten(theta_r, theta_s, alpha_per_cm / 0.0981, n).suction(site.theta, most_kpa=1e5)


def figures(site, truth, answer, floor=1, limit=3000, peer=False):
    days = np.isfinite(truth + site.theta)
    seen = np.log10(truth[days].clip(floor, limit))
    kpa, low, high = np.log10(answer[:, days].clip(floor, limit))
    answered, wet, dry = np.isfinite(kpa), (truth[days] < 10) & (floor < 10), truth[days] > 20
    row = {
        "RMSE": np.sqrt(np.mean((np.nan_to_num(kpa, nan=np.log10(33)) - seen) ** 2)),
        "answered": answered.mean(),
        "band holds": np.mean(((low <= seen) & (seen <= high))[answered]),
        "width": np.nanmean(high - low),
        "wet cleared": np.mean(answer[1, days][wet] >= 10) if wet.any() else np.nan,
        "dry cleared": np.mean(answer[1, days][dry] >= 10) if dry.any() else np.nan,
    }
    if peer:
        row["Rosetta"] = np.sqrt(np.mean((np.log10(rosetta(site)[days].clip(floor, limit)) - seen) ** 2))
    return row


def scored(site, row, answer, **options):
    """Against the readings that pass the checks, unless those doubt the whole sensor's unit."""
    sound = clean(site).suction_kpa
    truth = sound if np.isfinite(sound).sum() > np.isfinite(site.suction_kpa).sum() / 2 else site.suction_kpa
    return {"of": row.network} | figures(site, truth, answer, row.floor_kpa, row.limit_kpa, **options)


def show(title, rows):
    table = pd.DataFrame(rows).groupby("of", sort=False).mean()
    table.loc["mean"] = table.mean()
    print(title, table.round(3).to_string(), sep="\n", end="\n\n")


def networks(data):
    sites, rows = real_sites(data), []
    for network in dict.fromkeys(row.network for _, row in sites):
        model = sr.SuctionModel().fit(to_records([site for site, row in sites if row.network != network]))
        own = [(site, row) for site, row in sites if row.network == network]
        rows += [scored(site, row, predicted(model, blind(site)), peer=True) for site, row in own]
    show("Each network from a model of the others", rows)


def simulated(_):
    model, rows = sr.SuctionModel.bundled(), []
    for seed, climate in enumerate(CLIMATES):
        weather = make_weather(climate, years=4, drought=None, seed=seed)
        for soil in SOILS:
            for depth in (10, 35):
                made = simulate("plot", weather, soil, depth_cm=depth, seed=seed)
                site = replace(made.site, sand_pct=SIMULATED_SAND[soil])
                rows.append(
                    {"of": climate} | figures(site, made.suction_kpa, predicted(model, site), peer=True)
                )
    show("Simulated soils against their true suction, from the bundled model", rows)


def profile(data):
    model, sites = sr.SuctionModel.bundled(), real_sites(data)
    alone, helped = [], []
    for site, row in sites:
        if others := [one for one, _ in sites if one.station == site.station and one is not site]:
            alone.append(scored(site, row, predicted(model, blind(site))))
            helped.append(
                scored(site, row, predicted(model, replace(blind(site), station=site.station), *others))
            )
    show("A probe alone", alone)
    show("With the suction readings of its station's other depths", helped)

    records = sr.read(data / "solothurn-profiles")
    model = sr.SuctionModel().fit(records.sel(time=slice(None, "2021-06-30")))
    later, sites, rows = records.time >= np.datetime64("2021-07-01"), to_sites(records), []
    removed = model.predict(records.assign(suction_kpa=records.suction_kpa.where(~later))).daily
    for site in (clean(site) for site in sites if site.depth_cm == 35):
        said = removed[removed.site == site.name].set_index("date").reindex(site.dates)
        truth = np.where(site.dates >= np.datetime64("2021-07-01"), site.suction_kpa, np.nan)
        answer = said[["suction_kpa", "low_kpa", "high_kpa"]].to_numpy().T
        rows.append({"of": site.name} | figures(replace(site, theta=answer[0]), truth, answer, limit=85))
    show("35 cm from the probe at 20 cm, in later years", rows)


def season(data):
    """Fitted to 120 days, begun every 90 days in the record's first year; scored on all later days."""
    rows, ruled_out, wilted = [], 0, 0
    for site, row in real_sites(data):
        for first in range(0, min(360, len(site.dates) - 360), 90):
            day = np.arange(len(site.dates)) - first
            given = replace(site, suction_kpa=np.where((day >= 0) & (day < 120), site.suction_kpa, np.nan))
            try:
                model = sr.SuctionModel().fit(to_records([given.cut(slice(first + 120))]))
            except sr.InputError:
                continue
            answer = predicted(model, blind(site))
            later = replace(site, theta=np.where(day >= 120, site.theta, np.nan))
            rows.append(scored(later, row, answer))
            beyond = (site.suction_kpa >= 1500) & (day >= 120)
            ruled_out, wilted = ruled_out + np.sum(answer[2, beyond] < 1500), wilted + beyond.sum()
    show("Fitted on one season", rows)
    print(f"The band ruled out wilting on {ruled_out} of the {wilted} days that reached it\n")


def answered(data):
    model = sr.SuctionModel.bundled()
    outcomes = model.predict(data / "uscrn-profiles").outcomes
    shares = [np.isfinite(o.prediction.suction_kpa[np.isfinite(o.site.theta)]).mean() for o in outcomes]
    print(f"USCRN: {np.mean(shares):.3f} of the days with a reading, at {len(shares)} sensors")
    maps = sr.grid_suction(data / "satellite" / "smap_nldas_412_pixels.nc", progress=False).maps
    width = np.log10(maps["median_high_kpa"] / maps["median_low_kpa"])
    print(f"SMAP: {int((maps['predicted_days'] > 0).sum())} pixels; band of {width.median():.2f}")


if __name__ == "__main__":
    for part in sys.argv[2:] or ["networks", "simulated", "profile", "season", "answered"]:
        globals()[part](Path(sys.argv[1]))
