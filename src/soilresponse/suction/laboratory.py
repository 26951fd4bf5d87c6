"""What laboratories know about retention curves, as a thousand simulated soils with a probe in each.

For each texture class, a multivariate normal distribution is fitted to measured samples: sand, clay, bulk
density, and the square root of the water lost from each suction of LEVELS to the next. The soils are drawn
from these, so every curve falls, and none is a measured one. A probe reads gain·θ + offset.

Most of the bundled model's samples are from Gupta et al. (2022), doi:10.1038/s41597-022-01481-5.
docs/model-card.md credits them all.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from soilresponse.physics.curves import VanGenuchten
from soilresponse.records import Floats, Ints, Site
from soilresponse.variables import OVEN_DRY_KPA

# Conventions on which stored curves depend.
LEVELS = np.array([-0.5, 0, 0.5, 1, 1.5, 2, 2.5, 3.18])  # log10 kPa; the last is the wilting point
OVEN_DRY = np.log10(OVEN_DRY_KPA)  # from there θ falls to zero at this level
DRIEST = 4.3  # no living soil at a probe's depth gets much drier
MOST_THETA, STEPS = 0.8, 63  # curves are tabulated at even steps of the square root of θ

# Judgement.
SOILS = 1000
GAIN, OFFSET = 0.15, 0.02  # standard deviations of a probe's log gain, and of its offset in m³/m³
STONY, FINE_EARTH = 0.15, (0.35, 0.85)  # the share of soils with many stones, and what those leave
SPREAD = {"sand_pct": 8.0, "clay_pct": 5.0, "bulk_density": 0.3}  # by which like soils differ
CLASS_CENTRES = {  # sand and clay in the middle of each USDA class, %
    "sand": (92, 3),
    "loamy sand": (82, 6),
    "sandy loam": (65, 10),
    "loam": (42, 18),
    "silt loam": (21, 14),
    "silt": (7, 6),
    "sandy clay loam": (60, 27),
    "clay loam": (32, 33),
    "silty clay loam": (10, 33),
    "sandy clay": (52, 42),
    "silty clay": (7, 47),
    "clay": (20, 58),
}


@dataclass(frozen=True, eq=False)
class Soils:
    """Each array has a row for each soil."""

    traits: Floats  # in the order of SPREAD
    reading: Floats  # what its probe reads at each of LEVELS and when oven-dry, m³/m³

    @classmethod
    def like(cls, samples: pd.DataFrame) -> Self:
        """From van Genuchten fits: theta_r, theta_s, alpha_per_kpa, n, texture_class, source, and the traits.

        A source counts by the square root of its size, and rare classes are drawn a little more often.
        """
        rng, fits = np.random.default_rng(0), samples[["theta_r", "theta_s", "alpha_per_kpa", "n"]].to_numpy()
        theta = np.array([VanGenuchten(*fit).theta(10**LEVELS) for fit in fits])
        lost = np.sqrt(-np.diff(theta, append=0))
        table = np.column_stack([samples[list(SPREAD)], lost])
        weight = samples.groupby("source")["source"].transform("size").to_numpy() ** -0.5
        classes = samples.groupby("texture_class").indices.values()
        shares = np.array([weight[rows].sum() ** 0.7 for rows in classes])
        drawn = []
        for rows, count in zip(classes, np.rint(SOILS * shares / shares.sum()).astype(int), strict=True):
            mean = np.average(table[rows], axis=0, weights=weight[rows])
            root = np.linalg.cholesky(np.cov(table[rows].T, aweights=weight[rows]))
            drawn.append(mean + rng.standard_normal((count, len(mean))) @ root.T)
        traits, lost = np.split(np.vstack(drawn), [len(SPREAD)], axis=1)
        theta = np.cumsum(np.pad(lost**2 + 1e-4, ((0, 0), (0, 1)))[:, ::-1], axis=1)[:, ::-1]
        each = (len(theta), 1)
        gain = rng.lognormal(0, GAIN, each) * np.where(
            rng.random(each) < STONY, rng.uniform(*FINE_EARTH, each), 1
        )
        return cls(traits.astype(np.float32), (gain * theta + rng.normal(0, OFFSET, each)).astype(np.float32))

    @cached_property
    def table(self) -> Floats:
        """log10 suction on (step of θ, soil)."""
        theta, levels = MOST_THETA * np.linspace(0, 1, STEPS + 1) ** 2, np.append(LEVELS, OVEN_DRY)
        rows = [np.interp(theta, reading[::-1], levels[::-1]) for reading in self.reading]
        return np.ascontiguousarray(np.transpose(rows).clip(max=DRIEST), np.float32)

    def at(self, theta: Floats) -> Floats:
        """log10 suction on (reading, soil)."""
        step, rest = between_steps(theta)
        return self.table[step] + rest[:, None] * (self.table[step + 1] - self.table[step])

    def log_likeness(self, site: Site) -> Floats:
        """The logarithm of each soil's prior weight, from what is known of the site's texture and density.

            weight = (1 + Δ² / 4)^-2.5,    Δ² = Σ ((the soil's trait - the site's) / spread)²

        The spreads are 8 % sand, 5 % clay and 0.3 g/cm³. Unknown traits are left out, and a USDA class stands
        for its centre. The tails are Student's, so that the record can overrule a wrong texture.
        """
        known = np.array([getattr(site, name) for name in SPREAD])
        known[1] = known[1] if np.isfinite(known[1]) else 100 - site.sand_pct - site.silt_pct
        known[0] = known[0] if np.isfinite(known[0]) else 100 - known[1] - site.silt_pct
        known[:2] = np.where(np.isnan(known[:2]), CLASS_CENTRES.get(site.texture, np.nan), known[:2])
        apart = np.nansum(((self.traits - known) / list(SPREAD.values())) ** 2, axis=1)
        return (-2.5 * np.log1p(apart / 4)).astype(np.float32)


def between_steps(theta: Floats) -> tuple[Ints, Floats]:
    """The row of a table below each water content, and the share of the way to the next."""
    position = (STEPS * np.sqrt(theta.clip(0) / MOST_THETA)).clip(max=STEPS - 1e-3)
    return position.astype(int), (position % 1).astype(np.float32)
