"""What each logger and network calls things. A new source is one more declaration here.

Patterns ignore case. `columns` rewrites a source's headings into ones that `vocabulary` understands.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from soilresponse.io.notes import NotRecords, OtherContent
from soilresponse.io.tables import RawTable, head_lines, split, text_table
from soilresponse.records import Bools, Floats


@dataclass(frozen=True)
class FileFormat:
    name: str
    sign: str  # in the lines above the data, with commas between cells; `&` parts several that must all be
    columns: Mapping[str, str] = field(default_factory=dict)  # whole heading -> ours; the preferred first
    guess: bool = False  # whether the other headings are read too
    station: str = ""  # finds the station's id in the file's stem or the lines above the data
    ends: str = ""  # the headings whose stamps end their interval
    daily_starts: bool = False  # even so, a daily row is stamped with its own day
    day_before: str = ""  # the headings of daily values that are stamped with the day after their own
    flag: tuple[str, str] = ("", "")  # a heading -> the heading of its flags
    good: Callable[[Floats, bool], Bools] = lambda flags, daily: flags == 0
    flag_files: tuple[str, ...] = ()  # what the names of files with the flags add to that of the readings
    trace: float = np.nan  # the code for an amount too small to measure
    stacked: bool = False  # two more rows of headings stand above
    skip: str = ""  # sheets and files that hold the readings in another form
    position: str = ""  # finds lon, lat and elevation_m above the data, for {station}
    satellite: bool = False  # its sensors are products, and are labelled so


_PORT = r"port ?(\d+) (teros ?\d+|\S+) (?:.* )??"
_QUALIFIERS = r"(?:_pi)?(?:_f)?((?:_\d+){0,3}(?:_a)?)"
FORMATS = (
    FileFormat(
        "Campbell TOA5",
        r"^toa5,",
        {
            r"teros_?21\w*\((\d+),1\)": r"suction kpa dry-negative¦\1",
            r"teros_?21\w*\((\d+),2\)": r"tsoil_c¦\1",
            r"record|station|ptemp.*": "",
        },
        guess=True,
        station=r"^toa5,(?:cr\d+x?(?:series)?,[^,]*,)?([^,\n]+)",  # a logger left unnamed goes by its serial
        ends=r".*\b(?:avg|tot|min|max|wvc|etsz)$|.*_(?:avg|tot|min|max)\b.*",
    ),
    FileFormat(
        "METER",
        r"\bport ?\d+,.*\n.*\n.*\b(?:timestamps?|measurement time)\b|^(?=.*measurement time).*port ?\d",
        {
            _PORT + r"((?:\d+ ?cm )?\S+) (?:vwc|water content)": r"theta \3¦port\1 \2",
            _PORT + r"(\S+) (?:matric |water )?potential": r"suction (\3) dry-negative¦port\1 \2",
            _PORT + r"((?:\d+ ?cm )?\S+) soil temperature": r"tsoil \3¦port\1 \2",
            _PORT + r"(\S+) temp": r"temperature \3¦port\1 \2",
        },
        guess=True,
        station=r"^(?!port)([^,\n]+),port ?\d+,|^(em\w?\d{4,})",
        ends=".*",
        stacked=True,
        skip=r"\braw[ -](?:data|config)",
    ),
    FileFormat(
        "HOBO",
        r"lgr s/n|^plot title|date time,+ ?gmt",
        {
            r"([^(]*)\(.*lbl: *([^)]*)\)": r"\1 \2",
            r"([^(]*)\(.*sen s/n: *(\w+).*": r"\1 \2",
        },
        guess=True,
        station=r"^plot title: *([^,\n]+)|lgr s/n: *(\d+)",
    ),
    FileFormat("ISMN", r"^ismn station", guess=True, station=r"^ismn station,(.*)", flag=(".+", "flag")),
    FileFormat(
        "USCRN daily",
        "wbanno&lst_date&p_daily_calc",
        {
            "wbanno": "station",
            "lst_date": "date",
            "(latitude|longitude)": r"\1",
            r"soil_moisture_(\d+)_daily": r"theta m3/m3 \1cm",
            r"soil_temp_(\d+)_daily": r"tsoil_c \1cm",
            "p_daily_calc": "precip_mm",
            "t_daily_avg": "tair_c",
            "t_daily_(min|max)": r"t\1_c",
            "rh_daily_(min|max)": r"rh\1_pct",
            "solarad_daily": "solar_mj",
        },
    ),
    FileFormat(
        "FLUXNET or AmeriFlux",
        r"timestamp&timestamp_start|\bta_f\b|\bp_f\b|_f_mds|_era\b&\b(?:swc|ts|ta|p)(?:_pi|_f|_f_mds|_era)?(?:_\d+)*\b",
        {
            "timestamp(?:_start)?": "date",
            r"swc(?:_f_mds)?" + _QUALIFIERS: r"theta %¦\1",
            r"ts(?:_f_mds)?" + _QUALIFIERS: r"tsoil_c¦\1",
            r"swp" + _QUALIFIERS: r"suction kpa dry-negative¦\1",
            **{
                name + ending: ours
                for ending in ("_f", _QUALIFIERS)
                for name, ours in {
                    "p": "precip_mm",
                    "ta": "tair_c",
                    "sw_in": "solar w/m2",
                    "ws": "wind_ms",
                }.items()
            },
            "rh" + _QUALIFIERS: "rh_pct",
        },
        station=r"site: *([\w-]+)|(?:flx|amf|icosetc)_([a-z]{2}-\w{3})_",
        skip=r"_(?:ww|mm|yy|era[i5])_",
        flag=(r"(?:swc|ts)_f_mds_\d+", r"\g<0>_qc"),
        good=lambda flags, daily: flags >= 0.5 if daily else flags == 0,  # daily: the share of good data
    ),
    FileFormat(
        "COSMOS-UK",
        r"date_?time&site_id&\b(?:lwin|swin|cosmos_vwc|tdt\d+_vwc)",
        {
            "date_?time": "date",
            "site_id": "station",
            r"(cosmos|tdt\d+)_vwc(?:_level2)?": r"theta %¦\1",
            r"(tdt\d+)_tsoil(?:_level2)?": r"tsoil_c¦\1",
            "precip(?:itation)?(?:_level2)?": "precip_mm",
            "pe(?:_level2)?": "pet_mm",
            "ta(?:_level2)?": "tair_c",
            "swin": "",  # its unit differs between daily and half-hourly files
        },
        guess=True,
        ends=".*",
        daily_starts=True,
        skip=r"_flags?\b|_flags?_",
        flag_files=("_Flags", "_QC_Flags"),
    ),
    FileFormat(
        "DWD",
        "stations_id.*mess_datum|stationsindex.*vpgfao",
        {
            "stations_id|stationsindex": "station",
            "(?:mess_)?datum": "date",
            "vpgfao": "pet_mm",
            "rsk|rs|r1|rws_10": "precip_mm",
            "tmk|tt_tu|tt_10": "tair_c",
            "tnk": "tmin_c",
            "txk": "tmax_c",
            "vpm": "vapour pressure hpa",
            "upm|rf_tu|rf_10": "rh_pct",
            "sdk": "sunshine_h",
            "fm": "wind m/s at 10 m",
        },
        ends="r1|rws_10",
    ),
    FileFormat(
        "MeteoSwiss",
        "station_abbr&reference_timestamp",
        {
            "station_abbr": "station",
            "reference_timestamp": "date",
            "rre150[dhz]0": "precip_mm",
            "rka150d0": "precip_mm",
            "erefao[dh]0": "pet_mm",
            "tre200[dhs]0": "tair_c",
            "tre200dn": "tmin_c",
            "tre200dx": "tmax_c",
            "pva200[dhs]0": "vapour pressure hpa",
            "ure200[dhs]0": "rh_pct",
            "gre000[dhz]0": "solar w/m2",
            "sre000[dhz]0": "sunshine min",
            "fkl010[dhz]0": "wind m/s at 10 m",
            r"uso(\d{3})[dhs]0": r"theta % \1cm",
            r"tso(\d{3})[dh][0s]": r"tsoil_c \1cm",
        },
        ends=".*",
        daily_starts=True,
    ),
    FileFormat(
        "KNMI",
        r"\bstn\b&\byyyymmdd\b",
        {
            "stn": "station",
            "yyyymmdd": "date",
            "hh?": "hour",
            "rh|rd": "precip 0.1 mm",
            "ev24": "pet 0.1 mm",
            "tg|t": "tair 0.1 c",
            "tn": "tmin 0.1 c",
            "tx": "tmax 0.1 c",
            "q": "solar j/cm2",
            "sq": "sunshine 0.1 h",
            "ug|u": "rh_pct",
            "fg|fh": "wind 0.1 m/s at 10 m",
        },
        ends=".*",
        daily_starts=True,
        day_before="rd",  # from 08 UTC on the day before to 08 UTC
        trace=-1,
        position=r"^#\s*{station}:?\s+(?P<lon>-?\d+\.\d+)\s+(?P<lat>-?\d+\.\d+)\s+(?P<elevation_m>-?\d+\.\d+)",
    ),
    FileFormat(
        "NRCS SCAN",
        r"\bsms[.:]|\b(?:prcp|tobs)\.[dhi]-\d",
        {
            r"sms\D*(\d+):-(\d+).*": r"theta % \2in¦\1",
            r"sto\D*(\d+):-(\d+).*\(degc\).*": r"tsoil_c \2in¦\1",
            r"prcp\b.*\((in|mm)\)": r"precip (\1)",
            r"t(avg|min|max)\b.*\((deg[cf])\)": r"t\1 \2",
            r"(date|time|site id)": r"\1",
        },
        ends=r"\w+\.h-.*",
        day_before=r"\w+\.d-.*",
    ),
    FileFormat(
        "AppEEARS",
        r"\bspl[34]sm\w+_\d{3}_",
        {
            "id": "station",
            "(date|latitude|longitude)": r"\1",
            r"(spl3\w+?)_\d{3}_\w*_([ap]m)_soil_moisture(?:_dca)?(?:_pm)?": r"theta m3/m3 0-5cm¦\1 \2",
            r"(spl4\w+?)_\d{3}_\w*_sm_surface(?:_analysis)?": r"theta m3/m3 0-5cm¦\1 surface",
            r"(spl4\w+?)_\d{3}_\w*_sm_rootzone(?:_analysis)?": r"theta m3/m3 0-100cm¦\1 rootzone",
        },
        flag=(r"(.*_[ap]m)_soil_moisture(.*)", r"\1_retrieval_qual_flag\2"),
        good=lambda flags, daily: np.isin(flags, (0, 8)),
        satellite=True,
    ),
)
ANY_TABLE = FileFormat("table", "", guess=True)

_DEPTHS = (5, 10, 20, 50, 100)
USCRN_HEADINGS = [
    *("WBANNO", "LST_DATE", "CRX_VN", "LONGITUDE", "LATITUDE"),
    *(f"T_DAILY_{kind}" for kind in ("MAX", "MIN", "MEAN", "AVG")),
    *("P_DAILY_CALC", "SOLARAD_DAILY"),
    *(f"SUR_TEMP_DAILY_{kind}" for kind in ("TYPE", "MAX", "MIN", "AVG")),
    *(f"RH_DAILY_{kind}" for kind in ("MAX", "MIN", "AVG")),
    *(f"SOIL_{kind}_{depth}_DAILY" for kind in ("MOISTURE", "TEMP") for depth in _DEPTHS),
]
ISMN_VARIABLES = {
    "sm": "theta m3/m3 {}cm",
    "su": "suction kpa dry-positive {}cm",
    "ts": "tsoil_c {}cm",
    "p": "precip_mm",
    "ta": "tair_c",
}


def identify(top: str) -> FileFormat:
    """The source whose signs stand above the data. Blanks may have been typed for underscores."""
    both = f"{top}\n\n{top.replace(' ', '_')}"
    known = (s for s in FORMATS if all(re.search(sign, both, re.I | re.M) for sign in s.sign.split("&")))
    return next(known, ANY_TABLE)


def table_of_text(path: Path, text: bytes) -> RawTable:
    """Any table, or one of the two formats that have no headings."""
    if path.suffix.lower() == ".stm":
        return _ismn_table(path, text)
    if re.match(rb"\s*\d{5} +\d{8}(?: +\S+){26} *(?:\n|$)", text[:1000]):
        return split(RawTable(str(path), list(USCRN_HEADINGS), [], text=text), text, " ")
    return text_table(str(path), text)


def _ismn_table(path: Path, text: bytes) -> RawTable:
    """Both layouts: a header line above `date time value flag`, or the header's fields in every line."""
    number = r"(-?\d+\.\d+)"
    named = re.search(rf"_([a-z]+)_{number}_{number}_(.*?)(?:_\d{{8}}_\d{{8}})", path.stem)
    text = text.lstrip()
    first = " ".join("".join(head_lines(text)[:1]).split())
    header = re.match(rf"((?:\d{{4}}/\S+ \S+ ){{2}})?\S+ (\S+) (.+?) {' '.join([number] * 5)}", first)
    if not named or not header:
        raise NotRecords(path, "lacks the name or the first line of an ISMN file", "Keep both as downloaded.")
    if named[1] not in ISMN_VARIABLES:
        raise OtherContent(path, "holds a variable that no analysis uses")
    depth_cm = abs(float(named[2]) + float(named[3])) * 50  # the name is more exact than the header
    ours = f"{ISMN_VARIABLES[named[1]].format(f'{depth_cm:.2f}')}¦{named[4]}"
    skipped = [""] * (len(header[0].split()) - 2) if header[1] else []
    headings = ["date", "time", *skipped, ours, "flag"]
    position = ["lat", header[4], "lon", header[5], "elevation", header[6]]
    above = [["ISMN station", f"{header[2]}_{header[3]}"], position]
    table = RawTable(str(path), [*headings, ""], [], above, text=text)  # the provider's own flag is not used
    split(table, text if header[1] else text.partition(b"\n")[2], " ", surplus=True)
    sound = pc.is_in(table.columns[-2], pa.array(["G", "U"]))  # U: old files
    table.columns[-2] = pc.invert(sound).cast(pa.int8())
    return table
