"""The default suction model. It has three levels of evidence, and each day leans on the best that applies.

1. Any mineral soil: laboratory curves, anchored by the record (`any_soil`).
2. Sites like those that had suction readings: a regression that they share (`NewSites`).
3. A site with readings of its own: that regression moved towards them, and a curve (`KnownSite`).

The first also takes over where the others' readings end. Files of format 1 lack it.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from soilresponse.errors import InputError, SiteDeclined
from soilresponse.physics.stores import exponential_mean
from soilresponse.reasons import Doubt, Reason, Remark
from soilresponse.records import VOLUMETRIC, Floats, Site
from soilresponse.suction import band
from soilresponse.suction.any_soil import NOT_MINERAL, AnySoil, Settings
from soilresponse.suction.features import Features, features, ignores_rain, predictor_names, unexplained_loss
from soilresponse.suction.known_site import KnownSite
from soilresponse.suction.laboratory import Soils
from soilresponse.suction.method import Arrays, Fingerprint, Header, Prediction
from soilresponse.suction.new_sites import NewSites
from soilresponse.suction.regression import SensorRange

# Judgement, checked with benchmarks/suction_accuracy.py.
FIRST_STRETCH_DAYS = 30  # of a record, in which its memory of wetting and drying is still empty
LEAST_SITES = 3  # to say how far a model errs at a site that it never saw

TOO_SHORT = Reason(
    Doubt.TOO_EARLY,
    "The band says nothing until there are more than {days} days of water content.",
    days=FIRST_STRETCH_DAYS,
)
MOVED = "By {date} the water content fell by more than the weather explains, so the band is widened."
GENERAL = Reason(
    Doubt.UNLIKE_TRAINING,
    "The band is wide: the answer rests on laboratory curves, not on suction readings from a like site.",
)
OTHER_SENSOR = Reason(
    Doubt.UNKNOWN_SITE, "It is not the sensor that the model knows by this name, so it is taken as new."
)
WEATHER_GAP = Reason(Doubt.NO_WEATHER, "Rain or PET is missing on recent days, so the band is widened.")
DECLARE = Reason(
    Remark.ADVICE, "If the probe was moved or replaced, list the date under `replaced`.", for_pixel=""
)
MEASURE = Reason(
    Remark.ADVICE,
    "To do better, measure suction on 20 or more days, wet and dry, and run `suction fit --from-bundled`.",
    for_pixel="",
)

# Suction, the band's edges and the share of `AnySoil` in them, on (4, day); and what to know about them.
Banded = tuple[Floats, list[Reason]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Default:
    """The model that `learning.learn` fits. A day's prediction uses nothing after that day."""

    coefficients: Floats
    known: Mapping[str, KnownSite]
    new: NewSites | None
    any_soil: AnySoil | None = None
    notes: list[str] = field(default_factory=list)

    def predict(self, site: Site) -> Prediction:
        """Raises SiteDeclined if there is no answer for any day."""
        require_inputs(site)
        answer = np.full((4, len(site.dates)), np.nan)
        for days in sensor_lives(site):
            answer[:, days], reasons = self._even_if_faulty(site.cut(days))
        if np.isnan(answer[0]).all():
            late = Reason(Doubt.NO_WEATHER, "The site's weather begins after its last water content.")
            raise SiteDeclined(*reasons or [late])
        return Prediction(answer[0], answer[1], answer[2], tuple(reasons), general=np.nan_to_num(answer[3]))

    def _even_if_faulty(self, site: Site) -> Banded:
        """Where the probe may be stuck or moved, the lower edge allows for that too."""
        seen = features(site)
        answer, reasons = self._one_sensor(site, seen)
        answer[1, ignores_rain(site)] *= 0  # a day without an answer stays NaN
        lost = unexplained_loss(site, seen)
        if lost.any():
            restored = replace(site, theta=site.theta + lost)
            unmoved, _ = self._one_sensor(restored, features(restored))
            answer[1] = np.where(lost > 0, np.minimum(answer[1], np.nan_to_num(unmoved[1])), answer[1])
        if lost[-1]:
            since = site.dates[np.flatnonzero(lost == 0)[-1] + 1]
            reasons += [Reason(Doubt.MOVED_PROBE, MOVED, date=since), DECLARE]
        return answer, reasons

    def _one_sensor(self, site: Site, seen: Features) -> Banded:
        read, unknown_weather = np.isfinite(site.theta), np.isnan(site.precip_mm + site.pet_mm)
        # A single day without weather is harmless; after two weeks without, the band has no limits.
        doubt = (2 * exponential_mean(unknown_weather.astype(float), 10.0) - 0.5).clip(0, 1)
        answer, reasons = np.full((4, len(read)), np.nan), []
        same = proven = np.zeros(len(read), bool)
        if (known := self.known.get(site.name)) and known.has_sensor_of(site):
            same = known.fingerprint.matches_by_day(site)
            proven = same & known.fingerprint.proven_by_day(site)
            early = np.arange(len(read)) < read.argmax() + FIRST_STRETCH_DAYS
            answer[:3, same] = known.predict(site, np.where(early, 1, doubt), self.any_soil)[:, same]
            reasons = [TOO_SHORT] if early[read][-1] else []
        if (read & ~proven).any():
            as_new, remarks = self._as_new(site, seen, doubt)
            # Another depth's probe says nothing sure of this one, unless the two were learnt together.
            answer[:, ~same] = np.nan if known and known.borrowed and site.probe_from else as_new[:, ~same]
            answer[1, ~proven] = np.fmin(answer[1], as_new[1])[~proven]  # it may still be another sensor
            if not same[read][-1]:
                reasons = [OTHER_SENSOR, *remarks] if known else remarks
        answer[:, np.isnan(answer[0]) | ~read | (np.cumsum(~unknown_weather) == 0)] = np.nan
        return answer, [*reasons, WEATHER_GAP] if doubt[read][-1] > 0 else reasons

    def _as_new(self, site: Site, seen: Features, doubt: Floats) -> Banded:
        """The reasons are for the last day with a reading."""
        readings = np.isfinite(site.theta).cumsum()
        last, doubt = readings.argmax(), np.where(readings <= FIRST_STRETCH_DAYS, 1, doubt)
        answer, share, reasons = np.full((3, len(doubt)), np.nan), 0 * doubt, []
        if site.theta_unit != VOLUMETRIC:
            text = "A new site needs volumetric water content, not {unit}."
            reasons = [Reason(Doubt.UNIT, text, unit=site.theta_unit)]
        elif self.any_soil:
            answer, share = band.widened(self.any_soil.predict(site, seen), doubt), share + 1
            answer[1] = band.unless_soaked(answer[1], seen.soaked, SensorRange())
            if self.new:
                answer, share = self.new.joined(site, seen, self.coefficients, doubt, answer)
            if np.isnan(answer[0, last]):
                reasons = [NOT_MINERAL]
            elif share[last] > 0.5 and readings[last] > FIRST_STRETCH_DAYS:
                reasons = [GENERAL]
        elif self.new:
            answer, reasons = self.new.alone(site, seen, self.coefficients, doubt)
        else:
            text = "A model from under {sites} sites cannot answer for a new one."
            reasons = [Reason(Doubt.UNKNOWN_SITE, text, sites=LEAST_SITES)]
        young = [TOO_SHORT] if readings[last] <= FIRST_STRETCH_DAYS else []
        return np.vstack([answer, share]), [*reasons, MEASURE] if reasons else young

    def for_new_sites_only(self) -> Self:
        """Without the known sites, and so without any name or reading."""
        if self.new is None:
            raise InputError(f"--new-sites-only needs suction readings at {LEAST_SITES} sites or more.")
        return replace(self, known={})

    def stored(self) -> tuple[Header, Arrays]:
        """Everything that a model file must hold."""
        arrays, headers = {"coefficients": self.coefficients}, []
        for number, part in enumerate([self.new, *self.known.values()]):
            values = asdict(part) if part else {}
            arrays |= {f"{number}.{k}": v for k, v in values.items() if isinstance(v, np.ndarray)}
            headers.append({k: v for k, v in values.items() if not isinstance(v, np.ndarray)})
        known = dict(zip(self.known, headers[1:], strict=True))
        header = {"predictors": predictor_names(), "new": headers[0], "known": known}
        if self.any_soil:
            header["any_soil"] = self.any_soil.settings._asdict()
            arrays |= {"traits": self.any_soil.soils.traits, "curves": self.any_soil.soils.reading}
        return header, arrays

    @classmethod
    def restored(cls, header: Header, arrays: Arrays) -> Self:
        """The inverse of `stored`."""
        parts: list[dict[str, Any]] = [dict(part) for part in (header["new"], *header["known"].values())]
        for name in arrays.keys() - {"coefficients", "traits", "curves"}:
            number, key = name.split(".")
            parts[int(number)][key] = arrays[name]
        for part in filter(None, parts):
            part["sensor"] = SensorRange(**part["sensor"])
        for part in parts[1:]:
            part["fingerprint"] = Fingerprint(**part["fingerprint"])
            part["adapted"] = _by_name(part["adapted"], header, "shared")
            part["own"] = _by_name(part["own"], header, "own")
        known = {name: KnownSite(**part) for name, part in zip(header["known"], parts[1:], strict=True)}
        new = NewSites(**parts[0]) if parts[0] else None
        model = cls(coefficients=_by_name(arrays["coefficients"], header, "shared"), known=known, new=new)
        if "any_soil" not in header:
            return model
        return replace(
            model, any_soil=AnySoil(Soils(arrays["traits"], arrays["curves"]), Settings(**header["any_soil"]))
        )


