"""Weather by position from Open-Meteo: the ERA5 reanalysis up to today, and a forecast with its ensemble."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from time import time
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from soilresponse.errors import InputError
from soilresponse.io.cache import FOLDER_SETTING, CacheFile
from soilresponse.io.daily import Daily
from soilresponse.io.ensemble import with_members
from soilresponse.io.notes import Notes
from soilresponse.io.service import NoReply, Service
from soilresponse.io.stations import StationSeries
from soilresponse.io.weather import SPIN_UP_DAYS
from soilresponse.physics.pet import pet_ratio
from soilresponse.variables import DAY_S, VARIABLES

CREDIT = {"text": "Weather data by Open-Meteo.com (CC BY 4.0)", "url": "https://open-meteo.com/"}
OURS = {
    "precipitation_sum": "precip_mm",
    "et0_fao_evapotranspiration": "pet_mm",
    "temperature_2m_mean": "tair_c",
}
DAILY = ",".join(OURS)
QUERIES: dict[str, dict[str, Any]] = {
    "archive": {"daily": DAILY, "models": "era5"},  # the default changes its source in 2017
    "forecast": {"daily": DAILY, "past_days": 42, "forecast_days": 16},  # the past is for comparing PET
    "ensemble": {"daily": "precipitation_sum", "models": "ecmwf_ifs025_ensemble", "forecast_days": 15},
}
VALUES_A_CALL = 140  # the service counts 14 days of 10 variables as one call
COSTS = {"forecast": 58 * 3 / VALUES_A_CALL, "ensemble": 15 * 51 / VALUES_A_CALL}
FIRST_DAY = int(np.datetime64("1940-01-02").astype(int))  # the first that ERA5 has whole in every time zone
DELAY_DAYS = 6  # ERA5 is five days late, and its last day may be incomplete

# Judgement.
FRESH_S = 3600  # for which a forecast is used again
LIVE_DAYS = 92  # a record that ended earlier gets weather up to its end, not up to today
MOST_DAYS_ASKED = 3653  # in one request
LEAST_DAYS_APART = 14  # between missing days that are worth two requests


class Position(NamedTuple):
    """Rounded to about 100 m."""

    lat: float
    lon: float

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> Self:
        return cls(round(facts["lat"], 3), round((facts["lon"] + 180) % 360 - 180, 3))

    @property
    def hours(self) -> int:
        """Ahead of UTC, by the sun. A named zone would shift all days by an hour in summer."""
        return round(self.lon / 15)

    @property
    def query(self) -> dict[str, Any]:
        zone = f"Etc/GMT{-self.hours:+d}" if self.hours else "GMT"  # these names have the opposite sign
        return {"latitude": self.lat, "longitude": self.lon, "timezone": zone}

    def day(self, seconds: float) -> int:
        """The day here at that time, both counted from 1970."""
        return int((seconds + 3600 * self.hours) // DAY_S)


class Fetched(NamedTuple):
    """A column for each variable or member, and a row for each day."""

    table: pd.DataFrame
    fault: str = ""  # why it is empty or incomplete


@dataclass
class OpenMeteo:
    """Fetches what the cache lacks, and nothing twice in a run."""

    notes: Notes
    service: Service = field(default_factory=Service)
    now: float = field(default_factory=lambda: time())
    credit: dict[str, str] = field(default_factory=dict)  # empty until a site has weather from it
    _fetched: dict[tuple[Any, ...], Fetched] = field(default_factory=dict)

    def archive(self, position: Position, first: int, last: int) -> Fetched:
        """The reanalysis from the first day to the last."""
        if (key := (position, first, last)) not in self._fetched:
            self._fetched[key] = self._archive(position, first, last)
        return self._fetched[key]

    def latest(self, part: str, position: Position) -> Fetched:
        """The forecast or the ensemble, fetched today and within the hour."""
        if (key := (position, part)) not in self._fetched:
            self._fetched[key] = self._latest(part, position)
        return self._fetched[key]

    def _archive(self, position: Position, first: int, last: int) -> Fetched:
        file, fault = self._file("archive", position), ""
        table, _ = file.load()
        for days in _requests(np.setdiff1d(np.arange(first, last + 1), table.index)):
            start, end = days[[0, -1]].astype("datetime64[D]").astype(str)
            cost = (days[-1] - days[0] + 1) * len(OURS) / VALUES_A_CALL
            new, fault = self._ask("archive", position, cost, start_date=start, end_date=end)
            if fault:
                break
            table = table.combine_first(new.loc[days[0] : days[-1]])
            self._keep(file, table.dropna())  # days with a null are asked for again in the next run
        return Fetched(table[(table.index >= first) & (table.index <= last)], fault)

    def _latest(self, part: str, position: Position) -> Fetched:
        file, today = self._file(part, position), position.day(self.now)
        table, fetched = file.load()
        if 0 <= self.now - fetched < FRESH_S and position.day(fetched) == today:
            return Fetched(table)
        table, fault = self._ask(part, position, COSTS[part])
        if not fault and not table.loc[today:].filter(like="precip_mm").count().any():
            return Fetched(pd.DataFrame(), f"Open-Meteo's {part} has no rain from today on")
        if not fault:
            self._keep(file, table)
        return Fetched(table, fault)

    def _ask(self, part: str, position: Position, cost: float, **period: str) -> Fetched:
        try:
            return Fetched(
                _table(self.service.get(part, position.query | QUERIES[part] | period, max(cost, 1)))
            )
        except NoReply as fault:
            return Fetched(pd.DataFrame(), f"Open-Meteo's {part} {fault}")

    def _file(self, part: str, position: Position) -> CacheFile:
        return CacheFile.of(self.service.address, position.query, QUERIES[part])

    def _keep(self, file: CacheFile, table: pd.DataFrame) -> None:
        try:
            file.save(table, self.now)
        except InputError:
            self.notes.add(
                "Open-Meteo", f"the cache cannot be written; set {FOLDER_SETTING} to another folder"
            )

    def series(
        self, site: str, position: Position, weather: Daily, *parts: Fetched
    ) -> tuple[str, StationSeries]:
        """What a weather source returns, with a note on each part that failed."""
        self.notes.add(site, "its position is sent to Open-Meteo, unless the cache has the answer")
        for part in parts:
            if part.fault:
                self.notes.add(site, f"WEATHER MISSING. {part.fault}; going on with what there is")
        if weather:
            self.credit = CREDIT
        return f"Open-Meteo at {position.lat}, {position.lon}", StationSeries("Open-Meteo", [], weather, {})


@dataclass
class Reanalysis:
    """ERA5 from a station's spin-up on. The forecast model bridges its delay, up to and including today."""

    source: OpenMeteo

    def weather_for(
        self, names: Sequence[str], facts: Mapping[str, Any], station: StationSeries
    ) -> tuple[str, StationSeries]:
        """If a request fails, the station keeps each variable that it measures itself."""
        position = Position.of(facts)
        today, (first, last) = position.day(self.source.now), station.span
        first, last = max(first - SPIN_UP_DAYS, FIRST_DAY), today if today - last <= LIVE_DAYS else last
        parts = [self.source.archive(position, first, min(last, today - DELAY_DAYS))]
        weather = _weather(parts[0].table)
        if last == today:
            parts.append(self.source.latest("forecast", position))
            weather = _bridged(weather, _weather(parts[1].table[parts[1].table.index <= today]))
        if any(part.fault for part in parts):
            own = {*station.weather, *(key for sensor in station.sensors for key in sensor.water)}
            weather = {key: series for key, series in weather.items() if key not in own}
        elif lacking := [key for key in OURS.values() if key not in _weather(parts[0].table)]:
            self.source.notes.add(names[0], f"Open-Meteo's archive has no {' or '.join(lacking)} here")
        if "precip_mm" in weather:
            self.source.notes.add(names[0], "its rain is modelled, not measured, and may miss a local storm")
        return self.source.series(names[0], position, weather, *parts)


