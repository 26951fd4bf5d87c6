"""Simulated sites: a soil column under a crop, a change after the drought, and imperfect sensors."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from soilresponse.demo.column import CENTRES_CM, SOILS, Soil, run_column
from soilresponse.demo.weather import Climate, SimulatedWeather, make_weather, persistent_noise, warmest_day
from soilresponse.records import YEAR_DAYS, Bools, Floats, Site

# All constants are judgement.
# The share of the full change, by years from the middle of the drought.
TRAJECTORIES: dict[str, tuple[list[float], list[float]]] = {
    "stable": ([0], [0]),
    "resilient": ([0, 0.5, 2, 3], [0, 1, 1, 0]),
    "changed": ([0, 1], [0, 1]),
}
SPIN_UP_DAYS = 365
THETA_NOISE = 0.003  # m³/m³
SUCTION_NOISE = 0.06  # relative
TENSIOMETER_KPA, DIELECTRIC_FLOOR_KPA = 85.0, 9.0
REPLACEMENT_GAP_DAYS = 10


@dataclass(frozen=True, eq=False)
class Simulated:
    """What the sensors recorded, and the truth."""

    site: Site
    state: str
    theta: Floats  # without noise, gaps or a new sensor's offset
    suction_kpa: Floats
    bias: Floats  # each day's water content without the change, minus that with it, in vol %

    @property
    def drift(self) -> float:
        """The true bias of the last year, vol %; positive means drier."""
        return float(self.bias[-365:].mean())


def simulate(
    name: str,
    weather: SimulatedWeather,
    soil: Soil | str = "loam",
    state: str = "stable",
    *,
    shift: float = 3.0,
    depth_cm: float = 10.0,
    suction: str | None = None,
    new_sensor: tuple[str, float] | None = None,
    gaps: bool = True,
    seed: int = 0,
    **properties: Any,
) -> Simulated:
    """One site, read in the layer nearest to `depth_cm`. Further keywords go to the `Site`.

    A soil that is not stable loses pores worth about `shift` vol % of water, or gains them if it is negative.
    `suction` is None, "tensiometer" or "dielectric". `new_sensor` is a date and an offset in vol %.
    """
    soil = SOILS[soil] if isinstance(soil, str) else soil
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    dates, layer = weather.dates, int(np.abs(CENTRES_CM - depth_cm).argmin())
    forcing = (weather.true_precip_mm, weather.pet_mm, weather.tair_c, _crop_coefficient(weather, rng))

    def run(pores: Floats) -> list[Floats]:
        spun_up = (np.concatenate([x[:SPIN_UP_DAYS], x]) for x in (*forcing, pores))
        return [x[-len(dates) :, layer].copy() for x in run_column(soil, *spun_up)[:2]]

    theta, true_kpa = run(np.ones(len(dates)))
    unchanged = theta
    if state != "stable":
        if weather.drought is None:
            raise ValueError("Only weather with a drought can change a soil.")
        share = np.interp((dates - weather.drought).astype(int) / YEAR_DAYS, *TRAJECTORIES[state])
        theta, true_kpa = run(1 - share * np.clip(shift / 100 / theta.mean(), -0.6, 0.6))

    missing = _outages(rng, len(dates)) & gaps
    read = theta + THETA_NOISE * persistent_noise(rng, len(dates), 2)
    if new_sensor is not None:
        since = (dates - np.datetime64(new_sensor[0], "D")).astype(int)
        read += (since >= 0) * new_sensor[1] / 100
        missing |= (since < 0) & (since >= -REPLACEMENT_GAP_DAYS)
    daily = {key: getattr(weather, key) for key in ("precip_mm", "pet_mm", "tair_c")}
    daily["theta"] = np.where(missing, np.nan, read.clip(0.002).round(4))
    if suction is not None:
        limits = {"tensiometer": (0, TENSIOMETER_KPA), "dielectric": (DIELECTRIC_FLOOR_KPA, np.inf)}[suction]
        kpa = np.clip(true_kpa * np.exp(SUCTION_NOISE * persistent_noise(rng, len(dates), 2)), *limits)
        daily["suction_kpa"] = np.where(missing, np.nan, kpa.round(1))
    known = {"depth_cm": float(depth_cm), "lat": weather.lat, "clay_pct": float(soil.clay_pct)}
    site = Site.of(name, dates, **daily, **(known | properties))
    return Simulated(site, state, theta, true_kpa, 100 * (unchanged - theta))


def _crop_coefficient(weather: SimulatedWeather, rng: np.random.Generator) -> Floats:
    """A crop that peaks before the warmest day. Its vigour and timing differ from year to year."""
    since_winter = np.arange(len(weather.dates)) - warmest_day(weather.lat) + 200 + YEAR_DAYS
    year, day = (since_winter // YEAR_DAYS).astype(int), since_winter % YEAR_DAYS
    vigour, peak_day = rng.normal([0.75, 180], [0.1, 12], (year[-1] + 1, 2)).T
    return 0.3 + vigour[year] * np.exp(-(((day - peak_day[year]) / 70) ** 2))


def _outages(rng: np.random.Generator, days: int) -> Bools:
    """About one logger failure a year, of two weeks on average."""
    down = np.zeros(days, bool)
    for start in rng.integers(days, size=rng.poisson(days / YEAR_DAYS)):
        down[start : start + 1 + int(rng.exponential(14))] = True
    return down


def random_network(count: int, *, years: int = 10, seed: int = 0, **options: Any) -> list[Simulated]:
    """Sites of any climate and soil from 2014 on, in turn stable, resilient and changed by a 2018 drought.

    Further keywords go to `simulate`.
    """
    sites = []
    for number in range(count):
        rng = np.random.default_rng([seed, number])
        climate, soil = Climate.random(rng), Soil.random(rng)
        weather = make_weather(climate, years=years, seed=int(rng.integers(2**31)))
        given: dict[str, Any] = {
            "state": list(TRAJECTORIES)[number % 3],
            "shift": rng.choice([-1, 1]) * rng.uniform(2, 5),
        } | options
        sites.append(simulate(f"simulated_{number:04}", weather, soil, seed=seed, **given))
    return sites
