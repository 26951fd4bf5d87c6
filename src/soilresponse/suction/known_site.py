"""A site with suction readings of its own."""

from dataclasses import dataclass

import numpy as np

from soilresponse.physics.sensors import NEAR_FLOOR_KPA
from soilresponse.records import YEAR_DAYS, Floats, Site
from soilresponse.suction import band
from soilresponse.suction.any_soil import AnySoil
from soilresponse.suction.features import features
from soilresponse.suction.method import Fingerprint
from soilresponse.suction.regression import SensorRange

# Judgement, checked with benchmarks/suction_accuracy.py and benchmarks/suction_world.py.
BEYOND_SHARE = 0.25  # of its range of water content: this far beyond all its readings, they say nothing
SEASON_DAYS = 120  # readings this much short of a year say little of the days before and after them
GENERAL_SHARE = 0.7  # of the laboratory's curves in the prediction for such days
YEARLY_WIDENING = 0.15  # of its band, from a year after its last reading on: sensors drift apart


@dataclass(frozen=True, kw_only=True, eq=False)
class KnownSite:
    """What was learnt from those readings. Files of format 1 lack the last four fields."""

    fingerprint: Fingerprint
    sensor: SensorRange
    moments: Floats  # its scaling
    theta_range: Floats  # the driest and wettest of its record
    paired_range: Floats  # those that its suction readings vouch for
    last_reading: str  # its date
    adapted: Floats  # the shared regression's coefficients, moved towards this site
    own: Floats  # those of its own curve
    own_share: float
    band: Floats
    anchors: Floats | None = None  # its readings, as `AnySoil` takes them
    first_reading: str = ""
    few_readings: bool = False  # too few to calibrate a band of its own
    borrowed: bool = False  # its water content is that of a probe at another depth

    def has_sensor_of(self, site: Site) -> bool:
        """Whether no known replacement lies between the readings learnt from and the site's first day."""
        return all(
            (day <= site.dates[0]) == (day <= np.datetime64(self.last_reading)) for day in site.replaced
        )

    def predict(self, site: Site, doubt: Floats, any_soil: AnySoil | None) -> Floats:
        """Suction and the band's edges in kPa, on (3, day).

            h = (1 - own_share) h(adapted regression) + own_share h(own curve)

        It holds for the water contents and seasons that the readings covered. Beyond those the band opens and
        `any_soil` carries on. From a year after the last reading, the band widens by 15 % a year in log
        suction. `doubt`, from 0 to 1, moves both edges towards no limit.
        """
        seen = features(site, self.moments)
        shared = self.sensor.reading(seen.shared() @ self.adapted)
        own = self.sensor.reading(seen.own(site.theta, *self.theta_range) @ self.own)
        kpa: Floats = shared + self.own_share * (own - shared)
        beyond = np.array([site.theta - self.paired_range[1], self.paired_range[0] - site.theta])
        beyond = (beyond / (BEYOND_SHARE * np.ptp(self.theta_range))).clip(0, 1)
        wetter, drier = np.maximum(doubt, beyond)
        years = (site.dates - np.datetime64(self.last_reading)).astype(float) / YEAR_DAYS
        stretch = 1 + YEARLY_WIDENING * (years - 1).clip(0)
        answer = np.array(
            [kpa, *band.edges(self.band, kpa, seen.drying, self.sensor, wetter, drier, stretch)]
        )
        if any_soil:
            general = band.widened(any_soil.predict(site, seen, self.anchors), doubt)
            kpa, low, high = band.beyond_sensor(answer, general, self.sensor)
            unseen = self._beyond_season(site)
            kpa = band.between(kpa, np.fmax(kpa, general[0]), (2 * beyond[1] - 1).clip(0))
            kpa = band.between(kpa, general[0], unseen * GENERAL_SHARE)
            # A band from few readings is wide, but need not be wider than one from none.
            floor = np.minimum(general[1], kpa / 2) * np.maximum(self.few_readings, unseen)
            low = np.fmax(band.between(low, 0 * general[1], unseen), floor)
            low = np.where(self.sensor.blind_when_wet & (low < NEAR_FLOOR_KPA), 0, np.minimum(low, kpa))
            high = band.between(high, np.fmax(high, general[2]), np.maximum(beyond[1], unseen))
            answer = np.array([kpa, low, np.maximum(high, kpa)])
        answer[1] = band.unless_soaked(answer[1], seen.soaked, self.sensor)
        return answer

    def _beyond_season(self, site: Site) -> Floats:
        """From 0 to 1: on days outside the readings' period, how far that period falls short of a year."""
        first, last = np.datetime64(self.first_reading), np.datetime64(self.last_reading)
        lacking = (YEAR_DAYS - (last - first).astype(float)) / SEASON_DAYS
        return ((site.dates < first) | (site.dates > last)) * lacking.clip(0, 1)
