"""What every suction method offers, how it recognises its sites, and the simplest: a curve for each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from soilresponse.compiled import side_by_side
from soilresponse.errors import InputError, SiteDeclined
from soilresponse.inspection import flags
from soilresponse.physics.curves import VanGenuchten, fit_van_genuchten
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import Bools, Floats, Site

Header = Mapping[str, Any]  # what JSON can hold, and dataclasses of that
Arrays = Mapping[str, NDArray[Any]]  # numbers only


@dataclass(frozen=True, eq=False)
class Prediction:
    """Suction in kPa on each of a site's days, NaN where there is no answer."""

    suction_kpa: Floats
    low_kpa: Floats  # the 90 % band; all NaN for a method without one
    high_kpa: Floats
    reasons: tuple[Reason, ...] = ()  # what the user should know about this site
    runs_kpa: Floats | None = None  # (run, day), where the answer is the mean of several runs
    general: Floats | float = 0.0  # the share of each day's answer that no suction reading stands behind


class Fitted(Protocol):
    """A fitted method. `io.model_file.METHODS` names the function that fits each."""

    def predict(self, site: Site) -> Prediction:
        """Raises SiteDeclined for a site that it cannot answer for."""

    def stored(self) -> tuple[Header, Arrays]:
        """Everything that a model file must hold."""

    @classmethod
    def restored(cls, header: Header, arrays: Arrays) -> Self:
        """The inverse of `stored`."""


# Recognising a site. Judgement.
MARKS = 60  # readings kept of each site: enough to recognise it, too few to give its record away
SAME_THETA = 0.005  # m³/m³; readings exported again may be rounded differently
RANGE_MARGIN = 0.05  # m³/m³ by which later readings may leave the range seen so far
SAME_PLACE = {"depth_cm": 1.0, "lat": 0.05, "lon": 0.05}  # cm and degrees by which each may differ


@dataclass(frozen=True)
class Fingerprint:
    """A few of a site's water content readings, their range, and its place."""

    days: list[int]  # since 1970
    theta: list[float]
    lowest: float
    highest: float
    place: dict[str, float]  # those of SAME_PLACE that are known

    @classmethod
    def of(cls, site: Site) -> Self:
        read = np.flatnonzero(np.isfinite(site.theta))
        marks = read[np.unique(np.linspace(0, len(read) - 1, MARKS).astype(int))]
        return cls(
            site.dates[marks].astype(np.int64).tolist(),
            site.theta[marks].round(4).tolist(),
            float(site.theta[read].min()),
            float(site.theta[read].max()),
            {name: float(getattr(site, name)) for name in SAME_PLACE if np.isfinite(getattr(site, name))},
        )

    @classmethod
    def by_name(cls, header: Header) -> dict[str, Self]:
        """The fingerprints of a model file."""
        return {name: cls(**fields) for name, fields in header.items()}

    def matches_by_day(self, site: Site) -> Bools:
        """Whether the record up to each day is this site's. A later day never changes the answer.

        Most readings on shared days must agree; before any shared day, most must lie in the range seen.
        """
        if any(abs(getattr(site, name) - value) > SAME_PLACE[name] for name, value in self.place.items()):
            return np.zeros(len(site.dates), bool)
        difference = np.full(len(site.dates), np.nan)
        _, ours, theirs = np.intersect1d(self.days, site.dates.astype(np.int64), return_indices=True)
        difference[theirs] = np.abs(np.array(self.theta)[ours] - site.theta[theirs])
        shared, agreeing = np.cumsum(np.isfinite(difference)), np.cumsum(difference <= SAME_THETA)
        beyond = (site.theta < self.lowest - RANGE_MARGIN) | (site.theta > self.highest + RANGE_MARGIN)
        in_range = 2 * np.cumsum(beyond) <= np.cumsum(np.isfinite(site.theta))
        return np.where(shared > 0, 2 * agreeing > shared, in_range)

    def proven_by_day(self, site: Site) -> Bools:
        """Whether a match rests on more than the range: on a shared day so far, or on the position."""
        placed = all(name in self.place and np.isfinite(getattr(site, name)) for name in ("lat", "lon"))
        shared = np.isin(site.dates.astype(np.int64), self.days) & np.isfinite(site.theta)
        return placed | (np.cumsum(shared) > 0)

    def matches(self, site: Site) -> bool:
        """Whether the whole record is this site's."""
        return bool(self.matches_by_day(site)[-1:].all())


