"""From the paths that a user names to the bytes of each file, through folders, zip archives and gzip."""

import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath, PurePosixPath

from soilresponse.errors import InputError
from soilresponse.io import limits
from soilresponse.io.notes import Notes
from soilresponse.io.ownership import RUN_FILE, Record, folder_mark, table_record

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
NETCDF = (".nc", ".nc4", ".cdf")
TABLES = (".csv", ".tsv", ".txt", ".dat", ".tab", ".stm", ".wth", *WORKBOOKS, *PARQUET, *NETCDF)
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)
UNPACK = "Unpack it yourself, and name what it holds."


@dataclass(frozen=True)
class File:
    path: Path  # inside an archive, the archive's path and then the member's; without a final .gz
    on_disk: Path
    load: Callable[[], bytes]
    named: bool  # by the user, rather than found in a folder or an archive
    size: int  # the bytes that it takes on disk, which limit how far it may grow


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


def _is_table(path: PurePath) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(TABLES)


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
        elif _is_table(path) or path.suffix.lower() == ".zip":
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
    if not path.is_file():
        raise InputError(f"{path} is not a regular file. Save its content to a file first.")
    size = path.stat().st_size
    if path.suffix.lower() != ".zip":
        file = File(path, path, partial(_load, path, size, path.read_bytes), named, size)
        yield _inner(file, twin=path.with_suffix("").exists())
        return
    limits.require_size(path, size)
    try:
        archive = zipfile.ZipFile(path)
    except ZIP_FAULTS as error:
        raise InputError(f"{path} is not a whole zip archive ({error}). Download it again.") from error
    with archive:
        if not archive.infolist():
            yield File(path, path, bytes, named, size)
        tables = {}
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            name = PurePosixPath(member.filename.lstrip("/"))
            if member.is_dir() or any(map(_hidden, name.parts)):
                continue
            if _is_table(name):
                tables[path / name] = member
            else:
                notes.add(name.name, "set aside: not a kind of table")
        unpacked = sum(member.file_size for member in tables.values())
        limits.require_unpacked(path, unpacked, size, UNPACK, limits.MOST_UNPACKED_BYTES)
        for inner, member in tables.items():
            load = partial(_load, inner, member.file_size, partial(member_bytes, archive, member))
            file = File(inner, path, load, False, min(member.compress_size, size))
            yield _inner(file, twin=inner.with_suffix("") in tables)


def member_bytes(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """No more is unpacked than the archive's list of contents declares."""
    with archive.open(member) as content:
        return content.read(member.file_size + 1)


def _inner(file: File, *, twin: bool) -> File:
    """What a gzip file holds, or any other file itself. A `twin` beside it already has the inner name."""
    if file.path.suffix.lower() != ".gz":
        return file
    path = file.path / file.path.stem if twin else file.path.with_suffix("")
    return replace(file, path=path, load=partial(_load, file.path, 0, partial(_gunzip, file)))


def _gunzip(file: File) -> bytes:
    """gzip does not declare its size reliably, so a first pass measures it and keeps nothing."""
    with gzip.open(io.BytesIO(file.load())) as content:
        limits.require_unpacked(file.path, content.seek(limits.room(file.size) + 1), file.size, UNPACK)
        content.seek(0)
        return content.read()


def _load(path: Path, size: int, read: Callable[[], bytes]) -> bytes:
    limits.require_size(path, size)
    try:
        return read()
    except InputError:
        raise
    except ZIP_FAULTS as error:
        raise InputError(f"Cannot read {path}: {error}. Copy or download it again.") from error
