"""What a gauge tells beyond whole days' totals: the rain of any 24 hours, and of an unfinished day."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from soilresponse.io.dates import DAY_S
from soilresponse.physics.rain import max_24h_precip
from soilresponse.records import Floats

MAX_24H = "max_24h_precip_mm"
AT_LEAST = "least_precip_mm"  # of a day whose record is incomplete
TWO_DAYS = "two_days_precip_mm"  # the total of the two days from which MAX_24H was worked out
RAIN = ("precip_mm", MAX_24H, AT_LEAST, TWO_DAYS)


def within_days(stamps: Floats, amounts_mm: Floats, step: float, totals: pd.Series) -> dict[str, pd.Series]:
    """From readings finer than a day, and the totals of their whole days."""
    stamps, amounts_mm = stamps[amounts_mm > 0], amounts_mm[amounts_mm > 0]
    # Readings some hours apart cannot place a storm within their interval, so one more of them counts.
    window_s = DAY_S + step * (step > 3600) - step / 2
    fallen = np.append(0, amounts_mm.cumsum())
    in_window = fallen[1:] - fallen[np.searchsorted(stamps, stamps - window_s)]
    day, most = (stamps // DAY_S).astype(int) - totals.index[0], np.zeros(len(totals))
    np.maximum.at(most, day, in_window)
    return {
        MAX_24H: pd.Series(most, totals.index),
        AT_LEAST: pd.Series(np.bincount(day, amounts_mm, len(totals)), totals.index).where(totals.isna()),
        TWO_DAYS: totals + totals.shift(),
    }


def at_least(*gauges: Mapping[str, pd.Series]) -> pd.Series:
    """The most rain that any of the files gives for an unfinished day. A daily file's last day may be one."""
    gauges = tuple(gauge for gauge in gauges if "precip_mm" in gauge)
    last_days = [gauge["precip_mm"].index[-1] for gauge in gauges if TWO_DAYS not in gauge]
    known = [gauge[AT_LEAST].dropna() for gauge in gauges if AT_LEAST in gauge]
    known += [gauge["precip_mm"].reindex(last_days) for gauge in gauges]
    return pd.concat(known).groupby(level=0).max()


def site_rain(daily: Mapping[str, Floats], replaced: Mapping[str, Floats]) -> dict[str, Floats]:
    """A site's rain with its irrigation, and the most in 24 hours where days' totals do not give that.

    `replaced` is the site's own gauge if a weather file took its place. A storm there still counts.
    """
    unknown = np.full(len(daily["precip_mm"]), np.nan)
    rain = np.maximum(daily["precip_mm"], np.fmax(daily["precip_mm"], daily.get(AT_LEAST, unknown)))
    rain = rain + np.nan_to_num(daily.get("irrigation_mm", 0))
    most = _measured(daily, rain)
    if "precip_mm" in replaced:
        own = np.fmax(replaced["precip_mm"], replaced.get(AT_LEAST, unknown))
        storm = np.fmax(own, max_24h_precip(own, _measured(replaced, own)))
        most = np.where(storm.round(6) > max_24h_precip(rain, most), storm, most)
    return {"precip_mm": rain, MAX_24H: most}


def _measured(gauge: Mapping[str, Floats], rain: Floats) -> Floats:
    """The gauge's most in 24 hours, where it has read all of both days' rain."""
    most = gauge.get(MAX_24H, np.full(len(rain), np.nan))
    if TWO_DAYS not in gauge:
        return most
    return np.where(np.isclose(gauge[TWO_DAYS], rain + np.append(np.nan, rain)[:-1]), most, np.nan)
