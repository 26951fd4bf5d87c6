"""A daily water balance of snow, interception, the sensor's layer and the subsoil.

Water passes the four stores in that order. Interception stands for plants and for the soil above the
sensor. docs/theory.md gives the equations.
"""

from typing import Any, NamedTuple

import numpy as np

from soilresponse.compiled import kernel
from soilresponse.records import Floats


class Parameter(NamedTuple):
    """The search starts near `usual`, and stays between `low` and `high`.

    The limits are by judgement. `usual` is for 20 cm, rounded from fits to 173 sensors at 40 US stations.
    """

    low: float
    usual: float
    high: float
    unit: str
    meaning: str


PARAMETERS = {
    "interception_mm": Parameter(
        0.1, 15.0, 150.0, "mm", "capacity of plants and soil above the sensor's layer"
    ),
    "layer_mm": Parameter(8.0, 55.0, 500.0, "mm", "capacity of the layer, from its driest to its wettest"),
    "subsoil_mm": Parameter(20.0, 180.0, 1200.0, "mm", "capacity of the subsoil"),
    "field_capacity": Parameter(0.05, 0.5, 0.95, "1", "filling of the layer above which it drains"),
    "drainage": Parameter(0.01, 1.0, 30.0, "1/d", "rate of drainage for each unit of filling above that"),
    "stress": Parameter(0.02, 0.28, 2.0, "1", "filling at which the layer's evaporation is halved"),
    "uptake": Parameter(0.02, 0.4, 3.0, "1", "share of the demand that the layer meets when it is wet"),
    "rise": Parameter(0.0005, 0.015, 0.5, "1/d", "rate at which layer and subsoil even out"),
    "leak": Parameter(0.0003, 0.006, 0.2, "1/d", "share of a full subsoil that is lost downwards"),
    "interception_drying": Parameter(
        0.05, 0.6, 3.0, "1", "share of the demand that a full interception store meets"
    ),
    "crop_winter": Parameter(0.2, 0.8, 1.8, "1", "crop coefficient in January; July has 2 minus this"),
    "crop_spring": Parameter(0.2, 0.9, 1.8, "1", "crop coefficient in April; October has 2 minus this"),
    "delay": Parameter(0.02, 0.5, 0.98, "1", "share of a day's change that the sensor shows a day late"),
    "subsoil_seen": Parameter(0.005, 0.15, 0.95, "1", "weight of the subsoil in the sensor's reading"),
    "melt_mm": Parameter(0.5, 3.0, 15.0, "mm/(°C d)", "degree-day factor of snowmelt"),
}
STORES = ("snow_mm", "interception_store_mm", "layer_store_mm", "subsoil_store_mm")
LOSSES = ("interception_loss_mm", "layer_et_mm", "subsoil_et_mm", "deep_drainage_mm", "overflow_mm")
BUDGET = (*STORES, *LOSSES, "precip_mm", "snowmelt_mm", "throughfall_mm", "percolation_mm", "rise_mm")
# The rows of the working table: the parameters in the order above, a scenario, then the states.
INTERCEPTION_MM, LAYER_MM, SUBSOIL_MM, FIELD_CAPACITY, DRAINAGE, STRESS, UPTAKE, RISE = range(8)
LEAK, INTERCEPTION_DRYING, CROP_WINTER, CROP_SPRING, DELAY, SUBSOIL_SEEN, MELT_MM = range(8, 15)
GUESS, RAIN_FACTOR, PET_FACTOR, SNOW, INTERCEPTED, LAYER, SUBSOIL = range(15, 22)
LANES = 16  # parameter sets run side by side, which costs no more than one
RAIN, RAIN_DOUBT, PET, PET_DOUBT, SNOW_SHARE, WARMTH, FROST, COSINE, SINE = range(9)  # rows of the forcing
START_DOUBT = 0.2  # by how much the stores may be fuller or emptier on the first day
# Of the soil's demand, the share that a full interception store takes away. Tuned on the same stations.
TOP_FIRST = np.float32(0.6)
AS_MEASURED = np.array([[0], [1], [1]], np.float32).repeat(LANES, 1)  # the scenario that changes nothing
ZERO, HALF, ONE, TINY = np.float32(0), np.float32(0.5), np.float32(1), np.float32(1e-6)


@kernel
def _snow_step(snow_mm: Any, rain_mm: Any, snow_share: Any, most_melt_mm: Any) -> tuple[Any, Any]:
    """The snowpack after a day, and its melt, by the degree-day method."""
    snow = snow_mm + rain_mm * snow_share
    melt = min(snow, most_melt_mm)
    return snow - melt, melt


@kernel
def snowpack(rain_mm: Floats, snow_share: Floats, most_melt_mm: Floats) -> Floats:
    """Each day's snow water equivalent in mm, by the same rule as in `run`."""
    packs, snow = np.empty(len(rain_mm)), 0.0
    for day, rain in enumerate(rain_mm):
        packs[day] = snow = _snow_step(snow, rain, snow_share[day], most_melt_mm[day])[0]
    return packs


