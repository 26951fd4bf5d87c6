"""What a suction says of the days after it, and of other depths, without any model of the soil.

Both rest on the rain surplus S, in mm: S(t) = max(S(t-1) + rain - PET/2, 0). All suctions are in kPa, and
x = ln(suction + 1). The constants are rounded from quantile regressions (5 and 50 %) at six Swiss stations;
`benchmarks/outlook.py` scores them at others.
"""

import numpy as np

from soilresponse.physics.sensors import TENSIOMETER_RANGE_KPA
from soilresponse.physics.stores import bucket_deficit, exponential_mean
from soilresponse.records import Floats, Site
from soilresponse.suction.band import OFFSET_KPA, VERY_MOIST_KPA, log_suction
from soilresponse.suction.forecast_error import wet_rain

HEEDED_DAYS = 14  # for which a reading still counts after the sensor has fallen silent
PET_SHARE = 0.5  # of PET that is taken from the surplus
MOST_SURPLUS_MM = 100.0  # more drains away
LEAST_EDGE_MM, LIKELIEST_MM = 10.0, 55.0  # the water that lowers the least and the likeliest x by 1
WANDER = 0.05  # of x in one day; it grows with the root of the days
FALL_FACTOR = 2.0  # a fall of x since the day before may go on this much faster
LAG_DAYS_PER_CM = 2 / 3  # by which a deeper layer dries later
SCATTER_CM = 30.0  # the distance in depth that lowers x by 1
UNKNOWN_RAIN_MM = 30.0  # judgement: on a day without a record of rain, and before the first
UNKNOWN_DISTANCE_CM = 25.0  # judgement: a sensor of unknown depth may lie this far above or below


def carried_forward(readings: Floats, site: Site) -> Floats:
    """The least and the likeliest suction n days after the last reading, on (2, day).

        least:      x(n) = x(0) - 2 n fall - 0.05 sqrt(n) - S(n) / 10 mm
        likeliest:  x(n) = x(0) - (the sum of rain - PET) / 55 mm

    `fall` is the fall of x from the day before the reading. S and the sum begin with the reading's day.
    S takes the forecast's wet scenario, and also lowers a reading whose day is unfinished. The answer is NaN
    on other days with a reading, after HEEDED_DAYS, and from a day of unknown rain on.
    """
    x, read = log_suction(readings.clip(0)), np.isfinite(readings)
    fall, pet = np.fmax(-np.diff(x, prepend=np.nan), 0), np.nan_to_num(site.pet_mm)
    wet, net = wet_rain(site) - PET_SHARE * pet, site.precip_mm - pet
    last = np.flatnonzero(read & ~np.append(read[1:], True))  # of each run of readings
    surplus, total = np.fmax(wet[last], 0), np.fmax(net[last], 0)
    answer = np.full((2, len(x)), np.nan)
    answer[0] = np.where(np.isfinite(site.wet_precip_mm), x - wet.clip(0) / LEAST_EDGE_MM, np.nan)
    for n in range(1, HEEDED_DAYS + 1):
        unread = (last + n < len(x)) & ~read.take(last + n, mode="clip")
        last = last[unread]
        surplus, total = np.maximum(surplus[unread] + wet[last + n], 0), total[unread] + net[last + n]
        least = x[last] - FALL_FACTOR * n * fall[last] - WANDER * np.sqrt(n) - surplus / LEAST_EDGE_MM
        most = np.maximum(x[last], log_suction(TENSIOMETER_RANGE_KPA))
        answer[:, last + n] = least, np.minimum(x[last] - total / LIKELIEST_MM, most)
    return _kpa(answer)


def least_at_depth(depth_cm: float, site: Site, least_kpa: Floats, likeliest_kpa: Floats) -> Floats:
    """The least suction at `depth_cm`, from that at the site's own depth, d cm away.

        below the sensor, soil dries later:    x = min(x, M) - d / 30 cm
        above the sensor, soil wets sooner:    x = x - S / 10 mm - d / 30 cm

    M is the exponential mean of the likeliest x over 2d/3 days. It starts from wet soil, and so do the days
    that follow more than HEEDED_DAYS without a suction.
    """
    x = log_suction(least_kpa.clip(0))
    distance = np.nan_to_num(abs(depth_cm - site.depth_cm), nan=UNKNOWN_DISTANCE_CM)
    if not site.depth_cm > depth_cm:
        day, known = np.arange(len(x)), np.isfinite(likeliest_kpa)
        last, wet = np.maximum.accumulate(day * known), log_suction(VERY_MOIST_KPA)
        above_wet = np.where(day - last <= HEEDED_DAYS, log_suction(likeliest_kpa.clip(0))[last] - wet, 0)
        lagged = exponential_mean(np.append(0, np.nan_to_num(above_wet)), max(LAG_DAYS_PER_CM * distance, 1))
        x = np.minimum(x, wet + lagged[1:])
    if not site.depth_cm < depth_cm:
        rain, evaporation = (
            np.nan_to_num(wet_rain(site), nan=UNKNOWN_RAIN_MM),
            PET_SHARE * np.nan_to_num(site.pet_mm),
        )
        # A surplus is the deficit of a bucket that evaporation fills and rain empties.
        x = x - bucket_deficit(evaporation, rain, MOST_SURPLUS_MM, UNKNOWN_RAIN_MM) / LEAST_EDGE_MM
    return _kpa(x - distance / SCATTER_CM)


def _kpa(x: Floats) -> Floats:
    return (np.exp(x) - OFFSET_KPA).clip(0)
