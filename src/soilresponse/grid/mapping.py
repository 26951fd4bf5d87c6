"""Putting the results of all tiles together as CF maps."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import dask.array
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
lazy from pyproj import CRS, Transformer

from soilresponse import __version__
from soilresponse.errors import InputError
from soilresponse.io.cubes.cube import Cube
from soilresponse.io.cubes.geometry import Grid, Tile
from soilresponse.records import Dates, Floats, Site
from soilresponse.report.maps import NO_READING

type Row = dict[str, Any]
type Arrays = dict[str, NDArray[Any]]
type Analysis = Callable[[Iterable[Site]], Arrays]  # "pixel" has the flat indices that rows belong to

NO_FLAG = -1
MOST_IN_LEGEND = 6  # judgement: flags that fit into a long name
DAYS = {"units": "days since 1970-01-01", "calendar": "proleptic_gregorian"}
_EMPTY = {"f": np.nan, "i": NO_FLAG, "M": np.datetime64("NaT", "D"), "O": None}


class Meaning(NamedTuple):
    """What a variable of the maps is. Text with `flags` is stored as CF flags, in this order."""

    long_name: str
    units: str = "1"
    flags: tuple[str, ...] = ()


def by_pixel(row: Callable[[Site], Row], sites: Iterable[Site]) -> Arrays:
    """Each pixel's row of values, as one array for each name. Only p-values need double precision."""
    rows = [{"pixel": int(site.name)} | row(site) for site in sites]
    columns = {name: np.array([one[name] for one in rows]) for name in (rows[0] if rows else ())}
    for name, values in columns.items():
        if values.dtype.kind in "fi" and values.ndim == 1 and name not in ("pixel", "p_value"):
            columns[name] = values.astype(np.float32)
    return columns


@dataclass(frozen=True, eq=False)
class Tiles:
    """The results of an analysis, one file for each tile."""

    cube: Cube
    folder: Path

    def path(self, tile: Tile) -> Path:
        return self.folder / f"{tile[0].start}-{tile[1].start}.npz"

    def __iter__(self) -> Iterator[Mapping[str, NDArray[Any]]]:
        """The results of each tile that has any."""
        for tile in self.cube.tiles:
            with np.load(self.path(tile)) as arrays:
                if "pixel" in arrays:
                    yield arrays

    def maps(self) -> Arrays:
        """Every result that is one value a pixel, on the flat index."""
        maps: Arrays = {}
        for arrays in self:
            pixels = arrays["pixel"]
            for name in list(maps or arrays):  # the first tile shows which are series, so no other's are read
                if name == "pixel" or (values := arrays[name]).ndim > 1:
                    continue
                if values.dtype.kind == "U":  # equal sentences share their memory
                    texts, which = np.unique(values, return_inverse=True)
                    values = texts.astype(object)[which]
                if name not in maps:
                    maps[name] = np.full(self.cube.grid.size, _EMPTY[values.dtype.kind], values.dtype)
                maps[name][pixels] = values
        if not maps:
            raise InputError(
                "No pixel has water content that its product's quality flags and range let through."
            )
        maps["reason"][pd.isna(maps["reason"])] = NO_READING
        return maps

    def series(self, name: str, length: int, empty: np.generic) -> Any:
        """A result along time, on (time, row, column). It stays on disk until it is written."""
        grid = self.cube.grid

        def block(block_info: Any) -> NDArray[Any]:
            _, rows, columns = (slice(*ends) for ends in block_info[None]["array-location"])
            numbers = grid.numbers((rows, columns))
            values = np.full((length, len(numbers)), empty)
            with np.load(self.path((rows, columns))) as arrays:
                if "pixel" in arrays:
                    values[:, np.searchsorted(numbers, arrays["pixel"])] = arrays[name].T
            return values.reshape(block_info[None]["chunk-shape"])

        chunks = dask.array.core.normalize_chunks((length, *self.cube.tile), (length, *grid.shape))
        meta = np.full((0, 0, 0), empty)
        return dask.array.map_blocks(block, chunks=chunks, meta=meta, name=f"{name}-{id(block)}")


def as_dataset(
    grid: Grid,
    arrays: Mapping[str, Any],
    meanings: Mapping[str, Meaning],
    along: xr.Variable | None = None,
    **attrs: Any,
) -> xr.Dataset:
    """Maps on the flat index and series on (`along`, row, column) as a Dataset that follows CF."""
    dims, coords, crs = coordinates(grid)
    shape = grid.shape[: len(dims)]
    dataset = xr.Dataset(coords=coords | ({along.dims[0]: along} if along is not None else {}))
    for name in sorted(arrays, key=lambda name: [*meanings, name].index(name)):
        values, meaning = _variable(arrays[name], meanings.get(name, Meaning(name.replace("_", " "))))
        if values.ndim == 1:
            dataset[name] = (dims, values.reshape(shape), *meaning)
        elif along is not None and len(dims) == 2:
            dataset[name] = ((*along.dims, *dims), values, *meaning)
        elif along is not None:  # CF puts the locations of a list first
            dataset[name] = ((*dims, *along.dims), values[..., 0].T, *meaning)
        dataset[name].attrs |= {"grid_mapping": "crs"} if crs else {}
    if crs:
        dataset["crs"] = xr.Variable((), np.int32(0), crs)
    for coordinate in dataset.coords.values():
        coordinate.encoding["_FillValue"] = None
    source = f"soilresponse {__version__}"
    return dataset.assign_attrs(Conventions="CF-1.10", source=source, history=f"made by {source}", **attrs)


