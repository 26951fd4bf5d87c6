"""The one table reader: text, workbooks, Parquet and data frames become headings above columns of cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, zip_longest
from math import inf
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from charset_normalizer import from_bytes
from pyarrow.parquet import ParquetFile, read_metadata
lazy from python_calamine import CalamineWorkbook

from soilresponse.errors import InputError
from soilresponse.io import limits
from soilresponse.io.notes import NotRecords
from soilresponse.io.roles import FACTS
from soilresponse.io.vocabulary import understand

ENCODINGS = ["utf_8", "utf_16", "cp1252"]

# Judgement, as counts.
HEAD_LINES = 300  # the headings are looked for this far down
SURELY_DATA = 20  # after more rows of data on end, no headings follow

LIKE_A_DATE = (
    r"\d{1,4}[-/. ]+(?:\d{1,2}|[^\W\d]{3,9}\.?)[-/. ]+\d{2,4}"  # 2021-03-13, 13 March 21
    r"|(?:19|20)\d\d[01]\d[0-3]\d|[^\W\d]{3,9}\.? \d\d?,? \d{4}"  # 20210313, March 13, 2021
    r"|(?:19|20)\d\d-[0-3]\d\d\b"  # 2021-072
)
Rows = list[list[str]]


@dataclass
class RawTable:
    place: str  # for messages
    headings: list[str]
    columns: list[pa.Array]
    above: Rows = field(default_factory=list)  # titles, and the rows that group the headings
    below: Rows = field(default_factory=list)  # units and the like, between headings and data
    sheet: str = ""
    text: bytes = b""
    cut_off: bool = False  # the last line was unfinished, and is left out
    described: dict[str, str] = field(default_factory=dict)  # heading -> what the file says that it holds

    def where(self, cell: object) -> str:
        """The place, with the first line that holds this cell."""
        at = self.text.find(str(cell).encode())
        return self.place + (f", line {len(self.text[: at + 1].splitlines())}" if at >= 0 else "")


def as_text(place: str, data: bytes) -> bytes:
    """UTF-8, with one kind of line end."""
    if not data.isascii():  # ASCII is UTF-8 already, and large files mostly are ASCII
        # Shown one character only, the library takes the first that decodes. Its guess at prose garbles a θ.
        match = from_bytes(data, steps=1, chunk_size=1, threshold=inf, cp_isolation=ENCODINGS).best()
        if match is None:
            raise NotRecords(place, "is not text in UTF-8, UTF-16 or Windows-1252", "Save it as CSV or xlsx.")
        data = str(match).encode()
    text = data.replace(b"\0", b"")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def head_lines(text: bytes) -> list[str]:
    """The first lines. Of one that is too long, a little more than the limit is enough to refuse it."""
    lines = islice(io.BytesIO(text), HEAD_LINES)
    return [line[: limits.MOST_LINE_BYTES + 4].decode(errors="ignore") for line in lines]


def text_table(place: str, text: bytes, *, dated: bool = True) -> RawTable:
    """A table in delimited text, under any title lines. Without `dated`, the table of sites."""
    lines = head_lines(text)
    if any(len(line.encode()) > limits.MOST_LINE_BYTES for line in lines):
        raise NotRecords(place, f"has a line over the limit of {limits.MOST_LINE_BYTES:,} bytes")
    separator = _separator(lines, dated)
    cells = partial(_cells, place, separator)
    table, start = _frame(place, map(cells, lines), dated)
    table.text = text
    first = cells(lines[start]) if start < len(lines) else []
    if separator == " " and len(first) == len(table.headings) + 1 and re.match(r"\d+:\d\d", first[1]):
        table.headings.insert(1, "time")  # a blank parts the stamp's date from its time
    if dated and _ends_in_a_cut_number(text, separator):
        table.cut_off, text = True, text[: text.rindex(b"\n") + 1]
    try:
        return split(table, text, separator, skip=sum(len(line.encode()) for line in lines[:start]))
    except InputError as error:
        kinds = [is_data(row) for row in map(cells, lines[start:]) if any(row)]
        if dated and 2 * sum(kinds) < len(kinds):  # prose, such as a readme
            raise NotRecords(place, "is not a table of readings") from error
        raise


def _ends_in_a_cut_number(text: bytes, separator: str) -> bool:
    """Whether the last line is not ended, and has fewer decimals than all those above: 18.5 mm cut to 1."""
    cells = [line.rpartition(separator.encode())[2] for line in text[-100_000:].rsplit(b"\n", 21)[-21:]]
    *above, last = (len(re.sub(rb"^[^.,]*[.,]?", b"", cell)) for cell in cells)
    return len(above) == 20 and bool(re.match(rb"\s*-?\d", cells[-1])) and last < min(above)


def _cells(place: str, separator: str, line: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise NotRecords(place, f"is not a table: {error}") from error


def _separator(lines: list[str], dated: bool) -> str:
    """The sign that parts the data rows. A comma comes last, since it may be the decimal sign."""
    filled = [line for line in reversed(lines) if line.strip()]
    in_parts = r'\b(?:19|20)\d\d(?:\.0)?"?[,;\t] ?"?\d'  # a year in a cell of its own
    rows = (line for line in filled if not re.match(r"[^\d,;|\t]+: ", line))  # not `Exported: 2021-03-13`
    with_dates = (line for line in rows if dated and re.search(f"{LIKE_A_DATE}|{in_parts}", line))
    data = [re.sub(r'"[^"]*"', "", line) for line in list(islice(with_dates, 9)) or filled[:9]]
    return next((sign for sign in "\t;|," if 2 * sum(sign in line for line in data) > len(data)), " ")


def split(table: RawTable, body: bytes, separator: str, *, skip: int = 0, surplus: bool = False) -> RawTable:
    """Fill the table's columns from the lines after `skip` bytes. With `surplus`, cells may be to spare."""
    if separator == " " or f'{separator} "'.encode() in body[skip : skip + 10_000]:
        body, skip = _tidy(body[skip:], separator), 0
    quoted, width = body.find(b'"', skip) >= 0, len(table.headings)
    names, uneven = [str(number) for number in range(width)], list[str]()
    most_uneven = limits.most_uneven_rows(len(body), width)

    def keep(row: Any) -> str:
        uneven.append(row.text)
        return "skip" if len(uneven) <= most_uneven else "error"

    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(memoryview(body)[skip:] or b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator, invalid_row_handler=keep, newlines_in_values=quoted
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
        rows = [next(csv.reader([line], delimiter=separator)) for line in uneven]
    except (pa.ArrowInvalid, csv.Error) as error:
        if len(uneven) > most_uneven:
            raise InputError(
                f"{table.place} is over the limit of {most_uneven:,} rows that do not have {width} cells, "
                "as the headings do. Give each column one heading, and each row all its separators."
            ) from error
        raise InputError(f"{table.place} is not a well-formed table: {str(error)[:200]}") from error
    unfinished = rows and not surplus and len(rows[-1]) < width and body.endswith(uneven[-1].encode())
    if unfinished and re.search(r"\d", uneven[-1]):
        table.cut_off = bool(rows.pop())
    for line, row in zip(() if surplus else uneven, rows, strict=False):
        shifted = separator == " " or any(map(str.strip, row[width:]))
        if shifted and re.search(LIKE_A_DATE, line):
            raise InputError(
                f"{table.where(line)}: {len(row)} cells under {width} headings. "
                "Is the separator also used inside cells, as a decimal comma for instance?"
            )
    table.columns = [
        pa.chunked_array([*even.chunks, other])
        for even, other in zip(cells, _columns(rows, width), strict=True)
    ]
    if quoted and cells.num_rows + len(uneven) <= body.count(b"\n", skip) - body.endswith(b"\n"):
        _require_closed_quotes(table)
    return table


def _tidy(body: bytes, separator: str) -> bytes:
    """Without the blanks that pad columns, or that hide a quotation mark."""
    if separator != " ":
        return body.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
    body = body.replace(b"\t", b" ")
    while b"  " in body:
        body = body.replace(b"  ", b" ")
    return body.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")


def _require_closed_quotes(table: RawTable) -> None:
    """A stray quotation mark would swallow the rows after it."""
    for column in table.columns:
        for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
            if re.search(LIKE_A_DATE, cell.partition("\n")[2]):
                raise InputError(f"{table.where(cell[:60])}: a quotation mark is not closed on its line.")


def _columns(rows: Rows, width: int) -> list[pa.Array]:
    return [
        pa.array([cell or None for cell in cells[1:]], pa.string()) for cells in beside([""] * width, *rows)
    ]


def beside(headings: list[str], *rows: list[str]) -> Iterator[tuple[str, ...]]:
    """Each heading with its cell of each row, which may be shorter or longer."""
    return islice(zip_longest(headings, *rows, fillvalue=""), len(headings))


def is_data(row: list[str]) -> bool:
    numbers = (bool(re.fullmatch(r"[-+−]?[\d.,]*\d(?:e[-+]?\d+)?", cell, re.I)) for cell in row)
    return any(re.match(LIKE_A_DATE, cell) for cell in row) or sum(numbers) >= 2


def _says(row: list[str], dated: bool) -> tuple[int, int]:
    """How much a row says as headings: its known names, then its filled cells."""
    filled = sum(map(bool, row))
    roles = [understand(cell.lstrip("# ")).variable for cell in set(row)]
    known = [role for role in roles if role and not (dated and role in FACTS)]
    return len(known) * (filled > 1 or not dated), filled


def _frame(place: str, head: Iterable[list[str]], dated: bool) -> tuple[RawTable, int]:
    """The table without its data, and the row at which they start."""
    rows, scores, data_rows = [], {}, 0
    for number, row in enumerate(head):
        limits.require_columns(place, len(row))
        rows.append(row)
        if (data_rows := data_rows + 1 if is_data(row) else 0) > SURELY_DATA:
            break
        if not data_rows and any(row):
            scores[number] = _says(row, dated)
    if not scores:
        raise NotRecords(place, "has no row of headings" if any(map(any, rows)) else "is empty")
    at = max(scores, key=scores.__getitem__)
    start = at + 1
    while dated and start < min(len(rows), at + 5) and not is_data(rows[start]):
        start += 1
    headings = [rows[at][0].lstrip("# ") or rows[at][0], *rows[at][1:]]
    below = [row for row in rows[at + 1 : start] if sum(map(bool, row)) > 1 or any(row[1:])]
    for row in [row for row in below if all(re.fullmatch(r"|[\d.,]+ ?[cm]?m", cell) for cell in row)]:
        below.remove(row)  # a row of depths belongs to the headings
        headings = [f"{name} {depth}".strip() for name, depth in beside(headings, row)]
    return RawTable(place, headings, [], [row for row in rows[:at] if any(row)], below), start


def workbook_tables(place: str, data: bytes, *, dated: bool = True) -> list[RawTable]:
    """Each sheet that has headings. A sheet named Metadata goes above the others, like a preamble."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
        }
    except KeyboardInterrupt, MemoryError:
        raise
    except BaseException as error:  # a damaged workbook can make the library panic, which is no Exception
        raise InputError(f"{place} is not a readable workbook ({error}). Save it again as xlsx.") from error
    sheets = {name: [row for row in rows if row.count("") < len(row)] for name, rows in sheets.items()}
    metadata, tables = [list(map(_cell_text, row)) for row in sheets.pop("Metadata", [])], []
    for name, rows in sheets.items():
        head = [list(map(_cell_text, row)) for row in rows[:HEAD_LINES]]
        if any(any(row) and not is_data(row) for row in head):
            table, start = _frame(f"{place} [{name}]" if len(sheets) > 1 else place, head, dated)
            table.columns = [_sheet_column([row[n] for row in rows[start:]]) for n in range(len(rows[0]))]
            table.above, table.sheet = metadata + table.above, name
            tables.append(table)
    if not tables:
        raise NotRecords(place, "has no sheet with a row of headings")
    return tables


def _sheet_column(cells: list[Any]) -> pa.Array:
    """As text. Arrow spells numbers faster, but gives long ones, such as 202103131830, an exponent."""
    values = [None if cell == "" else cell for cell in cells]
    if set(map(type, values)) <= {float, type(None)}:
        numbers = pa.array(values, pa.float64())
        if (pc.max(pc.abs(numbers)).as_py() or 0) < 1e9:
            return numbers.cast(pa.string())
    return pa.array([_cell_text(cell) or None for cell in cells], pa.string())


def _cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()


def parquet_table(place: str, data: bytes, on_disk: int) -> RawTable:
    """Its size is taken from its own list of contents, before anything is unpacked."""
    try:
        contents, advice = read_metadata(pa.BufferReader(data)), "Save it as CSV."
        limits.require_columns(place, contents.num_columns)
        groups = map(contents.row_group, range(contents.num_row_groups))
        parts = [group.column(number) for group in groups for number in range(group.num_columns)]
        limits.require_cells(place, sum(part.num_values for part in parts), on_disk, advice)
        limits.require_unpacked(place, sum(part.total_uncompressed_size for part in parts), on_disk, advice)
        texts = sorted({part.path_in_schema for part in parts if part.physical_type == "BYTE_ARRAY"})
        limits.require_unpacked(place, _text_bytes(data, texts), on_disk, advice)
        return frame_table(place, pd.read_parquet(io.BytesIO(data)))
    except InputError:
        raise
    except (ValueError, OSError, KeyError, TypeError, pa.ArrowException) as error:
        raise InputError(f"{place} is not a readable Parquet file: {error}") from error


def _text_bytes(data: bytes, columns: list[str]) -> int:
    """What these columns of Parquet take once each row has its own copy of its text."""
    table = ParquetFile(pa.BufferReader(data), read_dictionary=columns).read(columns)
    parts = (part for column in table for part in column.chunks if pa.types.is_dictionary(part.type))
    return sum(pc.sum(pc.binary_length(part.dictionary).take(part.indices)).as_py() or 0 for part in parts)


def frame_table(place: str, frame: pd.DataFrame, units: Sequence[str] = ()) -> RawTable:
    """A data frame, with its index as columns unless that only counts rows."""
    index = frame.index.to_frame(index=False).items()
    named = [
        (name, level) for name, level in index if name not in frame and (name or level.dtype.kind != "i")
    ]
    named += list(frame.items())
    headings = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name, _ in named]
    below = [[""] * (len(named) - len(units)) + list(units)] if any(units) else []
    return RawTable(place, headings, [_array(column) for _, column in named], below=below)


def _array(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_localize(None)
    elif column.dtype.kind not in "fiuM":
        column = column.astype("string")
    array = pa.array(column, from_pandas=True)
    return array.cast(pa.string()) if pa.types.is_large_string(array.type) else array
