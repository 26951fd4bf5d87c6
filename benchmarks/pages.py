"""Size and speed of the resilience page on simulated networks: python benchmarks/pages.py"""

import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright

import soilresponse as sr
from soilresponse.demo.simulate import random_network
from soilresponse.records import to_records
from soilresponse.resilience.verdict import StationAssessment

CASES = ((1, 10, None), (60, 10, None), (500, 16, None), (500, 10, "tensiometer"), (600, 100, None))
DISTINCT = 12  # sites are repeated under other names; each is packed on its own, so that gains nothing


def network(sites, years, suction):
    simulated = random_network(min(sites, DISTINCT), years=years, suction=suction)
    result = sr.assess_resilience(to_records([one.site for one in simulated]), event=2018)
    repeated = (result.assessments[number % DISTINCT] for number in range(sites))
    named = [replace(a, site=replace(a.site, name=f"site {number}")) for number, a in enumerate(repeated)]
    stations = [StationAssessment(a.site.name, [a]) for a in named]
    return replace(result, assessments=named, station_assessments=stations)


def measure(browser, path, sites, years, suction):
    result = network(sites, years, suction)
    result.tables()  # a run writes them with or without the page
    start = time.process_time()
    size = path.write_bytes(result.html().encode())
    written, times = time.process_time() - start, [time.perf_counter()]
    tab = browser.new_page()
    tab.goto(path.as_uri())
    tab.wait_for_selector("body[data-ready]", timeout=120_000)
    times.append(time.perf_counter())
    tab.evaluate("choose(chooser.length - 1)")
    times.append(time.perf_counter())
    thinned = "one point in" in tab.locator("#panel").text_content()
    tab.close()
    seconds = dict(zip(("open s", "choose s"), pd.Series(times).diff()[1:], strict=True))
    return {
        "sites": sites,
        "years": years,
        "suction": bool(suction),
        "MB": size / 1e6,
        "thinned": thinned,
        "write CPU s": written,
    } | seconds


if __name__ == "__main__":
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for case in CASES:
            row = measure(chromium, Path(folder, "report.html"), *case)
            print(pd.DataFrame([row]).round(2).to_string(index=False, header=case == CASES[0]), flush=True)
