"""Fits the weights in `quality/shifts.py`, on real and simulated records with added steps and ramps.

python benchmarks/sensor_steps.py DATA

A step stands for a new sensor, and a ramp for a soil that changes within months.
"""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from resilience_accuracy import network
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_val_predict

import soilresponse as sr
from soilresponse.errors import SiteDeclined
from soilresponse.inspection.flags import clean
from soilresponse.inspection.shifts import WEIGHTS, jumps, spacing
from soilresponse.inspection.station import Inspection
from soilresponse.records import to_sites

DOUBTFUL = 0.1


def varied(site, kind, rng):
    """The site with gaps and a shift of 10 to 60 %, now and then as a satellite sees it; and its day."""
    theta, days = site.theta.copy(), np.arange(len(site.dates))
    day = rng.integers(*days[np.isfinite(theta)][[200, -200]])
    size = (
        rng.choice([-1, 1]) * 0.1 * 6 ** rng.random() * (theta if rng.random() < 0.5 else np.nanmean(theta))
    )
    gaps = dict.fromkeys(rng.choice(days, rng.integers(6)), 90)  # each one's end, and its longest
    if kind == "step":
        share = rng.uniform(0.5, 1) if rng.random() < 0.15 else 1  # of its first daily mean
        theta += size * np.where(days == day, share, days > day)
        gaps |= {day: 365} if rng.random() < 0.5 else {}
    elif kind == "ramp":
        theta += size * np.clip((days - day) / rng.integers(90, 240), 0, 1)
    for end, longest in gaps.items():
        theta[max(end - int(longest ** rng.random()), 0) : end] = np.nan
    if rng.random() < 0.15:
        theta[np.isin(pd.DatetimeIndex(site.dates).month, [12, 1, 2, 3])] = np.nan
    if rng.random() < 0.3:
        theta += rng.normal(0, 0.04 * rng.random() ** 3, len(days))
        theta[rng.random(len(days)) > rng.uniform(0.25, 0.8)] = np.nan
    return clean(replace(site, theta=theta.clip(0.002))), day


def examples(site, rng):
    for kind in ("none", "ramp", "step", "step"):
        changed, day = varied(site, kind, rng)
        with suppress(SiteDeclined):
            response = Inspection(changed).response()
            errors = np.where(response.scored, changed.theta - response.expected, np.nan)
            found = jumps(changed, errors - np.nanmean(errors))
            added = (kind == "step") & (found.day - found.lag < day) & (day <= found.day)
            labels = {"added": added, "spacing": spacing(found.lag), "site": site.name, "day": found.day}
            yield pd.DataFrame(found.predictors | labels | {"untouched": kind == "none"})


def without_real_steps(rows, model):
    """Real records have new sensors of their own, so jumps that look like one when untouched are left out."""
    x = rows[list(WEIGHTS)[1:]]
    chance = pd.Series(model.fit(x, rows.added).predict_proba(x)[:, 1], rows.index).where(rows.untouched)
    return rows[rows.added | ~(chance.groupby([rows.site, rows.day]).transform("mean") > DOUBTFUL)]


if __name__ == "__main__":
    rng, folders = (
        np.random.default_rng(0),
        [Path(sys.argv[1]) / n for n in ("uscrn", "solothurn", "pfynwald")],
    )
    real = [site for site in to_sites(sr.read(folders)) if np.isfinite(site.theta).sum() > 1000]
    simulated = [soil.site for seed in range(100, 160) for soil in network(seed) if soil.state == "stable"]
    table = pd.concat(part for site in 20 * real + simulated for part in examples(site, rng)).reset_index(
        drop=True
    )
    weights = []
    for number, words in enumerate(("to the next day", "over a few days", "across a gap")):
        model = LogisticRegression(solver="newton-cholesky")
        rows = without_real_steps(table[table.spacing == number], model)
        x, y = rows[list(WEIGHTS)[1:]], rows.added
        unseen = cross_val_predict(model, x, y, groups=rows.site, cv=GroupKFold(3), method="predict_proba")
        model.fit(x, y)
        weights.append(np.append(model.intercept_, model.coef_).round(2).tolist())
        print(f"{y.sum()} steps among {len(y)} jumps {words}")
        losses = log_loss(y, model.predict_proba(x)), log_loss(y, unseen)
        print("log loss {:.5f} as fitted, {:.5f} at sites left out".format(*losses))
    for name, pair in zip(WEIGHTS, zip(*weights, strict=True), strict=True):
        print(f'    "{name}": {pair},')
