"""Faults of the weather record: a gauge that has stopped, and a change of source or formula."""

from typing import NamedTuple

import numpy as np

from soilresponse.compiled import kernel
from soilresponse.inspection.breaks import Break
from soilresponse.inspection.steps import RAIN_DAYS, USUAL_STEPS, may_melt, usual_step, wettings
from soilresponse.physics.seasons import harmonics, year_fraction
from soilresponse.reasons import Cause, Reason, Remark
from soilresponse.records import YEAR_DAYS, Bools, Floats, Site

# By judgement; `python benchmarks/checks.py` shows their effect:
SHORTEST_DAYS = 14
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
            if not stopped and length >= SHORTEST_DAYS and missed >= FEWEST_MISSED:
                stopped = regained and missed + WETTING_WEIGHT * max(events - 1, 0) >= if_wetted
                stopped |= readings < length / 10 and missed >= if_unwatched
                if stopped and not causal:
                    found[start:day] = True
            found[day] = stopped
        if causal and not stopped:
            wet_days[_season(day)] += rain > 0
            days[_season(day)] += rain >= 0
    return found


# Breaks, by judgement:
BLOCK_DAYS = 91  # weather is about independent from one season to the next
LOW_SPELL = 0.8  # of the mean PET: no year is as dull as this


class WeatherTest(NamedTuple):
    name: str
    variable: str
    least_ratio: float  # climate alone does not move the long-term mean by this factor
    least_t: float  # well past what the search over all dates reaches by chance
    least_blocks: int  # on each side


PET = WeatherTest("PET", "pet_mm", 1.15, 6.0, 3)
RAIN = WeatherTest("rain", "precip_mm", 1.6, 5.5, 6)
WET_DAYS = WeatherTest("the number of days with rain", "precip_mm", 1.6, 7.0, 4)


@kernel
def _best_step(values: Floats, least_blocks: int) -> tuple[int, float, float]:
    """The day on which a series most clearly steps against its seasonal course, the ratio, and its t."""
    days = len(values)
    month = np.arange(days) * 48 // 1461 % 12  # four years have 48 months and 1461 days
    total, count = np.zeros(12), np.zeros(12)
    for day in range(days):
        if not np.isnan(values[day]):
            total[month[day]] += values[day]
            count[month[day]] += 1
    usual = total / np.maximum(count, 1)
    weights = 1 / np.maximum(usual, usual.mean() / 2 + 1e-9)  # a season with next to nothing has little say
    seen, due = np.zeros(days + 1), np.zeros(days + 1)
    for day in range(days):
        known, weight = not np.isnan(values[day]), weights[month[day]]
        seen[day + 1] = seen[day] + (values[day] * weight if known else 0.0)
        due[day + 1] = due[day] + (usual[month[day]] * weight if known else 0.0)

    step, clearest, margin = 0, 0.0, 0.7 * least_blocks * BLOCK_DAYS
    for day in range(days):
        before, after = due[day], due[-1] - due[day]
        if min(before, after) > margin:
            clarity = (seen[day] * due[-1] - seen[-1] * before) ** 2 / (before * after * due[-1])
            if clarity > clearest:
                step, clearest = day, clarity
    if not step:
        return 0, 1.0, 0.0
    earlier, later = seen[step] / due[step], (seen[-1] - seen[step]) / (due[-1] - due[step])
    scatter, blocks = 0.0, 0
    for start in range(step % BLOCK_DAYS, days - BLOCK_DAYS + 1, BLOCK_DAYS):
        stop, level = start + BLOCK_DAYS, earlier if start < step else later
        if due[stop] - due[start] > BLOCK_DAYS / 10:
            scatter += (seen[stop] - seen[start] - level * (due[stop] - due[start])) ** 2 / (
                due[stop] - due[start]
            )
            blocks += 1
    return step, (later + 1e-9) / (earlier + 1e-9), np.sqrt(clearest * max(blocks - 6, 0) / (scatter + 1e-9))


def _exact_day(site: Site, near: int, ratio: float) -> int:
    """Where within half a year PET steps: its logarithm, net of temperature, shows that in winter too."""
    weather = np.nan_to_num(np.column_stack([site.tair_c, site.precip_mm > 0]))
    day, known = np.arange(len(site.dates)), np.isfinite(site.pet_mm)
    terms = np.column_stack([day >= near, day >= 0, *harmonics(year_fraction(site.dates), 3), weather])[known]
    pet = np.log(site.pet_mm[known].clip(0) + 0.1)
    weights = np.linalg.lstsq(terms, pet)[0]
    beyond_half = np.sign(ratio - 1) * (pet - terms[:, 1:] @ weights[1:] - weights[0] / 2)
    window = np.abs(day[known] - near) < YEAR_DAYS / 2
    return int(day[known][window][np.argmin(np.cumsum(beyond_half[window]))] + 1) if window.any() else near


def _breaks(site: Site, values: Floats, test: WeatherTest, start: int, stop: int) -> list[Break]:
    step, ratio, t = _best_step(values[start:stop], test.least_blocks)
    if t < test.least_t or max(ratio, 1 / ratio) < test.least_ratio:
        return []
    verb, percent = "rises" if ratio > 1 else "falls", 100 * min(abs(ratio - 1), 9.99)
    reason = Reason(
        Remark.BREAK, "{name} {verb} by {percent:.0f} %", name=test.name, verb=verb, percent=percent
    )
    day = min(_exact_day(site, start + step, ratio), stop - 1) if test is PET else start + step
    here = Break(site.dates[day], Cause.WEATHER, ratio - 1, reason, test.variable)
    return [
        *_breaks(site, values, test, start, start + step),
        here,
        *_breaks(site, values, test, start + step, stop),
    ]


def _low_spell(site: Site) -> list[Break]:
    """Both ends of a spell of PET far below the usual, as when a gap was filled from another source.

    A spell far above it may be a drought, and is let be.
    """
    known, year = np.isfinite(site.pet_mm), int(YEAR_DAYS)
    total, count = np.cumsum(np.where(known, site.pet_mm, 0)), np.cumsum(known)
    total, count = total[year:] - total[:-year], count[year:] - count[:-year]
    whole = np.flatnonzero(count > 0.95 * year)
    if len(whole) < 3 * year:
        return []
    means = total[whole] / count[whole]
    if means.min() >= LOW_SPELL * means.mean():
        return []
    ratio = float(means.min() / np.median(means))
    first, last = whole[means < (1 + ratio) / 2 * np.median(means)][[0, -1]] + year // 2
    reason = Reason(Remark.BREAK, "PET is {share:.0%} lower for a spell", share=1 - ratio)
    return [
        Break(site.dates[_exact_day(site, day, step)], Cause.WEATHER, step - 1, reason, "pet_mm")
        for day, step in ((first, ratio), (last, 1 / max(ratio, 1e-3)))
    ]


def weather_breaks(site: Site) -> list[Break]:
    """Dates from which rain or PET stay at a level that climate alone would not bring: another source."""
    wet_days = np.where(np.isnan(site.precip_mm), np.nan, site.precip_mm > 0)
    series = ((site.pet_mm, PET), (site.precip_mm, RAIN), (wet_days, WET_DAYS))
    found = [shift for values, test in series for shift in _breaks(site, values, test, 0, len(values))]
    found += [] if any(one.variable == "pet_mm" for one in found) else _low_spell(site)
    return sorted(found, key=lambda one: (one.date, one.size))
