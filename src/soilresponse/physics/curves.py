"""The van Genuchten retention curve: water content from suction, its inverse, and a robust fit.

van Genuchten (1980), doi:10.2136/sssaj1980.03615995004400050002x, with m = 1 - 1/n.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from soilresponse.compiled import kernel
from soilresponse.errors import SiteDeclined
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import Floats, Ints
from soilresponse.variables import OVEN_DRY_KPA

# Conventions of soil physics.
FIELD_CAPACITY_KPA = 33.0  # pF 2.5
WILTING_POINT_KPA = 1500.0  # pF 4.2

# The fit. Judgement, checked against pedon with benchmarks/retention.py.
FEWEST_PAIRS = 20  # five for each parameter
ALPHA_RANGE = (1e-4, 10.0)  # 1/kPa: air enters between 0.1 kPa and 10 MPa
N_RANGE = (1.01, 8.0)  # heavy clay to uniform sand
TOLERANCE = 1e-7  # of the loss: a step that gains less only slides along a ridge of equal curves
OUTLIER_SPREADS = 2.0  # beyond this many robust standard deviations a pair pulls no harder
MOST_STEPS = 300
SWEEPS = 500  # over the four parameters in each step; they are so correlated that fewer stop short

# A point of the search is theta_r / theta_s, theta_s, log(alpha) and log(n - 1).
_LOW = np.array([0.0, 1e-3, np.log(ALPHA_RANGE[0]), np.log(N_RANGE[0] - 1)])
_HIGH = np.array([0.99, 1.0, np.log(ALPHA_RANGE[1]), np.log(N_RANGE[1] - 1)])


@dataclass(frozen=True)
class VanGenuchten:
    """A retention curve, for a suction h in kPa.

        θ(h) = θr + (θs - θr) (1 + (α h)^n)^(1/n - 1)

    It describes one branch of a soil with one system of pores: no hysteresis, cracks or shrinkage.

    Parameters
    ----------
    theta_r, theta_s : float
        Residual and saturated water content in m³/m³.
    alpha : float
        In 1/kPa. Multiply a value in 1/cm by 10.2.
    n : float
        Above 1, and the larger the more uniform the pores.

    Examples
    --------
    >>> loam = VanGenuchten(theta_r=0.078, theta_s=0.43, alpha=0.36, n=1.56)
    >>> round(float(loam.theta(33.0)), 3), round(float(loam.suction(loam.theta(33.0))), 1)
    (0.165, 33.0)
    """

    theta_r: float
    theta_s: float
    alpha: float
    n: float

    def theta(self, suction_kpa: ArrayLike) -> Floats:
        """Water content in m³/m³ at a suction. Ponded soil, with a suction below zero, is saturated."""
        saturation = (1 + (self.alpha * np.maximum(suction_kpa, 0.0)) ** self.n) ** (1 / self.n - 1)
        return self.theta_r + (self.theta_s - self.theta_r) * saturation

    def suction(self, theta: ArrayLike, *, most_kpa: float = OVEN_DRY_KPA) -> Floats:
        """Suction in kPa at a water content in m³/m³.

            h = (Se^(n / (1 - n)) - 1)^(1/n) / α,    Se = (θ - θr) / (θs - θr)

        It is 0 from saturation up. Towards θr it grows without limit, and is cut off at `most_kpa`.
        """
        saturation = np.clip((np.asarray(theta) - self.theta_r) / (self.theta_s - self.theta_r), 0.0, 1.0)
        with np.errstate(divide="ignore", over="ignore"):
            suction = (saturation ** (self.n / (1 - self.n)) - 1) ** (1 / self.n) / self.alpha
        return np.minimum(suction, most_kpa)


def fit_van_genuchten(theta: Floats, suction_kpa: Floats, *, robust: bool = True) -> VanGenuchten:
    """The curve with the least error in water content, within ALPHA_RANGE and N_RANGE.

    Field data cover only a part of the curve, so trust it over that part, and not its parameters one by one.

    Parameters
    ----------
    theta, suction_kpa : array
        Water content in m³/m³ and suction on the same days. Days that lack either are left out.
    robust : bool, default True
        After least squares, fit again with Huber's loss: e² for an error e up to c, and 2c|e| - c² beyond.
        c is OUTLIER_SPREADS times 1.4826 times the first fit's median |e|.

    Raises
    ------
    SiteDeclined
        With under FEWEST_PAIRS pairs, or if either series never varies.
    """
    both = np.isfinite(theta) & np.isfinite(suction_kpa)
    theta, suction = theta[both], np.maximum(suction_kpa[both], 0.0)
    if theta.size < FEWEST_PAIRS:
        text = "A retention curve needs {days} days with water content and suction."
        raise SiteDeclined(Reason(Doubt.FEW_READINGS, text, days=FEWEST_PAIRS))
    if np.ptp(theta) == 0 or np.ptp(suction) == 0:
        text = "Water content or suction never varies, so there is no retention curve."
        raise SiteDeclined(Reason(Doubt.CONSTANT, text))
    levels, level_of = np.unique(suction, return_inverse=True)  # loggers round, so suctions repeat

    def misfit(point: Floats) -> Floats:
        return np.abs(_curve(point).theta(levels)[level_of] - theta)

    wet = np.clip(np.percentile(theta, 98), _LOW[1], _HIGH[1])
    starts = [
        np.array([share, wet, np.log(alpha), np.log(n - 1)])
        for share in (0.05, 0.5)
        for alpha in (0.003, 0.03, 0.3)
        for n in (1.1, 1.4, 2.5)
    ]
    start = min(starts, key=lambda point: misfit(point).sum())
    best = _descend(start, theta, levels, level_of, np.inf)
    spread = 1.4826 * float(np.median(misfit(best)))
    if robust and spread > 0:
        best = _descend(best, theta, levels, level_of, OUTLIER_SPREADS * spread)
    return _curve(best)


def _curve(point: Floats) -> VanGenuchten:
    share, theta_s, log_alpha, log_n_excess = point.tolist()
    return VanGenuchten(share * theta_s, theta_s, math.exp(log_alpha), 1 + math.exp(log_n_excess))


@kernel
def _descend(point: Floats, theta: Floats, levels: Floats, level_of: Ints, outlier: float) -> Floats:
    """Levenberg-Marquardt within the bounds. With SciPy's solver, the curves take three times as long."""
    cost, downhill, curvature = _huber(point, theta, levels, level_of, outlier)
    damping = 1e-3
    for _ in range(MOST_STEPS):
        trial = _step(point, downhill, curvature, damping)
        there = _huber(trial, theta, levels, level_of, outlier)
        gain = cost - there[0]
        if gain > 0:
            point, (cost, downhill, curvature), damping = trial, there, damping / 5
        else:
            damping *= 4
        if abs(gain) <= TOLERANCE * cost:
            break
    return point


