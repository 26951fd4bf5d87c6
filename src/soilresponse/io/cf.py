"""What the CF attributes of a NetCDF variable say, put as a heading that `vocabulary` understands."""

import re
from collections.abc import Mapping
from typing import Any

from soilresponse.io.vocabulary import SOIL, understand

Attributes = Mapping[str, Any]

STANDARD_NAMES = {
    "volume_fraction_of_condensed_water_in_soil": "theta",
    "soil_temperature": "soil temperature",
    "air_temperature": "air temperature",
    "dew_point_temperature": "dewpoint_c",
    "relative_humidity": "relative humidity",
    "water_vapor_partial_pressure(?:_in_air)?": "vapour pressure",
    "wind_speed": "wind speed",
    "(?:lwe_)?(?:thickness_of_)?(?:precipitation|rainfall)_(?:amount|flux|rate)": "precip",
    "water_potential_evapo(?:ration|transpiration)_(?:amount|flux)": "pet",
    "(?:integral_wrt_time_of_)?surface_downwelling_shortwave_flux(?:_in_air)?": "solar",
    "duration_of_sunshine": "sunshine",
}
# Standard names of a part, a threshold or another medium, which only resemble ours. A blank adds a modifier.
OTHER_QUANTITIES = (
    r"convective|stratiform|large_scale|snow|solid|frozen|_pores|_at_|sea_|^surface_|^toa_|specific_|ward_"
    r"|_gust|bulb|potential_temp|virtual|tendency|^mass_|_layer| (?:status|standard_e|number|detection)"
)
STATISTICS = {"maximum": "max", "minimum": "min", "standard_deviation": "std", "variance": "std"}
PLACES = {  # the role, by the standard name or the unit; else by the name
    "lat": r"latitude|degrees?_?n(?:orth)?",
    "lon": r"longitude|degrees?_?e(?:ast)?",
    "elevation_m": r"(?:surface_)?altitude|height_above_mean_sea_level",
}


def text(attributes: Attributes, key: str) -> str:
    return str(attributes.get(key, "")).strip()


def place_role(name: str, attributes: Attributes) -> str:
    """`lat`, `lon` or `elevation_m`; else empty."""
    signs = text(attributes, "standard_name"), text(attributes, "units")
    stated = (role for role, sign in PLACES.items() if any(re.fullmatch(sign, s, re.I) for s in signs))
    role = next(stated, understand(name).variable)
    return role if role in PLACES else ""


def is_depth(name: str, attributes: Attributes) -> bool:
    named = "depth" in (name.lower(), text(attributes, "standard_name"))
    return named or text(attributes, "positive").lower() == "down"


def is_vertical(name: str, attributes: Attributes) -> bool:
    """Whether a coordinate gives the distance below or above the ground."""
    upward = "positive" in attributes or "height" in (name, text(attributes, "standard_name"))
    return is_depth(name, attributes) or (upward and not place_role(name, attributes))


def quantity(name: str, attributes: Attributes) -> str:
    """By the standard name, else by the name and the long name. Empty for flags and other quantities."""
    standard = text(attributes, "standard_name").replace("unknown", "")
    method = re.search(r"\b(?:\w*time|t): *(?:\w+: *)*(\w+)", text(attributes, "cell_methods"))
    statistic = STATISTICS.get(method[1], "") if method else ""
    words = f"{name} {standard} {text(attributes, 'long_name')}"
    for pattern, ours in STANDARD_NAMES.items():
        if re.fullmatch(pattern, standard):
            unsaid = re.search(r"(?<![a-z])t?(?:as)?(max|min)(?:imum)?(?![a-z])", name.lower())
            return f"{ours} {statistic or (unsaid[1] if unsaid else '')}".strip()
    flags = attributes.keys() & {"flag_values", "flag_masks", "flag_meanings"}
    return "" if flags or re.search(OTHER_QUANTITIES, standard) else f"{words} {statistic}".strip()


def unit(words: str, attributes: Attributes) -> str:
    """CF writes a fraction as 1."""
    written = text(attributes, "units")
    return "fraction" if written == "1" and words.startswith(("theta", "relative humidity")) else written


def level(words: str, name: str, attributes: Attributes, value: float) -> str:
    """The depth of a quantity in the soil, or the height of one in the air, from a vertical coordinate."""
    below = is_depth(name, attributes) or value < 0
    in_air = understand(words).variable not in (*SOIL, "temperature", "")
    return f"{abs(value):g} {text(attributes, 'units')}".strip() if below != in_air else ""
