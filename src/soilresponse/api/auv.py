"""The autoencoder value and type of each site or satellite product."""

from dataclasses import dataclass

import pandas as pd
lazy import plotly.graph_objects as go

from soilresponse.api.inputs import Data, read
from soilresponse.api.result import Result
from soilresponse.errors import InputError
from soilresponse.inspection.flags import clean
from soilresponse.io.output import Run
from soilresponse.published.autoencoder import (
    WITHIN_KM,
    Autoencoder,
    Description,
    Pair,
    agreement,
    compare,
    correlation,
    product_of,
)
from soilresponse.reasons import sentences
from soilresponse.records import Site, to_sites
from soilresponse.report import auv as report
from soilresponse.report.figures import to_plotly


@dataclass(frozen=True, repr=False, eq=False)
class AutoencoderValues(Result):
    """`summary` has a row for each site, and `comparison` one for each station and satellite product."""

    summary: pd.DataFrame
    comparison: pd.DataFrame
    autoencoder: Autoencoder
    sites: list[Site]
    agreement: pd.DataFrame  # of each product with the stations
    correlation: float  # of the value with mean water content
    errors: pd.Series  # the three RMSE columns of `summary`, pooled over the sites

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"auv.csv": self.summary} | (
            {"comparison.csv": self.comparison} if len(self.comparison) else {}
        )

    def html(self) -> str:
        return report.page(
            self.summary,
            self.comparison,
            self.autoencoder,
            self.sites,
            self.agreement,
            self.correlation,
            self.errors,
        )

    def plot(self) -> go.Figure:
        """The values in rising order, by type (the paper's Figure 6a)."""
        return to_plotly(report.values_figure(self.summary, self.autoencoder))

    def plot_comparison(self) -> go.Figure:
        """Stations beside the satellite products at their places (Figure C1)."""
        if not self.comparison["product_auv"].notna().any():
            raise InputError("No station has a satellite series to compare with; see `.comparison`.")
        return to_plotly(report.comparison_figure(self.comparison))


def autoencoder_values(
    data: Data, *, variational: bool = False, within_km: float = WITHIN_KM, check: bool = True, seed: int = 0
) -> AutoencoderValues:
    """Describe each site's water content dynamics by one number, from 1.9 to 7.0, and by a type.

    One autoencoder is trained on all series, so values compare within one run only.

    Parameters
    ----------
    data : path, list of paths, pandas.DataFrame or xarray.Dataset
        Water content over at least ten months. Series with the label `product` are satellite data.
        For reading options such as `weather` or `depth_cm`, pass the result of `read`.
    variational : bool, default False
        Use a variational autoencoder.
    within_km : float, default 30
        A station is compared with each product's nearest series, if that lies within this distance.
    check : bool, default True
        Leave out readings that fail a check.
    seed : int, default 0
        For the training. The same input and seed give the same values.

    Returns
    -------
    AutoencoderValues
        `summary` has each site's `auv` and `type`, and `comparison` a row for each station and product.
        Also ``plot()``, ``plot_comparison()``, ``html()`` and ``save(folder)``.

    References
    ----------
    Aqel et al. (2024), sections 2.3 and 4.2, doi:10.5194/gmd-17-6949-2024.
    """
    if not within_km > 0:
        raise InputError(f"--within-km {within_km}: give a positive distance.")
    records = read(data)
    sites = [clean(site) if check else site for site in to_sites(records)]
    autoencoder = Autoencoder.fit(sites, seed=seed, variational=variational)
    summary = _in_words(pd.DataFrame(map(autoencoder.describe, sites), columns=Description._fields))
    summary.insert(0, "site", [site.name for site in sites])
    summary.insert(3, "product", [product_of(site) for site in sites])
    options = {"variational": variational, "within_km": within_km, "check": check}
    run, valued = Run.on(records, "auv", options, seed), summary.dropna(subset="auv")
    pairs = _in_words(pd.DataFrame(compare(autoencoder, sites, within_km), columns=Pair._fields))
    errors = (valued[["rmse", "rmse_window_mean", "rmse_overall_mean"]] ** 2).mean() ** 0.5
    r = correlation(valued["auv"], valued["mean_theta"])
    return AutoencoderValues(run, summary, pairs, autoencoder, sites, agreement(pairs), r, errors)


def _in_words(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(reason=table["reasons"].map(sentences)).drop(columns="reasons")
