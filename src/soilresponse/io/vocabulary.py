"""What a column's heading says, in English, German, French or Spanish: variable, unit, depth and sensor."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache
from math import isnan, log, nan

from soilresponse.errors import InputError
from soilresponse.io.roles import ROLES, role_of
from soilresponse.physics.tms import CALIBRATIONS
from soilresponse.variables import ENSEMBLE, PROPERTIES, SUBDAILY, TEMPERATURE_UNITS, VARIABLES, Unit

PROBES = ("theta", "suction_kpa")
SOIL = (*PROBES, "tsoil_c", "last_suction_kpa")
WORKED_OUT = (*SUBDAILY, *ENSEMBLE)
OURS_ONLY = (*WORKED_OUT, "dewpoint_c")  # known only by our own name as the heading
# The units that a heading may state. A bare `temperature` is of the air or the soil, as its neighbours tell.
UNITS_OF = {name: tuple(unit for unit in own.units if unit.spelling) for name, own in VARIABLES.items()}
UNITS_OF["temperature"] = TEMPERATURE_UNITS
TEMPERATURES = tuple(name for name, units in UNITS_OF.items() if units == TEMPERATURE_UNITS)
HIGHEST_WIND_M = 20  # judgement: further up, the profile over grass no longer gives the wind at 2 m
BARE_TEMPERATURE = 70  # the rank of a temperature that is not said to be of the air or of the soil
BY_UNIT = 80  # the rank of a column that is known by its unit alone
AIR_OR_SOIL = "it may be of the air or of the soil"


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
    height_m: float = nan  # of a weather sensor above the ground
    bare_depth: bool = False  # the depth is a number without a unit, taken for cm
    code: tuple[float, float] | None = None  # a number that stands for another, or for NaN
    calibration: str = ""  # of a TMS probe's raw counts: the soil

    @property
    def key(self) -> tuple[str, str, str]:
        """Equal for the columns of one sensor and variable, in whichever download."""
        return self.variable, self.sensor, str(self.depth_cm)


_TEMP = r"temp[a-z]*"
_SOIL, _AIR = r"(?:soil|boden|\bsol\b|suelo)", r"(?:\baire?|luft)"
# In order: whole words before the abbreviations that sensors' labels may hold by chance.
# A digit counts as the end of a word, so `\bvwc\b` finds VWC1.
NAMES = (
    (
        "tsoil_c",
        rf"{_SOIL} ?{_TEMP}|{_TEMP} ?(?:du |del? )?{_SOIL}"
        r"|\b(?:t ?soil|t ?boden|t ?sol)\b|\bsoil ?t(?=[cf]?\b)",
    ),
    (
        "tair_c",
        rf"{_AIR} ?{_TEMP}|{_TEMP} ?(?:de l.|del? )?{_AIR}|\b(?:t ?air|t ?luft|t2m|{_TEMP} ?2 ?m)\b"
        r"|\bair ?t(?=[cf]?\b)",
    ),
    ("temperature", rf"\b{_TEMP}"),
    (
        "suction_kpa",
        r"(?:soil ?|boden)?(?:water ?)?(?:suction|succion|\btensio[a-z]*|(?:saug|wasser)spannung"
        r"|(?:matri[ckx]s?|water|wasser) ?poten[tz]ial)|potentiel (?:matriciel|hydrique)|pressure head"
        r"|potencial (?:matric[a-z]*|hidrico)",
    ),
    (
        "theta",
        r"(?:vol[a-z]* ?)?(?:(?:soil ?)?(?:water|moisture) ?content|soil ?moist[a-z]*|\bmoisture"
        r"|(?:boden)?wassergehalt|bodenfeucht[a-z]*|teneur en eau|humidite (?:du )?sol|humidite volumique)"
        r"|soil ?humidity|hum(?:edad)? ?(?:del? )?suelo|humedad volumetrica|contenido (?:de agua|hidrico)"
        r"|vol[a-z]* soil water|\b(?:theta|vwc?|swc|vsm|sm)\b|θ",
    ),
    (
        "pet_mm",
        r"\b(?:pet|etp|eto|et0|etos|et ?ref|ref ?et|et ?pot|et ?grass)\b"
        r"|evapo[a-z]* (?:de )?(?:poten|referen)[a-z]*"
        r"|(?:poten|referen|pot\.)[a-z]* ?(?:evapo|verdunst|et\b)[a-z]*",
    ),
    (
        "precip_mm",
        r"precip[a-z]*|\b(?:prec|prcp|ppt|rain|rainfall)\b|niederschlag[a-z]*|\bregen|pluie|pluvio[a-z]*"
        r"|lluvia",
    ),
    ("irrigation_mm", r"\birrig[a-z]*|bewa?e?sserung|beregnung|arrosage|\briego"),
    ("vapour_kpa", r"vapou?r ?(?:press[a-z]*|(?=kpa))|dampfdruck|pression de vapeur"),
    ("rh_pct", r"\brh(?=(?:min|max)?\b)|humidity|luftfeucht[a-z]*|humidite (?:relative|de l.air)|humedad"),
    (
        "solar_mj",
        r"\bsolar|shortwave|global ?(?:rad|strahl)[a-z]*|(?:rayonnement|radiacion) global"
        r"|\bslr|\b(?:sw ?in|srad)\b",
    ),
    ("sunshine_h", r"sunshine(?: duration)?|sonnenschein[a-z]*|insolation"),
    ("wind_ms", r"wind ?(?:speed|geschw[a-z]*)|vitesse (?:du )?vent|viento|\b(?:ws|wind|wspd)\b"),
    ("tsoil_c", r"\bts\b"),
    ("tair_c", r"\b(?:ta|t(?:mean|avg|moy))\b|\bt(?=(?:min|max)\b)"),
    ("temperature", r"\bt\b"),
)
# Too short to trust, unless a unit of the variable stands beside them.
SHORT_NAMES = {
    "suction_kpa": r"\b(?:mp|swp|smp|psi|potential|cbar|pf)\b",
    "precip_mm": r"^ *(?:p|rr)\b",
    "rh_pct": r"^ *hr\b",
    "tmin_c": r"^ *tn(?= *(?:[(\[°]|$))",
    "tmax_c": r"^ *tx(?= *(?:[(\[°]|$))",
}
# Their units tell what an unknown heading holds, unless it names something else that is measured in them.
TELLING_UNITS = {
    "wind_ms": r"flow|stream|current|water|discharge|conduct|infiltr|sap|sound|fall|fric|star|vertical|zonal"
    r"|merid|east|north|compon|u\*|\b(?:[wk]|u[xyz]|ks|ksat|sos)\b",
    "solar_mj": r"long|therm|heat|flux|latent|sensible|energy|diff|direct|refl|extra|clear|\bup|\bnet|atmos"
    r"|\b(?:[ghr]n?l?|lw[a-z]*|[sg]?hfp?|le|hs|ra|rso|rnet|nr|ir|par|uv[ab]?|dni|dhi|toa|pot"
    r"|[a-z]*(?:up|out))\b",
}
GUST = r"gust|\bbo(?:e|en|een)\b|windbo|spitze|rafale|racha|rafaga|\bpeak"
NOT_VOLUMETRIC = (
    r"relativ|\brel\b|availab|verfugbar|sattigung|saturation|% ?(?:of )?(?:sat|fc)"
    r"|\b(?:nfk|paw|awc|w/w|g/g)\b|kg ?/ ?kg|gew\W*%|by (?:mass|weight)"
)
NOT_A_READING = (
    r"\b(?:std|stdev|sd|se|var|sigma|err|error|unc|qc|qa|qual[a-z]*|flags?|raw|counts?|mv|volts?|period|pctl"
    r"|low|high|lower|upper|anom[a-z]*|index|class|type|status|source|gravim[a-z]*|deficit|cum[a-z]*|acc|accum[a-z]*"
    r"|rate|intensit[a-z]*|duration|dauer|prob[a-z]*ty|time$|at m(?:in|ax)[a-z]*"
    r"|dir|direc[ct]ion|dew[a-z]*|logger|panel|batt[a-z]*"
    r"|internal|surface temp[a-z]*|sensor temp[a-z]*|water temp[a-z]*|leaf|stem|net|out|tmn|tmx"
    r"|snow|plant|sollwert|set ?point|sim|simulated|modell?ed|predicted|expected|fc|pwp)\b"
    r"|(?:precip[a-z]*|rain) \(?(?:hours|days)\b"
)
FILLER = r"\b(?:avg|mean|average|mittel|moyenne|smp|tot|total|daily|at|in|of|depth|tiefe|value|vol|soil)\b"
METRIC_WORDS = "niederschlag|regen|regn|pluie|pluvio|verdunst|wasser|arrosage|etp|luft|boden|lluvia|riego"
LENGTH_CM = {"cm": 1, "mm": 0.1, "m": 100, "meter": 100, "metre": 100, "in": 2.54, "inch": 2.54, '"': 2.54}
_NUMBER = r"\d+(?:[.,]\d+)?"
_TOP = r"(?<![\d.])(0(?= )|(?:0|0\.\d+|[5-9]|\d\d+)(?=-|–| to ))(?:-|–| to | )"  # VWC1-20cm is no layer
_NO_POWER = r"(?!3 ?c?m\W{0,2}-3)"  # m3 m-3 is not three metres
_DEPTH = rf"(?:{_TOP})?{_NO_POWER}({_NUMBER}) ?({'|'.join(LENGTH_CM)})(?:e?s)?(?![a-z0-9/^])"


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """Lower case, without accents, superscripts or underscores.

    >>> plain(" Température_Sol (m³) ")
    'temperature sol (m3)'
    """
    letters = unicodedata.normalize("NFKD", text.replace("º", "°").casefold()).replace("−", "-")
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


def usual_units(variable: str) -> str:
    """For a message. Rates a day and a second are understood too, but would bury the usual units."""
    return ", ".join(u.name for u in UNITS_OF[variable] if not (u.rate and u.name.endswith(("/d", "/s"))))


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
    text = re.sub(r"^([uv]|ws|wind|ff) ?(10|50|100)\b(?! ?(?:m|cm|ft))", r"\1 \2m", text)  # as in u10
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
    if reason := _other_quantity(variable, text, stated):
        return ColumnMeaning("", doubt=reason)
    extreme = next((end for end in ("min", "max") if _take(rf"\b{end}(?:imum|imale?)?\b", rest)), "")
    bare = variable == "temperature"
    if extreme and not re.search(r"(?:10|15|30|60) ?min\b", rest):
        if variable not in ("tair_c", "temperature", "rh_pct"):
            return ColumnMeaning("", doubt="it is an extreme, where the mean or total is needed")
        variable = f"rh{extreme}_pct" if variable == "rh_pct" else f"t{extreme}_c"
    foreign = stated or (variable == "theta" and _take(r"\b(?:mm|g/g|kg|sat[a-z]*|nfk)\b", rest))
    ours = text == plain(variable)
    signed = re.search(r"dry-(negative|positive)", text)
    negative = signed[1] == "negative" if signed else re.search(r"poten|head|psi|\b(?:mp|swp|smp)\b", text)
    by_unit = variable in TELLING_UNITS and not any(_take(name, text) for _, name in NAMES[:-3])
    meaning = ColumnMeaning(
        variable,
        unit,
        depth,
        "_".join(re.findall(r"[^\W_]+", sensor if named else _take(FILLER, rest) or rest)),
        dry_sign=-1 if negative else 1,
        sign_is_sure=ours or bool(signed),
        metric=bool(re.search(METRIC_WORDS, text)),
        rank=1 if ours else BARE_TEMPERATURE if bare else BY_UNIT if by_unit else 50 if unit else 60,
        doubt="its unit is not one of this variable" if foreign and not unit else "",
        height_m=nan if variable in SOIL else _height_m(rest if variable == "wind_ms" else text),
    )
    if variable == "rh_pct" and not ours and not re.search(rf"{_AIR}|rel|\b(?:rh|hr)", text):
        in_soil = re.search(rf"{_SOIL}|plot|parcel|lysim|depth|\d ?cm\b", text)
        meaning = replace(meaning, doubt=AIR_OR_SOIL) if in_soil else meaning
    return _at_2_m(meaning)


def _other_quantity(variable: str, text: str, stated: str) -> str:
    """Why a heading with the variable's name holds something else; empty if it does not."""
    if variable == "wind_ms" and _take(GUST, text) is not None:
        return "gusts are not the mean wind"
    if variable == "wind_ms" and _take(r"compon|zonal|meridional|(?:east|north)ward", text) is not None:
        return "one component of the wind is not its speed"
    if variable == "pet_mm" and _take(r"alfalfa|\b(?:etrs?|tall)\b", text) is not None:
        return "the reference is alfalfa, not grass"
    if variable == "theta" and _take(NOT_VOLUMETRIC, f"{text} {stated}") is not None:
        return "relative or gravimetric moisture is not volumetric water content"
    if _take(NOT_A_READING, text.replace("sunshine duration", "")) is not None:
        return "its heading names a statistic, a model or a related quantity"
    return ""


