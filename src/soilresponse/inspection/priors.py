"""How sensors, gauges and soils behave when no drought changes them.

Sizes are shares of a sensor's mean reading. The values marked "fitted" maximise the likelihood of 40 USCRN
stations. The rest were tuned on the same stations with simulated faults, as `benchmarks/field.py` adds them.
"""

from typing import NamedTuple


class Priors(NamedTuple):
    # The error from one day to the next, fitted. It is a sum of these multiples:
    calm: float = 0.014  # of the sensor's typical daily change,
    rain: float = 0.114  # of the same for each square root of a mm of rain, if the reading rises,
    cold: float = 0.047  # of the same in cold weather,
    around: float = 0.5  # of the changes on the days around,
    moving: float = 0.32  # of the change that the weather leads us to expect,
    front: float = 0.5  # of that on the days around, if the reading rises (tuned),
    gap: float = 0.71  # and of the error's monthly spread, across a long gap.
    level: float = 0.32  # the level's random walk in a month, as a multiple of that spread
    freedom: float = 5.3  # of the Student's t that these errors follow

    # The scatter of quarterly means, fitted, as multiples of the sensor's quarter-to-quarter scatter:
    white: float = 0.4  # new in each quarter and sensor
    quick: float = 0.95  # fading over `quick_years`
    quick_years: float = 0.32
    slow: float = 0.56  # fading over `slow_years`
    slow_years: float = 2.1
    wander: float = 0.43  # the sensor's own random walk in a year
    drought: float = 0.22  # in step with the weather's dryness
    quick_reach: float = 2.05  # the log of the ratio of two depths whose quick scatter correlates by 1/e
    slow_reach: float = 1.48
    roughness: float = 0.51  # standard deviation of the log of the slow scatter, between stations

    # What may happen to a record: how often, and the standard deviation of its size.
    jumps_a_year: float = 0.1
    outage: float = 0.08  # the odds of a jump across an outage in mild weather
    rare_outages: float = 3.0  # a sensor with more outages shares the odds of this many among them
    together: float = 1.0  # and on a day when another sensor of the station jumps
    storm_mm: float = 4.0  # with more rain than this in three days,
    stormy: float = 0.35  # only this share of the log of the Bayes factor for a jump counts
    jump: float = 0.21  # fitted, like the next four
    settles: float = 0.275  # the odds that a new probe settles
    settling: float = 0.185
    drifts_a_year: float = 0.019
    drift: float = 0.037  # a year
    shifts_a_year: float = 0.02  # of the whole profile, for a reason other than the event
    shift: float = 0.15
    weather_breaks_a_year: float = 0.06
    weather_break: float = 0.3  # in the log of rain or PET
    rain_years: float = 0.04  # by which whole years differ in the log of a wet day's rain
    pet_years: float = 0.05  # and in the log of PET


PRIORS = Priors()
