"""The commands with few options: demo, check, fill, auv and retention."""

from pathlib import Path
from typing import Annotated

import typer

from soilresponse.cli.common import Check, Figures, OutFile, OutFolder, Report, Seed, note, show
from soilresponse.cli.inputs import Records, reads_records
lazy from soilresponse.api import fill as api
lazy from soilresponse.api.auv import autoencoder_values
lazy from soilresponse.api.check import check as run_checks
lazy from soilresponse.api.retention import PF_RANGE, retention_curves
lazy from soilresponse.demo.tour import SIMULATED, run_demo
lazy from soilresponse.io.notes import some


def demo(
    out: OutFolder = Path("soilresponse-demo"), report: Report = True, figures: Figures = None, seed: Seed = 0
) -> None:
    """Try both analyses on a simulated network, and compare them with its truth."""
    result = run_demo(seed, progress=note)
    result.save(out, report=report, figures=figures)
    print(f"\n{SIMULATED}\n\nVerdicts after the drought, and drift in vol % (positive is drier):")
    show(result.verdicts)
    print(
        "", *(f"{method}: {words}" for method, words in result.tally.items()), *result.new_sensors, sep="\n"
    )
    print("\nSuction in withheld years, as medians over the sites:")
    show(result.suction_scores)
    note(f"\nOpen {out / 'report.html'}." if report else f"\nThe results are in {out}.")
    note(f"To use your own data, copy the layout of {out / 'input'}.")


@reads_records
def check(records: Records, out: OutFolder, report: Report = True, figures: Figures = None) -> None:
    """Flag faulty readings, with reasons, and write the records without them."""
    result = run_checks(records)
    result.save(out, report=report, figures=figures)
    show(result.summary)
    note(f"Wrote {out}")


@reads_records
def fill(records: Records, out: OutFile, check: Check = True) -> None:
    """Water content, with a 90 % band, for gaps and for days ahead that have only weather."""
    result = api.fill(records, check=check)
    result.save(out)
    show(result.summary)
    note(f"Wrote {out}")


Variational = Annotated[bool, typer.Option("--variational", help="Use a variational autoencoder.")]
WithinKm = Annotated[
    float, typer.Option(help="How far a satellite series or a pixel's centre may lie from its station.")
]


@reads_records
def auv(
    records: Records,
    out: OutFolder,
    variational: Variational = False,
    within_km: WithinKm = 30.0,
    check: Check = True,
    report: Report = True,
    figures: Figures = None,
    seed: Seed = 0,
) -> None:
    """The autoencoder value and type of each site, and stations beside satellite products."""
    result = autoencoder_values(records, variational=variational, within_km=within_km, check=check, seed=seed)
    result.save(out, report=report, figures=figures)
    show(result.summary[["site", "auv", "auv_spread", "type", "mean_theta", "reason"]])
    note(f"Results are in {out}")


SHOWN = ["site", "days", "integral_mean", "field_capacity", "available_water", "hysteresis", "auv", "reason"]


@reads_records
def retention(
    records: Records,
    out: OutFolder,
    period: Annotated[
        list[str] | None, typer.Option(help="A period such as 2015:2016; repeat it. Default: each year.")
    ] = None,
    pf_range: Annotated[
        tuple[float, float] | None, typer.Option(help="Range of the integral mean. Default: 2.0 2.7.")
    ] = None,
    auv: Annotated[bool, typer.Option(help="Relate the curves to the autoencoder value.")] = True,
    check: Check = True,
    report: Report = True,
    figures: Figures = None,
    seed: Seed = 0,
) -> None:
    """Field retention curves by year, season and branch, with fits, hysteresis and shifts."""
    result = retention_curves(
        records, periods=period or (), pf_range=pf_range or PF_RANGE, auv=auv, check=check, seed=seed
    )
    result.save(out, report=report, figures=figures)
    fitted = result.summary["days"].notna()
    show(result.summary.loc[fitted, SHOWN])
    for reason, sites in result.summary[~fitted].groupby("reason")["site"]:
        print(f"{some(sites, 3)}: {reason}")
    note(f"Hysteresis is in vol %, and water contents are in m³/m³. Wrote {out}")
