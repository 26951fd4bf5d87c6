"""What each weather service, mesonet and reanalysis calls things. A new one is one more declaration here."""

from dataclasses import replace

import numpy as np

from soilresponse.io.file_format import FileFormat

# Headings that need no translation.
_PLAIN = {"(date|time(?:stamp)?|year|month|day|doy|station|lat(?:itude)?|lon(?:gitude)?|elevation)": r"\1"}
_WHOLE_NUMBERS = r"\A[^.]*\Z"
_UNIT = r" ?(\(.*\))"


def _ghcn(rain: str, temperature: str, wind: str) -> dict[str, str]:
    return _PLAIN | {
        "prcp": f"precip {rain}",
        "tavg": f"tair {temperature}",
        "t(min|max)": rf"t\1 {temperature}",
        "awnd": wind and f"wind {wind} at 10 m",
    }


_GHCN_TENTHS = _ghcn("0.1 mm", "0.1 c", "0.1 m/s")
_GHCN_LONG = FileFormat(
    "GHCN-Daily",
    r"\b(?:element|attr)\b",
    _GHCN_TENTHS | {"(?:station_?)?id": "station", "element|attr": "variable", "(?:data_)?value": "value"},
    cells={"element|attr": "^(?:prcp|tmax|tmin|tavg)$", "(?:data_)?value": _WHOLE_NUMBERS},
    headless=(r"[A-Z]{2}\w{9},\d{8},\w{4},", "ID,DATE,ELEMENT,DATA_VALUE,M_FLAG,Q_FLAG,S_FLAG,OBS_TIME"),
    tenths=True,
    flag=(".*value", "q.?flag"),
    bad="[A-Z]",
)
# Climate Data Online writes no units. Inches have two decimals, millimetres one, and °F none.
_GHCN_WIDE = FileFormat(
    "GHCN-Daily",
    r"\bstation\b&\bdate\b&\b(?:prcp|tmax|tmin)\b",
    _ghcn("", "", ""),
    guess=True,
    cells={"station": r"^(?:ghcnd:)?[a-z]{2}\w{9}$"},
    station_name="(?:station_)?name",
    flag=(r"\w+", r"\g<0>_attributes"),
    bad="^[^,]*,[A-Z]",
)
_GRIDMET = {
    "yyyy-mm-dd": "date",
    "pr" + _UNIT: r"precip \1",
    "(?:pet|eto)" + _UNIT: r"pet \1",
    "pr": "precip_mm",
    "pet|eto": "pet_mm",
    f"tmmn(?:{_UNIT})?": r"tmin \1",
    f"tmmx(?:{_UNIT})?": r"tmax \1",
    r"r(min|max) ?(?:\(%\))?": r"rh\1_pct",
    r"vs ?(?:\(m/s\))?": "wind m/s at 10 m",
    "(?:etr|vpd|th|sph).*": "",  # etr is for alfalfa
}
_OKLAHOMA = _PLAIN | {
    "stid": "station",
    "havg|relh": "rh_pct",
    "h(min|max)": r"rh\1_pct",
    "atot": "solar_mj",
    r"vwc?(\d\d)": r"theta \1cm",
}
_POWER = FileFormat(
    "NASA POWER",
    r"nasa/power|\b(?:prectot(?:corr)?|allsky_sfc_sw_dwn|t2m_max|t2m_min|rh2m|t2mdew)\b"
    r"&nasa/power|\byear,(?:mo|mm|doy)\b|\byyyymmdd\b",
    _PLAIN
    | {
        "(mo|mm|dy|dd|yyyymmdd)": r"\1",
        "hr": "hour",
        "prectot(?:corr)?": "precip (<mm>)",
        "t2m": "tair (<c>)",
        "t2m_(min|max)": r"t\1 (<c>)",
        "t2mdew": "dewpoint_c",
        "rh2m": "rh_pct",
        "allsky_sfc_sw_dwn": "solar (<>)",
        "ws2m": "wind (<m/s>)",
        "ws10m": "wind (<m/s>) at 10 m",
    },
    stated=r"^(?:{})\b.*\((.*)\)[ ,]*$",
    position=r"latitude[ ,]+(?P<lat>-?[\d.]+)[ ,]+longitude[ ,]+(?P<lon>-?[\d.]+)"
    r"(?:.*\n.*region[ ,=]+(?P<elevation_m>-?[\d.]+))?",
)
_DAYLIGHT_WATTS = r"srad(?:\W+w.m.?2\W*)?"
_DAYMET = FileFormat(
    "Daymet",
    r"\b(?:yday|dayl)\b&\b(?:prcp|tmax|tmin|dayl|srad)[ .]*\(?(?:mm.day|deg(?:rees)?.c|s|w.m.?2)\b",
    _PLAIN
    | {
        "yday": "doy",
        "(site)": r"\1",
        "altitude": "elevation_m",
        r"prcp\W+mm.day\W*": "precip_mm",
        r"t(min|max)\W+deg(?:rees)?.c\W*": r"t\1_c",
        r"vp\W+pa\W*": "vapour pressure pa",
        _DAYLIGHT_WATTS: "solar_mj",
        r"(?:dayl|swe)\b.*": "",
    },
    guess=True,
    labels=True,
    formulas={_DAYLIGHT_WATTS: (lambda watts, seconds: watts * seconds / 1e6, r"dayl\b.*")},
)
_PYFAO56 = FileFormat(
    "pyfao56 weather",
    r"year-doy,srad,tmax",
    {
        "year-doy": "date",
        "rain": "precip_mm",
        "srad": "solar_mj",
        "t(min|max)": r"t\1_c",
        "vapr": "vapour_kpa",
        "tdew": "dewpoint_c",
        "rh(min|max)": r"rh\1_pct",
        "wndsp": "wind m/s at <2> m",
    },
    stated=r"^(\d+(?:\.\d*[1-9])?)\.?0*,wind,speed",
    position=r"^(?P<elevation_m>-?[\d.]+),weather,station,elevation.*\n(?P<lat>-?[\d.]+),weather,station,lat",
)

