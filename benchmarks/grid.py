"""The grid commands on simulated ten-year cubes sampled like SMAP.

    python benchmarks/grid.py speed [--commands resilience suction auv] [--pixels 500 10000] [--workers 1 2]
    python benchmarks/grid.py accuracy
    python benchmarks/grid.py length

`speed` times the whole job, from time-contiguous Zarr to maps and report on disk: as a command, and with one
worker also as a Python call after the imports. A cube of 100,000 pixels takes about 3 GB in the temporary
folder. `length` cuts the record short before and after the drought.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
import psutil
import xarray as xr

import soilresponse as sr
from soilresponse.demo.satellite import as_retrieved, axes, true_cube

BLOCK = (20, 25)  # pixels that are simulated once, and repeated over the cube with fresh noise
COMMANDS = {  # options as words and as keywords
    "resilience": (["--event", 2018], {"event": 2018}),
    "suction": (["--depth", 2.5], {"depth_cm": 2.5}),
    "auv": ([], {}),
}
LATE, IN_DROUGHT = "2022-06-15", "2018-08-01"
# Pixels a side that share their weather, the patch's shift and the step of all pixels in vol %, and its date.
CASES = [(1, 2, 0, LATE), (1, 5, 0, LATE), (1, 5, 1, LATE), (1, 5, 2, IN_DROUGHT)]
CASES += [(30, 5, 0, LATE), (30, 5, 1, LATE), (30, 5, 2, LATE), (30, 5, 2, IN_DROUGHT)]


def write_cube(path, truth, pixels):
    """At least that many pixels, in whole blocks. Returns their number."""
    blocks = -(-pixels // truth["theta"][0].size)
    down = max(n for n in range(1, int(blocks**0.5) + 1) if blocks % n == 0)
    shape, days = (down * BLOCK[0], blocks // down * BLOCK[1]), truth.sizes["time"]
    empty = dask.array.empty((days, *shape), dtype="float32", chunks=(days, *BLOCK))
    frame = xr.Dataset(
        {name: (truth[name].dims, empty) for name in truth}, axes(shape) | {"time": truth["time"]}
    )
    frame.to_zarr(path, compute=False, zarr_format=2)
    for number, corner in enumerate(np.ndindex(down, blocks // down)):
        region = {
            dim: slice(at * n, (at + 1) * n) for dim, at, n in zip(("lat", "lon"), corner, BLOCK, strict=True)
        }
        as_retrieved(truth, number).drop_vars(truth.coords).to_zarr(path, region=region)
    return shape[0] * shape[1]


def measure(command, cube, out, workers):
    """Seconds, CPU seconds and the peak of resident memory in GB, of the command and its workers together."""
    words = ["grid", command, cube, *COMMANDS[command][0], "--out", out, "--workers", workers]
    start, before, peak = time.perf_counter(), os.times(), 0
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        run = psutil.Popen([sys.executable, "-m", "soilresponse", *map(str, words)], stdout=log, stderr=log)
        while run.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (run, *run.children(recursive=True))))
            time.sleep(0.2)
        if run.returncode:
            log.seek(0)
            sys.exit(log.read())
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - start, cpu, peak / 1e9


def call(command, cube, out=None):
    """Seconds and CPU seconds of the Python function, in this process."""
    start, cpu = time.perf_counter(), time.process_time()
    getattr(sr, f"grid_{command}")(cube, out, **COMMANDS[command][1], workers=1, progress=False)
    return time.perf_counter() - start, time.process_time() - cpu


def speed(commands, sizes, worker_counts):
    changed = np.zeros(BLOCK, bool)
    changed[:10, :5] = True
    truth, rows = true_cube(changed), []
    for command in commands:
        call(command, as_retrieved(truth).isel(lat=[0]))  # imports, and fills Numba's cache
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            pixels = write_cube(cube := Path(folder, "cube.zarr"), truth, size)
            for command, workers in product(commands, worker_counts):
                out = Path(folder, f"{command}-{workers}")
                rows.append((command, "command", pixels, workers, *measure(command, cube, out, workers)))
                if workers == 1:
                    rows.append((command, "Python", pixels, 1, *call(command, cube, f"{out}-call"), np.nan))
    table = pd.DataFrame(rows, columns=["job", "as", "pixels", "workers", "seconds", "CPU s", "peak GB"])
    return table.assign(**{"CPU ms a pixel": 1000 * table["CPU s"] / table["pixels"]})


def length(seed):
    changed = np.indices((12, 20))[1] < 6
    cube, rows = as_retrieved(true_cube(changed, seed=seed), seed), []
    for before, after in [(1, 5), (2, 1), (2, 3), (4, 1), (4, 3), (4, 5)]:
        part = cube.sel(time=slice(str(2018 - before), str(2018 + after)))
        result = sr.grid_resilience(part, event=2018, workers=1, progress=False)
        state, limit = result["state"].values, result.table["detection_limit"].median()
        shares = (state[changed] == "changed", state[changed] == "stable", state[~changed] == "stable")
        rows.append((before, after, *(100 * share.mean() for share in shares), limit))
    shown = ["patch changed %", "patch stable %", "others stable %", "detection limit"]
    return pd.DataFrame(rows, columns=["years before", "years after", *shown])


def accuracy(seed):
    changed = np.zeros((30, 30), bool)
    changed[5:15, 8:23] = True
    rows = []
    for cells, shift, step, day in CASES:
        if not step:
            cube = as_retrieved(true_cube(changed, shift=shift, weather_cells=cells, seed=seed), seed)
        offset = (cube["time"] >= np.datetime64(day)).astype("float32") * step / 100
        maps = sr.grid_resilience(cube.assign(theta=cube["theta"] - offset), event=2018, progress=False).maps
        state, found = maps["state"].values, maps["discovery"].values == 1
        alarm = (state == 1) | (state == 2)
        rows.append(
            {
                "weather series": changed.size // cells**2,
                "patch, vol %": shift,
                "step": f"{step} on {day}" if step else "none",
                "patch changed %": 100 * (state[changed] == 2).mean(),
                "patch inconclusive %": 100 * (state[changed] == 3).mean(),
                "false alarms %": 100 * alarm[~changed].mean(),
                "false discoveries %": 100 * found[~changed].sum() / max(found.sum(), 1),
                "others stable %": 100 * (state[~changed] == 0).mean(),
                "steps reported": maps.attrs["satellite_changes"] or "none",
                "withheld": maps.attrs["withheld"],
            }
        )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["speed", "accuracy", "length"])
    parser.add_argument("--commands", choices=COMMANDS, nargs="+", default=list(COMMANDS))
    parser.add_argument("--pixels", type=int, nargs="+", default=[500, 10_000])
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    if given.what == "speed":
        table = speed(given.commands, given.pixels, given.workers)
    else:
        table = (accuracy if given.what == "accuracy" else length)(given.seed)
    print(table.to_string(index=False, float_format="{:.2f}".format))
