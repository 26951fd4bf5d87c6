"""What each logger and soil network calls things. A new source is one more declaration here.

`columns` rewrites a source's headings into ones that `vocabulary` understands.
"""

from dataclasses import replace

import numpy as np
from refet.calcs import sat_vapor_pressure

from soilresponse.io.file_format import FileFormat

_DEPTHS = (5, 10, 20, 50, 100)
_USCRN_HEADINGS = (
    *("WBANNO", "LST_DATE", "CRX_VN", "LONGITUDE", "LATITUDE"),
    *(f"T_DAILY_{kind}" for kind in ("MAX", "MIN", "MEAN", "AVG")),
    *("P_DAILY_CALC", "SOLARAD_DAILY"),
    *(f"SUR_TEMP_DAILY_{kind}" for kind in ("TYPE", "MAX", "MIN", "AVG")),
    *(f"RH_DAILY_{kind}" for kind in ("MAX", "MIN", "AVG")),
    *(f"SOIL_{kind}_{depth}_DAILY" for kind in ("MOISTURE", "TEMP") for depth in _DEPTHS),
)
_TMS = FileFormat(
    "TOMST TMS",
    r"^index,.*\bdate,.*\bt1,t2,t3,counts\b",
    {"date": "date", "t1": "tsoil_c", "counts": "theta 0-14cm"},  # T2 and T3 are at and above the surface
    cells={"t2": r"^(?!-200)-?\d"},  # a thermologger has T1 alone, and that is in the air
    headless=(
        r"\d+;[\d.:/ -]{8,};-?\d+(?:;-?[\d.,]+){4};\d+;\d",
        "index,date,zone,T1,T2,T3,counts,shake,error",
    ),
    station=r"^data_(\d{8})_",
    missing=(-200, -100),
    counts=("counts", "t1"),
)
_PORT = r"port ?(\d+) (teros ?\d+|\S+) (?:.* )??"
_QUALIFIERS = r"(?:_pi)?(?:_f)?((?:_\d+){0,3}(?:_a)?)"
SOIL_FORMATS = (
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
            _PORT + r"(?!matric |water )(\S+) (?:matric |water )?potential": (
                r"suction (\3) dry-negative¦port\1 \2"
            ),
            _PORT + r"((?:\d+ ?cm )?\S+) soil temperature": r"tsoil \3¦port\1 \2",
            _PORT + r"(\S+) temp": r"temperature \3¦port\1 \2",
            r"port.* (?:ec|permittivity)": "",  # the model's name may hold the words for other variables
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
    replace(  # several downloads joined by TMS Editor, with or without its own calibration
        _TMS,
        columns={"date": "date", "t1": "tsoil_c", "moisture": "theta m3/m3 0-14cm"},
        cells={"moisture": r"^0[.,]0*[1-9]"},
        headless=(
            r"\d+;[^;\n]+;[^;\n]+;\d\d?\.\d\d?\.\d{4}[\d: ]*(?:;(?:[-\d.,e]*|NA)){3};(?:\d*|NA);",
            "index,file,logger,date,T1,T2,T3,counts,moisture,error",
        ),
    ),
    _TMS,
    FileFormat("TOMST thermologger", _TMS.sign, {"date": "date", "t1": "tair_c"}, missing=_TMS.missing),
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
        headless=(r"\s*\d{5} +\d{8}(?: +\S+){26} *(?:\n|$)", ",".join(_USCRN_HEADINGS)),
        station_name=r"^CRND\d+-\d{4}-(\w+)",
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
                    "vpd": "vapour_kpa",
                }.items()
            },
            "rh" + _QUALIFIERS: "rh_pct",
        },
        station=r"site: *([\w-]+)|(?:flx|amf|icosetc)_([a-z]{2}-\w{3})_",
        formulas={"vpd.*": (lambda hpa, tair_c: sat_vapor_pressure(tair_c) - hpa / 10, "ta" + _QUALIFIERS)},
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
