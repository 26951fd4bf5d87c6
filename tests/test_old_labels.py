import pandas as pd
import pytest

import soilresponse as sr

TABLE = "date,theta,precip_mm\n2020-06-01,0.31,1\n2020-06-02,0.32,0\n"


@pytest.mark.parametrize(("key", "value"), [("stones_pct", "few"), ("retired", "2020-06-01")])
def test_a_network_files_label_stays_a_label(tmp_path, key, value):
    (tmp_path / "a.csv").write_text(TABLE)
    network = tmp_path / "network.toml"
    network.write_text(
        f'format = 1\n[[input]]\npath = "a.csv"\n[sites.a]\ngroups = {{ {key} = "{value}" }}\n'
    )
    assert sr.read(network)[f"{key}_label"].item() == value


def test_a_soil_number_in_words_stays_a_label(tmp_path):
    (tmp_path / "a.csv").write_text(TABLE)
    sites = pd.DataFrame({"site": ["a"], "bulk_density": ["high"]})
    assert sr.read(tmp_path / "a.csv", sites=sites)["bulk_density_label"].item() == "high"
