"""Water content in gaps and on days ahead: the model's, joined to the nearest readings.

The model's error is taken as a sum of parts that decay over days, months and years. A Kalman smoother
carries each part into a gap from both sides, and says how much is left unknown. At a station, each part
is correlated between the sensors, so one that still reads tells of the error of one that does not. This
is cokriging with a linear model of coregionalisation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.optimize import nnls

from soilresponse.compiled import kernel
from soilresponse.errors import SiteDeclined
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import DAY, YEAR_DAYS, Floats, Ints, Site
from soilresponse.response.model import Response

# By judgement, for a band that holds at real stations:
MEMORY_DAYS = np.array([6.0, 45.0, 900.0, 900.0])  # weather, plants, the sensor's level and its gain
LAGS = np.array([1, 2, 3, 4, 6, 9, 14, 21, 30, 45, 70, 110, 180, 270, 365, 550, 730, 1100])  # days
LEAST_SHARES = np.array([0.1, 0.1, 0.15])  # of the error's variance, however smooth a short record looks
GAIN_SHARE = 0.25  # the gain wanders with this share of the level's variance
OTHER_YEARS = 0.22  # unseen years differ by this share of the soil's variance, divided by the years seen
Z90 = 1.645
UNSEEN = 0.35  # errors on unseen days exceed the fitted ones by this share, divided by the years of readings
LEAST_DAYS = 180  # from the first reading to the last
SOURCES = ("measured", "gap", "before", "ahead")  # of a value; before and ahead of all readings
# By judgement, checked on 40 US stations. The gain is each sensor's own.
CHANGE_DAYS = (4, 45, 365)  # a part's correlation between sensors is that of the errors' changes over this
DOUBTED_CHANGES = 4  # the correlation is halved if it rests on this many independent changes
MOST_SENSORS = 6  # smoothed together, since the time grows with the cube of their number

Fit = tuple[Site, Response]


@dataclass(frozen=True, eq=False)
class Filled:
    """Water content on each of a site's days with its 90 % band; NaN without a reading or weather."""

    theta: Floats
    low: Floats
    high: Floats
    source: Ints  # in SOURCES
    nse: float = np.nan
    reasons: tuple[Reason, ...] = ()  # why the model declined, so that there are the readings only


@kernel
def _smooth(errors: Floats, loads: Floats, kept: Floats, prior: Floats, noise: Floats) -> Floats:
    """Mean and variance of each missing error given all others, on (2, day, sensor).

    An error is `loads`, on (day, sensor, part), times its sensor's parts. The state lists the parts
    sensor by sensor, and has the covariance `prior`. The share `kept`, on (day, state), survives the
    night before. A day's readings are taken one at a time (Durbin and Koopman 2012, 4.4 and 6.4).
    """
    days, sensors, parts = loads.shape
    size = sensors * parts
    state, covariance = np.zeros(size), prior.copy()
    gains, answer, fresh = np.zeros((days, sensors, size)), np.zeros((2, days, sensors)), np.empty(size)
    for day in range(days):
        for i in range(size):
            state[i] *= kept[day, i]
            fresh[i] = np.sqrt(1 - kept[day, i] ** 2)
        for i in range(size):
            for j in range(size):
                covariance[i, j] *= kept[day, i] * kept[day, j]
                covariance[i, j] += prior[i, j] * fresh[i] * fresh[j]
        for sensor in range(sensors):
            gain, load, first = gains[day, sensor], loads[day, sensor], sensor * parts
            mean = variance = 0.0
            for part in range(parts):
                for j in range(size):
                    gain[j] += load[part] * covariance[first + part, j]
            for part in range(parts):
                mean += load[part] * state[first + part]
                variance += load[part] * gain[first + part]
            answer[0, day, sensor], answer[1, day, sensor] = mean, variance
            if not np.isnan(errors[day, sensor]):
                for i in range(size):
                    share = gain[i] / (variance + noise[sensor])
                    state[i] += share * (errors[day, sensor] - mean)
                    for j in range(size):
                        covariance[i, j] -= share * gain[j]

    score, precision, shared = np.zeros(size), np.zeros((size, size)), np.zeros(size)
    for day in range(days - 1, -1, -1):
        for sensor in range(sensors - 1, -1, -1):
            gain, load, first = gains[day, sensor], loads[day, sensor], sensor * parts
            moved = narrowed = 0.0
            for i in range(size):
                total = 0.0
                for j in range(size):
                    total += precision[i, j] * gain[j]
                shared[i] = total
                moved += gain[i] * score[i]
                narrowed += gain[i] * total
            if np.isnan(errors[day, sensor]):
                answer[0, day, sensor] += moved
                answer[1, day, sensor] -= narrowed
                continue
            total = answer[1, day, sensor] + noise[sensor]
            for part in range(parts):
                i, share = first + part, load[part] / total
                score[i] += share * (errors[day, sensor] - answer[0, day, sensor] - moved)
                for j in range(size):
                    precision[i, j] -= share * shared[j]
                    precision[j, i] -= share * shared[j]
                for other in range(parts):
                    precision[i, first + other] += share * load[other] * (1 + narrowed / total)
        for i in range(size):
            score[i] *= kept[day, i]
            for j in range(size):
                precision[i, j] *= kept[day, i] * kept[day, j]
    return answer


