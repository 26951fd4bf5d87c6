"""Each refusal names its limit, and its advice leads to the values. Most limits are lowered to stay quick."""

import gzip
import struct
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
from reading import only_site, rows, sites_of, workbook, write

import soilresponse as sr
from soilresponse.io import limits, reader

DAYS = pd.date_range("2021-03-13", periods=400)
TABLE = pd.DataFrame({"date": DAYS, "theta": 0.3})


@pytest.fixture
def tight(monkeypatch):
    """No file may grow beyond its size on disk."""
    monkeypatch.setattr(limits, "FREE_BYTES", 1000)
    monkeypatch.setattr(limits, "MOST_GROWTH", 1)


def zipped(path, name="a.zip"):
    with zipfile.ZipFile(path.with_name(name), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path, path.name)
    return path.with_name(name)


def test_what_grows_too_far_is_read_once_unpacked(tmp_path, tight):
    TABLE.to_csv(path := tmp_path / "a.csv", index=False)
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(path.read_bytes()))
    for packed in (zipped(path), tmp_path / "b.csv.gz"):
        with pytest.raises(sr.InputError, match=r"over the limit of [\d.]+ MB .* Unpack it"):
            sr.read(packed)
    assert list(only_site(path).theta) == [0.3] * 400


def test_a_workbook_keeps_its_limit_inside_a_zip_and_as_the_table_of_sites(tmp_path, monkeypatch):
    TABLE.to_excel(book := tmp_path / "a.xlsx", index=False)
    TABLE.to_csv(text := tmp_path / "a.csv", index=False)
    monkeypatch.setattr(limits, "FREE_BYTES", 2 * book.stat().st_size)
    monkeypatch.setattr(limits, "MOST_GROWTH", 1)
    for given, sites in ((book, None), (zipped(book), None), (text, book)):
        with pytest.raises(sr.InputError, match=r"a.xlsx, unpacked, is over the limit .* as CSV"):
            sr.read(given, sites=sites)
    assert list(only_site(text).theta) == [0.3] * 400


@pytest.mark.parametrize("stray", ["XFD1048576", "XFD1", "B1048576"])
def test_a_stray_cell_changes_no_value(tmp_path, stray):
    lines = [["date", None, "theta"], [], *([day, None, 0.3 + n / 100] for n, day in enumerate(DAYS[:3]))]
    book = openpyxl.load_workbook(workbook(path := tmp_path / "a.xlsx", data=lines))
    book["data"][stray] = "x"
    book.save(path)
    assert list(only_site(path).theta) == [0.3, 0.31, 0.32]


def test_cells_scattered_over_a_sheet_are_refused(tmp_path):
    book = openpyxl.Workbook()
    for number in range(1, 2100):
        book.active.cell(number, number, 1)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(sr.InputError, match="the limit is 4,000,000"):
        sr.read(tmp_path / "a.xlsx")


