"""NetCDF time series of stations as tables: a row for each station and time, a column for each depth.

The layouts are those of the CF conventions, chapter 9: one station, an array of stations, and ragged lists.
"""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from soilresponse.errors import InputError
from soilresponse.io import cf, limits
from soilresponse.io.files import File
from soilresponse.io.notes import NotRecords, OtherContent
from soilresponse.io.roles import FACTS
from soilresponse.io.tables import RawTable
from soilresponse.io.vocabulary import SOIL, find_depth, plain, understand

Variables = dict[str, xr.Variable]
GRID_AXES = r"[xy]|r?lat|r?lon|latitude|longitude|easting|northing"
STATION_AXES = r"(?:n_?|num_)?(?:station|site|location|timeseries|point|plot|id)s?(?:_?(?:id|name))?"
_TIME_UNITS = r"\w+ since \d+-\d+-\d+(?:[ T]\d+:\d+(?::[\d.]+)?)?"  # without a zone: the file's own clock


@dataclass
class _Column:
    heading: str
    meaning: str  # as a heading that the vocabulary understands
    unit: str
    values: xr.Variable


def netcdf_tables(file: File) -> list[RawTable]:
    """One table for each axis of time."""
    try:
        import netCDF4
    except ImportError as error:
        cause = 'is NetCDF, which needs a library: pip install "soilresponse[netcdf]"'
        raise NotRecords(file.path, cause) from error
    packed = None if file.path == file.on_disk else file.load()  # a cube on disk is never loaded
    try:
        with netCDF4.Dataset(str(file.path), memory=packed) as dataset, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of attributes that do not fit their variable
            _require_stations(file, dataset.variables)
            variables = {name: _values(variable) for name, variable in dataset.variables.items()}
            times = _times(variables)
            tables = [_table(file, variables, time, time if len(times) > 1 else "") for time in times]
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, OverflowError, KeyError, TypeError, IndexError) as error:
        raise InputError(f"{file.path} is not readable as NetCDF of stations ({error}).") from error
    if not tables:
        raise NotRecords(file.path, "has no axis of time, with units such as 'days since 2020-01-01'")
    return tables


def _require_stations(file: File, stored: dict[str, Any]) -> None:
    """Refuse a cube, or too many values, before any is read."""
    places = [v for name, v in stored.items() if cf.place_role(name, v.__dict__) in ("lat", "lon")]
    placed = {dim for variable in places for dim in variable.dimensions}
    for variable in stored.values():
        sizes = dict(zip(variable.dimensions, variable.shape, strict=True))
        axes = [dim for dim in sizes if re.fullmatch(GRID_AXES, dim, re.I) or dim in placed]
        axes = [dim for dim in axes if not re.search("time|obs", dim, re.I)]
        if len(axes) > 1 and prod(sizes[dim] for dim in axes) > 1:
            advice = "Give it to `soilresponse grid`, or cut out one cell."
            raise OtherContent(file.path, "is a gridded cube, not a series of stations", advice)
    cells = sum(prod(variable.shape) for variable in stored.values())
    limits.require_cells(file.path, cells, file.size, "Save it without compression, or in parts.")


def _values(stored: Any) -> xr.Variable:
    """Text, or unpacked numbers with NaN for fill values and for those outside the valid range."""
    stored.set_auto_chartostring(False)
    values, dims = np.asanyarray(stored[...]), stored.dimensions
    if values.dtype.kind in "fiu":
        return xr.Variable(dims, np.ma.filled(values.astype(float), np.nan), stored.__dict__)
    if values.dtype == "S1" and dims:
        words = np.ascontiguousarray(np.ma.filled(values, b"")).view(f"S{values.shape[-1]}")[..., 0]
        return xr.Variable(dims[:-1], np.char.decode(words, errors="replace"), stored.__dict__)
    return xr.Variable(dims, np.asarray(values).astype(str), stored.__dict__)


def _times(variables: Variables) -> list[str]:
    """The name of the coordinate of each axis of time."""
    bounds = {cf.text(variable.attrs, "bounds") for variable in variables.values()}
    found = [
        (name not in v.dims, "valid" not in name, cf.text(v.attrs, "standard_name") != "time", name)
        for name, v in variables.items()
        if v.dims and name not in bounds and re.match(_TIME_UNITS, cf.text(v.attrs, "units"))
    ]
    return list({variables[name].dims[-1]: name for *_, name in sorted(found, reverse=True)}.values())


