"""The default suction model: a regression shared by all sites, and a curve of its own for each known one."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import compress, pairwise
from typing import Any, Self

import numpy as np

from soilresponse.errors import InputError, SiteDeclined
from soilresponse.physics.stores import exponential_mean
from soilresponse.reasons import Doubt, Reason, Remark
from soilresponse.records import VOLUMETRIC, YEAR_DAYS, Floats, Site
from soilresponse.suction import band, domain
from soilresponse.suction.features import features, ignores_rain, predictor_names, unexplained_loss
from soilresponse.suction.method import Arrays, Fingerprint, Header, Prediction
from soilresponse.suction.regression import SensorRange

# Judgement, checked with benchmarks/suction_accuracy.py.
FIRST_STRETCH_DAYS = 30  # of a record, in which its memory of wetting and drying is still empty
YOUNG_DAYS = 180  # until a new site has this many readings, it gets the band of young records
BEYOND_SHARE = 0.25  # of a known site's range: this far beyond all its readings, the band has no limit
YEARLY_WIDENING = 0.15  # of its band, from a year after its last reading on: sensors drift apart
LEAST_SITES = 3  # to say how far a model errs at a site that it never saw

TOO_SHORT = Reason(
    Doubt.TOO_EARLY,
    "The band says nothing until there are more than {days} days of water content.",
    days=FIRST_STRETCH_DAYS,
)
MOVED = "By {date} the water content fell by more than the weather explains, so the band is widened."
UNLIKE = "{result}: the site differs from the model's training sites in {traits}."
OTHER_SENSOR = Reason(
    Doubt.UNKNOWN_SITE, "It is not the sensor that the model knows by this name, so it is taken as new."
)
WEATHER_GAP = Reason(Doubt.NO_WEATHER, "Rain or PET is missing on recent days, so the band is widened.")
DECLARE = Reason(
    Remark.ADVICE, "If the probe was moved or replaced, list the date under `replaced`.", for_pixel=""
)
MEASURE = Reason(
    Remark.ADVICE,
    "Measure suction there on 20 or more days, wet and dry, and run `suction fit --from-bundled`.",
    for_pixel="",
)

Banded = tuple[Floats, list[Reason]]  # suction and the band's edges on (3, day), and what to know about them


@dataclass(frozen=True, kw_only=True, eq=False)
class KnownSite:
    """What was learnt from a site's own readings."""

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

    def has_sensor_of(self, site: Site) -> bool:
        """Whether no known replacement lies between the readings learnt from and the site's first day."""
        return all(
            (day <= site.dates[0]) == (day <= np.datetime64(self.last_reading)) for day in site.replaced
        )

    def predict(self, site: Site, doubt: Floats) -> Floats:
        """Suction and the band's edges, on (3, day)."""
        seen = features(site, self.moments)
        shared = self.sensor.reading(seen.shared() @ self.adapted)
        own = self.sensor.reading(seen.own(site.theta, *self.theta_range) @ self.own)
        kpa = shared + self.own_share * (own - shared)
        beyond = np.array([site.theta - self.paired_range[1], self.paired_range[0] - site.theta])
        wetter, drier = np.maximum(doubt, (beyond / (BEYOND_SHARE * np.ptp(self.theta_range))).clip(0, 1))
        years = (site.dates - np.datetime64(self.last_reading)).astype(float) / YEAR_DAYS
        stretch = 1 + YEARLY_WIDENING * (years - 1).clip(0)
        low, high = band.edges(self.band, kpa, seen.drying, self.sensor, wetter, drier, stretch)
        return np.array([kpa, band.unless_soaked(low, seen.soaked, self.sensor), high])


@dataclass(frozen=True, kw_only=True, eq=False)
class NewSites:
    """What it takes to answer for a site without readings."""

    sensor: SensorRange
    young_band: Floats
    band: Floats
    profiles: Floats  # of the training sites, on (site, value)

    def predict(self, site: Site, coefficients: Floats, doubt: Floats) -> Banded:
        """The reasons are for the last day with a reading."""
        seen, readings = features(site), np.isfinite(site.theta).cumsum()
        kpa = self.sensor.reading(seen.shared() @ coefficients)
        apart = domain.distance(site, seen, self.profiles)
        unlike = (apart.max(axis=0) - 1) / (domain.FARTHEST - 1)
        doubt = np.where(readings <= FIRST_STRETCH_DAYS, 1, np.maximum(doubt, unlike).clip(0, 1))
        drier = np.maximum(doubt, domain.DRIER_DOUBT * (apart.max(axis=0) - domain.FAMILIAR)).clip(max=1)
        young, grown = (
            band.edges(table, kpa, seen.drying, self.sensor, doubt, drier)
            for table in (self.young_band, self.band)
        )
        low, high = np.where(readings <= YOUNG_DAYS, young, grown)
        answer = np.where(unlike > 1, np.nan, [kpa, band.unless_soaked(low, seen.soaked, self.sensor), high])
        last = readings.argmax()
        if traits := ", ".join(compress(domain.TRAITS, apart[:, last] > 1)):
            result = "There is no answer" if unlike[last] > 1 else "The band is widened"
            return answer, [Reason(Doubt.UNLIKE_TRAINING, UNLIKE, result=result, traits=traits), MEASURE]
        return answer, [TOO_SHORT] if readings[last] <= FIRST_STRETCH_DAYS else []


