"""Writing results so that they appear whole or not at all, and never replace anything of the user's."""

import json
import os
import re
import signal
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xarray as xr
from filelock import FileLock

from soilresponse import __version__
from soilresponse.errors import InputError
from soilresponse.io.ownership import (
    RUN_FILE,
    Record,
    checksum,
    folder_mark,
    record_text,
    refuse,
    table_record,
)

type Content = pd.DataFrame | str | bytes
NOT_TEXT = (".xlsx", ".xls", ".ods", ".parquet", ".nc", ".zarr")


@dataclass(frozen=True)
class Run:
    """What produced a result: enough to repeat it."""

    command: str
    options: Mapping[str, Any] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()
    seed: int = 0

    @classmethod
    def on(cls, records: xr.Dataset, command: str, options: Mapping[str, Any], seed: int = 0) -> Self:
        """A run on records from `read`, which knows their files and how they were read."""
        reading = json.loads(records.attrs["reading"])
        return cls(command, {**options, "reading": reading}, tuple(records.attrs["inputs"]), seed)

    def as_json(self, checksums: Mapping[str, str]) -> str:
        """The text of `run.json`. It may be served to anyone, so it has the names of files but no paths."""
        names = _public_names(self.inputs)
        folders = {folder for path in names for folder in path.parents}

        def public(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: public(item) for key, item in value.items()}
            if isinstance(value, list):
                return [public(item) for item in value]
            if not isinstance(value, str) or not value:
                return value
            path = Path(value)
            is_path = path.anchor or ".." in path.parts or path in folders
            return names.get(path, _public_name(path) if is_path else value)

        facts = {
            "version": __version__,
            "command": self.command,
            "options": public(json.loads(json.dumps(dict(self.options), default=str))),
            "seed": int(self.seed),
            "inputs": {name: checksum(path) if path.is_file() else None for path, name in names.items()},
        }
        return record_text(facts, checksums)

    def record_folders(self) -> set[Path]:
        """Where the records came from: not the network file, or a file given as weather or table of sites."""
        reading = self.options.get("reading", {})
        given = [reading.get(key, []) for key in ("weather", "forecast")]
        weather = [path for one in given for path in (one if isinstance(one, list) else [one])]
        beside = [reading.get("sites", ""), *weather]
        files = set(map(Path, self.inputs)) - set(map(Path, beside))
        return {path.parent for path in files if path.suffix.lower() != ".toml"}


def _public_name(path: Path) -> str:
    """The last part of a path, unless that is the home folder, which bears the user's name."""
    if not path.is_dir():
        return path.name
    return "~" if path.resolve() == Path(os.path.expanduser("~")).resolve() else path.resolve().name  # noqa: PTH111


def _public_names(inputs: tuple[str, ...]) -> dict[Path, str]:
    """A distinct name for each input: `plot.csv`, `plot.csv (2)`."""
    names, counts = {}, Counter[str]()
    for path in dict.fromkeys(map(Path, inputs)):
        name = _public_name(path)
        counts[name] += 1
        names[path] = name if counts[name] == 1 else f"{name} ({counts[name]})"
    return names


def write_file(path: str | os.PathLike[str], content: Content) -> None:
    """Write one file, whole or not at all. The caller answers for what it replaces."""
    target = _file(path)
    with _staging(target.parent) as stage:
        _write(stage / "new", content)
        (stage / "new").replace(target)


def write_table(path: str | os.PathLike[str], table: pd.DataFrame, run: Run) -> None:
    """Write one CSV file, and a hidden record by which the same command may replace it."""
    if Path(path).suffix.lower() in NOT_TEXT:
        raise InputError(f"{path}: the table is written as CSV. Give --out a name that ends in .csv.")
    target = _file(path)
    made_from = sorted({folder_mark(folder, target) for folder in run.record_folders()})
    describe = partial(record_text, {"command": run.command, "made_from": made_from})
    _write_recorded(path, table_record(target), {target.name: table}, run, describe)


def write_folder(path: str | os.PathLike[str], files: Mapping[str, Content], run: Run) -> None:
    """Write the files and `run.json`. They replace an earlier run of the same command, and nothing else."""
    _write_recorded(path, Path(path, RUN_FILE), files, run, run.as_json)


