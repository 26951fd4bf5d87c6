"""The heaviest rain of any 24 hours, on which the trafficability rules turn."""

import numpy as np

from soilresponse.records import Floats


def max_24h_precip(precip_mm: Floats, measured_mm: Floats) -> Floats:
    """For each day, the most rain in 24 hours that end with rain on that day, in mm.

    `measured_mm` holds it where a gauge was read more often than daily. Elsewhere a storm may span
    midnight, so a day with rain counts together with the day before. Unknown rain gives NaN.

    >>> max_24h_precip(np.array([0.0, 6, 7, 0, 6, 7]), np.array([*[np.nan] * 5, 7]))
    array([ 0.,  6., 13.,  0.,  6.,  7.])
    """
    two_days = precip_mm + np.where(precip_mm > 0, np.append(np.nan, precip_mm)[:-1], 0)
    return np.where(np.isnan(measured_mm), two_days, np.maximum(measured_mm, precip_mm)).round(6)
