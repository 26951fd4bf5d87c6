"""The input arguments of every command, and the commands that only read: `read` and `init`."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import xarray as xr

from soilresponse.cli.common import note, show
from soilresponse.errors import InputError
lazy from soilresponse.api import inputs
lazy from soilresponse.api.inputs import FILE_NAME, draft_network
lazy from soilresponse.io.datasets import plain_table
lazy from soilresponse.io.output import Run, write_file, write_table

type Records = xr.Dataset  # as an alias, so that reading a command's signature does not load xarray
Command = Callable[..., None]


def _option(text: str, metavar: str | None, *flag: str) -> Any:
    return typer.Option(*flag, help=text, metavar=metavar, rich_help_panel="Reading", show_default=False)


# These two are text, since a path would lose the ./ that tells a file from the service.
_OR_SERVICE = "open-meteo fetches it, and sends each station's position to that service."
Weather = Annotated[
    list[str] | None, _option(f"Weather for the sites, in place of their own. {_OR_SERVICE}", "FILE")
]
Forecast = Annotated[
    list[str] | None, _option(f"Weather that continues each site's own. {_OR_SERVICE}", "FILE")
]
Column = Annotated[
    list[str] | None,
    _option(
        'What a heading means: "VWC_1=theta:%@20#north" (unit, cm and label are optional).',
        "HEADING=VARIABLE",
    ),
]
Dates = Annotated[str | None, _option("Order of dates that leave it open: dmy, mdy or ymd.", "ORDER")]
Stamps = Annotated[str | None, _option("Whether a time stamp is its interval's start or end.", "start|end")]
DepthUnit = Annotated[str | None, _option("Unit of depths that state none.", "cm|mm|m|in")]


def _reading(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Files, folders or a network file.")
    ],
    weather: Weather = None,
    forecast: Forecast = None,
    sites: Annotated[Path | None, _option("Table of sites: depth_cm, lat, soil, groups.", "FILE")] = None,
    column: Column = None,
    lat: Annotated[
        float | None, _option("Latitude, north positive, of sites that state none.", "DEGREES")
    ] = None,
    lon: Annotated[
        float | None, _option("Longitude, east positive, of sites that state none.", "DEGREES")
    ] = None,
    depth: Annotated[float | None, _option("Depth of sensors that state none.", "CM")] = None,
    clay: Annotated[float | None, _option("Clay content of sites that state none.", "PERCENT")] = None,
    dates: Dates = None,
    stamps: Stamps = None,
    depth_unit: DepthUnit = None,
    skip_unreadable: Annotated[
        bool, _option("Go on without files that would stop the run.", None, "--skip-unreadable")
    ] = False,
) -> dict[str, Any]:
    """The arguments of `soilresponse.read`."""
    return {
        "data": inputs,
        "weather": weather or None,
        "forecast": forecast or None,
        "sites": sites,
        "columns": column or None,
        "lat": lat,
        "lon": lon,
        "depth_cm": depth,
        "clay_pct": clay,
        "dates": dates,
        "stamps": stamps,
        "depth_unit": depth_unit,
        "skip_unreadable": skip_unreadable,
    }


def _records(arguments: dict[str, Any]) -> xr.Dataset:
    records = inputs.read(**arguments)
    note("\n".join(records.attrs["notes"]))
    return records


def takes_options(
    provider: Callable[..., Any], then: Callable[[Any], Any] = lambda result: result
) -> Callable[[Command], Command]:
    """A decorator that swaps a command's first parameter for the provider's, and hands it the result."""
    shared = inspect.signature(provider).parameters

    def decorate(command: Command) -> Command:
        own = list(inspect.signature(command).parameters.values())[1:]

        def run(**given: Any) -> None:
            command(then(provider(**{name: given.pop(name) for name in shared})), **given)

        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        return run

    return decorate


reads_records = takes_options(_reading, _records)


@takes_options(_reading)
def read(
    arguments: dict[str, Any],
    out: Annotated[Path | None, typer.Option(help="File to write.", show_default=False)] = None,
    list_columns: Annotated[
        bool, typer.Option("--list-columns", help="Print what becomes of every column, and why.")
    ] = False,
) -> None:
    """Write the records as they were understood: one row for each site and day, before any checks."""
    if not (out or list_columns):
        raise InputError("Give --out FILE for the daily table, or --list-columns to see how it is read.")
    if list_columns:
        for file, columns in inputs.list_columns(**arguments).groupby("file", sort=False):
            show(columns.drop(columns="file"), title=f"\n{file}", most_rows=None)
    if out:
        records = _records(arguments)
        write_table(out, plain_table(records), Run.on(records, "read", {}))


def init(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Folder of records.")],
    out: Annotated[
        Path | None, typer.Option(help="File to write.", show_default="FOLDER/network.toml")
    ] = None,
    weather: Weather = None,
    column: Column = None,
    dates: Dates = None,
    stamps: Stamps = None,
    depth_unit: DepthUnit = None,
) -> None:
    """Draft a network file, for what the files cannot say: position, depth, weather, groups, new sensors."""
    out = out or folder / FILE_NAME
    if out.exists():
        raise InputError(f"{out} exists already. Edit it, or choose another --out.")
    text, notes = draft_network(folder, out.parent, weather or [], column, dates, stamps, depth_unit)
    note("\n".join(notes))
    write_file(out, text)
    note(f"Wrote {out}. Fill in what you know; from now on, name the folder or this file as the input.")
    print(out)
