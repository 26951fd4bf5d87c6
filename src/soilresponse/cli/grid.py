"""soilresponse grid resilience | suction | auv"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from soilresponse.cli.commands import Variational, WithinKm
from soilresponse.cli.common import Check, Figures, Report, Seed, note, show
from soilresponse.cli.inputs import takes_options
from soilresponse.cli.resilience import Baseline, End, Event, MinChange, SettlingDays, YearStart
from soilresponse.cli.suction import AcceptDepth, Limits, Model, Pressure, Tyres, Weight, machine_and_rules
from soilresponse.errors import InputError
lazy from soilresponse.api.grid import Maps, grid_auv, grid_resilience, grid_suction
lazy from soilresponse.api.inputs import read

reading_option = partial(typer.Option, rich_help_panel="Reading the grids")
running_option = partial(typer.Option, rich_help_panel="Running")
Weather = Annotated[
    list[Path] | None,
    typer.Option(help="Weather on any grid and time step: a file, folder or store. May be repeated."),
]


def _shared(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="NetCDF or HDF5 files, Zarr stores or folders.")
    ],
    out: Annotated[Path, typer.Option(help="The maps: a Zarr store, or NetCDF if the name ends in .nc.")],
    variable: Annotated[
        list[str] | None,
        reading_option(
            metavar="OURS=THEIRS", help="Which variable to take, as in theta=sm_rootzone. May be repeated."
        ),
    ] = None,
    accumulation: Annotated[
        str | None,
        reading_option(
            metavar="era5|era5-land|daily-sum",
            help="What ERA5 rain and radiation cover, where their values cannot tell.",
        ),
    ] = None,
    depth: Annotated[float | None, reading_option(help="Depth of the water content in cm.")] = None,
    clay: Annotated[float | None, reading_option(help="Clay content in %.")] = None,
    scheduler: Annotated[
        str | None, running_option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    workers: Annotated[
        int | None, running_option(help="Processes on this machine.", show_default="one a core")
    ] = None,
    chunk: Annotated[int, running_option(help="Pixels in one task.")] = 512,
    overwrite: Annotated[bool, running_option("--overwrite", help="Replace earlier maps at --out.")] = False,
    check: Check = True,
    report: Report = True,
) -> dict[str, Any]:
    pairs = [text.partition("=")[::2] for text in variable or ()]
    if not all(ours and theirs for ours, theirs in pairs):
        raise InputError("--variable takes our name and the file's, as in --variable theta=sm_rootzone.")
    reading = {"variables": dict(pairs), "accumulation": accumulation, "depth_cm": depth, "clay_pct": clay}
    running = {"scheduler": scheduler, "workers": workers, "chunk": chunk, "overwrite": overwrite}
    return {"data": inputs, "out": out, "check": check, "report": report} | reading | running


def _tell(result: Maps, out: Path, figures: str | None) -> None:
    for sentence in result.warnings:
        note(sentence)
    show(result.summary)
    if len(pairs := result.comparison):
        show(pairs[["site", "product", "station_auv", "product_auv", "reason"]])
    note(f"The maps are in {out}")
    if figures:
        result.save_figures(folder := Path(f"{out}.figures"), figures)
        note(f"The figures are in {folder}")


@takes_options(_shared)
def resilience(
    shared: dict[str, Any],
    weather: Weather = None,
    event: Event = None,
    baseline: Baseline = None,
    end: End = None,
    settling_days: SettlingDays = 0,
    year_start: YearStart = None,
    min_change: MinChange = None,
    replaced: Annotated[
        list[str] | None, typer.Option(metavar="DATE", help="A known change of satellite. May be repeated.")
    ] = None,
    same_satellite: Annotated[
        bool,
        typer.Option(
            "--same-satellite",
            help="The products have no other change: a drift of the whole map is the soils'.",
        ),
    ] = False,
    figures: Figures = None,
) -> None:
    """Did each pixel's soil come back after the drought?"""
    shared |= {"event": event, "baseline": baseline, "end": end, "year_start": year_start}
    shared |= {"settling_days": settling_days, "min_change": min_change, "same_satellite": same_satellite}
    result = grid_resilience(weather=weather, replaced=replaced or (), **shared)
    _tell(result, shared["out"], figures)


@takes_options(_shared)
def suction(
    shared: dict[str, Any],
    weather: Weather = None,
    model: Model = None,
    weight: Weight = None,
    pressure: Pressure = None,
    tyres: Tyres = False,
    accept_depth: AcceptDepth = False,
    limits: Limits = None,
    figures: Figures = None,
) -> None:
    """Each pixel's daily suction with its band, and trafficability."""
    machine, rules = machine_and_rules(weight, pressure, tyres, accept_depth, limits)
    result = grid_suction(weather=weather, model=model, machine=machine, rules=rules, **shared)
    _tell(result, shared["out"], figures)


@takes_options(_shared)
def auv(
    shared: dict[str, Any],
    stations: Annotated[
        list[Path] | None,
        typer.Option(help="Station records to compare with. Each INPUT is then one product."),
    ] = None,
    sites: Annotated[Path | None, typer.Option(help="A table with the stations' lat and lon.")] = None,
    variational: Variational = False,
    within_km: WithinKm = 30.0,
    seed: Seed = 0,
    figures: Figures = None,
) -> None:
    """Each pixel's autoencoder value and type, and stations beside the products."""
    records = read(stations, sites=sites) if stations else None
    result = grid_auv(stations=records, variational=variational, within_km=within_km, seed=seed, **shared)
    _tell(result, shared["out"], figures)