def _variable(values: Any, meaning: Meaning) -> tuple[Any, tuple[dict[str, Any], dict[str, Any]]]:
    """The values as they are stored, their attributes and their encoding."""
    attrs: dict[str, Any] = {"long_name": meaning.long_name}
    if flags := meaning.flags:
        if values.dtype.kind == "O":
            flags += tuple(sorted(set(values) - {None, *flags}))
            values = pd.Index(flags).get_indexer(values).astype(np.int8)
        words = (re.sub(r"[^\w-]+", "_", flag.replace("'", "")) or "none" for flag in flags)
        legend = ", ".join(f"{number} {flag or 'none'}" for number, flag in enumerate(flags))
        if len(flags) <= MOST_IN_LEGEND:  # xarray's plots and a GIS show the long name, but not the flags
            attrs["long_name"] += f" ({legend})"
        attrs |= {"flag_values": np.arange(len(flags), dtype=np.int8), "flag_meanings": " ".join(words)}
        return values, (attrs, {"_FillValue": np.int8(NO_FLAG)})
    if values.dtype.kind == "M":
        return values.astype("datetime64[ns]"), (attrs, DAYS | {"dtype": "float32"})
    if values.dtype.kind == "O":
        return np.where(pd.isna(values), "", values), (attrs, {})
    return values, (attrs | {"units": meaning.units}, {})


def dates_axis(days: Dates) -> xr.Variable:
    """The coordinate `time`."""
    attrs, encoding = {"standard_name": "time", "axis": "T"}, DAYS | {"dtype": "int32", "_FillValue": None}
    return xr.Variable("time", days.astype("datetime64[ns]"), attrs, encoding)


GEOGRAPHIC, EASE = 4326, 6933  # EPSG codes of WGS 84, and of EASE-Grid 2.0, on which SMAP and SMOS lie
EVEN = 0.02  # judgement, in cells: how far positions may lie from even spacing
_LAT = {"standard_name": "latitude", "units": "degrees_north"}
_LON = {"standard_name": "longitude", "units": "degrees_east"}
_Y = {"standard_name": "projection_y_coordinate", "units": "m", "axis": "Y"}
_X = {"standard_name": "projection_x_coordinate", "units": "m", "axis": "X"}


def ease_metres(lat: Floats, lon: Floats) -> tuple[Floats, Floats]:
    """y and x in EASE-Grid 2.0 (EPSG:6933).

    >>> np.round(ease_metres(np.array([85.0445664]), np.array([180.0]))).ravel().tolist()  # the grid's corner
    [7314541.0, 17367530.0]
    """
    project = Transformer.from_crs(GEOGRAPHIC, EASE, always_xy=True, force_over=True).transform
    return project(np.zeros_like(lat), lat)[1], project(lon, np.zeros_like(lon))[0]


def _grid_mapping(epsg: int) -> dict[str, Any]:

    return CRS.from_epsg(epsg).to_cf(wkt_version="WKT1_GDAL")


def _even(axis: Floats, tolerance: float = EVEN) -> Floats | None:
    """The axis with exactly even steps, if it nearly has them."""
    even = np.linspace(axis[0], axis[-1], len(axis))
    return even if len(axis) > 1 and abs(axis - even).max() <= tolerance * abs(even[1] - even[0]) else None


def coordinates(grid: Grid) -> tuple[tuple[str, ...], dict[Any, Any], Mapping[str, Any]]:
    """The dimensions, coordinates and grid mapping. A GIS needs even steps, so EASE grids get metres."""
    dims = grid.dims or ("location",)
    if grid.has_axes and np.isfinite(grid.lat).all() and np.isfinite(grid.lon).all():
        lat, lon = grid.lat[:, 0], grid.lon[0]
        y, x = map(_even, ease_metres(lat, lon)) if _even(lat, EVEN / 20) is None else (None, None)
        if y is None or x is None:
            north, east = dims if not grid.labels and dims[0].startswith("lat") else ("lat", "lon")
            return (
                (north, east),
                {north: (north, lat, _LAT), east: (east, lon, _LON)},
                _grid_mapping(GEOGRAPHIC),
            )
        axes = {"lat": ("y", lat, _LAT), "lon": ("x", lon, _LON), "y": ("y", y, _Y), "x": ("x", x, _X)}
        return ("y", "x"), axes, _grid_mapping(EASE)
    lat, lon = (values.reshape(grid.shape[: len(dims)]) for values in np.broadcast_arrays(grid.lat, grid.lon))
    places = {"lat": (dims, lat, _LAT), "lon": (dims, lon, _LON)} if grid.placed else {}
    return dims, {**grid.labels, **places}, grid.mapping
