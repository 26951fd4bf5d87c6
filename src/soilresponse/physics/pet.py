"""Grass reference evapotranspiration in mm a day, on arrays that broadcast against each other.

Equation numbers are those of FAO-56: Allen et al. (1998), Irrigation and Drainage Paper 56.
Results are never negative, and are NaN where an input is. Latitude is in degrees north.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from refet import calcs

from soilresponse.records import Bools, Dates, Floats

# Literature: FAO-56.
LATENT_HEAT_MJ_KG = 2.45
USUAL_WIND_MS = 2.0  # FAO-56's stand-in where wind is not measured
INLAND_CLEARNESS = 0.16  # °C^-0.5, eq. 50: radiation from the daily range of temperature

# Judgement.
LEAST_MEASURED = 0.9  # an ingredient is used only if it was measured on this share of the days
FEWEST_SCALING_DAYS = 15  # of a calendar month, to compare two methods in it
LATEST_SCALING_DAYS = 30
LARGEST_RATIO = 3.0  # in deep frost an estimate is next to nothing, and a ratio would blow a mild day up


def _day_of_year(dates: Dates) -> Floats:
    return (dates.astype("datetime64[D]") - dates.astype("datetime64[Y]")).astype(float) + 1


def top_radiation(dates: Dates, lat: ArrayLike) -> Floats:
    """Radiation above the atmosphere in MJ/m² a day (eq. 21); zero in the polar night."""
    return np.maximum(calcs.ra_daily(np.radians(lat), _day_of_year(dates)), 0)


def daylight_hours(dates: Dates, lat: ArrayLike) -> Floats:
    """The length of the day (eq. 34)."""
    return 24 / np.pi * calcs.sunset_hour_angle(np.radians(lat), calcs.declination(_day_of_year(dates)))


def oudin(dates: Dates, lat: ArrayLike, tair_c: Floats) -> Floats:
    """From mean temperature alone: Oudin et al. (2005), doi:10.1016/j.jhydrol.2004.08.026."""
    return top_radiation(dates, lat) / LATENT_HEAT_MJ_KG * np.maximum(tair_c + 5, 0) / 100


def hargreaves(dates: Dates, lat: ArrayLike, tmin_c: Floats, tmax_c: Floats) -> Floats:
    """From the day's lowest and highest temperature (eq. 52)."""
    warmth = np.maximum((tmin_c + tmax_c) / 2 + 17.8, 0)
    return 0.0023 * warmth * _root_of_range(tmin_c, tmax_c) * top_radiation(dates, lat) / LATENT_HEAT_MJ_KG


def _root_of_range(tmin_c: Floats, tmax_c: Floats) -> Floats:
    return np.sqrt(np.where(tmax_c >= tmin_c, tmax_c - tmin_c, np.nan))


def penman_monteith(
    dates: Dates,
    lat: ArrayLike,
    tmin_c: Floats,
    tmax_c: Floats,
    *,
    solar_mj: Floats | None = None,
    vapour_kpa: Floats | None = None,
    wind_ms: Floats | float = USUAL_WIND_MS,
    elevation_m: float = 0.0,
) -> Floats:
    """Eq. 6, with wind at 2 m. Radiation and vapour pressure default to estimates from temperature."""
    top = top_radiation(dates, lat)
    clear_sky = calcs.rso_simple(top, elevation_m)
    if solar_mj is None:
        solar_mj = np.minimum(INLAND_CLEARNESS * _root_of_range(tmin_c, tmax_c) * top, clear_sky)
    if vapour_kpa is None:
        vapour_kpa = calcs.sat_vapor_pressure(tmin_c)  # eq. 48: dew forms at the night's lowest
    tmean_c = (tmin_c + tmax_c) / 2
    saturated_kpa = (calcs.sat_vapor_pressure(tmin_c) + calcs.sat_vapor_pressure(tmax_c)) / 2
    cloudiness = calcs.fcd_daily(*np.broadcast_arrays(solar_mj, clear_sky))
    pet = calcs.etsz(
        rn=calcs.rn_daily(solar_mj, calcs.rnl_daily(tmax_c, tmin_c, vapour_kpa, cloudiness)),
        g=0,
        tmean=tmean_c,
        u2=wind_ms,
        vpd=calcs.vpd(saturated_kpa, vapour_kpa),
        es_slope=calcs.es_slope(tmean_c),
        psy=0.000665 * calcs.air_pressure(elevation_m),  # eq. 8
        cn=900,
        cd=0.34,
    )
    return np.maximum(pet, 0)


