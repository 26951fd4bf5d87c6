"""Did a shift begin with the event? The profile's model is fitted with each shape of one, and with none.

Each fit chooses its own jumps, drifts and weather breaks, so a shift counts only as far as none of those
explains it. The fits are averaged by their evidence (Hoeting et al. 1999, doi:10.1214/ss/1009212519).
Sizes are shares of each sensor's mean reading, positive where wetter.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtr, softmax

from soilresponse.inspection.breaks import Kind
from soilresponse.inspection.profile import Profile
from soilresponse.inspection.quarters import in_years
from soilresponse.inspection.selection import select
from soilresponse.inspection.terms import SUDDEN_YEARS, ramp, scaling
from soilresponse.periods import Span
from soilresponse.records import Bools, Floats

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


class Shape(NamedTuple):
    """The course of a shift; times in years."""

    onset: float
    rise: float
    life: float  # infinite for a shift that stays
    chance: float

    def at(self, time: Floats) -> Floats:
        left = (self.onset + self.life - time) / min(RECOVERY_YEARS, self.life / 2)
        return ramp(time, self.onset, self.rise) * left.clip(0, 1)


def shapes(start: float, stop: float, last: float) -> list[Shape]:
    """The shifts that an event may bring, in a record that ends at `last`."""
    onsets = start + np.array(ONSETS) * (stop - start)
    lasting = [Shape(onset, rise, np.inf, chance) for onset in onsets for rise, chance in RISES.items()]
    lasting.append(Shape(stop - 0.05, 0.25, np.inf, REWETTING))
    passing = [
        Shape(onset, SUDDEN_YEARS, life, 1.0 if 2 < life < 5 else 0.3)
        for onset in (onsets[1:] + onsets[:-1]) / 2
        for life in np.arange(LIVES[0], min(last - onset - BACK_YEARS, LIVES[1]))
    ]
    return [
        one._replace(chance=CHANCE * share * one.chance / sum(other.chance for other in family))
        for family, share in ((lasting, LASTING), (passing, 1 - LASTING))
        for one in family
    ]


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each array has a row for each fit. A fit without a shift has a shape of no chance."""

    profile: Profile
    shapes: list[Shape]
    log_weight: Floats
    size: Floats  # of the shift, for each sensor
    error: Floats  # its standard error
    terms: Floats  # the probability, size and variance of each of the profile's terms

    @cached_property
    def shifted(self) -> Bools:
        return np.array([shape.chance > 0 for shape in self.shapes])

    @cached_property
    def lasting(self) -> Bools:
        return self.shifted & np.isinf([shape.life for shape in self.shapes])

    def weights(self, among: Bools | bool = True) -> Floats:
        """Each fit's probability, if the truth is `among` these."""
        return softmax(np.where(among, self.log_weight, -np.inf))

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
        used = [term.kind in kinds for term in self.profile.terms]
        columns = self.profile.columns[np.ix_(self.profile.sensor == k, used)]
        return (self.terms[:, 0, used] * self.terms[:, 1, used]) @ columns.T


def weigh(profile: Profile, event: Span) -> Evidence:
    """Fit the profile without a shift at the event and with each shape of one, for each amount of scatter."""
    start, stop, k, count = (
        in_years(event.start),
        in_years(event.end + 1),
        profile.sensor,
        len(profile.sensors),
    )
    tried = shapes(start, stop, float(profile.time.max()))
    alike = ALIKE * np.exp(-abs(profile.depth[:, None] - profile.depth) / ALIKE_CM) + (1 - ALIKE) * np.eye(
        count
    )
    root = SIZE * profile.fade[:, None] * np.linalg.cholesky(alike)  # turns unit sizes into each sensor's
    pattern = scaling(profile.wetness)[:, None] * root[k]
    columns = np.hstack([shape.at(profile.time)[:, None] * pattern for shape in tried])
    others = np.flatnonzero(
        [t.kind is not Kind.SHIFT or not start - NEAR_YEARS < in_years(t.date) < stop for t in profile.terms]
    )
    first = columns.shape[1]
    odds = np.append(np.full(count, np.inf), profile.log_odds[others])
    rows = []
    for scatter in profile.scatters:
        whitened = solve_triangular(scatter.factor, columns, lower=True, check_finite=False)
        across = whitened.T @ scatter.whitened
        gram = np.block([[whitened.T @ whitened, across], [across.T, scatter.gram]])
        evidence, found = select(gram, others + first, odds[count:])
        no_shift, nothing = Shape(start, 1, np.inf, 0), np.zeros(count)
        rows.append((no_shift, scatter.log_weight + np.log1p(-CHANCE) + evidence, nothing, nothing, found))
        for n, shape in enumerate(tried):
            evidence, found = select(gram, np.append(n * count + np.arange(count), others + first), odds)
            size, error = root @ found[1, :count], np.sqrt(root**2 @ found[2, :count])
            rows.append(
                (shape, scatter.log_weight + np.log(shape.chance) + evidence, size, error, found[:, count:])
            )
    fitted, log_weight, sizes, errors, kept = zip(*rows, strict=True)
    terms = np.zeros((len(rows), 3, len(profile.terms)))
    terms[..., others] = kept
    return Evidence(profile, list(fitted), np.array(log_weight), np.array(sizes), np.array(errors), terms)
