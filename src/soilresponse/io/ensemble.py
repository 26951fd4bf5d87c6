"""The members of an ensemble forecast of rain, and the wet case that a site keeps of them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from soilresponse.io.daily import Daily, filled
from soilresponse.records import Floats

MEMBER = "member "  # the start of each member's key among a station's weather
WET, WET_24H = "wet_precip_mm", "wet_24h_precip_mm"
WET_QUANTILE = 0.9
LEAST_MEMBERS = 10  # fewer cannot show that percentile


def with_members(weather: Daily, members: Sequence[pd.Series]) -> Daily:
    """The weather with these members' rain. Their mean stands in where it has no rain of its own."""
    known = [rain.dropna() for rain in members if rain.count()]
    if not known:
        return weather
    weather = filled(weather, {"precip_mm": pd.concat(known, axis=1).mean(axis=1).sort_index()})
    return weather | {
        f"{MEMBER}{number}": rain for number, rain in enumerate(known) if len(known) >= LEAST_MEMBERS
    }


def wet_rain(
    daily: Mapping[str, Floats], yesterday: Floats, so_far: Floats, irrigation: Floats
) -> dict[str, Floats]:
    """The wet case on the days with members, in mm. With P(t) a member's rain and irrigation on day t,

    wet_precip_mm(t) = Q(t) - Q(t-1), where Q(t) is the 90th percentile of P(1) + ... + P(t), and
    wet_24h_precip_mm(t) = the 90th percentile of P(t-1) + P(t), where P(0) is the site's own, `yesterday`.

    No member has less than the rain `so_far` on an unfinished day, and in 24 hours both may fall.
    Values that a table gives under these two names are kept.
    """
    members = np.array([rain for key, rain in daily.items() if key.startswith(MEMBER)], ndmin=2)
    if not (members.size or daily.keys() & {WET, WET_24H}):
        return {}
    unknown = np.full(len(yesterday), np.nan)
    wet = daily.get(WET, unknown) + irrigation
    wet_24h = daily.get(WET_24H, unknown) + irrigation + np.append(0, irrigation[:-1])
    if (days := np.flatnonzero(np.isfinite(members).any(axis=0))).size:
        ahead = slice(days[0], days[-1] + 1)
        forecast, fallen = members[:, ahead], np.nan_to_num(so_far[ahead])
        rain = np.maximum(forecast, fallen) + irrigation[ahead]
        before = np.insert(rain[:, :-1], 0, yesterday[days[0]], axis=1)
        wet[ahead] = np.diff(np.maximum.accumulate(_wet(rain.cumsum(axis=1))), prepend=0)
        wet_24h[ahead] = _wet(before + fallen + forecast + irrigation[ahead])
    return {WET: wet.round(6), WET_24H: wet_24h.round(6)}


def _wet(members: Floats) -> Floats:
    """Each day's percentile; NaN where most members have no value."""
    table = pd.DataFrame(members)
    return table.quantile(WET_QUANTILE).where(table.count() >= len(table) / 2).to_numpy()
