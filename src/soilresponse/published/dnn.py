"""The deep network of Aqel et al. (2024), Section 2.2 and Appendix B: one for each site."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from soilresponse.errors import SiteDeclined
from soilresponse.published import appendix_a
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

# Literature: Aqel et al. (2024).
LAYOUT = Architecture((32, 32, 16, 8), normalise_after=2)  # the paper gives the depth, not the widths
WEEK = 7  # days of the paper's weekly inputs

# Judgement.
LEAST_DAYS = 100  # with fewer, the holdout is too small to stop the training
DRY_KPA = 100.0  # beyond any tensiometer
LEAST_KPA = appendix_a.SUCTION_RANGE_KPA[0]  # where the logarithm is cut off


def daily_inputs(site: Site) -> Floats:
    """The seven inputs on (day, input). A week with a missing day has no total."""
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
        from soilresponse.published.training import train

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
        from soilresponse.published.training import draw_holdout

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
