"""Water content from the raw counts of a TOMST TMS probe."""

import numpy as np

from soilresponse.records import Floats

# a, b and c, as the R package myClim lists them. `universal` is from Kopecký et al. (2021),
# doi:10.1016/j.scitotenv.2020.143785, and the others from Wild et al. (2019).
CALIBRATIONS = {
    "sand": (-3.0e-9, 1.61192e-4, -0.109956505),
    "loamy-sand-a": (-1.9e-8, 2.65610e-4, -0.154089291),
    "loamy-sand-b": (-2.3e-8, 2.82473e-4, -0.167211156),
    "sandy-loam-a": (-3.8e-8, 3.39449e-4, -0.214921782),
    "sandy-loam-b": (-9.0e-10, 2.61847e-4, -0.158618303),
    "loam": (-5.1e-8, 3.97984e-4, -0.291046437),
    "silt-loam": (1.7e-8, 1.18119e-4, -0.101168511),
    "peat": (1.23e-7, -1.44644e-4, 0.202927906),
    "universal": (-1.34e-8, 2.49622e-4, -0.157888813),
}
REFERENCE_C = 24.0
DRIFT_IN_AIR, DRIFT_IN_WATER = 1.91132689, 0.64108  # counts per kelvin
MOST_COUNTS = 5000  # judgement: pure water gives about 3700, and loggers without the probe write 0 or 65535


def water_content(counts: Floats, soil: str, tsoil_c: Floats | float = np.nan) -> Floats:
    """Water content in m³/m³, kept within 0 and 1, from a probe's counts n.

        θ(n) = a n² + b n + c

    Where the soil's temperature T is known, the counts are first brought to 24 °C:

        n + (24 - T) (d_air + (d_water - d_air) θ(n))

    with the drifts d in counts per kelvin. Not valid in frozen soil.

    Parameters
    ----------
    counts : array
        The raw signal. Zero or less, and MOST_COUNTS or more, give NaN.
    soil : str
        A key of CALIBRATIONS, which holds a, b and c.
    tsoil_c : array or float, optional
        Soil temperature in °C.

    References
    ----------
    Wild et al. (2019), doi:10.1016/j.agrformet.2018.12.018.

    Examples
    --------
    >>> water_content(np.array([2000.0]), "loam").round(3)
    array([0.301])
    """
    curve = CALIBRATIONS[soil]
    counts = np.where((counts > 0) & (counts < MOST_COUNTS), counts, np.nan)
    drift = DRIFT_IN_AIR + (DRIFT_IN_WATER - DRIFT_IN_AIR) * np.polyval(curve, counts)
    return np.clip(np.polyval(curve, counts + np.nan_to_num(REFERENCE_C - tsoil_c) * drift), 0, 1)
