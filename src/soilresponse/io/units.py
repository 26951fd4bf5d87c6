"""The units of each variable, and what the values themselves allow where a file states none."""

import re
from dataclasses import dataclass

import numpy as np

from soilresponse.errors import InputError
from soilresponse.records import Floats


@dataclass(frozen=True)
class Unit:
    name: str
    spelling: str  # a pattern for lower-case text without accents
    factor: float = 1.0
    offset: float = 0.0
    rate: bool = False  # of a daily total: averaged over the day, not summed

    def convert(self, values: Floats) -> Floats:
        if self.name == "pF":
            return 10 ** np.minimum(values, 9) / 10
        return values if (self.factor, self.offset) == (1, 0) else values * self.factor + self.offset


FRACTION = Unit("m³/m³", r"c?m\^?3 ?[/.*]? ?c?m\^?-?3|m[?\ufffd]?/m[?\ufffd]?|v/v|fraction")
PERCENT = Unit("%", r"(?:vol\W*)?(?:%|percent|pct|prozent)(?:\W*(?:vol|v/v))?", 0.01)
MM = Unit("mm", r"mm|millimet\w+|l/m\^?2|kg ?/?m\^?-?2")
CELSIUS = Unit("°C", r"(?:°|deg\w* ?)?c|celsius")
KELVIN = Unit("K", r"(?<=[(\[])k|kelvin", offset=-273.15)
_PER = r" ?(?:/|per )? ?"
_WATER = (
    Unit("0.1 mm", r"(?:0[.,]1|1/10|tenths(?: of)?) ?mm|tenths", 0.1),
    Unit("mm/h", rf"mm{_PER}h(?:r|our)?(?:-1)?", 24, rate=True),
    Unit("mm/d", rf"mm{_PER}(?:d|day|tag|j|jour)(?:-1)?", rate=True),
    MM,
    Unit("cm", "cm", 10),
    Unit("in/h", r"in(?:ch|ches)?/h(?:r|our)?", 25.4 * 24, rate=True),
    Unit("inches", r"inch(?:es)?|in(?= *(?:[)\]/]|$|tot))", 25.4),
    Unit("m", r"(?<=[(\[:])m(?=[)\]]|$)", 1000),
)
_TEMPERATURE = (
    Unit("0.1 °C", r"0[.,]1 ?°?c", 0.1),
    Unit("°F", r"(?:°|deg\w* ?)f|fahrenheit|f(?= *(?:[)\]]|$|avg))", 5 / 9, -160 / 9),
    CELSIUS,
    KELVIN,
)
_PRESSURE = (Unit("kPa", "kpa"), Unit("hPa", "hpa|mbar|mb", 0.1), Unit("Pa", "pa", 0.001))
_HUMIDITY = (Unit("%", PERCENT.spelling), Unit("fraction", "fraction", 100))
WIND_AT_10_M = 0.748  # FAO-56, eq. 47: wind at 2 m over wind at 10 m
TEMPERATURES = ("tair_c", "tmin_c", "tmax_c", "tsoil_c", "temperature")
UNITS_OF = {
    "theta": (PERCENT, FRACTION),
    "suction_kpa": (
        *_PRESSURE,
        Unit("cbar", "cbar|cb|centibars?"),
        Unit("MPa", "mpa", 1000),
        Unit("bar", "bars?", 100),
        Unit("psi", r"(?<=[(\[:])psi|^psi(?= (?:matric|water))", 6.895),
        Unit("pF", "pf"),
        Unit("cm", r"cm(?: ?(?:h2o|ws))?", 0.1),
        Unit("m", r"(?<=[(\[:])m(?=[)\]]|$)|m ?(?:h2o|ws)", 10),
    ),
    "last_suction_kpa": _PRESSURE[:1],
    "max_24h_precip_mm": (MM,),
    "least_precip_mm": (MM,),
    **dict.fromkeys(("precip_mm", "irrigation_mm", "pet_mm"), _WATER),
    **dict.fromkeys(TEMPERATURES, _TEMPERATURE),
    **dict.fromkeys(("rh_pct", "rhmin_pct", "rhmax_pct"), _HUMIDITY),
    "vapour_kpa": _PRESSURE,
    "solar_mj": (
        Unit("W/m²", r"w ?[/.]? ?m\^?-?2|w(?= avg)", 0.0864, rate=True),
        Unit("kW/m²", r"kw(?: ?[/.]? ?m\^?-?2)?", 86.4, rate=True),
        Unit("MJ/m²", r"mj(?: ?/? ?m\^?-?2)?"),
        Unit("J/cm²", r"j ?/ ?cm\^?2", 0.01),
    ),
    "sunshine_h": (Unit("0.1 h", "0[.]1 h", 0.1), Unit("min", "min(?:utes)?", 1 / 60), Unit("h", "h|hours?")),
    "wind_ms": (
        Unit("0.1 m/s", "0[.]1 m/s", 0.1),
        Unit("m/s", r"m ?/ ?s|m ?s-1|ms|meters/second"),
        Unit("km/h", "km ?/? ?h", 1 / 3.6),
        Unit("mph", "mph", 0.447),
    ),
}
TOTALS = ("precip_mm", "irrigation_mm", "pet_mm", "solar_mj", "sunshine_h")
DEEPEST_PONDING_KPA = 20  # two metres of water; a reading further from zero is on the dry side


