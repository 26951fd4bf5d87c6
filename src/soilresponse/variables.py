"""Each variable and site property, declared once for tables, cubes, checks and figures.

A valid range is what is possible on Earth, not what is usual: dry sand, peat and a cloudburst all pass.
The ranges are judgement, in the variable's own unit.
"""

from dataclasses import dataclass
from math import inf
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

VOLUMETRIC, RELATIVE = "m³/m³", "fraction of saturation"  # the two kinds of water content
DAY_S = 86_400
OVEN_DRY_KPA = 1e6  # pF 7, by convention
DEEPEST_PONDING_KPA = 20  # judgement: two metres of water; a reading further from zero is on the dry side


@dataclass(frozen=True)
class Unit:
    """A value in our unit is `factor` times one in this unit, plus `offset`."""

    name: str
    spelling: str = ""  # in a table's heading: a pattern for lower-case text without accents
    factor: float = 1.0
    offset: float = 0.0
    cf: str = ""  # in a cube's `units` attribute: its spellings, with blanks between them
    rate: bool = False  # of a daily total: averaged over the day, not summed
    relative: bool = False  # of water content: a share of saturation

    def convert(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.name == "pF":
            return 10 ** np.minimum(values, 9) / 10
        if (self.factor, self.offset) == (1, 0):
            return values
        return values.astype(float, copy=False) * self.factor + self.offset


@dataclass(frozen=True)
class Variable:
    """A daily variable, or a number that describes a site."""

    label: str
    unit: str
    low: float = -inf
    high: float = inf
    units: tuple[Unit, ...] = ()  # those it may come in; in a heading, the first that matches counts
    over_day: Literal["mean", "sum", "min", "max"] = "mean"  # how readings make a day's value

    def outside(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        """Values that cannot occur. NaN is not among them."""
        return (values < self.low) | (values > self.high)


def _per(unit: str, power: str = "1?") -> str:
    """The usual ways to divide by a unit: /m2, per m^2, .m-2, m**-2 and m_2."""
    return rf" ?(?:[/.*·⋅]|per )? ?(?:{unit})(?:(?:\^|\*\*|\.)?-?{power})"


_M2, _CM2 = _per("m", "2"), _per("cm", "2")
_HOUR, _DAY, _SECOND = _per("h|hr|hour"), _per("d|day|tag|j|jour|dia"), _per("s|sec|second")
_MM, _INCH = rf"(?:mm|l{_M2}|kg{_M2})", "in(?:ch|ches)?"
FRACTION = Unit(
    VOLUMETRIC,
    rf"c?m(?:\^|\*\*|\.)?3{_per('c?m', '3')}|m[?\ufffd]?/m[?\ufffd]?|v/v|vol/vol|fraction",
    cf="m3m-3 cm3cm-3 1",
)
PERCENT = Unit("%", r"(?:vol\W*)?(?:%|percent|pct|prozent)(?:\W*(?:vol|v/v))?", 0.01, cf="vol% %vol")
MM = Unit("mm", rf"{_MM}|millimet\w+", cf="mm kgm-2")
CELSIUS = Unit("°C", r"(?:°|deg\w* ?)?c|celsius", cf="°c c degc celsius degree_celsius degrees_celsius")
KELVIN = Unit("K", r"(?<=[(\[])k|kelvin", offset=-273.15, cf="k kelvin")
_METRES = r"(?<=[(\[:])m(?=[)\]]|$)|met(?:er|re)s"
_WATER_CONTENT = (
    PERCENT,
    FRACTION,
    Unit("% of saturation", "", 0.01, cf="% percent percentage(%) %saturation %ofsaturation", relative=True),
    Unit(RELATIVE, cf="fractionofsaturation", relative=True),
)
WATER_UNITS = (
    Unit("0.1 mm", r"(?:0[.,]1|1/10|tenths(?: of)?) ?mm|tenths", 0.1),
    Unit("mm/h", _MM + _HOUR, 24, cf="mmh-1 mmhr-1 mmhour-1", rate=True),
    Unit("mm/d", _MM + _DAY, cf="mmd-1 mmday-1 kgm-2d-1", rate=True),
    Unit("mm/s", rf"{_MM}(?=\W*/|\W*s\w*\W*-1){_SECOND}", DAY_S, cf="kgm-2s-1 mms-1", rate=True),
    MM,
    Unit("cm/d", f"cm{_DAY}", 10, rate=True),
    Unit("cm", "cm", 10),
    Unit("in/h", rf"{_INCH}(?= ?/| per|.*-1){_HOUR}", 25.4 * 24, rate=True),
    Unit("in/d", rf"{_INCH}(?= ?/| per|.*-1){_DAY}", 25.4, rate=True),
    Unit("inches", r"inch(?:es)?|in(?= *(?:[)\]/]|$|tot))", 25.4),
    Unit("m", _METRES, 1000, cf="m mofwaterequivalent"),
    Unit("m/s", r"(?<=[(\[:])m(?: ?/ ?s|[ .]?s-1)", 1000 * DAY_S, cf="ms-1", rate=True),
)
TEMPERATURE_UNITS = (
    Unit("0.1 °C", r"0[.,]1 ?°?c", 0.1),
    Unit("°F", r"(?:°|deg\w* ?)f|fahrenheit|f(?= *(?:[)\]]|$|avg))", 5 / 9, -160 / 9),
    CELSIUS,
    KELVIN,
)
HUMIDITY_UNITS = (Unit("%", PERCENT.spelling, cf="% percent"), Unit("fraction", "fraction", 100))
_PRESSURE = (
    Unit("kPa", "kpa|kilopascals?", cf="kpa"),
    Unit("hPa", "hpa|mbar|mb|millibars?|hectopascals?", 0.1, cf="hpa"),
    Unit("Pa", "pa|pascals?", 0.001, cf="pa"),
)
_SUCTION = (
    *_PRESSURE,
    Unit("cbar", "cbar|cb|centibars?", cf="cbar"),
    Unit("MPa", "mpa|megapascals?", 1000),
    Unit("bar", "bars?", 100),
    Unit("psi", r"(?<=[(\[:])psi|^psi(?= (?:matric|water))", 6.895),
    Unit("pF", "pf"),
    Unit("cm", r"cm(?: ?(?:h2o|ws))?", 0.1),
    Unit("m", rf"{_METRES}|m ?(?:h2o|ws)", 10),
)
_WATT_HOURS = rf"w[ .*·-]?hr?{_M2}"
_ENERGY = {  # the spelling, and the factor to MJ/m²
    "MJ/m²": (f"mj(?:{_M2})?", 1),
    "kJ/m²": (f"kj(?:{_M2})?", 1e-3),
    "J/cm²": (f"j{_CM2}", 0.01),
    "kWh/m²": (f"k{_WATT_HOURS}|kwh", 3.6),
    "Wh/m²": (_WATT_HOURS, 0.0036),
    "langley": (f"langleys?|ly|cal{_CM2}", 0.04184),
}
_RADIATION = (
    Unit("MJ/m²/h", f"mj{_M2}{_HOUR}", 24, rate=True),
    *(
        Unit(f"{name}/d", f"(?:{spelling}){_DAY}", factor, cf="mjm-2d-1" * (factor == 1), rate=True)
        for name, (spelling, factor) in _ENERGY.items()
    ),
    *(Unit(name, spelling, factor) for name, (spelling, factor) in _ENERGY.items()),
    Unit("W/m²", rf"w(?:atts?)?{_M2}|j{_M2}{_SECOND}|w(?= avg)", 0.0864, cf="wm-2", rate=True),
    Unit("kW/m²", rf"kw(?:{_M2})?", 86.4, rate=True),
    Unit("J/m²", f"j{_M2}(?:{_DAY})?", 1e-6, cf="jm-2"),
)
_HOURS = (
    Unit("0.1 h", "0[.]1 h", 0.1),
    Unit("min", "min(?:utes)?", 1 / 60),
    Unit("h", "h|hours?", cf="h"),
    Unit("s", r"(?<=[(\[])s|seconds", 1 / 3600),
)
_SPEED = (
    Unit("0.1 m/s", "0[.]1 m/s", 0.1),
    Unit("m/s", rf"(?:m|met(?:er|re)s?){_SECOND}|mps", cf="ms-1"),
    Unit("km/h", f"km{_HOUR}|kph|kmph", 1 / 3.6),
    Unit("km/d", f"km{_DAY}", 1 / 86.4),
    Unit("mph", f"mph|mi(?:les?)?{_HOUR}", 0.447),
    Unit("knots", "knots?|knoten|kn|kts?", 0.5144),
)

# What a site holds for each day, and the checks look at.
MEASURED = {
    "theta": Variable("Water content", VOLUMETRIC, 0, 1, _WATER_CONTENT),
    "suction_kpa": Variable("Suction", "kPa", -100, OVEN_DRY_KPA, _SUCTION),  # from 10 m under water
    "precip_mm": Variable("Rain", "mm/d", 0, 1900, WATER_UNITS, "sum"),  # the record is 1825 mm
    "pet_mm": Variable("PET", "mm/d", -5, 30, WATER_UNITS, "sum"),  # dew makes it negative
    "tair_c": Variable("Air temp.", "°C", -90, 60, TEMPERATURE_UNITS),
    "tsoil_c": Variable("Soil temp.", "°C", -70, 80, TEMPERATURE_UNITS),
}
# A site holds these too. They come from readings finer than a day.
SUBDAILY = {
    "last_suction_kpa": Variable("The day's last suction", "kPa", units=_PRESSURE[:1]),
    "max_24h_precip_mm": Variable("Most rain in 24 hours that end with rain on this day", "mm", units=(MM,)),
    "least_precip_mm": Variable("Rain so far, on a day whose total is unknown", "mm", units=(MM,)),
}
# And these on the days of an ensemble forecast. Nine members in ten stay below each.
ENSEMBLE = {
    "wet_precip_mm": Variable("The day's part of a wet member's running total of rain", "mm", units=(MM,)),
    "wet_24h_precip_mm": Variable("Most rain in 24 hours in a wet member", "mm", units=(MM,)),
}
# Read only to work out mean temperature and PET.
PET_INPUTS = {
    "tmin_c": Variable("Lowest air temp.", "°C", -90, 60, TEMPERATURE_UNITS, "min"),
    "tmax_c": Variable("Highest air temp.", "°C", -90, 60, TEMPERATURE_UNITS, "max"),
    "dewpoint_c": Variable("Dew point", "°C", -90, 60, TEMPERATURE_UNITS),
    "rh_pct": Variable("Relative humidity", "%", 0, 105, HUMIDITY_UNITS),
    "rhmin_pct": Variable("Lowest relative humidity", "%", 0, 105, HUMIDITY_UNITS, "min"),
    "rhmax_pct": Variable("Highest relative humidity", "%", 0, 105, HUMIDITY_UNITS, "max"),
    "vapour_kpa": Variable("Vapour pressure", "kPa", 0, 10, _PRESSURE),
    "solar_mj": Variable("Global radiation", "MJ/m²/d", 0, 50, _RADIATION, "sum"),
    "sunshine_h": Variable("Sunshine", "h/d", 0, 24, _HOURS, "sum"),
    "wind_ms": Variable("Wind at 2 m", "m/s", 0, 75, _SPEED),
}
_IRRIGATION = Variable("Irrigation", "mm/d", 0, 1900, WATER_UNITS, "sum")  # a site holds it within its rain
VARIABLES = MEASURED | SUBDAILY | ENSEMBLE | {"irrigation_mm": _IRRIGATION} | PET_INPUTS
TOTALS = tuple(name for name, variable in VARIABLES.items() if variable.over_day == "sum")
_EXTREME = {"min": np.minimum, "max": np.maximum}
EXTREMES = {name: _EXTREME[v.over_day] for name, v in VARIABLES.items() if v.over_day in _EXTREME}

PROPERTIES = {
    "depth_cm": Variable("Depth", "cm", 0, 3000),
    "lat": Variable("Latitude", "°N", -90, 90),
    "lon": Variable("Longitude", "°E", -180, 360),
    "elevation_m": Variable("Elevation", "m", -500, 9000),
    "clay_pct": Variable("Clay", "% by mass", 0, 100),
    "stones_pct": Variable("Stones", "% by volume", 0, 100),
    "sand_pct": Variable("Sand", "% by mass", 0, 100),
    "silt_pct": Variable("Silt", "% by mass", 0, 100),
    "bulk_density": Variable("Dry bulk density", "g/cm³", 0.01, 2.65),  # from moss peat to solid quartz
    "organic_carbon_pct": Variable("Organic carbon", "% by mass", 0, 100),
}
TEXTURES = (  # the twelve USDA classes
    *("sand", "loamy sand", "sandy loam", "loam", "silt loam", "silt"),
    *("sandy clay loam", "clay loam", "silty clay loam", "sandy clay", "silty clay", "clay"),
)


def texture_class(text: str) -> str:
    """The USDA class that the text names; empty if it names none.

    >>> texture_class("Sandy_Loam"), texture_class("peat")
    ('sandy loam', '')
    """
    words = " ".join(text.casefold().replace("_", " ").replace("-", " ").split())
    return words if words in TEXTURES else ""
