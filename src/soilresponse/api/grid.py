"""Resilience, suction and autoencoder values over satellite grids. Needs the extra `grid`."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypedDict, Unpack

import pandas as pd
import xarray as xr
lazy import plotly.graph_objects as go
lazy from dask.base import tokenize

from soilresponse.api.inputs import Data, PathLike, read
from soilresponse.api.resilience import When, question_of
from soilresponse.api.suction import SuctionModel
from soilresponse.errors import InputError
from soilresponse.io.model_file import load_model
from soilresponse.io.output import Run, write_folder
from soilresponse.periods import parse_span
from soilresponse.published.autoencoder import WITHIN_KM
from soilresponse.records import to_records, to_sites
from soilresponse.report import maps as pages
from soilresponse.report.export import figure_files
from soilresponse.report.figures import to_plotly
from soilresponse.report.map_figure import in_words, map_figure
from soilresponse.trafficability.rules import Machine, Rules
lazy from soilresponse.api.auv import autoencoder_values
lazy from soilresponse.grid.auv import map_auv, pixels_at
lazy from soilresponse.grid.job import Job, run_job
lazy from soilresponse.grid.resilience import map_resilience
lazy from soilresponse.grid.store import read_maps
lazy from soilresponse.grid.suction import map_suction
lazy from soilresponse.io.cubes.files import CubeInput, list_sources

type Grids = PathLike | xr.Dataset | xr.DataArray | Sequence[PathLike | xr.Dataset | xr.DataArray]
NO_PIXEL = "The product has no water content at this station's lat and lon."


class Options(TypedDict, total=False):
    """What all three functions take; `SHARED` explains each."""

    variables: Mapping[str, str]
    accumulation: str | None
    depth_cm: float | None
    clay_pct: float | None
    chunk: int
    scheduler: Any  # an address, or a `distributed.Client`
    workers: int | None
    overwrite: bool
    report: bool
    progress: bool


SHARED = {  # parts of the three functions' docstrings
    "data": """data : path, xarray.Dataset, named xarray.DataArray, or a list of them
    Water content: NetCDF or HDF5 files, Zarr stores, or folders of them. SMAP, SMOS, ESA CCI, Sentinel-1
    and ERA5 are known by their variable names, and so is `theta`. Name any other with `variables`.
out : path, optional
    Where the maps go: a Zarr store, or a NetCDF file if the name ends in .nc. The same call again resumes
    an interrupted run, or opens the finished maps. Unless given, the maps stay in memory.""",
    "weather": """weather : as `data`, optional
    Rain, and PET or air temperature, on any grid, daily or finer. Unless given, `data` must hold them.""",
    "options": """check : bool, default True
    Leave out readings that fail a check, such as spikes and those of frozen soil.
variables : dict, optional
    The files' name for each of ours that is not recognised: ``{"theta": "sm", "precip_mm": "rain"}``.
accumulation : {"era5", "era5-land", "daily-sum"}, optional
    What a value of ERA5 rain or radiation covers: the hour before its stamp, the time since the midnight
    before, or the day of its stamp. Needed only where the values cannot tell; the run then asks for it.
depth_cm : float, optional
    The depth of the water content in all pixels. Unless given: the file's or the product's.
clay_pct : float, optional
    The clay content of all pixels, in %. Unless given: the file's.
workers : int, optional
    Processes on this machine. Unless given: one for each core.
scheduler : str or distributed.Client, optional
    A Dask cluster to use instead. Its workers must see the inputs and `out` at the same paths.
chunk : int, default 512
    Pixels in one task. A worker's memory grows with it; the results do not depend on it.
overwrite : bool, default False
    Replace maps or unfinished work at `out` that came from other inputs or options.
report : bool, default True
    Write `report.html` with the maps.
