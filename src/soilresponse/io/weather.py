"""Where weather comes from, how it joins a site's soil readings, and how it is completed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from refet.calcs import sat_vapor_pressure

from soilresponse.errors import InputError
from soilresponse.io.daily import AT_LEAST, MAX_24H, TWO_DAYS, WATER, Daily, filled
from soilresponse.io.ensemble import MEMBER, WET, WET_24H, wet_rain
from soilresponse.io.notes import Notes, some
from soilresponse.io.roles import FACTS
from soilresponse.io.stations import SensorSeries, StationSeries
from soilresponse.io.vocabulary import PROBES
from soilresponse.physics.pet import FEWEST_SCALING_DAYS, best_pet, pet_ahead, pet_ratio
from soilresponse.physics.stores import max_24h_precip
from soilresponse.records import UNITS, Bools, Dates, Floats, Site

RAIN = ("precip_mm", MAX_24H, AT_LEAST, TWO_DAYS, WET, WET_24H)
FORECAST_PET = "forecast_pet_mm"  # kept apart until the record's own PET is known
OPEN_METEO = "open-meteo"
Sources = tuple[Path | str, ...]  # of weather: files, or OPEN_METEO alone
WEATHER_KEYS = ("weather", "weather_station")  # the settings that choose a site's weather

# Judgement, in days.
SPIN_UP_DAYS = 731  # of weather kept before the first soil reading, for the water balance to settle
MOST_DAYS_FORECAST = 50  # a longer file of weather is taken for a station's record
MOST_SHARED_DAYS = 100  # between parts of one weather record, such as observations and a forecast


class WeatherSource(Protocol):
    """Gives a site daily weather in place of its own."""

    def weather_for(
        self, names: Sequence[str], facts: Mapping[str, Any], station: StationSeries
    ) -> tuple[str, StationSeries]:
        """The weather's identity, equal for all sites that get the same, and its series in our units.

        `names` are the site's own and then its station's. `facts` has its settings and its station's
        position, and `station` the readings whose days the weather should cover.
        """


@dataclass
class WeatherFiles:
    """The stations in the files that a site's `weather` names."""

    paths: Sequence[Path]
    stations: dict[str, StationSeries]

    def weather_for(
        self, names: Sequence[str], facts: Mapping[str, Any], station: StationSeries
    ) -> tuple[str, StationSeries]:
        """That of the site's `weather_station`, or of the station named like the site, or of the only one."""
        place, stations, wanted = some(map(str, self.paths)), self.stations, facts.get("weather_station")
        if not stations:
            raise InputError(f"{place} holds no weather. Name its columns with --column.")
        if wanted and wanted not in stations:
            raise InputError(f"{place} has no station {wanted!r}, only {some(stations)}.")
        if named := next(filter(None, map(stations.get, (wanted or "", *names))), None):
            named = reduce(with_forecast, [] if named.by_stem else self._forecasts, named)
        if chosen := named or self._whole:
            return f"{chosen.name} in {', '.join(map(str, self.paths))}", chosen
        raise InputError(
            f"{place} holds several stations ({some(stations)}), and none is called {names[0]!r}. "
            "Give each site its `weather` or `weather_station` in the table of sites or the network file."
        )

    @cached_property
    def _forecasts(self) -> list[StationSeries]:
        """Short files that name no station. They continue each station of a table that names its own."""
        unnamed = [station for station in self.stations.values() if station.by_stem]
        return [one for one in unnamed if max(map(len, one.weather.values())) <= MOST_DAYS_FORECAST]

    @cached_property
    def _whole(self) -> StationSeries | None:
        """All as one record, unless the files name several, or give a variable for many of the same days."""
        if sum(not station.by_stem for station in self.stations.values()) > 1:
            return None
        whole, *parts = self.stations.values()
        for part in parts:
            pairs = [(whole.weather[key], part.weather[key]) for key in whole.weather.keys() & part.weather]
            if any((a + b).count() > min(MOST_SHARED_DAYS, max(len(a), len(b)) / 2) for a, b in pairs):
                return None
            weather = continued(whole.weather, part.weather)
            whole = StationSeries(some(self.stations, 3), [], weather, part.facts | whole.facts)
        return whole


