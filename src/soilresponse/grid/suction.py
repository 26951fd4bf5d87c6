"""Suction and trafficability for each pixel and day."""

from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from soilresponse.grid.job import Job
from soilresponse.grid.mapping import NO_FLAG, Meaning, Row, as_dataset, by_pixel, dates_axis
from soilresponse.reasons import sentences
from soilresponse.records import Dates, Site
from soilresponse.suction.method import Fitted
from soilresponse.trafficability.outcome import assess_as_read
from soilresponse.trafficability.rules import CLASSES, OBSTACLES, PERMITS, SOURCES, Machine, Rules

DAILY = {
    "suction_kpa": Meaning("suction, positive when dry", "kPa"),
    "low_kpa": Meaning("lower edge of the suction's 90 % band", "kPa"),
    "high_kpa": Meaning("upper edge of the suction's 90 % band; 10000 where none is known", "kPa"),
    "trafficability": Meaning(
        "moisture class at the product's depth, from the band's lower edge", flags=CLASSES
    ),
    "permits": Meaning("what the rules permit", flags=PERMITS),
    "may_drive": Meaning("whether the machine may drive", flags=("no", "yes")),
    "obstacle": Meaning("why the machine may not drive; none where it may", flags=OBSTACLES),
    "source": Meaning("what the day's class rests on", flags=SOURCES),
}
EMPTY = {name: np.int8(NO_FLAG) if meaning.flags else np.float32(np.nan) for name, meaning in DAILY.items()}
MEDIANS = {"median_kpa": "suction_kpa", "median_low_kpa": "low_kpa", "median_high_kpa": "high_kpa"}
MEANINGS = DAILY | {
    "median_kpa": Meaning("median suction", "kPa"),
    "median_low_kpa": Meaning("median of the band's lower edge", "kPa"),
    "median_high_kpa": Meaning("median of the band's upper edge", "kPa"),
    "predicted_days": Meaning("days with a prediction"),
    "cleared_days": Meaning("days on which the machine may drive"),
    "reason": Meaning("why the model declined the pixel, or what to know about it"),
    "reason_code": Meaning("the kind of its first reason"),
}


def _predicted(
    model: Fitted, machine: Machine | None, rules: Rules, check: bool, days: Dates, site: Site
) -> Row:
    named = replace(site, name=f"pixel {site.name}")  # a model may know a station called 12
    found = assess_as_read(named, model, machine, rules, check)
    daily, day = found.daily, (found.site.dates - days[0]).astype(int)
    row: Row = {"reason": sentences(found.reasons, pixel=True)}
    row["reason_code"] = found.reasons[0].code.value if found.reasons else ""
    row["predicted_days"] = np.isfinite(daily["suction_kpa"]).sum()
    row["cleared_days"] = found.traffic.cleared.sum()
    for name, series in MEDIANS.items():
        row[name] = np.nanmedian(daily[series]) if np.isfinite(daily[series]).any() else np.nan
    for name in DAILY:
        row[name] = np.full(len(days), EMPTY[name])
        row[name][day[day >= 0]] = daily[name][day >= 0]
    return row


def map_suction(job: Job, *, model: Fitted, machine: Machine | None, rules: Rules, check: bool) -> xr.Dataset:
    """From the first day with water content to the last."""
    days = job.cube.days[job.cube.days >= job.cube.layers["theta"].span[0]]
    row = partial(_predicted, model, machine, rules, check, days)
    tiles = job.run(partial(by_pixel, row), "suction", "Predicting pixels")
    maps = tiles.maps() | {name: tiles.series(name, len(days), EMPTY[name]) for name in DAILY}
    return as_dataset(job.cube.grid, maps, MEANINGS, dates_axis(days), title="Suction and trafficability")
