"""The response model: the water content that weather alone leads us to expect at a site."""

from dataclasses import dataclass

import numpy as np

from soilresponse.compiled import kernel
from soilresponse.errors import SiteDeclined
from soilresponse.physics import water_balance as balance
from soilresponse.physics.seasons import harmonics, usual_in_gaps, year_fraction
from soilresponse.physics.stores import exponential_mean
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import Bools, Floats, Ints, Site, once_for_each_weather
from soilresponse.response.calibration import (
    LESS,
    calibrate,
    centre_years,
    parameters_at,
    wetness,
    year_weights,
)

# The forcing, by judgement:
ALL_RAIN_C, ALL_SNOW_C = 1.5, -2.5  # daily mean air temperatures; a mix falls between them
MELT_C = -0.5  # a day with this mean has some hours of thaw
FROST_DAYS, FROZEN_C = 5.0, -4.0  # the topsoil is frozen once the air has averaged this over such a time
WET_GUESS_MM = 5.0  # rain that a missing day may hide
WET_GUESS_MEANS = 4.0  # or this many mean days' rain, if that is more
PET_DOUBT = 0.4  # share by which a missing day's PET may differ from the month's usual
# Dormancy, tuned on 40 US stations: PET is cut by a share that grows as the last weeks' air gets colder.
GROWTH_DAYS, GROWING_C, DORMANT_C, DORMANT_CUT = 20.0, 15.0, 0.0, 0.5


@once_for_each_weather
def forcing_of(site: Site) -> Floats:
    """The rows that `water_balance.run` takes. Missing weather is the month's usual, and marked as doubt."""
    for values, word in ((site.precip_mm, "rain"), (site.pet_mm, "PET, nor temperature and latitude for it")):
        if not np.isfinite(values).any():
            raise SiteDeclined(
                Reason(
                    Doubt.NO_WEATHER, "The site has no {word}. Add a weather file with --weather.", word=word
                )
            )
    if not (site.precip_mm > 0).any():
        raise SiteDeclined(
            Reason(
                Doubt.NO_WEATHER,
                "The site's rain is zero throughout. Leave missing rain empty, or add --weather.",
            )
        )
    season = year_fraction(site.dates).astype(np.float32)
    month = (season * 12).astype(int).clip(0, 11)
    rows = np.zeros((balance.SINE + 1, len(season)), np.float32)
    rows[balance.RAIN] = usual_in_gaps(site.precip_mm, month)
    rows[balance.RAIN_DOUBT] = np.isnan(site.precip_mm)
    rows[balance.RAIN_DOUBT] *= max(WET_GUESS_MM, WET_GUESS_MEANS * rows[balance.RAIN].mean())
    rows[balance.PET] = np.maximum(usual_in_gaps(site.pet_mm, month), 0)
    rows[balance.PET_DOUBT] = np.isnan(site.pet_mm) * rows[balance.PET] * np.float32(PET_DOUBT)
    rows[balance.COSINE], rows[balance.SINE] = harmonics(season)
    if np.isfinite(site.tair_c).any():
        air = usual_in_gaps(site.tair_c, month).astype(np.float32)
        rows[balance.SNOW_SHARE] = ((ALL_RAIN_C - air) / (ALL_RAIN_C - ALL_SNOW_C)).clip(0, 1)
        rows[balance.WARMTH] = np.maximum(air - MELT_C, 0)
        rows[balance.FROST] = (exponential_mean(air, FROST_DAYS) / FROZEN_C).clip(0, 1)
        dormant = ((GROWING_C - exponential_mean(air, GROWTH_DAYS)) / (GROWING_C - DORMANT_C)).clip(0, 1)
        rows[balance.PET : balance.PET_DOUBT + 1] *= 1 - DORMANT_CUT * dormant
    return rows


