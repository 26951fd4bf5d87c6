"""Suction on days that have weather only: water content from the weather first, then suction from that."""

from dataclasses import replace

import numpy as np

from soilresponse.errors import SiteDeclined
from soilresponse.reasons import Reason, Remark
from soilresponse.records import Site
from soilresponse.suction.band import NO_LIMIT_KPA, OFFSET_KPA, log_suction
from soilresponse.suction.forecast_error import wet_rain
from soilresponse.suction.method import Fitted, Prediction
lazy from soilresponse.inspection.station import Inspection
lazy from soilresponse.response.fill import Filled, fill_site

MOST_DAYS_AHEAD = 14  # judgement: as far as the band was tested


def with_days_ahead(site: Site, model: Fitted, measured: Prediction) -> Prediction:
    """`measured`, continued over the days with weather in the two weeks after the last water content.

    The model runs three times: on the expected water content, on its upper edge with more rain,
    and on its lower edge with rain that lacks as much. With x = ln(suction + 1 kPa),

        x at an edge = x ± sqrt((the model's own reach to that edge)² + (the shift of x in that scenario)²).

    It stops at the first day of unknown rain.
    """
    read = np.isfinite(site.theta).cumsum()
    lead = np.arange(len(read)) - read.argmax()
    ahead = (lead > 0) & (lead <= MOST_DAYS_AHEAD) & np.isfinite(site.precip_mm + site.pet_mm)
    ahead &= np.cumsum((lead > 0) & np.isnan(site.precip_mm)) == 0  # a day of unknown rain may hide a storm
    if not ahead.any():
        return measured
    wet_mm, forecast = wet_rain(site), np.isfinite(site.wet_precip_mm).any()
    wet, dry = (replace(site, precip_mm=rain) for rain in (wet_mm, (2 * site.precip_mm - wet_mm).clip(0)))
    try:
        filled = _filled(site)
        with_wet, with_dry = map(_filled, (wet, dry)) if forecast else (filled, filled)
        # The water balance's error and the forecast's are taken as independent.
        most = filled.theta + np.hypot(filled.high - filled.theta, with_wet.theta - filled.theta)
        least = filled.theta - np.hypot(filled.low - filled.theta, with_dry.theta - filled.theta)
        middle, wetter, drier = (
            model.predict(replace(scenario, theta=np.where(ahead, theta.clip(0, 1), site.theta)))
            for scenario, theta in ((site, filled.theta), (wet, most), (dry, least))
        )
    except SiteDeclined as declined:
        no_answer = Reason(Remark.OTHER, "There is no answer for days ahead.")
        return replace(measured, reasons=(*measured.reasons, no_answer, *declined.reasons))

    # The error of the water content and that of the suction are taken as independent.
    centre = log_suction(middle.suction_kpa)
    shifts = np.array([log_suction(wetter.suction_kpa), log_suction(drier.suction_kpa)]) - centre
    low = centre - np.hypot(centre - log_suction(middle.low_kpa), shifts.min(axis=0).clip(max=0))
    high = centre + np.hypot(log_suction(middle.high_kpa) - centre, shifts.max(axis=0).clip(0))
    low, high = np.exp([low, high]) - OFFSET_KPA
    # An edge without a limit in the wetter or drier scenario has none here either.
    low = np.where(wetter.low_kpa == 0, 0, np.maximum(low, np.minimum(wetter.low_kpa, middle.low_kpa)))
    high = np.where(drier.high_kpa >= NO_LIMIT_KPA, drier.high_kpa, high.clip(max=NO_LIMIT_KPA))
    return Prediction(
        np.where(ahead, middle.suction_kpa, measured.suction_kpa),
        np.where(ahead, low, measured.low_kpa),
        np.where(ahead, high, measured.high_kpa),
        measured.reasons,
        general=measured.general,
    )


def _filled(site: Site) -> Filled:
    return fill_site(site, Inspection(site).response())
