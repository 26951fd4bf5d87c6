"""Whether the bulk of a column can be in the unit that it claims, and which unit would fit.

Single odd values are left to the quality checks. All limits are judgement, in our own units.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from soilresponse.inspection.thermometer import steady_cold
from soilresponse.io.channels import Channel
from soilresponse.io.dates import day_text
from soilresponse.io.questions import Question, Unusable
from soilresponse.io.vocabulary import BY_UNIT, TEMPERATURES, UNITS_OF
from soilresponse.records import Floats
from soilresponse.variables import DAY_S, TOTALS, VARIABLES, Unit

FEWEST_DAYS, WHOLE_YEAR = 10, 300
_WARMER, _HUMID = ("°F", "K", "0.1 °C"), ("fraction", "%")
# The most that a variable can be on 1 day in 20, and the units that it is mistaken for, the likeliest first.
LIMITS = {
    "suction_kpa": (200_000, ("hPa", "kPa", "Pa")),  # no field sensor reads beyond 100 MPa
    "precip_mm": (np.inf, ("mm", "0.1 mm", "m", "mm/s")),
    "pet_mm": (30, ("mm", "0.1 mm", "inches", "m", "mm/s")),
    "tair_c": (46, _WARMER),
    "tmin_c": (41, _WARMER),
    "tmax_c": (55, _WARMER),
    "dewpoint_c": (36, _WARMER),
    "tsoil_c": (60, _WARMER),
    "rh_pct": (110, _HUMID),
    "rhmin_pct": (110, _HUMID),
    "rhmax_pct": (110, _HUMID),
    "vapour_kpa": (5, ("hPa", "Pa")),
    "solar_mj": (45, ("W/m²", "J/cm²", "kJ/m²", "J/m²", "MJ/m²")),
    "sunshine_h": (24, ("0.1 h", "min", "s")),
    "wind_ms": (25, ("km/h", "km/d")),
}


def require_plausible(piece: Channel, daily: pd.Series) -> pd.Series:
    """The daily series, without the days of a dead thermometer. Raises Unusable if its bulk cannot be."""
    variable, unit, values = piece.meaning.variable, piece.meaning.unit, daily.to_numpy()
    if variable in TEMPERATURES and (dead := steady_cold(values)).any():
        days = " to ".join(day_text(day * DAY_S) for day in daily.index[dead][[0, -1]])
        remark = f"set aside: days of a dead thermometer, which stays at {np.median(values[dead]):.0f} °C"
        piece.note(remark, f"{piece.heading}, {days}")
        daily = daily.mask(dead)
    if (
        variable not in LIMITS
        or not unit
        or len(values := np.sort(values[np.isfinite(values)])) < FEWEST_DAYS
    ):
        return daily
    middle = _quantile(values, 0.5)
    if variable in ("precip_mm", "pet_mm") and middle < (0 if len(values) >= WHOLE_YEAR else -0.3):
        cause = f"{variable}, typically {middle:.3g}, is negative"
        advice = "If it counts downwards, give {}"
        raise Unusable(piece, Question(cause, f"{variable}:-{unit.name}", advice))
    if fault := _fault(variable, values, trusted=not piece.meaning.rank):
        others = _in_other_units(piece, unit, values)
        likely = next((other.name for other, converted in others if _fits(variable, converted)), "")
        advice = f"Its unit is probably {likely}; if so, give {{}}" if likely else "Give its unit with {}"
        if fault == "too low for rain":
            advice += f". In a desert, confirm the unit with {variable}:{unit.name}"
        cause = f"{variable} is {fault} if its unit is {unit.name}"
        raise Unusable(piece, Question(cause, f"{variable}:{likely or 'UNIT'}", advice))
    if piece.meaning.rank and (likely := _suspicion(variable, unit, values)):
        warn_of_unit(piece, likely)
    return daily


def warn_of_unit(piece: Channel, likely: str) -> None:
    """Name a column whose values are possible, but fit another unit better."""
    option = f'--column "{piece.heading}={piece.meaning.variable}:{likely}"'
    piece.note(f"CHECK THE UNIT: the values look like {likely}. If they are, give {option}")


def _quantile(ordered: Floats, share: float) -> float:
    """Of sorted values, as all below are: far quicker than sorting for each."""
    return float(ordered[round(share * (len(ordered) - 1))])


def _fault(variable: str, values: Floats, *, trusted: bool = False) -> str:
    """What is wrong with these daily values. `trusted` lets pass what the driest deserts can give."""
    middle, high = _quantile(values, 0.5), _quantile(values, 0.95)
    whole_year = len(values) >= WHOLE_YEAR
    if variable == "precip_mm":
        if middle > 60 or (whole_year and values.mean() > 40):
            return "too high for a day's rain (or a running total)"
        too_low = whole_year and np.count_nonzero(values) >= 30 and values.max() < 0.5
        return "too low for rain" if too_low and not trusted else ""
    if variable == "pet_mm" and middle > (9 if whole_year else 15):  # the hottest deserts: 3000 mm a year
        return "too high for grass reference evapotranspiration"
    if variable == "pet_mm" and whole_year and 0 < high < 0.5:
        return "too low for grass reference evapotranspiration"
    if (variable.startswith("rh") and 0 < high <= 1.05) or (variable == "solar_mj" and 0 < high < 0.05):
        return "too low" if whole_year or variable != "solar_mj" else ""
    return "too high" if high > LIMITS[variable][0] else ""


def _fits(variable: str, values: Floats) -> bool:
    usual = variable != "precip_mm" or 0.1 < values.mean() < 20
    return bool(usual and VARIABLES[variable].outside(values).mean() < 0.05 and not _fault(variable, values))


def _suspicion(variable: str, unit: Unit, values: Floats) -> str:
    """A unit in which these values would be more usual."""
    whole_year, wet = len(values) >= WHOLE_YEAR, values[values > 0]
    if variable == "solar_mj" and whole_year and unit.factor == 1 and 2 < _quantile(values, 0.98) < 10:
        return "kWh/m²"
    if variable == "suction_kpa" and whole_year and unit.factor == 1 and 0 < values.max() < 2:
        return "MPa"
    if variable != "precip_mm" or unit.factor != 1 or len(wet) < FEWEST_DAYS:
        return ""
    if wet.max() < 0.2 and _quantile(wet, 0.5) < 0.02:
        return "m"
    light = whole_year and len(wet) >= 40 and wet[0] < 0.05 and _quantile(wet, 0.95) < 2
    if light and np.allclose(wet, wet.round(2)):
        return "inches"
    return "0.1 mm" if whole_year and values.mean() > 12 and np.array_equal(wet, wet.round()) else ""


def _in_other_units(piece: Channel, unit: Unit, values: Floats) -> Iterator[tuple[Unit, Floats]]:
    """The daily values that each likely unit would give."""
    variable = piece.meaning.variable
    written = np.log10(values * 10) if unit.name == "pF" else (values - unit.offset) / unit.factor
    by_name = {other.name: other for other in UNITS_OF[variable]}
    for other in (by_name[name] for name in LIMITS[variable][1] if name in by_name):
        readings = (DAY_S / piece.step) ** (unit.rate - other.rate) if variable in TOTALS else 1
        yield other, other.convert(written * readings)


def require_amounts(piece: Channel, values: Floats) -> None:
    """Refuse rain or irrigation whose readings are a running total, a code or a valve's switch."""
    variable, unit = piece.meaning.variable, piece.meaning.unit
    changes, negative = np.diff(values), values[values < 0]
    if piece.meaning.dry_sign < 0 and piece.meaning.sign_is_sure:
        changes, negative = -changes, negative[:0]
    # Rain stops as often as it starts. A counter mostly rises, even if it is reset each day.
    if (changes > 0).sum() > max(30, 2 * int((changes < 0).sum())):
        advice = "Put the amount of each interval in its place, or leave it out with {}"
        raise Unusable(piece, Question("it is a running total", "ignore", advice))
    share = len(negative) / len(values)
    if len(negative) > 2 and not np.ptp(negative) and share > (0.02 if negative[0] in (-1, -0.1) else 0.1):
        code, stated = f"{negative[0]:g}", unit.name if unit else "UNIT"
        advice = f'If it means no rain, give {{}}. If it means no reading, write "{code} is missing" there'
        advice += "" if unit else ". UNIT is mm, 0.1 mm or inches"
        raise Unusable(piece, Question(f"{code} is a code", f"{variable}:{stated}, {code} is 0", advice))
    if share > 0.1 and np.mean(values < -1) > 0.1 and not (values > 0).any():
        answer = f"{variable}:-{unit.name if unit else 'UNIT'}"
        raise Unusable(piece, Question(f"{variable} is negative", answer, "If it counts downwards, give {}"))


def with_doubt(piece: Channel) -> Channel:
    """With a doubt, if the values show that the column holds something else than its heading suggests."""
    meaning, doubt = piece.meaning, ""
    if meaning.variable == "irrigation_mm" and meaning.rank and not meaning.unit:
        switch = np.isin(piece.values[np.isfinite(piece.values)], (0, 1)).all() and piece.step < DAY_S
        doubt = "it holds only 0 and 1, like a valve's switch" if switch else ""
    elif meaning.rank == BY_UNIT and np.isfinite(piece.values).any():
        low, high = np.nanpercentile(piece.values, [5, 95])
        never_dark = meaning.variable == "solar_mj" and piece.step < DAY_S / 8 and low > 0.2 * high
        if low < -0.03 * high or never_dark:
            doubt = f"its unit suggests {VARIABLES[meaning.variable].label.lower()}, but its values do not"
    return replace(piece, meaning=replace(meaning, doubt=doubt)) if doubt else piece
