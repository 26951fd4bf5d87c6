"""What the daily readings say about sudden jumps, which no soil makes.

The change Δθ from one reading to the next is regressed, sensor by sensor, on the change that the weather
leads us to expect and on the changes just before and after. What is left is the size of a jump, or an error:

    Δθ = X·b + jump + s·t,    log s = Z·c,

where t follows Student's distribution. Z holds the rain, the cold and how fast the readings are moving, so a
jump on a quiet day proves much, and one in a storm little. A jump must also last: rain that the gauge missed
looks like one for a day, but is gone within weeks.
"""

from typing import NamedTuple

import numpy as np

from soilresponse.inspection.priors import Priors
from soilresponse.physics.stores import exponential_mean
from soilresponse.records import Floats, Ints, Site
from soilresponse.response.model import Response

# By judgement:
AROUND = np.array([1] * 5 + [0] + [1] * 5) / 10  # weights of the changes before and after a day's own
THAW_C = 3.0  # below this air temperature, snow and ice may move a reading at any time
THAW_DAYS, THAWED = 10.0, 0.3  # the soil has thawed once under this share of such a time was that cold
OUTAGE_DAYS = 5  # with more days missing in mild weather, something was wrong with the sensor
UNKNOWN_RAIN_MM = 10.0
LASTING_READINGS = 45  # on either side, to see whether a jump lasts
GAIN_DOUBT = 0.3  # share by which a jump on one day differs from the mean change that it brings


class Jumps(NamedTuple):
    """For each reading but the first: the jump that may lie between it and the one before."""

    day: Ints
    lag: Ints  # days since that one
    size: Floats  # as a share of the mean reading
    variance: Floats
    log_factor: Floats  # the log of the Bayes factor for a jump against none
    outage: Floats  # the odds of a jump that an outage before the reading adds


def jumps(site: Site, response: Response, priors: Priors) -> Jumps:
    """The evidence for a jump before each scored reading."""
    day = np.flatnonzero(response.scored)
    lag = np.diff(day)
    size, error = _unexplained(site, response, day)
    # Across a long gap the soil itself may have changed, so only the quarters on either side can tell.
    variance = (priors.daily * error) ** 2 + priors.least_error**2 + (priors.creep * lag.astype("f4")) ** 2
    tails = -(priors.freedom + 1) / 2 * np.log(1 + size**2 / variance / priors.freedom) - np.log(variance) / 2
    wide = variance + priors.jump**2
    log_factor = np.maximum(-(size**2) / wide / 2 - np.log(wide) / 2, -8) - tails
    stayed, doubt = _stayed(site, response, day), (GAIN_DOUBT * size) ** 2
    spread = (1.25 * np.abs(stayed).mean() * response.spread[day[1:]]) ** 2 + doubt + priors.least_error**2
    lasted = ((stayed - priors.fades * size) ** 2 - (stayed - size) ** 2) / spread / 2
    log_factor += np.minimum(lasted, 1) * (lag <= 2 * OUTAGE_DAYS)  # a shift of the soil lasts too
    cold = site.tair_c < THAW_C
    mild = ~cold & (exponential_mean(1.0 * cold, THAW_DAYS) < THAWED)
    missed = np.diff(np.cumsum(mild & np.isnan(site.theta))[day])
    out = 1 - np.exp(-np.maximum(missed - OUTAGE_DAYS + 1, 0, dtype="f4") / OUTAGE_DAYS)
    outage = priors.outage * out / max(out.sum() / priors.rare_outages, 1)
    return Jumps(day[1:], lag, size, variance + doubt, log_factor, outage)


def _unexplained(site: Site, response: Response, day: Ints) -> tuple[Floats, Floats]:
    """Δθ - X·b and s of the equation above, as shares of the mean reading."""
    theta = site.theta[day]
    moves = np.empty((8, len(day) - 1), np.float32)  # single precision halves the time
    change, due = (np.diff([theta, response.expected[day]]) / theta.mean()).astype(np.float32)
    (before, after), moves[6:] = _neighbours(change), _neighbours(due)
    near = np.array([due, before, after])
    moves[:3], moves[3:6] = np.maximum(near, 0), np.minimum(near, 0)
    typical = abs(change).mean() + 1e-6
    weight = 1 / (typical + abs(change) + abs(near).sum(axis=0))  # so that storms do not rule
    size = change - _fitted(moves * weight, change * weight) / weight

    rain, z = (
        np.where(np.isnan(site.precip_mm), UNKNOWN_RAIN_MM, site.precip_mm),
        np.ones((9, len(size)), "f4"),
    )
    speeds = np.array([moves[0], moves[3], before, after, np.convolve(abs(change), AROUND, "same")], "f4")
    z[:5] = np.log(0.1 + abs(speeds) / typical)
    z[5:7] = np.log(1 + np.array([np.diff(np.cumsum(rain)[day]), rain[day[:-1]]], "f4"))
    z[7] = site.tair_c[day[1:]] < THAW_C
    usual = typical * np.sqrt(np.sqrt(np.diff(day), dtype="f4"))  # errors add up over a gap, but also fade
    return size, usual * np.exp(_fitted(z, np.log(0.03 + abs(size) / usual)))


def _neighbours(values: Floats) -> tuple[Floats, Floats]:
    """The value before each and the one after it; the ends wrap around."""
    wrapped = np.concatenate([values[-1:], values, values[:1]])
    return wrapped[:-2], wrapped[2:]


def _stayed(site: Site, response: Response, day: Ints) -> Floats:
    """The mean residual after each change minus that before it, as a share of the mean reading."""
    total = np.append(0, np.cumsum((site.theta - response.expected)[day])) / site.theta[day].mean()
    at = np.arange(1, len(day))
    first, last = (at - LASTING_READINGS).clip(0), (at + LASTING_READINGS).clip(max=len(day))
    return (total[last] - total[at]) / (last - at) - (total[at] - total[first]) / (at - first)


def _fitted(predictors: Floats, values: Floats) -> Floats:
    """Least squares, with a slight ridge for predictors that never vary."""
    weights = np.linalg.solve(predictors @ predictors.T + 0.1 * np.eye(len(predictors)), predictors @ values)
    return weights.astype(np.float32) @ predictors
