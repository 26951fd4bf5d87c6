"""Suction in any mineral soil: the laboratory's curves, weighted by how well each fits the record so far.

A probe's absolute level says little, because of stones and calibration. But the record anchors it. The
weather alone suggests a suction w, from a store of water that rain fills and PET empties:

    w = drained + dried · deficit^1.5 - surplus · tanh(recent rain minus PET).

All suctions here are log10 kPa. The wettest month of the readings goes with the lowest w so far, the driest
month with the highest, and any suction readings with their own water content. A wettest month that would be
wet in most soils is taken as wet, whatever the weather says. Each soil's weight is

    likeness of its texture · Π exp(-(its suction at the anchor's θ - the anchor's suction)² / 2σ²),

and the prediction is the weighted mean of the soils' suction at the day's water content.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from soilresponse.compiled import kernel
from soilresponse.physics.sensors import NEAR_FLOOR_KPA
from soilresponse.physics.stores import bucket_deficit, exponential_mean
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import VOLUMETRIC, Bools, Floats, Ints, Site
from soilresponse.suction.band import NO_LIMIT_KPA
from soilresponse.suction.features import Features, carried, forcing
from soilresponse.suction.laboratory import OVEN_DRY, Soils, between_steps
from soilresponse.suction.regression import SensorRange

# Judgement.
MONTH_DAYS = (
    30  # days over which an anchor's water content is a median, and after which the weights are renewed
)
SATURATED_KPA = 0.1  # the least lower edge, since 0 stands for no limit
DRIEST_KPA = 5000.0  # the most that is predicted
LAG_DAYS = 2.0
USUAL_DEPTH_CM = 20.0
MOST_CHANGE = 0.08  # m³/m³; a larger change between readings is a storm or a spike, not noise
ANCHORS = 8  # classes of water content into which a site's suction readings are gathered
PEAT = {"organic_carbon_pct": 12.0, "bulk_density": 0.5, "theta": 0.7}  # limits of mineral soil
PEAT_WORDS = ("peat", "muck", "histosol", "organic", "torf", "tourb", "torb", "turb", "moor")


class Settings(NamedTuple):
    """Round values, chosen with five networks in view: see `benchmarks/suction_world.py`."""

    drained: float = 0.8  # 6 kPa in a full store
    dried: float = 2.7  # and 3000 kPa in an empty one
    surplus: float = 0.25  # less after weeks of rain
    store_mm: float = 60.0  # plus 1 mm for each cm of depth
    wet_sigma: float = 0.4
    dry_sigma: float = 1.2  # roots and groundwater make the dry anchor a weak one
    read_sigma: float = 0.3
    young_days: float = 200.0  # a record this short has anchors with twice the variance
    memory_days: float = (
        2000.0  # in which an extreme month is forgotten, so that a drifting probe is followed
    )
    hysteresis: float = 0.5  # more suction after a long drying than just after a wetting
    # The 90 % band, in decades of suction plus an offset: errors in wet soil are a few kPa, not a factor.
    below: float = 0.63
    above: float = 0.58
    offset_kpa: float = 6.0


@dataclass(frozen=True, eq=False)
class AnySoil:
    """A day's prediction uses nothing after that day."""

    soils: Soils
    settings: Settings = Settings()  # noqa: RUF009

    def predict(self, site: Site, seen: Features, anchors: Floats | None = None) -> Floats:
        """Suction h and the 90 % band's edges in kPa, on (3, day). NaN where the soil is not mineral.

            log10 h = M(L(θ)) + hysteresis (U - 0.4)
            edges = (h + offset) 10^(∓r) - offset,    r = sqrt(below² + n²), or the same with `above`

        L is the weighted mean of the soils' curves in log10 kPa, θ is in m³/m³, and M is an exponential
        mean over two days. U rises from 0 after a wetting to 1 after a long drying. n is the change in L
        that 1.645 standard deviations of the probe's noise make. `anchors` come from `anchors_of`.

        It holds from saturation to 5000 kPa, to a factor of about three (docs/model-card.md). The method is
        this project's own, and knows no water table.
        """
        s, theta, day = self.settings, carried(site.theta), np.arange(len(site.dates))
        renewing = (
            day % np.where(day < 24 * MONTH_DAYS, MONTH_DAYS, 4 * MONTH_DAYS) == 0
        )  # an old record changes slowly
        curves = self._curves(site, day[renewing], anchors)
        latest, (step, rest) = renewing.cumsum() - 1, between_steps(theta)
        slope = curves[latest, step + 1] - curves[latest, step]
        today = (curves[latest, step] + rest * slope).astype(float)
        level = exponential_mean(today, LAG_DAYS)
        # Noise in the readings adds its own error, by the curve's slope.
        noise = 1.645 * slope * (np.add(*between_steps(theta + reading_noise(site))) - step - rest)
        # Suction lags behind the water content, but after a storm the lower edge must not count on that.
        ends = 10 ** ([np.minimum(level, today), level] + s.hysteresis * (seen.since_wetting - 0.4))
        ends = ends.clip(max=DRIEST_KPA)
        kpa, reach = ends[1], [-np.hypot(s.below, noise), np.hypot(s.above, noise)]
        edges = ((ends + s.offset_kpa) * 10 ** np.array(reach) - s.offset_kpa).clip(
            SATURATED_KPA, NO_LIMIT_KPA
        )
        return np.where(is_mineral(site), [kpa, *edges], np.nan)

    def _curves(self, site: Site, renewed: Ints, anchors: Floats | None) -> Floats:
        """The weighted mean of the soils' curves as it stands on each of these days, on (day, step of θ)."""
        s = self.settings
        likeness = self.soils.log_likeness(site)
        fit, prior = np.tile(likeness, (len(renewed), 1)), np.exp(likeness - likeness.max())
        weather, unknown_start = self._from_weather(site)
        monthly = pd.Series(site.theta).rolling(MONTH_DAYS, min_periods=1).median().to_numpy()
        readings = np.isfinite(site.theta).cumsum()[renewed]
        for side, sigma in ((1, s.wet_sigma), (-1, s.dry_sigma)):
            level = side * _record_high(side * carried(monthly), s.memory_days)[renewed]
            due = -side * _record_high(-side * weather, s.memory_days)[renewed]
            doubt = sigma * np.sqrt(1 + s.young_days / (readings + 5)) + unknown_start[renewed]
            said = self.soils.at(level)
            if side == 1:  # the record may lack irrigation, groundwater or much of the rain
                due = np.minimum(due, np.maximum(s.drained, said @ prior / prior.sum()))
            misfit = (said - due[:, None].astype(np.float32)) / doubt[:, None].astype(np.float32)
            fit -= misfit**2 * (readings > 0)[:, None] / 2
        if anchors is not None:
            level, least, most = anchors
            said = self.soils.at(level)
            fit -= (((said - said.clip(least[:, None], most[:, None])) / s.read_sigma) ** 2).sum(axis=0) / 2
        weights = np.exp((fit - fit.max(axis=1, keepdims=True)).clip(-30))
        return weights @ self.soils.table.T / weights.sum(axis=1, keepdims=True)

    def _from_weather(self, site: Site) -> tuple[Floats, Floats]:
        """The month's w, and by what share of the store it still depends on the unknown first day."""
        s, (rain, throughfall, pet) = self.settings, forcing(site)
        store = s.store_mm + (site.depth_cm if np.isfinite(site.depth_cm) else USUAL_DEPTH_CM)
        full, empty = (bucket_deficit(throughfall, pet, store, mm, True) / store for mm in (0.0, store))
        surplus = np.tanh(exponential_mean(rain - pet, float(MONTH_DAYS)).clip(0) / 2)
        level = s.drained + s.dried * ((full + empty) / 2) ** 1.5 - s.surplus * surplus
        return exponential_mean(level, MONTH_DAYS / 2), empty - full


