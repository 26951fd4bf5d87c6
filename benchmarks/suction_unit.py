"""How often suction in hPa that is labelled kPa is doubted, and how often true readings are.

python benchmarks/suction_unit.py DATA
"""

import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

import soilresponse as sr
from soilresponse.inspection.suction import wrong_suction_unit
from soilresponse.records import to_sites

SET_ASIDE = ("etziken", "matzendorf", "stuesslingen", "zunzgen")
LENGTHS = {"90 days": 90, "a year": 365, "all so far": 36500}

rows = []
for network in ("solothurn-profiles", "pfynwald", "rainman", "davos"):
    for site in to_sites(sr.read(Path(sys.argv[1]) / network)):
        group = network + " (set aside)" * site.name.startswith(SET_ASIDE)
        for name, days in LENGTHS.items():
            for end in range(min(days, 365), len(site.dates) + 1, 11):
                cut = site.cut(slice(max(end - days, 0), end))
                if cut.suction_kpa[-1] > 20:
                    rows.append((group, "true, dry day", name, wrong_suction_unit(cut, "", True)[-1]))
                elif 1.5 < cut.suction_kpa[-1] < 10:
                    wrong = replace(cut, suction_kpa=10 * cut.suction_kpa)
                    rows.append((group, "times ten, wet day", name, wrong_suction_unit(wrong, "", True)[-1]))
table = pd.DataFrame(rows, columns=["network", "last day", "record", "doubted"])
print((100 * table.pivot_table("doubted", ["last day", "network"], "record")).round())
