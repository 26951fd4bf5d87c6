"""What a gauge tells beyond whole days' totals: the rain of any 24 hours, and of an unfinished day."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from soilresponse.io.dates import DAY_S
from soilresponse.physics.stores import max_24h_precip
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


def continued(first: Mapping[str, pd.Series], second: Mapping[str, pd.Series]) -> pd.Series:
    """The first file's rain, then the second's. On a daily file's last day, maybe unfinished, more wins."""
    rain, later = first["precip_mm"].align(second["precip_mm"])
    last_days = [gauge["precip_mm"].index[-1] for gauge in (first, second) if TWO_DAYS not in gauge]
    return later.where(rain.isna() | (rain.index.isin(last_days) & (later > rain)), rain)


def site_rain(daily: Mapping[str, Floats], replaced: Mapping[str, Floats]) -> dict[str, Floats]:
    """A site's rain with its irrigation, and the most in 24 hours where days' totals do not give that.

    `replaced` is the site's own gauge if a weather file took its place. A storm there still counts.
    """
    given, unknown = daily["precip_mm"], np.full(len(daily["precip_mm"]), np.nan)
    so_far, irrigation = daily.get(AT_LEAST, unknown), np.nan_to_num(daily.get("irrigation_mm", 0))
    rain = np.where(so_far > given, so_far, given) + irrigation
    most = _measured(daily, rain)
    own = np.fmax(replaced.get("precip_mm", unknown), replaced.get(AT_LEAST, unknown))
    so_far = np.fmax(so_far, replaced.get(AT_LEAST, unknown))
    yesterday = np.append(np.nan, np.fmax(rain, own))[:-1]
    # What is forecast for an unfinished day may all fall on top of its rain so far.
    unfinished = np.where(so_far > 0, so_far + given + irrigation + yesterday, np.nan)
    storm = np.fmax.reduce([unfinished, own, max_24h_precip(own, _measured(replaced, own))])
    most = np.where(storm.round(6) > max_24h_precip(rain, most), storm, most)
    return {
        "precip_mm": rain,
        MAX_24H: most,
        AT_LEAST: np.where(np.isnan(rain) & (so_far > 0), so_far, np.nan),
    }


def _measured(gauge: Mapping[str, Floats], rain: Floats) -> Floats:
    """The gauge's most in 24 hours, where it has read all of both days' rain."""
    most = gauge.get(MAX_24H, np.full(len(rain), np.nan))
    if TWO_DAYS not in gauge:
        return most
    return np.where(np.isclose(gauge[TWO_DAYS], rain + np.append(np.nan, rain)[:-1]), most, np.nan)
