"""Fitting a batch of real ten-year series, beside Pastas, one series after another on one core.

python benchmarks/pastas_speed.py DATA
"""

import sys
import time
from pathlib import Path

import numpy as np
from peers import pastas_expected
from threadpoolctl import threadpool_limits

import soilresponse as sr
from soilresponse.inspection.station import Inspection
from soilresponse.metrics import nse
from soilresponse.records import to_sites

sites = to_sites(sr.read(Path(sys.argv[1]) / "uscrn").sel(time=slice("2013", "2022")))
sites = [site for site in sites if len(site.dates) > 3600]
seconds = {}
for name, fit in {
    "Pastas": pastas_expected,
    "soilresponse": lambda site: Inspection(site).response().expected,
}.items():
    fit(sites[0])  # both compile on their first call
    with threadpool_limits(1):
        start = time.perf_counter()
        answers = [fit(site) for site in sites]
        seconds[name] = (time.perf_counter() - start) / len(sites)
    skill = np.median([nse(site.theta, answer) for site, answer in zip(sites, answers, strict=True)])
    print(f"{name}: {1000 * seconds[name]:.2f} ms for each of {len(sites)} series, median NSE {skill:.2f}")
print(f"{seconds['Pastas'] / seconds['soilresponse']:.1f} times as fast")