def _height_m(text: str) -> float:
    found = re.search(rf"({_NUMBER}) ?(cm|m|met(?:er|re)s?|ft|feet)(?![a-z0-9/^])", text)
    if not found:
        return nan
    return float(found[1].replace(",", ".")) * {"c": 0.01, "m": 1, "f": 0.3048}[found[2][0]]


def _at_2_m(meaning: ColumnMeaning) -> ColumnMeaning:
    """Wind from the height z in m: u2 = uz * 4.87 / ln(67.8 z - 5.42). FAO-56, eq. 47."""
    unit, height = meaning.unit, meaning.height_m
    if meaning.variable != "wind_ms" or isnan(height) or height == 2:
        return meaning
    if not 0.3 <= height <= HIGHEST_WIND_M:
        return ColumnMeaning("", doubt=f"wind at {height:g} m does not tell the wind at 2 m")
    if not unit:
        return meaning
    factor = unit.factor * round(4.87 / log(67.8 * height - 5.42), 3)
    return replace(meaning, unit=replace(unit, name=f"{unit.name} at {height:g} m", factor=factor))


def _variable(text: str, stated: str) -> tuple[str, str]:
    """The variable, by its name or by a unit that only it has, and the rest of the heading."""
    volumetric = re.search(r"m\W{0,2}3\W{0,3}c?m\W{0,3}3|vol\W*%|% ?vol", f"{text} {stated}")
    telling = _by_unit(text, stated)
    for variable, pattern in NAMES:
        if (rest := _take(pattern, text)) is None:
            continue
        if variable in ("temperature", "rh_pct") and volumetric:
            return "theta", text  # T1 is a treatment here
        if variable == "temperature" and telling and not find_unit(variable, f"{rest} {stated}")[0]:
            break
        if variable == "theta" and re.search(r"cbar|centibar|[kh]pa", f"{rest} {stated}"):
            return "suction_kpa", rest  # tension sensors are sold as soil moisture sensors
        if variable == "suction_kpa" and find_unit("theta", f"{rest} {stated}")[0]:
            return "theta", rest
        return variable, rest
    for variable, pattern in SHORT_NAMES.items():
        if _take(pattern, text) is not None and find_unit(variable, f"{find_depth(text)[1]} {stated}")[0]:
            return variable, text if _take(r"\b(?:cbar|pf)\b", text) else _take(pattern, text) or ""
    return "theta" if volumetric else telling, text


