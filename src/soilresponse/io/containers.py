"""The tables in a file, by its kind."""

from soilresponse.io.files import NETCDF, PARQUET, UNPACK, WORKBOOKS, File
from soilresponse.io.headless import table_of_text
from soilresponse.io.netcdf import netcdf_tables
from soilresponse.io.notes import NotRecords
from soilresponse.io.sheets import workbook_bytes
from soilresponse.io.tables import RawTable, as_text, parquet_table, workbook_tables


def tables_of(file: File) -> list[RawTable]:
    """One for each sheet of a workbook and each axis of time in NetCDF, and one for any other file."""
    place, suffix = str(file.path), file.path.suffix.lower()
    if suffix in WORKBOOKS:
        return workbook_tables(place, workbook_bytes(file))
    if suffix in (".tar", ".tgz", ".zip"):
        raise NotRecords(place, "is an archive of a kind that is not read", UNPACK)
    if suffix in NETCDF:
        return netcdf_tables(file)
    if suffix in PARQUET:
        return [parquet_table(place, file.load(), file.size)]
    return [table_of_text(file.path, as_text(place, file.load()))]
