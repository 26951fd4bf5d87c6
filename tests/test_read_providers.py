"""Weather services, mesonets, reanalyses and TOMST, in small made-up files."""

import zipfile

import numpy as np
import pytest
from reading import on, only_site, rows, said, sites_of, write

from soilresponse.errors import InputError

DAY = "2021-03-13"
HOURS = {"start": "2021-03-13 01:00", "count": 24, "step": "h"}
POWER = [
    "-BEGIN HEADER-",
    "NASA/POWER CERES/MERRA2 Native Resolution Daily Data",
    "Dates (month/day/year): 03/13/2021 through 03/16/2021",
    "Location: Latitude  -12.5   Longitude 30.25",
    "Elevation from MERRA-2: Average for 0.5 x 0.625 degree lat/lon region = 900.5 meters",
    "Parameter(s):",
]
GHCN = "USC00000001"
DAYMET = rows("{t:%F},40000,450,20,10,1000")
PROVIDERS = {
    "DWD soil, old": (
        ["Stationsindex;Datum;VPGH;BF10;VPGPM;eor", *rows("  44;{t:%Y%m%d};9;104;0.8;eor")],
        {"name": "44", "pet_mm": 0.8, "theta": np.nan},
    ),
    "DWD soil, new": (
        ["Stationsindex;Datum;BFGL01_AG;VPGFAO;VPGH;eor", *rows("  44;{t:%Y%m%d};55;1.1;9;eor")],
        {"pet_mm": 1.1, "theta": np.nan},
    ),
    "Meteo-France": (
        [
            "NUM_POSTE;NOM_USUEL;LAT;LON;ALTI;AAAAMMJJ;RR;QRR;TM;QTM",
            *rows("01001001;BOURG;46.2;5.2;240;{t:%Y%m%d};3.0;1;35.0;2"),
        ],
        {"name": "01001001", "precip_mm": 3, "tair_c": np.nan, "lat": 46.2, "elevation_m": 240},
    ),
    "SIM2": (
        ["LAMBX;LAMBY;DATE;PRENEI;PRELIQ;T;ETP;PE;SWI", *rows("600;24010;{t:%Y%m%d};1.5;2.0;1.0;0.4;3;0.9")],
        {"name": "600_24010", "precip_mm": 3.5, "pet_mm": 0.4, "tair_c": 1, "theta": np.nan},
    ),
    "GeoSphere": (
        ["time,station,rr,tl_mittel,tsmin", *rows("{t:%F}T00:00+00:00,105,-1.0,-1.0,-7")],
        {"name": "105", "precip_mm": 0, "tair_c": -1, "tsoil_c": np.nan},
    ),
    "Kansas": (
        [
            "TIMESTAMP,STATION,TEMP2MAVG,TEMP10MAVG,PRECIP,SOILTMP5AVG,SOILTMP5AVG655,SOILKA5CM,VWC5CM",
            *rows("{t},Hill,25,24,{n},10,11,20,0.3"),
        ],
        {"name": "Hill", "precip_mm": 1, "tair_c": 25, "tsoil_c": 11, "theta": 0.3},
    ),
    "Oklahoma": (
        ["YEAR,MONTH,DAY,STID,TAVG,SAVG,RAIN", *rows("{t.year},{t.month},{t.day},ABCD,50.0,-996.00,0.50")],
        {"name": "ABCD", "precip_mm": 12.7, "tair_c": 10, "tsoil_c": np.nan},
    ),
    "GHCN, no headings": (
        [*rows(GHCN + ",{t:%Y%m%d},PRCP,25,,,7,0700"), *rows(GHCN + ",{t:%Y%m%d},TAVG,-99,H,,S,")],
        {"name": GHCN, "precip_mm": 2.5, "tair_c": -9.9},
    ),
    "GHCN, long": (
        [
            "ID,DATE,ELEMENT,DATA_VALUE,M_FLAG,Q_FLAG,S_FLAG,OBS_TIME",
            *rows(GHCN + ",{t:%Y%m%d},PRCP,25,,,7,"),
            *rows(GHCN + ",{t:%Y%m%d},TAVG,400,,I,7,"),
        ],
        {"precip_mm": 2.5, "tair_c": np.nan},
    ),
    "GHCN, wide": (
        [
            "STATION,DATE,LATITUDE,LONGITUDE,ELEVATION,NAME,PRCP,PRCP_ATTRIBUTES,TAVG,TAVG_ATTRIBUTES",
            *rows(GHCN + ',{t:%F},40.5,-90.5,200.0,"A, IL US","   25",",,7","  400","H,X,S"'),
        ],
        {"precip_mm": 2.5, "tair_c": np.nan, "lat": 40.5},
    ),
    "CDO, standard": (
        ["STATION,NAME,DATE,PRCP,TAVG", *rows(GHCN + ',"A, IL US",{t:%F},0.50,50')],
        {"name": GHCN, "precip_mm": 12.7, "tair_c": 10},
    ),
    "CDO, metric": (
        ["STATION,NAME,DATE,PRCP,TAVG", *rows(GHCN + ',"A, IL US",{t:%F},0.5,25.0')],
        {"precip_mm": 0.5, "tair_c": 25},
    ),
    "CDO, metric and saved again": (
        ["STATION,DATE,PRCP,TAVG", *rows(GHCN + ",{t:%F},12,25.5")],
        {"precip_mm": 12, "tair_c": 25.5},
    ),
    "CDO, tenths": (
        ["STATION,STATION_NAME,DATE,PRCP,TAVG", *rows(f"GHCND:{GHCN}" + ",A IL US,{t:%Y%m%d},25,-99")],
        {"precip_mm": 2.5, "tair_c": -9.9},
    ),
    "GeoSphere, station first": (
        ["station,time,nied,t", *rows("105,{t:%F}T00:00+00:00,-1,25")],
        {"precip_mm": 0, "tair_c": 25},
    ),
    "Daymet, a few days below notes with numbers": (
        [
            "Projected: 1234567.89 123456.78",
            "Source: A; B; 1.2/3456",
            "Made: 2022-01-01",
            "year,yday,prcp (mm/day)",
            *rows("{t.year},{t.day_of_year},2.5", count=2),
        ],
        {"precip_mm": 2.5},
    ),
    "Daymet, all quoted": (
        [
            *['"A note"'] * 3,
            '"year","yday","prcp (mm/day)"',
            *rows('"2021","{t.day_of_year}","2.5"', count=2),
        ],
        {"precip_mm": 2.5},
    ),
    "POWER, beside a date and a probe": (
        ["date,T2M,TS,PRECTOTCORR,theta", *rows("{t:%F},25.5,30,0.4,0.3")],
        {"precip_mm": 0.4, "tair_c": 25.5, "theta": 0.3, "tsoil_c": np.nan},
    ),
    "POWER, day of year": (
        [
            *POWER,
            "T2M     MERRA-2 Temperature at 2 Meters (C)",
            "PRECTOTCORR     MERRA-2 Precipitation Corrected (mm/day)",
            "-END HEADER-",
            "YEAR,DOY,T2M,PRECTOTCORR,GWETTOP",
            *rows("{t.year},{t.day_of_year},25.5,0.4,0.7"),
        ],
        {"precip_mm": 0.4, "tair_c": 25.5, "theta": np.nan, "lat": -12.5, "lon": 30.25, "elevation_m": 900.5},
    ),
    "POWER, hourly": (
        [
            *POWER,
            "PRECTOTCORR     MERRA-2 Precipitation Corrected (mm/day)",
            "-END HEADER-",
            "YEAR,MO,DY,HR,PRECTOTCORR",
            *rows("{t.year},{t.month},{t.day},{t.hour},3.0", count=48, step="h"),
        ],
        {"precip_mm": 3},
    ),
    "POWER, made long": (
        ["YEAR,MO,DY,parameter,value", *rows("{t.year},{t.month},{t.day},PRECTOTCORR,0.4")],
        {"precip_mm": 0.4},
    ),
    "gridMET": (
        ["yyyy-mm-dd,pr(mm),tmmn(K),tmmx(K),etr(mm),pet(mm)", *rows("{t:%F},0.5,273.15,283.15,4,3")],
        {"precip_mm": 0.5, "tair_c": 5, "pet_mm": 3},
    ),
    "ERA5": (
        ["valid_time,tp,swvl2,latitude,longitude", *rows("{t},0.0005,0.3,47.1,8.2", **HOURS)],
        {"precip_mm": 12, "theta": 0.3, "depth_cm": 17.5},
    ),
    "Open-Meteo": (
        [
            "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation",
            "47.5,8.5,400.0,0,GMT,GMT",
            "",
            "time,rain (mm),precipitation (mm)",
            *rows("{t:%FT%H:%M},0.25,0.5", **HOURS),
        ],
        {"precip_mm": 12, "lat": 47.5},
    ),
    "ZENTRA Cloud": (
        [
            "z6-1,Port1,Port1",
            "# Records: 24,TEROS 21 Water Potential/Temp,TEROS 21 Water Potential/Temp",
            "Timestamps, kPa Matric Potential, degree_C Soil Temperature",
            *rows("{t:%Y/%m/%d %H:%M:%S},-0.1,25", **HOURS),
        ],
        {"name": "z6-1", "suction_kpa": 0.1, "tsoil_c": 25},
    ),
    "TMS, joined": (
        rows("{n};a.csv;202105_91234567;{t:%d.%m.%Y %H:%M:%S};9.5;8;7;2459;0.37;0"),
        {"theta": 0.37, "tsoil_c": 9.5, "tair_c": np.nan},
    ),
    "TOMST thermologger": (
        rows("{n};{t:%Y.%m.%d %H:%M};4;9,5;-200;-200;65535;206;0;", count=24, step="h"),
        {"tair_c": 9.5, "tsoil_c": np.nan},
    ),
}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_providers(tmp_path, provider):
    lines, expected = PROVIDERS[provider]
    site = only_site(write(tmp_path / "a.csv", *lines))
    found = {
        key: on(site, key, DAY) if np.ndim(getattr(site, key)) else getattr(site, key) for key in expected
    }
    assert found == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    "lines",
    [
        ["STATION,DATE,PRCP", *rows(GHCN + ",{t:%F},25.0")],
        ["date,PRECTOTCORR", *rows("{t},0.5", **HOURS)],
    ],
    ids=["tenths or millimetres", "an hour or a day"],
)
def test_rain_in_an_open_unit_is_not_taken(tmp_path, lines):
    with pytest.raises(InputError, match="--column"):
        sites_of(write(tmp_path / "a.csv", *lines))


