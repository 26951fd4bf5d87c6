"""Resilience, suction and autoencoder values over satellite grids. Needs the extra `grid`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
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
from soilresponse.io.output import Run
from soilresponse.periods import parse_span
from soilresponse.published.autoencoder import WITHIN_KM
from soilresponse.records import to_records, to_sites
from soilresponse.report import maps as pages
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
    """What all three functions take; docs/grids.md explains each."""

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


@dataclass(frozen=True, repr=False, eq=False)
class Maps:
    """`maps` is the Dataset as stored, with states as numbers. `result["state"]` has them in words."""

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
        """One variable's map, of the last day or year unless chosen as in `plot("bias", year=2019)`."""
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
            "Grids need Dask, netCDF4, Zarr, pyproj and cryptography. Install the extra: soilresponse[grid]"
        )


def _sources(given: Grids | None) -> list[CubeInput]:
    _require_extra()

    return list_sources(_items(given))


def _paths(*groups: Grids | None) -> tuple[str, ...]:
    return tuple(str(item) for group in groups for item in _items(group) if not isinstance(item, xr.Dataset))


def open_maps(path: PathLike) -> Maps:
    """The result of an earlier grid run, from its Zarr store or .nc file. Values are read as needed."""
    _require_extra()

    return Maps(read_maps(Path(path).expanduser()))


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
    """Each pixel's verdict, as `assess_resilience` gives it for a station, in a Zarr store or .nc file.

    data, weather: paths, Datasets or named DataArrays. `data` may hold the weather too.
    out: NAME.zarr or NAME.nc; repeat an interrupted call to resume. Without it, maps stay in memory.
    event, baseline: a year, or a range such as "2018-04-15:2018-11-15".
    replaced: the dates of known changes of satellite.
    same_satellite: there is no other change, so any shift of the whole map is the soils' own.
    options: `variables={"theta": "its name"}`, `accumulation`, `depth_cm`, `clay_pct`, `workers`,
        `scheduler`, `chunk`, `overwrite`, `report` and `progress`.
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


def grid_suction(
    data: Grids,
    out: PathLike | None = None,
    *,
    weather: Grids | None = None,
    model: PathLike | SuctionModel | None = None,
    machine: Machine | None = None,
    rules: Rules | None = None,
    check: bool = True,
    **options: Unpack[Options],
) -> Maps:
    """Each pixel's daily suction with its band, and trafficability.

    `model` is a fitted `SuctionModel` or its file. The bundled one, for 20 cm, declines satellite pixels.
    The other arguments are those of `grid_resilience` and `SuctionModel.predict`.
    """
    soil, forcing = _sources(data), _sources(weather)

    method, fitted = (
        (model.method, model.fitted) if isinstance(model, SuctionModel) else load_model(model)[:2]
    )
    rules = rules or Rules()
    asked = {"method": method, "model": tokenize(fitted.stored()), "check": check}
    asked |= {"machine": machine and asdict(machine), "rules": asdict(rules)}
    analyse = partial(map_suction, model=fitted, machine=machine, rules=rules, check=check)
    run = Run("grid suction", asked, _paths(data, weather))
    return Maps(run_job(analyse, run, soil, forcing, out, **_known(options)))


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
    """Each pixel's autoencoder value and type.

    With `stations`, each item of `data` is one product. The first is mapped, and all are compared with the
    stations, by an autoencoder that learns from the stations and the pixels that hold them. The other
    arguments are those of `grid_resilience` and `autoencoder_values`.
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