@kernel
def run(forcing: Floats, parameters: Floats, scenario: Floats, budget: Floats | None = None) -> Floats:
    """The wetness that the sensor sees, from 0 to 1, on (day, lane).

    `parameters` is (parameter, lane). `scenario` has three rows of lanes: a guess at the first day's
    state and at missing weather (-1 is dry, 0 usual, 1 wet), a factor on rain, and one on PET.
    All in float32, so that the lanes fill one processor register. Stores are fillings from 0 to 1 and
    lose water implicitly, which is stable for any parameters. `budget`, on (day, BUDGET), is filled
    with the first lane's stores and fluxes.
    """
    x = np.empty((SUBSOIL + 1, LANES), np.float32)
    for lane in range(LANES):
        for row in range(GUESS):
            x[row, lane] = parameters[row, lane]
        for row in range(GUESS, SNOW):
            x[row, lane] = scenario[row - GUESS, lane]
        x[SNOW, lane] = ZERO
        x[INTERCEPTED, lane] = x[LAYER, lane] = x[SUBSOIL, lane] = HALF
    days = forcing.shape[1]
    sensed = np.empty((days, LANES), np.float32)
    for step in range(-365 if days >= 365 else 0, days):  # the first year runs twice, to settle the stores
        day = step if step >= 0 else step + 365
        if step == 0:
            for store in (INTERCEPTED, LAYER, SUBSOIL):
                for lane in range(LANES):
                    x[store, lane] = min(max(x[store, lane] + START_DOUBT * x[GUESS, lane], TINY), ONE)
        rain_mm, rain_doubt = forcing[RAIN, day], forcing[RAIN_DOUBT, day]
        pet_mm, pet_doubt = forcing[PET, day], forcing[PET_DOUBT, day]
        snow_share, warmth, thawed = forcing[SNOW_SHARE, day], forcing[WARMTH, day], ONE - forcing[FROST, day]
        cosine, sine = forcing[COSINE, day], forcing[SINE, day]
        for lane in range(scenario.shape[1]):
            rain = max(rain_mm * x[RAIN_FACTOR, lane] + x[GUESS, lane] * rain_doubt, ZERO)
            pet = pet_mm * x[PET_FACTOR, lane] - x[GUESS, lane] * pet_doubt
            crop = ONE + (x[CROP_WINTER, lane] - ONE) * cosine + (x[CROP_SPRING, lane] - ONE) * sine
            demand = pet * max(crop, ZERO)

            # Snow melts by degree-days.
            snow, melt = _snow_step(x[SNOW, lane], rain, snow_share, x[MELT_MM, lane] * warmth)
            water = rain * (ONE - snow_share) + melt

            # Interception holds water back until its store is full.
            capacity, layer_mm, subsoil_mm = x[INTERCEPTION_MM, lane], x[LAYER_MM, lane], x[SUBSOIL_MM, lane]
            room = (ONE - x[INTERCEPTED, lane]) * capacity
            held = water * room / (np.sqrt(water * water + room * room) + TINY)
            top_demand = x[INTERCEPTION_DRYING, lane] * demand
            intercepted = (x[INTERCEPTED, lane] * capacity + held) / (capacity + top_demand)
            water -= held
            demand *= ONE - TOP_FIRST * intercepted

            # The layer takes less the wetter it is, drains unless frozen, and dries under stress.
            before, subsoil = x[LAYER, lane], x[SUBSOIL, lane]
            room, inflow = ONE - before, water / layer_mm
            taken = inflow * room / (inflow + room + TINY)
            layer = before + taken
            excess = thawed * max(layer - x[FIELD_CAPACITY, lane], ZERO)
            drained = x[DRAINAGE, lane] * excess * excess / (ONE + x[DRAINAGE, lane] * excess)
            stress = x[STRESS, lane]
            drying = x[UPTAKE, lane] * demand / layer_mm * layer / (layer * layer + stress * stress)
            risen = x[RISE, lane] * (subsoil - before) * HALF * (subsoil + before)
            dried = (layer - drained) / (ONE + drying)
            layer = dried + risen

            # The subsoil gets the rest, and deep roots draw on it as the layer dries.
            recharge = (inflow - taken + drained - risen) * (layer_mm / subsoil_mm)
            leak, deep_demand = x[LEAK, lane] * subsoil, HALF * demand * (ONE - before)
            left = max(subsoil + recharge, TINY) / (ONE + (deep_demand / subsoil_mm + leak))
            subsoil, layer = min(left, ONE), min(max(layer, TINY), ONE)

            if budget is not None and lane == 0:
                budget[day, :4] = snow, intercepted * capacity, layer * layer_mm, subsoil * subsoil_mm
                budget[day, 4:7] = intercepted * top_demand, dried * drying * layer_mm, left * deep_demand
                overflow = (left - subsoil) * subsoil_mm + max(dried + risen - ONE, ZERO) * layer_mm
                budget[day, 7:9] = left * leak * subsoil_mm, overflow
                budget[day, 9:] = rain, melt, water, (inflow - taken + drained) * layer_mm, risen * layer_mm
            x[SNOW, lane], x[INTERCEPTED, lane] = snow, max(intercepted, TINY)
            x[LAYER, lane], x[SUBSOIL, lane] = layer, subsoil
            seen = layer + x[DELAY, lane] * (before - layer)
            sensed[day, lane] = seen + x[SUBSOIL_SEEN, lane] * (subsoil - seen)
    return sensed