def test_grass_is_taken_and_neither_alfalfa_nor_a_component_of_wind(tmp_path):
    head = "date,Reference ET alfalfa (mm),ETgrass (mm),u component of wind (m/s)"
    path = write(tmp_path / "a.csv", head, *rows("{t:%F},7,5,2"))
    assert on(only_site(path), "pet_mm", DAY) == 5
    assert "one component of the wind" in said(path)


def test_statistics_may_stand_above_the_units(tmp_path):
    head = ["Timestamp,AirTemperature,AirTemperature,Rain,ETo,ETo", ",max,min,total,grass,alfalfa"]
    site = only_site(write(tmp_path / "a.csv", *head, ",°F,°F,in,mm,mm", *rows("{t:%F},68,50,1,5,7")))
    assert [on(site, key, DAY) for key in ("tair_c", "precip_mm", "pet_mm")] == pytest.approx([15, 25.4, 5])


def test_a_few_days_of_pet_can_rule_out_inches(tmp_path):
    assert on(only_site(write(tmp_path / "a.csv", "date,ETo", *rows("{t:%F},3.5"))), "pet_mm", DAY) == 3.5


def test_a_table_of_ones_own_keeps_its_labels_beside_a_providers_columns(tmp_path):
    path = write(tmp_path / "a.csv", "date,treatment,theta,PRECTOTCORR", *rows("{t:%F},mulch,0.3,0.4"))
    assert only_site(path).groups == {"treatment": "mulch"}


