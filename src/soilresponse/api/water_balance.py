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
    """The parameters, stores and fluxes of the model that `fill` and `assess_resilience` use.

    Stores are in mm at the end of the day, and fluxes in mm a day. `check` leaves flagged readings out.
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
