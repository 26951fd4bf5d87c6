"""Fit the station model's priors by maximum likelihood, for `soilresponse/inspection/priors.py`.

python benchmarks/priors.py STATIONS

The stations that `field.py` sets aside are left out.
"""

import sys

import numpy as np
from field import SET_ASIDE
from scipy.optimize import minimize

import soilresponse as sr
from soilresponse.inspection.priors import PRIORS
from soilresponse.inspection.profile import Profile
from soilresponse.inspection.station import Inspection, profiles
from soilresponse.records import to_sites, to_stations

FITTED = """
white quick quick_years slow slow_years wander deeper gain drought quick_reach slow_reach
settles settling drift
"""


def main(folder):
    stations = [s for s in to_stations(to_sites(sr.read(folder))) if s.name not in SET_ASIDE.split()]
    inspected = [[Inspection.screened(site) for site in station.sites] for station in stations]
    plots = [p.sensors for sensors in inspected for p in profiles(one.of(one.site) for one in sensors)]
    names = FITTED.split()

    def misfit(logs):
        priors = PRIORS._replace(**dict(zip(names, np.exp(logs), strict=True)))
        return -np.mean([Profile(sensors, priors).log_evidence for sensors in plots])

    start = np.log([getattr(PRIORS, name) for name in names])
    fit = minimize(misfit, start, method="L-BFGS-B", options={"eps": 0.02, "maxfun": 200})
    print(f"{len(plots)} profiles; the log-likelihood of each rose by {misfit(start) - fit.fun:.2f}")
    for name, value in zip(names, np.exp(fit.x), strict=True):
        print(f"{name:14} {value:.3g} (now {getattr(PRIORS, name)})")


if __name__ == "__main__":
    main(sys.argv[1])
