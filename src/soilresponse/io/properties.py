"""What is known of a site besides its readings: position, depth, soil, dates of changes and group labels."""

import re
from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np

from soilresponse.errors import InputError
from soilresponse.io.cells import MISSING_CODES, MISSING_WORDS
from soilresponse.io.vocabulary import LENGTH_CM, plain
from soilresponse.periods import parse_span
from soilresponse.records import KNOWN_DATES, UNITS
from soilresponse.variables import PROPERTIES

RESERVED = ("site", "time", "date", *UNITS)  # a group label of this name would collide with the records' own
SOIL_NUMBERS = ("sand_pct", "silt_pct", "bulk_density", "organic_carbon_pct")  # no clearance rests on these


def label_name(key: str, value: object, lenient: tuple[str, ...] = SOIL_NUMBERS) -> str:
    """A label with a `lenient` name is that property, unless its value cannot be one, such as `high`.

    No label retires a sensor.
    """
    if key in lenient:
        try:
            property_value(key, value, "")
        except InputError:
            return f"{key}_label"
    return f"{key}_label" if key == "retired" and key in lenient else key


def property_value(key: str, given: object, place: str, heading: str = "cm") -> Any:
    """A property as `Site` holds it, from a cell or a setting; None if it is blank."""
    text = " ".join(map(str, given)) if isinstance(given, list | tuple) else str(given).strip()
    if key in RESERVED:
        raise InputError(f"{place}: a group label cannot be called {key!r}. Rename it.")
    if key not in (*PROPERTIES, *KNOWN_DATES, "event"):
        return text or None
    if re.fullmatch(MISSING_WORDS, text.lower()):
        return None
    if key == "event":
        return _event(text, place)
    if key in KNOWN_DATES:
        text = re.sub(r"\b(\d\d?)\.(\d\d?)\.(\d{4})", lambda d: f"{d[3]}-{d[2]:0>2}-{d[1]:0>2}", text)
        try:
            days = [date.fromisoformat(day) for day in re.findall(r"[^\s,;]+", text.replace(" 00:00:00", ""))]
        except ValueError:
            raise InputError(f"{place}: {key} is {text!r}. Write dates as 2019-05-31.") from None
        return tuple(np.datetime64(day, "D") for day in sorted(days))
    layer = r"(?:-(\d+\.?\d*))? ?(cm|mm|m)?" if key == "depth_cm" else r"()() ?[%°m]?"
    found = re.fullmatch(r"([-+]?\d*\.?\d+(?:e[-+]?\d+)?)" + layer, plain(text).replace(",", "."))
    value = float(found[1]) if found else np.nan
    if found and key == "depth_cm":
        unit = found[3] or plain(heading).strip(")]").replace("(", " ").replace("[", " ").rpartition(" ")[2]
        middle = (abs(value) + float(found[2] or abs(value))) / 2
        value = round(middle * LENGTH_CM.get(unit, 1), 2)
        if 0 < value < 1 and unit not in ("cm", "mm", "m"):
            raise InputError(
                f"{place}: a depth of {text} may be in metres. Head the column depth_cm or depth_m."
            )
    if found and float(found[1]) in MISSING_CODES and float(found[1]) not in (-99, -99.9, -99.99):
        return None
    low, high = PROPERTIES[key].low, PROPERTIES[key].high
    if not low <= value <= high:
        raise InputError(
            f"{place}: {key} is {text!r}, but must be a number from {low} to {high} ({PROPERTIES[key].unit})."
        )
    return value


def _event(text: str, place: str) -> str:
    text = re.sub(r"(?:\.0| 00:00:00(?:\.0+)?)$", "", text)  # as spreadsheets hold a year or a day
    try:
        parse_span(text, f"{place}: event")
    except InputError as error:
        raise InputError(f"{error} If it is a group label, give it another name.") from None
    return text


def combined(*said: Mapping[str, Any]) -> dict[str, Any]:
    """The later word wins, but known dates add up: a new logger does not undo a new probe."""
    facts = {key: value for own in said for key, value in own.items()}
    for key in facts.keys() & KNOWN_DATES:
        facts[key] = tuple(sorted({day for own in said for day in own.get(key, ())}))
    return facts