def make_site(
    name: str,
    sensor: SensorSeries,
    station: StationSeries,
    joined: StationSeries | None,
    forecast: StationSeries | None,
    facts: Mapping[str, Any],
    notes: Notes,
) -> Site:
    """The site from its spin-up to the last day of soil or weather.

    Joined weather replaces its own, and a forecast continues whichever it has.
    """
    elsewhere = {key: series for key, series in joined.weather.items() if key != "tsoil_c"} if joined else {}
    weather = station.weather | sensor.water
    rain = [key for key in weather if key in RAIN or key.startswith(MEMBER)]
    gauge = {key: weather.pop(key) for key in rain if "precip_mm" in elsewhere}
    weather |= elsewhere
    if "irrigation_mm" in sensor.water:
        weather["irrigation_mm"] = sensor.water["irrigation_mm"]
    if own_water := [key for key, series in sensor.water.items() if key in WATER and weather[key] is series]:
        notes.add(name, f"has its own {' and '.join(own_water)}")
    if joined and "pet_mm" in station.weather and "pet_mm" not in joined.weather:
        notes.add(name, "keeps its own PET, since the weather file gives none")
    if forecast:
        later = _without_past_rain(forecast.weather, weather, station.span[1])
        if "pet_mm" in later and weather.keys() & {"pet_mm", "tair_c", "tmin_c"}:
            later[FORECAST_PET] = later.pop("pet_mm")
        for remark in _forecast_remarks(weather, later):
            notes.add(name, remark)
        weather = with_forecast(replace(station, weather=weather), replace(forecast, weather=later)).weather
    every = [series.index for series in (*sensor.series.values(), *weather.values())]
    soil = [series.index for key, series in sensor.series.items() if key in PROBES]
    (start, end), (first, last) = _span(every), _span(soil or every)
    start = max(start, first - SPIN_UP_DAYS)
    days, dates = pd.RangeIndex(start, end), np.arange(start, end).astype("datetime64[D]")
    daily: dict[str, Any] = {key: _on(days, series) for key, series in (weather | sensor.series).items()}
    own = slice(first - start, last - start)
    if joined and soil and not any(np.isfinite(daily[key][own]).any() for key in elsewhere):
        notes.add(name, f"the weather of {joined.name} has no day in common with the soil record")
    if "precip_mm" in daily:
        daily |= site_rain(daily, {key: _on(days, series) for key, series in gauge.items()})
    for remark in complete_weather(daily, dates, own, {**facts, **(joined.facts if joined else {})}):
        notes.add(name, remark)
    if soil and "precip_mm" not in daily:
        notes.add(name, "no rain; give a weather file with --weather")
    absent = np.broadcast_to(np.nan, len(dates))  # takes no memory; the records will copy every variable
    groups = {key: value for key, value in facts.items() if key not in FACTS + WEATHER_KEYS}
    known = {key: value for key, value in facts.items() if key in FACTS}
    return Site(name, dates, **{key: daily.get(key, absent) for key in UNITS}, **known, groups=groups)


def _on(days: pd.RangeIndex, series: pd.Series) -> Floats:
    """The values of these days; several times quicker than `reindex`."""
    values, rows = np.full(len(days), np.nan), series.index.to_numpy(int) - days.start
    within = (rows >= 0) & (rows < len(days))
    values[rows[within]] = series.to_numpy()[within]
    return values


def _without_past_rain(forecast: Daily, observed: Daily, last_reading: int) -> Daily:
    """A forecast never stands in for a silent gauge: one that missed a storm would clear machines."""
    gauge = observed.get("precip_mm", pd.Series()).last_valid_index() or -np.inf
    rain = [key for key in forecast if key in RAIN or key.startswith(MEMBER)]
    cut = {
        key: forecast[key].loc[lambda own: (own.index <= gauge) | (own.index >= last_reading)] for key in rain
    }
    return {key: series for key, series in (forecast | cut).items() if len(series)}


