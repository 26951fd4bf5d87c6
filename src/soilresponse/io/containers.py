"""The tables in a file, by its kind."""

from soilresponse.io.files import PARQUET, WORKBOOKS, File
from soilresponse.io.sources import table_of_text
from soilresponse.io.tables import RawTable, as_text, parquet_table, workbook_tables


def tables_of(file: File) -> list[RawTable]:
    """One for each sheet of a workbook, and one for any other file."""
    place, suffix, data = str(file.path), file.path.suffix.lower(), file.load()
    if suffix in WORKBOOKS:
        return workbook_tables(place, data)
    if suffix in PARQUET:
        return [parquet_table(place, data)]
    return [table_of_text(file.path, as_text(place, data))]
