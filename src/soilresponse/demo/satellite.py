"""A simulated cube, sampled like SMAP: the top layer, three passes in eight days, noise, no frozen soil."""

import numpy as np
import xarray as xr

from soilresponse.demo.column import Soil
from soilresponse.demo.simulate import simulate
from soilresponse.demo.weather import make_weather
from soilresponse.records import Bools, Floats

PASSES, ORBIT_DAYS = (0, 3, 5), 8
NOISE = 0.025  # m³/m³, each retrieval's own; the mission's goal for the whole error is 0.04
FROZEN_C = 1.0
CELL_DEGREES = 0.25
WEATHER = ("precip_mm", "pet_mm", "tair_c")


def true_cube(
    changed: Bools,
    *,
    shift: float = 5.0,
    weather_cells: int = 1,
    years: int = 10,
    seed: int = 0,
    north: float = 55.0,
) -> xr.Dataset:
    """Daily truth from 2014 on. Where the map `changed` is true, the 2018 drought costs `shift` vol %.

    Each pixel has a soil of its own. Squares of `weather_cells` pixels a side share their weather. `north` is
    the first row's latitude, which only places the cube on a map: at 49 it lies on land, in France.
    """
    rng, weathers, pixels = np.random.default_rng(seed), {}, []
    for (row, column), hit in np.ndenumerate(changed):
        cell = (row // weather_cells, column // weather_cells)
        if cell not in weathers:
            weathers[cell] = make_weather(
                "continental", years=years, drought=2018, seed=int(rng.integers(2**31))
            )
        state, name = "changed" if hit else "stable", f"{row} {column}"
        made = simulate(name, weathers[cell], Soil.random(rng), state, shift=shift, depth_cm=2.5, seed=seed)
        pixels.append([made.theta, *(getattr(made.site, key) for key in WEATHER)])
    values = np.array(pixels, np.float32).transpose(1, 2, 0).reshape(1 + len(WEATHER), -1, *changed.shape)
    return xr.Dataset(
        {key: (("time", "lat", "lon"), v) for key, v in zip(("theta", *WEATHER), values, strict=True)},
        axes(changed.shape, north) | {"time": made.site.dates.astype("datetime64[ns]")},
        {"title": "simulated"},
    )


def axes(shape: tuple[int, ...], north: float = 55.0) -> dict[str, Floats]:
    """Latitudes from north to south, and longitudes."""
    step = min(CELL_DEGREES, 20 / shape[0])
    return {"lat": north - step * np.arange(shape[0]), "lon": -1 + step * np.arange(shape[1])}


def as_retrieved(cube: xr.Dataset, seed: int = 0) -> xr.Dataset:
    """The cube as the satellite would see it."""
    days, _, columns = cube["theta"].shape
    passed = np.isin((np.arange(days)[:, None, None] + np.arange(columns) // 8) % ORBIT_DAYS, PASSES)
    noise = NOISE * np.random.default_rng(seed).standard_normal(cube["theta"].shape, np.float32)
    return cube.assign(theta=(cube["theta"] + noise).clip(0.02).where(passed & (cube["tair_c"] > FROZEN_C)))
