"""CPU time to read records, beside plain pandas: python benchmarks/reading.py DATA

DATA is the folder of real records, of which `uscrn/` is used. The logger files are simulated.
With `limits` in place of DATA: the time and peak memory of the command on inputs made to exhaust it.
"""

import gzip
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import netCDF4
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import soilresponse as sr
from soilresponse.io.dates import parse_day

STYLES = {
    "ISO dates": ("%Y-%m-%d %H:%M:%S", ",", "."),
    "31.12.2020, decimal commas": ("%d.%m.%Y %H:%M", ";", ","),
}


def seconds(work: Callable[[], object]) -> float:
    """The least CPU time of three runs."""
    times = []
    for _ in range(3):
        parse_day.cache_clear()
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def write_logger(path: Path, spelling: str, separator: str, decimal: str) -> None:
    """Ten years of 10-minute readings in 20 columns."""
    stamps = pa.array(np.arange("2011-01-01", "2021-01-01", 600, dtype="datetime64[s]"))
    rng = np.random.default_rng(0)
    ranges = {"rain_mm": (0, 0.03), "air_temp_C": (-5, 25)}
    for depth in (5, 10, 20, 40, 60, 90):
        ranges |= {
            f"VWC_{depth}cm": (0.1, 0.4),
            f"suction_{depth}cm_kPa": (0, 80),
            f"tsoil_{depth}cm": (0, 20),
        }
    columns = {"date": pc.strftime(stamps, spelling)}
    for name, (low, high) in ranges.items():
        numbers = pa.array(rng.uniform(low, high, len(stamps)).round(3)).cast(pa.string())
        columns[name] = pc.replace_substring(numbers, ".", decimal)
    options = pyarrow.csv.WriteOptions(delimiter=separator, quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns), path, options)


def with_pandas(path: Path, spelling: str, separator: str, decimal: str) -> pd.DataFrame:
    table = pd.read_csv(path, sep=separator, decimal=decimal)
    return table.set_index(pd.to_datetime(table.pop("date"), format=spelling)).resample("D").mean()


def folder_with_pandas(folder: Path) -> list[pd.DataFrame]:
    return [with_pandas(path, "%Y-%m-%d", ",", ".") for path in folder.iterdir()]


def main(data: Path) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, style in STYLES.items():
            path = Path(scratch, "logger.csv")
            write_logger(path, *style)
            times = seconds(partial(sr.read, path)), seconds(partial(with_pandas, path, *style))
            rows.append((f"10 years, 10-minute, 20 columns; {name}", *times))
        for copies in (1, 10):
            folder = Path(scratch, str(copies))
            folder.mkdir()
            for copy in range(copies):
                for path in (data / "uscrn").glob("*.csv"):
                    shutil.copy(path, folder / f"{copy}_{path.name}")
            times = seconds(partial(sr.read, folder)), seconds(partial(folder_with_pandas, folder))
            rows.append((f"{len(list(folder.iterdir()))} daily tables", *times))
    table = pd.DataFrame(rows, columns=["input", "soilresponse_s", "pandas_s"])
    print(table.assign(ratio=table.soilresponse_s / table.pandas_s).round(2).to_string(index=False))


def write_excesses(folder: Path) -> None:
    """A file for each way of asking for too much, named after it."""

    def long_table(name: str, sites: int, years: range) -> Path:
        lines = (f"s{site},{year}-01-13,0.3,2.5\n" for site in range(sites) for year in years)
        (folder / name).write_text("site,date,theta,precip_mm\n" + "".join(lines))
        return folder / name

    def zipped(path: Path) -> None:
        with zipfile.ZipFile(path.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(path, path.name)
        path.unlink()

    head, line = b"date,theta\n", b"2020-01-01,0.3\n"
    zipped(long_table("5000 sites over 120 years.csv", 5000, range(1900, 2021, 10)))
    long_table("a million sites.csv", 10**6, range(2020, 2021))
    long_table("two dates centuries apart.csv", 5000, range(1810, 2191, 380))
    (folder / "900 MB of one line.csv.gz").write_bytes(gzip.compress(head) + gzip.compress(line * 10**6) * 60)
    (folder / "300 MB of one line.csv").write_bytes(head + line * 2 * 10**7)
    zipped(folder / "300 MB of one line.csv")
    (folder / "ten million columns.csv").write_bytes(b"date" + b",x" * 10**7 + b"\n" + line)
    (folder / "short rows under 5000 headings.csv").write_bytes(
        b"date,theta" + b",x" * 4998 + b"\n" + line * 10**6
    )
    book = openpyxl.Workbook()
    for row in (["date", "theta"], ["2020-01-01", 0.3]):
        book.active.append(row)
    book.active["XFD1048576"] = "x"
    book.save(folder / "a stray cell at the end of a sheet.xlsx")
    book.save(inner := folder / "a workbook of 300 MB in a zip.xlsx")
    with zipfile.ZipFile(inner, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b" " * 3 * 10**8)
    zipped(inner)
    pd.DataFrame({"theta": np.zeros(5 * 10**7)}).to_parquet(folder / "50 million equal rows.parquet")
    with netCDF4.Dataset(folder / "a billion fill values.nc", "w") as dataset:
        dataset.createDimension("time", 10**9)
        dataset.createVariable("time", "f8", "time", zlib=True).units = "seconds since 2000-01-01"
    write_logger(logger := folder / "10 years, 10-minute, 20 columns.csv", *STYLES["ISO dates"])
    logger.with_suffix(".csv.gz").write_bytes(gzip.compress(logger.read_bytes(), 1))
    logger.unlink()


def limits() -> None:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as out:
        # Written by another process, since a child's peak memory starts at its parent's.
        writer = multiprocessing.Process(target=write_excesses, args=(Path(scratch),))
        writer.start()
        writer.join()
        for path in sorted(Path(scratch).iterdir()):
            words = [
                sys.executable,
                "-m",
                "soilresponse",
                "read",
                path.name,
                "--out",
                f"{out}/{path.name}.csv",
            ]
            run = subprocess.Popen(words, cwd=scratch, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
            said = run.stderr.read().decode().strip()
            _, status, used = os.wait4(run.pid, 0)
            cost = f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 1024:.0f} MB"  # Linux counts kB
            print(
                f"{path.name} ({path.stat().st_size / 1e3:,.0f} kB): {cost}\n    {said if status else 'read'}"
            )


if __name__ == "__main__":
    limits() if sys.argv[1] == "limits" else main(Path(sys.argv[1]))
