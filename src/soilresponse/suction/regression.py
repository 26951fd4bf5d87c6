"""Ridge regression of log suction, seen through a sensor that cannot read beyond its range."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from soilresponse.physics.sensors import BELOW_FLOOR_KPA, TENSIOMETER_CEILING_KPA, TENSIOMETER_MOST_KPA
from soilresponse.records import Bools, Floats

# Judgement, checked with benchmarks/suction_accuracy.py.
TENSIOMETER_FLOOR_KPA = 1.0
LIMIT_SHARES = (0.92, 0.98)  # of the ceiling, between which readings level off
START_KPA = 7.0  # the suction when all coefficients are zero
# Errors count in kPa below about this suction and as ratios above it; a dielectric sensor's are all ratios.
LINEAR_BELOW_KPA, DIELECTRIC_LINEAR_BELOW_KPA = 50.0, 1.0
LARGE_ERROR = 0.2  # share of the sensor's range beyond which an error counts less than squared
CONSTANT_RIDGE = 0.01  # in independent readings
MOST_STEPS = 30  # of Gauss-Newton


@dataclass(frozen=True)
class SensorRange:
    """The suctions between which a site's readings level off."""

    floor_kpa: float = TENSIOMETER_FLOOR_KPA
    ceiling_kpa: float = TENSIOMETER_CEILING_KPA

    @classmethod
    def of(cls, readings: Floats) -> Self:
        """A tensiometer, unless the readings go where none can."""
        if np.quantile(readings, 0.995) <= TENSIOMETER_MOST_KPA:
            return cls()
        lowest = min(0.9 * float(np.quantile(readings, 0.02)), 10.0)
        return cls(max(lowest, TENSIOMETER_FLOOR_KPA), 1.2 * float(readings.max()))

    @property
    def blind_when_wet(self) -> bool:
        return self.floor_kpa >= BELOW_FLOOR_KPA

    def at_limit(self, kpa: Floats) -> Floats:
        """From 0 to 1: how far a suction is only a lower bound, because the sensor reads no more."""
        return ((kpa / self.ceiling_kpa - LIMIT_SHARES[0]) / np.ptp(LIMIT_SHARES)).clip(0, 1)

    def reading(self, score: Floats) -> Floats:
        """In kPa, for the regression's score."""
        return _reading(score, self.floor_kpa, self.ceiling_kpa)[0]


class Sample(NamedTuple):
    """Days with a reading, on (row)."""

    inputs: Floats  # (row, input); the first is the constant
    kpa: Floats
    weight: Floats
    floor_kpa: Floats
    ceiling_kpa: Floats
    drying: Bools

    def where(self, rows: Bools | slice) -> Sample:
        picked: list[Any] = [values[rows] for values in self]
        return Sample(*picked)

    def loss(self, kpa: Floats) -> float:
        """The loss that `regress` minimises, for these predictions in kPa."""
        offset, full_range = self.error_scale()
        return _loss(np.log((self.kpa + offset) / (kpa + offset)) / full_range, self.weight, LARGE_ERROR)

    def error_scale(self) -> tuple[Floats, Floats]:
        """The offset b in kPa, and the sensor's range in ln(suction + b)."""
        dielectric = self.ceiling_kpa > TENSIOMETER_MOST_KPA
        offset = np.where(dielectric, DIELECTRIC_LINEAR_BELOW_KPA, LINEAR_BELOW_KPA)
        return offset, np.log((self.ceiling_kpa + offset) / (self.floor_kpa + offset))


def _loss(errors: Floats, weight: Floats, large: float) -> float:
    return float(2 * large**2 * (weight @ (np.sqrt(1 + (errors / large) ** 2) - 1)))


def _reading(score: Floats, floor: Floats | float, ceiling: Floats | float) -> tuple[Floats, Floats]:
    """The reading and its slope: floor + R h / (R + h), with h = START_KPA exp(score), R = ceiling - floor.

    Near the ceiling the slope vanishes, so a reading there is a lower limit.
    """
    free, reach = START_KPA * np.exp(score.clip(-20, 20)), ceiling - floor
    above_floor = reach * free / (reach + free)
    return floor + above_floor, above_floor * reach / (reach + free)


def regress(sample: Sample, ridge: float, prior: Floats | None = None, large: float = LARGE_ERROR) -> Floats:
    """The coefficients β of the score, by damped Gauss-Newton steps from `prior` (else from zero).

    They minimise a pseudo-Huber loss with a ridge penalty,

        Σ w 2c² (sqrt(1 + (e / c)²) - 1) + ridge Σ (β - prior)²,    e = ln((read + b) / (predicted + b)) / L.

    w is a day's weight in independent readings, and c is `large`. The offset b is 50 kPa for a tensiometer
    and 1 kPa for a dielectric sensor, and L makes e a share of the sensor's range. The constant is held only
    loosely.
    """
    inputs = np.ascontiguousarray(sample.inputs.T, float)  # on (input, row): long rows scale faster
    offset, full_range = sample.error_scale()
    centre = np.zeros(len(inputs)) if prior is None else prior
    penalty = np.append(CONSTANT_RIDGE, np.full(len(centre) - 1, ridge))

    def misfit(coefficients: Floats) -> tuple[float, Floats, Floats]:
        """The loss, each error, and how fast that falls as the score rises."""
        kpa, slope = _reading(coefficients @ inputs, sample.floor_kpa, sample.ceiling_kpa)
        error = np.log((sample.kpa + offset) / (kpa + offset)) / full_range
        loss = _loss(error, sample.weight, large) + float(penalty @ (coefficients - centre) ** 2)
        return loss, error, slope / ((kpa + offset) * full_range)

    best, scaled = centre, np.empty_like(inputs)
    loss, error, gain = misfit(best)
    for _ in range(MOST_STEPS):
        root_weight = np.sqrt(sample.weight / np.sqrt(1 + (error / large) ** 2))
        np.multiply(inputs, gain * root_weight, out=scaled)
        downhill = scaled @ (error * root_weight) - penalty * (best - centre)
        step = np.linalg.solve(scaled @ scaled.T + np.diag(penalty), downhill)
        while (tried := misfit(best + step))[0] > loss:
            step /= 2
        best, before, (loss, error, gain) = best + step, loss, tried
        if loss >= (1 - 1e-4) * before:
            break
    return best
