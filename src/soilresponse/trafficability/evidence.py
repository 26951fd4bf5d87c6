"""What a sensor's readings and their model say of each day's suction."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from soilresponse.physics.sensors import (
    BELOW_FLOOR_KPA,
    NEAR_FLOOR_KPA,
    PROOF_READINGS,
    TENSIOMETER_CEILING_KPA,
    TENSIOMETER_RANGE_KPA,
    proven_dielectric,
)
from soilresponse.records import Bools, Floats, Ints, Site
from soilresponse.suction.method import Prediction
from soilresponse.suction.persistence import HEEDED_DAYS, carried_forward
from soilresponse.trafficability.rules import SuctionSource


@dataclass(frozen=True, eq=False)
class SuctionEvidence:
    """What one sensor says of each of its days, from that day and earlier ones only."""

    site: Site
    source: Ints  # in SuctionSource
    least_kpa: Floats  # what can be relied on; NaN where nothing can
    likeliest_kpa: Floats
    forbidding_kpa: Floats  # what it holds against the other sensors of its station
    read_lately: Bools  # its last suction reading is at most HEEDED_DAYS old
    at_floor: Bools  # the likeliest is a reading that may be an upper limit only
    range_kpa: Floats  # the most that this sensor, or the model of it, can show
    wrong_unit: Bools | bool = False


def may_have_floor(readings: Floats) -> Bools:
    """On each day: have the readings so far failed to prove that they come from a tensiometer?"""
    reads_low = np.cumsum(readings < BELOW_FLOOR_KPA) >= PROOF_READINGS
    return ~reads_low | proven_dielectric(readings)


class _Readings(NamedTuple):
    """A sensor's suction readings, as they stand on each day."""

    kpa: Floats  # the day's mean, or its last value if that is wetter
    last_day: Ints  # of the latest reading so far; 0 before the first
    latest_kpa: Floats  # that reading
    recent: Bools  # it is at most HEEDED_DAYS old
    least_kpa: Floats  # of that reading carried forward
    likeliest_kpa: Floats  # the same, or else the reading itself
    has_floor: Bools  # it may be a dielectric sensor's

    @classmethod
    def of(cls, site: Site) -> Self:
        kpa = np.where(site.last_suction_kpa < site.suction_kpa, site.last_suction_kpa, site.suction_kpa)
        day = np.arange(len(kpa))
        last_day = np.maximum.accumulate(np.where(np.isfinite(kpa), day, 0))
        latest = kpa[last_day]
        least, likeliest = carried_forward(kpa, site)
        return cls(
            kpa=kpa,
            last_day=last_day,
            latest_kpa=latest,
            recent=np.isfinite(latest) & (day - last_day <= HEEDED_DAYS),
            least_kpa=least,
            likeliest_kpa=np.where(np.isnan(likeliest), latest, likeliest),
            has_floor=may_have_floor(kpa) & (latest >= BELOW_FLOOR_KPA),
        )

    def near_floor(self, kpa: Floats) -> Bools:
        """Whether the soil may be saturated although this sensor shows that suction."""
        return self.has_floor & (kpa < NEAR_FLOOR_KPA)


def _sources(site: Site, read: _Readings, predicted: Bools) -> tuple[Bools, Bools, Bools, Bools]:
    """The days that are measured, modelled, forecast and carried over, in the order of SuctionSource."""
    measured = np.isfinite(read.kpa)
    modelled = ~measured & predicted & np.isfinite(site.theta)
    read_yesterday = read.recent & (np.arange(len(measured)) - read.last_day == 1)
    carried_over = ~modelled & read_yesterday
    # Only the final reading is carried further: the other days in a gap of the past stay open.
    carried_ahead = np.isfinite(read.least_kpa) & (read.last_day == read.last_day[-1:])
    forecast = (predicted | carried_ahead) & ~(measured | modelled | carried_over)
    return measured, modelled, forecast, carried_over


def _model_factor(read: _Readings, low_kpa: Floats) -> Floats:
    """A recent reading over its day's lower edge, if it lay below that; else 1. One at a floor gives 0."""
    edge = low_kpa[read.last_day]
    shown = np.where(read.near_floor(read.latest_kpa), 0, read.latest_kpa.clip(0))
    return np.divide(shown, edge, out=np.ones(len(edge)), where=read.recent & (shown < edge))


def _range_kpa(read: _Readings, predicted_kpa: Floats, by_reading: Bools) -> Floats:
    """A tensiometer's limit, unless readings or predictions have gone beyond any tensiometer's."""
    shown = np.where(by_reading, read.kpa, np.fmax(read.kpa, predicted_kpa))
    dielectric = np.where(by_reading, proven_dielectric(read.kpa), proven_dielectric(shown))
    return np.select([dielectric, by_reading], [np.inf, TENSIOMETER_RANGE_KPA], TENSIOMETER_CEILING_KPA)


def weigh(site: Site, prediction: Prediction, wrong_unit: Bools | bool = False) -> SuctionEvidence:
    """Each day's least and likeliest suction in kPa, from the best source that the day has.

    ============  ==================================  ===========================================
    Source        The day has                         The least suction is
    ============  ==================================  ===========================================
    measured      a suction reading                   that reading, less any rain still to come
    modelled      a prediction from water content     the band's lower edge
    carried over  a reading on the day before         that reading, carried forward
    forecast      weather only                        the higher of these last two
    ============  ==================================  ===========================================

    If a recent reading lay below the band, the model is taken to stay too dry by that factor. A reading
    near a dielectric sensor's floor gives no least suction, nor does a day with the `wrong_unit`.
    """
    read, predicted = _Readings.of(site), np.isfinite(prediction.suction_kpa)
    sources = measured, modelled, forecast, _ = _sources(site, read, predicted)
    source = np.select(sources, range(1, len(SuctionSource))).astype(np.int8)
    by_model = modelled | (forecast & predicted)
    by_reading = read.recent & ~by_model

    # What the readings say, and what the model says.
    read_kpa = np.select(
        [measured, source > 0], [np.fmin(read.kpa, read.least_kpa), read.least_kpa], read.latest_kpa
    )
    near_floor = read.near_floor(read_kpa)
    least_read = np.where((source > 0) & ~near_floor, read_kpa, np.nan)
    factor = _model_factor(read, prediction.low_kpa)
    least_modelled, likeliest_modelled = factor * prediction.low_kpa, factor * prediction.suction_kpa

    # One of them decides the day. On a forecast day, it is the one that proves more.
    least = np.where(by_model, least_modelled, least_read)
    least = np.where(forecast, np.fmax(least, least_read), least)
    reading_leads = by_reading | (forecast & (least > likeliest_modelled))
    likeliest = np.where(reading_leads, read.likeliest_kpa, likeliest_modelled)

    # Against the other sensors, a reading holds as it was read until the model has an answer.
    at_floor = by_reading & near_floor
    forbidding = np.select([at_floor, by_reading], [0, np.minimum(likeliest, read.latest_kpa)], likeliest)
    return SuctionEvidence(
        site=site,
        source=source,
        least_kpa=np.where(wrong_unit, np.nan, least),
        likeliest_kpa=likeliest,
        forbidding_kpa=forbidding,
        read_lately=read.recent,
        at_floor=at_floor,
        range_kpa=_range_kpa(read, prediction.suction_kpa, by_reading),
        wrong_unit=wrong_unit,
    )
