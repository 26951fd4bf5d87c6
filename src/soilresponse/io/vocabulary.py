"""What a column's heading says, in English, German or French: variable, unit, depth and sensor."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache
from math import nan

from soilresponse.errors import InputError
from soilresponse.io.roles import ROLES, role_of
from soilresponse.variables import ENSEMBLE, PROPERTIES, SUBDAILY, TEMPERATURE_UNITS, VARIABLES, Unit

PROBES = ("theta", "suction_kpa")
SOIL = (*PROBES, "tsoil_c", "last_suction_kpa")
WORKED_OUT = (*SUBDAILY, *ENSEMBLE)
OURS_ONLY = (*WORKED_OUT, "dewpoint_c")  # known only by our own name as the heading
# The units that a heading may state. A bare `temperature` is of the air or the soil, as its neighbours tell.
UNITS_OF = {name: tuple(unit for unit in own.units if unit.spelling) for name, own in VARIABLES.items()}
UNITS_OF["temperature"] = TEMPERATURE_UNITS
TEMPERATURES = tuple(name for name, units in UNITS_OF.items() if units == TEMPERATURE_UNITS)
WIND_AT_10_M = 0.748  # wind at 2 m over wind at 10 m: FAO-56, eq. 47
BARE_TEMPERATURE = 70  # the rank of a temperature that is not said to be of the air or of the soil


@dataclass(frozen=True)
class ColumnMeaning:
    variable: str  # a key of UNITS_OF or of ROLES; empty if the column is not used
    unit: Unit | None = None
    depth_cm: float = nan
    sensor: str = ""
    dry_sign: int = 0  # of suction: 1 if the name suggests that dry soil reads positive, -1 if negative
    sign_is_sure: bool = False
    metric: bool = False  # German and French headings never mean inches
    rank: int = 50  # of two columns of one weather variable, the lower is used
    doubt: str = ""  # why a column that looks like the variable is not used

    @property
    def key(self) -> tuple[str, str, str]:
        """Equal for the columns of one sensor and variable, in whichever download."""
        return self.variable, self.sensor, str(self.depth_cm)


_TEMP = r"temp[a-z]*"
_SOIL, _AIR = r"(?:soil|boden|\bsol\b)", r"(?:\bair|luft)"
# In order: whole words before the abbreviations that sensors' labels may hold by chance.
# A digit counts as the end of a word, so `\bvwc\b` finds VWC1.
NAMES = (
    (
        "tsoil_c",
        rf"{_SOIL} ?{_TEMP}|{_TEMP} ?(?:du )?{_SOIL}|\b(?:t ?soil|t ?boden|t ?sol)\b|\bsoil ?t(?=[cf]?\b)",
    ),
    (
        "tair_c",
        rf"{_AIR} ?{_TEMP}|{_TEMP} ?(?:de l.)?{_AIR}|\b(?:t ?air|t ?luft|t2m|{_TEMP} ?2 ?m)\b"
        r"|\bair ?t(?=[cf]?\b)",
    ),
    ("temperature", rf"\b{_TEMP}"),
    (
        "suction_kpa",
        r"(?:soil ?|boden)?(?:water ?)?(?:suction|succion|\btensio[a-z]*|(?:saug|wasser)spannung"
        r"|(?:matri[ckx]s?|water|wasser) ?poten[tz]ial)|potentiel (?:matriciel|hydrique)|pressure head",
    ),
    (
        "theta",
        r"(?:vol[a-z]* ?)?(?:(?:soil ?)?(?:water|moisture) ?content|soil ?moist[a-z]*|\bmoisture"
        r"|(?:boden)?wassergehalt|bodenfeucht[a-z]*|teneur en eau|humidite (?:du )?sol|humidite volumique)"
        r"|vol[a-z]* soil water|\b(?:theta|vwc?|swc|vsm|sm)\b|θ",
    ),
    (
        "pet_mm",
        r"\b(?:pet|etp|eto|et0|etos|et ?ref|ref ?et|et ?pot)\b|evapo[a-z]* (?:de )?(?:poten|referen)[a-z]*"
        r"|(?:poten|referen|pot\.)[a-z]* ?(?:evapo|verdunst|et\b)[a-z]*",
    ),
    (
        "precip_mm",
        r"precip[a-z]*|\b(?:prec|prcp|ppt|rain|rainfall)\b|niederschlag[a-z]*|\bregen|pluie|pluvio[a-z]*",
    ),
    ("irrigation_mm", r"\birrig[a-z]*|bewa?e?sserung|beregnung|arrosage"),
    ("vapour_kpa", r"vapou?r ?(?:press[a-z]*|(?=kpa))|dampfdruck|pression de vapeur"),
    ("rh_pct", r"\brh(?=(?:min|max)?\b)|humidity|luftfeucht[a-z]*|humidite (?:relative|de l.air)"),
    (
        "solar_mj",
        r"\bsolar|shortwave|global ?(?:rad|strahl)[a-z]*|rayonnement global|\bslr|\b(?:sw ?in|srad)\b",
    ),
    ("sunshine_h", r"sunshine(?: duration)?|sonnenschein[a-z]*|insolation"),
    ("wind_ms", r"wind ?(?:speed|geschw[a-z]*)|vitesse (?:du )?vent|\b(?:ws|wind)\b"),
    ("tsoil_c", r"\bts\b"),
    ("tair_c", r"\b(?:ta|t(?:mean|avg|moy))\b|\bt(?=(?:min|max)\b)"),
    ("temperature", r"\bt\b"),
)
# Too short to trust, unless a unit of the variable stands beside them.
SHORT_NAMES = {"suction_kpa": r"\b(?:mp|swp|smp|psi|potential|cbar|pf)\b", "precip_mm": r"^ *(?:p|rr)\b"}
NOT_A_READING = (
    r"\b(?:std|stdev|sd|se|var|sigma|err|error|unc|qc|qa|qual[a-z]*|flags?|raw|counts?|mv|volts?|period|pctl"
    r"|low|high|lower|upper|anom[a-z]*|index|class|type|status|source|gravim[a-z]*|deficit|cum[a-z]*|acc|accum[a-z]*"
    r"|rate|intensit[a-z]*|duration|dauer|prob[a-z]*ty|gust|dir|direction|dew[a-z]*|logger|panel|batt[a-z]*"
    r"|internal|surface temp[a-z]*|sensor temp[a-z]*|water temp[a-z]*|leaf|stem|net|out|tmn|tmx"
    r"|snow|plant|sollwert|set ?point|sim|simulated|modell?ed|predicted|expected|fc|pwp)\b"
)
FILLER = r"\b(?:avg|mean|average|mittel|moyenne|smp|tot|total|daily|at|in|of|depth|tiefe|value|vol|soil)\b"
METRIC_WORDS = "niederschlag|regen|regn|pluie|pluvio|verdunst|wasser|arrosage|etp|luft|boden"
LENGTH_CM = {"cm": 1, "mm": 0.1, "m": 100, "meter": 100, "metre": 100, "in": 2.54, "inch": 2.54, '"': 2.54}
_NUMBER = r"\d+(?:[.,]\d+)?"
_TOP = r"(?<![\d.])(0(?= )|(?:0|0\.\d+|[5-9]|\d\d+)(?=-|–| to ))(?:-|–| to | )"  # VWC1-20cm is no layer
_DEPTH = rf"(?:{_TOP})?({_NUMBER}) ?({'|'.join(LENGTH_CM)})(?:e?s)?(?![a-z0-9/^])"


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """Lower case, without accents, superscripts or underscores.

    >>> plain(" Température_Sol (m³) ")
    'temperature sol (m3)'
    """
    letters = unicodedata.normalize("NFKD", text.replace("º", "°").replace("−", "-").casefold())
    return " ".join("".join(c for c in letters if not unicodedata.combining(c)).replace("_", " ").split())


def find_depth(text: str) -> tuple[float, str]:
    """The depth in cm that the text states (of a layer, its middle), and the text without it."""
    text = re.sub(r"\b0(?:x(\d+)m?|[ p](\d+)m)\b", r"0.\1\2m", text)  # in names that cannot hold a point
    found = re.search(_DEPTH, re.sub(r"(\dm)(sensor)", r"\1 \2", text))
    if not found:
        return nan, text
    ends = [float(end.replace(",", ".")) for end in found.groups()[:2] if end]
    depth = round(sum(ends) / len(ends) * LENGTH_CM[found[3]], 2)
    return depth, f"{found.string[: found.start()]} {found.string[found.end() :]}"


def find_unit(variable: str, text: str) -> tuple[Unit | None, str]:
    """The unit that the text states, and the text without it."""
    for unit in UNITS_OF[variable]:
        if found := re.search(rf"(?<![a-z/])(?:{unit.spelling})(?![a-z/])", text):
            return unit, f"{text[: found.start()]} {text[found.end() :]}"
    return None, text


def _take(pattern: str, text: str) -> str | None:
    """The text without the pattern, or None if it is not there."""
    by_letters = re.sub(r"\\b(?=[|)]|$)", "(?![a-z])", pattern).replace(r"\b", "(?<![a-z])")
    rest, found = re.subn(by_letters, " ", text)
    return rest if found else None


@lru_cache(maxsize=4096)
def understand(heading: str, unit_cell: str = "") -> ColumnMeaning:
    """The meaning of a heading and of the cell below it. Text after `¦` is the sensor's name as it stands.

    >>> found = understand("Bodenfeuchte Nord 20 cm [Vol.-%]")
    >>> found.variable, found.unit.name, found.depth_cm, found.sensor
    ('theta', '%', 20.0, 'nord')
    """
    text, named, sensor = plain(heading[:300]).partition("¦")
    if role := role_of(text):
        return ColumnMeaning(role)
    if (ours_only := text.replace(" ", "_")) in OURS_ONLY:
        return ColumnMeaning(
            ours_only, next(unit for unit in UNITS_OF[ours_only] if unit.factor == 1), rank=1
        )
    stated = (
        "" if plain(unit_cell) in ("", "-", "[-]", "(-)", "unitless", "none") else f"({plain(unit_cell)})"
    )
    variable, rest = _variable(text, stated)
    if not variable:
        return ColumnMeaning("")
    depth, rest = find_depth(rest) if variable in (*SOIL, "temperature") else (nan, rest)
    if variable == "temperature" and (depth < 150 or _take(_SOIL, rest)):
        variable = "tsoil_c"  # a height in the air would be 2 m
    unit, rest = find_unit(variable, rest)
    unit = find_unit(variable, stated)[0] or unit
    if variable == "wind_ms" and unit and re.search(r"\b10 ?m\b", rest):
        unit = replace(unit, name=f"{unit.name} at 10 m", factor=unit.factor * WIND_AT_10_M)
    extreme = next((end for end in ("min", "max") if _take(rf"\b{end}(?:imum|imale?)?\b", rest)), "")
    bare = variable == "temperature"
    if extreme and not re.search(r"(?:10|15|30|60) ?min\b", rest):
        if variable not in ("tair_c", "temperature", "rh_pct"):
            return ColumnMeaning("")
        variable = f"rh{extreme}_pct" if variable == "rh_pct" else f"t{extreme}_c"
    if _take(NOT_A_READING, text.replace("sunshine duration", "")) is not None:
        return ColumnMeaning("")
    foreign = stated or (variable == "theta" and _take(r"\b(?:mm|g/g|kg|sat[a-z]*|nfk)\b", rest))
    ours = text == plain(variable)
    signed = re.search(r"dry-(negative|positive)", text)
    negative = signed[1] == "negative" if signed else re.search(r"poten|head|psi|\b(?:mp|swp|smp)\b", text)
    return ColumnMeaning(
        variable,
        unit,
        depth,
        "_".join(re.findall(r"[^\W_]+", sensor if named else _take(FILLER, rest) or rest)),
        dry_sign=-1 if negative else 1,
        sign_is_sure=ours or bool(signed),
        metric=bool(re.search(METRIC_WORDS, text)),
        rank=1 if ours else BARE_TEMPERATURE if bare else 50 if unit else 60,
        doubt="its unit is not one of this variable" if foreign and not unit else "",
    )


def _variable(text: str, stated: str) -> tuple[str, str]:
    """The variable, by its name or by a unit that only it has, and the rest of the heading."""
    for variable, pattern in NAMES:
        if (rest := _take(pattern, text)) is None:
            continue
        if variable == "theta" and re.search(r"cbar|centibar|[kh]pa", f"{rest} {stated}"):
            return "suction_kpa", rest  # tension sensors are sold as soil moisture sensors
        if variable == "suction_kpa" and find_unit("theta", f"{rest} {stated}")[0]:
            return "theta", rest
        return variable, rest
    for variable, pattern in SHORT_NAMES.items():
        if _take(pattern, text) is not None and find_unit(variable, f"{find_depth(text)[1]} {stated}")[0]:
            return variable, text if _take(r"\b(?:cbar|pf)\b", text) else _take(pattern, text) or ""
    volumetric = re.search(r"m\^?3 ?/? ?c?m\^?-?3|vol\W*%|% ?vol", f"{text} {stated}")
    return ("theta", text) if volumetric else ("", "")


def declared(spec: str, heading: str, unit_cell: str = "") -> ColumnMeaning:
    """A user's VARIABLE[:UNIT][@DEPTH][#LABEL] for a column. The heading supplies the rest.

    >>> declared("suction:-hPa@20", "T8").dry_sign
    -1
    """
    said, labelled, label = spec.partition("#")
    found = re.fullmatch(r"([^:@]*)(?::\s*([+-]?)([^@]*))?(?:@\s*(\d+(?:\.\d+)?)\s*(?:cm)?)?", said.strip())
    variable = variable_named(found[1]) if found else None
    if not found or variable is None:
        known = ", ".join(
            v
            for v in (*UNITS_OF, "date", "site", "sensor", "ignore")
            if v not in ("temperature", *WORKED_OUT)
        )
        raise InputError(
            f"--column: {spec!r} is not VARIABLE[:UNIT][@DEPTH][#LABEL]. The variables are {known}."
        )
    if variable not in UNITS_OF:
        return ColumnMeaning(variable, rank=0)
    own = understand(heading, unit_cell)
    if own.variable != variable:
        depth, rest = find_depth(plain(heading))
        unit, rest = find_unit(variable, f"{rest} ({plain(unit_cell)})")
        own = ColumnMeaning(
            variable, unit, depth if variable in SOIL else nan, "_".join(re.findall(r"\w+", rest))
        )
    if found[3] and not (unit := find_unit(variable, f"({plain(found[3])})")[0]):
        units = ", ".join(unit.name for unit in UNITS_OF[variable])
        raise InputError(f"--column: {found[3]!r} is not a unit of {variable}. Its units are {units}.")
    own = replace(own, unit=unit if found[3] else own.unit, rank=0, doubt="")
    own = replace(own, sensor="_".join(plain(label).split())) if labelled else own
    own = replace(own, dry_sign=int(f"{found[2]}1"), sign_is_sure=True) if found[2] else own
    return replace(own, depth_cm=float(found[4])) if found[4] else own


def variable_named(word: str) -> str | None:
    """A variable from its name in an option: `precip_mm`, `precip` or `rain`. Empty for `ignore`."""
    word = word.strip().lower()
    short = {name.split("_")[0]: name for name in (*UNITS_OF, *PROPERTIES) if name not in WORKED_OUT}
    short |= {"rain": "precip_mm", "ignore": ""}
    return word if word in UNITS_OF or word in ROLES else "clock" if word == "time" else short.get(word)
