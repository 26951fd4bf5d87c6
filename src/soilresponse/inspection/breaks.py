"""What may interrupt a record, and the breaks that were found in one."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from soilresponse.reasons import Cause, Reason, Remark


class Kind(StrEnum):
    """The value names it in a sentence."""

    REPLACED = "the sensor replacement on {day}"
    MANAGED = "the change of management on {day}"
    JUMP = "a probable sensor replacement on {day}"
    VISIT = "a probable replacement of the station's sensors before {day}"
    SETTLING = "the settling of a new probe from {month}"
    DRIFT = "a drift of this sensor from about {month}"
    SHIFT = "a shift around {month}"
    RAIN = "a probable break in the weather record on {day} (rain)"
    PET = "a probable break in the weather record on {day} (PET)"

    @property
    def cause(self) -> Cause:
        others = {Kind.MANAGED: Cause.MANAGEMENT, Kind.SHIFT: Cause.OTHER_TIME}
        return Cause.WEATHER if self in (Kind.RAIN, Kind.PET) else others.get(self, Cause.SENSOR)


STEPS = (Kind.JUMP, Kind.VISIT, Kind.REPLACED)  # of a sensor, from one reading to the next
ON_A_MAP = {
    Kind.REPLACED: "the change of satellite on {day}",
    Kind.JUMP: "a sudden step on {day}",
    Kind.SETTLING: "a departure that fades after {month}",
    Kind.DRIFT: "a steady drift from about {month}",
}


class Break(NamedTuple):
    """The first day at a new level. The size is in vol %, positive if the readings rose against the model."""

    date: np.datetime64
    kind: Kind
    size: float = np.nan
    size_low: float = np.nan  # 95 %
    size_high: float = np.nan
    probability: float = 1.0

    @property
    def cause(self) -> Cause:
        return self.kind.cause

    @property
    def probable(self) -> bool:
        return self.probability > 0.5

    @property
    def story(self) -> Reason:
        """A noun phrase that names it."""
        day, month = self.date, self.date.astype("datetime64[M]")
        return Reason(Remark.BREAK, self.kind.value, for_pixel=ON_A_MAP.get(self.kind), day=day, month=month)
