"""What the daily readings say about sudden jumps, which no soil makes.

A sensor's residual e (reading minus expected, over the mean reading) is taken as

    e(t) = weather error(t) + level(t) + noise.

The weather error decays within weeks, and is renewed most on days when the water content is moving. The level
is a slow random walk. For each day, one pass of the Kalman smoother gives the least-squares size of a jump
in the level, and its error (de Jong and Penzer 1998, doi:10.1080/01621459.1998.10473731).
"""

from typing import NamedTuple

import numpy as np

from soilresponse.compiled import kernel
from soilresponse.inspection.priors import Priors
from soilresponse.records import Floats, Ints, Site
from soilresponse.response.model import Response

# By judgement:
MEMORY_DAYS = 15.0  # of the weather error
AROUND = np.array([1, 1, 2, 2, 0, 2, 2, 1, 1]) / 12  # weights of the changes before and after a day's own
THAW_C = 3.0  # below this air temperature, snow and ice may move a reading at any time
OUTAGE_DAYS = 5  # a longer gap in mild weather means that something was wrong with the sensor
GAIN_DOUBT = 0.3  # share by which a jump on one day differs from the mean change that it brings


class Jumps(NamedTuple):
    """For each reading but the first: the jump that may lie between it and the one before."""

    day: Ints
    size: Floats  # as a share of the mean reading
    variance: Floats
    log_factor: Floats  # the log of the Bayes factor for a jump against none
    prior: Floats  # odds of a jump, from the time passed and from an outage


def jumps(site: Site, response: Response, priors: Priors) -> Jumps:
    """The evidence for a jump before each scored reading."""
    day = np.flatnonzero(response.scored)
    mean, lag = site.theta[day].mean(), np.diff(day)
    error = (site.theta - response.expected)[day] / mean
    change = np.diff(error)
    moved = np.abs(np.diff(response.expected[day])) / mean
    # Two successive changes share the noise of the reading between them.
    noise = max(
        -np.mean(np.clip(change[1:] * change[:-1], *np.array([-9, 9]) * np.mean(np.abs(change)) ** 2)), 1e-6
    )
    typical = (
        np.sqrt(max(np.mean(np.abs(change)) ** 2 - 4 / np.pi * noise, 0.1 * np.mean(np.abs(change)) ** 2))
        + 1e-5
    )
    around = np.convolve(np.abs(change), AROUND, "same") * typical / (np.abs(change).mean() + 1e-9)
    rain = np.nan_to_num(site.precip_mm, nan=10.0)
    wetting = np.sqrt((rain[day[1:]] + rain[day[1:] - 1]).clip(0)) * (change > 0)
    cold = site.tair_c < THAW_C
    scale = typical * (priors.calm + priors.rain * wetting + priors.cold * cold[day[1:]])
    scale += (
        priors.around * around
        + priors.moving * moved
        + priors.front * (change > 0) * np.convolve(moved, AROUND, "same")
    )
    kept = np.exp(-lag / MEMORY_DAYS)
    month = min(30, len(error) // 2)
    spread = np.mean(np.abs(error[month:] - error[:-month])) + 1e-6
    shock = scale**2 + (priors.gap * spread) ** 2 * (1 - np.exp(-(lag - 1) / MEMORY_DAYS))
    score, precision = _level_scores(error, kept, shock, lag * (priors.level * spread) ** 2 / 30, noise)
    size, variance = score / precision, 1 / precision
    # Under no jump the estimate has Student's tails; under one, it is spread as jumps are.
    tails = -(priors.freedom + 1) / 2 * np.log1p(size**2 / variance / priors.freedom) - np.log(variance) / 2
    wide = variance + priors.jump**2
    log_factor = np.maximum(-(size**2) / wide / 2 - np.log(wide) / 2, -8) - tails
    # A soil that has changed shows it first when rain fills it, so a jump then proves less.
    # That holds for falls too: doubting only rises would leave all networks looking wetter.
    stormy = (np.convolve(rain, np.ones(3))[day[1:]] > priors.storm_mm) & (lag <= OUTAGE_DAYS)
    log_factor = np.where(stormy, np.minimum(log_factor, priors.stormy * log_factor), log_factor)
    mild = np.diff(np.cumsum(~cold & np.isnan(site.theta))[day]) / lag
    out = mild**2 * (lag > OUTAGE_DAYS)
    prior = priors.jumps_a_year * lag / 365 + priors.outage * out / max(out.sum() / priors.rare_outages, 1)
    return Jumps(day[1:], size, variance + (GAIN_DOUBT * size) ** 2, log_factor, prior)


@kernel
def _level_scores(error: Floats, kept: Floats, shock: Floats, walk: Floats, noise: float) -> Floats:
    """The score and the precision of a jump in the level before each reading but the first, as two rows."""
    count = len(kept)
    gains, answer = np.empty((count, 4)), np.empty((2, count))
    weather, level = 0.0, error[0]
    ww, wl, ll = shock.mean(), -shock.mean(), shock.mean() + noise  # the covariance of the two
    for t in range(count):
        weather, ww, wl, ll = weather * kept[t], ww * kept[t] ** 2 + shock[t], wl * kept[t], ll + walk[t]
        total, surprise = ww + 2 * wl + ll + noise, error[t + 1] - weather - level
        gain_w, gain_l = (ww + wl) / total, (wl + ll) / total
        gains[t, 0], gains[t, 1], gains[t, 2], gains[t, 3] = gain_w, gain_l, surprise / total, 1 / total
        weather, level = weather + gain_w * surprise, level + gain_l * surprise
        ww, wl, ll = ww - gain_w**2 * total, wl - gain_w * gain_l * total, ll - gain_l**2 * total
    score_w = score_l = ww = wl = ll = 0.0  # now the smoother's scores and their covariance
    for t in range(count - 1, -1, -1):
        gain_w, gain_l = gains[t, 0], gains[t, 1]
        own = gains[t, 2] - gain_w * score_w - gain_l * score_l
        with_w, with_l = ww * gain_w + wl * gain_l, wl * gain_w + ll * gain_l
        both = gains[t, 3] + gain_w * with_w + gain_l * with_l
        score_w, score_l = score_w + own, score_l + own
        ww, wl, ll = ww - 2 * with_w + both, wl - with_w - with_l + both, ll - 2 * with_l + both
        answer[0, t], answer[1, t] = score_l, ll
        score_w, ww, wl = score_w * kept[t], ww * kept[t] ** 2, wl * kept[t]
    return answer
