"""The 90 % band: what withheld readings did when the model predicted about the same suction."""

import numpy as np

from soilresponse.physics.sensors import NEAR_FLOOR_KPA
from soilresponse.records import Bools, Floats
from soilresponse.suction.regression import SensorRange

# Literature: the class limits of the Swiss rules for construction sites (docs/suction.md).
VERY_MOIST_KPA, MOIST_KPA = 6.0, 10.0  # below the second no machine may drive, so the band is guarded there

# Judgement, checked with benchmarks/suction_accuracy.py.
OUTSIDE = 0.11  # share of readings; over a tenth, as an upper edge beyond the sensor's range cannot be missed
LEAST_LOW_TAIL = 0.025  # share of readings below the band
MOST_WET_CLEARED = (
    0.01  # share of the withheld wet days; it moves no benchmark, but guards against clearing them
)
CLEARLY_BEYOND = (6.0, 15.0)  # multiples of a sensor's ceiling
SOAKED_KPA = 6.0  # about what a soaked soil drains to
BANDWIDTH = 0.3  # of the Gaussian kernel that weights the errors around a knot, in log suction
OTHER_BRANCH_WEIGHT = 0.1  # of drying days in the band of the other days, and the reverse
PRIOR_ERRORS = np.linspace(-3, 3, 25)  # in log suction: a uniform prior, which keeps a band of few data wide
PRIOR_WEIGHT = 0.7  # of all these together, in independent readings

# Conventions on which stored bands and tables depend.
NO_LIMIT_KPA = 10_000.0  # the upper edge where none is known
OFFSET_KPA = 1.0  # errors are ratios of suction plus this
KNOTS = np.log(np.geomspace(2, 4096, 34))  # of log(prediction + offset)


def log_suction(kpa: Floats | float) -> Floats:
    """The scale on which errors are measured."""
    return np.log(np.add(kpa, OFFSET_KPA))


def calibrate(
    predicted: Floats, observed: Floats, weight: Floats, drying: Bools, low_tail: float, sensor: SensorRange
) -> Floats:
    """The band's edges as errors e = ln((observed + 1 kPa) / (predicted + 1 kPa)), on (drying, edge, knot).

    At each knot k of x = ln(predicted + 1 kPa), the edges are quantiles of e with the weights

        weight · exp(-(x - k)² / (2 · 0.3²)),    and a tenth of that for days of the other branch.

    `weight` counts independent readings, and the predictions must be of withheld days. A uniform prior on e
    from -3 to 3 keeps the band wide where there are few. 11 % of the readings lie outside. `low_tail` of them
    lie below, or as few as 2.5 % if more would clear over 1 % of the wet days.
    """
    level = log_suction(predicted)
    errors = np.append(log_suction(observed) - level, PRIOR_ERRORS)
    order, prior = np.argsort(errors), np.full(len(PRIOR_ERRORS), PRIOR_WEIGHT / len(PRIOR_ERRORS))
    tails = np.linspace(low_tail, LEAST_LOW_TAIL, 10)
    shares = np.column_stack([tails, 1 - OUTSIDE + tails])
    bands = np.empty((len(tails), 2, 2, len(KNOTS)))
    for position, knot in enumerate(KNOTS):
        near = weight * np.exp(-(((level - knot) / BANDWIDTH) ** 2) / 2)
        for state in (0, 1):
            cumulative = np.append(near * np.where(drying == state, 1, OTHER_BRANCH_WEIGHT), prior)[
                order
            ].cumsum()
            found = errors[order[np.searchsorted(cumulative, cumulative[-1] * shares)]]
            bands[:, state, :, position] = found.clip([-np.inf, 0], [0, np.inf])
    limit = NEAR_FLOOR_KPA if sensor.blind_when_wet else MOIST_KPA
    wet = weight * (observed < limit)
    for band in bands:
        cleared = level + _errors(band, level, drying)[0] >= log_suction(limit)
        if wet @ cleared + 0.1 <= MOST_WET_CLEARED * wet.sum():  # a handful of wet days proves nothing
            break
    return band


def between(one: Floats, other: Floats, share: Floats | float) -> Floats:
    """This share of the way from one suction to the other, in log suction; none of it to a NaN."""
    ratio = np.nan_to_num((other + OFFSET_KPA) / (one + OFFSET_KPA), nan=1)
    return np.where(share * (ratio != 1) >= 1, other, one + (one + OFFSET_KPA) * (ratio**share - 1))


def widened(answer: Floats, doubt: Floats) -> Floats:
    """Suction and edges on (3, day), with both edges moved by this share of the way to no limit."""
    kpa, low, high = answer
    return np.array([kpa, between(low, 0 * low, doubt), between(high, np.maximum(NO_LIMIT_KPA, high), doubt)])


def beyond_sensor(learnt: Floats, general: Floats, sensor: SensorRange) -> Floats:
    """Suction and edges in kPa, on (3, day). At the sensor's limit, the `general` answer takes over.

    Its share rises from 0 to 1, in log suction, as it goes from 6 to 15 times the sensor's ceiling. Less
    proves nothing, since it is itself uncertain by a factor of three.
    """
    kpa, low, high = learnt
    clear = np.log(general[0] / sensor.ceiling_kpa / CLEARLY_BEYOND[0]) / np.log(
        CLEARLY_BEYOND[1] / CLEARLY_BEYOND[0]
    )
    kpa = between(kpa, general[0], sensor.at_limit(kpa) * np.nan_to_num(clear).clip(0, 1))
    limit = np.maximum(general[2], 2 * sensor.ceiling_kpa)
    return np.array([kpa, low, np.maximum(np.where(high >= NO_LIMIT_KPA, np.fmin(high, limit), high), kpa)])


def unless_soaked(low_kpa: Floats, soaked: Bools, sensor: SensorRange) -> Floats:
    """The lower edge, kept wet while the weather says so: a probe that reads dry then may have drifted."""
    return np.where(soaked, np.minimum(low_kpa, 0.0 if sensor.blind_when_wet else SOAKED_KPA), low_kpa)


def _errors(band: Floats, level: Floats, drying: Bools) -> Floats:
    wetted, dried = ([np.interp(level, KNOTS, errors) for errors in table] for table in band)
    return np.where(drying, dried, wetted)


def edges(
    band: Floats,
    kpa: Floats,
    drying: Bools,
    sensor: SensorRange,
    wetter: Floats | float,
    drier: Floats | float,
    stretch: Floats | float = 1.0,
) -> tuple[Floats, Floats]:
    """The lower and upper edge in kPa, for predictions in kPa and a `band` from `calibrate`.

        ln(edge + 1 kPa) = ln(prediction + 1 kPa) + stretch · the band's error at that prediction

    `wetter` and `drier`, from 0 to 1, move that edge this share of the way to no limit, on the same scale.
    An edge beyond the sensor's range has no limit: it is 0 or NO_LIMIT_KPA.
    """
    level = log_suction(kpa)
    low, high = level + stretch * _errors(band, level, drying)
    low += wetter * (np.log(OFFSET_KPA) - low)
    high += drier * (np.log(NO_LIMIT_KPA) - high)
    low, high = (np.exp(low) - OFFSET_KPA).clip(0), np.exp(high) - OFFSET_KPA
    # Beyond the sensor's range, readings could not show how far the truth strays.
    blind = (wetter >= 1) | sensor.blind_when_wet & (low < NEAR_FLOOR_KPA)
    unlimited = (drier >= 1) | (high >= sensor.ceiling_kpa)
    return np.where(blind, 0.0, low), np.where(unlimited, np.maximum(NO_LIMIT_KPA, kpa), high)
