"""Fitting the default model, and calibrating its bands on withheld years and withheld sites."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from soilresponse.compiled import side_by_side
from soilresponse.errors import InputError, SiteDeclined
from soilresponse.physics.sensors import NEAR_FLOOR_KPA, PROOF_READINGS
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import VOLUMETRIC, YEAR_DAYS, Bools, Floats, Ints, Site, grouped
from soilresponse.suction import band, default, domain
from soilresponse.suction.any_soil import AnySoil, anchors_of
from soilresponse.suction.default import Default, require_inputs, sensor_lives
from soilresponse.suction.features import features
from soilresponse.suction.known_site import KnownSite
from soilresponse.suction.method import Fingerprint
from soilresponse.suction.new_sites import YOUNG_DAYS, NewSites
from soilresponse.suction.regression import Sample, SensorRange, regress

# Judgement, checked with benchmarks/suction_accuracy.py. Coefficients and bands are fitted by `suction fit`.
LEAST_READINGS, MANY_READINGS = 10, 150  # days: to learn from a site, and to calibrate its band
INDEPENDENT_DAYS = 7.0  # readings this far apart count as one each; daily ones share that weight
SHARED_RIDGE, ADAPTED_RIDGE, OWN_RIDGE = 0.25, 4.0, 0.2  # in independent readings
STARTED_RIDGE = 5.0  # towards the model that a fit goes on from
OWN_LARGE_ERROR = 0.1  # share of the sensor's range; at a single site, one odd month would weigh too much
OWN_SHARES = np.array([0.5, 0.75, 1.0])  # of a site's own curve, tried on the withheld years
HALF_SHARE_READINGS = 10.0  # with this many independent readings, the curve gets half that share
RECENT_DAYS = 450.0  # soils and sensors drift, so older readings count less at their own site
YEAR_FOLDS, SITE_FOLDS = 5, 10
RESTART_DAYS = 140  # records cut afresh this often start in every season
NEW_LOW_TAIL, KNOWN_LOW_TAIL = 0.08, 0.065  # shares below the band; a known site drifts from its past
LEAST_HELD = 0.8  # a 90 % band holds this share of twenty readings 24 times in 25
MACHINE_LIMITS_KPA = (10, 15, 20, 25, 30)  # at which a borrowed band must not clear wetter readings
MOST_ROWS = 60_000  # the shared regression and the bands learn nothing from more
MOST_OWN_ROWS, MOST_SITES = 2500, 50  # nor does a site's own curve, or the model for new sites


@dataclass(frozen=True, eq=False)
class _Paired:
    """A site's days with both water content and suction. Single precision halves their memory."""

    site: Site
    days: Ints
    sensor: SensorRange
    moments: Floats
    theta_range: Floats
    shared: Sample
    own: Sample
    fold: Ints

    @property
    def trust(self) -> float:
        """How far its readings can carry a curve of its own, from 0 to 1."""
        return float(self.own.weight.sum() / (self.own.weight.sum() + HALF_SHARE_READINGS))

    @property
    def seen_wet(self) -> bool:
        """Whether its readings show at what water content the soil is wet."""
        return bool(np.sum(self.shared.kpa < NEAR_FLOOR_KPA) >= PROOF_READINGS)

    @property
    def kind(self) -> tuple[bool, ...]:
        """Sites share a band if they agree in the kind of sensor, and in having many readings."""
        return self.sensor == SensorRange(), self.sensor.blind_when_wet, len(self.days) >= MANY_READINGS


def learn(sites: Sequence[Site], *, any_soil: AnySoil, start: Default | None = None) -> Default:
    """The model for these checked sites and for new ones, alone or going on from the model `start`.

    `regress` fits one regression to all sites, and for each site an adapted one and a curve of its own. With
    n independent readings, one a week at most, that curve's share is

        own_share = a n / (n + 10),    with a = 0.5, 0.75 or 1, whichever predicts withheld years best.

    A site needs 10 days with both readings and weather. Answering for new sites from the regression needs
    three sites. Nothing in it is random. Raises InputError if no site is usable.
    """
    paired, notes = [], []
    for site in sorted(sites, key=lambda site: site.name):
        try:
            paired.append(_pair(site))
        except SiteDeclined as declined:
            notes.append(f"{site.name} is left out. {declined}")
    notes += [
        f"{one.site.name} has hardly a reading in wet soil, so only its driest days can be cleared."
        for one in paired
        if not one.seen_wet
    ]
    if not paired:
        raise InputError(
            " ".join(["No site has the water content, suction and weather to learn from.", *notes[:1]])
        )
    new = start.new if start else None
    volumetric = [one for one in paired if one.site.theta_unit == VOLUMETRIC and not one.site.probe_from]
    with threadpool_limits(1, "blas"):  # the matrices are too small to gain from threads
        if len(volumetric) >= default.LEAST_SITES:
            coefficients, new = _for_new_sites(volumetric[_thinning(len(volumetric), MOST_SITES)], start)
        elif start:
            coefficients = start.coefficients  # too few sites to calibrate a change for new ones
        else:
            coefficients = _shared([one.shared for one in paired], start)
            notes.append(
                f"With under {default.LEAST_SITES} sites, the model learns nothing about other sites."
            )
        known = _for_known_sites(paired, start, new)
    return Default(coefficients=coefficients, known=known, new=new, any_soil=any_soil, notes=notes)


