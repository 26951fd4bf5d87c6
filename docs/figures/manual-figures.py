"""Draw the manual's figures from the demo's simulated lysimeters. Needs matplotlib.

python docs/figures/manual-figures.py soilresponse-demo/input
"""

import sys
from pathlib import Path

import matplotlib.dates as mdates
import matplotlib.pyplot as plt

import soilresponse as sr

BLUE, ORANGE = "#0072b2", "#d55e00"
plt.rcParams.update(
    {"axes.spines.top": False, "axes.spines.right": False, "figure.constrained_layout.use": True}
)


def save(figure, axis, name):
    figure.legend(*axis.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(Path(__file__).with_name(f"manual-{name}.png"), dpi=110)


def states(records):
    result = sr.assess_resilience(records, event=2018)
    state = result.summary.set_index("site")["state"]
    figure, axes = plt.subplots(1, 3, figsize=(8, 2.9), sharey=True)
    for axis, site in zip(axes, ("coast_sand_1", "coast_loam_2", "coast_silt_1"), strict=True):
        own = result.yearly[result.yearly["site"] == site]
        years = own["start"].dt.year
        axis.axvspan(2017.5, 2018.5, color=ORANGE, alpha=0.2, lw=0, label="Drought")
        axis.axhline(0, color="grey", lw=0.8)
        axis.plot(years, own["bias"], "o-", color=BLUE, ms=4, label="Yearly bias")
        axis.fill_between(
            years, own["bias_low"], own["bias_high"], color=BLUE, alpha=0.2, lw=0, label="95 % band"
        )
        axis.set(title=f"{site}: {state[site]}", xticks=[2014, 2018, 2022])
    axes[0].set_ylabel("Bias, vol % (positive is drier)")
    save(figure, axes[0], "states")


def suction(records, site="coast_loam_1"):
    models = {
        "Bundled model": sr.SuctionModel.bundled(),
        "Fitted to 2014-2021": sr.SuctionModel().fit(records.sel(time=slice(None, "2021"))),
    }
    figure, axes = plt.subplots(1, 2, figsize=(8, 3.3), sharey=True)
    for axis, (title, model) in zip(axes, models.items(), strict=True):
        days = model.predict(records.sel(site=[site])).daily.set_index("date").asfreq("D").loc["2023"]
        axis.plot(days["suction_kpa"], color=BLUE, label="Prediction")
        axis.fill_between(
            days.index, days["low_kpa"], days["high_kpa"], color=BLUE, alpha=0.2, lw=0, label="90 % band"
        )
        axis.plot(days["measured_kpa"], ".", color=ORANGE, ms=2.5, label="Tensiometer")
        axis.set(title=title, yscale="log", ylim=(1, 10_000), xlabel="2023")
        axis.xaxis.set_major_formatter(mdates.DateFormatter("%b"))
        axis.yaxis.set_major_formatter("{x:g}")
    axes[0].set_ylabel("Suction, kPa")
    save(figure, axes[0], "suction")


def fill(records, site="coast_loam_1", gap=slice("2016-09-15", "2016-11-13")):
    given = records.sel(site=[site]).copy(deep=True)
    withheld = given["theta"].sel(site=site, time=gap).to_series().copy()
    given["theta"].loc[{"time": gap}] = float("nan")
    days = sr.fill(given).table.set_index("date").loc["2016-08":"2016-12"]
    figure, axis = plt.subplots(figsize=(8, 3))
    axis.plot(days["theta"][days["source"] == "measured"], ".", color="black", ms=3, label="Readings given")
    axis.plot(withheld, ".", color=ORANGE, ms=3, label="Readings withheld")
    axis.plot(days["theta"].where(days["source"] == "gap"), color=BLUE, label="Filled")
    axis.fill_between(
        days.index, days["theta_low"], days["theta_high"], color=BLUE, alpha=0.2, lw=0, label="90 % band"
    )
    axis.set_ylabel("Water content, m³/m³")
    save(figure, axis, "fill")


if __name__ == "__main__":
    network = sr.read(sys.argv[1])
    for draw in (states, suction, fill):
        draw(network)
