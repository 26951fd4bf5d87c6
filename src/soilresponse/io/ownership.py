"""Proof that we wrote a file and that it is unchanged. Only such a file is ever replaced or passed over."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from soilresponse.errors import InputError
from soilresponse.io.notes import some

PROGRAM = "soilresponse"
RUN_FILE = "run.json"
OWN_CHECKSUM = "record_checksum"
FINDER_FILE = ".DS_Store"  # macOS leaves one in each folder that is looked at


def checksum(path: Path) -> str:
    """The SHA-256 of a file, or of the names and checksums within a folder."""
    if path.is_dir():
        return _text_checksum(json.dumps([(file.name, checksum(file)) for file in _entries(path)]))
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def record_text(facts: Mapping[str, Any], checksums: Mapping[str, str]) -> str:
    """The JSON that `Record` reads: the facts, each output with its checksum, and a checksum of all that."""
    outputs = {"outputs": sorted(checksums), "checksums": dict(sorted(checksums.items()))}
    record = {"program": PROGRAM, **facts, **outputs}
    record[OWN_CHECKSUM] = _text_checksum(json.dumps(record))
    return json.dumps(record, indent=2, ensure_ascii=False) + "\n"


def table_record(table: Path) -> Path:
    """Where the record of a single CSV file lies."""
    return table.with_name(f".{table.name}.{PROGRAM}")


def folder_mark(folder: Path, table: Path) -> str:
    """Stands for a folder as seen from a table: it survives moving both, and spells out no path."""
    real, home = folder.resolve(), table.resolve().parent
    route = os.path.relpath(real, home) if real.anchor == home.anchor else real  # Windows has drives
    return _text_checksum(json.dumps(Path(route).as_posix()))


class Record:
    """What a run says that it wrote in the folder of `path`. Without a record there, it proves nothing."""

    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, path.parent
        self.journal = path.with_name(f".{path.name.removeprefix('.')}.pending")
        self._pending = _load(self.journal).get("checksums", {})  # first, as it goes after the record comes
        self.facts = _load(path)
        self._checksum = cache(checksum)
        listed = {self.folder / name for name in (*self.facts.get("outputs", ()), *self._pending)}
        self.outputs = {output for output in listed - {path} if self._holds(output)}

    def _holds(self, path: Path) -> bool:
        """Whether the path lies in the folder, with no link or `..` on the way."""
        if not path.is_relative_to(self.folder):
            return False
        return Path(os.path.realpath(path)) == self.folder.resolve() / self._name(path)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def proves(self, path: Path) -> bool:
        """Whether the file is there as we wrote it."""
        by_date = bool(self.facts) and "checksums" not in self.facts  # records up to 0.2.0 have only names
        if path == self.path:
            rest = {key: value for key, value in self.facts.items() if key != OWN_CHECKSUM}
            return by_date or self.facts.get(OWN_CHECKSUM) == _text_checksum(json.dumps(rest))
        if path not in self.outputs or not path.exists():
            return False
        name = self._name(path)
        if by_date and name not in self._pending:
            return _last_change(path) <= self.path.stat().st_mtime_ns
        return self._checksum(path) in (
            self.facts.get("checksums", {}).get(name),
            *self._pending.get(name, ()),
        )

    def require_own(self, paths: Iterable[Path], inputs: Iterable[str], new: Mapping[str, str]) -> None:
        """Stop unless each path is free, ours, or has the checksum of its `new` content, and is no input."""
        present = sorted(path for path in paths if os.path.lexists(path))
        sources = [source for source in map(Path, inputs) if source.exists()]
        for path in filter(Path.exists, present):
            if any(map(path.samefile, sources)):
                raise InputError(f"{path} is an input and would be overwritten. Choose another --out.")
        refuse(p for p in present if not self.proves(p) and self._checksum(p) != new.get(self._name(p)))

    @contextmanager
    def replacing(self, new: Mapping[str, str], stage: Path) -> Iterator[None]:
        """Keep a journal of the old and `new` checksums, which proves any mixture that a crash may leave."""
        both = {self._name(path): [self._checksum(path)] for path in self.outputs if self.proves(path)}
        for name, value in new.items():
            both.setdefault(name, []).append(value)
        draft = stage / self.journal.name
        draft.write_text(json.dumps({"program": PROGRAM, "checksums": both}), encoding="utf-8")
        draft.replace(self.journal)
        yield
        self.journal.unlink()


def refuse(foreign: Iterable[Path]) -> None:
    """Stop if there is any such file."""
    if names := [str(path) for path in sorted(foreign)]:
        raise InputError(
            f"{some(names, 4, width=4096)}: not an earlier result, or changed since it was written. "
            f"Move {'them' if names[1:] else 'it'}, or choose another --out."
        )


def _load(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
    except OSError, ValueError:
        return {}
    if not isinstance(record, dict) or record.get("program") != PROGRAM:
        return {}
    names, checksums = record.get("outputs", []), record.get("checksums", {})
    sound = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return record if sound and isinstance(checksums, dict) else {}


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.name != FINDER_FILE)


def _last_change(path: Path) -> int:
    return max(map(_last_change, _entries(path)), default=0) if path.is_dir() else path.stat().st_mtime_ns


def _text_checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
