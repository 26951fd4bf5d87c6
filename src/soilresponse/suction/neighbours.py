"""What the sensors of one station lend each other."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from soilresponse.physics.sensors import NEAR_FLOOR_KPA, at_tensiometers_end, proven_dielectric
from soilresponse.records import Floats, Site, to_records, to_sites, to_stations
from soilresponse.suction.band import NO_LIMIT_KPA, between
from soilresponse.suction.method import Fitted, Prediction

# Judgement, checked with `benchmarks/suction_world.py DATA profile`.
FARTHEST_CM = 30.0  # between a suction sensor and the probe that it borrows
PULL = 0.6  # a reading's weight at its own depth
PULL_CM = 60.0  # the distance over which that fades to 1/e


def with_lent_probes(sites: Sequence[Site], names: Collection[str] | None = None) -> list[Site]:
    """Each site without water content, or each of those `names`, gets that of its station's nearest probe."""
    lent = {}
    for station in to_stations(sites):
        probes = [site for site in station.sites if np.isfinite(site.theta).any()]
        for site in station.sites:
            near = [one for one in probes if abs(one.depth_cm - site.depth_cm) <= FARTHEST_CM]
            if near and site not in probes and (names is None or site.name in names):
                probe = min(near, key=lambda one: (abs(one.depth_cm - site.depth_cm), one.name))
                records = to_records([site, probe])
                records["theta"][0] = records["theta"].values[1]
                replaced = tuple(sorted({*site.replaced, *probe.replaced}))
                lent[site] = replace(to_sites(records)[0], probe_from=probe.name, replaced=replaced)
    return [lent.get(site, site) for site in sites]


def with_neighbours(sites: Sequence[Site], model: Fitted) -> list[Site]:
    """The sites, with a lent probe wherever the model learnt from one."""
    known = getattr(model, "known", {})
    return with_lent_probes(sites, {name for name, one in known.items() if getattr(one, "borrowed", False)})


def informed(site: Site, prediction: Prediction, others: Sequence[Site]) -> Prediction:
    """The prediction, pulled towards the same day's suction readings at other depths of its station.

    For each reading, the farthest first, with x = ln(suction + 1 kPa) and d the distance in depth:

        x = x + general · 0.6 exp(-d / 60 cm) (the reading's x - x)

    `general` is the share of the prediction that rests on laboratory curves. A reading at its sensor's limit
    is a bound. The lower edge follows a wetter reading but not a drier one, since a layer may stay wet under
    a dry one.
    """
    kpa, low, high = prediction.suction_kpa, prediction.low_kpa, prediction.high_kpa
    placed = [one for one in others if np.isfinite(one.depth_cm - site.depth_cm)]
    for other in sorted(placed, key=lambda one: (-abs(one.depth_cm - site.depth_cm), one.name)):
        read = _on_days(other, site)
        dielectric = proven_dielectric(read)
        read = np.where(~dielectric & at_tensiometers_end(read), np.maximum(read, kpa), read)
        read = np.where(dielectric & (read < NEAR_FLOOR_KPA), np.minimum(read, kpa), read).clip(0)
        pull = prediction.general * PULL * np.exp(-abs(other.depth_cm - site.depth_cm) / PULL_CM)
        moved = between(kpa, read, pull)
        low = np.minimum(low, low * moved / kpa)
        high = np.where(high >= NO_LIMIT_KPA, high, np.minimum(high * moved / kpa, NO_LIMIT_KPA))
        kpa = moved
    return replace(prediction, suction_kpa=kpa, low_kpa=low, high_kpa=high)


def _on_days(other: Site, site: Site) -> Floats:
    """The other's suction readings on the site's days."""
    _, ours, theirs = np.intersect1d(site.dates, other.dates, assume_unique=True, return_indices=True)
    read = np.full(len(site.dates), np.nan)
    read[ours] = other.suction_kpa[theirs]
    return read