def _error_parts(errors: Floats) -> tuple[Floats, float]:
    """The variance of each autoregressive part and of the readings' noise, in (m³/m³)².

    They are fitted to the variogram of the daily `errors` at LAGS, by non-negative least squares:

        mean((e(t + lag) - e(t))²) / 2 = noise + Σ variance (1 - exp(-lag / MEMORY_DAYS))

    A lag counts by its number of pairs, and by its relative misfit. The gain is not fitted.
    """
    total = float(np.nanvar(errors)) + 1e-10
    steps = [errors[lag:] - errors[:-lag] for lag in LAGS]
    pairs = np.array([np.isfinite(step).sum() for step in steps])
    seen = np.array([np.nansum(step**2) / 2 for step in steps]) / pairs.clip(1) + 1e-3 * total
    curves = np.column_stack([1 - np.exp(-LAGS[:, None] / MEMORY_DAYS[:3]), np.ones(len(LAGS))])
    weight = np.sqrt(pairs / (pairs.max() + 1)) / seen
    *parts, noise = nnls(curves * weight[:, None], seen * weight)[0]
    weather, plants, level = np.maximum(parts, LEAST_SHARES * max(total - noise, 0.2 * total))
    return np.array([weather, plants, level, GAIN_SHARE * level]), max(noise, 0.002 * total)


def _correlation(errors: Floats, lag: int) -> Floats:
    """The correlation between the columns' changes over `lag` days, made positive semi-definite.

    One that rests on n changes is shrunk by the factor n / (n + DOUBTED_CHANGES · lag).
    """
    changes, matrix = (errors[lag:] - errors[:-lag]).T, np.eye(errors.shape[1])
    for i, j in combinations(range(len(matrix)), 2):
        both = np.isfinite(changes[i] + changes[j])
        one, other = changes[i, both], changes[j, both]
        support = len(one) / (len(one) + DOUBTED_CHANGES * lag)
        matrix[i, j] = matrix[j, i] = support * (one @ other) / np.sqrt((one @ one) * (other @ other) + 1e-30)
    # Each pair has days of its own, so the correlations can contradict each other.
    values, vectors = np.linalg.eigh(matrix)
    matrix = (vectors * values.clip(0)) @ vectors.T
    return matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))


def _carried_errors(fits: Sequence[Fit]) -> list[tuple[Floats, Floats]]:
    """For each sensor, what to add to the expected water content each day, and the variance that remains."""
    dates = np.arange(min(site.dates[0] for site, _ in fits), max(site.dates[-1] for site, _ in fits) + DAY)
    own_days = [np.searchsorted(dates, site.dates) for site, _ in fits]
    sensors, parts = len(fits), len(MEMORY_DAYS)
    errors, loads = np.full((len(dates), sensors), np.nan), np.zeros((len(dates), sensors, parts))
    kept = np.tile(np.exp(-1 / MEMORY_DAYS), (len(dates), sensors, 1))
    variances, noise = np.empty((sensors, parts)), np.empty(sensors)
    for sensor, ((site, response), days) in enumerate(zip(fits, own_days, strict=True)):
        errors[days, sensor] = own = np.where(response.scored, site.theta - response.expected, np.nan)
        variances[sensor], noise[sensor] = _error_parts(own)
        seen, years = response.expected[response.scored], np.ptp(np.flatnonzero(response.scored)) / YEAR_DAYS
        variances[sensor, 2] += seen.var() * OTHER_YEARS / max(years, 1)
        wetness = (response.expected - seen.mean()) / (seen.std() + 1e-6)
        loads[days, sensor] = np.column_stack([response.spread, response.spread, np.ones(len(own)), wetness])
        replaced = np.isin(dates, np.array(site.replaced, "datetime64[D]"))
        kept[replaced, sensor, 2:] = 0  # a new sensor has a new level and gain

    prior = np.diag(variances.ravel())
    for part, lag in enumerate(CHANGE_DAYS):
        correlation = _correlation(errors, lag)
        np.fill_diagonal(correlation, 1)
        prior[part::parts, part::parts] = correlation * np.sqrt(np.outer(*[variances[:, part]] * 2))
    correction, variance = _smooth(errors, loads, kept.reshape(len(dates), -1), prior, noise)
    return [(correction[days, n], variance[days, n].clip(0) + noise[n]) for n, days in enumerate(own_days)]