def test_a_label_stays_in_the_name_of_its_site(tmp_path):
    path = write(tmp_path / "a.csv", "date,Moisture Absolute 1 (%),Moisture 2 (%)", *rows("{t:%F},20,30"))
    assert set(sites_of(path)) == {"a_absolute_1", "a_2"}


def pet_of(path, *lines):
    return on(only_site(write(path, *lines), lat=40), "pet_mm", DAY)


@pytest.mark.parametrize(
    "lines",
    [
        [
            "Latitude: 40  Longitude: -90",
            "year,yday,dayl (s),prcp (mm/day),srad (W/m^2),tmax (deg c),tmin (deg c),vp (Pa)",
            *rows("{t.year}.0,{t.day_of_year}.0,40000,0,450,20,10,1000"),
        ],
        ["time,dayl (s),srad (W/m2),tmax (degrees C),tmin (degrees C),vp (Pa)", *DAYMET],
        ["date,dayl,srad,tmax,tmin,vp", *DAYMET],
        [
            "date,dayl (s),srad (MJ/m2),tmax (deg c),tmin (deg c),vp (Pa)",
            *rows("{t:%F},40000,18,20,10,1000"),
        ],
        ["STATIONS_ID;MESS_DATUM;FG_STRAHL;TXK;TNK;VPM", *rows("44;{t:%Y%m%d};1800;20;10;10")],
        ["date,TX [degree_Celsius],TN [degree_Celsius],solar_mj,vapour_kpa", *rows("{t:%F},20,10,18,1")],
        ["date,tmmx,tmmn,srad,vapour_kpa", *rows("{t:%F},293.15,283.15,208.333,1")],
        [
            "ALLSKY_SFC_SW_DWN     All Sky Surface Shortwave Downward Irradiance (kW-hr/m^2/day)",
            "YEAR,MO,DY,T2M_MAX,T2M_MIN,ALLSKY_SFC_SW_DWN,T2MDEW",
            *rows("{t.year},{t.month},{t.day},20,10,5,6.97"),
        ],
    ],
    ids=["Daymet", "Daymet, respelt", "Daymet, bare", "Daymet, converted", "DWD", "TX", "gridMET", "POWER"],
)
def test_radiation_gives_the_pet_of_a_plain_table(tmp_path, lines):
    plain = pet_of(tmp_path / "a.csv", "date,tmax_c,tmin_c,solar_mj,vapour_kpa", *rows("{t:%F},20,10,18,1"))
    assert pet_of(tmp_path / "b.csv", *lines) == pytest.approx(plain, rel=1e-3)


