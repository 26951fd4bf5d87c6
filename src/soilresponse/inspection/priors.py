"""How sensors, gauges and soils behave when no drought changes them.

Sizes are shares of a sensor's mean reading. The values marked "fitted" maximise the likelihood of 40 USCRN
stations: `benchmarks/priors.py` prints them. Those marked "tuned" gave the best verdicts at the same
stations, with the simulated faults of `benchmarks/field.py`.
"""

from typing import NamedTuple


class Roughness(NamedTuple):
    """One kind of site. Its three sizes are multiples of a sensor's scatter from quarter to quarter."""

    share: float  # of all sites
    slow: float  # scatter that fades over `slow_years`
    wander: float  # the sensor's own random walk in a year
    yearly: float  # scatter that is new in each year, as under a crop rotation


class Priors(NamedTuple):
    # The error of the change from one reading to the next, tuned:
    daily: float = 1.3  # as a multiple of s in `jumps`
    least_error: float = 0.001
    creep: float = 0.003  # added for each day between the two
    freedom: float = 3.0  # of the Student's t that it follows
    fades: float = 0.25  # the share of it that is still seen in the weeks after

    # The scatter of quarterly means, fitted, as multiples of the sensor's quarter-to-quarter scatter:
    white: float = 0.39  # new in each quarter and sensor
    quick: float = 1.13  # fading over `quick_years`
    quick_years: float = 0.35
    slow: float = 1.06  # at a typical site; see Roughness
    slow_years: float = 2.2
    wander: float = 0.73
    deeper: float = 0.22  # both grow with this power of the depth, from 10 cm
    drought: float = 0.2  # in step with the weather's dryness
    gain: float = 0.03  # the random walk in a year of the residual's slope on wetness; no multiple
    quick_reach: float = 2.3  # the log of the ratio of two depths whose quick scatter correlates by 1/e
    slow_reach: float = 1.5

    # What may happen to a record: how often, and the standard deviation of its size. Fitted:
    settles: float = 0.275  # the odds that a new probe settles
    settling: float = 0.18
    drift: float = 0.043  # a year
    # Tuned:
    drifts_a_year: float = 0.036  # twice what was fitted there, where a depth is the mean of three probes
    jump: float = 0.21
    jumps_a_year: float = 0.28
    together: float = 0.25  # the odds of a jump when another sensor of the station jumps
    outage: float = 0.28  # and across an outage in mild weather
    rare_outages: float = 3.0  # a sensor with more outages shares the odds of this many among them
    shifts_a_year: float = 0.02  # of the whole profile, for a reason other than the event
    shift: float = 0.15
    weather_breaks_a_year: float = 0.06
    weather_break: float = 0.3  # in the log of rain or PET
    rain_years: float = 0.04  # by which whole years differ in the log of a wet day's rain
    pet_years: float = 0.05  # and in the log of PET

    @property
    def roughness(self) -> tuple[Roughness, ...]:
        """Typical sites, steadier ones, and two kinds whose years are independent. Shares by judgement."""
        return (
            Roughness(0.45, self.slow, self.wander, 0),
            Roughness(0.2, self.slow / 2, self.wander / 2, 0),
            Roughness(0.15, 0.2, 0.05, 0.45),
            Roughness(0.2, 0.2, 0.15, 1.1),
        )


PRIORS = Priors()