progress : bool, default True
    Print what was read, and how far the run is.""",
}


def _with_shared_options[Function: Callable[..., Any]](function: Function) -> Function:
    """Puts the parts of `SHARED` into a docstring, where it names them in braces."""
    function.__doc__ = function.__doc__ and function.__doc__.format(**SHARED)  # None under python -OO
    return function


@dataclass(frozen=True, repr=False, eq=False)
class Maps:
    """The result of a grid run. ``result["state"]`` gives one map, with states and classes in words.

    Attributes
    ----------
    maps : xarray.Dataset
        All maps as they are stored, with states and classes as numbers.
    """

    maps: xr.Dataset

    def __getitem__(self, name: str) -> xr.DataArray:
        return in_words(self._variable(name))

    def _ipython_key_completions_(self) -> list[str]:
        return [str(name) for name in self.maps if name != "crs"]

    def _variable(self, name: str) -> xr.DataArray:
        if name not in self.maps:
            raise InputError(f"The maps have no {name!r}, but {', '.join(self._ipython_key_completions_())}.")
        return self.maps[name]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each pixel with water content, with all that does not vary in time."""
        flat = {
            name: self[str(name)] for name in self.maps if self.maps[name].dims == self.maps["reason"].dims
        }
        table = xr.Dataset(flat).to_dataframe(self.maps["reason"].dims).reset_index()
        return table[table["reason"] != pages.NO_READING].reset_index(drop=True)

    @property
    def summary(self) -> pd.DataFrame:
        """How many pixels have each state, type or kind of answer."""
        return pd.DataFrame(pages.headline(self.maps).items(), columns=["pixels", "count"])

    @property
    def warnings(self) -> list[str]:
        """What to know before using the maps, such as a probable change of satellite."""
        return pages.warnings(self.maps)

    @property
    def comparison(self) -> pd.DataFrame:
        """Stations beside the products at their places; empty unless `grid_auv` was given stations."""
        return pages.comparison(self.maps)

    def plot(self, name: str | None = None, **at: Any) -> go.Figure:
        """Draw one map, with coastlines and borders. Point at a pixel for its value.

        Parameters
        ----------
        name : str, optional
            A variable of `maps`. Unless given: `state`, `median_kpa` or `auv`.
        **at
            The year or day of a variable that has many: ``plot("bias", year=2019)`` or
            ``plot("suction_kpa", time="2018-08-01")``. Unless given: the last.
        """
        name = name or next(n for n in ("state", "auv", "median_kpa") if n in self.maps)
        values = self._variable(name)
        if name == "pooled_residual":
            return to_plotly(pages.pooled_figure(self.maps))
        if values.dtype.kind != "f":
            raise InputError(f"{name} is no number to draw. Read it as result[{name!r}].")
        try:
            values = values.sel(at, drop=True)
        except KeyError:
            raise InputError(f"{name} has no values at {at}.") from None
        last = {dim: -1 for dim in ("time", "year") if dim in values.dims}
        return to_plotly(map_figure(self.maps.assign({name: values.isel(last, drop=True)}), name))

    def html(self) -> str:
        """The report as one offline page."""
        return pages.page(self.maps)

    def save_figures(self, folder: PathLike, file_format: str = "pdf") -> None:
        """Write every figure of the report as a file. They replace only what this call wrote before.

        Parameters
        ----------
        folder : path
            Where to write. It is made if need be.
        file_format : {"pdf", "svg", "png"}, default "pdf"
            The figures are 180 mm wide, and PNG has 300 dots per inch.
        """
        files = {Path(path).name: data for path, data in figure_files([self.html()], file_format).items()}
        write_folder(folder, files, Run("grid figures", {"maps": self.maps.attrs["title"]}))

    def __repr__(self) -> str:
        return "\n".join([self.maps.attrs["title"], self.summary.to_string(index=False), *self.warnings])


def _items(given: Grids | None) -> list[PathLike | xr.Dataset]:
    items: list[Any] = (
        [] if given is None else list(given) if isinstance(given, list | tuple | Iterator) else [given]
    )
    items = [item.to_dataset() if isinstance(item, xr.DataArray) and item.name else item for item in items]
    if not all(isinstance(item, str | os.PathLike | xr.Dataset) for item in items):
        raise InputError("A grid is a path, an xarray Dataset or a named DataArray; or a list of them.")
    return items


def _known(options: Options) -> Options:
    for name in options.keys() - Options.__annotations__:
        raise TypeError(f"There is no option {name!r}. All grids take {', '.join(Options.__annotations__)}.")
    return options


def _require_extra() -> None:
    if not all(map(find_spec, ("cryptography", "dask", "distributed", "netCDF4", "pyproj", "zarr"))):
        raise InputError(
            "Grids need Dask, netCDF4, Zarr, pyproj and cryptography. Install the extra soilresponse[grid]: "
            'in a clone, pip install ".[grid]"'
        )


def _sources(given: Grids | None) -> list[CubeInput]:
    _require_extra()

    return list_sources(_items(given))