def anchors_of(theta: Floats, kpa: Floats, sensor: SensorRange) -> Floats:
    """Water content in m³/m³, and the least and most log10 kPa that paired readings allow there, as rows.

    The readings are sorted by water content into eight classes of equal size, and each gives its medians.
    A median near either end of the sensor's range is only a bound.
    """
    parts = np.array_split(np.argsort(theta, kind="stable"), ANCHORS)
    level, read = np.array([[np.median(x[part]) for part in parts] for x in (theta, kpa.clip(1))])
    least = np.where(sensor.blind_when_wet & (read < NEAR_FLOOR_KPA), -1, np.log10(read))
    return np.array([level, least, np.where(sensor.at_limit(read) > 0, OVEN_DRY, np.log10(read))])


def reading_noise(site: Site) -> Floats:
    """The standard deviation σ of the probe's noise up to each day, in m³/m³.

        σ² = -Σ Δθ(i) Δθ(i-1) / (n + 9),    over the n readings so far

    White noise gives successive changes the covariance -σ². Real wetting and drying give a positive one, so
    σ is understated, and is 0 for a quiet probe. Each change is cut to ±0.08 m³/m³.
    """
    read = np.isfinite(site.theta)
    change = np.diff(site.theta[read], prepend=site.theta[read][:1].repeat(2)).clip(-MOST_CHANGE, MOST_CHANGE)
    variance = -np.cumsum(change[1:] * change[:-1]) / np.arange(10, read.sum() + 10)
    return np.sqrt(np.append(0, variance).clip(0))[read.cumsum()]


def is_mineral(site: Site) -> Bools:
    """On each day: is there nothing so far to show that this is peat, or that θ is not volumetric?"""
    organic = site.organic_carbon_pct > PEAT["organic_carbon_pct"] or site.bulk_density < PEAT["bulk_density"]
    label = " ".join(text.lower() for key, text in site.groups.items() if key.lower() == "texture")
    named = any(word in label for word in PEAT_WORDS)
    too_wet = 4 * np.cumsum(site.theta > PEAT["theta"]) > np.isfinite(site.theta).cumsum()
    return ~too_wet & (site.theta_unit == VOLUMETRIC and not (organic or named))


NOT_MINERAL = Reason(
    Doubt.UNLIKE_TRAINING,
    "There is no answer: by its texture, carbon, density or water content this is peat or another "
    "organic soil, and the model knows mineral soils only.",
)


@kernel
def _record_high(values: Floats, days: float) -> Floats:
    """The highest value so far, which sinks towards the mean with this time constant."""
    highs, high, mean = np.empty_like(values), values[0], values[0]
    for day, value in enumerate(values):
        mean += (value - mean) / min(day + 1, days)
        highs[day] = high = max(value, high + (mean - high) / days)
    return highs
