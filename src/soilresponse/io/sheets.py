"""The extent of a workbook's sheets, measured before they are opened.

The library fills the whole rectangle around a sheet's cells, so one stray cell can take gigabytes.
"""

import io
import re
import struct
import zipfile
from typing import IO
from xml.etree.ElementTree import ParseError, iterparse

import pyarrow as pa
import pyarrow.compute as pc

from soilresponse.errors import InputError
from soilresponse.io import limits
from soilresponse.io.files import ZIP_FAULTS, File, member_bytes

LONG_TEXT_BYTES = 100  # judgement: shorter ones are held in check by the limit on cells
AS_CSV = "Save its sheets as CSV."
STRAY = "Delete any stray cell far from the table (Ctrl+End finds it), or save the sheet as CSV."
_FILLED_CELL = re.compile(rb""" r=["']([A-Za-z]{1,7})(\d{1,10})["'](?=[^<>]*+(?<!/)>)""")  # in xlsx
_DIMENSIONS = re.compile(
    rb"(?s)\x00\x02\x0e\x00..\x00\x00(..[\x00\x01]\x00).\x00(.[\x00\x01])\x00\x00"
)  # xls
_TEXT, _TEXT_USED = rb"(?s)<si/>|<si>.*?(?:</si>|\Z)", rb't="s"[^<>]*><v>(\d+)'
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def workbook_bytes(file: File) -> bytes:
    """A workbook that is safe to open. Like the library, this goes by content rather than by name."""
    data = file.load()
    if not zipfile.is_zipfile(io.BytesIO(data)):
        ends = (struct.unpack("<IH", b"".join(found)) for found in _DIMENSIONS.findall(data))
        limits.require_cells(file.path, sum(rows * columns for rows, columns in ends), file.size, STRAY)
        return data
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as book:
            unpacked = sum(member.file_size for member in book.infolist())
            limits.require_unpacked(file.path, unpacked, file.size, AS_CSV)
            if "content.xml" not in book.namelist():
                return _without_voids(file, book) or data
            limits.require_cells(file.path, _ods_cells(book.open("content.xml")), file.size, STRAY)
            return data
    except InputError:
        raise
    except (*ZIP_FAULTS, ParseError) as error:
        raise InputError(
            f"{file.path} is not a readable workbook ({error}). Save it again as xlsx."
        ) from error


def _without_voids(file: File, book: zipfile.ZipFile) -> bytes | None:
    """An xlsx workbook whose mostly empty sheets have lost their empty rows and columns, if it has any."""
    sparse, cells = {}, 0
    for member in book.infolist():
        xml = member_bytes(book, member)
        if extent := _dense_extent(xml):
            cells += extent
            continue
        columns, rows = _filled(xml)
        extent = _column_number(columns[-1]) * rows[-1] if rows else 0
        if extent > max(2 * len(columns) * len(rows), limits.MOST_COLUMNS):
            sparse[member], extent = (columns, rows), len(columns) * len(rows)
        cells += extent
    limits.require_cells(file.path, cells, file.size, STRAY)
    limits.require_unpacked(file.path, _repeated_bytes(book), file.size, AS_CSV)
    if not sparse:
        return None
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as out:
        for member in book.infolist():
            xml = member_bytes(book, member)
            out.writestr(member.filename, _moved_up(xml, *sparse[member]) if member in sparse else xml)
    return copy.getvalue()


def _repeated_bytes(book: zipfile.ZipFile) -> int:
    """What long texts take once opened: the file holds each once, and the library copies it to every cell."""
    shared = (member for member in book.infolist() if member.filename.lower().endswith("sharedstrings.xml"))
    texts = (text for member in shared for text in re.finditer(_TEXT, member_bytes(book, member)))
    sizes = {b"%d" % n: len(text[0]) for n, text in enumerate(texts) if len(text[0]) > LONG_TEXT_BYTES}
    sheets = (member_bytes(book, member) for member in book.infolist() if sizes)
    return sum(sizes.get(use[1], 0) for xml in sheets for use in re.finditer(_TEXT_USED, xml))


def _dense_extent(xml: bytes) -> int:
    """The cells of an ordinary, well-filled sheet, found quickly. 0 for any other."""
    letters = re.findall(rb" r=.([A-Za-z]{1,7})", xml)
    height = max(map(int, re.findall(rb'<row r="(\d{1,10})"', xml)), default=0)
    extent = height * max(map(_column_number, set(letters)), default=0)
    further_down = rf" r=.[A-Za-z]+\d{{{len(str(height)) + 1}}}"
    strays = pc.match_substring_regex(pa.scalar(xml), further_down).as_py()
    return 0 if strays or extent > 2 * len(letters) else extent


def _filled(xml: bytes) -> tuple[list[bytes], list[int]]:
    """The letters of the columns and the numbers of the rows that hold anything, in order."""
    columns, rows = set[bytes](), set[bytes]()
    for cell in _FILLED_CELL.finditer(xml):
        columns.add(cell[1])
        rows.add(cell[2])
    return sorted(columns, key=_column_number), sorted(map(int, rows))


def _moved_up(xml: bytes, columns: list[bytes], rows: list[int]) -> bytes:
    """With these columns and rows next to each other."""
    letters = {old: _column_letters(new) for new, old in enumerate(columns, 1)}
    numbers = {old: new for new, old in enumerate(rows, 1)}
    return _FILLED_CELL.sub(lambda cell: b' r="%b%d"' % (letters[cell[1]], numbers[int(cell[2])]), xml)


def _column_number(letters: bytes) -> int:
    """
    >>> _column_number(b"BZ"), _column_letters(78)
    (78, b'BZ')
    """
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _column_letters(number: int) -> bytes:
    before, last = divmod(number - 1, 26)
    return _column_letters(before) + bytes([65 + last]) if number else b""


def _ods_cells(xml: IO[bytes]) -> int:
    """The cells in the rectangles of all sheets. Empty ones at the end of a row or sheet do not count."""
    cells = row = column = height = width = filled = 0
    for _, part in iterparse(xml):
        if part.tag.endswith("table-cell"):
            column += int(part.get(f"{_ODS}number-columns-repeated", 1))
            filled = column if len(part) or any(key.endswith("value-type") for key in part.attrib) else filled
        elif part.tag == f"{_ODS}table-row":
            row += int(part.get(f"{_ODS}number-rows-repeated", 1))
            height, width, column, filled = row if filled else height, max(width, filled), 0, 0
        elif part.tag == f"{_ODS}table":
            cells, row, height, width = cells + height * width, 0, 0, 0
        part.clear()
    return cells
