"""Did a shift begin with the event? The profile's model is fitted with each shape of one, and with none.

Each fit chooses its own jumps, drifts and weather breaks, so a shift counts only as far as none of those
explains it. The fits are averaged by their evidence (Hoeting et al. 1999, doi:10.1214/ss/1009212519).
Sizes are shares of each sensor's mean reading, positive where wetter.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from soilresponse.inspection.breaks import Kind
from soilresponse.inspection.profile import Profile
from soilresponse.inspection.quarters import in_years
from soilresponse.inspection.selection import probabilities, select_each, whitened
from soilresponse.inspection.terms import SUDDEN_YEARS, ramp, scaling
from soilresponse.periods import Span
from soilresponse.records import DAY, Bools, Floats

# The prior, by judgement:
CHANCE = 0.5  # that an event shifts the soil: even odds
LASTING = 0.65  # the share of those shifts that stay
SIZE = 0.15  # their standard deviation at the surface
ALIKE, ALIKE_CM = 0.995, 600.0  # a shift's correlation between neighbouring depths, and how far it reaches
ONSETS = (0.2, 0.45, 0.7)  # as shares of the event's length
RISES = {0.3: 1.0, 0.9: 1.0, 2.5: 0.4}  # years to build up, and relative chance
REWETTING = 1.0  # the relative chance of a shift that shows only with the rain that ends the event
LIVES = (1.5, 8.0)  # years from the onset to full recovery; the paper allows four
RECOVERY_YEARS = 1.5  # a recovery takes this long, or half the shift's life if that is less
BACK_YEARS = 0.75  # it counts once it has been seen for this long
NEAR_YEARS = 0.3  # a shift that begins this long before the event is taken to be the event's


class Shapes(NamedTuple):
    """Courses that a shift may take. Each array has a value for each; times are in years."""

    onset: Floats
    rise: Floats
    life: Floats  # infinite for a shift that stays
    chance: Floats

    def at(self, time: Floats) -> Floats:
        """The share of its full size that each has reached, on (shape, time)."""
        onset, rise, life, _ = np.array(self)[:, :, None]
        left = (onset + life - time) / np.minimum(RECOVERY_YEARS, life / 2)
        return ramp(time, onset, rise) * left.clip(0, 1)


def shapes(start: float, stop: float, last: float) -> Shapes:
    """The shifts that an event may bring, in a record that ends at `last`."""
    onsets = [start + share * (stop - start) for share in ONSETS]
    lasting = [(onset, rise, np.inf, chance) for onset in onsets for rise, chance in RISES.items()]
    lasting.append((stop - 0.05, 0.25, np.inf, REWETTING))
    passing = [
        (onset, SUDDEN_YEARS, life, 1.0 if 2 < life < 5 else 0.3)
        for onset in map(fmean, pairwise(onsets))
        for life in np.arange(LIVES[0], min(last - onset - BACK_YEARS, LIVES[1]))
    ]
    tried = Shapes(*np.array(lasting + passing).T)
    for family, share in ((np.isinf(tried.life), LASTING), (np.isfinite(tried.life), 1 - LASTING)):
        tried.chance[family] *= CHANCE * share / (tried.chance[family].sum() or 1)
    return tried


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each array has a row for each fit. A fit without a shift has a shape of no chance."""

    profile: Profile
    shapes: Shapes
    log_weight: Floats
    size: Floats  # of the shift, for each sensor
    error: Floats  # its standard error
    terms: Floats  # the probability, size and variance of each of the profile's terms

    @cached_property
    def shifted(self) -> Bools:
        return self.shapes.chance > 0

    @cached_property
    def lasting(self) -> Bools:
        return self.shifted & np.isinf(self.shapes.life)

    def weights(self, among: Bools | bool = True) -> Floats:
        """Each fit's probability, if the truth is `among` these."""
        return probabilities(np.where(among, self.log_weight, -np.inf))

    def beyond(self, k: int, least: float) -> Floats:
        """For each fit, the probability that sensor k shifted by more than `least`."""
        size, error = abs(self.size[:, k]), self.error[:, k] + 1e-12
        return self.shifted * (ndtr((size - least) / error) + ndtr((-size - least) / error))

    def estimate(self, k: int, among: Bools) -> tuple[float, float]:
        """The size of the shift at sensor k and its standard error, if the truth is `among` these fits."""
        weights = self.weights(among)
        size = weights @ self.size[:, k]
        return float(size), float(np.sqrt(weights @ (self.error[:, k] ** 2 + (self.size[:, k] - size) ** 2)))

    def p_value(self, k: int) -> float:
        """Twice the probability that the shift has the other sign, averaged over the shapes."""
        return float(
            self.weights(self.shifted) @ (2 * ndtr(-abs(self.size[:, k]) / (self.error[:, k] + 1e-12)))
        )

    def explained(self, k: int, *kinds: Kind) -> Floats:
        """What the terms of these kinds add to the residuals of sensor k, on (fit, quarter)."""
        used = np.array([kind in kinds for kind in self.profile.kinds.tolist()])
        return self._added @ (self.profile.columns[self.profile.rows[k]] * used).T

    @cached_property
    def _added(self) -> Floats:
        return self.terms[:, 0] * self.terms[:, 1]


def weigh(profile: Profile, event: Span) -> Evidence:
    """Fit the profile without a shift at the event and with each shape of one, for each amount of scatter."""
    start, stop, count = in_years(event.start), in_years(event.end + DAY), len(profile.sensors)
    tried = shapes(start, stop, float(profile.time.max()))
    alike = ALIKE * np.exp(-abs(profile.depth[:, None] - profile.depth) / ALIKE_CM)
    np.fill_diagonal(alike, 1)
    root = SIZE * profile.fade[:, None] * np.linalg.cholesky(alike)  # turns unit sizes into each sensor's
    pattern = scaling(profile.wetness)[:, None] * root[profile.sensor]
    columns = (tried.at(profile.time).T[:, :, None] * pattern[:, None]).reshape(len(pattern), -1)
    columns = np.hstack([np.zeros_like(pattern), columns])  # the fit without a shift comes first

    years, first = in_years(profile.dates), columns.shape[1]
    others = np.flatnonzero((profile.kinds != Kind.SHIFT) | (years <= start - NEAR_YEARS) | (years >= stop))
    sets = np.hstack([np.arange(first).reshape(-1, count), np.tile(others + first, (first // count, 1))])
    odds, fits = np.append(np.full(count, np.inf), profile.log_odds[others]), []
    for scatter in profile.scatters:
        white, gram = whitened(scatter.factor, columns), np.empty((first + len(scatter.gram),) * 2)
        gram[:first, :first], gram[first:, first:] = white.T @ white, scatter.gram
        gram[:first, first:] = white.T @ scatter.whitened
        gram[first:, :first] = gram[:first, first:].T
        evidence, found = select_each(gram, sets, odds)
        fits.append((evidence + scatter.log_weight + np.log(np.append(1 - CHANCE, tried.chance)), found))
    log_weight, found = map(np.concatenate, zip(*fits, strict=True))
    fitted = Shapes(*np.tile(np.column_stack([(start, 1, np.inf, 0), tried]), len(fits)))
    terms = np.zeros((len(found), 3, len(profile.terms)))
    terms[..., others] = found[..., count:]
    size, variance = found[:, 1, :count] @ root.T, found[:, 2, :count] @ (root**2).T
    return Evidence(
        profile, fitted, log_weight, size, np.sqrt(variance) * (fitted.chance > 0)[:, None], terms
    )