def require_span(site: Site) -> None:
    """Raise SiteDeclined if the readings span too short a time to fill from."""
    first, last = np.flatnonzero(np.isfinite(site.theta))[[0, -1]]
    if last - first < LEAST_DAYS:
        raise SiteDeclined(
            Reason(
                Doubt.FEW_READINGS,
                "The readings span {days} days; the model needs {needed}.",
                days=last - first + 1,
                needed=LEAST_DAYS,
            )
        )


def fill_site(site: Site, response: Response) -> Filled:
    """The readings where there are any, and an estimate with a 90 % band on every other day with weather.

    The error of the expected water content, in m³/m³, is taken to be

        θ - expected = spread (a1 + a2) + a3 + z a4 + noise
        a(t) = k a(t - 1) + √(1 - k²) Normal(0, variance),    k = exp(-1 / MEMORY_DAYS)

    where z is the expected water content in standard deviations. A gap draws on the readings on both sides,
    so later readings can change it. The band takes the weather as true, and cannot foresee a sensor's jump.

    Parameters
    ----------
    site : Site
        With readings that span LEAST_DAYS, or SiteDeclined is raised.
    response : Response
        Its fitted water balance.

    References
    ----------
    Durbin and Koopman (2012), sections 4.4 and 6.4; "The smoother" in docs/theory.md.
    """
    return fill_station([(site, response)])[0]


def fill_station(fits: Sequence[Fit]) -> list[Filled]:
    """As `fill_site` for each of a station's sensors, drawing also on the others' readings.

    More than MOST_SENSORS are split into groups of neighbouring depths.
    """
    for site, _ in fits:
        require_span(site)
    order = sorted(fits, key=lambda fit: (np.nan_to_num(fit[0].depth_cm), fit[0].name))
    count, filled = -(-len(fits) // MOST_SENSORS), {}
    for number in range(count):
        group = order[number * len(fits) // count : (number + 1) * len(fits) // count]
        for (site, response), carried in zip(group, _carried_errors(group), strict=True):
            filled[site] = _filled(site, response, *carried)
    return [filled[site] for site, _ in fits]


def _filled(site: Site, response: Response, correction: Floats, variance: Floats) -> Filled:
    """The estimate, expected + correction, with its band. For readings that span L years, that reaches

    ± √((Z90 (1 + UNSEEN / L))² variance + (doubt / 2)²)
    """
    read, day = np.isfinite(site.theta), np.arange(len(site.dates))
    first, last = day[read][[0, -1]]
    # In a season that the readings never covered, the model may be off by as much as they vary.
    fortnight = (day % YEAR_DAYS // 14.05).astype(int)
    unseen_season = np.bincount(fortnight, response.scored)[fortnight] == 0
    variance += site.theta[read].var() * unseen_season * (1 - np.exp(-np.abs(day - last) / MEMORY_DAYS[1]))
    optimism = 1 + UNSEEN * YEAR_DAYS / (last - first)
    reach = np.sqrt((Z90 * optimism) ** 2 * variance + (response.doubt / 2) ** 2)

    weather = np.isfinite(site.precip_mm) & np.isfinite(site.pet_mm)
    modelled = np.where(weather, response.expected + correction, np.nan)
    theta, low, high = (
        np.where(read, site.theta, (modelled + side * reach).clip(0, 1)) for side in (0, -1, 1)
    )
    source = np.select([read, day < first, day > last], [0, 2, 3], 1).astype(np.int8)
    return Filled(theta, low, high, source, response.nse)
