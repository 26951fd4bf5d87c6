"""The 90 % band: what withheld readings did when the model predicted about the same suction."""

import numpy as np

from soilresponse.physics.sensors import NEAR_FLOOR_KPA
from soilresponse.records import Bools, Floats
from soilresponse.suction.regression import Sensor
from soilresponse.trafficability.rules import Rules

OUTSIDE = 0.11  # a little over a tenth, since an upper edge beyond the sensor's range cannot be missed
LEAST_LOW_TAIL = 0.025
MOST_WET_CLEARED = 0.01  # of the withheld wet days
NO_LIMIT_KPA = 10_000.0  # the upper edge where none is known
SOAKED_KPA = 6.0  # about what a soaked soil drains to
OFFSET_KPA = 1.0  # errors are ratios of suction plus this
KNOTS = np.log(np.geomspace(2, 4096, 34))  # of log(prediction + offset)
NEIGHBOURHOOD = 0.3  # a knot hears the predictions within about this much of it
OTHER_STATE = 0.1  # drying days and the others each have a band, and hear each other this faintly
# Each knot also hears a few made-up errors, so that a band with little to go on is wide and not narrow.
VAGUE_ERRORS = np.linspace(-3, 3, 25)
VAGUE_WEIGHT = 0.7  # all together, in independent readings


def calibrate(
    predicted: Floats, observed: Floats, weight: Floats, drying: Bools, low_tail: float, sensor: Sensor
) -> Floats:
    """Log errors at the edges, on (not drying or drying, edge, knot). `weight` counts independent readings.

    The share of readings below the band is `low_tail`, or less if that would clear too many wet days.
    """
    level = np.log(predicted + OFFSET_KPA)
    errors = np.append(np.log(observed + OFFSET_KPA) - level, VAGUE_ERRORS)
    order, vague = np.argsort(errors), np.full(len(VAGUE_ERRORS), VAGUE_WEIGHT / len(VAGUE_ERRORS))
    tails = np.linspace(low_tail, LEAST_LOW_TAIL, 10)
    shares = np.column_stack([tails, 1 - OUTSIDE + tails])
    bands = np.empty((len(tails), 2, 2, len(KNOTS)))
    for position, knot in enumerate(KNOTS):
        near = weight * np.exp(-(((level - knot) / NEIGHBOURHOOD) ** 2) / 2)
        for state in (0, 1):
            heard = np.append(near * np.where(drying == state, 1, OTHER_STATE), vague)[order].cumsum()
            found = errors[order[np.searchsorted(heard, heard[-1] * shares)]]
            bands[:, state, :, position] = found.clip([-np.inf, 0], [0, np.inf])
    limit = NEAR_FLOOR_KPA if sensor.blind_when_wet else Rules().moist_kpa
    wet = weight * (observed < limit)
    for band in bands:
        cleared = level + _errors(band, level, drying)[0] >= np.log(limit + OFFSET_KPA)
        if wet @ cleared + 0.1 <= MOST_WET_CLEARED * wet.sum():  # a handful of wet days proves nothing
            break
    return band


def unless_soaked(low_kpa: Floats, soaked: Bools, sensor: Sensor) -> Floats:
    """The lower edge, kept wet while the weather says so: a probe that reads dry then may have drifted."""
    return np.where(soaked, np.minimum(low_kpa, 0.0 if sensor.blind_when_wet else SOAKED_KPA), low_kpa)


def _errors(band: Floats, level: Floats, drying: Bools) -> Floats:
    wetted, dried = ([np.interp(level, KNOTS, errors) for errors in table] for table in band)
    return np.where(drying, dried, wetted)


def edges(
    band: Floats,
    kpa: Floats,
    drying: Bools,
    sensor: Sensor,
    wetter: Floats | float,
    drier: Floats | float,
    stretch: Floats | float = 1.0,
) -> tuple[Floats, Floats]:
    """Lower and upper edge in kPa.

    `wetter` and `drier` are doubts that the soil may be so. At 1, that edge says nothing.
    """
    level = np.log(kpa + OFFSET_KPA)
    low, high = level + stretch * _errors(band, level, drying)
    low += wetter * (np.log(OFFSET_KPA) - low)
    high += drier * (np.log(NO_LIMIT_KPA) - high)
    low, high = (np.exp(low) - OFFSET_KPA).clip(0), np.exp(high) - OFFSET_KPA
    # Beyond the sensor's range, readings could not show how far the truth strays.
    blind = (wetter >= 1) | sensor.blind_when_wet & (low < NEAR_FLOOR_KPA)
    unlimited = (drier >= 1) | (high >= sensor.ceiling_kpa)
    return np.where(blind, 0.0, low), np.where(unlimited, np.maximum(NO_LIMIT_KPA, kpa), high)