def _stamps(variables: Variables, name: str) -> xr.Variable:
    """The middle of each interval, where bounds give it: that lies in the right day whatever the stamp."""
    time = variables[name]
    bounds = variables.get(cf.text(time.attrs, "bounds"))
    numbers = time.to_numpy() if bounds is None else bounds.to_numpy().mean(axis=-1)
    units = re.findall(_TIME_UNITS, time.attrs["units"])[0]
    coding = {"units": units, "calendar": cf.text(time.attrs, "calendar") or "standard"}
    stamps = xr.decode_cf(xr.Dataset({"stamps": ("row", numbers.ravel(), coding)}))["stamps"].to_numpy()
    stamps = (
        pd.DatetimeIndex(stamps).round("s").to_numpy() if stamps.dtype.kind == "M" else stamps.astype(str)
    )
    return xr.Variable(time.dims, stamps.reshape(time.shape))


def _stations(variables: Variables, time_dim: str, stem: str) -> Variables:
    """The stations' names, under the name of their variable. Empty if the only station has none."""
    ids = [
        name
        for name, v in variables.items()
        if cf.text(v.attrs, "cf_role") == "timeseries_id" or re.fullmatch(STATION_AXES, name, re.I)
    ]
    # A name goes before a number, and `site` before `station`, which then groups the sites.
    ids.sort(
        key=lambda name: ("cf_role" not in variables[name].attrs, variables[name].dtype.kind == "f", name)
    )
    if ids:
        return {ids[0]: variables[ids[0]]}
    for name, variable in variables.items():
        for dim, size in variable.sizes.items():
            of_stations = (
                re.fullmatch(STATION_AXES, str(dim), re.I) or cf.place_role(name, variable.attrs) == "lat"
            )
            if of_stations and dim != time_dim and size > 1:
                return {"station": xr.Variable([dim], [f"{stem}_{number + 1}" for number in range(size)])}
    return {}


def _unragged(variables: Variables, row_dim: str) -> Variables:
    """In a ragged list, each row gets what is known of its station."""
    for name, index in variables.items():
        if index.attrs.get("sample_dimension") == row_dim:
            counts = np.nan_to_num(index.to_numpy()).astype(int)
            if counts.sum() != max(v.sizes.get(row_dim, 0) for v in variables.values()):
                raise ValueError(f"the counts in {name} do not add up to the length of {row_dim}")
            dim, owners = index.dims[0], np.repeat(np.arange(index.size), counts)
        elif "instance_dimension" in index.attrs and index.dims == (row_dim,):
            dim, owners = index.attrs["instance_dimension"], index.to_numpy().astype(int)
        else:
            continue
        rows = {dim: xr.Variable(row_dim, owners)}
        return {key: v.isel(rows, missing_dims="ignore") for key, v in variables.items() if key != name}
    return variables


def _table(file: File, variables: Variables, time: str, sheet: str) -> RawTable:
    time_dim = str(variables[time].dims[-1])
    stations = _stations(variables, time_dim, file.path.stem)
    variables = _unragged(variables | stations, time_dim)
    keys = [_Column(name, "site" if name == "site" else "station", "", variables[name]) for name in stations]
    keys.append(_Column(time, "date", "", _stamps(variables, time)))
    rows = {dim: size for key in keys for dim, size in key.values.sizes.items()}
    spent = {time, *stations, *(cf.text(variable.attrs, "bounds") for variable in variables.values())}
    others = {name: v for name, v in variables.items() if name not in spent}
    timed = [name for name, v in others.items() if time_dim in v.dims and not _is_coordinate(name, v)]
    width = sum(prod(n for dim, n in others[name].sizes.items() if dim not in rows) for name in timed)
    limits.require_columns(file.path, width)
    facts = [column for name in others if name not in timed for column in _fact(name, others[name], rows)]
    readings = [column for name in timed for column in _readings(name, variables, rows)]
    columns = [*keys, *facts, *_told_apart(readings)]
    cells = len(columns) * prod(rows.values())
    limits.require_cells(file.path, cells, file.size, "Save it without compression, or in parts.")
    return RawTable(
        str(file.path),
        [column.heading for column in columns],
        [pa.array(column.values.set_dims(rows).to_numpy().ravel(), from_pandas=True) for column in columns],
        below=[[column.unit for column in columns]],
        sheet=sheet,
        described={column.heading: column.meaning for column in columns},
    )


