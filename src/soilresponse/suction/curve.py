"""What people use today: one van Genuchten curve for each site, read backwards."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Self

import numpy as np

from soilresponse.physics.curves import VanGenuchten, fit_van_genuchten
from soilresponse.records import Site
from soilresponse.suction.method import (
    Arrays,
    Fingerprint,
    Header,
    Prediction,
    fit_each,
    require_known,
    restored_fingerprints,
    stored_fingerprints,
    without_band,
)


@dataclass(frozen=True, eq=False)
class Curves:
    """A curve for each site that had both readings. It declines every other site."""

    curves: dict[str, tuple[VanGenuchten, float]]  # with the largest suction seen, in kPa
    known: dict[str, Fingerprint]
    notes: list[str] = field(default_factory=list)

    @classmethod
    def fit(cls, sites: Sequence[Site], *, seed: int = 0) -> Self:
        """Nothing here is random, so the seed changes nothing."""

        def fit_site(site: Site) -> tuple[VanGenuchten, float]:
            return fit_van_genuchten(site.theta, site.suction_kpa), float(np.nanmax(site.suction_kpa))

        return cls(*fit_each(sites, fit_site))

    def predict(self, site: Site) -> Prediction:
        require_known(site, self.known, "curve")
        curve, most_kpa = self.curves[site.name]
        return without_band(curve.suction(site.theta, most_kpa=most_kpa))

    def stored(self) -> tuple[Header, Arrays]:
        curves = {name: [asdict(curve), most_kpa] for name, (curve, most_kpa) in self.curves.items()}
        return {"curves": curves, "known": stored_fingerprints(self.known)}, {}

    @classmethod
    def restored(cls, header: Header, arrays: Arrays) -> Self:
        known, curves = restored_fingerprints(header["known"]), header["curves"]
        return cls({name: (VanGenuchten(**curves[name][0]), float(curves[name][1])) for name in known}, known)
