"""Quality flags that a source keeps in files of their own, beside the readings, as COSMOS-UK does."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from soilresponse.errors import InputError
from soilresponse.io.files import File, find_files
from soilresponse.io.layout import Layout
from soilresponse.io.notes import Notes, NotRecords
from soilresponse.io.tables import as_text, text_table
from soilresponse.io.vocabulary import SOIL, plain

FAILED = r"^\s*(?:[1-9]|M)"  # the sum of the tests that a reading failed, or missing
FILLED = r"^\s*[EI]"  # estimated or infilled: good enough for weather, but no reading of the soil


def apply_flag_files(layout: Layout, file: File) -> list[File]:
    """Empty the cells that are flagged in the files beside this one. Returns those files."""
    used = []
    for other, data in _beside(file, layout.source.flag_files):
        try:
            table = text_table(str(other.path), as_text(str(other.path), data))
        except NotRecords as error:
            raise InputError(f"{error} It should hold the flags: download it again, or move it.") from error
        names = (re.sub(r" ?(?:qc ?)?flags?$", "", plain(heading)) for heading in table.headings)
        flags = dict(zip(names, table.columns, strict=True))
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


def _beside(file: File, endings: tuple[str, ...]) -> Iterator[tuple[File, bytes]]:
    """In the same folder or archive, the files whose names add one of these endings."""
    names = [f"{file.path.stem}{ending}{file.path.suffix}".lower() for ending in endings]
    if not names:
        return
    archived = file.on_disk != file.path
    places = (
        [file.on_disk] if archived else [p for p in file.path.parent.iterdir() if p.name.lower() in names]
    )
    for other in (other for place in sorted(places) for other in find_files(place, Notes())):
        if other.path.parent == file.path.parent and other.path.name.lower() in names:
            yield other, other.load()
