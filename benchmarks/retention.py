"""Van Genuchten fits beside pedon's, the curve shift against a known truth, and the autoencoder models.

python benchmarks/retention.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pedon

import soilresponse as sr
from soilresponse.demo.simulate import random_network
from soilresponse.inspection.flags import clean
from soilresponse.metrics import rmse
from soilresponse.periods import parse_span
from soilresponse.physics.curves import ALPHA_RANGE, N_RANGE, fit_van_genuchten
from soilresponse.retention.measures import Pairs
from soilresponse.retention.shift import curve_shift

CM_PER_KPA = 10


def pedon_theta(theta, suction_kpa):
    """Pedon's fit within our bounds. It asks for conductivities, which get no weight."""
    limits = {
        "theta_r": (0.01, 0.0, theta.max()),
        "theta_s": (theta.max(), 0.0, 1.0),
        "alpha": (0.02, *np.divide(ALPHA_RANGE, CM_PER_KPA)),
        "n": (2.0, *N_RANGE),
    }
    bounds = pd.DataFrame(limits, index=["p_ini", "p_min", "p_max"]).T
    head = suction_kpa * CM_PER_KPA
    sample = pedon.SoilSample(h=head, theta=theta, k=np.ones(len(head)))
    return sample.fit(pedon.Genuchten, pbounds=bounds, W1=0.0, W2=0.0, k_s=1.0).theta(head)


def beside_pedon(result):
    rows = []
    for curve in (curve for site in result.sites for curve in site.curves if curve.fit):
        theta, suction = curve.pairs.theta, curve.pairs.suction_kpa
        ours, theirs = (
            fit_van_genuchten(theta, suction, robust=False).theta(suction),
            pedon_theta(theta, suction),
        )
        rows.append((rmse(theta, ours), rmse(theta, theirs), curve.rmse, rmse(ours, theirs)))
    table = 100 * pd.DataFrame(rows, columns=["ours", "pedon", "ours, robust", "apart"])
    excess = table["ours"] - table["pedon"]
    print(f"{len(table)} curves; median RMSE in vol %: {table.median().round(3).to_dict()}")
    print(f"Our RMSE minus pedon's: from {excess.min():+.3f} to {excess.max():+.3f} vol %")


def shifts(state, baseline, count=200):
    spans = parse_span(baseline, "baseline"), parse_span(2023, "later")
    soils = random_network(count, state=state, suction="tensiometer", seed=1)
    curves = [curve_shift(Pairs.of(clean(soil.site)), *spans) for soil in soils]
    found, clear = pd.DataFrame(map(vars, curves)), np.array([curve.moved for curve in curves])
    right = found["shift"] * [soil.drift for soil in soils] > 0
    return {
        "soils": state,
        "baseline": baseline,
        "moved %": 100 * clear.mean(),
        "moved the true way %": 100 * (clear & right).mean(),
        "half interval": (found["high"] - found["shift"]).median(),
    }


def main(data):
    for folder in ("solothurn", "pfynwald"):
        result = sr.retention_curves(Path(data) / folder)
        print(f"\n{folder}")
        beside_pedon(result)
        print(result.models.round(2).to_string(index=False))
    rows = [shifts(state, baseline) for state in ("stable", "changed") for baseline in ("2014:2017", "2016")]
    print(f"\nCurve of 2023 in 200 simulated soils\n{pd.DataFrame(rows).round(1).to_string(index=False)}")


if __name__ == "__main__":
    main(sys.argv[1])
