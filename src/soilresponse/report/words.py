"""The morning page's words in each language, from `assets/words.toml`."""

import tomllib
from dataclasses import asdict
from importlib.resources import files
from typing import Any

import numpy as np

from soilresponse.trafficability.rules import Obstacle, Rules, SuctionSource


def catalogue() -> dict[str, dict[str, Any]]:
    """The file's words by language, English first."""
    return tomllib.loads((files(__package__) / "assets/words.toml").read_text(encoding="utf-8"))


def words(rules: Rules) -> dict[str, dict[str, Any]]:
    """The catalogue with these rules' paragraphs. An obstacle or source without words keeps its English."""
    limits = asdict(rules) | {"heavy_least_kpa": rules.demands(np.nan, ordinary_tyres=False)[1]}
    languages = catalogue()
    for language, said in languages.items():
        said["point"] = "." if language == "en" else ","
        numbers = {name: f"{value:g}".replace(".", said["point"]) for name, value in limits.items()}
        del said["rules"]["depth" if rules.accept_depth else "accepted_depth"]
        said["rules"] = [paragraph.format(**numbers) for paragraph in said["rules"].values()]
        for key, members in (("obstacles", Obstacle), ("sources", SuctionSource)):
            said[key] = [said.get(key, {}).get(member.name, member.value) for member in members]
    return languages