NO_STEPS = np.empty(0, int)
# The fit, by judgement:
OFFSET_DAYS = 365  # days for each free offset
LEAST_READINGS = 60  # about twice the read-out's terms
SEARCH_READINGS = 120  # a year. Neighbouring days say much the same, so the search skips the rest
UNKNOWABLE = 0.8  # a day is not scored if unknown weather could move it by this many standard deviations
RECENT_DAYS = 15.0  # the search cannot know that yet, so it looks back about this far for missing rain
RECENTLY_MISSING = 0.1  # and skips a day if this share of them has none
FIRST_DAYS = 90  # it skips these too, which remember weather from before the record
KNOTS = (-1.2, -0.5, 0.0, 0.5, 1.2)  # of the read-out's curve, in standard deviations of wetness
MEMORY_DAYS = (2.0, 6.0, 20.0)  # over which wetting is told from drying
TERMS = 1 + len(KNOTS) + 10 + 3 * len(MEMORY_DAYS) + 3
RIDGE = np.diag(
    [1e-6, *[3e-4] * len(KNOTS), *[3e-2] * (TERMS - len(KNOTS) - 1)]
)  # tuned on the same stations
MARGIN = 0.25  # standard deviations by which `expected` may pass the range of the readings
LEAST_SPREAD = 0.35  # no day's error is trusted to be smaller than this share of the average


@dataclass(frozen=True, eq=False)
class Response:
    """A fitted site, day by day."""

    expected: Floats  # water content, level with the readings on average
    scored: Bools  # days with a reading that the known weather can explain
    doubt: Floats  # how far missing weather and the unknown start could move `expected`
    spread: Floats  # the usual error at that season and wetness, as a share of its average
    nse: float  # on the scored days, apart from each year's mean
    sensitivity: Floats  # of `expected` to the logarithms of rain and of PET, as two rows
    parameters: Floats  # of the water balance, in the order of its PARAMETERS

    def budget(self, site: Site) -> dict[str, Floats]:
        """The daily stores and fluxes in mm of the site that was fitted, by the names in BUDGET."""
        table, lanes = np.empty((len(site.dates), len(balance.BUDGET))), balance.LANES
        balance.run(forcing_of(site), self.parameters[:, None].repeat(lanes, 1), balance.AS_MEASURED, table)
        return dict(zip(balance.BUDGET, table.T, strict=True))


@kernel
def _terms(z: Floats, start: Floats, forcing: Floats) -> Floats:
    """What the read-out is linear in: a bent curve of wetness `z`, season, frost, wetting or drying."""
    terms = np.empty((len(z), TERMS), np.float32)
    means = np.full(len(MEMORY_DAYS), z[0])  # exponential means of z
    for day, wet in enumerate(z):
        cos, sin, frost = (
            forcing[balance.COSINE, day],
            forcing[balance.SINE, day],
            forcing[balance.FROST, day],
        )
        row, column = terms[day], 1
        row[0] = wet
        for knot in KNOTS:
            row[column] = max(wet - knot, 0.0)
            column += 1
        for cycle in (cos, sin, cos * cos - sin * sin, cos * sin + sin * cos, frost):
            row[column], row[column + 1] = cycle, cycle * wet
            column += 2
        row[column], row[column + 1] = cos * wet * wet / 2, sin * wet * wet / 2
        column += 2
        for memory, span in enumerate(MEMORY_DAYS):
            means[memory] += (wet - means[memory]) / span
            rise = wet - means[memory]
            row[column], row[column + 1], row[column + 2] = rise, rise * wet, abs(rise)
            column += 3
        row[column] = start[day]
    return terms


def _year_edges(days: Ints, steps: Ints) -> Ints:
    """Where among `days` a new offset begins: each year from the first reading on, and at each of `steps`."""
    years = np.arange(days[0], days[-1] + OFFSET_DAYS + 1, OFFSET_DAYS)
    return np.unique(np.searchsorted(days, np.append(years, steps)))


