"""From the paths that a user names to the bytes of each file, through folders and zip archives."""

import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from soilresponse.errors import InputError
from soilresponse.io.notes import Notes
from soilresponse.io.ownership import RUN_FILE, Record, folder_mark, table_record

# Judgement: what a laptop can hold in memory.
MOST_FILE_BYTES = 10**9
MOST_UNPACKED_BYTES = 4 * 10**9

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
TABLES = (".csv", ".tsv", ".txt", ".dat", ".tab", ".stm", *WORKBOOKS, *PARQUET)
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


@dataclass(frozen=True)
class File:
    path: Path  # inside an archive, the archive's path and then the member's
    on_disk: Path
    load: Callable[[], bytes]
    named: bool  # by the user, rather than found in a folder or an archive


def find_files(path: Path, notes: Notes, known: Iterable[Path] = ()) -> Iterator[File]:
    """The files at or below a path, in a fixed order. A folder's `known` real paths are left out."""
    try:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if not path.is_dir():
            yield from _open(path, notes, named=True)
            return
        tables = list(_walk(path, notes, set(known), ()))
        for table in tables:
            if _made_from(table, tables):
                notes.add(table.name, "set aside: an earlier result from this folder; name it to read it")
            else:
                yield from _open(table, notes, named=False)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error


def _hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX"))  # ~$ is Excel's lock file


def _walk(folder: Path, notes: Notes, seen: set[Path], records: tuple[Record, ...]) -> Iterator[Path]:
    """The tables below a folder, except the unchanged results that a `run.json` on the way lists."""
    seen.add(folder.resolve())  # links can lead in a circle
    paths = sorted(folder.iterdir())  # before the record, which then covers all that a run is writing here
    records = (*records, Record(folder / RUN_FILE))
    for path in paths:
        if _hidden(path.name) or Path(os.path.realpath(path)) in seen:
            continue
        if any(record.proves(path) for record in records):
            notes.add(path.name, "set aside: results of an earlier run")
        elif path.is_dir():
            yield from _walk(path, notes, seen, records)
        elif path.suffix.lower() in (*TABLES, ".zip"):
            if any(path in record.outputs for record in records):
                notes.add(path.name, "changed since a run wrote it, so taken as an input")
            yield path
        else:
            notes.add(path.name, "set aside: not a kind of table")


def _made_from(table: Path, tables: list[Path]) -> bool:
    """Whether `read` or `fill` wrote this table from a folder that holds one of the others."""
    real = Path(os.path.realpath(table))
    record = Record(table_record(real))
    marks = record.facts.get("made_from", ())
    folders = {other.parent for other in tables if other != table} if marks else set()
    return any(folder_mark(folder, real) in marks for folder in folders) and record.proves(real)


def _open(path: Path, notes: Notes, *, named: bool) -> Iterator[File]:
    _within(path, path.stat().st_size, MOST_FILE_BYTES)
    if not path.is_file():
        raise InputError(f"{path} is not a regular file. Save its content to a file first.")
    if path.suffix.lower() != ".zip":
        if path.suffix.lower() in WORKBOOKS and zipfile.is_zipfile(path):
            _archive(path, MOST_FILE_BYTES).close()
        yield File(path, path, partial(_load, path, path.read_bytes), named)
        return
    with _archive(path, MOST_UNPACKED_BYTES) as archive:
        if not archive.infolist():
            yield File(path, path, bytes, named)
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            name = PurePosixPath(member.filename.lstrip("/"))
            if member.is_dir() or any(map(_hidden, name.parts)):
                continue
            if name.suffix.lower() in TABLES:
                _within(path / name, member.file_size, MOST_FILE_BYTES)
                yield File(path / name, path, partial(_load, path, partial(archive.read, member)), False)
            else:
                notes.add(name.name, "set aside: not a kind of table")


def _archive(path: Path, most_bytes: int) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(path)
    except ZIP_FAULTS as error:
        raise InputError(f"{path} is not a whole zip archive ({error}). Download it again.") from error
    _within(f"{path}, unpacked,", sum(member.file_size for member in archive.infolist()), most_bytes)
    return archive


def _load(path: Path, read: Callable[[], bytes]) -> bytes:
    try:
        return read()
    except ZIP_FAULTS as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def _within(place: Path | str, size: int, most: int) -> None:
    if size > most:
        raise InputError(f"{place} is {size / 1e9:.1f} GB; the limit is {most / 1e9:g} GB. Split it up.")