@pytest.mark.parametrize(
    "lines",
    [
        ["TIMESTAMP,TA_F,SW_IN_F,VPD_F,WS_F", *rows("{t:%Y%m%d},15,208.333,7.053,3.74")],
        ["valid_time,t2m,d2m,ssrd,u10,v10", *rows("{t:%F},288.15,280.12,18000000,3,-4")],
    ],
    ids=["FLUXNET", "ERA5"],
)
def test_penman_monteith_from_daily_means(tmp_path, lines):
    head = "date,tmax_c,tmin_c,solar_mj,vapour_kpa,wind_ms"
    plain = pet_of(tmp_path / "a.csv", head, *rows("{t:%F},15,15,18,1,3.74"))
    assert pet_of(tmp_path / "b.csv", *lines) == pytest.approx(plain, rel=1e-3)


def test_the_files_of_an_era5_point_are_one_station(tmp_path):
    for group, heading, value in (("soil-waterabc", "swvl1", 0.3), ("precipitationxyz", "tp", 0.001)):
        lines = rows(f"{{t}},{value},47.1000001,8.2", **HOURS)
        name = f"reanalysis-era5-land-timeseries-sfc-{group}.csv"
        write(tmp_path / name, f"valid_time,{heading},latitude,longitude", *lines)
    site = only_site(tmp_path)
    assert (site.name, on(site, "precip_mm", DAY)) == ("era5-land_47.10_8.20", pytest.approx(24))


@pytest.mark.parametrize(("crop", "is_used"), [("S", True), ("T", False)])
def test_pyfao56_gives_the_reference_of_grass_only(tmp_path, crop, is_used):
    path = write(
        tmp_path / "a.wth",
        f"     {crop} Reference crop - Short ('S') or Tall ('T')",
        " 361.0000000 Weather station elevation (z) (m)",
        "  33.0000000 Weather station latitude (decimal degrees)",
        "  10.0000000 Wind speed measurement height (m)",
        "Year-DOY   Srad   Tmax   Tmin  Wndsp   Rain  ETref   MorP",
        *rows("{t:%Y-%j}  18.00  20.00  10.00   2.00   0.25   7.50      M"),
    )
    site = only_site(path)
    assert (on(site, "precip_mm", DAY), site.lat, site.elevation_m) == (0.25, 33, 361)
    assert (on(site, "pet_mm", DAY) == 7.5) == is_used
    assert "at 10 m" in said(path)


def test_dwd_zip_gives_the_latest_position_and_the_name(tmp_path):
    places = [
        "Stations_id;Stationshoehe;Geogr.Breite;Geogr.Laenge;von_datum;bis_datum;Stationsname",
        "    44;   40.00; 52.1000;  8.1000;19690101;20000507;Altdorf",
        "    44;   44.00; 52.9000;  8.2000;20000508;        ;Mühlbach",
    ]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("Metadaten_Geographie_00044.txt", "\r\n".join(places).encode("cp1252"))
        lines = ["STATIONS_ID;MESS_DATUM; RSK; TMK;eor", *rows("  44;{t:%Y%m%d};1.0;9.0;eor")]
        archive.writestr("produkt_klima_tag_20210313_20210316_00044.txt", "\r\n".join(lines))
    site = only_site(tmp_path / "a.zip")
    assert (site.name, site.lat, site.lon, site.elevation_m) == ("44", 52.9, 8.2, 44)
    assert site.groups["station_name"] == "Mühlbach"
    assert on(site, "pet_mm", DAY) > 0


def test_uscrn_sites_keep_their_number_and_show_their_name(tmp_path):
    line = "03047 {t:%Y%m%d} 2.4 -96.61 39.10" + " 10.0" * 6 + " C" + " 50" * 6 + " 0.3 0.3" + " -99.000" * 8
    path = write(tmp_path / "CRND0103-2021-TX_Monahans_6_ENE.txt", *rows(line))
    assert sites_of(path)["03047_5cm"].groups["station_name"] == "TX_Monahans_6_ENE"
    assert "03047: is TX_Monahans_6_ENE" in said(path)
