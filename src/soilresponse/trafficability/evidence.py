"""What a sensor's readings and their model say of each day's suction."""

from dataclasses import dataclass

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


def weigh(site: Site, prediction: Prediction, wrong_unit: Bools | bool = False) -> SuctionEvidence:
    """A reading decides its day, and else the band from that day's water content.

    Without either, the last reading is carried forward. From the second day on, the band that the weather
    gives may prove more. A day's reading is its mean, or its last value if that is wetter.
    """
    readings = np.where(site.last_suction_kpa < site.suction_kpa, site.last_suction_kpa, site.suction_kpa)
    measured, predicted = np.isfinite(readings), np.isfinite(prediction.suction_kpa)
    day = np.arange(len(site.dates))
    last = np.maximum.accumulate(np.where(measured, day, 0))
    heeded, latest = measured[last] & (day - last <= HEEDED_DAYS), readings[last]
    carried, likely = carried_forward(readings, site)
    modelled = ~measured & predicted & np.isfinite(site.theta)
    carried_over = ~modelled & heeded & (day - last == 1)
    ahead = np.isfinite(carried) & (last == last[-1:])  # further days in a gap of the past stay open
    forecast = (predicted | ahead) & ~(measured | modelled | carried_over)
    sources = [measured, modelled, forecast, carried_over]  # in the order of SuctionSource
    source = np.select(sources, range(1, len(SuctionSource))).astype(np.int8)

    by_model = modelled | (forecast & predicted)
    read_kpa = np.where(measured, np.fmin(readings, carried), np.where(source > 0, carried, latest))
    dielectric_wet = may_have_floor(readings) & (latest >= BELOW_FLOOR_KPA)
    near_floor = dielectric_wet & (latest < NEAR_FLOOR_KPA)
    by_reading = heeded & ~by_model
    at_floor = by_reading & dielectric_wet & (read_kpa < NEAR_FLOOR_KPA)
    read_kpa = np.where(dielectric_wet & (read_kpa < NEAR_FLOOR_KPA), np.nan, read_kpa)

    # Where the last reading lay below the band, the model is taken to stay too dry by that factor.
    edge, shown = prediction.low_kpa[last], np.where(near_floor, 0, latest.clip(0))
    factor = np.divide(shown, edge, out=np.ones(len(day)), where=heeded & (shown < edge))
    least = np.where(by_model, factor * prediction.low_kpa, np.where(source > 0, read_kpa, np.nan))
    least = np.where(forecast, np.fmax(least, read_kpa), least)
    likely = np.where(np.isnan(likely), latest, likely)
    likeliest = factor * prediction.suction_kpa
    likeliest = np.where(by_reading | (forecast & (least > likeliest)), likely, likeliest)
    forbidding = np.where(at_floor, 0, np.where(by_reading, np.minimum(likeliest, latest), likeliest))
    shown_kpa = np.where(by_reading, readings, np.fmax(readings, prediction.suction_kpa))
    dielectric = np.where(by_reading, proven_dielectric(readings), proven_dielectric(shown_kpa))
    range_kpa = np.select([dielectric, by_reading], [np.inf, TENSIOMETER_RANGE_KPA], TENSIOMETER_CEILING_KPA)
    least = np.where(wrong_unit, np.nan, least)
    return SuctionEvidence(
        site, source, least, likeliest, forbidding, heeded, at_floor, range_kpa, wrong_unit
    )
