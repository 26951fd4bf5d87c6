"""Water content on withheld days of real stations: from weather alone, and as `fill` gives it.

python benchmarks/fill_accuracy.py FOLDER [--no-peers]   (such as DATA/uscrn-profiles)
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import soilresponse as sr
from soilresponse.inspection.flags import clean
from soilresponse.metrics import nse
from soilresponse.records import DAY, to_sites, to_stations
from soilresponse.response.fill import fill_site, fill_station
from soilresponse.response.model import fit_response

GAPS = {
    "every fourth year": lambda dates: dates.astype("datetime64[Y]").astype(int) % 4 == 1,
    "30 days": lambda dates: dates.astype(int) // 30 % 11 == 0,
    "last year": lambda dates: dates > dates[-1] - 365 * DAY,
}
LEAST_READINGS, LEAST_WITHHELD = 1500, 100


def peers():
    if "--no-peers" in sys.argv:
        return {}
    from peers import boosting_expected, pastas_expected

    return {"boosting": boosting_expected, "Pastas": pastas_expected}


def error_of_means(errors, period, least_days):
    """The root mean square of the periods' mean errors, in vol %."""
    groups = errors.groupby(errors.index.to_period(period))
    return 100 * np.sqrt((groups.mean()[groups.count() >= least_days] ** 2).mean())


def scores(site, others, gap):
    """A row for each method, all on the same days. The station's other sensors keep their readings."""
    given = replace(site, theta=np.where(gap(site.dates), np.nan, site.theta))
    days = gap(site.dates) & np.isfinite(site.theta + site.precip_mm + site.pet_mm)
    if days.sum() < LEAST_WITHHELD:
        return
    response, truth = fit_response(given), site.theta[days]
    bands = {
        "fill, lone sensor": fill_site(given, response),
        "fill, station": fill_station([(given, response), *others])[0],
    }
    answers = {name: peer(given) for name, peer in peers().items()} | {"weather alone": response.expected}
    for method, answer in (answers | {name: band.theta for name, band in bands.items()}).items():
        errors = pd.Series(truth - answer[days], pd.DatetimeIndex(site.dates[days]))
        row = {"method": method, "NSE": nse(truth, answer[days])}
        row["NSE to 20 cm" if site.depth_cm <= 20 else "NSE deeper"] = row["NSE"]
        row |= {"quarters": error_of_means(errors, "Q", 45), "years": error_of_means(errors, "Y", 150)}
        if band := bands.get(method):
            row["band holds"] = np.mean((band.low[days] <= truth) & (truth <= band.high[days]))
        yield row


def main(folder):
    sites = [
        site
        for site in map(clean, to_sites(sr.read(folder)))
        if np.isfinite(site.theta).sum() > LEAST_READINGS
    ]
    stations = [[(site, fit_response(site)) for site in station.sites] for station in to_stations(sites)]
    for name, gap in GAPS.items():
        methods = pd.DataFrame(
            row
            for fits in stations
            for site, _ in fits
            for row in scores(site, [fit for fit in fits if fit[0] is not site], gap)
        ).groupby("method", sort=False)
        table = methods.median().assign(**{"band holds": methods["band holds"].mean()})
        print(f"\nWithheld: {name}. Medians of {methods.size().max()} sensors; the band's share is a mean")
        print(table.round(3).to_string())


if __name__ == "__main__":
    main(sys.argv[1])
