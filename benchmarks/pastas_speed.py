"""CPU time for each real ten-year series, beside Pastas fitting and simulating the same series.

python benchmarks/pastas_speed.py DATA

The whole job starts from records in memory. At stations it ends with every table that the command writes,
and for pixels with the maps in a store. The pixels are the lone sensors' series, laid out as a grid.
The two programs take turns, and each figure is the median of three rounds.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr
from peers import pastas_expected
from threadpoolctl import threadpool_limits

import soilresponse as sr
from soilresponse.inspection.station import Inspection
from soilresponse.records import to_records, to_sites, to_stations

EVENT, ROUNDS, GRID_ROWS = 2018, 3, 12


def ten_years(folder):
    """The full series of every third station."""
    stations = to_stations(to_sites(sr.read(folder).sel(time=slice("2013", "2022"))))
    sites = [site for station in stations[2::3] for site in station.sites]
    return [site for site in sites if len(site.dates) > 3600 and np.isfinite(site.theta).sum() > 1800]


def as_grid(sites):
    records = to_records(sites)
    series = {
        key: (("lat", "lon", "time"), np.tile(records[key], (GRID_ROWS, 1, 1)))
        for key in ("theta", "precip_mm", "pet_mm", "tair_c")
    }
    axes = {"lat": 40 + np.arange(GRID_ROWS) / 4, "lon": np.arange(len(sites)) / 4, "time": records.time}
    return xr.Dataset(series, axes).transpose("time", ...)


def jobs(data):
    """Each job's name, its series, how often it takes each, and the job."""
    profiles = ten_years(data / "uscrn-profiles")
    lone = [replace(site, station="") for site in ten_years(data / "uscrn")]
    yield "the fit alone", lone, 1, lambda: [Inspection(site).response() for site in lone]
    for name, sites in {"stations with all depths": profiles, "lone sensors": lone}.items():
        records = to_records(sites)
        yield name, sites, 1, lambda records=records: sr.assess_resilience(records, event=EVENT).tables()
    grid = as_grid(lone)
    yield "pixels", lone, GRID_ROWS, lambda: sr.grid_resilience(grid, event=EVENT, workers=1, progress=False)


def cpu_ms(work, *given):
    start = time.process_time()
    work(*given)
    return 1000 * (time.process_time() - start)


def main(data):
    for name, sites, repeats, job in jobs(data):
        job(), pastas_expected(sites[0])  # both compile on their first call
        rounds = [
            (cpu_ms(job) / repeats, sum(cpu_ms(pastas_expected, site) for site in sites))
            for _ in range(ROUNDS)
        ]
        ours, theirs = np.median(rounds, axis=0) / len(sites)
        print(f"{name}, {len(sites)} series: {ours:.1f} ms, Pastas {theirs:.0f} ms, {theirs / ours:.1f}×")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(Path(sys.argv[1]))
