"""Finding the water balance's parameters: Levenberg-Marquardt, with one free offset a year.

The offsets keep a shift in the soil from bending the fit. A cubic maps the balance's wetness to water
content; it and the offsets are linear, so each step solves for them exactly.
"""

import numpy as np
from scipy.linalg.lapack import dgesv

from soilresponse.compiled import kernel
from soilresponse.physics import water_balance as balance
from soilresponse.records import Floats, Ints

COUNT = len(balance.PARAMETERS)
CUBIC = slice(COUNT, COUNT + 3)  # columns of the design; the readings come last

# By judgement, on the search scale below; none has a unit.
PRIOR = 0.004  # pull of each parameter towards its usual value, against the log of the mean square error
CONVERGED = 0.01  # a step that lowers the error by less than this share, or promises to, is the last
MOST_STEPS = 14
NUDGE = 0.02  # for slopes by finite differences

# Parameters are searched on a scale where 0 is the usual value and the limits lie at infinity.
_LOW, _USUAL, _HIGH = np.log([parameter[:3] for parameter in balance.PARAMETERS.values()]).T[:, :, None]
_ODDS = (_HIGH - _USUAL) / (_USUAL - _LOW)
_NUDGES = NUDGE * np.eye(COUNT, balance.LANES, 1)  # lane 0 is the point itself
_STARTS = np.random.default_rng(0).uniform(-1.5, 1.5, (COUNT, balance.LANES)) * (np.arange(balance.LANES) > 0)
_RIDGE = np.diag([*[0.0] * COUNT, 1e-6, 1e-3, 1e-3])
_SEARCHED = np.diag([*[1.0] * COUNT, 0, 0, 0])
_NO_GUESS = np.zeros(balance.LANES, np.float32)
_GUESSES = np.array([0, -1, 1, *[0] * (balance.LANES - 3)], np.float32)


def parameters_at(points: Floats) -> Floats:
    """The parameters in their units, for points of the search scale on (parameter, lane)."""
    return np.exp(_LOW + (_HIGH - _LOW) / (1 + _ODDS * np.exp(-points))).astype(np.float32)


def _run(forcing: Floats, points: Floats, guess: Floats = _NO_GUESS) -> Floats:
    return balance.run(forcing, parameters_at(points), guess, None)


def _solve(matrix: Floats, target: Floats) -> Floats:
    """LAPACK's solver itself: for so small a system, NumPy's checks take longer than the solving."""
    return dgesv(matrix, target)[2]


def wetness(forcing: Floats, point: Floats) -> tuple[Floats, Floats]:
    """Each day's wetness, and by how many standard deviations the start and missing weather could move it."""
    lanes = _run(forcing, np.repeat(point[:, None], balance.LANES, 1), _GUESSES)
    usual = lanes[:, 0].copy()
    return usual, np.abs(lanes[:, 2] - lanes[:, 1]) / (usual.std() + np.float32(1e-4))


@kernel
def centre_years(table: Floats, edges: Ints) -> Floats:
    """Take each year's mean out of every column, in place. Years run from one of `edges` to the next."""
    for year in range(len(edges) - 1):
        mean = np.zeros(table.shape[1], table.dtype)
        for row in range(edges[year], edges[year + 1]):
            for column in range(table.shape[1]):
                mean[column] += table[row, column]
        for column in range(table.shape[1]):
            mean[column] /= edges[year + 1] - edges[year]
        for row in range(edges[year], edges[year + 1]):
            for column in range(table.shape[1]):
                table[row, column] -= mean[column]
    return table


@kernel
def _design(lanes: Floats, days: Ints, readings: Floats, edges: Ints, cubic: Floats) -> Floats:
    """For each reading: its slope in each parameter, the powers of wetness, and the reading itself."""
    mean = square = 0.0
    for day in days:
        mean += lanes[day, 0] / len(days)
        square += np.float64(lanes[day, 0]) ** 2 / len(days)
    spread = np.sqrt(max(square - mean * mean, 1e-8))
    table = np.empty((len(days), COUNT + 4), np.float32)
    for row, day in enumerate(days):
        z = (lanes[day, 0] - mean) / spread
        slope = np.float32((cubic[0] + 2 * cubic[1] * z + 3 * cubic[2] * z * z) / (spread * NUDGE))
        for column in range(COUNT):
            table[row, column] = (lanes[day, column + 1] - lanes[day, 0]) * slope
        table[row, COUNT], table[row, COUNT + 1], table[row, COUNT + 2] = z, z * z, z * z * z
        table[row, COUNT + 3] = readings[row]
    return centre_years(table, edges)


def calibrate(forcing: Floats, days: Ints, theta: Floats, edges: Ints) -> Floats:
    """The point of the search scale that best explains the readings `theta` on `days`."""
    readings = centre_years(theta[:, None].astype(np.float32), edges)[:, 0]
    readings /= readings.std() + np.float32(1e-9)
    starts = centre_years(_run(forcing, _STARTS).take(days, axis=0), edges)
    point = best = _STARTS[
        :, np.argmax(readings @ starts / np.sqrt(np.einsum("ij,ij->j", starts, starts) + 1e-9))
    ]
    cubic, least, damping = np.array([0.9, 0.0, 0.0]), np.inf, 0.003
    for _ in range(MOST_STEPS):
        table = _design(_run(forcing, point[:, None] + _NUDGES), days, readings, edges, cubic)
        moments = (table.T @ table).astype(float) / len(days)
        normal, target = moments[:-1, :-1] + _RIDGE, moments[:-1, -1]
        fitted = _solve(normal[CUBIC, CUBIC], target[CUBIC])
        error = max(moments[-1, -1] - fitted @ target[CUBIC], 1e-6)
        cost = np.log(error) + PRIOR * point @ point
        if cost < least:
            if least - cost < CONVERGED:
                return point
            best, least, cubic, damping = point, cost, fitted, damping / 3
            curvature, downhill = normal / error, target / error
            downhill[:COUNT] -= PRIOR * point
            reached = fitted @ downhill[CUBIC]
        else:
            damping = 8 * damping + 0.001
        step = _solve(curvature + (PRIOR + damping) * _SEARCHED, downhill)
        point = best + step[:COUNT].clip(-1.5, 1.5)
        if cost == least and step @ downhill - reached < CONVERGED:  # too small a gain to be worth a check
            return point
    return best
