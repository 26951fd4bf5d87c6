"""Water content from weather alone: every fourth year of real stations is withheld, and one month in twelve.

python benchmarks/fill_accuracy.py DATA
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from peers import boosting_expected, pastas_expected

import soilresponse as sr
from soilresponse.inspection.flags import clean
from soilresponse.inspection.station import Inspection
from soilresponse.metrics import nse
from soilresponse.records import to_sites
from soilresponse.response.fill import fill_site

GAPS = {
    "whole years": lambda dates: dates.astype("datetime64[Y]").astype(int) % 4 == 1,
    "30 days": lambda dates: dates.astype(int) // 30 % 11 == 0,
    "last year": lambda dates: dates > dates[-1] - 365,
}

stations, rows = [clean(site) for site in to_sites(sr.read(Path(sys.argv[1]) / "uscrn"))], {}
for name, gap in GAPS.items():
    scores, inside = [], []
    for site in stations:
        truth = np.where(gap(site.dates), site.theta, np.nan)
        if np.isfinite(truth).sum() < 100:
            continue
        given = replace(site, theta=np.where(gap(site.dates), np.nan, site.theta))
        filled = fill_site(given, Inspection(given).response())
        answers = {
            "fill": filled.theta,
            "Pastas": pastas_expected(given),
            "boosting": boosting_expected(given),
        }
        scores.append({peer: nse(truth, answer) for peer, answer in answers.items()})
        inside += list(((filled.low <= truth) & (truth <= filled.high))[np.isfinite(truth + filled.theta)])
    rows[name] = {"stations": len(scores), **pd.DataFrame(scores).median(), "band holds": np.mean(inside)}
print("Median NSE on the withheld days", pd.DataFrame(rows).T.round(3), sep="\n")
