"""A daily water balance of snow, the soil above a sensor, the sensor's layer and the subsoil."""

from typing import NamedTuple

import numpy as np

from soilresponse.compiled import kernel
from soilresponse.records import Floats


class Range(NamedTuple):
    low: float
    usual: float
    high: float


PARAMETERS = {
    "cover_mm": Range(0.1, 3.0, 150.0),  # held by plants and soil above the sensor's layer
    "layer_mm": Range(8.0, 45.0, 500.0),  # between the layer's driest and wettest state
    "subsoil_mm": Range(20.0, 150.0, 1200.0),
    "field_capacity": Range(0.05, 0.55, 0.95),  # filling of the layer above which it drains
    "drainage": Range(0.01, 1.0, 30.0),  # a day, for each unit of filling above field capacity
    "stress": Range(0.02, 0.4, 2.0),  # filling at which the layer's evaporation is halved
    "uptake": Range(0.02, 0.5, 3.0),  # share of PET that the layer meets when it is wet
    "rise": Range(0.0005, 0.02, 0.5),  # share of the difference to the subsoil evened out in a day
    "leak": Range(0.0003, 0.005, 0.2),  # share of a full subsoil lost downwards in a day
    "cover_drying": Range(0.05, 0.6, 3.0),  # share of PET that a full cover meets
    "crop_winter": Range(0.2, 1.0, 1.8),  # plant demand in January; July has 2 minus this
    "crop_spring": Range(0.2, 1.0, 1.8),  # the same for April and October
    "delay": Range(0.02, 0.45, 0.98),  # share of a day's change that shows only the day after
    "subsoil_seen": Range(0.005, 0.1, 0.95),  # weight of the subsoil in the sensor's reading
    "melt_mm": Range(0.5, 3.5, 15.0),  # a day and degree
}
# The rows of the working table: the parameters in the order above, then the states.
COVER_MM, LAYER_MM, SUBSOIL_MM, FIELD_CAPACITY, DRAINAGE, STRESS, UPTAKE, RISE = range(8)
LEAK, COVER_DRYING, CROP_WINTER, CROP_SPRING, DELAY, SUBSOIL_SEEN, MELT_MM = range(8, 15)
GUESS, SNOW, COVER, LAYER, SUBSOIL = range(15, 20)
LANES = 16  # parameter sets run side by side, which costs no more than one
RAIN, RAIN_DOUBT, PET, PET_DOUBT, SNOW_SHARE, WARMTH, FROST, COSINE, SINE = range(9)  # rows of the forcing
START_DOUBT = 0.2  # by how much the stores may be fuller or emptier on the first day
ZERO, HALF, ONE, TINY = np.float32(0), np.float32(0.5), np.float32(1), np.float32(1e-6)


@kernel
def run(forcing: Floats, parameters: Floats, guess: Floats) -> Floats:
    """The wetness that the sensor sees, from 0 to 1, on (day, lane).

    `parameters` is (parameter, lane). `guess` says for each lane what to assume for the first day's
    state and for missing weather: -1 is dry, 0 usual, 1 wet. All in float32, so that the lanes fill
    one processor register. Stores are fillings from 0 to 1 and lose water implicitly, which is stable
    for any parameters.
    """
    x = np.empty((SUBSOIL + 1, LANES), np.float32)
    for lane in range(LANES):
        for row in range(GUESS):
            x[row, lane] = parameters[row, lane]
        x[GUESS, lane], x[SNOW, lane] = guess[lane], ZERO
        x[COVER, lane] = x[LAYER, lane] = x[SUBSOIL, lane] = HALF
    days = forcing.shape[1]
    sensed = np.empty((days, LANES), np.float32)
    for step in range(-365 if days >= 365 else 0, days):  # the first year runs twice, to settle the stores
        day = step if step >= 0 else step + 365
        if step == 0:
            for store in (COVER, LAYER, SUBSOIL):
                for lane in range(LANES):
                    x[store, lane] = min(max(x[store, lane] + START_DOUBT * guess[lane], TINY), ONE)
        rain_mm, rain_doubt = forcing[RAIN, day], forcing[RAIN_DOUBT, day]
        pet_mm, pet_doubt = forcing[PET, day], forcing[PET_DOUBT, day]
        snow_share, warmth, thawed = forcing[SNOW_SHARE, day], forcing[WARMTH, day], ONE - forcing[FROST, day]
        cosine, sine = forcing[COSINE, day], forcing[SINE, day]
        for lane in range(guess.size):
            rain = max(rain_mm + x[GUESS, lane] * rain_doubt, ZERO)
            pet = pet_mm - x[GUESS, lane] * pet_doubt
            crop = ONE + (x[CROP_WINTER, lane] - ONE) * cosine + (x[CROP_SPRING, lane] - ONE) * sine
            demand = pet * max(crop, ZERO)

            # Snow melts by degree-days.
            snow = x[SNOW, lane] + rain * snow_share
            melt = min(snow, x[MELT_MM, lane] * warmth)
            water = rain * (ONE - snow_share) + melt

            # The cover holds water back until it is full.
            cover_mm, layer_mm, subsoil_mm = x[COVER_MM, lane], x[LAYER_MM, lane], x[SUBSOIL_MM, lane]
            room = (ONE - x[COVER, lane]) * cover_mm
            held = water * room / (np.sqrt(water * water + room * room) + TINY)
            cover = (x[COVER, lane] * cover_mm + held) / (cover_mm + x[COVER_DRYING, lane] * pet)
            water -= held

            # The layer takes less the wetter it is, drains unless frozen, and dries under stress.
            before, subsoil = x[LAYER, lane], x[SUBSOIL, lane]
            room, inflow = ONE - before, water / layer_mm
            taken = inflow * room / (inflow + room + TINY)
            layer = before + taken
            excess = thawed * max(layer - x[FIELD_CAPACITY, lane], ZERO)
            drained = x[DRAINAGE, lane] * excess * excess / (ONE + x[DRAINAGE, lane] * excess)
            stress = x[STRESS, lane]
            drying = x[UPTAKE, lane] * demand / layer_mm * layer / (layer * layer + stress * stress)
            risen = x[RISE, lane] * (subsoil - before) * subsoil
            layer = (layer - drained) / (ONE + drying) + risen

            # The subsoil gets the rest, and meets the deep roots' half of the demand.
            recharge = (inflow - taken + drained - risen) * (layer_mm / subsoil_mm)
            losses = HALF * demand / subsoil_mm + x[LEAK, lane] * subsoil
            subsoil = min(max(subsoil + recharge, TINY) / (ONE + losses), ONE)

            layer = min(max(layer, TINY), ONE)
            x[SNOW, lane], x[COVER, lane] = snow - melt, max(cover, TINY)
            x[LAYER, lane], x[SUBSOIL, lane] = layer, subsoil
            seen = layer + x[DELAY, lane] * (before - layer)
            sensed[day, lane] = seen + x[SUBSOIL_SEEN, lane] * (subsoil - seen)
    return sensed
