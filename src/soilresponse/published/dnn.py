"""The deep network of Aqel et al. (2024), for each site (Section 2.2 and Appendix B) and for all at once.

The network for all sites is also told each one's autoencoder value (Sections 2.3 and 3.3). The paper is
doi:10.5194/gmd-17-6949-2024, and docs/published-methods.md lists where we depart from it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from soilresponse.errors import InputError, SiteDeclined
from soilresponse.published import appendix_a
from soilresponse.published.autoencoder import KINDS, Autoencoder, type_boundaries
from soilresponse.published.network import Architecture, Ensemble
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import Bools, Dates, Floats, Ints, Site
from soilresponse.suction.method import (
    Arrays,
    Fingerprint,
    Header,
    Prediction,
    fit_each,
    require_known,
    without_band,
)
lazy from soilresponse.published.training import draw_holdout, train

# Literature: Aqel et al. (2024).
LAYOUT = Architecture((32, 32, 16, 8), normalise_after=2)  # the paper gives the depth, not the widths
WEEK = 7  # days of the paper's weekly inputs

# Judgement.
LEAST_DAYS = 100  # with fewer, the holdout is too small to stop the training
DRY_KPA = 100.0  # beyond any tensiometer
LEAST_KPA = appendix_a.SUCTION_RANGE_KPA[0]  # where the logarithm is cut off
MOST_RUNS = 100
SHARED_DAYS = 365  # a common period must leave each site this many, or whole records are used
ENOUGH_SHARE = 0.5  # of the longest record in its type, for a site to represent that type

OUTSIDE = (
    "Its autoencoder value, {value:.2f}, lies outside the training sites' {low:.2f} to {high:.2f}, "
    "where the model does not hold. Fit it again with a site like this one."
)


def daily_inputs(site: Site) -> Floats:
    """The seven inputs of Aqel et al. (2024), Section 2.2, on (day, input).

    They are rain and PET in mm, θ in m³/m³, its change 100 (θ(t) / θ(t - 7 days) - 1) in %, and the last
    seven days' rain, PET and their difference in mm. A week with a missing day has no total.
    """
    rain, pet = (np.convolve(np.append(np.full(WEEK, np.nan), daily), np.ones(WEEK), "valid")[1:]
                 for daily in (site.precip_mm, site.pet_mm))  # fmt: skip
    week_ago = np.append(np.full(WEEK, np.nan), site.theta)[:-WEEK]
    change_pct = 100 * (site.theta / np.where(week_ago > 0, week_ago, np.nan) - 1)
    return np.column_stack([site.precip_mm, site.pet_mm, site.theta, change_pct, rain, pet, rain - pet])


def training_days(site: Site, clean: bool) -> Ints:
    """The days with all inputs and a suction reading, after Appendix A if `clean`."""
    paired = np.isfinite(daily_inputs(site)).all(axis=1) & np.isfinite(site.suction_kpa)
    days = np.flatnonzero(paired & appendix_a.kept(site) if clean else paired)
    if len(days) < LEAST_DAYS:
        text = "It has {days} days with water content, suction, rain and PET, and {least} are needed."
        if removed := paired.sum() - len(days):
            text += " The cleaning of Appendix A removed {removed} more."
        raise SiteDeclined(
            Reason(Doubt.FEW_READINGS, text, days=len(days), least=LEAST_DAYS, removed=removed)
        )
    if np.ptp(site.suction_kpa[days]) == 0:
        raise SiteDeclined(Reason(Doubt.CONSTANT, "Its suction never varies."))
    return days


def lost_dry_range(sites: Iterable[Site], clean: bool) -> list[str]:
    """A note, if Appendix A took readings that no tensiometer gives and the network therefore never will."""
    names = [site.name for site in sites if clean and (site.suction_kpa > DRY_KPA).sum() >= WEEK]
    note = (
        f"Appendix A removed the readings over 85 kPa at {', '.join(names)}, so no answer goes beyond that. "
        "For dielectric sensors, fit with --no-check."
    )
    return [note] if names else []


@dataclass(frozen=True, eq=False)
class SuctionNetwork:
    """The paper's network, from inputs to kPa, for one or more runs."""

    network: Ensemble
    log_target: bool
    centre: float  # of the target, which is standardised for training
    scale: float
    most_kpa: float  # the largest suction seen; no answer goes beyond it

    @classmethod
    def fit(
        cls,
        inputs: Floats,
        suction_kpa: Floats,
        holdout: Bools,
        *,
        log_target: bool,
        rng: np.random.Generator,
        weight: Floats | float = 1.0,
    ) -> Self:
        target = np.log10(suction_kpa.clip(LEAST_KPA)) if log_target else suction_kpa
        centre, scale = float(target.mean()), float(target.std()) or 1.0
        scaled = (target - centre) / scale
        run = train(
            inputs, scaled, LAYOUT, seed=rng, members=len(holdout), holdout=holdout, sample_weight=weight
        )
        return cls(run.network, log_target, centre, scale, max(float(suction_kpa.max()), LEAST_KPA))

    def runs_kpa(self, inputs: Floats) -> Floats:
        """Suction on (run, day)."""
        target = self.network.predict(inputs)[..., 0] * self.scale + self.centre
        if self.log_target:
            return 10 ** np.minimum(target, np.log10(self.most_kpa))
        return target.clip(0, self.most_kpa)

    def stored(self, prefix: str) -> tuple[dict[str, Any], dict[str, Floats]]:
        layout, arrays = self.network.stored(prefix)
        return vars(self) | {"network": layout}, arrays

    @classmethod
    def restored(cls, header: Header, arrays: Arrays, prefix: str) -> Self:
        numbers = (float(header[name]) for name in ("centre", "scale", "most_kpa"))
        return cls(Ensemble.restored(header["network"], arrays, prefix), bool(header["log_target"]), *numbers)


