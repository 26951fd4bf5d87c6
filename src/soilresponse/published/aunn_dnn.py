"""The model of Aqel et al. (2024), Sections 2.3 and 3.3: one network for all sites, told each one's value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from soilresponse.errors import InputError
from soilresponse.published.autoencoder import KINDS, Autoencoder, type_boundaries
from soilresponse.published.dnn import SuctionNetwork, daily_inputs, lost_dry_range, training_days
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import Floats, Ints, Site
from soilresponse.suction.method import Arrays, Fingerprint, Header, Prediction, fit_each, without_band

# Judgement.
MOST_RUNS = 100
SHARED_DAYS = 365  # a common period must leave each site this many, or whole records are used
ENOUGH_SHARE = 0.5  # of the longest record in its type, for a site to represent that type

OUTSIDE = (
    "Its autoencoder value, {value:.2f}, lies outside the training sites' {low:.2f} to {high:.2f}, "
    "where the model does not hold. Fit it again with a site like this one."
)


class Paired(NamedTuple):
    """A site that can be learnt from."""

    site: Site
    value: float
    days: Ints


def _with_value(site: Site, value: float) -> Floats:
    return np.column_stack([daily_inputs(site), np.full(len(site.dates), value)])


def one_of_each_type(paired: Sequence[Paired]) -> list[Paired]:
    """The lowest of type 1, the highest of type 2, and the transitional site nearest to midway between."""
    values, days = np.array([one.value for one in paired]), np.array([len(one.days) for one in paired])
    kinds = np.searchsorted(type_boundaries(values), values)
    chosen = []
    for kind, aim in enumerate(np.linspace(values.min(), values.max(), len(KINDS))):
        fitting = (kinds == kind) & (days >= ENOUGH_SHARE * days[kinds == kind].max(initial=0))
        if fitting.any():
            chosen.append(paired[int(np.argmin(np.where(fitting, np.abs(values - aim), np.inf)))])
    return chosen


def _choose(paired: Mapping[str, Paired], wanted: str | Sequence[str]) -> list[Paired]:
    if len(paired) < 2:
        raise InputError("`aunn-dnn` needs two sites or more with suction readings. For one, use `dnn`.")
    if wanted in ("types", "all"):
        return one_of_each_type([*paired.values()]) if wanted == "types" else [*paired.values()]
    names = {wanted} if isinstance(wanted, str) else set(wanted)
    if len(names) < 2 or names - set(paired):
        raise InputError(
            f"Train on `types`, on `all`, or on two or more of these sites: {', '.join(paired)}."
        )
    return [paired[name] for name in sorted(names)]


def _common_period(chosen: Sequence[Paired]) -> list[Paired]:
    """The same years from each site, so that a wet year at one does not pass for a property of its soil."""
    dates = [one.site.dates[one.days] for one in chosen]
    start, end = max(own[0] for own in dates), min(own[-1] for own in dates)
    cut = [
        one._replace(days=one.days[(own >= start) & (own <= end)])
        for one, own in zip(chosen, dates, strict=True)
    ]
    return cut if min(len(one.days) for one in cut) >= SHARED_DAYS else list(chosen)


@dataclass(frozen=True, eq=False)
class AunnDnn:
    """The autoencoder, and several runs of the network whose mean is the answer."""

    autoencoder: Autoencoder
    network: SuctionNetwork
    trained_on: list[str]
    values: dict[str, float]  # of the sites in `known`, so that a short new export of one is enough
    known: dict[str, Fingerprint]
    notes: list[str] = field(default_factory=list)

    @classmethod
    def fit(
        cls,
        sites: Sequence[Site],
        *,
        seed: int = 0,
        log_target: bool = False,
        training_sites: str | Sequence[str] = "types",
        variational: bool = False,
        runs: int = 20,
        clean: bool = True,
    ) -> Self:
        """The autoencoder learns from all sites, and the network from `training_sites`.

        Those are "types" for one site of each type, "all", or names. `clean` applies Appendix A.
        """
        from soilresponse.published.training import draw_holdout

        if not 1 <= runs <= MOST_RUNS:
            raise InputError(f"The number of runs must be between 1 and {MOST_RUNS}, not {runs}.")
        autoencoder = Autoencoder.fit(sites, seed=seed, variational=variational)
        with_suction = [site for site in sites if np.isfinite(site.suction_kpa).any()]
        paired, known, notes = fit_each(
            with_suction or sites,
            lambda site: Paired(site, autoencoder.value(site), training_days(site, clean)),
        )
        chosen = _common_period(_choose(paired, training_sites))
        rng = np.random.default_rng(seed)
        network = SuctionNetwork.fit(
            np.concatenate([_with_value(site, value)[days] for site, value, days in chosen]),
            np.concatenate([site.suction_kpa[days] for site, _, days in chosen]),
            np.hstack([draw_holdout(len(one.days), runs, rng) for one in chosen]),
            log_target=log_target,
            rng=rng,
            weight=np.concatenate([np.full(len(one.days), 1 / len(one.days)) for one in chosen]),
        )
        listed = (f"{site.name} (value {value:.2f}, {len(days)} days)" for site, value, days in chosen)
        notes.append(f"The network learnt from {', '.join(listed)}.")
        notes += lost_dry_range((one.site for one in chosen), clean)
        values = {name: one.value for name, one in paired.items()}
        return cls(autoencoder, network, [one.site.name for one in chosen], values, known, notes)

    def value(self, site: Site) -> float:
        """The stored value of a known site, else that of the record given."""
        if site.name in self.known and self.known[site.name].matches(site):
            return self.values[site.name]
        return self.autoencoder.value(site)

    def predict(self, site: Site) -> Prediction:
        value, learnt = self.value(site), [self.values[name] for name in self.trained_on]
        outside = Reason(Doubt.UNLIKE_TRAINING, OUTSIDE, value=value, low=min(learnt), high=max(learnt))
        reasons = [outside] if self.autoencoder.outside(value, min(learnt), max(learnt)) else []
        runs_kpa = self.network.runs_kpa(_with_value(site, value))
        return without_band(runs_kpa.mean(axis=0), *reasons, runs_kpa=runs_kpa.astype(np.float32))

    def stored(self) -> tuple[Header, Arrays]:
        (autoencoder, encoding), (network, arrays) = self.autoencoder.stored(), self.network.stored("dnn_")
        sites = {"trained_on": self.trained_on, "values": self.values, "known": self.known}
        return {"autoencoder": autoencoder, "network": network} | sites, {**encoding, **arrays}

    @classmethod
    def restored(cls, header: Header, arrays: Arrays) -> Self:
        known, trained_on = Fingerprint.by_name(header["known"]), list(header["trained_on"])
        return cls(
            Autoencoder.restored(header["autoencoder"], arrays),
            SuctionNetwork.restored(header["network"], arrays, "dnn_"),
            trained_on,
            {name: float(header["values"][name]) for name in (*known, *trained_on)},
            known,
        )
