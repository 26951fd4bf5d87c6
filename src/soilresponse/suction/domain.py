"""How unlike its training sites a new site is, judged each day from the record so far."""

import numpy as np

from soilresponse.physics.seasons import harmonics, year_fraction
from soilresponse.physics.stores import exponential_mean
from soilresponse.records import Floats, Site
from soilresponse.suction.features import Features

# All constants are judgement, checked with `benchmarks/suction_accuracy.py DATA domain`.
# How far each trait may lie from a training site's before the band starts to widen, and what differs.
TRAITS = {
    "its rain": np.log(1.5),  # this and the other logarithms are of ratios
    "its evaporative demand": np.log(1.25),
    "its air temperature": 2.5,  # °C
    "the timing of its seasons": 0.4,  # share of the mean demand
    "its water content in wet weather": 0.10,  # m³/m³
    "how far its water content swings": np.log(2.0),
    "how closely its water content follows the weather": 0.2,  # a correlation
    "its wet peaks": 0.5,  # a skewness
    "its depth": np.log(2.0),
}
# Sites that differ by more than this many tolerances, as the training sites hardly do, tend to be drier than
# predicted. So the upper edge starts to rise here, by this share of the way to no limit for each tolerance.
FAMILIAR, DRIER_DOUBT = 0.55, 0.3
FARTHEST = 1.5  # in those tolerances: here the band has no limits, and beyond it there is no answer
SPELL_MM = (400.0, 150.0)  # rain and demand that a spell of odd weather may add without meaning a climate
SUMMER_MM = 500.0  # the demand after which a record has shown how its soil dries
CLOSE_COUPLING = 0.6  # any closer correlation with the weather counts as the same
SPELL_DAYS = 40.0  # the same for temperature


def profile(site: Site, seen: Features) -> Floats:
    """A training site: the yearly cycles of rain, demand and temperature, then the other traits."""
    cycles = []
    for values in (site.precip_mm, site.pet_mm, site.tair_c):
        known = np.isfinite(values)
        basis = _cycle(site)[:, known]
        fitted = np.linalg.solve(basis @ basis.T + np.diag([1e-6, 1, 1]), basis @ values[known])
        cycles.append(fitted if known.any() else np.full(3, np.nan))
    return np.concatenate([*cycles, np.median(_soil(site, seen)[:, np.isfinite(site.theta)], axis=1)])


def distance(site: Site, seen: Features, profiles: Floats) -> Floats:
    """On (trait, day): the difference from the most similar training site, in tolerances."""
    cycle, soil = _cycle(site), _soil(site, seen)
    nearest = np.full((len(TRAITS), len(site.dates)), np.inf)
    demand = exponential_mean(np.nan_to_num(site.pet_mm), 15.0)
    for trained in profiles:
        rain, pet, temperature = trained[:9].reshape(3, 3) @ cycle
        untimely = np.abs(demand - exponential_mean(np.where(np.isfinite(site.pet_mm), pet, 0), 15.0))
        differences = [
            _log_ratio(site.precip_mm, rain, SPELL_MM[0]),
            _log_ratio(site.pet_mm, pet, SPELL_MM[1]),
            np.nancumsum(site.tair_c - temperature) / (np.isfinite(site.tair_c).cumsum() + SPELL_DAYS),
            untimely.cumsum() / (pet.clip(0).cumsum() + SPELL_MM[1]),
            *(soil - trained[9:, None]),
        ]
        apart = np.nan_to_num(np.abs(differences)) / np.array(list(TRAITS.values()))[:, None]
        nearest = np.where(apart.max(axis=0) < nearest.max(axis=0), apart, nearest)
    return nearest


def _cycle(site: Site) -> Floats:
    return np.vstack([np.ones(len(site.dates)), harmonics(year_fraction(site.dates))])


def _soil(site: Site, seen: Features) -> Floats:
    """A depth that is not known is NaN, and so differs from none."""
    response = np.log(seen.span / seen.wet_theta.clip(0.01))
    # Soil that rests at field capacity has dry troughs. Wet peaks mean snowmelt, groundwater or irrigation.
    count = np.isfinite(site.theta).cumsum().clip(1)
    mean, square, cube = (np.nancumsum(site.theta**power) / count for power in (1, 2, 3))
    peaks = (cube - 3 * mean * square + 2 * mean**3) / (square - mean**2 + (0.1 * seen.span) ** 2) ** 1.5
    proven = (np.nancumsum(site.pet_mm) / SUMMER_MM).clip(0, 1) ** 2
    loose = (CLOSE_COUPLING - seen.coupling).clip(0)
    depth = np.full(len(response), np.log(np.maximum(site.depth_cm, 1)))
    return np.array([seen.wet_theta, response, proven * loose, proven * peaks.clip(0), depth])


def _log_ratio(values: Floats, usual: Floats, spell: float) -> Floats:
    usual = np.where(np.isfinite(values), usual.clip(0), 0)
    return np.log((np.nancumsum(values.clip(0)) + spell) / (usual.cumsum() + spell))