def ods(path, last_row):
    """As LibreOffice writes it, with empty cells to the end of each row and of the sheet."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    void = '<table:table-cell table:number-columns-repeated="1000"/>'
    lines = [cell("date") + cell("theta") + void, cell("2021-03-13") + cell("0.3") + void]
    body = "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)
    body += f'<table:table-row table:number-rows-repeated="1000000">{void}</table:table-row>'
    body += f"<table:table-row>{void}{cell(last_row) if last_row else ''}</table:table-row>"
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'<table:table table:name="data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path


def test_ods_is_read_once_its_stray_cell_is_deleted(tmp_path):
    with pytest.raises(sr.InputError, match=r"the limit is 4,000,000 .* Delete any stray cell"):
        sr.read(ods(tmp_path / "a.ods", "x"))
    assert list(only_site(ods(tmp_path / "a.ods", "")).theta) == [0.3]


def test_xls_is_measured_by_its_record_of_dimensions(tmp_path):
    (tmp_path / "a.xls").write_bytes(struct.pack("<HHIIHHH", 0x200, 14, 0, 65536, 0, 256, 0))
    with pytest.raises(sr.InputError, match="spans 16,777,216 cells"):
        sr.read(tmp_path / "a.xls")


def test_parquet_of_too_many_cells_is_read_as_csv(tmp_path, tight):
    TABLE.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(sr.InputError, match=r"spans 800 cells; the limit is .* as CSV"):
        sr.read(tmp_path / "a.parquet")
    pd.read_parquet(tmp_path / "a.parquet").to_csv(tmp_path / "a.csv", index=False)
    assert list(only_site(tmp_path / "a.csv").theta) == [0.3] * 400


def test_a_long_text_counts_in_every_cell_that_repeats_it(tmp_path):
    table = pd.DataFrame({"date": pd.date_range("2020", periods=1200), "theta": 0.3, "note": "x" * 30_000})
    table.to_parquet(tmp_path / "a.parquet")
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as book:
        book.writestr("xl/sharedStrings.xml", f"<sst><si/><si><t>{'x' * 30_000}</t></si></sst>")
        book.writestr("xl/worksheets/sheet1.xml", '<c r="A1" t="s"><v>1</v></c>' * 1200)
    for name in ("a.parquet", "a.xlsx"):
        with pytest.raises(sr.InputError, match="over the limit of 32 MB"):
            sr.read(tmp_path / name)


def test_netcdf_of_too_many_cells_is_read_without_compression(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 1000)
    monkeypatch.setattr(limits, "MOST_GROWTH", 4)
    records = xr.Dataset({"theta": (("station", "time"), np.full((20, 400), 0.3))}, {"time": DAYS})
    records.to_netcdf(tmp_path / "a.nc", encoding={"theta": {"zlib": True}})
    with pytest.raises(sr.InputError, match=r"the limit is .* without compression"):
        sr.read(tmp_path / "a.nc")
    records.to_netcdf(tmp_path / "a.nc")
    theta = sr.read(tmp_path / "a.nc").theta
    assert theta.shape == (20, 400) and (theta == 0.3).all()


@pytest.mark.parametrize(("count", "limit"), [(5001, "the limit is 5000"), (10**6, "1,000,000 bytes")])
def test_too_many_columns(tmp_path, count, limit):
    with pytest.raises(sr.InputError, match=limit):
        sr.read(write(tmp_path / "a.csv", "date" + ",x" * count, *rows("{t:%F},0.3")))


def test_short_rows_under_many_headings_are_read_once_they_match(tmp_path):
    lines = rows("{t:%F},0.3", count=1001)
    with pytest.raises(sr.InputError, match="limit of 1,000 rows that do not have 4000 cells"):
        sr.read(write(tmp_path / "a.csv", "date,theta" + "," * 3998, *lines))
    assert list(only_site(write(tmp_path / "a.csv", "date,theta", *lines)).theta) == [0.3] * 1001


def test_too_many_series_in_a_table_or_a_folder_are_read_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_SERIES", 3)
    whole = write(tmp_path / "a.csv", "site,date,theta", *rows("s{n},{t:%F},0.3"))
    parts = [
        write(tmp_path / f"in/{n}.csv", "site,date,theta", *rows(n + "{n},{t:%F},0.3", count=2)) for n in "ab"
    ]
    with monkeypatch.context() as patch, pytest.raises(sr.InputError, match=r"4 series .* limit of 3"):
        patch.delattr(reader, "require_series")  # one table is refused before it is parted
        sr.read(whole)
    with pytest.raises(sr.InputError, match=r"limit of 3. Run them in parts"):
        sr.read(tmp_path / "in")
    assert [name for part in parts for name in sites_of(part)] == ["a0", "a1", "b0", "b1"]


def test_days_are_counted_before_any_calendar_is_built(tmp_path, monkeypatch):
    monkeypatch.delattr(reader, "build_station")
    years = range(1900, 2021, 10)
    lines = [f"s{site},{year}-01-13,0.3" for site in range(1200) for year in years]
    with pytest.raises(
        sr.InputError, match=r"1200 sites from 1900-01-13 to 2020-01-13 .* 50,000,000 site-days"
    ):
        sr.read(write(tmp_path / "a.csv", "site,date,theta", *lines))
    monkeypatch.setattr(limits, "MOST_SERIES_DAYS", 50_000)
    with pytest.raises(sr.InputError, match="the limit is 50,000"):
        sr.read(write(tmp_path / "a.csv", "date,theta,tsoil_c", *(f"{year}-01-13,0.3,5" for year in years)))


def test_joined_weather_counts_towards_the_site_days(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_SITE_DAYS", 1000)
    soil = write(tmp_path / "a.csv", "site,date,theta", *rows("s{n},{t:%F},0.3"))
    weather = write(tmp_path / "w.csv", "date,precip_mm", *rows("{t:%F},1.5", count=400))
    with pytest.raises(sr.InputError, match="4 sites from 2021-03-13 to 2022-04-16"):
        sr.read(soil, weather=weather)
