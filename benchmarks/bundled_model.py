"""Rebuild the bundled suction model, `src/soilresponse/suction/bundled.npz`.

python benchmarks/bundled_model.py DATA
"""

import sys
from pathlib import Path

import pandas as pd

import soilresponse as sr
from soilresponse.io.model_file import BUNDLED, fit_method, save_model
from soilresponse.records import to_sites
from soilresponse.suction.any_soil import PEAT, AnySoil
from soilresponse.suction.laboratory import SPREAD, Soils


def samples(data):
    """Mineral soils whose curve was measured to 300 kPa or more, and whose fit is plausible."""
    table = pd.read_csv(data / "lab" / "samples.csv.gz", low_memory=False)
    table["bulk_density"] = table.bulk_density.fillna(2.65 * (1 - table.theta_s))  # from the porosity
    table = table.dropna(subset=[*SPREAD, "theta_r", "theta_s", "alpha_per_kpa", "n", "texture_class"])
    usable = table.theta_s.between(0.25, 0.75) & table.n.between(1.03, 6) & (table.theta_r < table.theta_s)
    usable &= table.groupby("texture_class").n.transform("size") >= 30
    return table[usable & ~(table.max_kpa < 300) & ~(table.oc_pct > PEAT["organic_carbon_pct"])]


def build(data):
    sites = to_sites(sr.read(data / "solothurn", depth_cm=20))
    any_soil = AnySoil(Soils.like(samples(data)))
    return fit_method("default", sites, check=True, any_soil=any_soil).for_new_sites_only()


if __name__ == "__main__":
    data = Path(sys.argv[1])
    save_model(BUNDLED, "default", build(data), {})
    print(samples(data).database.value_counts().to_string(), f"\n{BUNDLED.stat().st_size / 1000:.0f} kB")
