"""The cleaning of Aqel et al. (2024), Appendix A. It belongs to the published methods.

It is made for tensiometers in loam: it deletes sound readings in sand and from dielectric sensors, and it
keeps those of an emptied tensiometer.
"""

import numpy as np

from soilresponse.records import Bools, Site

# Literature: Aqel et al. (2024), Appendix A.
THETA_RANGE = (0.1, 0.7)  # m³/m³
SUCTION_RANGE_KPA = (0.1, 85.0)  # 1 cm, and the 850 cm at which a tensiometer's water boils
THETA_JUMP = 0.1  # m³/m³ in a day
SUCTION_JUMP_KPA = 50.0  # in a day
DAYS_BEFORE, DAYS_AFTER = 1, 2  # that go with a flagged day
NEIGHBOUR = "next to a flagged day"


def reasons(site: Site) -> dict[str, Bools]:
    """The days that each rule removes. A day stands under the first rule that applies."""
    theta, suction = site.theta, site.suction_kpa
    wetting, tightening = (np.diff(values, prepend=np.nan) for values in (theta, suction))
    steady = tightening == 0
    flagged = {
        "sudden increase": (wetting > THETA_JUMP) | (tightening > SUCTION_JUMP_KPA),
        "sudden decrease": (wetting < -THETA_JUMP) | (tightening < -SUCTION_JUMP_KPA),
        "water content and suction both fall": (wetting < 0) & (tightening < 0),
        "suction unchanged for three days": steady & np.roll(steady, 1),
    }
    window = np.flatnonzero(np.any(list(flagged.values()), axis=0))[:, None]
    rules = {
        "water content out of range": (theta < THETA_RANGE[0]) | (theta > THETA_RANGE[1]),
        "suction out of range": (suction < SUCTION_RANGE_KPA[0]) | (suction > SUCTION_RANGE_KPA[1]),
        **flagged,
        NEIGHBOUR: np.isin(np.arange(len(theta)), window + np.arange(-DAYS_BEFORE, DAYS_AFTER + 1)),
    }
    taken = np.zeros(len(theta), bool)
    for name, days in rules.items():
        rules[name], taken = days & ~taken, taken | days
    return rules


def kept(site: Site) -> Bools:
    """The days with both readings that no rule removes."""
    removed = np.any(list(reasons(site).values()), axis=0)
    return np.isfinite(site.theta) & np.isfinite(site.suction_kpa) & ~removed
