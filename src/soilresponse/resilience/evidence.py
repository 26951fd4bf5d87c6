"""Weighing the shapes of a shift against a site's quarterly bias.

Each shape is fitted by generalised least squares, once for each of several amounts of slow scatter.
Results are averaged over those amounts by their likelihood, so that the error bars allow for not
knowing how restless the site is. The shapes' p-values are joined by the Cauchy combination (Liu and
Xie 2020), which allows for having tried them all.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.special import stdtr

from soilresponse.periods import Span
from soilresponse.records import Bools, Floats
from soilresponse.resilience.bias import QUARTER, Quarters, in_years

# The shapes, by judgement:
SUDDEN_YEARS = 0.4  # a shift builds up over a dry season
GRADUAL_YEARS = (2.0, 4.0)  # or, less often, over years
RECOVERY_YEARS = 1.5  # a recovery takes this long, or half the shift's life if that is less
QUICKEST_YEARS = 0.9  # from onset to recovery: one dry season and the winter after it
SLOWEST_YEARS = 15.0
OTHER_LIFE_YEARS = 1.7  # of a shift that passes at another time, as after a later drought
MOST_OTHERS = 16  # onsets at other times lie a year apart, or further in a long record
BACK_YEARS = 0.75  # a recovery counts once it has been seen for this long
ONSETS = (0.25, 0.6)  # as shares of the event's length
# Prior shares of the shifts that start with the event; the rest start at other times.
LASTING, PASSING = 0.48, 0.46
SEARCHED = 0.6  # both are multiplied by this when the event was searched for, not given


class Shapes(NamedTuple):
    """One entry for each shape; times in years."""

    onset: Floats
    rise: Floats  # from the onset to the full shift
    life: Floats  # from the onset to full recovery; infinite for a shift that stays
    prior: Floats

    def lasting(self, time: Floats) -> Floats:
        """From 0 to 1 on (time, shape), as if none recovered."""
        return ((time[:, None] - self.onset) / self.rise).clip(0, 1)

    def remaining(self, time: Floats) -> Floats:
        """From 1 to 0 on (time, shape) as the soil recovers."""
        return ((self.onset + self.life - time[:, None]) / np.minimum(RECOVERY_YEARS, self.life / 2)).clip(
            0, 1
        )


def shapes(time: Floats, event: Span, *, searched: bool) -> Shapes:
    """The shapes around an event, for quarters at these times."""
    first, start, stop, last = time[0], in_years(event.start), in_years(event.end + 1), time[-1] + QUARTER / 2
    onsets = [start + share * (stop - start) for share in ONSETS]
    lasting = [(onset, SUDDEN_YEARS, np.inf, 1.0) for onset in onsets]
    lasting += [(onsets[0], min(rise, last - onsets[0]), np.inf, 0.4) for rise in GRADUAL_YEARS]
    passing = [
        (onset, SUDDEN_YEARS, life, 1.0 if 2 < life < 5 else 0.2)  # the paper allows four years to recover
        for onset in onsets
        for life in (QUICKEST_YEARS, *np.arange(1.5, min(last - onset - BACK_YEARS, SLOWEST_YEARS)))
    ]
    step = max(1.0, (last - first) / MOST_OTHERS)
    earlier, later = np.arange(start - 0.7, first + 0.9, -step), np.arange(stop + 0.4, last - 0.5, step)
    elsewhere = [(onset, SUDDEN_YEARS, np.inf, 1.0) for onset in (*earlier, *later)]
    elsewhere += [(first, last - first, np.inf, 1.0)]
    elsewhere += [
        (onset, SUDDEN_YEARS, OTHER_LIFE_YEARS, 0.5) for onset in later[later < last - OTHER_LIFE_YEARS - 0.4]
    ]
    tied = SEARCHED if searched else 1.0
    rows = []
    for family, share in (
        (lasting, tied * LASTING),
        (passing, tied * PASSING),
        (elsewhere, 1 - tied * (LASTING + PASSING)),
    ):
        total = sum(shape[-1] for shape in family)
        rows += [(*shape[:-1], share * shape[-1] / total) for shape in family]
    onset, rise, life, prior = np.array(rows).T
    return Shapes(onset, rise, life, prior / prior.sum())


# The test, by judgement:
SLOW_RATIOS = np.array([0.07, 0.22, 0.7, 2.2, 7.0, 22.0])  # variance of slow to quick scatter
SLOW_PRIOR = -0.5 * (np.log(SLOW_RATIOS / 1.3) / 1.2) ** 2  # log-normal, as at field stations
TILT = 0.7  # how far a shift may differ between wet and dry days, in units of the quick scatter
SCALING = 0.4  # share of a shift that is expected to scale with the water content, as when pores are lost
REMAINDER = 1.5  # how much may stay of a shift that has passed, in the same units
STAYED = 0.2  # a shift that has passed with less than this probability is sized as one that stayed
DETECTABLE = 3.65  # standard errors at which a lasting shift is found four times in five
SEEN_SHARE = 0.85  # of a small shift reaches the drift; the fit and the doubt about its shape take the rest
Z80 = 0.84  # a normal error stays under this many standard deviations four times in five
Z95 = 2.02  # Student's t for the degrees of freedom of a decade's quarters


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the bias says, in vol %."""

    quarters: Quarters
    shapes: Shapes
    p_value: float
    drift: float
    drift_error: float  # standard error, with the doubt about the shape
    step_error: float  # standard error of a lasting shift that starts with the event
    weights: Floats  # each shape's probability, if there was a shift
    covariance: Floats  # of the quarters' scatter

    @property
    def passed(self) -> float:
        """The probability that a shift, if there was one, has passed."""
        return float(self.weights[np.isfinite(self.shapes.life)].sum())

    def detection_limit(self, threshold: float) -> float:
        """The lasting shift that is both significant and over `threshold` four times in five."""
        return max(DETECTABLE * self.step_error, (threshold + Z80 * self.step_error) / SEEN_SHARE)


