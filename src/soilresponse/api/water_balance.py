"""The fitted water balance of each site, to be looked at."""

from dataclasses import dataclass

import pandas as pd

from soilresponse.api.inputs import Data, read
from soilresponse.api.result import require_water_content
from soilresponse.compiled import side_by_side
from soilresponse.errors import SiteDeclined
from soilresponse.inspection.station import Inspection
from soilresponse.physics.water_balance import BUDGET, PARAMETERS
from soilresponse.records import Site, to_sites


@dataclass(frozen=True, eq=False)
class WaterBalance:
    """`parameters` has a row for each site and parameter, and `daily` one for each site and day."""

    parameters: pd.DataFrame
    daily: pd.DataFrame
    declined: dict[str, str]  # the sites without a model, and why


def water_balance(data: Data, *, check: bool = True) -> WaterBalance:
    """Fit the water balance that `fill` and `assess_resilience` use, and show its stores and fluxes.

    Only water content is fitted, so the fluxes are the model's account and not measurements.
    See "The water balance" in docs/theory.md.

    Parameters
    ----------
    data : path, list of paths, pandas.DataFrame or xarray.Dataset
        Water content, rain and PET. With air temperature, snow and frost are modelled too.
        For reading options such as `weather` or `depth_cm`, pass the result of `read`.
    check : bool, default True
        Leave out readings that fail a check.

    Returns
    -------
    WaterBalance
        `parameters` has a row for each site and parameter, with its unit and meaning. `daily` has the read
        and the expected water content in m³/m³, the stores in mm at the end of the day, and the fluxes in
        mm a day. `declined` gives the reason for each site that has no fit.
    """
    records, declined = read(data), {}
    require_water_content(records)
    declared = pd.DataFrame(PARAMETERS.values()).assign(parameter=list(PARAMETERS))

    def tables(raw: Site) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        inspection = Inspection.screened(raw, check=check)
        site = inspection.site
        try:
            fit = inspection.response()
        except SiteDeclined as reason:
            declined[site.name] = str(reason)
            return None
        days = {"site": site.name, "date": site.dates, "theta": site.theta, "expected": fit.expected}
        return declared.assign(site=site.name, value=fit.parameters), pd.DataFrame(days | fit.budget(site))

    found = list(filter(None, side_by_side(tables, to_sites(records))))
    columns = (
        ["site", "parameter", "value", "unit", "meaning", "low", "usual", "high"],
        ["site", "date", "theta", "expected", *BUDGET],
    )
    parameters, daily = (
        pd.concat([pair[n] for pair in found] or [pd.DataFrame()], ignore_index=True).reindex(columns=names)
        for n, names in enumerate(columns)
    )
    return WaterBalance(parameters, daily, declined)