def _forecast_remarks(observed: Daily, forecast: Daily) -> Iterator[str]:
    """What a user must know of the days on which the gauge ends and the forecast begins."""
    gauge, ahead = (own.get("precip_mm", pd.Series()).dropna().index for own in (observed, forecast))
    if not len(ahead):
        return
    if not len(gauge):
        yield f"has no rain before the forecast; --weather {OPEN_METEO} gives modelled rain"
        return
    silent = np.datetime64(int(gauge[-1]) + 1, "D")
    if ahead[-1] > gauge[-1] and gauge[-1] + 1 not in ahead:
        yield f"its rain from {silent} until the forecast begins is unknown; add the gauge's newer readings"
    if WET in observed:
        yield "holds an earlier forecast, which is kept; for a new one, read the station's own files"


def _span(days: list[pd.Index]) -> tuple[int, int]:
    """The first day, and the one after the last."""
    return min((own.min() for own in days), default=0), max((own.max() + 1 for own in days), default=0)


def complete_weather(
    daily: dict[str, Floats], dates: Dates, own: slice, place: Mapping[str, Any]
) -> list[str]:
    """Add mean temperature and PET to a station's or pixel's series, and say how.

    `own` are the days from the first soil reading to the last. `place` may have `lat` and `elevation_m`.
    """
    ahead, lat = np.arange(len(dates)) >= own.stop, place.get("lat", np.nan)
    if {"tmin_c", "tmax_c"} <= set(daily):
        middle = (daily["tmin_c"] + daily["tmax_c"]) / 2
        tair_c = daily.get("tair_c", middle)
        daily["tair_c"] = np.where(ahead & np.isnan(tair_c), middle, tair_c)
    if "dewpoint_c" in daily and "vapour_kpa" not in daily:
        daily["vapour_kpa"] = sat_vapor_pressure(daily["dewpoint_c"])  # FAO-56, eq. 14
    remarks = [_add_pet(daily, dates, own, lat, place.get("elevation_m", np.nan))]
    if FORECAST_PET in daily:
        remarks.append(_add_forecast_pet(daily))
    if "pet_mm" in daily and "precip_mm" in daily:
        remarks += _add_pet_ahead(daily, dates, ahead, lat)
    return list(filter(None, remarks))


def _add_forecast_pet(daily: dict[str, Floats]) -> str:
    """Continue the record's PET with the forecast's, scaled on the days that they share."""
    forecast = daily.pop(FORECAST_PET)
    record = daily.get("pet_mm", np.full(len(forecast), np.nan))
    later = np.arange(len(record)) > np.flatnonzero(np.isfinite(record)).max(initial=-1)
    if np.isnan(forecast[later]).all():
        return ""
    ratio = pet_ratio(record, forecast)
    daily["pet_mm"] = np.where(later, forecast * np.nan_to_num(ratio, nan=1.0), record)
    if np.isnan(ratio):
        return (
            f"the forecast's PET is not scaled: it shares under {FEWEST_SCALING_DAYS} days with the record's"
        )
    return "the forecast's PET is scaled to the record's"


def _add_pet_ahead(daily: dict[str, Floats], dates: Dates, ahead: Bools, lat: float) -> Iterator[str]:
    """A forecast often has temperature alone. Past the soil readings, a second method bends no verdict."""
    lacking = ahead & np.isfinite(daily["precip_mm"]) & np.isnan(daily["pet_mm"])
    if lacking.any() and "tair_c" in daily and np.isfinite(lat):
        estimate = pet_ahead(dates, lat, daily, lacking)
        if (found := np.isfinite(estimate)).any():
            daily["pet_mm"], lacking = np.where(found, estimate, daily["pet_mm"]), lacking & ~found
            yield "days ahead that lack PET get it from temperature, scaled to the record's PET"
    if lacking.any():
        way_out = "give their PET, or their air temperature" + " and --lat" * bool(np.isnan(lat))
        yield f"days from {dates[lacking][0]} have rain but no PET, and so no forecast; {way_out}"


