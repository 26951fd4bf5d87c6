"""How much more rain may fall than a forecast says."""

from dataclasses import replace

import numpy as np

from soilresponse.physics.stores import max_24h_precip
from soilresponse.records import Floats, Site

# Judgement. No archive of forecasts was at hand; `benchmarks/outlook.py` replays spoilt ones.
# They guard against clearing a day on which more rain falls, as `tests/test_outlook.py` shows.
ERROR_TODAY, ERROR_PER_DAY = 0.2, 0.05
UNFORESEEN_MM = 3.0


def with_forecast_error(site: Site, today: np.datetime64) -> Site:
    """The site with a wet scenario on its forecast days: those from `today` on, after its last reading.

    Today is one too if its suction is read more often than daily, since its rain may be still to come.
    An ensemble's wet scenario is kept. Without one, the rain P in mm, n days after today, may be

        P(n) + (0.2 + 0.05 n) (P(n-1) + P(n) + P(n+1) + 3 mm)

    So rain may be heavier, come a day early or late, or come unforeseen. P(n-1) is 0 if it was observed.
    """
    read = np.isfinite(site.theta) | np.isfinite(site.suction_kpa)
    readings, lead = read.cumsum(), (site.dates - today).astype(int)
    unfinished = (site.dates == today) & np.isfinite(site.last_suction_kpa)
    forecast = (site.dates >= today) & (readings == readings[-1:]) & (unfinished | ~read)
    if not forecast.any():
        return site
    rain = np.pad(np.where(forecast, np.nan_to_num(site.precip_mm), 0), 1)
    around = rain[:-2] + rain[1:-1] + rain[2:]
    extra = forecast * (ERROR_TODAY + ERROR_PER_DAY * lead) * (around + UNFORESEEN_MM)
    storm = max_24h_precip(site.precip_mm, site.max_24h_precip_mm) + extra + np.append(0, extra[:-1])
    stated = forecast & np.isnan(site.wet_precip_mm)
    return replace(
        site,
        wet_precip_mm=np.where(stated, site.precip_mm + extra, site.wet_precip_mm),
        wet_24h_precip_mm=np.where(stated, storm, site.wet_24h_precip_mm),
    )


def wet_rain(site: Site) -> Floats:
    """The site's rain with the wet scenario on forecast days. Its running total is never the smaller."""
    extra = np.nan_to_num(site.wet_precip_mm - site.precip_mm).cumsum().clip(0)
    return site.precip_mm + np.diff(extra, prepend=0)