def _eliminate(moments: Floats) -> tuple[Floats, Floats]:
    """Regress the first column out of the others: their moments, and the log of its own."""
    own = moments[..., :1, :1]
    return moments[..., 1:, 1:] - moments[..., 1:, :1] * moments[..., :1, 1:] / own, np.log(own[..., 0, 0])


def weigh(quarters: Quarters, baseline: Bools, shapes: Shapes) -> Evidence:
    """Test for a shift, and estimate the drift of the last year from the `baseline` quarters."""
    time, count = quarters.time, len(quarters.time)
    lasting = shapes.lasting(time)
    shift = lasting * shapes.remaining(time)
    wetness, share = quarters.wetness[:, None], 1 + SCALING * (quarters.fullness[:, None] - 1)
    # The columns: level, gain, the shift's wet-dry tilt, the shift, what stays of it, and the bias.
    table = np.empty((6, *shift.shape))
    table[0], table[1], table[2], table[3] = 1, wetness, shift * wetness, shift * share
    table[4], table[5] = (lasting - shift) * share, quarters.bias[:, None]

    quick, slow = quarters.covariances()
    slowness, axes = eigh(slow, quick, check_finite=False)  # along these axes both scatters are independent
    variances = 1 + SLOW_RATIOS[:, None] * slowness
    turned = np.ascontiguousarray((axes.T @ table).transpose(2, 0, 1))
    moments = (turned * (1 / variances)[:, None, None, :]) @ turned.transpose(0, 2, 1)  # (ratio, shape, 6, 6)
    moments[..., 2, 2] += TILT**-2
    moments[..., 3:, 3:] += 1e-9 * np.eye(3)  # a shape may be zero throughout, and so may the bias
    penalty = np.log(variances).sum(axis=1, keepdims=True) - 2 * SLOW_PRIOR[:, None]
    for _ in range(3):
        moments, volume = _eliminate(moments)
        penalty = penalty + volume

    freedom, precision = count - 3, moments[..., 0, 0]
    size, (rest, volume) = moments[..., 0, 2] / precision, _eliminate(moments)
    scatter = rest[..., 1, 1] / freedom
    size_error = np.sqrt(scatter / precision)
    fit = -0.5 * (penalty + volume + freedom * np.log(scatter))
    ratios = np.exp(fit - fit.max(axis=0))
    p_values = (ratios * 2 * stdtr(freedom, -np.abs(size / size_error))).sum(axis=0) / ratios.sum(axis=0)
    cauchy = shapes.prior @ (1 / np.tan(np.pi * p_values.clip(1e-15, 0.99)))
    weights = np.exp(fit - fit.max()) * shapes.prior
    weights /= weights.sum()

    # A shape that recovers is given a free last level, so that its drift is measured and not assumed zero.
    passing = np.isfinite(shapes.life)
    reach = lasting[time > time[-1] - 0.9].mean(axis=0) - lasting[baseline].mean(axis=0)
    drifts = reach * np.where(passing, rest[..., 0, 1] / (rest[..., 0, 0] + REMAINDER**-2), size)
    variance = reach**2 * scatter / np.where(passing, rest[..., 0, 0], precision)
    told = weights * ~passing if weights[:, passing].sum() < STAYED else weights
    drift = float(np.average(drifts, weights=told))
    scale = weights * scatter
    return Evidence(
        quarters=quarters,
        shapes=shapes,
        p_value=float(np.arctan2(1, cauchy) / np.pi),
        drift=drift,
        drift_error=float(np.sqrt(np.average(variance + (drifts - drift) ** 2, weights=told))),
        step_error=float(np.sqrt(scale.sum(axis=1) @ (1 / precision[:, 0]))),
        weights=weights.sum(axis=0),
        covariance=scale.sum() * quick + scale.sum(axis=1) @ SLOW_RATIOS * slow,
    )