@kernel
def _step(point: Floats, downhill: Floats, curvature: Floats, damping: float) -> Floats:
    """The lowest point of the damped quadratic within the bounds, found one parameter at a time."""
    trial = point.copy()
    for _ in range(SWEEPS):
        for row in range(4):
            extra = damping * (curvature[row, row] + 1e-6)
            pull = downhill[row] - extra * (trial[row] - point[row])
            for column in range(4):
                pull -= curvature[row, column] * (trial[column] - point[column])
            trial[row] = min(max(trial[row] + pull / (curvature[row, row] + extra), _LOW[row]), _HIGH[row])
    return trial


@kernel
def _huber(
    point: Floats, theta: Floats, levels: Floats, level_of: Ints, outlier: float
) -> tuple[float, Floats, Floats]:
    """Huber's loss at a point, its downward slope, and its curvature as Gauss-Newton estimates it."""
    share, theta_s, alpha, n = point[0], point[1], math.exp(point[2]), 1 + math.exp(point[3])
    fitted, slopes = np.empty(len(levels)), np.empty((len(levels), 4))
    for level, suction in enumerate(levels):
        log_scaled = n * math.log(max(alpha * suction, 1e-300))
        scaled = math.exp(log_scaled)
        log_sum, drained = math.log1p(scaled), scaled / (1 + scaled)
        saturation = math.exp((1 / n - 1) * log_sum)
        common = -theta_s * (1 - share) * saturation * (n - 1)
        slopes[level, 0] = theta_s * (1 - saturation)
        slopes[level, 1] = share + (1 - share) * saturation
        slopes[level, 2] = common * drained
        slopes[level, 3] = common * (log_sum + (n - 1) * drained * log_scaled) / n**2
        fitted[level] = theta_s * slopes[level, 1]
    cost, downhill, curvature = 0.0, np.zeros(4), np.zeros((4, 4))
    for day, level in enumerate(level_of):
        error = theta[day] - fitted[level]
        weight = min(1.0, outlier / abs(error))
        cost += weight * (2 - weight) * error**2
        for row in range(4):
            downhill[row] += weight * error * slopes[level, row]
            for column in range(4):
                curvature[row, column] += weight * slopes[level, row] * slopes[level, column]
    return cost, downhill, curvature
