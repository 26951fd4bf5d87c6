"""Simulated daily weather for any climate, with a planted drought."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from soilresponse.physics.seasons import year_fraction
from soilresponse.records import DAY, YEAR_DAYS, Dates, Floats

# All constants and climates are judgement: plausible, and fitted to no record.
WARMEST_DAY = 200  # of the year, in the north
DROUGHT_DAYS = 100  # on either side of the warmest day
DROUGHT_RAIN, DROUGHT_PET = 0.25, 1.2  # times the usual
GAUGE_ERROR_DAY, GAUGE_ERROR_YEAR = 0.12, 0.03  # relative: what reaches the soil is not what the gauge caught


@dataclass(frozen=True, kw_only=True)
class Climate:
    """Long-term means."""

    rain_mm: float = 750.0  # a year
    pet_mm: float = 650.0  # a year
    tair_c: float = 10.0
    tair_swing_c: float = 8.0  # half the range between summer and winter
    summer_rain: float = 0.1  # from -1, all rain in winter, to 1, all in summer
    wet_days: float = 0.42  # share of days
    lat: float = 50.0

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        """Anything from desert to rain forest and from subalpine to subtropical."""
        rain, tair = float(np.exp(rng.uniform(np.log(200), np.log(2000)))), rng.uniform(3, 22)
        return cls(
            rain_mm=rain,
            pet_mm=(300 + 48 * tair) * (750 / rain) ** 0.25,
            tair_c=tair,
            tair_swing_c=rng.uniform(5, 13),
            summer_rain=rng.uniform(-0.8, 0.7),
            wet_days=min(0.55, rain**0.7 / 300 * rng.uniform(0.7, 1.2)),
            lat=62 - 1.5 * tair,
        )


CLIMATES = {
    "oceanic": Climate(),
    "continental": Climate(rain_mm=520, pet_mm=700, tair_swing_c=10, summer_rain=0.3, wet_days=0.33),
    "mediterranean": Climate(rain_mm=550, pet_mm=1150, tair_c=16, summer_rain=-0.8, wet_days=0.2, lat=38),
    "desert": Climate(rain_mm=180, pet_mm=1700, tair_c=20, tair_swing_c=11, wet_days=0.08, lat=32),
    "subalpine": Climate(rain_mm=1200, pet_mm=480, tair_c=3.5, summer_rain=0.3, lat=47),
    "southern": Climate(rain_mm=650, pet_mm=1050, tair_c=15, summer_rain=-0.3, wet_days=0.3, lat=-35),
}


@dataclass(frozen=True, eq=False)
class SimulatedWeather:
    """What the station recorded, and the rain that really fell."""

    dates: Dates
    precip_mm: Floats
    pet_mm: Floats
    tair_c: Floats
    true_precip_mm: Floats
    lat: float
    drought: np.datetime64 | None  # its middle


def persistent_noise(rng: np.random.Generator, days: int, memory_days: float) -> Floats:
    """Standard normal values whose autocorrelation decays exponentially."""
    decay = np.exp(-np.arange(int(6 * memory_days) + 1) / memory_days)
    return np.convolve(rng.normal(size=days + len(decay) - 1), decay / np.linalg.norm(decay), "valid")


def warmest_day(lat: float) -> int:
    """Days from 1 January to the height of the summer that begins in that year."""
    return WARMEST_DAY + (182 if lat < 0 else 0)


def make_weather(
    climate: Climate | str = "oceanic",
    *,
    start: int = 2014,
    years: int = 10,
    drought: int | None = 2018,
    seed: int = 0,
) -> SimulatedWeather:
    """Whole calendar years of weather. The summer that begins in the year `drought` is very dry."""
    climate = CLIMATES[climate] if isinstance(climate, str) else climate
    dates = np.arange(str(start), str(start + years), dtype="datetime64[D]")
    rng, days = np.random.default_rng(seed), len(dates)
    angle = 2 * np.pi * (year_fraction(dates) - warmest_day(climate.lat) / YEAR_DAYS)
    summer, sun = np.cos(angle), np.cos(angle + 0.3)  # the sun leads the temperature by some weeks

    cloud = 0.95 * persistent_noise(rng, days, 1.5) + 0.3 * persistent_noise(rng, days, 30)
    chance = (np.argsort(np.argsort(cloud)) + 0.5) / days
    wet = chance > 1 - climate.wet_days * (1 + climate.summer_rain * summer)
    rain = wet * rng.gamma(0.7, climate.rain_mm / YEAR_DAYS / climate.wet_days / 0.7, days)
    warmth = persistent_noise(rng, days, 4)
    tair = climate.tair_c + climate.tair_swing_c * summer + 2.8 * warmth - summer * cloud
    pet = (1 + min(0.9, abs(climate.lat) / 58) * sun) * np.exp(0.1 * warmth - 0.2 * cloud)
    pet *= climate.pet_mm / YEAR_DAYS / pet.mean()

    middle = None if drought is None else np.datetime64(str(drought), "D") + warmest_day(climate.lat) * DAY
    if middle is not None:
        dry = np.abs((dates - middle).astype(int)) <= DROUGHT_DAYS
        rain[dry] *= np.sqrt(DROUGHT_RAIN) * (rng.random(dry.sum()) < np.sqrt(DROUGHT_RAIN))
        pet[dry] *= DROUGHT_PET
        tair[dry] += 2
    error = GAUGE_ERROR_DAY * rng.normal(size=days) + GAUGE_ERROR_YEAR * persistent_noise(rng, days, 180)
    return SimulatedWeather(
        dates, rain.round(1), pet.round(2), tair.round(1), rain * np.exp(error), climate.lat, middle
    )