def pet_ratio(record: Floats, other: Floats, latest: int = LATEST_SCALING_DAYS) -> float:
    """Sum of the record's PET over sum of the other, on the latest days that both have; NaN if too few.

    >>> pet_ratio(np.full(20, 3.0), np.full(20, 4.0)), pet_ratio(np.ones(5), np.ones(5))
    (0.75, nan)
    """
    both = np.flatnonzero(np.isfinite(record + other))[-latest:]
    if len(both) < FEWEST_SCALING_DAYS:
        return np.nan
    return float(np.clip(record[both].sum() / np.maximum(other[both].sum(), 1e-6), 0, LARGEST_RATIO))


def pet_ahead(dates: Dates, lat: float, weather: Mapping[str, Floats], wanted: Bools) -> Floats:
    """PET on the wanted days from their temperature, scaled to `weather["pet_mm"]` in the same month.

    A month that the record has not seen yet takes the ratio of its last 30 days.
    """
    given, result = weather["pet_mm"], np.full(len(dates), np.nan)
    months = dates.astype("datetime64[M]").astype(np.int64) % 12
    estimates = [oudin(dates, lat, weather["tair_c"])]
    if {"tmin_c", "tmax_c"} <= set(weather):
        estimates.append(hargreaves(dates, lat, weather["tmin_c"], weather["tmax_c"]))
    for estimate in estimates:  # the better one comes last
        for month in np.unique(months[wanted]):
            alike = months == month
            ratio = pet_ratio(given[alike], estimate[alike], latest=len(dates))
            ratio = ratio if np.isfinite(ratio) else pet_ratio(given, estimate)
            days = wanted & alike & np.isfinite(ratio * estimate)
            result[days] = ratio * estimate[days]
    return result


def best_pet(
    dates: Dates,
    lat: float,
    weather: Mapping[str, Floats],
    elevation_m: float = np.nan,
    stop: int | None = None,
) -> tuple[Floats, str]:
    """PET by the best single method that one station's weather supports throughout, and that method's name.

    `weather` holds `tair_c`, or `tmin_c` and `tmax_c`, and any of `solar_mj`, `sunshine_h`, `vapour_kpa`,
    `rhmin_pct` with `rhmax_pct`, `rh_pct` and `wind_ms`. A day that lacks an ingredient gets NaN: a change
    of method within a record would look like a change in the soil. Days from `stop` on, such as a
    forecast's, have no say in the choice.
    """
    known = np.any([np.isfinite(weather[k]) for k in ("tair_c", "tmin_c") if k in weather], axis=0)
    days = np.flatnonzero(known[:stop])

    def has(*keys: str) -> bool:
        return all(k in weather and np.isfinite(weather[k][days]).mean() >= LEAST_MEASURED for k in keys)

    mean_only = not has("tmin_c", "tmax_c") and "tair_c" in weather
    if mean_only and not (has("solar_mj") and (has("vapour_kpa") or has("rh_pct"))):
        return oudin(dates, lat, weather["tair_c"]), "Oudin from mean temperature"
    tmin_c, tmax_c = (weather["tair_c" if mean_only else key] for key in ("tmin_c", "tmax_c"))
    solar_mj = vapour_kpa = None
    if has("solar_mj"):
        solar_mj = weather["solar_mj"]
    elif has("sunshine_h"):
        sunny = np.minimum(weather["sunshine_h"] / np.maximum(daylight_hours(dates, lat), 1e-6), 1)
        solar_mj = (0.25 + 0.5 * sunny) * top_radiation(dates, lat)  # eq. 35
    coldest_kpa, warmest_kpa = calcs.sat_vapor_pressure(tmin_c), calcs.sat_vapor_pressure(tmax_c)
    if has("vapour_kpa"):
        vapour_kpa = weather["vapour_kpa"]
    elif has("rhmin_pct", "rhmax_pct"):
        vapour_kpa = (coldest_kpa * weather["rhmax_pct"] + warmest_kpa * weather["rhmin_pct"]) / 200  # eq. 17
    elif has("rh_pct"):
        vapour_kpa = weather["rh_pct"] * (coldest_kpa + warmest_kpa) / 200  # eq. 19
    if solar_mj is None and vapour_kpa is None:
        return hargreaves(dates, lat, tmin_c, tmax_c), "Hargreaves from lowest and highest temperature"
    pet = penman_monteith(
        dates,
        lat,
        tmin_c,
        tmax_c,
        solar_mj=solar_mj,
        vapour_kpa=vapour_kpa,
        wind_ms=weather["wind_ms"] if has("wind_ms") else USUAL_WIND_MS,
        elevation_m=float(np.nan_to_num(elevation_m)),
    )
    estimated = {
        "mean temperature for lowest and highest": mean_only,
        "radiation from temperature": solar_mj is None,
        "radiation from sunshine": solar_mj is not None and not has("solar_mj"),
        "humidity from temperature": vapour_kpa is None,
        "wind taken as 2 m/s": not has("wind_ms"),
    }
    return pet, ", ".join(["FAO-56 Penman-Monteith", *(text for text, used in estimated.items() if used)])