def _pair(site: Site) -> _Paired:
    require_inputs(site)
    complete = np.isfinite(site.theta + site.suction_kpa + site.precip_mm + site.pet_mm)
    usable = [life for life in sensor_lives(site) if complete[life].sum() >= LEAST_READINGS]
    if not usable:
        text = "It has fewer than {days} sound days with suction from one sensor."
        raise SiteDeclined(Reason(Doubt.FEW_READINGS, text, days=LEAST_READINGS))
    site, days = site.cut(usable[-1]), np.flatnonzero(complete[usable[-1]])
    days = days[_thinning(len(days), MOST_OWN_ROWS)]
    kpa, theta_range = site.suction_kpa[days].clip(0), np.nanquantile(site.theta, [0.01, 0.99])
    if np.ptp(theta_range) == 0 or np.ptp(kpa) == 0:
        raise SiteDeclined(Reason(Doubt.CONSTANT, "Its water content or suction never changes."))
    sensor, moments = SensorRange.of(kpa), features(site).moments
    seen = features(site, moments)
    weight = (np.gradient(days) / INDEPENDENT_DAYS).clip(max=1)
    floor, ceiling = (np.full(len(days), limit) for limit in (sensor.floor_kpa, sensor.ceiling_kpa))
    shared = Sample(seen.shared()[days].astype(np.float32), kpa, weight, floor, ceiling, seen.drying[days])
    if np.ptp(days) >= 2 * YEAR_DAYS:
        fold = site.dates[days].astype("datetime64[Y]").astype(int) % YEAR_FOLDS
    else:
        fold = np.arange(len(days)) * YEAR_FOLDS // len(days)
    recent = weight * np.exp((days - days[-1]) / RECENT_DAYS)
    recent *= weight.sum() / recent.sum()
    own = shared._replace(inputs=seen.own(site.theta, *theta_range)[days].astype(np.float32), weight=recent)
    return _Paired(site, days, sensor, moments, theta_range, shared, own, fold)


