import pandas as pd
import pytest
from reading import rows, write

from soilresponse.cli import COMMANDS, GROUPS

EVERY = [
    [],
    *([command.__name__] for command in COMMANDS),
    *([group, command.__name__] for group, (_, members) in GROUPS.items() for command in members),
]


@pytest.mark.parametrize("words", EVERY, ids=" ".join)
def test_every_command_shows_its_help(command, words):
    result = command(*words, "--help")
    assert result.status == 0 and "Usage" in result.out


@pytest.mark.parametrize("words", [["read"], ["read", "a.csv", "--lat", "north"], ["nothing"]], ids=" ".join)
def test_wrong_usage_ends_in_a_message(command, words):
    result = command(*words)
    assert result.status == 2 and "Usage" in result.err


def test_the_command_works_out_pet(command, tmp_path):
    """FAO-56, example 18: Brussels on 6 July, 3.9 mm."""
    head = "date,tmin_c,tmax_c,rhmin_pct,rhmax_pct,solar_mj,wind_ms"
    path = write(tmp_path / "a.csv", head, *rows("{t:%F},12.3,21.5,63,84,22.07,2.078", "2021-07-06"))
    assert command("read", path, "--lat", 50.8, "--out", tmp_path / "o.csv").status == 0
    assert pd.read_csv(tmp_path / "o.csv").pet_mm[0] == pytest.approx(3.9, abs=0.05)
