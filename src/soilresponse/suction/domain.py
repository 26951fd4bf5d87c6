"""How unlike its training sites a new site is, judged each day from the record so far."""

from collections.abc import Iterator

import numpy as np

from soilresponse.compiled import kernel
from soilresponse.physics.seasons import harmonics, year_fraction
from soilresponse.records import Floats, Site
from soilresponse.suction.features import Features

# All constants are judgement, checked with `benchmarks/suction_world.py`.
# Models of format 1 depend on each of them, including those that move no benchmark.
# How far each trait may lie from a training site's and still count as alike, and what differs.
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
# The next three serve models of format 1 only.
# Sites that differ by more than this many tolerances, as the training sites hardly do, tend to be drier than
# predicted. So the upper edge starts to rise here, by this share of the way to no limit for each tolerance.
FAMILIAR, DRIER_DOUBT = 0.55, 0.3
FARTHEST = 1.5  # in those tolerances: here the band has no limits, and beyond it there is no answer
SPELL_MM = (400.0, 150.0)  # rain and demand that a spell of odd weather may add without meaning a climate
SPELL_DAYS = 40.0  # the same for temperature
SUMMER_MM = 500.0  # the demand after which a record has shown how its soil dries
CLOSE_COUPLING = 0.6  # any closer correlation with the weather counts as the same
DEMAND_DAYS = 15.0  # over which PET is averaged, to compare the timing of seasons


def profile(site: Site, seen: Features) -> Floats:
    """A training site: the yearly cycles of rain, demand and temperature, then the other traits."""
    cycles = []
    for values in (site.precip_mm, site.pet_mm, site.tair_c):
        known = np.isfinite(values)
        basis = _cycle(site)[:, known]
        fitted = np.linalg.solve(basis @ basis.T + np.diag([1e-6, 1, 1]), basis @ values[known])
        cycles.append(fitted if known.any() else np.full(3, np.nan))
    return np.concatenate([*cycles, np.median(_soil(site, seen)[:, np.isfinite(site.theta)], axis=1)])


def distances(site: Site, seen: Features, profiles: Floats) -> Iterator[Floats]:
    """For each training site, on (trait, day): the difference from it, in tolerances."""
    cycle, soil = _cycle(site), _soil(site, seen)
    weather = np.array([site.precip_mm, site.pet_mm, site.tair_c])
    tolerances = np.array(list(TRAITS.values()))
    for trained in profiles:
        yield _apart(weather, trained[:9].reshape(3, 3) @ cycle, soil, trained[9:], tolerances)


@kernel
def _apart(weather: Floats, usual: Floats, soil: Floats, usual_soil: Floats, tolerances: Floats) -> Floats:
    """Sums run over the days so far on which a value is known. An unknown trait differs from none."""
    apart = np.empty((len(tolerances), weather.shape[1]))
    rain = usual_rain = SPELL_MM[0]
    pet = usual_pet = all_pet = SPELL_MM[1]
    warmer, air_days, demand, untimely = 0.0, SPELL_DAYS, 0.0, 0.0
    for day in range(weather.shape[1]):
        if not np.isnan(weather[0, day]):
            rain, usual_rain = rain + max(weather[0, day], 0), usual_rain + max(usual[0, day], 0)
        excess = 0.0
        if not np.isnan(weather[1, day]):
            pet, usual_pet = pet + max(weather[1, day], 0), usual_pet + max(usual[1, day], 0)
            excess = weather[1, day] - usual[1, day]
        if not np.isnan(weather[2, day]):
            warmer, air_days = warmer + weather[2, day] - usual[2, day], air_days + 1
        demand += (excess - demand) / (DEMAND_DAYS if day else 1)
        untimely, all_pet = untimely + abs(demand), all_pet + max(usual[1, day], 0)
        apart[0, day], apart[1, day] = np.log(rain / usual_rain), np.log(pet / usual_pet)
        apart[2, day], apart[3, day] = warmer / air_days, untimely / all_pet
    for trait in range(len(apart)):
        for day in range(weather.shape[1]):
            value = apart[trait, day] if trait < 4 else soil[trait - 4, day] - usual_soil[trait - 4]
            apart[trait, day] = 0.0 if np.isnan(value) else abs(value) / tolerances[trait]
    return apart


def _cycle(site: Site) -> Floats:
    return np.vstack([np.ones(len(site.dates)), harmonics(year_fraction(site.dates))])


def _soil(site: Site, seen: Features) -> Floats:
    """A depth that is not known is NaN, and so differs from none."""
    response = np.log(seen.span / seen.wet_theta.clip(0.01))
    # Soil that rests at field capacity has dry troughs. Wet peaks mean snowmelt, groundwater or irrigation.
    theta = np.nan_to_num(site.theta)
    count = np.isfinite(site.theta).cumsum().clip(1)
    mean, square, cube = (np.cumsum(power) / count for power in (theta, theta * theta, theta * theta * theta))
    peaks = (cube - 3 * mean * square + 2 * mean**3) / (square - mean**2 + (0.1 * seen.span) ** 2) ** 1.5
    proven = (np.nancumsum(site.pet_mm) / SUMMER_MM).clip(0, 1) ** 2
    loose = (CLOSE_COUPLING - seen.coupling).clip(0)
    depth = np.full(len(response), np.log(np.maximum(site.depth_cm, 1)))
    return np.array([seen.wet_theta, response, proven * loose, proven * peaks.clip(0), depth])