def _paths(*groups: Grids | None) -> tuple[str, ...]:
    return tuple(str(item) for group in groups for item in _items(group) if not isinstance(item, xr.Dataset))


def open_maps(path: PathLike) -> Maps:
    """Open the maps of an earlier grid run. Its inputs are not needed, and values are read as they are used.

    Parameters
    ----------
    path : path
        The run's `out`: a Zarr store or NetCDF file, written by this release or an earlier one.

    Returns
    -------
    Maps
        What the run returned, with `summary`, `table`, `warnings`, ``plot(name)`` and ``html()``.
    """
    _require_extra()

    return Maps(read_maps(Path(path).expanduser()))


@_with_shared_options
def grid_resilience(
    data: Grids,
    out: PathLike | None = None,
    *,
    weather: Grids | None = None,
    event: When = None,
    baseline: When = None,
    end: When = None,
    settling_days: int = 0,
    year_start: int | None = None,
    min_change: float | None = None,
    replaced: Sequence[When] | When = (),
    same_satellite: bool = False,
    check: bool = True,
    **options: Unpack[Options],
) -> Maps:
    """Map whether each pixel's soil stayed stable, recovered or changed after a drought.

    Each pixel is compared with its own past, as `assess_resilience` does for a station. It needs about two
    years of readings before the event and one after it; `changed` needs 2.5 years after it.

    A period is a year (``2018``), a month (``"2018-07"``), a day, or a range of them
    (``"2018-04-15:2018-11-15"``).

    Parameters
    ----------
    {data}
    {weather}
    event : period, optional
        The drought. Unless given: each pixel's worst.
    baseline : period, optional
        What to compare with; it must end before the event. Unless given: all readings before the event.
    end : period, optional
        The last year or day to use. Unless given: the last reading.
    settling_days : int, default 0
        Days to leave out after the first reading, and after each change of satellite.
    year_start : int, optional
        The month, 1 to 12, in which years begin. Unless given: 1, or 7 south of the equator.
    min_change : float, optional
        The least shift that counts, in vol %. Unless given: 5 % of the pixel's mean water content.
    replaced : date or list of dates, optional
        Known changes of satellite or processing. Each pixel is allowed a step on these days.
    same_satellite : bool, default False
        State that there was no other such change. A shift that the whole map shares then counts as the
        soils' own. Otherwise it is put down to the satellite, or makes verdicts inconclusive.
    {options}

    Returns
    -------
    Maps
        `state` is the verdict and `reason` explains it. `drift` is the shift in vol %, positive where the
        soil ends drier than its weather explains. `discovery` marks the alarms that hold over the whole map,
        at a false discovery rate of 5 %. Read `warnings` first.
    """
    soil, forcing = _sources(data), _sources(weather)

    question = question_of(
        event=event, baseline=baseline, end=end, settling_days=settling_days, year_start=year_start
    )
    if min_change is not None and not 0 <= min_change < 100:
        raise InputError(f"--min-change {min_change}: give a shift in vol %, zero or more.")
    listed: Any = replaced if pd.api.types.is_list_like(replaced) else [replaced] if replaced else []
    days = tuple(sorted(parse_span(day, "--replaced").start for day in listed))
    asked: dict[str, Any] = {"min_change": min_change, "replaced": days}
    asked |= {"same_satellite": same_satellite, "check": check}
    periods = {key: value and str(value) for key, value in vars(question).items()}
    run = Run("grid resilience", periods | asked, _paths(data, weather))
    analyse = partial(map_resilience, question=question, **asked)
    return Maps(run_job(analyse, run, soil, forcing, out, event=question.event, **_known(options)))


