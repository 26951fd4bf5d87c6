"""The 15-day means of a retention curve, the two exponentials around them, and what they explain."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from soilresponse.records import Floats
from soilresponse.retention.measures import Pairs

WINDOW_DAYS = 15  # literature: Aqel et al. (2024)

# Judgement.
FEWEST_WINDOW_DAYS = 8
FEWEST_MEANS = 12  # two for each parameter
DECAYS = np.geomspace(0.5, 100.0, 60)  # tried, as e-folds up to the largest mean suction
SPANS = np.linspace(0.0, 2.0, 201)  # tried, as saturated minus residual over the range of the means


@dataclass(frozen=True)
class Exponential:
    """Water content that falls from `saturated` to `residual` at the rate `decay`, in 1/kPa."""

    saturated: float
    residual: float
    decay: float

    def theta(self, suction_kpa: ArrayLike) -> Floats:
        return self.residual + (self.saturated - self.residual) * np.exp(
            -self.decay * np.asarray(suction_kpa)
        )


@dataclass(frozen=True, eq=False)
class Envelope:
    """The means, and the tightest lines that have all of them below and above."""

    theta: Floats
    suction_kpa: Floats
    upper: Exponential
    lower: Exponential

    @property
    def width(self) -> float:
        """The mean distance between the lines at the means' suctions, in vol %."""
        return float(100 * np.mean(self.upper.theta(self.suction_kpa) - self.lower.theta(self.suction_kpa)))


def envelope(pairs: Pairs) -> Envelope | None:
    """The two exponentials that enclose a site's 15-day means. None with under 12 means.

        θ = residual + (saturated - residual) exp(-decay · suction)

    θ is in m³/m³, suction in kPa and the decay in 1/kPa. The lines hold over the range of the means only.
    The form is from Aqel et al. (2024), doi:10.5194/gmd-17-6949-2024, who do not say how they fit it.
    """
    window = (pairs.dates - pairs.dates[:1]).astype(np.int64) // WINDOW_DAYS
    days = np.bincount(window)
    full = days >= FEWEST_WINDOW_DAYS
    if full.sum() < FEWEST_MEANS:
        return None
    theta, suction = (
        np.bincount(window, values)[full] / days[full] for values in (pairs.theta, pairs.suction_kpa)
    )
    return Envelope(theta, suction, _boundary(theta, suction, side=1), _boundary(theta, suction, side=-1))


def _boundary(theta: Floats, suction: Floats, *, side: int) -> Exponential:
    """For each decay and span, the line is lowered (or raised) until it touches a point; the closest wins."""
    spans, lines = SPANS * np.ptp(theta), []
    along = np.geomspace(suction.min(), suction.max(), 30)  # the many wet means must not outweigh the dry
    # Every line falls, so it cannot touch a mean that another one exceeds in both suction and water content.
    order = np.argsort(-side * suction)
    outer = order[side * theta[order] == np.maximum.accumulate(side * theta[order])]
    theta, suction, decays = theta[outer], suction[outer], DECAYS / suction.max()
    for decay in decays:
        residual = side * np.max(side * (theta - spans[:, None] * np.exp(-decay * suction)), axis=1)
        height = residual + spans * np.exp(-decay * along).mean()
        distance = np.where((residual >= 0) & (residual + spans <= 1), side * height, np.inf)
        best = distance.argmin()
        lines.append((distance[best], residual[best] + spans[best], residual[best], decay))
    return Exponential(*map(float, min(lines)[1:]))


def linear_model(features: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The target as a linear model gives it: fitted to all sites, and to all but the site itself.

    Both are NaN for a site that lacks a value, and for all without two more sites than coefficients.
    """
    fitted, left_out = np.full((2, len(target)), np.nan)
    sites = np.flatnonzero(np.isfinite(features).all(axis=1) & np.isfinite(target))
    design = np.column_stack([np.ones(len(target)), features])
    if len(sites) >= design.shape[1] + 2:
        fitted[sites] = design[sites] @ np.linalg.lstsq(design[sites], target[sites])[0]
        for site in sites:
            others = sites[sites != site]
            left_out[site] = design[site] @ np.linalg.lstsq(design[others], target[others])[0]
    return fitted, left_out
