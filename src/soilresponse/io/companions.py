"""The files that a source keeps beside its readings: flags, and the station's position."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from soilresponse.errors import InputError
from soilresponse.io.files import File, find_files
from soilresponse.io.layout import TableLayout
from soilresponse.io.notes import Notes, NotRecords
from soilresponse.io.tables import as_text, head_lines, text_table
from soilresponse.io.vocabulary import SOIL, plain

FAILED = r"^\s*(?:[1-9]|M)"  # the sum of the tests that a reading failed, or missing
FILLED = r"^\s*[EI]"  # estimated or infilled: good enough for weather, but no reading of the soil


def apply_companions(layout: TableLayout, file: File) -> list[File]:
    """Add to a table what the files beside it say. Returns those files."""
    return [*_apply_metadata(layout, file), *_apply_flags(layout, file)]


def _apply_metadata(layout: TableLayout, file: File) -> Iterator[File]:
    """Its lines count as standing above the data."""
    name = layout.source.metadata_file.format(stem=file.path.stem.rpartition("_")[2])
    for other, data in _beside(file, [name] if name else []):
        layout.table.above += [[line.strip()] for line in head_lines(as_text(str(other.path), data))]
        layout.note("position and name from the metadata beside it", routine=True)
        yield other


def _apply_flags(layout: TableLayout, file: File) -> list[File]:
    """Empty the cells flagged in files beside this one, as COSMOS-UK keeps them."""
    used, names = [], [f"{file.path.stem}{ending}{file.path.suffix}" for ending in layout.source.flag_files]
    for other, data in _beside(file, names):
        try:
            table = text_table(str(other.path), as_text(str(other.path), data))
        except NotRecords as error:
            raise InputError(f"{error} It should hold the flags: download it again, or move it.") from error
        headings = (re.sub(r" ?(?:qc ?)?flags?$", "", plain(heading)) for heading in table.headings)
        flags = dict(zip(headings, table.columns, strict=True))
        keys = [layout.roles[role] for role in ("date", "station") if role in layout.roles]
        if not all(plain(key.heading) in flags for key in keys):
            raise InputError(f"{other.path} lacks the date or site of its flags. Download it again.")
        ours, theirs = ([key.cells for key in keys], [flags[plain(key.heading)] for key in keys])
        rows = pc.index_in(*(pc.binary_join_element_wise(*cells, " ") for cells in (ours, theirs)))
        for column in layout.columns:
            if column not in keys and column.meaning.variable and plain(column.heading) in flags:
                pattern = f"{FAILED}|{FILLED}" if column.meaning.variable in SOIL else FAILED
                bad = pc.match_substring_regex(flags[plain(column.heading)].take(rows), pattern)
                column.cells = pc.if_else(bad.fill_null(False), pa.scalar(None, pa.string()), column.cells)
        layout.note(f"the flags of {layout.source.name} beside it are applied", routine=True)
        used.append(other)
    return used


def _beside(file: File, names: list[str]) -> Iterator[tuple[File, bytes]]:
    """In the same folder or archive, the files with these names."""
    names = [name.lower() for name in names]
    if not names:
        return
    nearby = (p for p in file.on_disk.parent.iterdir() if p.name.lower().removesuffix(".gz") in names)
    places = [file.on_disk] if file.on_disk.suffix.lower() == ".zip" else list(nearby)
    for other in (other for place in sorted(places) for other in find_files(place, Notes())):
        if other.path.parent == file.path.parent and other.path.name.lower() in names:
            yield other, other.load()
