"""Finding NetCDF, HDF5 and Zarr inputs, opening them, and listing what each holds."""

import os
import re
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pandas as pd
import xarray as xr

from soilresponse.errors import InputError
from soilresponse.io.cubes.geometry import Grid
from soilresponse.io.cubes.products import Field, recognise, unit_of
from soilresponse.io.ownership import RUN_FILE, Record
from soilresponse.records import Dates
from soilresponse.variables import Unit

type CubeInput = Path | xr.Dataset

SUFFIXES = (".nc", ".nc4", ".h5", ".hdf5", ".he5")
RESULT_MARK = "soilresponse_store_version"  # the attribute by which our own maps are known
UNFINISHED, STATE_FILE = ".unfinished", "unfinished.json"  # a run's work folder, and the file that marks it
DATE_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?:T?([01]\d|2[0-3])([0-5]\d))?")
_NETCDF = threading.RLock()  # the netCDF library must not run in two threads of a worker at once


@dataclass(frozen=True, eq=False)
class Piece:
    """One variable in one file."""

    source: CubeInput
    group: str | None
    field: Field
    unit: Unit
    dims: tuple[str, ...]
    time_dim: str  # empty for a single image
    stamps: Dates  # of a ragged list, only the first and the last
    chunks: tuple[int, ...]  # as stored: time steps, rows, columns
    double: bool  # whether float32 would lose digits
    ragged: str = ""  # the variable that gives each value's location
    first_cell: int = 0  # where its locations start, when several files share a list between them

    @property
    def file(self) -> str:
        return name_of(self.source)


def name_of(source: CubeInput) -> str:
    return str(source) if isinstance(source, Path) else "the Dataset"


def is_zarr(path: Path) -> bool:
    return (path / "zarr.json").is_file() or (path / ".zgroup").is_file()


def list_sources(given: Sequence[str | os.PathLike[str] | xr.Dataset]) -> list[CubeInput]:
    """Each file, store or Dataset once. Folders are searched to any depth."""
    sources: dict[object, CubeInput] = {}
    for item in given:
        if isinstance(item, xr.Dataset):
            sources[id(item)] = item
            continue
        path = Path(item).expanduser().resolve()
        if not path.exists():
            raise InputError(f"{item} does not exist.")
        found = list(_within(path)) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{item} holds no Zarr store and no file ending in {', '.join(SUFFIXES)}.")
        sources |= {file: file for file in found}
    return list(sources.values())


def _within(folder: Path) -> Iterator[Path]:
    """The files and stores below a folder. Our maps may lie among their inputs, and hide only themselves."""
    if is_zarr(folder) and not record_of(folder).proves(folder / ".zattrs"):
        yield folder
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or (path.suffix == UNFINISHED and (path / STATE_FILE).exists()):
            continue
        if path.is_dir():
            yield from _within(path)
        elif path.suffix.lower() in SUFFIXES and not record_of(path).proves(path):
            yield path


def record_of(store: Path) -> Record:
    """What a run wrote in or beside these maps."""
    return Record(companion(store, RUN_FILE))


def companion(store: Path, name: str) -> Path:
    """Where a report or table goes: into a Zarr store, and beside a NetCDF file."""
    return store.with_suffix(f".{name}") if store.suffix.lower() in SUFFIXES else store / name


@contextmanager
def opened(source: CubeInput, group: str | None = None) -> Iterator[xr.Dataset]:
    """The source with fill codes and packing undone, but its times still as numbers."""
    options: dict[str, Any] = {"decode_times": False, "decode_timedelta": False, "cache": False}
    with _blaming(source), warnings.catch_warnings():
        warnings.simplefilter("ignore", xr.SerializationWarning)
        if isinstance(source, xr.Dataset):
            yield xr.decode_cf(source, decode_times=False, decode_timedelta=False)
        elif source.is_dir():
            warnings.filterwarnings("ignore", "Failed to open Zarr store with consolidated|Object at")
            yield xr.open_dataset(source, engine="zarr", create_default_indexes=False, **options)
        else:
            with _NETCDF, xr.open_dataset(source, engine="netcdf4", group=group, **options) as dataset:
                yield dataset


@contextmanager
def _blaming(source: CubeInput) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if str(error).startswith(name_of(source)):
            raise
        raise InputError(f"{name_of(source)}: {error}") from None
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{name_of(source)} cannot be read as NetCDF, HDF5 or Zarr ({error}). Replace or remove it."
        ) from error


def _groups(source: CubeInput) -> list[str]:
    """The HDF5 groups that hold variables, as those of SMAP do."""
    if isinstance(source, xr.Dataset) or source.is_dir():
        return []
    with _blaming(source), _NETCDF, netCDF4.Dataset(source) as file:
        return sorted(name for name, group in file.groups.items() if group.variables)