@_with_shared_options
def grid_suction(
    data: Grids,
    out: PathLike | None = None,
    *,
    weather: Grids | None = None,
    model: PathLike | SuctionModel | None = None,
    machine: Machine | None = None,
    rules: Rules | None = None,
    accept_depth: bool = False,
    check: bool = True,
    **options: Unpack[Options],
) -> Maps:
    """Map each day's suction with its 90 % band, and trafficability.

    No such map has been checked against measurements, and a pixel holds many soils.

    Parameters
    ----------
    {data}
    {weather}
    model : SuctionModel or path, optional
        A fitted model, or its file. Unless given: the bundled one, which answers for any volumetric product.
    machine : Machine, optional
        The machine to clear, as in ``Machine(24, 0.39)``. Unless given: the lightest tracked machine.
    rules : Rules, optional
        Other limits, as in ``Rules(dry_kpa=25)``. Unless given: the Swiss ones.
    accept_depth : bool, default False
        Let a product from outside the rules' depths (30 to 40 cm) clear a pixel. Otherwise it can only
        forbid driving.
    {options}

    Returns
    -------
    Maps
        For each day `suction_kpa`, `low_kpa`, `high_kpa`, `trafficability`, `may_drive` and `obstacle`.
        Over the record `median_kpa`, `median_low_kpa`, `median_high_kpa` and `reason`.
    """
    soil, forcing = _sources(data), _sources(weather)

    method, fitted = (
        (model.method, model.fitted) if isinstance(model, SuctionModel) else load_model(model)[:2]
    )
    rules = rules or Rules()
    if accept_depth:
        rules = replace(rules, accept_depth=True)
    asked = {"method": method, "model": tokenize(fitted.stored()), "check": check}
    asked |= {"machine": machine and asdict(machine), "rules": asdict(rules)}
    analyse = partial(map_suction, model=fitted, machine=machine, rules=rules, check=check)
    run = Run("grid suction", asked, _paths(data, weather))
    return Maps(run_job(analyse, run, soil, forcing, out, **_known(options)))


@_with_shared_options
def grid_auv(
    data: Grids,
    out: PathLike | None = None,
    *,
    stations: Data | None = None,
    variational: bool = False,
    within_km: float = WITHIN_KM,
    check: bool = True,
    seed: int = 0,
    **options: Unpack[Options],
) -> Maps:
    """Describe each pixel's water content dynamics by one number, from 1.9 to 7.0, and by a type.

    The autoencoder learns from up to 500 pixels, from the driest to the wettest. Values compare within one
    run only. A pixel needs water content over at least ten months, and no weather.

    Parameters
    ----------
    {data}
    stations : path, list of paths, pandas.DataFrame or xarray.Dataset, optional
        Station records with `lat` and `lon`, as `read` takes them. Each item of `data` is then one product.
        All are compared with the stations, and the first is mapped. The autoencoder learns from the
        stations and the pixels that hold them.
    variational : bool, default False
        Use a variational autoencoder.
    within_km : float, default 30
        A station is compared with each product's nearest pixel, if that lies within this distance.
    seed : int, default 0
        For the training. The same input and seed give the same values.
    {options}

    Returns
    -------
    Maps
        `auv` and `type`, with `auv_spread`, `mean_theta`, `rmse` and `reason`. With `stations`,
        `comparison` has a row for each station and product.

    References
    ----------
    Aqel et al. (2024), Appendix C, doi:10.5194/gmd-17-6949-2024.
    """
    items = _items(data)
    products = [_sources(item) for item in (items if stations is not None and items else [data])]

    records = None if stations is None else read(stations)
    learning: dict[str, Any] = {"variational": variational, "check": check, "seed": seed}

    def analyse(job: Job) -> xr.Dataset:
        if records is None:
            return map_auv(job, None, **learning)
        sites = to_sites(records)
        pixels, notes = pixels_at(sites, dict(zip(_names(items), products, strict=True)), within_km, job)
        compared = autoencoder_values(to_records(sites + pixels), within_km=within_km, **learning)
        pairs = compared.comparison
        pairs.loc[pairs["pixel"] == "", "reason"] = NO_PIXEL
        maps = map_auv(job, compared.autoencoder, **learning)
        return maps.assign_attrs(comparison=pairs.to_json(orient="table"), comment="\n".join(notes))

    inputs = _paths(data) + tuple(() if records is None else records.attrs.get("inputs", ()))
    run = Run("grid auv", {"variational": variational, "within_km": within_km, "check": check}, inputs, seed)
    more = [source for product in products[1:] for source in product] + ([] if records is None else [records])
    return Maps(run_job(analyse, run, products[0], None, out, more_inputs=more, **_known(options)))


def _names(products: Sequence[PathLike | xr.Dataset]) -> list[str]:
    """Each product by its file, folder or title; numbered where two share a name."""
    names = [
        str(p.attrs.get("title", "product")) if isinstance(p, xr.Dataset) else Path(p).resolve().stem
        for p in products
    ]
    return [f"{name} {n}" if names.count(name) > 1 else name for n, name in enumerate(names, 1)]