@dataclass
class Forecast:
    """The days from today on. PET and temperature also reach back, to continue a record that ends earlier."""

    source: OpenMeteo

    def weather_for(
        self, names: Sequence[str], facts: Mapping[str, Any], station: StationSeries
    ) -> tuple[str, StationSeries]:
        """It has no past rain: a model that missed a storm would clear machines where a gauge is silent."""
        position = Position.of(facts)
        today = position.day(self.source.now)
        main, ensemble = (self.source.latest(part, position) for part in ("forecast", "ensemble"))
        weather = _weather(main.table)
        if "precip_mm" in weather:
            weather["precip_mm"] = weather["precip_mm"].loc[today:]
        members = [rain.loc[today:] for _, rain in ensemble.table.items()]
        return self.source.series(names[0], position, with_members(weather, members), main, ensemble)


def _requests(days: np.ndarray) -> list[np.ndarray]:
    """The days of each request."""
    runs = np.split(days, np.flatnonzero(np.diff(days) > LEAST_DAYS_APART) + 1)
    return [run[at : at + MOST_DAYS_ASKED] for run in runs for at in range(0, len(run), MOST_DAYS_ASKED)]


def _table(reply: Any) -> pd.DataFrame:
    """A reply's days, under our names. Nulls and impossible values are NaN."""
    try:
        daily, columns = reply["daily"], {}
        days = pd.Index(np.array(daily["time"], str).astype("datetime64[D]").astype(int))
        for heading in daily:
            name, _, member = heading.partition("_member")
            if name in OURS:
                variable, values = VARIABLES[OURS[name]], np.array(daily[heading], float)
                if reply["daily_units"][heading] != variable.unit.removesuffix("/d"):
                    raise NoReply(f"sent {name} in another unit")
                columns[OURS[name] + member] = np.where(variable.outside(values), np.nan, values)
        if not columns or not days.is_unique:
            raise NoReply("sent no daily rain, PET or temperature")
        return pd.DataFrame(columns, days).sort_index()
    except KeyError, TypeError, ValueError, AttributeError:
        raise NoReply("sent no daily rain, PET or temperature") from None


def _weather(table: pd.DataFrame) -> Daily:
    return {key: table[key].dropna() for key in OURS.values() if key in table and table[key].count()}


def _bridged(archive: Daily, recent: Daily) -> Daily:
    """Each variable goes on after the archive's last day. A null before that day stays a gap."""
    weather = recent | archive
    for key in archive.keys() & recent:
        known, later = archive[key], recent[key]
        if key == "pet_mm":
            ratio = pet_ratio(known.reindex(later.index).to_numpy(), later.to_numpy())
            later = later * np.nan_to_num(ratio, nan=1.0)
        weather[key] = known.combine_first(later[later.index > known.index[-1]])
    return weather
