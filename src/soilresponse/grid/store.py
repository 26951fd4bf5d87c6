"""The maps on disk. A run works in a folder beside them, and moves them into place when they are whole."""

import hashlib
import io
import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

import dask
import numpy as np
import xarray as xr
from dask.base import tokenize
from filelock import FileLock, Timeout

from soilresponse import __version__
from soilresponse.errors import InputError
from soilresponse.io.cubes.files import (
    RESULT_MARK,
    STATE_FILE,
    SUFFIXES,
    UNFINISHED,
    CubeInput,
    companion,
    is_zarr,
    record_of,
)
from soilresponse.io.output import Content, Run, write_file
from soilresponse.io.ownership import FINDER_FILE, RUN_FILE, Record, checksum, refuse

FORMAT_VERSION = 1
IDENTITY = "soilresponse_identity"  # the attribute that says which inputs and options gave the maps
REPORT_FILE, COMPARISON_FILE = "report.html", "comparison.csv"
COMPANIONS = (RUN_FILE, REPORT_FILE, COMPARISON_FILE)
WORK_NAMES = re.compile(r"\.lock|\.unfinished-.*|\.DS_Store|unfinished\.json|[0-9a-f]{16}")
OTHER_FORMATS = (".tif", ".tiff", ".csv", ".png", ".html", ".gpkg")


def read_maps(path: str | Path) -> xr.Dataset:
    """Finished maps, read as they are needed."""
    path = Path(path)
    try:
        maps = xr.open_dataset(path, engine="zarr" if is_zarr(path) else "netcdf4", decode_timedelta=False)
    except (OSError, ValueError) as error:
        if _work_folder(path).exists() and not path.exists():
            raise InputError(f"{path} is unfinished. The command that began it will resume it.") from None
        raise InputError(f"{path} holds no maps of soilresponse.") from error
    version = maps.attrs.get(RESULT_MARK)
    if version is None or version > FORMAT_VERSION:
        maps.close()
        newer = f"{path} was written by a newer soilresponse. Upgrade to open it."
        raise InputError(newer if version else f"{path} holds no maps of soilresponse.")
    for values in maps.data_vars.values():
        values.attrs.pop("_CRS", None)  # GDAL's note of the projection in Zarr, which NetCDF could not hold
    return maps


def fingerprint(sources: Sequence[CubeInput]) -> str:
    """Changes when any input does. Files count by name, size and date, since they may hold terabytes."""
    digest = hashlib.sha256()
    for source in sources:
        if isinstance(source, xr.Dataset):
            digest.update(str(tokenize(source)).encode())
            continue
        for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
            if file.is_file():
                digest.update(repr((file.name, file.stat().st_size, file.stat().st_mtime_ns)).encode())
    return digest.hexdigest()


def _work_folder(out: Path) -> Path:
    return out.with_name(out.name + UNFINISHED)


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write a part of the work, whole or not at all."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    write_file(path, buffer.getvalue())