def _thinning(count: int, most: int = MOST_ROWS) -> slice:
    return slice(None, None, max(-(-count // most), 1))


def _shared(samples: Sequence[Sample], start: Default | None) -> Floats:
    kept = _thinning(sum(len(sample.kpa) for sample in samples))
    rows = Sample(*map(np.concatenate, zip(*(sample.where(kept) for sample in samples), strict=True)))
    return regress(rows, STARTED_RIDGE, start.coefficients) if start else regress(rows, SHARED_RIDGE)


def _for_known_sites(
    paired: Sequence[_Paired], start: Default | None, new: NewSites | None
) -> dict[str, KnownSite]:
    without = [_shared([one.shared.where(one.fold != k) for one in paired], start) for k in range(YEAR_FOLDS)]
    withheld = side_by_side(lambda one: _withheld(one, without), paired)

    def blended(share: float) -> list[Floats]:
        return [a + share * one.trust * (b - a) for one, (a, b) in zip(paired, withheld, strict=True)]

    def loss(share: float) -> float:
        return sum(one.shared.loss(kpa) for one, kpa in zip(paired, blended(share), strict=True))

    share = min(OWN_SHARES, key=loss)
    predicted, bands = blended(share), {}
    for kind, alike in grouped(zip(paired, predicted, strict=True), lambda pair: pair[0].kind).items():
        bands[kind] = _calibrated([(kpa, o.shared) for o, kpa in alike], KNOWN_LOW_TAIL, alike[-1][0].sensor)
    shared, known = _shared([one.shared for one in paired], start), {}
    fits = side_by_side(lambda one: _adapt(one, slice(None), shared), paired)
    for one, kpa, (adapted, own) in zip(paired, predicted, fits, strict=True):
        theta = one.site.theta[one.days]
        known[one.site.name] = KnownSite(
            fingerprint=Fingerprint.of(one.site),
            sensor=one.sensor,
            moments=one.moments,
            theta_range=one.theta_range,
            paired_range=np.array([theta.min(), theta.max() if one.seen_wet else np.median(theta)]),
            last_reading=str(one.site.dates[one.days[-1]]),
            adapted=adapted,
            own=own,
            own_share=float(share * one.trust),
            band=new.band if new and _may_borrow(one, kpa, new) else bands[one.kind],
            anchors=anchors_of(theta, one.shared.kpa, one.sensor),
            first_reading=str(one.site.dates[one.days[0]]),
            few_readings=len(one.days) < MANY_READINGS,
            borrowed=bool(one.site.probe_from),
        )
    return known


def _withheld(one: _Paired, without: Sequence[Floats]) -> Floats:
    """Each fold's suction from the other folds, by the adapted regression and by the own curve."""
    scores = np.empty((2, len(one.days)))
    for fold in np.unique(one.fold):
        out = one.fold == fold
        adapted, own = _adapt(one, ~out, without[fold])
        scores[:, out] = one.shared.inputs[out] @ adapted, one.own.inputs[out] @ own
    return one.sensor.reading(scores)


def _may_borrow(one: _Paired, withheld: Floats, new: NewSites) -> bool:
    """A few readings cannot calibrate a band, but they can confirm the one for sites without any."""
    if len(one.days) >= MANY_READINGS or one.sensor != new.sensor or not one.seen_wet:
        return False
    kpa, (low, high) = one.shared.kpa, band.edges(new.band, withheld, one.shared.drying, one.sensor, 0.0, 0.0)
    harmless = low < band.VERY_MOIST_KPA  # a reading below such an edge is wet, as the edge says
    if np.mean((harmless | (low <= kpa)) & (kpa <= high)) < LEAST_HELD:
        return False
    if any(np.sum((low >= limit) & (kpa < limit)) > 1 for limit in MACHINE_LIMITS_KPA):  # one may be chance
        return False
    return any(d[:, -1].max() <= 1 for d in domain.distances(one.site, features(one.site), new.profiles))


def _adapt(one: _Paired, rows: Bools | slice, shared: Floats) -> tuple[Floats, Floats]:
    recent = one.shared._replace(weight=one.own.weight)
    adapted = regress(recent.where(rows), ADAPTED_RIDGE, shared, OWN_LARGE_ERROR)
    return adapted, regress(one.own.where(rows), OWN_RIDGE, large=OWN_LARGE_ERROR)


def _for_new_sites(paired: Sequence[_Paired], start: Default | None) -> tuple[Floats, NewSites]:
    """Each site is taken as new: scaled by its record so far, and predicted by a fit to other sites."""
    seen = [features(one.site) for one in paired]
    samples = [one.shared._replace(inputs=s.shared()[one.days]) for one, s in zip(paired, seen, strict=True)]
    sensor = SensorRange(
        max(one.sensor.floor_kpa for one in paired),
        float(np.median([one.sensor.ceiling_kpa for one in paired])),
    )
    young, grown = [], []
    for fold in range(min(SITE_FOLDS, len(paired))):
        others = _shared([sample for i, sample in enumerate(samples) if i % SITE_FOLDS != fold], start)
        for one, sample in zip(paired[fold::SITE_FOLDS], samples[fold::SITE_FOLDS], strict=True):
            old = sample.where(np.isfinite(one.site.theta).cumsum()[one.days] > YOUNG_DAYS)
            grown.append((sensor.reading(old.inputs @ others), old))
            young += [(sensor.reading(part.inputs @ others), part) for part in _restarted(one)]
    profiles = [domain.profile(one.site, s) for one, s in zip(paired, seen, strict=True)]
    new = NewSites(
        sensor=sensor,
        young_band=_calibrated(young, NEW_LOW_TAIL, sensor),
        band=_calibrated(grown, NEW_LOW_TAIL, sensor),
        profiles=np.array(profiles),
    )
    return _shared(samples, start), new


def _restarted(one: _Paired) -> list[Sample]:
    """The first months of the site's record, had it begun on other days."""
    parts = []
    for first in range(one.days[0], one.days[-1] + 1, RESTART_DAYS):
        rows = (one.days >= first + default.FIRST_STRETCH_DAYS) & (one.days < first + YOUNG_DAYS)
        if rows.any():
            inputs = features(one.site.cut(slice(first, first + YOUNG_DAYS))).shared()
            parts.append(one.shared.where(rows)._replace(inputs=inputs[one.days[rows] - first]))
    return parts


def _calibrated(withheld: Sequence[tuple[Floats, Sample]], low_tail: float, sensor: SensorRange) -> Floats:
    kept = _thinning(sum(len(predicted) for predicted, _ in withheld))
    rows = [
        np.array([predicted, sample.kpa, sample.weight, sample.drying])[:, kept]
        for predicted, sample in withheld
    ]
    predicted, observed, weight, drying = np.hstack([np.empty((4, 0)), *rows])
    return band.calibrate(predicted, observed, weight, drying > 0, low_tail, sensor)