def _is_coordinate(name: str, variable: xr.Variable) -> bool:
    return bool(cf.place_role(name, variable.attrs)) or cf.is_depth(name, variable.attrs)


def _fact(name: str, variable: xr.Variable, rows: dict[Any, int]) -> Iterator[_Column]:
    """A variable that describes stations: a position, a depth, a soil property or a label."""
    values = variable.squeeze([dim for dim, size in variable.sizes.items() if size == 1])
    unit = cf.text(variable.attrs, "units")
    if not set(values.dims) <= set(rows):
        return
    if role := cf.place_role(name, variable.attrs):
        yield _Column(name, role, "", values)
    elif not cf.is_vertical(name, variable.attrs):
        yield _Column(name, name if understand(name).variable in FACTS else "", unit, values)
    elif cf.is_depth(name, variable.attrs) and np.unique(values).size > 1:
        yield _Column(name, f"depth {unit}", unit, abs(values))


def _readings(name: str, variables: Variables, rows: dict[Any, int]) -> Iterator[_Column]:
    """A column for each depth, or for each step along any other axis that is not one of the rows."""
    variable = variables[name]
    words = cf.quantity(name, variable.attrs)
    axes = {dim: size for dim, size in variable.sizes.items() if dim not in rows}
    listed = cf.text(variable.attrs, "coordinates").split()
    vertical = {
        key: z
        for key, z in variables.items()
        if key != name and z.dtype.kind == "f" and cf.is_vertical(key, z.attrs)
        if key in listed or (set(z.dims) <= set(variable.dims) and (z.dims or key == "depth"))
    }
    for steps in np.ndindex(*axes.values()):
        at = dict(zip(axes, steps, strict=True))
        level, named = "", {dim for dim in axes if axes[dim] == 1}
        for key, z in vertical.items():
            values = np.unique(z.isel(at, missing_dims="ignore"))
            if values.size == 1 and (found := cf.level(words, key, z.attrs, values[0])):
                level, named = found, named | set(z.dims)
        labels = [
            f"{dim} {_label(variables, str(dim), step)}" for dim, step in at.items() if dim not in named
        ]
        heading = " ".join(filter(None, (name, *labels, level if prod(axes.values()) > 1 else "")))
        meaning = words and _with_level(words, level, f"{name} {cf.text(variable.attrs, 'long_name')}")
        yield _Column(heading, meaning, cf.unit(words, variable.attrs), variable.isel(at))


def _label(variables: Variables, dim: str, step: int) -> str:
    return str(variables[dim].to_numpy()[step]).removesuffix(".0") if dim in variables else str(step + 1)


def _with_level(words: str, level: str, names: str) -> str:
    """Without a vertical coordinate, the names may state the depth or height."""
    stated, words = find_depth(plain(names))[0], find_depth(plain(words))[1]
    in_soil = understand(words).variable in (*SOIL, "temperature")
    level = level or ("" if np.isnan(stated) else f"{stated:g} cm" if in_soil else f"{stated / 100:g} m")
    return f"{words} at {level}" if level else words


def _told_apart(columns: list[_Column]) -> list[_Column]:
    """Columns of one quantity and depth take their headings as the labels of their sensors."""
    meanings = [understand(column.meaning, column.unit) for column in columns]
    counts = Counter((meaning.variable, str(meaning.depth_cm)) for meaning in meanings)
    for column, meaning in zip(columns, meanings, strict=True):
        twin = counts[meaning.variable, str(meaning.depth_cm)] > 1
        if meaning.variable in SOIL or (meaning.variable and twin):
            column.meaning += f"¦{find_depth(plain(column.heading))[1] if twin else ''}"
    return columns