class Store:
    """One run's claim on `out`. It refuses whatever other inputs or options have left there."""

    def __init__(self, out: Path, run: Run, inputs_fingerprint: str, *, overwrite: bool = False) -> None:
        self.out, self.run, self.overwrite = out, run, overwrite
        facts = {"format": FORMAT_VERSION, "version": __version__, "command": run.command, "seed": run.seed}
        self.identity = json.dumps({**facts, **run.options, "inputs": inputs_fingerprint}, default=str)
        self.work = _work_folder(out)
        # A task of an abandoned run that a cluster is still working on cannot write into this folder.
        self.folder = self.work / hashlib.sha256(self.identity.encode()).hexdigest()[:16]
        self.finished = False

    @contextmanager
    def claimed(self) -> Iterator[Self]:
        """Locked against other runs. The work folder stays afterwards only if a run can resume from it."""
        try:
            if self.out.suffix.lower() in OTHER_FORMATS or Path.cwd().is_relative_to(self.out):
                raise InputError(
                    f"{self.out} cannot be the maps. Choose another --out: NAME.zarr or NAME.nc."
                )
            refuse(path for path in self.work.glob("*") if not WORK_NAMES.fullmatch(path.name))
            self.work.mkdir(parents=True, exist_ok=True)
            with FileLock(self.work / ".lock", timeout=0):
                try:
                    self._begin()
                    yield self
                finally:
                    if self.finished or not self._has_results():
                        shutil.rmtree(self.work, ignore_errors=True)
        except Timeout:
            raise InputError(
                f"Another run is writing {self.out}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.out}: {error.strerror or error}. "
                "Make room and resume, or choose another --out."
            ) from error

    def _begin(self) -> None:
        state = self.work / STATE_FILE
        if state.exists() and not self.folder.exists():
            if self._has_results() and not self.overwrite:
                raise self._refusal(f"{self.work} holds an unfinished run", state.read_text(encoding="utf-8"))
            for stale in (path for path in self.work.iterdir() if path.is_dir()):
                shutil.rmtree(stale)
        earlier = self._earlier()
        self.finished = earlier == self.identity and not self.overwrite
        if earlier and not self.finished and not self.overwrite:
            raise self._refusal(f"{self.out} holds maps", earlier)
        write_file(state, self.identity)
        self.folder.mkdir(exist_ok=True)

    def _earlier(self) -> str:
        """The identity of the maps at `out`, if any. Refuses to go on where anything else would be lost."""
        record = record_of(self.out)
        has_maps = self.out.exists() and self._is_listed(record)
        if self.overwrite or not has_maps:
            self._require_own(record)
        if not has_maps:
            return ""
        try:
            with read_maps(self.out) as maps:
                identity = str(maps.attrs[IDENTITY])
        except InputError as error:
            raise InputError(f"{error} Choose another --out.") from None
        lost = {path for path in record.outputs if not path.exists()} - {companion(self.out, REPORT_FILE)}
        if lost and not self.overwrite:
            raise InputError(f"{min(lost)} is missing. Choose another --out, or give --overwrite.")
        return identity

    def _is_listed(self, record: Record) -> bool:
        """Whether the record is about these maps, and not another run's in the same place."""
        return bool(record.outputs & {self.out, self.out / ".zgroup"})

    def _require_own(self, record: Record) -> None:
        """Stop unless all that new maps would replace is as an earlier run wrote it."""
        paths = {companion(self.out, name) for name in COMPANIONS}
        paths |= set(self.out.iterdir()) if self.out.is_dir() else {self.out}
        paths = {path for path in paths if path.exists() and path.name != FINDER_FILE}
        if not self._is_listed(record):
            refuse(paths)
        record.require_own(paths, self.run.inputs, {})

    def _refusal(self, what: str, earlier: str) -> InputError:
        ours, theirs = json.loads(self.identity), {}
        with suppress(ValueError):
            theirs = json.loads(earlier)
        changed = [key for key in ours if theirs.get(key) != ours[key]]
        details = ", ".join(key if key == "inputs" else f"{key} {theirs.get(key)}" for key in changed[:4])
        return InputError(
            f"{what} with other inputs or options ({details}). Choose another --out, or give --overwrite."
        )

    def _has_results(self) -> bool:
        return any(self.work.rglob("*.npz")) or any(self.work.rglob("*.done"))

    def publish(self, maps: xr.Dataset, files: Mapping[str, Content]) -> None:
        """Write the maps with their report and tables, and only then give them their name."""
        maps = maps.assign_attrs({RESULT_MARK: np.int32(FORMAT_VERSION), IDENTITY: self.identity})
        fresh = self._fresh()
        with dask.config.set(scheduler="synchronous"):  # one tile at a time
            _write(maps, fresh)
        for name, content in files.items():
            write_file(companion(fresh, name), content)
        single = fresh.is_file()
        checksums = {path.name: checksum(path) for path in (fresh.parent if single else fresh).iterdir()}
        write_file(companion(fresh, RUN_FILE), self.run.as_json(checksums))
        record = record_of(self.out)
        self._require_own(record)  # the run may have taken hours
        with record.replacing(checksums, fresh.parent) if single else nullcontext():
            if self.out.exists():
                self.out.replace(fresh.parent / ".replaced")
            for name in COMPANIONS if single else ():
                companion(self.out, name).unlink(missing_ok=True)
                if companion(fresh, name).exists():
                    companion(fresh, name).replace(companion(self.out, name))
            fresh.replace(self.out)
        self.finished = True

    def add_report(self, page: str) -> None:
        """Give finished maps the report that they lack."""
        record, stage, report = record_of(self.out), self._fresh().parent, companion(self.out, REPORT_FILE)
        record.require_own({record.path, *record.outputs}, self.run.inputs, {})
        write_file(stage / report.name, page)
        paths = (*record.outputs - {report}, stage / report.name)
        checksums = {path.name: checksum(path) for path in paths}
        write_file(stage / record.path.name, self.run.as_json(checksums))
        for path in (record.path, report):  # a listed report may be missing, but no report may be unlisted
            (stage / path.name).replace(path)

    def _fresh(self) -> Path:
        """A path for the maps in an empty folder, on the disk of `out`."""
        stage = self.folder / "maps"
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir()
        return stage / self.out.name


def _write(maps: xr.Dataset, path: Path) -> None:
    """Zarr in its version 2, which the GDAL inside QGIS has read for longest."""
    netcdf, maps = path.suffix.lower() in SUFFIXES, maps.copy()
    for values in maps.data_vars.values():
        if not netcdf and "grid_mapping" in values.attrs and "crs_wkt" in maps["crs"].attrs:
            values.attrs["_CRS"] = {"wkt": maps["crs"].attrs["crs_wkt"]}
        if values.chunks:  # a year of one tile
            sizes = {dim: min(n[0], 366) if dim == "time" else n[0] for dim, n in values.chunksizes.items()}
            values.encoding["chunksizes" if netcdf else "chunks"] = tuple(sizes.values())
        if netcdf and values.ndim and values.dtype.kind != "O":
            values.encoding |= {"zlib": True, "complevel": 1}
    if netcdf:
        try:
            maps.to_netcdf(path, engine="netcdf4")
        except RuntimeError as error:  # how the netCDF library reports a full disk
            raise OSError(str(error)) from error
    else:
        maps.to_zarr(path, zarr_format=2, consolidated=True)