@dataclass(frozen=True, kw_only=True, eq=False)
class Default:
    """The model that `learning.learn` fits. A day's prediction uses nothing after that day."""

    coefficients: Floats
    known: Mapping[str, KnownSite]
    new: NewSites | None
    notes: list[str] = field(default_factory=list)

    def predict(self, site: Site) -> Prediction:
        """Raises SiteDeclined if there is no answer for any day."""
        require_inputs(site)
        answer = np.full((3, len(site.dates)), np.nan)
        for days in sensor_lives(site):
            answer[:, days], reasons = self._even_if_faulty(site.cut(days))
        if np.isnan(answer).all():
            late = Reason(Doubt.NO_WEATHER, "The site's weather begins after its last water content.")
            raise SiteDeclined(*reasons or [late])
        return Prediction(answer[0], answer[1], answer[2], tuple(reasons))

    def _even_if_faulty(self, site: Site) -> Banded:
        """Where the probe may be stuck or moved, the lower edge allows for that too."""
        answer, reasons = self._one_sensor(site)
        answer[1, ignores_rain(site)] *= 0  # a day without an answer stays NaN
        lost = unexplained_loss(site)
        if lost.any():
            unmoved, _ = self._one_sensor(replace(site, theta=site.theta + lost))
            answer[1] = np.where(lost > 0, np.minimum(answer[1], np.nan_to_num(unmoved[1])), answer[1])
        if lost[-1]:
            since = site.dates[np.flatnonzero(lost == 0)[-1] + 1]
            reasons += [Reason(Doubt.MOVED_PROBE, MOVED, date=since), DECLARE]
        return answer, reasons

    def _one_sensor(self, site: Site) -> Banded:
        read, unknown_weather = np.isfinite(site.theta), np.isnan(site.precip_mm + site.pet_mm)
        # A single day without weather is harmless; after two weeks without, the band has no limits.
        doubt = (2 * exponential_mean(unknown_weather.astype(float), 10.0) - 0.5).clip(0, 1)
        answer, reasons = np.full((3, len(read)), np.nan), []
        same = proven = np.zeros(len(read), bool)
        if (known := self.known.get(site.name)) and known.has_sensor_of(site):
            same = known.fingerprint.matches_by_day(site)
            proven = same & known.fingerprint.proven_by_day(site)
            early = np.arange(len(read)) < read.argmax() + FIRST_STRETCH_DAYS
            answer[:, same] = known.predict(site, np.where(early, 1, doubt))[:, same]
            reasons = [TOO_SHORT] if early[read][-1] else []
        if (read & ~proven).any():
            as_new, remarks = self._as_new(site, doubt)
            answer[:, ~same] = as_new[:, ~same]
            answer[1, ~proven] = np.fmin(answer[1], as_new[1])[~proven]  # it may still be another sensor
            if not same[read][-1]:
                reasons = [OTHER_SENSOR, *remarks] if known else remarks
        answer[:, ~read | (np.cumsum(~unknown_weather) == 0)] = np.nan
        return answer, [*reasons, WEATHER_GAP] if doubt[read][-1] > 0 else reasons

    def _as_new(self, site: Site, doubt: Floats) -> Banded:
        if self.new is None:
            text = "A model from under {sites} sites cannot answer for a new one."
            reason = Reason(Doubt.UNKNOWN_SITE, text, sites=LEAST_SITES)
        elif site.theta_unit != VOLUMETRIC:
            text = "A new site needs volumetric water content, not {unit}."
            reason = Reason(Doubt.UNIT, text, unit=site.theta_unit)
        else:
            return self.new.predict(site, self.coefficients, doubt)
        return np.full((3, len(doubt)), np.nan), [reason, MEASURE]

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
        return {"predictors": predictor_names(), "new": headers[0], "known": known}, arrays

    @classmethod
    def restored(cls, header: Header, arrays: Arrays) -> Self:
        """The inverse of `stored`."""
        parts: list[dict[str, Any]] = [dict(part) for part in (header["new"], *header["known"].values())]
        for name in arrays.keys() - {"coefficients"}:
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
        return cls(coefficients=_by_name(arrays["coefficients"], header, "shared"), known=known, new=new)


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
