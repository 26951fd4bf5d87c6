"""A rain gauge that has stopped."""

import numpy as np

from soilresponse.compiled import kernel
from soilresponse.inspection.steps import RAIN_DAYS, USUAL_STEPS, may_melt, usual_step, wettings
from soilresponse.records import YEAR_DAYS, Bools, Floats, Site

# By judgement; `python benchmarks/checks.py` shows their effect:
MONTHS = 12
# A spell without rain is measured by the wet days that its season usually brings; record droughts miss 20.
FEWEST_MISSED = 3.0  # fewer: a dry season, and whatever wets the soil is not rain
STOPPED = (22.0, 30.0)  # missed days that prove a stop: if the soil got wetter, and with no soil readings
DOUBTFUL = (5.5, 15.0)  # the same for a spell that is only pointed out
WETTING_WEIGHT = 9.0  # missed days that each sudden wetting adds, but the first: that may be a local shower
REGAINED = 0.025  # m³/m³ over the spell's driest day: the soil got wetter, if slowly
WETTING_SHARE = 0.4  # of a large step: a shower is enough, a last digit of 0.01 is not


def stopped_gauge(site: Site, variable: str, causal: bool) -> Bools:
    """Rainless weeks in which the soil got wet. If it stayed dry, or snow melted, the drought is real."""
    return _spells(site, np.where(may_melt(site), np.nan, site.theta), STOPPED, causal)


def doubtful_dry_spell(site: Site, variable: str, causal: bool) -> Bools:
    """The same on less evidence: too little to take a drought out of the record."""
    return _spells(site, site.theta, DOUBTFUL, causal)


def _spells(site: Site, theta: Floats, enough: tuple[float, float], causal: bool) -> Bools:
    watched = np.isfinite(site.theta)
    wetted = wettings(site, "theta", WETTING_SHARE)
    if np.isfinite(site.suction_kpa).any():
        wetted |= wettings(site, "suction_kpa") & ~watched
        watched |= np.isfinite(site.suction_kpa)
    noise = USUAL_STEPS * usual_step(site.theta)
    return _stopped(site.precip_mm, theta, noise, wetted, watched, enough, causal)


@kernel
def _season(day: int) -> int:
    return int(day * (MONTHS / YEAR_DAYS)) % MONTHS


@kernel
def _stopped(
    precip_mm: Floats,
    theta: Floats,
    noise: Floats,
    wetted: Bools,
    watched: Bools,
    enough: tuple[float, float],
    causal: bool,
) -> Bools:
    found = np.zeros(len(precip_mm), np.bool_)
    wet_days, days = np.zeros(MONTHS), np.full(MONTHS, 5.0)  # a season seen only briefly counts as dry
    if not causal:  # the whole record tells the climate; else the days so far do
        for day, rain in enumerate(precip_mm):
            wet_days[_season(day)] += rain > 0
            days[_season(day)] += rain >= 0
    last_water, (if_wetted, if_unwatched) = 0, enough
    start, missed, events, readings, driest, regained, stopped = 0, 0.0, 0, 0, np.inf, False, False
    for day, rain in enumerate(precip_mm):
        if rain > 0:
            start, missed, events, readings, regained, stopped = day + 1, 0.0, 0, 0, False, False
        if rain != 0:  # rain, or none known: the soil may get wet in the next days
            last_water, driest = day, np.inf
        else:
            missed += wet_days[_season(day)] / days[_season(day)]
            readings += watched[day]
            # A gauge's day may lag the probe's, so that rain is booked after the wetting it caused.
            booked_late = not causal and day + 1 < len(precip_mm) and precip_mm[day + 1] != 0
            if day - last_water > RAIN_DAYS and not booked_late:
                driest = np.inf if np.isnan(theta[day]) and watched[day] else np.fmin(driest, theta[day])
                regained |= wetted[day] or theta[day] - driest > max(REGAINED, noise[day])
                events += wetted[day]
            last_water = day if wetted[day] else last_water
            length = day + 1 - start
            if not stopped and missed >= FEWEST_MISSED:
                stopped = regained and missed + WETTING_WEIGHT * max(events - 1, 0) >= if_wetted
                stopped |= readings < length / 10 and missed >= if_unwatched
                if stopped and not causal:
                    found[start:day] = True
            found[day] = stopped
        if causal and not stopped:
            wet_days[_season(day)] += rain > 0
            days[_season(day)] += rain >= 0
    return found