WEATHER_FORMATS = (
    FileFormat(
        "DWD",
        "stations_id.*mess_datum|stationsindex.*vpg(?:fao|pm)",
        {
            "stations_id|stationsindex": "station",
            "(?:mess_)?datum": "date",
            "vpgfao|vpgpm": "pet_mm",
            "rsk|rs|r1|rws_10": "precip_mm",
            "tmk|tt_tu|tt_10": "tair_c",
            "tnk": "tmin_c",
            "txk": "tmax_c",
            "vpm": "vapour pressure hpa",
            "upm|rf_tu|rf_10": "rh_pct",
            "fg_strahl": "solar j/cm2",
            "sdk|sd_strahl": "sunshine_h",
            "fm": "wind m/s at 10 m",
        },
        ends="r1|rws_10",
        metadata_file="Metadaten_Geographie_{stem}.txt",
        position=r"^ *{station}; *(?P<elevation_m>-?[\d.]+); *(?P<lat>[\d.]+); *(?P<lon>[\d.]+);.*;"
        r"(?P<station_name>.*\S)",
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
        tenths=True,
        trace=-1,
        position=r"^#\s*{station}:?\s+(?P<lon>-?\d+\.\d+)\s+(?P<lat>-?\d+\.\d+)\s+(?P<elevation_m>-?\d+\.\d+)",
    ),
    FileFormat(
        "Météo-France",
        r"\b(?:num_poste\b.*\baaaammjj(?:hh)?|poste,date,.*\bq?(?:rr1?|t[nxm]))\b",
        _PLAIN
        | {
            "(?:num_)?poste": "station",
            "aaaammjj(?:hh)?": "date",
            "alti": "elevation_m",
            "rr1?": "precip_mm",
            "etpmon": "pet_mm",
            "etpgrille": "pet_mm",
            "tm?": "tair_c",
            "tn": "tmin_c",
            "tx": "tmax_c",
            "tsvm?": "vapour pressure hpa",
            "um?": "rh_pct",
            "un": "rhmin_pct",
            "ux": "rhmax_pct",
            "glot?": "solar j/cm2",
            "inst?": "sunshine min",
            "ffm?": "wind m/s at 10 m",
            "ff2m?": "wind_ms",
        },
        station_name="nom_usuel",
        ends="rr1|glo|ins",
        flag=(r"\w+", r"q\g<0>"),
        bad="^2",  # doubtful
    ),
    FileFormat(
        "Météo-France SIM2",
        r"\bpre(?:liq|nei)(?:_q)?\b",
        _PLAIN
        | {
            "lamb[xy]": "station",
            "(lat|lon)_dg": r"\1",
            "preliq(?:_q)?": "precip_mm",
            "etp(?:_q)?": "pet_mm",
            "t(?:_q)?": "tair_c",
            "tinf_h(?:_q)?": "tmin_c",
            "tsup_h(?:_q)?": "tmax_c",
            "hu(?:_q)?": "rh_pct",
            "ssi(?:_q)?": "solar j/cm2",
            "ff(?:_q)?": "wind m/s at 10 m",
        },
        formulas={"preliq(?:_q)?": (np.add, "prenei(?:_q)?")},  # rain and snow
    ),
    FileFormat(
        "GeoSphere Austria",
        r"\b(?:tl_mittel|tlmax|tlmin|cglo_j|so_h)\b|^(?:time,station|station,time(?=.*\bnied\b)),(?:.*,)?(?:rr|nied)\b",
        {
            "rr|nied": "precip_mm",
            "tl_mittel|tl|t": "tair_c",
            "tl?(min|max)": r"t\1_c",
            "dampf(?:_mittel)?": "vapour pressure hpa",
            "rf_mittel|rf|rel": "rh_pct",
            "cglo_j|strahl": "solar j/cm2",
            "cglo": "solar w/m2",
            "so_h|sonne": "sunshine_h",
            "vv_mittel|vv|ff": "wind m/s at 10 m",
            r"tb(\d+)": r"tsoil_c \1cm",
            r"ts(?:min|max)?|p(?:_.*)?|dd|.*_(?:i{1,3}|flag)|substation": "",  # ts is the air at 5 cm
        },
        guess=True,
        ends="rr|cglo|so_h",
        daily_starts=True,
        trace=-1,
    ),
    FileFormat(
        "Kansas Mesonet",
        r"\b(?:temp2m(?:avg|min|max)|relhum2m\w+|wspd2mavg|soiltmp\d+avg\d*)\b",
        {
            "precip": "precip_mm",
            "temp2mavg": "tair_c",
            "temp2m(min|max)": r"t\1_c",
            "relhum2mavg": "rh_pct",
            "relhum2m(min|max)": r"rh\1_pct",
            "sravg": "solar w/m2",
            "sr": "solar_mj",
            "wspd2mavg": "wind_ms",
            "wspd10mavg": "wind m/s at 10 m",
            r"soiltmp(\d+)avg655": r"tsoil_c \1cm",  # from the probe that measures water content
            r"soiltmp(\d+)avg": r"tsoil_c \1cm¦thermistor",
            r"(?:temp10m|relhum|wspd|wdir|soil(?:tmp|ec|ka|pa|vr)|pressure|slp|vpdef|precip2)\w*": "",
        },
        guess=True,
        ends=".*",
        bare_date_open=True,
    ),
    FileFormat(
        "Oklahoma Mesonet",
        r"^year,month,day,stid\b",
        _OKLAHOMA
        | {
            "rain": "precip (inches)",
            "tavg": "tair °f",
            "t(min|max)": r"t\1 °f",
            "2avg": "wind mph",
            "wspd": "wind mph at 10 m",
            "savg": "tsoil °f 10cm",
        },
        guess=True,
        missing=tuple(range(-999, -989)),
    ),
    FileFormat(
        "Oklahoma Mesonet, finer than a day",
        r"\bstid\b&\b(?:relh|tair|srad)\b",
        _OKLAHOMA | {"srad": "solar w/m2", r"rain|t[sbr]\d\d|ta9m": ""},
        guess=True,
        remark="RAIN is not used, since it is a running total; the daily summaries have each day's",
        missing=tuple(range(-999, -989)),
    ),
    FileFormat(  # in a layout of the user's own, the units may be too
        "Oklahoma Mesonet, rearranged",
        r"\batot\b&\bh(?:avg|min|max)\b|\bstid\b",
        _OKLAHOMA | {"w?2avg": "wind"},
        guess=True,
        missing=tuple(range(-999, -989)),
    ),
    replace(_GHCN_LONG, sign=r"\bdate,attr,value,a,b,c\b", flag=("value", "b")),
    _GHCN_LONG,
    replace(
        _GHCN_WIDE,
        sign=r"^station,date,latitude,longitude,elevation,name,",
        columns=_GHCN_TENTHS,
        guess=False,
        cells={"prcp|tmax|tmin|tavg": _WHOLE_NUMBERS},
        tenths=True,
    ),
    replace(
        _GHCN_WIDE,
        name="GHCN-Daily in inches and °F",
        columns=_ghcn("(inches)", "°f", "mph"),
        cells={**_GHCN_WIDE.cells, "prcp": r"\A(?![\s\S]*\.\d{3})[\s\S]*\.\d\d$"},
    ),
    replace(
        _GHCN_WIDE,
        name="GHCN-Daily in mm and °C",
        columns=_ghcn("mm", "°c", "m/s"),
        cells={
            **_GHCN_WIDE.cells,
            "prcp": r"\A(?:(?:-9999|\d+)(?:\.\d)?\n)+\Z",
            "prcp|tmax|tmin|tavg": r"\.[1-9]",  # 41.0 alone may be tenths that a program has saved again
        },
    ),
    replace(
        _GHCN_WIDE,
        name="GHCN-Daily in tenths",
        columns=_GHCN_TENTHS,
        cells={**_GHCN_WIDE.cells, "prcp": r"^[1-9]\d", "prcp|tmax|tmin|tavg": _WHOLE_NUMBERS},
        tenths=True,
    ),
    _GHCN_WIDE,
    replace(
        _POWER,
        sign=r"\A(?:lat,lon,)?year,mo,dy,hr,.*\bprectot",
        columns={**_POWER.columns, "prectot(?:corr)?": ""},
        remark="hourly rain is not used, since only the missing header tells mm/h from mm/d; "
        'give --column "PRECTOT*=precip:UNIT"',
    ),
    _POWER,
    replace(  # in a table of the user's own, with one row a day
        _POWER,
        sign=r"\A(?!.*\b(?:hr|hour)\b).*\b(?:prectot(?:corr)?|allsky_sfc_sw_dwn|t2mdew)\b",
        columns={**_POWER.columns, r"ts|t2m(?:_range|wet)|ws\d+m_\w+": ""},  # TS is of the surface
        guess=True,
        labels=True,
        cells={"date(?:time)?|time|": r"\A(?:(?:\d{8}|\d+[-/.]\d+[-/.]\d+)(?: 00:00:00)?\n)+\Z"},
    ),
    replace(
        _DAYMET,
        sign=r"\bdayl\b",
        columns={**_DAYMET.columns, "prcp": "precip_mm", "t(min|max)": r"t\1_c", "vp": "vapour pressure pa"},
        cells={"srad": r"^\d{3}", "vp": r"^\d{3}"},  # in W/m² and Pa, so nobody has converted the units
    ),
    _DAYMET,
    FileFormat(
        "gridMET",
        r"\btmm[nx]\b",
        _GRIDMET | {"srad" + _UNIT: r"solar \1", "srad": "solar w/m2"},
        guess=True,
        cells={"tmm[nx].*": r"^[23]\d\d\b"},  # in kelvin, so nobody has converted the units
    ),
    FileFormat("gridMET", r"\btmm[nx]\b|yyyy-mm-dd,.*\bpr ?\(mm\)", _GRIDMET, guess=True),
    FileFormat(
        "ERA5",
        r"\b(?:valid_)?time\b&\b(?:swvl[1-4]|ssrd|d2m)\b|\bvalid_time\b.*\b(?:tp|t2m|u10|stl[1-4])\b",
        {
            "tp": "precip (m)",
            "t2m": "tair",
            "d2m": "dewpoint_c",
            "ssrd": "solar_mj",
            "u10": "wind m/s at 10 m",
            **{
                f"{name}{number}": f"{ours} {layer}cm"
                for name, ours in (("swvl", "theta m3/m3"), ("stl", "tsoil"))
                for number, layer in enumerate(("0-7", "7-28", "28-100", "100-289"), 1)
            },
            "v10|[uv]100|skt|sp|pev": "",  # pev is not that of grass
        },
        guess=True,
        station=r"^reanalysis-(era5(?:-land)?)-",
        grid_cell=True,
        ends="tp|ssrd",
        daily_starts=True,
        formulas={
            "tp": (lambda metres: np.where((metres < 0) & (metres > -1e-5), 0, metres),),  # packing noise
            "d2m": (lambda degrees: np.where(degrees > 150, degrees - 273.15, degrees),),
            "ssrd": (lambda joules: joules / 1e6,),
            "u10": (np.hypot, "v10"),
        },
    ),
    FileFormat(
        "Open-Meteo",
        r"\butc_offset_seconds\b",
        {
            "location_id": "station",
            "precipitation(?:_sum)?" + _UNIT: r"precip \1",
            "rain(?:_sum)?" + _UNIT: r"precip \1",
            r"dew_?point_2m(?:_mean)? \(°c\)": "dewpoint_c",
            r"(?:apparent_|wet_bulb_|precipitation_hours|shortwave_radiation_instant).*": "",
        },
        guess=True,
        position=r"^{station},(?P<lat>-?[\d.]+),(?P<lon>-?[\d.]+),(?P<elevation_m>-?[\d.]+),-?\d+,[a-z]",
        ends="(?:precipitation|rain|et0|shortwave|sunshine).*",  # of the hour before
        daily_starts=True,
    ),
    replace(
        _PYFAO56, sign=f"{_PYFAO56.sign}&^s,reference,crop", columns={**_PYFAO56.columns, "etref": "pet_mm"}
    ),
    replace(_PYFAO56, remark="ETref is not used, since it is not stated to be that of grass"),
)
