"""What suction sensors can read, in kPa. From the makers' ranges and the readings of real networks."""

import numpy as np

from soilresponse.records import Bools, Floats

TENSIOMETER_MOST_KPA = 100.0  # water boils before this, so a sensor that reads more is of another kind
TENSIOMETER_RANGE_KPA = 85.0  # the most that one reads in practice
TENSIOMETER_CEILING_KPA = 76.0  # it then sags, so this is what dry soil reads
NEAR_CEILING_KPA = 0.9 * TENSIOMETER_CEILING_KPA
BELOW_FLOOR_KPA = 6.0  # a dielectric sensor never reads this low, however wet the soil
NEAR_FLOOR_KPA = 15.0  # in wet soil it wanders between its floor of about 9 kPa and this
PROOF_READINGS = 3  # readings beyond a limit that show the kind of sensor; one may be a glitch


def at_tensiometers_end(kpa: Floats | float) -> Bools | bool:
    """Whether the soil may be drier than this reading in kPa, since a tensiometer reads no more.

    That holds from 90 % of TENSIOMETER_CEILING_KPA up to TENSIOMETER_MOST_KPA. A higher reading is from
    another kind of sensor.
    """
    return (kpa >= NEAR_CEILING_KPA) & (kpa <= TENSIOMETER_MOST_KPA)


def proven_dielectric(kpa: Floats) -> Bools:
    """On each day: has the series so far gone where no tensiometer can?

    That takes PROOF_READINGS above TENSIOMETER_MOST_KPA. False proves nothing: a dielectric sensor in soil
    that never dries does not get there.
    """
    return np.cumsum(kpa > TENSIOMETER_MOST_KPA) >= PROOF_READINGS
