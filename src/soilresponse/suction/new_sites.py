"""A site without suction readings, from a regression on the sites that had them."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from soilresponse.reasons import Doubt, Reason
from soilresponse.records import Floats, Site
from soilresponse.suction import band, domain
from soilresponse.suction.any_soil import reading_noise
from soilresponse.suction.features import Features
from soilresponse.suction.regression import SensorRange

# Judgement, checked with benchmarks/suction_accuracy.py.
YOUNG_DAYS = 180  # until a new site has this many readings, it gets the band of young records
ALIKE, UNLIKE = 0.9, 1.2  # tolerances from the second most similar site, over which the regression gives way
MOST_NOISE = (
    0.015  # m³/m³; from this much noise to twice as much the regression gives way, or it clears wet days
)

TOO_UNLIKE = "{result}: the site differs from the model's training sites in {traits}."


@dataclass(frozen=True, kw_only=True, eq=False)
class NewSites:
    """Answers are suction and the band's edges on (3, day). `doubt` moves both edges towards no limit."""

    sensor: SensorRange
    young_band: Floats
    band: Floats
    profiles: Floats  # of the training sites, on (site, value)

    def joined(
        self, site: Site, seen: Features, coefficients: Floats, doubt: Floats, general: Floats
    ) -> tuple[Floats, Floats]:
        """The answer, and the share s in it of the `general` one for any soil.

            ln(h + 1 kPa) = (1 - s) ln(regressed + 1 kPa) + s ln(general + 1 kPa)
            s = max((d - 0.9) / 0.3, noise / 0.015 m³/m³ - 1),    kept between 0 and 1

        d is the distance to the second most similar training site, since one alone may be chance. It is that
        of the trait that differs most, in tolerances (`domain.TRAITS`).
        """
        apart = np.sort([one.max(axis=0) for one in domain.distances(site, seen, self.profiles)], axis=0)[1]
        share = np.maximum((apart - ALIKE) / (UNLIKE - ALIKE), reading_noise(site) / MOST_NOISE - 1).clip(
            0, 1
        )
        if share.min() == 1:
            return general, share
        alike = band.beyond_sensor(
            self._regressed(site, seen, coefficients, doubt, doubt), general, self.sensor
        )
        return np.where(np.isnan(general), np.nan, band.between(alike, general, share)), share

    def alone(
        self, site: Site, seen: Features, coefficients: Floats, doubt: Floats
    ) -> tuple[Floats, list[Reason]]:
        """For a model of format 1. With nothing to give way to, the band widens until there is no answer."""
        apart = np.full((len(domain.TRAITS), len(doubt)), np.inf)
        for one in domain.distances(site, seen, self.profiles):
            apart = np.where(one.max(axis=0) < apart.max(axis=0), one, apart)
        unlike = (apart.max(axis=0) - 1) / (domain.FARTHEST - 1)
        doubt = np.maximum(doubt, unlike).clip(0, 1)
        drier = np.maximum(doubt, domain.DRIER_DOUBT * (apart.max(axis=0) - domain.FAMILIAR)).clip(max=1)
        answer = np.where(unlike > 1, np.nan, self._regressed(site, seen, coefficients, doubt, drier))
        last = np.isfinite(site.theta).cumsum().argmax()
        if not (traits := ", ".join(compress(domain.TRAITS, apart[:, last] > 1))):
            return answer, []
        result = "There is no answer" if unlike[last] > 1 else "The band is widened"
        return answer, [Reason(Doubt.UNLIKE_TRAINING, TOO_UNLIKE, result=result, traits=traits)]

    def _regressed(
        self, site: Site, seen: Features, coefficients: Floats, wetter: Floats, drier: Floats
    ) -> Floats:
        kpa = self.sensor.reading(seen.shared() @ coefficients)
        young, grown = (
            band.edges(table, kpa, seen.drying, self.sensor, wetter, drier)
            for table in (self.young_band, self.band)
        )
        low, high = np.where(np.isfinite(site.theta).cumsum() <= YOUNG_DAYS, young, grown)
        return np.array([kpa, band.unless_soaked(low, seen.soaked, self.sensor), high])
