"""Wall time and peak memory of each station command and of its Python call, on simulated networks.

python benchmarks/timing.py [--commands NAME ...] [--sizes SITESxYEARS ...] [--limit SECONDS] [--keep FOLDER]

A command reads a CSV file for each site and writes its results and report. Its Python call is timed within
the same run, from the records in memory to the result. Each runs once, in a process of its own, with compiled
code cached; the size `first` times runs with nothing compiled. Linux and macOS only.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

# The command's words, and the function in `soilresponse.api` that does its work.
COMMANDS = {
    "read": ("read --out out.csv", "inputs:read"),
    "init": ("init --out network.toml", "inputs:draft_network"),
    "check": ("check --out out", "check:check"),
    "resilience": ("resilience --event 2018 --out out", "resilience:assess_resilience"),
    "stl-nn": ("resilience --event 2018 --method stl-nn --out out", "resilience:assess_resilience"),
    "fill": ("fill --out out.csv", "fill:fill"),
    "suction fit": ("suction fit --out out.npz", "suction:SuctionModel.fit"),
    "suction predict": ("suction predict --out out", "suction:SuctionModel.predict"),
    "suction evaluate": ("suction evaluate --split years --out out", "evaluate:evaluate_suction"),
    "auv": ("auv --out out", "auv:autoencoder_values"),
    "retention": ("retention --out out", "retention:retention_curves"),
}
SIZES = ("first", "1x10", "1x100", "60x10", "600x10")
START_SIZE, START_LIMIT = "2x10", 180  # for runs that compile, in seconds; auv refuses a single site
SIMULATE = """
import os, sys, pandas as pd
from soilresponse.demo.simulate import random_network
folder, sites, years = sys.argv[1], *map(int, sys.argv[2].split("x"))
os.makedirs(folder)
for soil in random_network(sites, years=years, depth_cm=35, suction="tensiometer"):
    names = "theta", "suction_kpa", "precip_mm", "pet_mm", "tair_c"
    table = pd.DataFrame({"date": soil.site.dates} | {name: getattr(soil.site, name) for name in names})
    table.to_csv(f"{folder}/{soil.site.name}.csv", index=False)
"""
COMMAND = """
import pkgutil, sys, time
from unittest.mock import patch
from soilresponse.cli import main
name = "soilresponse.api." + sys.argv[1]
call = pkgutil.resolve_name(name)
def timed(*given, **options):
    start, result = time.perf_counter(), call(*given, **options)
    print("\\nCALL", time.perf_counter() - start)
    return result
with patch(name.replace(":", "."), timed):
    main(sys.argv[2:])
"""


def measure(words, limit, cache):
    """A table cell for `python WORDS`. This process stays small, since a child inherits its peak memory."""
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        env, start = os.environ | {"NUMBA_CACHE_DIR": str(cache)}, time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *map(str, words)], cwd=home, env=env, stdout=log, stderr=log
        )
        timer = threading.Timer(limit, child.kill)
        timer.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
        finally:
            timer.cancel()
        seconds, child.returncode = time.perf_counter() - start, status
        log.seek(0)
        lines = log.read().splitlines()
    if seconds >= limit:
        return f"over {limit:g} s"
    if status:
        return "refused" if lines[-1].startswith("Error") else f"failed: {lines[-1][:80]}"
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    call = "".join(f" ({float(line[5:]):.1f})" for line in lines if line.startswith("CALL "))
    return f"{seconds:.2f}{call} s, {megabytes:.0f} MB"


def command(name, folder):
    return ["-c", COMMAND, COMMANDS[name][1], *COMMANDS[name][0].split(), folder]


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS), metavar="NAME")
    parser.add_argument("--sizes", nargs="+", default=SIZES, metavar="SITESxYEARS")
    parser.add_argument("--limit", type=float, default=1800, help="seconds after which a run is stopped")
    parser.add_argument("--keep", type=Path, help="folder in which simulated networks are kept for next time")
    asked = parser.parse_args()
    sizes = [size for size in asked.sizes if size != "first"]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        data = (asked.keep or scratch).resolve()
        for size in {START_SIZE, *sizes}:
            if not (data / size).exists():
                subprocess.run([sys.executable, "-c", SIMULATE, data / size, size], check=True)
        if "first" in asked.sizes:
            starts = {"--help": ["-m", "soilresponse", "--help"], "demo": ["-m", "soilresponse", "demo"]}
            starts |= {name: command(name, data / START_SIZE) for name in asked.commands}
            heading("Command (2 sites, 10 years)", "First run, with nothing compiled", "Later run")
            for name, words in starts.items():
                row(name, *(measure(words, START_LIMIT, scratch / f"cache {name}") for _ in range(2)))
        cache = Path(os.environ.get("NUMBA_CACHE_DIR", scratch / "cache")).resolve()
        if not sizes:
            return
        heading("Sites x years", *sizes)
        for name in asked.commands:
            measure(command(name, data / START_SIZE), START_LIMIT, cache)  # fills the cache
            row(name, *(measure(command(name, data / size), asked.limit, cache) for size in sizes))


if __name__ == "__main__":
    main()