def _by_unit(text: str, stated: str) -> str:
    """Wind or radiation, if a unit of theirs is written as a unit: in brackets, or with / or a power."""
    written = " ".join([stated, *re.findall(r"[(\[].*?[)\]]|\S+/\S+|\S+ ?\S+-[12]\b|\S+ ?m2\b", text)])
    for variable, others in TELLING_UNITS.items():
        unit, rest = find_unit(variable, written)
        alone = not re.search(r"\bms\b|mol|[(\[](?:kwh?|[km]j|kt|kn)[)\]]", written) and "-1" not in rest
        if unit and alone and _take(others, find_unit(variable, text)[1]) is None:
            return variable
    return ""


def declared(spec: str, heading: str, unit_cell: str = "") -> ColumnMeaning:
    """A user's VARIABLE[:UNIT][@DEPTH][#LABEL] for a column. The heading supplies the rest.

    >>> declared("suction:-hPa@20", "T8").dry_sign
    -1
    """
    if counts := re.fullmatch(r"\s*theta\s*:\s*tms[-_ ]?([^@#]*)(.*)", spec, re.I):
        if (soil := "-".join(plain(counts[1]).split())) not in CALIBRATIONS:
            raise InputError(
                f"--column: in {spec!r}, tms- must be followed by one of {', '.join(CALIBRATIONS)}."
            )
        return replace(declared(f"theta{counts[2]}", heading, unit_cell), calibration=soil)
    said, labelled, label = spec.partition("#")
    code = re.search(r", *(-?\d+(?:\.\d+)?) is (0|missing) *$", said)
    said = said[: code.start()] if code else said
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
    if own.variable == "temperature" and variable in ("tair_c", "tsoil_c"):
        own = replace(own, variable=variable)
    if own.variable != variable:
        depth, rest = find_depth(plain(heading))
        unit, rest = find_unit(variable, f"{rest} ({plain(unit_cell)})")
        own = ColumnMeaning(
            variable, unit, depth if variable in SOIL else nan, "_".join(re.findall(r"\w+", rest))
        )
        own = own if found[3] else _at_2_m(replace(own, height_m=_height_m(plain(heading))))
    if found[3] and not (unit := find_unit(variable, f"({plain(found[3])})")[0]):
        units = usual_units(variable)
        raise InputError(f"--column: {found[3]!r} is not a unit of {variable}. Its units are {units}.")
    if found[3] and variable == "wind_ms":
        heights = (_height_m(find_unit(variable, plain(text))[1]) for text in (found[3], heading))
        height = next((height for height in heights if height > 0), nan)
        own = _at_2_m(replace(own, unit=unit, height_m=height))
    elif found[3]:
        own = replace(own, unit=unit)
    if not own.variable:
        raise InputError(f'--column: {own.doubt}. Leave it out with "{heading}=ignore".')
    own = replace(own, rank=0, doubt="", code=code and (float(code[1]), 0 if code[2] == "0" else nan))
    own = replace(own, sensor="_".join(plain(label).split())) if labelled else own
    own = replace(own, dry_sign=int(f"{found[2]}1"), sign_is_sure=True) if found[2] else own
    return replace(own, depth_cm=float(found[4])) if found[4] else own


def variable_named(word: str) -> str | None:
    """A variable from its name in an option: `precip_mm`, `precip` or `rain`. Empty for `ignore`."""
    word = word.strip().lower()
    short = {name.split("_")[0]: name for name in (*UNITS_OF, *PROPERTIES) if name not in WORKED_OUT}
    short |= {"rain": "precip_mm", "ignore": ""}
    return word if word in UNITS_OF or word in ROLES else "clock" if word == "time" else short.get(word)
