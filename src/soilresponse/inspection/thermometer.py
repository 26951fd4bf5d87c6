"""A thermometer that has failed. Many then read the end of their range, such as -40 °C."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from soilresponse.records import Bools, Floats, Site

# By judgement, in °C:
BITTER_C = -25.0  # no air stays as cold and steady as a dead thermometer, and no soil under milder air
STEADY_DAYS, STEADY_RANGE_C = 7, 0.5
COLDEST_SOIL_C = -35.0  # unless the air is known to be bitter
WIDEST_GAP_C = 30.0  # by which frozen soil may be colder than the day's air
STUCK_DAYS, SUMMER_C = 30, 15.0  # topsoil does not keep one value below zero for so long into warm weather
TOPSOIL_CM = 50.0  # permafrost may, further down


def dead_thermometer(site: Site, variable: str, causal: bool) -> Bools:
    """Cold that is too steady, or that the other thermometer contradicts."""
    if variable == "tair_c":
        return steady_cold(site.tair_c, causal) | ((site.tair_c < BITTER_C) & (site.tsoil_c > 10))
    soil, air = site.tsoil_c, site.tair_c
    found = ((soil < COLDEST_SOIL_C) & ~(air < BITTER_C)) | ((soil < -10) & (air - soil > WIDEST_GAP_C))
    if not site.depth_cm > TOPSOIL_CM:
        found |= _steady(soil, (soil < 0) & (air > SUMMER_C), STUCK_DAYS, 0.0, causal)
    return found | steady_cold(soil, causal)


def steady_cold(celsius: Floats, causal: bool = False) -> Bools:
    """Days of bitter cold within a week that hardly varies."""
    return _steady(celsius, celsius < BITTER_C, STEADY_DAYS, STEADY_RANGE_C, causal)


def _steady(celsius: Floats, suspect: Bools, days: int, range_c: float, causal: bool) -> Bools:
    """The spells of so many days within a range that end on a suspect day. With `causal`, only their ends."""
    if len(celsius) < days or not suspect.any():
        return np.zeros(len(celsius), bool)
    ends = np.zeros(len(celsius) - days + 1, bool)
    ends[suspect[days - 1 :]] = np.ptp(sliding_window_view(celsius, days)[suspect[days - 1 :]], 1) <= range_c
    return np.append(np.zeros(days - 1, bool), ends) if causal else np.convolve(ends, np.ones(days)) > 0
