"""A lysimeter in six layers: Darcy flow, hysteretic retention, roots and snow.

It shares no code and no structure with the response model, so that it can put that model to the test.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from soilresponse.compiled import kernel
from soilresponse.records import Floats

# All constants and soils are judgement: plausible, and fitted to no record.
LAYERS_MM = np.array([50.0, 100.0, 100.0, 200.0, 250.0, 500.0])
CENTRES_CM = (np.cumsum(LAYERS_MM) - LAYERS_MM / 2) / 10  # 2.5, 10, 20, 35, 57.5 and 95
ROOTS = np.array([0.12, 0.24, 0.19, 0.23, 0.14, 0.08])  # each layer's share
MM_PER_KPA = 100.0
STEPS = 4  # a day
TABLE_ROWS = 1000  # of saturation; looking curves up is many times quicker than their powers
FULLEST = 0.97  # trapped air keeps saturation below 1; more rain runs down the large pores
STRESS_KPA, WILTING_KPA, AIR_DRY_KPA = 80.0, 1500.0, 20_000.0
SCANNING_WIDTH = 0.04  # m³/m³ of wetting or drying that take the soil from one branch to the other
MELT_MM = 3.0  # a day and degree


@dataclass(frozen=True, kw_only=True)
class Soil:
    """The van Genuchten-Mualem parameters of the drying branch."""

    theta_r: float
    theta_s: float
    alpha: float  # 1/kPa
    n: float
    conductivity_mm: float  # a day, saturated, without the large pores
    clay_pct: float
    wetting_ratio: float = 0.45  # suction on the wetting branch over that on the drying one

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        """Any texture from sand to clay."""
        fine = rng.uniform()
        return cls(
            theta_r=0.02 + 0.1 * fine * rng.uniform(0.5, 1.2),
            theta_s=0.37 + 0.12 * fine + rng.uniform(-0.04, 0.06),
            alpha=0.3 * np.exp(-1.2 * fine + 0.3 * rng.normal()),
            n=1.14 + 0.7 * np.exp(-3 * fine + 0.2 * rng.normal()),
            conductivity_mm=400 * np.exp(-2 * fine + 0.4 * rng.normal()),
            clay_pct=round(3 + 42 * fine**1.5),
            wetting_ratio=rng.uniform(0.3, 0.7),
        )

    def tables(self) -> Floats:
        """Rows of drying suction (kPa), conductivity (mm/d) and the two stress factors, by saturation."""
        saturation, m = np.linspace(1e-3, 1, TABLE_ROWS + 1), 1 - 1 / self.n
        suction = np.minimum((saturation ** (-1 / m) - 1) ** (1 / self.n) / self.alpha, 5 * AIR_DRY_KPA)
        mualem = np.sqrt(saturation) * (1 - (1 - saturation ** (1 / m)) ** m) ** 2
        level = np.log(np.maximum(suction, 1e-3))
        uptake = np.interp(level, np.log([STRESS_KPA, WILTING_KPA]), [1, 0])
        evaporation = np.interp(level, np.log([10, AIR_DRY_KPA]), [1, 0]) ** 2
        return np.array([suction, self.conductivity_mm * mualem, uptake, evaporation])


SOILS = {
    "sand": Soil(theta_r=0.03, theta_s=0.38, alpha=0.3, n=1.65, conductivity_mm=400, clay_pct=5),
    "loam": Soil(theta_r=0.05, theta_s=0.42, alpha=0.16, n=1.33, conductivity_mm=150, clay_pct=17),
    "silt": Soil(theta_r=0.06, theta_s=0.45, alpha=0.08, n=1.38, conductivity_mm=80, clay_pct=21),
    "clay": Soil(theta_r=0.1, theta_s=0.5, alpha=0.1, n=1.19, conductivity_mm=70, clay_pct=40),
}


def run_column(
    soil: Soil, rain_mm: Floats, pet_mm: Floats, tair_c: Floats, crop_coefficient: Floats, pores: Floats
) -> tuple[Floats, Floats, Floats]:
    """Water content and suction on (day, layer), and each day's evaporation plus drainage in mm.

    `crop_coefficient` is the crop's share of PET.
    `pores` scales the water that the soil holds at any suction.
    """
    forcing = np.array([rain_mm, pet_mm, tair_c, crop_coefficient, pores], dtype=float)
    state, lost = np.zeros((2, len(rain_mm), len(LAYERS_MM))), np.zeros(len(rain_mm))
    shape = (float(soil.theta_r), float(soil.theta_s), float(soil.wetting_ratio))
    _flow(forcing, soil.tables(), *shape, np.zeros((6, len(LAYERS_MM))), state, lost)
    return state[0], state[1], lost


@kernel
def _flow(
    forcing: Floats,
    tables: Floats,
    theta_r: float,
    theta_s: float,
    wetting_ratio: float,
    work: Floats,
    state: Floats,
    lost: Floats,
) -> None:
    theta, suction, conductivity, stiffness = work[0], work[1], work[2], work[3]
    drying, earlier = work[4], work[5]  # from 0 on the wetting branch to 1; theta a step ago
    layers, snow, dt = len(LAYERS_MM), 0.0, 1 / STEPS
    for i in range(layers):
        theta[i] = theta_r + 0.7 * (theta_s - theta_r)
    for day in range(forcing.shape[1]):
        water, pet, tair = forcing[0, day], forcing[1, day], forcing[2, day]
        crop_coefficient, pores = forcing[3, day], forcing[4, day]
        driest, room = theta_r * pores, (theta_s - theta_r) * pores
        frozen = water if tair < 0 else -min(snow, MELT_MM * tair)
        snow, water = snow + frozen, water - frozen
        demand = 0.0 if snow > 0 else pet * dt
        for _ in range(STEPS):
            inflow = water * dt
            for i in range(layers):
                theta[i] += inflow / LAYERS_MM[i]
                inflow = max(theta[i] - driest - FULLEST * room, 0.0) * LAYERS_MM[i]
                theta[i] -= inflow / LAYERS_MM[i]
                place = max(theta[i] - driest, 0.0) / room * TABLE_ROWS
                row = int(place)
                slope = tables[0, row + 1] - tables[0, row]
                drying[i] = min(max(drying[i] + (earlier[i] - theta[i]) / SCANNING_WIDTH, 0.0), 1.0)
                earlier[i], main = theta[i], tables[0, row] + slope * (place - row)
                suction[i] = main * (wetting_ratio + (1 - wetting_ratio) * drying[i])
                steepest = main * (1 - wetting_ratio) / SCANNING_WIDTH - slope * TABLE_ROWS / room
                stiffness[i] = steepest * MM_PER_KPA / LAYERS_MM[i]
                conductivity[i] = tables[1, row]
                taken = demand * crop_coefficient * ROOTS[i] * tables[2, row]
                if i == 0:
                    taken += demand * max(1 - crop_coefficient, 0.0) * tables[3, row]
                taken = min(taken, 0.5 * max(theta[i] - driest, 0.0) * LAYERS_MM[i])
                theta[i] -= taken / LAYERS_MM[i]
                lost[day] += taken
            lost[day] += inflow
            for i in range(layers):
                flux = conductivity[i] * dt  # the lowest layer drains freely
                giver = i
                if i + 1 < layers:  # implicit in the two suctions, so that long steps stay stable
                    distance = (LAYERS_MM[i] + LAYERS_MM[i + 1]) / 2
                    mean = np.sqrt(conductivity[i] * conductivity[i + 1]) * 0.9 + 0.1 * conductivity[i]
                    gradient = 1 + (suction[i + 1] - suction[i]) * MM_PER_KPA / distance
                    flux = (
                        gradient * mean * dt / (1 + mean * dt * (stiffness[i] + stiffness[i + 1]) / distance)
                    )
                    giver = i if flux > 0 else i + 1
                flux /= 1 + 8 * abs(flux) / (max(theta[giver] - driest, 1e-6) * LAYERS_MM[giver])
                theta[i] -= flux / LAYERS_MM[i]
                if i + 1 < layers:
                    theta[i + 1] += flux / LAYERS_MM[i + 1]
                else:
                    lost[day] += flux
        for i in range(layers):
            state[0, day, i], state[1, day, i] = theta[i], suction[i]