def _add_pet(daily: dict[str, Floats], dates: Dates, own: slice, lat: float, elevation_m: float) -> str:
    """Work PET out, unless it is given for at least half as many of the soil's days as temperature is."""
    given, warm = (
        int(np.isfinite(daily[key][own]).sum()) if key in daily else 0 for key in ("pet_mm", "tair_c")
    )
    if not warm or given >= warm / 2:
        wanted = not given and "precip_mm" in daily
        return "no PET, and no air temperature on the soil's days to work it out from" if wanted else ""
    if np.isnan(lat):
        return "PET is given for few days only; --lat would work it out" if given else "no PET; give --lat"
    daily["pet_mm"], method = best_pet(dates, lat, daily, elevation_m, own.stop)
    return f"PET by {method}" + (", in place of the given PET, which covers too few days" if given else "")


def with_forecast(observed: StationSeries, forecast: StationSeries) -> StationSeries:
    """Each variable goes on from its last observed day. A gap before that day stays a gap."""
    own = {key: series.dropna() for key, series in observed.weather.items()}
    last = {key: series.index.max() for key, series in own.items() if len(series)}
    ahead = {
        key: series[series.index >= last.get("precip_mm" if key in RAIN else key, -np.inf)]
        for key, series in forecast.weather.items()
        if key != "tsoil_c"
    }
    ahead = {key: series for key, series in ahead.items() if len(series)}
    return replace(observed, weather=continued(observed.weather, ahead))


def continued(first: Daily, second: Daily) -> Daily:
    """One weather, then the other. On a daily file's last day, which may be unfinished, more rain wins."""
    weather = filled(first, second)
    if "precip_mm" not in first or "precip_mm" not in second:
        return weather
    rain, later = first["precip_mm"].align(second["precip_mm"])
    last_days = [gauge["precip_mm"].index[-1] for gauge in (first, second) if TWO_DAYS not in gauge]
    weather["precip_mm"] = later.where(rain.isna() | (rain.index.isin(last_days) & (later > rain)), rain)
    members = {key: weather.pop(key) for key in second if key.startswith(MEMBER) and key not in first}
    return weather | _after(first, members)


def _after(gauge: Daily, members: Daily) -> Daily:
    """The members' days after the gauge's. If they begin on a daily file's last day, that is unfinished."""
    if not members or (last := gauge["precip_mm"].last_valid_index()) is None:
        return members
    table = pd.DataFrame(members).sort_index()
    if TWO_DAYS not in gauge and table.index[0] == last:
        table.loc[last] = table.loc[last].clip(lower=gauge["precip_mm"][last])
    else:
        table = table[table.index > last]
    return {key: table[key] for key in members if len(table)}


def site_rain(daily: Mapping[str, Floats], replaced: Mapping[str, Floats]) -> dict[str, Floats]:
    """A site's rain with irrigation, the most in 24 hours where totals do not give that, and the wet case.

    `replaced` is the site's own gauge if a weather file took its place. A storm there still counts.
    """
    given, unknown = daily["precip_mm"], np.full(len(daily["precip_mm"]), np.nan)
    so_far, irrigation = daily.get(AT_LEAST, unknown), np.nan_to_num(daily.get("irrigation_mm", unknown))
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
        **wet_rain(daily, yesterday, so_far, irrigation),
    }


def _measured(gauge: Mapping[str, Floats], rain: Floats) -> Floats:
    """The gauge's most in 24 hours, where it has read all of both days' rain."""
    most = gauge.get(MAX_24H, np.full(len(rain), np.nan))
    if TWO_DAYS not in gauge:
        return most
    return np.where(np.isclose(gauge[TWO_DAYS], rain + np.append(np.nan, rain)[:-1]), most, np.nan)
