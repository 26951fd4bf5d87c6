"""Water content for gaps and days ahead."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
lazy from plotly.graph_objects import Figure

from soilresponse.api.inputs import Data, read
from soilresponse.api.result import Days, long_table, named, require_water_content, with_plain_text
from soilresponse.compiled import side_by_side
from soilresponse.errors import SiteDeclined
from soilresponse.inspection.flags import clean
from soilresponse.inspection.station import Inspection
from soilresponse.io.output import Run, write_table
from soilresponse.reasons import sentences
from soilresponse.records import Site, Station, percent_unit, to_sites, to_stations
from soilresponse.response.fill import SOURCES, Filled, fill_station, require_span
lazy from soilresponse.report import figures as fig


@dataclass(frozen=True, repr=False, eq=False)
class Filling:
    """Each site's water content on every day with a reading or weather."""

    sites: Mapping[str, tuple[Site, Filled]]
    run: Run

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each site and day, with the 90 % band and where the value comes from."""
        return with_plain_text(self._table())

    def _table(self) -> pd.DataFrame:
        parts = []
        for site, filled in self.sites.values():
            band = {"theta": filled.theta, "theta_low": filled.low, "theta_high": filled.high}
            parts.append(Days(site, np.isfinite(filled.theta), {**band, "source": filled.source}))
        return long_table(parts, {"source": SOURCES})

    @property
    def summary(self) -> pd.DataFrame:
        """One row a site: days measured and filled, the model's NSE, and the reason if it was declined."""
        return pd.DataFrame(
            {
                "site": name,
                "measured": np.isfinite(site.theta).sum(),
                "filled": (np.isfinite(filled.theta) & np.isnan(site.theta)).sum(),
                "nse": filled.nse,
                "reason": sentences(filled.reasons),
            }
            for name, (site, filled) in self.sites.items()
        )

    def plot(self, site: str) -> Figure:
        """Draw one site's readings, and the filled days with their band.

        Parameters
        ----------
        site : str
            Its name, as in `summary`.

        Returns
        -------
        plotly.graph_objects.Figure
        """
        record, filled = named(site, self.sites)
        low, theta, high = (
            100 * np.where(np.isnan(record.theta), x, np.nan) for x in (filled.low, filled.theta, filled.high)
        )
        traces = [
            *fig.band(record.dates, low, high, "90 % band", fig.ORANGE),
            fig.line(record.dates, theta, "Filled", fig.ORANGE),
            fig.readings(record.dates, 100 * record.theta, "Measured"),
        ]
        return fig.to_plotly(
            fig.figure(traces, x="Date", y=f"Water content ({percent_unit(record.theta_unit)})")
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `table` as one CSV file.

        Parameters
        ----------
        path : path
            The file. One that exists is replaced only if soilresponse wrote it and it is unchanged.
        """
        write_table(path, self._table(), self.run)

    def __repr__(self) -> str:
        return f"Filling\n{self.summary}"


def fill(data: Data, *, check: bool = True) -> Filling:
    """Estimate water content, with a 90 % band, in gaps and on days ahead that have only weather.

    A water balance is fitted to each sensor. Its error is carried into a gap from the readings on both
    sides, and from the station's other sensors. See "The smoother" in docs/theory.md.

    Parameters
    ----------
    data : path, list of paths, pandas.DataFrame or xarray.Dataset
        Water content, rain and PET. A site needs 60 readings spread over 180 days.
        For reading options such as `weather` or `depth_cm`, pass the result of `read`.
    check : bool, default True
        Treat readings that fail a check as gaps.

    Returns
    -------
    Filling
        `table` has `site`, `date`, `theta`, `theta_low`, `theta_high` (m³/m³) and `source`. `summary` has
        a row for each site, with the `reason` if it could not be filled. Also ``plot(site)``, ``save(path)``.
    """
    records = read(data)
    require_water_content(records)
    sites = to_sites(records)
    stations = side_by_side(lambda station: _fill(station, check), to_stations(sites))
    found = {site.name: (site, filled) for station in stations for site, filled in station}
    return Filling({site.name: found[site.name] for site in sites}, Run.on(records, "fill", {"check": check}))


def _fill(station: Station, check: bool) -> list[tuple[Site, Filled]]:
    """A sensor that the model declines keeps its readings, and is no witness for the others."""
    fits, kept = [], []
    for site in map(clean, station.sites) if check else station.sites:
        try:
            response = Inspection(site).response()
            require_span(site)
            fits.append((site, response))
        except SiteDeclined as declined:
            measured = np.zeros(len(site.dates), np.int8)
            kept.append(
                (site, Filled(site.theta, site.theta, site.theta, measured, reasons=declined.reasons))
            )
    return kept + [(site, filled) for (site, _), filled in zip(fits, fill_station(fits), strict=True)]
