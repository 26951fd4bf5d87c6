"""The answer for today and the days ahead, replayed on real mornings.

python benchmarks/outlook.py DATA [mornings] [depth] [--set-aside]

DATA holds the folder solothurn-profiles: a probe at 20 cm, and tensiometers at 20 and 35 cm.
The forecast is the weather that came, as it was or spoilt. A dry day read over 20 kPa at 35 cm and had no
heavy rain; a wet day read under 10 kPa. `--set-aside` scores the stations that no constant was fitted to.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import soilresponse as sr
from soilresponse.inspection.flags import clean
from soilresponse.physics.stores import max_24h_precip
from soilresponse.records import to_sites

SET_ASIDE = ("etziken", "matzendorf", "zunzgen")
LAST_FITTED, DAYS_AHEAD = "2021-06-30", 5
MORNINGS = [day for day in pd.date_range("2021-07-10", "2023-10-20", freq="9D") if 4 <= day.month <= 10]
FORECASTS = {
    "as it came": lambda rain: rain,
    "a day late": lambda rain: rain.shift(time=1),
    "a day early": lambda rain: rain.shift(time=-1),
    "half the size": lambda rain: rain / 2,
}


def truth(records):
    tables = []
    for site in (clean(site) for site in to_sites(records) if site.depth_cm == 35):
        storm = pd.Series(max_24h_precip(site.precip_mm, site.max_24h_precip_mm)).rolling(2).max() > 10
        days = {"station": site.station, "date": site.dates, "read": site.suction_kpa, "storm": storm}
        tables.append(pd.DataFrame(days))
    return pd.concat(tables).dropna()


def scores(days):
    cleared, wet = days["may_drive"] == "yes", days["read"] < 10
    return {
        "days": len(days),
        "dry cleared %": 100 * cleared[(days["read"] > 20) & ~days["storm"]].mean(),
        "wet cleared %": 100 * cleared[wet].mean(),
        "cleared but wet %": 100 * wet[cleared].mean(),
        "cleared but heavy rain %": 100 * days["storm"][cleared].mean(),
    }


def mornings(records):
    fitted, read = sr.SuctionModel().fit(records.sel(time=slice(None, LAST_FITTED))), truth(records)
    tensiometer = records.isel(site=records["depth_cm"] == 35)
    probe = records.assign(
        suction_kpa=records["suction_kpa"].where(records["time"] <= np.datetime64(LAST_FITTED))
    )
    for layout, model, given, forecasts in (
        ("all sensors", fitted, records, FORECASTS),
        ("tensiometer alone", sr.SuctionModel.bundled(), tensiometer, ["as it came", "half the size"]),
        ("probe alone", fitted, probe, ["as it came"]),
    ):
        for forecast in forecasts:
            answers = []
            for today in MORNINGS:
                past, rain = given["time"] < today, given["precip_mm"]
                morning = given.assign({name: given[name].where(past) for name in ("theta", "suction_kpa")})
                morning["precip_mm"] = rain.where(past, FORECASTS[forecast](rain))
                morning = morning.sel(time=slice(None, today + pd.Timedelta(days=DAYS_AHEAD)))
                answers.append(model.predict(morning, today=today).stations.assign(today=today))
            days = pd.concat(answers).merge(read)
            for name, own in days.groupby(np.where(days["date"] == days["today"], "day 0", "days 1-5")):
                yield f"{layout}, rain {forecast}, {name}", scores(own)


def depth(records):
    shallow = records.isel(site=records["depth_cm"] == 20)
    for name, rules in (
        ("20 cm taken for 35", sr.Rules(shallowest_cm=20)),
        ("35 cm estimated from 20", sr.Rules(accept_depth=True)),
    ):
        days = sr.SuctionModel.bundled().predict(shallow, rules=rules).daily.query("source == 'measured'")
        yield name, scores(days.assign(station=days["site"].str.removesuffix("_20cm")).merge(truth(records)))


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    records = sr.read(Path(sys.argv[1]) / "solothurn-profiles", clay_pct=20)
    records = records.isel(site=records["station"].isin(SET_ASIDE) == ("--set-aside" in sys.argv))
    for part in [part for part in (mornings, depth) if part.__name__ in sys.argv] or (mornings, depth):
        print(pd.DataFrame(dict(part(records))).T.round(1).to_string())


if __name__ == "__main__":
    main()
