"""The columns that hold no readings: dates, names of sites and sensors, and site properties."""

import re
from functools import lru_cache

from soilresponse.records import KNOWN_DATES, TEXTS
from soilresponse.variables import PROPERTIES

_CONTENT = r"(?: ?(?:content|gehalt)(?: pct| %)?| pct| ?%)"  # `sand` alone may head a label
# Columns that hold no readings, known by their whole heading. The earlier of two spellings wins.
ROLES = {
    "date": r"date|datum|date ?(?:and |et |/ ?)?(?:time|heure)|datum ?(?:und |/ ?)?(?:uhr)?zeit"
    r"|time ?stamps?(?: start| end)?|zeitstempel|zeitpunkt|horodatage|mess ?datum|measurement (?:time|date)"
    r"|yyyy ?mm ?dd|valid time|dates|year doy|yyyy ?ddd|fecha(?: y hora)?",
    "clock": r"time|uhrzeit|zeit|heure|hour|stunde|hh|hora|hhmm",
    "minute": r"minutes?|minuto",
    "year": r"year|jahr|annee|yyyy|yy|yr|an|ann?o|aaaa|jaar|rok",
    "month": r"month|monat|mois|mm|mo|mon|mth|mnth|mese?|maand",
    "day": r"day|tag|jour|dd|dy|da|dom|day of month|dia|giorno|dag",
    "doy": r"doy|day ?of ?(?:the )?year|y(?:ear)? ?day|j ?day|jd|julian(?: ?day)?|day ?(?:no|nr|num|number)",
    "site": r"site|site ?(?:id|name|code)|standort",
    "station": r"station|stations? ?(?:id|name|code|abbr)|messstelle|location",
    "sensor": r"(?:sensor|probe|sonde|capteur|plot|parzelle|parcelle|lysimet(?:er|re)|port)"
    r"(?: ?(?:id|name))?",
    "replicate": r"rep|replicate|wiederholung|repetition",
    "remark": r"remarks?|comments?|notes?|bemerkung(?:en)?|kommentar|remarques?|commentaires?",
    "name": r"(?:variable|parameter)(?: ?(?:name|code))?|parametre|messgrosse|quantity",
    "value": r"value|wert|messwert|valeur|(?:data|measured|observed) ?value|val|valore?|reading|result",
    "unit": r"units?|einheit|unite",
    "depth_cm": r"(?:soil |sensor )?(?:depth|tiefe|profondeur)(?: in)?(?: (?:cm|mm|m))?",
    "lat": r"lat|latitude|breitengrad|breite",
    "lon": r"lon|longitude|long|langengrad",
    "elevation_m": r"(?:elevation|elev|altitude|hohe)(?: m)?",
    "clay_pct": r"(?:clay|ton|argile)(?: ?(?:content|gehalt))?(?: pct| %)?",
    "stones_pct": r"(?:stones?|skelett|steine|pierres|coarse fragments)(?: ?(?:content|gehalt))?"
    r"(?: vol)?(?: pct| ?%)?",
    "sand_pct": rf"(?:sand|sable){_CONTENT}",
    "silt_pct": rf"(?:silt|schluff|limon){_CONTENT}",
    "organic_carbon_pct": r"(?:(?:soil )?organic carbon|soc|corg) ?(?:content )?(?:pct|%)",
    "bulk_density": r"(?:(?:dry )?bulk density|lagerungsdichte|densite apparente)(?: g[/ ]?cm ?3)?",
    # Not `event`: among readings, such a column mostly holds a logger's or a technician's remarks.
    **{key: key.replace("_", " ") for key in (*TEXTS, *KNOWN_DATES) if key not in ("station", "event")},
}
FACTS = (*PROPERTIES, *TEXTS, *KNOWN_DATES)


@lru_cache(maxsize=4096)
def role_of(text: str) -> str:
    """The key of ROLES for a heading in plain letters; empty if it has none."""
    words = " ".join(re.findall(r"[a-z0-9%/]+", text))
    without_zone = re.sub(
        r" (?:\(.*|\[.*|(?:gmt|utc|local|me[s]?z|ces?t|lst)\b.*)", "", text.replace(",", " ")
    )
    bare = " ".join(re.findall(r"[a-z0-9%/]+", without_zone))
    for role, pattern in ROLES.items():
        if re.fullmatch(pattern, bare if role in ("date", "clock", "lat", "lon") else words):
            return role
    return ""