def _enough(usable: Bools) -> Ints:
    days = np.flatnonzero(usable)
    if len(days) < LEAST_READINGS:
        raise SiteDeclined(
            Reason(
                Doubt.FEW_READINGS,
                "Only {days} of the water content readings pass the checks and follow enough known weather; "
                "the model needs {needed}.",
                days=len(days),
                needed=LEAST_READINGS,
            )
        )
    return days


def _ridge(terms: Floats, readings: Floats) -> Floats:
    count = len(readings)
    return np.linalg.solve(terms.T @ terms / count + RIDGE, readings @ terms / count).astype(np.float32)


def _spread(z: Floats, forcing: Floats, days: Ints, errors: Floats) -> Floats:
    cos, sin = forcing[balance.COSINE], forcing[balance.SINE]
    terms = np.stack([np.ones_like(z), z, z * z, cos, sin, cos * cos - sin * sin, cos * sin])
    known, size = terms.take(days, axis=1), np.abs(errors) / (np.abs(errors).mean() + 1e-9)
    weights = np.linalg.solve(known @ known.T + 5 * np.eye(len(terms)), known @ size)
    return np.maximum(weights.astype(np.float32) @ terms, LEAST_SPREAD)


def fit_response(site: Site, steps: Ints = NO_STEPS) -> Response:
    """Fit the water balance and its read-out to the site's readings.

    Each year has a free offset, and so has the time from each day number in `steps`.
    """
    read = np.isfinite(site.theta)
    if not read.any():
        raise SiteDeclined(Reason(Doubt.NO_READINGS, "The site has no usable water content readings."))
    forcing = forcing_of(site)
    read &= np.isfinite(site.precip_mm + site.pet_mm)
    day, missing = np.arange(len(read)), exponential_mean(1.0 * np.isnan(site.precip_mm), RECENT_DAYS)
    days = _enough(read & (missing < RECENTLY_MISSING) & (day >= min(FIRST_DAYS, len(day) // 4)))
    if np.ptp(site.theta[days]) == 0:
        raise SiteDeclined(
            Reason(Doubt.CONSTANT, "The water content never varies, so the sensor is probably not working.")
        )
    block = min(max((days[-1] - days[0]) // (4 * SEARCH_READINGS), 1), OFFSET_DAYS // SEARCH_READINGS)
    days = days[np.unique(days // block, return_index=True)[1]]  # a lost reading changes no other choice
    point = calibrate(forcing, days, site.theta[days], _year_edges(days, steps), site.depth_cm)
    (wet, *with_less), doubt = wetness(forcing, point)

    days = _enough(read & (doubt < UNKNOWABLE))
    edges, usual, scale = _year_edges(days, steps), wet[days].mean(), wet[days].std() + np.float32(1e-4)
    # How wet the stores really were at the start is learnt from the first readings.
    start = np.where(day < OFFSET_DAYS, 5 * np.minimum(doubt, 2 * UNKNOWABLE), np.float32(0))

    z = (wet - usual) / scale
    terms = _terms(z, start, forcing)
    known = centre_years(terms.take(days, axis=0), edges)
    theta = site.theta[days]
    readings = centre_years(theta[:, None].astype(np.float32), edges)[:, 0]
    plain = _ridge(known, readings)
    trust = year_weights(readings - known @ plain, edges)
    weights = _ridge(known * trust[:, None], readings * trust)
    errors = readings - known @ weights

    expected = (terms @ weights).astype(float)
    changed = np.array([_terms((other - usual) / scale, start, forcing) @ weights for other in with_less])
    sensitivity = (changed - expected) / np.log(LESS)
    expected += np.mean(theta - expected[days])
    swing = theta.std()
    margin = MARGIN * swing
    return Response(
        expected=expected.clip(theta.min() - margin, theta.max() + margin).clip(0, 1),
        scored=read & (doubt < UNKNOWABLE),
        doubt=doubt * swing,
        spread=_spread(z, forcing, days, errors),
        nse=float(1 - errors @ errors / (readings @ readings + 1e-12)),
        sensitivity=sensitivity,
        parameters=parameters_at(point[:, None])[:, 0],
    )
