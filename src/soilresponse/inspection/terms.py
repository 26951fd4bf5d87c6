"""The things that may have happened to a profile's records, each as a column over its quarters."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from soilresponse.inspection.breaks import Kind
from soilresponse.inspection.jumps import Jumps, jumps
from soilresponse.inspection.priors import Priors
from soilresponse.inspection.quarters import Quarters, as_date, in_years, quarter_of
from soilresponse.records import DAY, Floats

ALL = -1  # in place of a sensor's number
# By judgement:
SCALING = 0.5  # the share of a shift that grows with the water content; the rest is an offset
FADE_CM = 150.0  # a shift of the soil fades to 1/e at this depth
SUDDEN_YEARS = 0.4  # a shift of the soil builds up over a season
SETTLING_YEARS = 0.8  # a new probe's error fades to 1/e in this time
MANAGED_YEARS = (1.0, 3.0)  # a change of management acts at once, and also over these times
SAME_BREAK_DAYS = 60  # a jump this near a known date is that one
LEAST_VISIT = 0.01  # smaller odds of a service visit are not tried
LEAST_JUMPS = 10  # tried for each sensor; a longer record has one for each year


class Term(NamedTuple):
    """It is absent, or adds `column` times a standard normal size to the residuals."""

    kind: Kind
    date: np.datetime64
    sensor: int
    log_odds: float  # of being there; infinite for a date that the user gave
    column: Floats  # over the sensor's quarters, or over those of all sensors
    precision: float = 0.0  # with which the days around a jump measure its size
    score: float = 0.0  # that size times its precision


def scaling(wetness: Floats) -> Floats:
    """A shift's size at each wetness, as a share of its size at the mean."""
    return 1 + SCALING * wetness


def ramp(time: Floats, start: Floats | float, years: Floats | float) -> Floats:
    """From 0 at `start` to 1 so many years later."""
    return np.minimum(np.maximum((time - start) / years, 0), 1)


def sensor_terms(sensors: Sequence[Quarters], priors: Priors) -> Iterator[Term]:
    """Each sensor's own: known dates, jumps, settling and drift. Jumps tend to come together."""
    found = [jumps(own.site, own.response, priors) for own in sensors]
    first = min(own.site.dates[0] for own in sensors)
    days = [(own.site.dates[seen.day] - first).astype(int) for own, seen in zip(sensors, found, strict=True)]
    alone = [priors.jumps_a_year * seen.lag / 365 + seen.outage for seen in found]
    jumped, out = np.zeros((2, len(sensors), max(day[-1] for day in days) + 1))  # on (sensor, day)
    for k, seen in enumerate(found):
        jumped[k, days[k]] = expit(np.log(alone[k]) + seen.log_factor)
        out[k, days[k][0] - seen.lag[0] + 1 : days[k][-1] + 1] = seen.outage.repeat(seen.lag)
    if len(sensors) > 1:
        yield from _visits(sensors, first, np.sort(out, axis=0)[(len(sensors) - 1) // 2], priors)
    for k, (own, seen) in enumerate(zip(sensors, found, strict=True)):
        others = np.cumsum(np.delete(jumped, k, 0).max(axis=0, initial=0))
        elsewhere = (others[days[k]] - others[days[k] - seen.lag]).clip(0, 1)  # since the last reading
        odds = np.log(alone[k] + priors.together * elsewhere) + seen.log_factor
        known = list(_known(k, own, priors))
        for term in known:
            odds[abs(own.site.dates[seen.day] - term.date) <= np.timedelta64(SAME_BREAK_DAYS, "D")] = -50
        yield from known
        yield from _jumps(k, own, seen, odds, priors)
        for date in (own.site.dates[own.days[0]], *(t.date for t in known if t.kind is Kind.REPLACED)):
            since = own.time - own.time[own.time >= min(in_years(date), own.time[-1])][0]
            fading = np.exp(-abs(since) / SETTLING_YEARS) * (since >= 0)
            yield Term(Kind.SETTLING, date, k, np.log(priors.settles), priors.settling * fading)
        starts, log_odds = np.arange(own.time[0], own.time[-1] - 1, 2.0), np.log(2 * priors.drifts_a_year)
        drifts = priors.drift * np.maximum(own.time - starts[:, None], 0) * scaling(own.wetness)
        for start, drift in zip(starts, drifts, strict=True):
            yield Term(Kind.DRIFT, as_date(start), k, log_odds, drift)


def _visits(
    sensors: Sequence[Quarters], first: np.datetime64, odds: Floats, priors: Priors
) -> Iterator[Term]:
    """The error that new probes share, after each outage of most sensors. `odds` are daily, from `first`."""
    edges = np.flatnonzero(np.diff(odds > LEAST_VISIT, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2):
        date = first + (stop - 1) * DAY
        column = np.concatenate([scaling(own.wetness) * own.since(date) for own in sensors])
        yield Term(Kind.VISIT, date, ALL, np.log(odds[start:stop].max()), priors.jump * column)


def _known(k: int, own: Quarters, priors: Priors) -> Iterator[Term]:
    site, size = own.site, priors.jump * scaling(own.wetness)
    for kind, dates in {Kind.REPLACED: site.replaced, Kind.MANAGED: site.managed}.items():
        for date in sorted(set(dates)):
            if site.dates[own.days[0]] < date <= site.dates[own.days[-1]]:
                yield Term(kind, date, k, np.inf, size * own.since(date))
                for years in MANAGED_YEARS if kind is Kind.MANAGED else ():
                    yield Term(kind, date, k, np.inf, size * ramp(own.time, in_years(date), years))


def _jumps(k: int, own: Quarters, seen: Jumps, odds: Floats, priors: Priors) -> Iterator[Term]:
    """The likeliest day in each of the likeliest quarters, with the odds of its whole quarter."""
    quarter = quarter_of(own.site.dates[seen.day])
    edges = np.flatnonzero(np.diff(quarter, prepend=np.inf, append=np.inf))
    highest = np.maximum.reduceat(odds, edges[:-1])
    total = highest + np.log(np.add.reduceat(np.exp(odds - highest.repeat(np.diff(edges))), edges[:-1]))
    chosen = np.argsort(-total)[: max(LEAST_JUMPS, len(total) // 4)]
    best = np.array([edges[n] + odds[edges[n] : edges[n + 1]].argmax() for n in chosen])
    columns = priors.jump * scaling(own.wetness) * own.after(seen.day[best]).T
    precision = priors.jump**2 / seen.variance[best].astype(float)
    score = precision * seen.size[best] / priors.jump
    counted = (score**2 / (1 + precision) - np.log1p(precision)) / 2  # the selection adds this again
    dates, log_odds = own.site.dates[seen.day[best]], total[chosen] - counted
    for n, column in enumerate(columns):
        yield Term(Kind.JUMP, dates[n], k, log_odds[n], column, precision[n], score[n])


def shift_terms(time: Floats, size: Floats, priors: Priors) -> Iterator[Term]:
    """A lasting shift of the whole profile in each half-year."""
    starts, log_odds = np.arange(time.min() + 0.6, time.max() - 0.3, 0.5), np.log(priors.shifts_a_year / 2)
    columns = priors.shift * size * ramp(time, starts[:, None], SUDDEN_YEARS)
    for start, column in zip(starts, columns, strict=True):
        yield Term(Kind.SHIFT, as_date(start), ALL, log_odds, column)
