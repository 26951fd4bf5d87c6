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
    """Radiation above the atmosphere, Ra, in MJ/m² a day (FAO-56, eq. 21).

        Ra = (24 · 60 / π) Gsc dr (ωs sin φ sin δ + cos φ cos δ sin ωs)

    Gsc is 0.082 MJ/m² a minute, and dr the inverse relative distance to the sun. The latitude φ, the sun's
    declination δ and the sunset hour angle ωs are in radians. Ra is zero in the polar night.
    """
    return np.maximum(calcs.ra_daily(np.radians(lat), _day_of_year(dates)), 0)


def daylight_hours(dates: Dates, lat: ArrayLike) -> Floats:
    """The length of the day in hours: 24 ωs / π, for the sunset hour angle ωs (FAO-56, eq. 34)."""
    return 24 / np.pi * calcs.sunset_hour_angle(np.radians(lat), calcs.declination(_day_of_year(dates)))


def oudin(dates: Dates, lat: ArrayLike, tair_c: Floats) -> Floats:
    """PET in mm a day, from mean temperature alone.

        PET = (Ra / λ) (T + 5) / 100, and zero below -5 °C

    Ra is `top_radiation`, and λ is 2.45 MJ/kg. The formula was made for rainfall-runoff models. It follows
    the season, but not a day's wind, humidity or cloud.

    Parameters
    ----------
    dates : array of datetime64
        The days.
    lat : float or array
        Latitude in degrees north.
    tair_c : array
        The day's mean air temperature T in °C.

    References
    ----------
    Oudin et al. (2005), doi:10.1016/j.jhydrol.2004.08.026.
    """
    return top_radiation(dates, lat) / LATENT_HEAT_MJ_KG * np.maximum(tair_c + 5, 0) / 100


def hargreaves(dates: Dates, lat: ArrayLike, tmin_c: Floats, tmax_c: Floats) -> Floats:
    """PET in mm a day, from the day's lowest and highest temperature (FAO-56, eq. 52).

        PET = 0.0023 (T + 17.8) √(Tmax - Tmin) Ra / λ

    T is the mean of the two, Ra is `top_radiation`, and λ is 2.45 MJ/kg. The range of temperature stands in
    for sunshine and dry air, so the result tends to be low in strong wind and high in humid air.
    It is NaN where Tmax is below Tmin.

    Parameters
    ----------
    dates : array of datetime64
        The days.
    lat : float or array
        Latitude in degrees north.
    tmin_c, tmax_c : array
        The day's lowest and highest air temperature in °C.
    """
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
    """PET in mm a day of well-watered grass, 12 cm tall (FAO-56, eq. 6).

        PET = (0.408 Δ Rn + γ (900 / (T + 273)) u (es - ea)) / (Δ + γ (1 + 0.34 u))

    Rn is net radiation in MJ/m² a day, and T the mean of Tmin and Tmax. es is the mean of their saturation
    vapour pressures in kPa. Its slope Δ and the psychrometric constant γ are in kPa/°C. The form holds for
    whole days, over which the heat flux into the soil is taken as zero.

    Parameters
    ----------
    dates : array of datetime64
        The days.
    lat : float or array
        Latitude in degrees north.
    tmin_c, tmax_c : array
        The day's lowest and highest air temperature in °C.
    solar_mj : array, optional
        Incoming shortwave radiation in MJ/m² a day. Unless given: 0.16 √(Tmax - Tmin) Ra (eq. 50), which
        holds inland, and at most that of a clear sky.
    vapour_kpa : array, optional
        Vapour pressure ea. Unless given: saturation at Tmin (eq. 48), which is too humid in arid places.
    wind_ms : array or float, default 2
        Wind speed u at a height of 2 m.
    elevation_m : float, default 0
        Above sea level, for air pressure and clear-sky radiation.
    """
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