def _file(path: str | os.PathLike[str]) -> Path:
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not a file. Give --out the name of one.")
    return target


def _write_recorded(
    out: str | os.PathLike[str],
    record: Path,
    files: Mapping[str, Content],
    run: Run,
    describe: Callable[[Mapping[str, str]], str],
) -> None:
    """Put the files and their record in the place of those that the earlier record proves ours."""
    folder = record.parent
    with _staging(folder) as stage:
        for name, content in files.items():
            _write(stage / name, content)
        checksums = {name: checksum(stage / name) for name in files}
        _write(stage / record.name, describe(checksums))
        with FileLock(folder / f".{record.name.removeprefix('.')}.lock"):
            earlier, targets = Record(record), {folder / name for name in (*files, record.name)}
            command = earlier.facts.get("command", run.command)
            if command != run.command and Path(out).exists():
                raise InputError(f"{out} holds the results of `{command}`. Choose another --out.")
            earlier.require_own(targets | earlier.outputs, run.inputs, checksums)
            refuse(sub for sub in _subfolders(folder, targets) if _is_in_the_way(sub))
            for sub in _subfolders(folder, targets | earlier.outputs):
                if sub.exists() and not os.access(sub, os.W_OK | os.X_OK):
                    raise InputError(f"Cannot write to {sub}: it is read-only. Choose another --out.")
            with _uninterrupted(), earlier.replacing(checksums, stage):
                for stale in earlier.outputs - targets:
                    stale.unlink(missing_ok=True)
                # A table never appears before its record, and run.json never before its results.
                for name in sorted((record.name, *files), key=lambda name: name == RUN_FILE):
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (stage / name).replace(folder / name)
                for left in _subfolders(folder, earlier.outputs - targets):
                    with suppress(OSError):  # it still holds something
                        left.rmdir()


def _subfolders(folder: Path, files: Iterable[Path]) -> list[Path]:
    """The folders between `folder` and its files, each before the one that holds it."""
    return sorted({sub for file in files for sub in file.parents if folder in sub.parents}, reverse=True)


def _is_in_the_way(subfolder: Path) -> bool:
    """A file has its name, or a link, through which results would land outside their folder."""
    return subfolder.is_symlink() or (subfolder.exists() and not subfolder.is_dir())


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A scratch folder on the same disk as the results, so that moving out of it is atomic."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".unfinished-") as stage:
            yield Path(stage)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from error


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C for the moment it takes to move finished files into place."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _write(path: Path, content: Content) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pd.DataFrame):
        with path.open("wb") as file:
            file.writelines(csv_blocks(content))
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)


# Judgement.
DIGITS = 6  # significant ones, which is more than any sensor resolves
BLOCK_ROWS = 100_000  # spelt at a time, so that the text of a long table is never held whole

FORMULA_STARTS = tuple("=+-@\t\r")  # a spreadsheet would run such a cell


def csv_blocks(table: pd.DataFrame) -> Iterator[bytes]:
    """The header, and then the rows, in UTF-8."""
    yield (",".join(map(_text, table.columns)) + "\n").encode()
    for start in range(0, len(table), BLOCK_ROWS):
        cells = [_cells(column) for _, column in table.iloc[start : start + BLOCK_ROWS].items()]
        lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
        yield ("\n".join(lines.to_pylist()) + "\n").encode()


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype.kind == "f":
        values = column.to_numpy(float)
        size = np.log10(np.abs(values), out=np.zeros(len(values)), where=np.isfinite(values) & (values != 0))
        scale = 10.0 ** (DIGITS - 1 - np.floor(size)).clip(0, 300)
        return pa.array(np.round(values * scale) / scale + 0.0, from_pandas=True).cast(pa.string())
    codes, values = pd.factorize(column)  # long tables repeat their values, so each is spelt once
    spelt = values.astype(str) if column.dtype.kind in "Miub" else map(_text, values)
    return pa.array([*spelt], pa.string()).take(pa.array(codes, mask=codes < 0))


def _text(value: object) -> str:
    """An apostrophe before text that starts like a formula keeps it text."""
    text = f"'{value}" if str(value).startswith(FORMULA_STARTS) else str(value)
    return '"' + text.replace('"', '""') + '"' if re.search('[,"\r\n]', text) else text