def fit_each[Part](
    sites: Sequence[Site], fit: Callable[[Site], Part]
) -> tuple[dict[str, Part], dict[str, Fingerprint], list[str]]:
    """`fit` for each site that allows it, those sites' fingerprints, and why the others were left out."""

    def attempt(site: Site) -> Part | SiteDeclined:
        try:
            return fit(site)
        except SiteDeclined as reason:
            return reason

    parts, known = {}, {}
    left_out: dict[str, list[str]] = {}
    ordered = sorted(sites, key=lambda site: site.name)
    for site, part in zip(ordered, side_by_side(attempt, ordered), strict=True):
        if isinstance(part, SiteDeclined):
            left_out.setdefault(str(part), []).append(site.name)
        else:
            parts[site.name], known[site.name] = part, Fingerprint.of(site)
    notes = [f"Left out: {', '.join(names)}. {reason}" for reason, names in left_out.items()]
    if not parts:
        raise InputError(" ".join(["No site can be learnt from.", *notes[:3]]))
    return parts, known, notes


def require_known(site: Site, known: Mapping[str, Fingerprint], method: str) -> None:
    """Decline a site that the model was not fitted to."""
    if site.name not in known:
        text = "The model never saw this site."
    elif not known[site.name].matches(site):
        text = "The model's site of this name had other readings or another place."
    else:
        return
    way_out = " `{method}` holds only for the sites it was fitted to; use the default method or `aunn-dnn`."
    raise SiteDeclined(Reason(Doubt.UNKNOWN_SITE, text + way_out, method=method))


def without_band(suction_kpa: Floats, *reasons: Reason, runs_kpa: Floats | None = None) -> Prediction:
    """A point prediction. Declines a site where no day has one."""
    if np.isnan(suction_kpa).all():
        text = "No day has the water content and weather that this method needs."
        raise SiteDeclined(Reason(Doubt.NO_READINGS, text))
    no_edge = np.broadcast_to(np.nan, len(suction_kpa))
    return Prediction(suction_kpa, no_edge, no_edge, reasons, runs_kpa)


@dataclass(frozen=True, eq=False)
class Curves:
    """A van Genuchten curve, read backwards, for each site that had both readings. It declines others."""

    curves: dict[str, tuple[VanGenuchten, float]]  # with the largest suction seen, in kPa
    known: dict[str, Fingerprint]
    notes: list[str] = field(default_factory=list)

    @classmethod
    def fit(cls, sites: Sequence[Site], *, seed: int = 0, clean: bool = True) -> Self:
        """`clean` leaves out the readings that fail the checks. Nothing here is random."""

        def fit_site(site: Site) -> tuple[VanGenuchten, float]:
            return fit_van_genuchten(site.theta, site.suction_kpa), float(np.nanmax(site.suction_kpa))

        return cls(*fit_each([flags.clean(site) if clean else site for site in sites], fit_site))

    def predict(self, site: Site) -> Prediction:
        require_known(site, self.known, "curve")
        curve, most_kpa = self.curves[site.name]
        return without_band(curve.suction(site.theta, most_kpa=most_kpa))

    def stored(self) -> tuple[Header, Arrays]:
        return {"curves": self.curves, "known": self.known}, {}

    @classmethod
    def restored(cls, header: Header, arrays: Arrays) -> Self:
        curves = {name: (VanGenuchten(**fit), float(most)) for name, (fit, most) in header["curves"].items()}
        return cls(curves, Fingerprint.by_name(header["known"]))
