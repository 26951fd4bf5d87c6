"""The published methods on real stations, in the forms in which their papers report them.

python benchmarks/published.py DATA [unseen] [dnn] [value] [stl-nn] [--seed N]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import soilresponse as sr
from soilresponse.inspection.flags import clean
from soilresponse.periods import parse_span
from soilresponse.published.autoencoder import Autoencoder, windows
from soilresponse.published.stl_nn import assess_all
from soilresponse.records import to_sites
from soilresponse.resilience.verdict import Question

PAPERS_SITES = ("etziken", "stuesslingen", "bellach")
STEADY_STATION = "WY_Lander_11_SSE"


def unseen(data, seed):
    """aunn-dnn from the paper's three stations (its Table 2, Figure 9 and Appendix B)."""
    options = {"split": "sites", "train_on": PAPERS_SITES, "seed": seed}
    variants = ["aunn-dnn", "aunn-dnn-log", "aunn-dnn-variational"]
    result = sr.evaluate_suction(data / "solothurn", methods=variants, appendix_a=True, **options)
    checked = sr.evaluate_suction(data / "solothurn", methods="aunn-dnn", **options)
    table = result.scores.query("method == 'aunn-dnn'").set_index("site")[
        ["part", "auv", "days", "nse", "rmse_kpa", "bias_kpa"]
    ]
    runs = result.runs.query("method == 'aunn-dnn'").groupby("site")["nse"]
    table[["worst run", "best run"]] = runs.agg(["min", "max"])
    table["nse on all sound days"] = checked.scores.set_index("site")["nse"]
    for trial in result.trials:  # the yearly median water content at 20 to 50 kPa
        site = trial.site
        theta = pd.Series(site.theta, site.dates)[(site.suction_kpa >= 20) & (site.suction_kpa <= 50)]
        yearly = theta.groupby(theta.index.year).median()
        table.loc[site.name, "theta at 20-50 kPa"] = f"{yearly.min():.2f}-{yearly.max():.2f}"
    print(table.sort_values("auv").round(2).to_string())
    print("Medians at the unseen stations:")
    print(result.summary[["method", "nse", "rmse_kpa", "wet_rmse_kpa"]].round(2).to_string(index=False))


def dnn(data, seed):
    """One network for each station (Table 1)."""
    result = sr.evaluate_suction(data / "solothurn", methods="dnn", appendix_a=True, seed=seed)
    print(result.design)
    print(result.scores.pivot(index="site", columns="part", values=["days", "nse"]).round(2).to_string())


def value(data, seed):
    """What the autoencoder value is. Errors in m³/m³, at sites that it did not learn from (five folds)."""
    rows = {}
    for folder in ("solothurn", "uscrn"):
        result = sr.autoencoder_values(data / folder, seed=seed)
        valued = result.summary.dropna(subset="auv")
        sites, errors = [result.sites[row] for row in valued.index], []
        for fold in range(5):
            others = [site for site in sites if site not in sites[fold::5]]
            autoencoder = Autoencoder.fit(others, seed=seed)
            years = np.concatenate([windows(site).bridged for site in others])
            line = np.polynomial.polynomial.polyfit(years.mean(axis=1), years, 1)  # for each five-day period
            for site in sites[fold::5]:
                own = windows(site)
                seasonal = line[0] + line[1] * own.bridged.mean(axis=1, keepdims=True)
                errors.append(
                    [*autoencoder.describe(site)[4:7], np.nanmean((own.read - seasonal) ** 2) ** 0.5]
                )
        names = (
            "rebuilt from the value",
            "from the mean of all sites",
            "from the year's mean",
            "from that and the season",
        )
        rows[folder] = {
            "sites": len(sites),
            "correlation with mean water content": valued["auv"].corr(valued["mean_theta"]),
        }
        rows[folder] |= dict(zip(names, np.sqrt(np.mean(np.square(errors), axis=0)), strict=True))
    print(pd.DataFrame(rows).round(3).to_string())


def stl_nn(data, seed):
    """The resilience network at the US stations, for the drought of 2012."""
    sites = [clean(site) for site in to_sites(sr.read(data / "uscrn"))]
    for own_classes in (False, True):
        question = Question(event=parse_span(2012, "event"))
        assessments, reference, _ = assess_all(
            sites, question, reference=STEADY_STATION, own_classes=own_classes, seed=seed
        )
        table = pd.DataFrame({a.site.name: vars(a.verdict) for a in assessments}).T
        print(
            f"{'own' if own_classes else 'reference'} classes: NSE {table.nse[reference]:.2f} at it, "
            f"median {table.nse.drop(reference).median():.2f} elsewhere; "
            f"threshold {table.threshold[reference]:.2f} vol %; {table.state.value_counts().to_dict()}"
        )


def main():
    parts = {"unseen": unseen, "dnn": dnn, "value": value, "stl-nn": stl_nn}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.parts or parts:
        print(f"\n{parts[name].__doc__}")
        parts[name](options.data, options.seed)


if __name__ == "__main__":
    main()
