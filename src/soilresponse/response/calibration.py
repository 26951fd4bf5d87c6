"""Finding the water balance's parameters: Levenberg-Marquardt, with one free offset a year.

The offsets keep a shift in the soil from bending the fit. A cubic maps the balance's wetness to water
content; it and the offsets are linear, so each step solves for them exactly. A year that fits badly,
as one with a sensor's jump in it does, counts for less.
"""

import numpy as np
from scipy.linalg.lapack import dgesv

from soilresponse.compiled import kernel
from soilresponse.physics import water_balance as balance
from soilresponse.records import Floats, Ints

COUNT = len(balance.PARAMETERS)
CUBIC = slice(COUNT, COUNT + 3)  # columns of the design; the readings come last

# By judgement, on the search scale below; none has a unit.
PRIOR = 0.008  # pull of each parameter towards its usual value, against the log of the mean square error
CONVERGED = 0.01  # a step that lowers the error by less than this share, or promises to, is the last
MOST_STEPS = 14
NUDGE = 0.02  # for slopes by finite differences
LEAST_VARIANCE = 0.3  # added to each year's relative error variance, so that no year outweighs the rest

# Deeper sensors have more soil above them and a thicker layer. Each slope is on the search scale, for a
# unit of log(depth / 20 cm), and rounded from fits to 173 sensors at 5 to 100 cm.
DEPTH_SLOPES = {"interception_mm": 0.5, "layer_mm": 0.3, "field_capacity": 0.25}
USUAL_DEPTH_CM, UNKNOWN_DEPTH_CM, DEPTH_RANGE_CM = 20.0, 10.0, (5.0, 100.0)
LESS = 0.8  # factor on rain or PET, for the response's sensitivity to them

# Parameters are searched on a scale where 0 is the usual value and the limits lie at infinity.
_LOW, _USUAL, _HIGH = np.log([parameter[:3] for parameter in balance.PARAMETERS.values()]).T[:, :, None]
_ODDS = (_HIGH - _USUAL) / (_USUAL - _LOW)
_NUDGES = NUDGE * np.eye(COUNT, balance.LANES, 1)  # lane 0 is the point itself
_STARTS = np.random.default_rng(0).uniform(-1.5, 1.5, (COUNT, balance.LANES)) * (np.arange(balance.LANES) > 0)
_RIDGE = np.diag([*[0.0] * COUNT, 1e-6, 1e-3, 1e-3])
_SEARCHED = np.diag([*[1.0] * COUNT, 0, 0, 0])
_BY_DEPTH = np.array([DEPTH_SLOPES.get(name, 0.0) for name in balance.PARAMETERS])
_SCENARIOS = balance.AS_MEASURED.copy()  # as measured, less rain, less PET, a dry guess and a wet one
_SCENARIOS[:, 1:5] = np.array([[0, 0, -1, 1], [LESS, 1, 1, 1], [1, LESS, 1, 1]])


def parameters_at(points: Floats) -> Floats:
    """The parameters in their units, for points of the search scale on (parameter, lane)."""
    return np.exp(_LOW + (_HIGH - _LOW) / (1 + _ODDS * np.exp(-points))).astype(np.float32)


def _run(forcing: Floats, points: Floats, scenario: Floats = balance.AS_MEASURED) -> Floats:
    return balance.run(forcing, parameters_at(points), scenario, None)


def _solve(matrix: Floats, target: Floats) -> Floats:
    """LAPACK's solver itself: for so small a system, NumPy's checks take longer than the solving."""
    return dgesv(matrix, target)[2]


def wetness(forcing: Floats, point: Floats) -> tuple[Floats, Floats]:
    """Each day's wetness as three rows (as measured, with LESS rain, with LESS PET), and its doubt.

    The doubt is by how many standard deviations the start and missing weather could move the wetness.
    """
    lanes = _run(forcing, np.repeat(point[:, None], balance.LANES, 1), _SCENARIOS)[:, :5].T.copy()
    return lanes[:3], np.abs(lanes[4] - lanes[3]) / (lanes[0].std() + np.float32(1e-4))


def year_weights(errors: Floats, edges: Ints) -> Floats:
    """A factor for each row of a least-squares problem, from the error variance of the row's year."""
    days, squares = np.diff(edges), errors * errors + np.float32(1e-12)
    precision = 1 / (np.add.reduceat(squares, edges[:-1]) / days / squares.mean() + LEAST_VARIANCE)
    return np.sqrt(precision * len(errors) / (precision @ days)).astype(np.float32).repeat(days)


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


def calibrate(forcing: Floats, days: Ints, theta: Floats, edges: Ints, depth_cm: float) -> Floats:
    """The point of the search scale that best explains the readings `theta` on `days`."""
    readings = centre_years(theta[:, None].astype(np.float32), edges)[:, 0]
    readings /= readings.std() + np.float32(1e-9)
    depth_cm = np.clip(depth_cm if np.isfinite(depth_cm) else UNKNOWN_DEPTH_CM, *DEPTH_RANGE_CM)
    usual = _BY_DEPTH * np.log(depth_cm / USUAL_DEPTH_CM)
    starts = centre_years(_run(forcing, usual[:, None] + _STARTS).take(days, axis=0), edges)
    starts /= np.sqrt(np.einsum("ij,ij->j", starts, starts) + np.float32(1e-9))
    likeness = readings @ starts
    first = likeness.argmax()
    weights = year_weights(readings - likeness[first] * starts[:, first], edges)[:, None]
    point = best = usual + _STARTS[:, first]
    cubic, least, damping = np.array([0.9, 0.0, 0.0]), np.inf, 0.003
    for _ in range(MOST_STEPS):
        table = _design(_run(forcing, point[:, None] + _NUDGES), days, readings, edges, cubic)
        table *= weights
        moments = (table.T @ table).astype(float) / len(days)
        normal, target = moments[:-1, :-1] + _RIDGE, moments[:-1, -1]
        fitted = _solve(normal[CUBIC, CUBIC], target[CUBIC])
        error = max(moments[-1, -1] - fitted @ target[CUBIC], 1e-6)
        cost = np.log(error) + PRIOR * (point - usual) @ (point - usual)
        if cost < least:
            if least - cost < CONVERGED:
                return point
            best, least, cubic, damping = point, cost, fitted, damping / 3
            curvature, downhill = normal / error, target / error
            downhill[:COUNT] -= PRIOR * (point - usual)
            reached = fitted @ downhill[CUBIC]
        else:
            damping = 8 * damping + 0.001
        step = _solve(curvature + (PRIOR + damping) * _SEARCHED, downhill)
        point = best + step[:COUNT].clip(-1.5, 1.5)
        if cost == least and step @ downhill - reached < CONVERGED:  # too small a gain to be worth a check
            return point
    return best
