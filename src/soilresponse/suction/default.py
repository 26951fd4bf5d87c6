"""The default suction model: a regression shared by all sites, and a curve of its own for each known one."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import compress, pairwise
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from soilresponse.errors import InputError, SiteDeclined
from soilresponse.physics.stores import exponential_mean
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import VOLUMETRIC, YEAR_DAYS, Floats, Site
from soilresponse.suction import band, domain
from soilresponse.suction.features import features, ignores_rain, unexplained_loss
from soilresponse.suction.method import Arrays, Fingerprint, Header, Prediction
from soilresponse.suction.regression import Sensor

FIRST_STRETCH_DAYS = 30  # of a record, in which its memory of wetting and drying is still empty
YOUNG_DAYS = 180  # until a new site has this many readings, it gets the band of young records
BEYOND_SHARE = 0.25  # of a known site's range: this far beyond all its readings, the band says nothing
YEARLY_WIDENING = 0.15  # of its band, from a year after its last reading on: sensors drift apart
LEAST_SITES = 3  # to say how far a model errs at a site that it never saw
TOO_SHORT = f"The band says nothing until there are more than {FIRST_STRETCH_DAYS} days of water content."
MOVED = (
    "By {} the water content fell by more than the weather explains, so the band is widened. "
    "If the probe was moved or replaced, list the date under `replaced`."
)
NAMESAKE = "It is not the sensor that the model knows by this name, so it is taken as new."
MEASURE = "Measure suction there on 20 or more days, wet and dry, and run `suction fit --from-bundled`."


@dataclass(frozen=True, kw_only=True, eq=False)
class KnownSite:
    """What was learnt from a site's own readings."""

    fingerprint: Fingerprint
    sensor: Sensor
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

    sensor: Sensor
    young_band: Floats
    band: Floats
    profiles: Floats  # of the training sites, on (site, value)

    def predict(self, site: Site, coefficients: Floats, doubt: Floats) -> tuple[Floats, str]:
        """Suction and the band's edges on (3, day), and what to know about the last day with a reading."""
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
            return (
                answer,
                f"{result}: the site differs from the model's training sites in {traits}. {MEASURE}",
            )
        return answer, TOO_SHORT if readings[last] <= FIRST_STRETCH_DAYS else ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Default:
    """The fitted model. A day's prediction uses nothing after that day."""

    coefficients: Floats
    known: Mapping[str, KnownSite]
    new: NewSites | None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def fit(cls, sites: Sequence[Site], *, seed: int = 0, start: "Default | None" = None) -> "Default":
        """Learn from checked sites, alone or going on from another model. Nothing in it is random."""
        from soilresponse.suction.learning import learn

        with threadpool_limits(1, "blas"):  # the matrices are too small to gain from threads
            return learn(sites, start)

    def predict(self, site: Site) -> Prediction:
        """Raises SiteDeclined if there is no answer for any day."""
        require_inputs(site)
        answer, note = np.full((3, len(site.dates)), np.nan), ""
        for days in sensor_lives(site):
            answer[:, days], note = self._even_if_faulty(site.cut(days))
        if np.isnan(answer).all():
            raise SiteDeclined(
                Reason(Doubt.NO_WEATHER, note or "The site's weather begins after its last water content.")
            )
        return Prediction(answer[0], answer[1], answer[2], note)

    def _even_if_faulty(self, site: Site) -> tuple[Floats, str]:
        """Where the probe may be stuck or moved, the lower edge allows for that too."""
        answer, note = self._one_sensor(site)
        answer[1, ignores_rain(site)] *= 0  # a day without an answer stays NaN
        lost = unexplained_loss(site)
        if lost.any():
            unmoved, _ = self._one_sensor(replace(site, theta=site.theta + lost))
            answer[1] = np.where(lost > 0, np.minimum(answer[1], np.nan_to_num(unmoved[1])), answer[1])
        if lost[-1]:
            since = site.dates[np.flatnonzero(lost == 0)[-1] + 1]
            note = f"{note} {MOVED.format(since)}".strip()
        return answer, note

    def _one_sensor(self, site: Site) -> tuple[Floats, str]:
        read, unknown_weather = np.isfinite(site.theta), np.isnan(site.precip_mm + site.pet_mm)
        # A single day without weather is harmless; after two weeks without, the band says nothing.
        doubt = (2 * exponential_mean(unknown_weather.astype(float), 10.0) - 0.5).clip(0, 1)
        answer, note = np.full((3, len(read)), np.nan), ""
        same = proven = np.zeros(len(read), bool)
        if (known := self.known.get(site.name)) and known.has_sensor_of(site):
            same = known.fingerprint.matches_by_day(site)
            proven = same & known.fingerprint.proven_by_day(site)
            early = np.arange(len(read)) < read.argmax() + FIRST_STRETCH_DAYS
            answer[:, same] = known.predict(site, np.where(early, 1, doubt))[:, same]
            note = TOO_SHORT if early[read][-1] else ""
        if (read & ~proven).any():
            as_new, remark = self._as_new(site, doubt)
            answer[:, ~same] = as_new[:, ~same]
            answer[1, ~proven] = np.fmin(answer[1], as_new[1])[~proven]  # it may still be a namesake
            if not same[read][-1]:
                note = f"{NAMESAKE} {remark}" if known else remark
        answer[:, ~read | (np.cumsum(~unknown_weather) == 0)] = np.nan
        if doubt[read][-1] > 0:
            note += " Rain or PET is missing on recent days, so the band is widened."
        return answer, note.strip()

    def _as_new(self, site: Site, doubt: Floats) -> tuple[Floats, str]:
        nothing = np.full((3, len(doubt)), np.nan)
        if self.new is None:
            return nothing, f"A model from under {LEAST_SITES} sites cannot answer for a new one. {MEASURE}"
        if site.theta_unit != VOLUMETRIC:
            return nothing, f"A new site needs volumetric water content, not {site.theta_unit}. {MEASURE}"
        return self.new.predict(site, self.coefficients, doubt)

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
        return {"new": headers[0], "known": dict(zip(self.known, headers[1:], strict=True))}, arrays

    @classmethod
    def restored(cls, header: Header, arrays: Arrays) -> Self:
        """The inverse of `stored`."""
        parts: list[dict[str, Any]] = [dict(part) for part in (header["new"], *header["known"].values())]
        for name in arrays.keys() - {"coefficients"}:
            number, key = name.split(".")
            parts[int(number)][key] = arrays[name]
        for part in filter(None, parts):
            part["sensor"] = Sensor(**part["sensor"])
        for part in parts[1:]:
            part["fingerprint"] = Fingerprint(**part["fingerprint"])
        known = {name: KnownSite(**part) for name, part in zip(header["known"], parts[1:], strict=True)}
        new = NewSites(**parts[0]) if parts[0] else None
        return cls(coefficients=arrays["coefficients"], known=known, new=new)


def require_inputs(site: Site) -> None:
    """Decline a site that lacks what the model works from."""
    for values, name in ((site.theta, "water content"), (site.precip_mm, "rain"), (site.pet_mm, "PET")):
        if np.isnan(values).all():
            raise SiteDeclined(
                Reason(
                    Doubt.NO_READINGS,
                    "The site has no {name}; the model needs water content, rain and PET.",
                    name=name,
                )
            )


def sensor_lives(site: Site) -> list[slice]:
    """The record between known replacements, since each probe has its own scale. Each has readings."""
    cuts = [
        0,
        *np.searchsorted(site.dates, np.sort(np.array(site.replaced, "datetime64[D]"))),
        len(site.dates),
    ]
    return [slice(*ends) for ends in pairwise(cuts) if np.isfinite(site.theta[slice(*ends)]).any()]