def _by_name(coefficients: Floats, header: Header, regression: str) -> Floats:
    """Stored coefficients in this version's order. A predictor that the file lacks gets zero."""
    stored = dict(zip(header["predictors"][regression], coefficients, strict=True))
    names = predictor_names()[regression]
    if unknown := sorted(stored.keys() - names):
        raise InputError(
            f"The model uses the predictor {unknown[0]!r}, which this version of soilresponse lacks. "
            "Use the version that wrote it, or fit the model again."
        )
    return np.array([stored.get(name, 0.0) for name in names])


def require_inputs(site: Site) -> None:
    """Decline a site that lacks what the model works from."""
    for values, name in ((site.theta, "water content"), (site.precip_mm, "rain"), (site.pet_mm, "PET")):
        if np.isnan(values).all():
            text = "The site has no {name}; the model needs water content, rain and PET."
            raise SiteDeclined(Reason(Doubt.NO_READINGS, text, name=name))


def sensor_lives(site: Site) -> list[slice]:
    """The record between known replacements, since each probe has its own scale. Each has readings."""
    cuts = np.searchsorted(site.dates, np.sort(np.array(site.replaced, "datetime64[D]")))
    lives = (slice(*ends) for ends in pairwise([0, *cuts, len(site.dates)]))
    return [life for life in lives if np.isfinite(site.theta[life]).any()]