@dataclass(frozen=True, eq=False)
class SiteNetworks:
    """A network for each site that had enough readings. It declines every other site."""

    networks: dict[str, SuctionNetwork]
    known: dict[str, Fingerprint]
    notes: list[str] = field(default_factory=list)
    holdout: dict[str, Dates] = field(default_factory=dict)  # for the paper's Table 1; not stored

    @classmethod
    def fit(
        cls, sites: Sequence[Site], *, seed: int = 0, log_target: bool = False, clean: bool = True
    ) -> Self:
        """`clean` applies Appendix A to the training days."""
        held_dates = {}

        def fit_site(site: Site) -> SuctionNetwork:
            days, rng = training_days(site, clean), site.rng(seed)
            held = draw_holdout(len(days), 1, rng)
            held_dates[site.name] = site.dates[days[held[0]]]
            inputs, suction = daily_inputs(site)[days], site.suction_kpa[days]
            return SuctionNetwork.fit(inputs, suction, held, log_target=log_target, rng=rng)

        networks, known, notes = fit_each(sites, fit_site)
        return cls(networks, known, notes + lost_dry_range(sites, clean), held_dates)

    def predict(self, site: Site) -> Prediction:
        require_known(site, self.known, "dnn")
        return without_band(self.networks[site.name].runs_kpa(daily_inputs(site))[0])

    def stored(self) -> tuple[Header, Arrays]:
        headers = []
        arrays: dict[str, Floats] = {}
        for number, (name, network) in enumerate(self.networks.items()):
            header, own = network.stored(f"site{number}_")
            headers.append(header | {"site": name})
            arrays |= own
        return {"networks": headers, "known": self.known}, arrays

    @classmethod
    def restored(cls, header: Header, arrays: Arrays) -> Self:
        networks = {
            own["site"]: SuctionNetwork.restored(own, arrays, f"site{number}_")
            for number, own in enumerate(header["networks"])
        }
        known = Fingerprint.by_name(header["known"])
        return cls(networks, {name: known[name] for name in networks})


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
        start: AunnDnn | None = None,
    ) -> Self:
        """The autoencoder learns from all sites, and the network from `training_sites`.

        Those are "types" for one site of each type, "all", or names. `clean` applies Appendix A.
        `start` is a fit to the same water content with the same seed and kind of autoencoder, which is kept.
        """
        if not 1 <= runs <= MOST_RUNS:
            raise InputError(f"The number of runs must be between 1 and {MOST_RUNS}, not {runs}.")
        autoencoder = (
            start.autoencoder if start else Autoencoder.fit(sites, seed=seed, variational=variational)
        )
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