def scan(chosen: Mapping[str, str | None], source: CubeInput) -> list[tuple[Piece, Grid]]:
    """What a source holds for each role in `chosen`, which may also name the variable to take."""
    variables: dict[str, Mapping[str, Any]] = {}
    homes: dict[str, str | None] = {}
    for group in (*reversed(_groups(source)), None):  # the first group's name wins over SMAP's polar copy
        with opened(source, group) as dataset:
            if RESULT_MARK in dataset.attrs:
                return []
            variables |= {str(name): values.attrs for name, values in dataset.data_vars.items()}
            homes |= dict.fromkeys(map(str, dataset.data_vars), group)
    fields, found = recognise(variables, chosen).values(), []
    for group in dict.fromkeys(homes[field.name] for field in fields):
        with opened(source) as root, opened(source, group) as own:
            dataset = own if group is None else root.assign(own.variables)
            found += [_describe(source, group, dataset, f) for f in fields if homes[f.name] == group]
    return found


def _describe(source: CubeInput, group: str | None, dataset: xr.Dataset, field: Field) -> tuple[Piece, Grid]:
    values = dataset[field.name]
    if not values.size:
        raise InputError(f"{field.name} is empty.")
    time_dim = next((str(dim) for dim in values.dims if _time_of(dataset, dim) is not None), "")
    stamps = stamps_of(dataset, time_dim) if time_dim else _image_stamp(source, dataset)
    dims = tuple(str(dim) for dim in values.dims if dim != time_dim)
    if len(dims) > 2:
        dims = tuple(dim for dim in dims if values.sizes[dim] > 1 or re.match("lat|lon|[xy]$", dim))
    ragged, places = _ragged(dataset, time_dim) if time_dim and not dims else ("", dims)
    if ragged:
        stamps = np.sort(stamps[~np.isnat(stamps)])[[0, -1]]
    elif not time_dim and (len(dims) != 2 or "time" in " ".join(dims).lower()):
        raise InputError(
            f"{field.name} is neither an image nor a series with dates. Swaths must be gridded first."
        )
    grid = Grid.of(dataset, places, values.attrs.get("grid_mapping", values.encoding.get("grid_mapping", "")))
    stored = values.encoding.get("preferred_chunks") or {
        time_dim: len(stamps) * (values.dims[-1] == time_dim)
    }
    chunks = tuple(max(int(np.max(stored.get(dim, 1))), 1) for dim in (time_dim, *grid.dims, None, None)[:3])
    unit = unit_of(field, str(values.attrs.get("units", "")))
    double = values.encoding.get("dtype", values.dtype) == np.float64
    return Piece(source, group, field, unit, grid.dims, time_dim, stamps, chunks, double, ragged), grid


def _time_of(dataset: xr.Dataset, dim: object) -> xr.Variable | None:
    for name in (dim, "time", "valid_time"):
        time = dataset.variables.get(name)
        if time is not None and time.dims == (dim,) and _is_time(time):
            return time
    return None


def _is_time(values: xr.Variable) -> bool:
    if values.dtype.kind == "O":
        return hasattr(values.values.flat[0], "calendar")
    return values.dtype.kind == "M" or " since " in str(values.attrs.get("units"))


def _decoded(time: xr.Variable) -> Dates:
    dates = xr.decode_cf(xr.Dataset({"stamps": time.to_base_variable()}))["stamps"].values.ravel()
    if dates.dtype.kind != "M":
        raise InputError(f"Its calendar is {dates[0].calendar}. Convert it to the standard one.")
    return pd.DatetimeIndex(dates).round("s").to_numpy().astype("datetime64[s]")


def stamps_of(dataset: xr.Dataset, dim: str) -> Dates:
    """The time of each step; the middle of its bounds, where the file gives them."""
    time = _time_of(dataset, dim)
    assert time is not None
    bounds = dataset.variables.get(time.attrs.get("bounds", time.encoding.get("bounds")))
    if bounds is None or bounds.shape != (time.size, 2):
        return _decoded(time)
    start, end = _decoded(xr.Variable(bounds.dims, bounds.values, time.attrs)).reshape(-1, 2).T
    return start + (end - start) // 2


def _image_stamp(source: CubeInput, dataset: xr.Dataset) -> Dates:
    for name in ("time", "valid_time"):
        if name in dataset.variables and dataset[name].size == 1 and _is_time(dataset.variables[name]):
            # SMAP L4 counts from an epoch that lies 64 s before a full hour.
            return pd.DatetimeIndex(_decoded(dataset.variables[name])).round("5min").to_numpy("datetime64[s]")
    name = source.name if isinstance(source, Path) else ""
    for found in DATE_IN_NAME.finditer(name):
        with suppress(ValueError):  # other digits, such as an orbit's
            return np.array(["{}-{}-{}T{}:{}".format(*found.groups("00"))], "datetime64[s]")
    raise InputError("It has no time coordinate, and no date such as 20180615 in its name.")


def _ragged(dataset: xr.Dataset, time_dim: str) -> tuple[str, tuple[str, ...]]:
    """CF's two kinds of ragged list: a location for each value, or a count of values for each location."""
    for name, values in dataset.variables.items():
        if values.dims == (time_dim,) and "instance_dimension" in values.attrs:
            return str(name), (values.attrs["instance_dimension"],)
        if values.attrs.get("sample_dimension") == time_dim:
            return str(name), (str(values.dims[0]),)
    return "", ()