def find_unit(variable: str, text: str) -> tuple[Unit | None, str]:
    """The unit that the text states, and the text without it."""
    for unit in UNITS_OF[variable]:
        if found := re.search(rf"(?<![a-z/])(?:{unit.spelling})(?![a-z/])", text):
            return unit, f"{text[: found.start()]} {text[found.end() :]}"
    return None, text


def only_unit(variable: str, values: Floats, *, days: int = 0, metric: bool = False) -> Unit | None:
    """The one unit in which these finite values make sense; None if there are several, or none."""
    if variable == "theta":
        return FRACTION if np.median(values) <= 1 else PERCENT
    if variable in TEMPERATURES:
        middle, high = np.percentile(values, [50, 99])
        # A winter in °F looks like a summer in °C. Over most of a year, °F passes any air's record in °C.
        could_be_winter = not metric and days < 300 and middle > 20
        too_hot = middle > 36 or high > {"tmin_c": 34, "tmax_c": 49}.get(variable, 42)
        return KELVIN if 200 < middle < 330 else None if could_be_winter or too_hot else CELSIUS
    if UNITS_OF[variable] is _HUMIDITY:
        return _HUMIDITY[bool(np.median(values) <= 1)]
    if UNITS_OF[variable] is _WATER:
        could_be_tenths = np.array_equal(values, values.round())
        # No place gets 20 inches in a day as a matter of course, or 0.6 a day for two months on end.
        could_be_inches = not metric and values.max() < 20 and (days < 60 or values.sum() / days < 0.6)
        return MM if not values.any() or not (could_be_tenths or could_be_inches) else None
    return None


def dry_sign(kpa: Floats, by_name: int, *, sure: bool) -> int | None:
    """Whether dry soil reads positive (1) or negative (-1) in a whole column; None if that stays open."""
    for share in (10, 1):
        low, high = np.percentile(kpa, [share, 100 - share])
        negative, positive = low < -DEEPEST_PONDING_KPA, high > DEEPEST_PONDING_KPA
        if negative != positive:
            return 1 if positive else -1
        if negative and share == 10:
            return None
        if sure:
            break
    return by_name if sure or (by_name and np.median(kpa) * by_name >= 0) else None


def require_plausible(place: str, variable: str, daily: Floats) -> None:
    """Refuse a column whose bulk has the wrong unit or sign. Single values are for the quality checks."""
    values = daily[np.isfinite(daily)]
    if len(values) < 10 or variable not in ("precip_mm", "pet_mm", "tair_c"):
        return
    middle, high = np.percentile(values, [50, 95])
    whole_year = len(values) >= 300
    if variable == "tair_c":
        fault = "is too warm for °C" if middle > 45 else ""
    elif middle < (0 if whole_year else -0.3) or (variable == "precip_mm" and np.mean(values < -1) > 0.1):
        fault = "is negative: it must count positive, so change its sign in the file"
    elif variable == "precip_mm":
        fault = "is too high for a day's rain: is it a running total?" if middle > 60 else ""
    elif middle > (9 if whole_year else 15):  # the hottest deserts reach about 3000 mm a year
        fault = "is too high for grass reference evapotranspiration"
    else:
        fault = "is too low for grass reference evapotranspiration" if whole_year and 0 < high < 0.5 else ""
    if fault:
        raise InputError(
            f"{place}: {variable}, typically {middle:.3g}, {fault}. "
            f'Give its unit with --column "HEADING={variable}:UNIT", or leave it out with "HEADING=ignore".'
        )
