"""Any table, as people save and type it."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import on, only_site, rows, said, sites_of, workbook, write

import soilresponse as sr
from soilresponse.io import limits
from soilresponse.io.vocabulary import understand

THETA = [0.301, 0.312, 0.295, 0.28]
DAYS = pd.date_range("2021-03-13", periods=4)


@given(
    separator=st.sampled_from([",", ";", "\t", "|"]),
    comma=st.booleans(),
    spelling=st.sampled_from(
        ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%d.%m.%y", "%Y%m%d", "%d %b %Y", "%B %d, %Y"]
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.booleans(),
    case=st.sampled_from([str, str.upper]),
)
def test_resaving_changes_nothing(
    tmp_path_factory, separator, comma, spelling, encoding, line_end, title, case
):
    table = pd.DataFrame({"Standort": "Bözberg", "Datum": DAYS.strftime(spelling), "VWC (m³/m³)": THETA})
    text = table.rename(columns=case).to_csv(sep=separator, decimal=".,"[comma], index=False)
    text = ("Export, 12 plots\n\n" if title else "") + text + "\nTotal\n"
    path = tmp_path_factory.mktemp("saved") / "plot.csv"
    path.write_bytes(text.replace("\n", line_end).encode(encoding))
    site = only_site(path)
    assert (site.name, list(site.theta), list(site.dates)) == ("Bözberg", THETA, list(DAYS.date))


def test_a_lone_greek_letter_is_not_taken_for_windows_text(tmp_path):
    path = write(tmp_path / "plot.csv", "date,θ", *rows("{t:%F},0.3{n}"))
    assert list(only_site(path).theta) == [0.30, 0.31, 0.32, 0.33]


@pytest.mark.parametrize(
    ("heading", "variable", "unit", "depth_cm"),
    [
        ("Teneur en eau 30 cm (%)", "theta", "%", 30),
        ("SoilWaterContent_0.05mSensor1", "theta", None, 5),
        ("Soil Moisture Percent -2in (pct)", "theta", "%", 5.08),
        ("soil_moisture_0_to_7cm (m³/m³)", "theta", "m³/m³", 3.5),
        ("VWC1-20cm", "theta", None, 20),
        ("SWC_CF1_0x15_1_Avg", "theta", None, 15),
        ("Saugspannung 35cm [hPa]", "suction_kpa", "hPa", 35),
        ("pressure head 20 cm (cm)", "suction_kpa", "cm", 20),
        ("Soil moisture (cbar)", "suction_kpa", "cbar", None),
        ("Température du sol 10 cm", "tsoil_c", None, 10),
        ("AirTF_Avg", "tair_c", "°F", None),
        ("temperature_2m_max (°C)", "tmax_c", "°C", None),
        ("Rain_in_Tot", "precip_mm", "inches", None),
        ("Niederschlag in mm", "precip_mm", "mm", None),
        ("ETP (0.1 mm)", "pet_mm", "0.1 mm", None),
        ("wind_speed_10m (km/h)", "wind_ms", "km/h at 10 m", None),
        *(
            (heading, "", None, None)
            for heading in ("VWC_Std", "VWC raw", "VWC_Max", "Rain rate", "ET", "PTemp")
        ),
    ],
)
def test_headings(heading, variable, unit, depth_cm):
    meaning = understand(heading)
    assert (meaning.variable, meaning.unit and meaning.unit.name) == (variable, unit)
    assert meaning.depth_cm == pytest.approx(depth_cm or np.nan, nan_ok=True)


@pytest.mark.parametrize(
    ("heading", "cell", "variable", "expected"),
    [
        ("theta", "31.5", "theta", 0.315),
        ("suction (hPa)", "500", "suction_kpa", 50),
        ("Matric potential (MPa)", "-1.5", "suction_kpa", 1500),
        ("suction (pF)", "3", "suction_kpa", 100),
        ("tension cm", "-600", "suction_kpa", 60),
        ("rain (inches)", "0.5", "precip_mm", 12.7),
        ("air temperature (°F)", "50", "tair_c", 10),
        ("tair", "283.15", "tair_c", 10),
    ],
)
def test_units(tmp_path, heading, cell, variable, expected):
    site = only_site(write(tmp_path / "a.csv", f"date,{heading}", *rows("{t:%F}," + cell)))
    assert getattr(site, variable) == pytest.approx(expected)


@pytest.mark.parametrize("sign", [1, -1])
def test_ponded_soil_does_not_read_as_dry(tmp_path, sign):
    table = pd.DataFrame({"date": DAYS, "matric potential (kPa)": sign * np.array([-2, 5, 40, 70])})
    assert list(only_site(table).suction_kpa) == [-2, 5, 40, 70]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["date,suction", *rows("{t:%F},35.5")], "suction_kpa:UNIT"),
        (["date,rain", *rows("{t:%F},0.{n}")], "precip_mm:UNIT"),
        (["date,Niederschlag", *rows("{t:%F},1{n}")], "precip_mm:UNIT"),
        (["date,matric potential (kPa)", *rows("{t:%F},4.{n}")], "positive or negative"),
        (["date,VWC (%)", *rows("{t:%F},0.3{n}")], "look like fractions"),
        (["date,VWC", *rows("{t:%F},0.3{n}"), *rows("{t:%F},1{n}", "2021-04-01")], "seems to switch"),
        (["date,pet_mm", *rows("{t:%F},-2.5", count=30)], "is negative"),
        (["date,pet_mm", *rows("{t:%F},25", count=30)], "too high"),
        (["date,pet_mm", *rows("{t:%F},0.1", count=365)], "too low"),
        (["date,precip_mm", *rows("{t:%F},10{n}", count=30)], "running total"),
        (["date,theta", *rows("{t:%d/%m/%Y},0.3", "2021-03-01")], "--dates dmy or --dates mdy"),
        (["date,theta", *rows("{t:%d/%m/%Y},0.3", "2020-01-01", 30, "MS")], "--dates"),
        (
            ["date,theta", *rows("{t:%d.%m.%y},0.3", count=15), "32.03.21,0.3"],
            "line 17.*'32.03.21' is not a date",
        ),
        (["date,theta", "2021-01-03,0.3", "2021-02-03,0.3", "13/03/2021,0.3", "2021-01-04,0.3"], "two ways"),
        (["date,theta", *rows("{t:%F},0.3"), "2919-03-17,0.3"], "line 6.*outside the years"),
        (["date,theta", *rows("{t:%F},0.3"), "2091-03-17,0.3"], "2091-03-17 is over 20 years"),
        (["date,theta", *rows("{t:%F},0,3")], "decimal comma"),
        (["date,theta", *rows("{t:%F},0.3"), "2021-03-20,ca. 0.3"], "line 6, column 'theta'"),
        (["date;suction_kpa", "2021-03-13;1,234", "2021-03-14;850"], "thousands"),
        (["date,theta,remark", '2021-03-12,0.3,"wet', *rows("{t:%F},0.3,")], "quotation mark"),
        (
            ["date,theta,tair_c", *rows("{t:%F},0.3,5"), "date,tair_c,theta", "2021-04-01,5,0.3"],
            "other headings",
        ),
        (["date,theta", *rows("{t:%F},0.2", count=9), *rows("{t:%F},0.3", count=9)], "HEADING=site"),
        (["site,date,theta", "a,2021-03-13,0.3", ",2021-03-14,0.3"], "name no site"),
        (["date,theta,lat", *rows("{t:%F},0.3,147")], "from -90 to 90"),
        (["date,VWC", *rows("{t:%F},2350")], "raw counts"),
        (["date,soil moisture (mm)", *rows("{t:%F},45")], "unit is not one of this variable"),
        (["date,colour", *rows("{t:%F},red")], "no known variable"),
        (["theta,precip_mm", "0.3,1"], "no column of dates"),
        (["date,theta"], "no row with a date"),
        ([], "is empty"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_with_its_cause(tmp_path, lines, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.read(write(tmp_path / "a.csv", *lines))


def test_options_settle_what_is_open(tmp_path):
    path = write(tmp_path / "a.csv", "when,T8,rain,VWC", *rows("{t:%d/%m/%Y},-4{n},0.5,0.3", "2021-03-01"))
    columns = ["T8=suction:-hPa@35", "precip:inches=rain", "vwc=ignore"]
    site = only_site(path, columns=columns, dates="dmy")
    assert on(site, "suction_kpa", "2021-03-02") == pytest.approx(4.1)
    assert (site.depth_cm, site.precip_mm[0]) == (35, 12.7)
    assert np.isnan(site.theta).all()
    for option, cause in [
        ("T9=theta", "No file has a column"),
        ("T8=wet", "variables are"),
        ("T8=theta:kg", "units"),
    ]:
        with pytest.raises(sr.InputError, match=cause):
            sr.read(path, columns=[option, "rain=ignore"], dates="dmy")


def test_single_odd_values_are_left_to_the_checks(tmp_path):
    lines = [*rows("{t:%F},0.3,0,1.5", count=30), "2021-04-12,7.5,900,-0.2", "2021-04-13,-9999,#DIV/0!,n/a"]
    site = only_site(write(tmp_path / "a.csv", "date,theta,precip_mm,pet_mm", *lines))
    assert (site.theta[-1], site.precip_mm[-1], site.pet_mm[-1], len(site.dates)) == (7.5, 900, -0.2, 31)


def test_a_thousands_sign_does_not_turn_a_missing_code_into_a_reading(tmp_path):
    path = write(tmp_path / "a.csv", "date;VWC (%)", "2021-03-13;31,5", "2021-03-14;9.999", "2021-03-15;30,5")
    assert only_site(path).theta == pytest.approx([0.315, np.nan, 0.305], nan_ok=True)


@pytest.mark.parametrize(
    ("headings", "template"),
    [
        ("date,time", "{t:%d/%m/%Y},{t:%H:%M}"),
        ("timestamp", "{t:%m/%d/%y %I:%M:%S %p}"),
        ("time", "{t:%Y-%m-%dT%H:%M}+02:00"),
        ("year,month,day,hour", "{t.year},{t.month},{t.day},{t.hour}"),
        ("year,doy,time", "{t.year},{t.day_of_year},{t.hour}00"),
        ("Datum", "{t:%Y%m%d%H}"),
    ],
)
def test_hours_make_days_and_an_incomplete_day_has_no_rain(tmp_path, headings, template):
    lines = rows(template + ",{n},0.5", "2021-03-13", 60, "h")
    site = only_site(write(tmp_path / "a.csv", headings + ",VWC %,rain mm", *lines))
    assert site.dates[0] == np.datetime64("2021-03-13")
    assert site.theta == pytest.approx([0.115, 0.355, 0.535])
    assert site.precip_mm == pytest.approx([12, 12, np.nan], nan_ok=True)


def test_stamps_may_end_their_interval(tmp_path):
    path = write(tmp_path / "a.csv", "date,rain mm", *rows("{t},0.5", "2021-03-13 01:00", 24, "h"))
    assert list(only_site(path, stamps="end").precip_mm) == [12]


def test_a_reprogrammed_logger_keeps_whole_days_at_both_steps(tmp_path):
    lines = rows("{t},0.1", "2021-03-01", 144 * 6, "10min") + rows("{t},0.5", "2021-03-07", 24 * 6, "h")
    del lines[200]
    rain = only_site(write(tmp_path / "a.csv", "date,rain mm", *lines)).precip_mm
    assert rain == pytest.approx([14.4, np.nan] + [14.4] * 4 + [12] * 6, nan_ok=True)


def test_monthly_totals_are_not_daily_rain(tmp_path):
    path = write(tmp_path / "a.csv", "date,theta,rain mm", *rows("{t:%F},0.3,55", "2021-01-01", 9, "MS"))
    assert np.isnan(only_site(path).precip_mm).all()


def test_overlapping_downloads_merge_and_contradictions_are_reported(tmp_path):
    first, second = rows("a,{t},1", count=36, step="h"), rows("a,{t},1", "2021-03-14", 48, "h")
    write(tmp_path / "1.csv", "site,date,rain mm", *first)
    write(tmp_path / "2.csv", "site,date,rain mm", *second)
    assert list(only_site(tmp_path).precip_mm) == [24, 24, 24]
    write(tmp_path / "3.csv", "site,date,rain mm", "a,2021-03-14 02:00,5", "a,2021-03-14 03:00,1")
    assert only_site(tmp_path).precip_mm == pytest.approx([24, np.nan, 24], nan_ok=True)
    assert "disagree" in said(tmp_path)


def test_every_sensor_is_a_site_and_suction_pairs_up_by_depth(tmp_path):
    headings = (
        "date,VWC_A_10cm,VWC_B_10cm,VWC_30cm,Tension_30cm_kPa,Tension_60cm_kPa,Tsoil_30cm,VWC_90cm,rain_mm"
    )
    path = write(tmp_path / "s.csv", headings, *rows("{t:%F},0.1,0.2,0.3,30,60,8,,2"))
    sites = sites_of(path)
    assert list(sites) == ["s_a_10cm", "s_b_10cm", "s_30cm", "s_60cm"]
    paired = sites["s_30cm"]
    assert (paired.theta[0], paired.suction_kpa[0], paired.tsoil_c[0], paired.station) == (0.3, 30, 8, "s")
    assert all(site.precip_mm[0] == 2 for site in sites.values())
    assert "(VWC_90cm): set aside: no readings" in said(path)


@pytest.mark.parametrize(("numbers", "depths"), [((10, 30), [10, 30]), ((1, 5), [np.nan, np.nan])])
def test_bare_numbers_are_depths_only_if_they_cannot_be_a_count(tmp_path, numbers, depths):
    path = write(tmp_path / "s.csv", "date,theta_{},theta_{}".format(*numbers), *rows("{t:%F},0.1,0.2"))
    assert sr.read(path)["depth_cm"].values == pytest.approx(depths, nan_ok=True)


def test_long_table(tmp_path):
    readings = ["0.2,Bodenfeuchte,31,%", "0.2,Saugspannung,250,hPa", "0.4,Bodenfeuchte,35,%", ",Regen,3,mm"]
    lines = [line for reading in readings for line in rows("Au,{t:%F}," + reading)]
    sites = sites_of(write(tmp_path / "a.csv", "Station,Datum,Tiefe (m),Parameter,Wert,Einheit", *lines))
    assert list(sites) == ["Au_20cm", "Au_40cm"]
    assert [getattr(sites["Au_20cm"], key)[0] for key in ("theta", "suction_kpa", "precip_mm")] == [
        0.31,
        25,
        3,
    ]


def test_plots_in_a_row_above_the_headings(tmp_path):
    path = write(tmp_path / "s.csv", ",North,,South,", "date,VWC,Temp,VWC,Temp", *rows("{t:%F},0.1,5,0.2,6"))
    assert {name: (s.theta[0], s.tsoil_c[0]) for name, s in sites_of(path).items()} == {
        "s_north": (0.1, 5),
        "s_south": (0.2, 6),
    }


def test_sheets_are_plots_or_years_and_share_a_weather_sheet(tmp_path):
    def sheet(heading, value, days=DAYS):
        return [["A title"], [], ["Date", heading], *([day, value] for day in days)]

    plots = {"east": sheet("theta", 0.2), "west": sheet("theta", 0.3), "met": sheet("rain mm", 4)}
    sites = sites_of(workbook(tmp_path / "a.xlsx", **plots, about=[["Ask the office"]]))
    assert {name: (s.theta[0], s.precip_mm[0]) for name, s in sites.items()} == {
        "a_east": (0.2, 4),
        "a_west": (0.3, 4),
    }
    years = {"2021": sheet("theta", 0.2), "2022": sheet("theta", 0.3, DAYS + pd.Timedelta(days=365))}
    assert list(only_site(workbook(tmp_path / "b.xlsx", **years)).theta[[0, -1]]) == [0.2, 0.3]


def test_parquet(tmp_path):
    pd.DataFrame({"theta": THETA}, DAYS.tz_localize("Asia/Tokyo")).to_parquet(tmp_path / "a.parquet")
    assert on(only_site(tmp_path / "a.parquet"), "theta", "2021-03-13") == THETA[0]


def test_a_folder_names_what_it_sets_aside_and_keeps_equal_stems_apart(tmp_path):
    for name in ("east/plot.csv", "west/plot.csv", ".hidden/plot.csv", "results/cleaned.csv"):
        write(tmp_path / name, "date,theta", *rows("{t:%F},0.3"))
    write(tmp_path / "results/run.json", '{"program": "soilresponse", "outputs": ["cleaned.csv"]}')
    write(
        tmp_path / "filled.csv", "date,theta,theta_low,theta_high,source", *rows("{t:%F},0.3,0.2,0.4,model")
    )
    write(tmp_path / "readme.txt", "Date and VWC", "", "Dug in on 2021-03-01 by hand.", "Mown twice.", "Ask.")
    write(tmp_path / "map.png", "")
    (tmp_path / "east/up").symlink_to(tmp_path)
    assert list(sites_of(tmp_path)) == ["east/plot", "west/plot"]
    assert all(name in said(tmp_path) for name in ("results", "filled.csv", "readme.txt", "map.png"))


@pytest.mark.parametrize("name", ["a.zip", "a.xlsx", "a.parquet", "a.stm"])
def test_damaged_files(tmp_path, name):
    with pytest.raises(sr.InputError, match=name):
        sr.read(write(tmp_path / name, "PK\x03\x04 and no more"))


def test_sizes_past_the_limit_are_refused_unread(tmp_path, monkeypatch):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(limits.MOST_FILE_BYTES + 1)
    with pytest.raises(sr.InputError, match="the limit is 1 GB"):
        sr.read(tmp_path / "big.csv")
    monkeypatch.setattr(limits, "MOST_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", "0" * 2000)
    with pytest.raises(sr.InputError, match="unpacked"):
        sr.read(tmp_path / "a.zip")


@given(at=st.integers(0, 150), cut=st.integers(0, 9), put=st.text('",;\n\0 -:e9²date', max_size=4))
def test_damage_gives_records_or_a_message(tmp_path_factory, at, cut, put):
    text = "\n".join(["site,date,theta,rain mm,lat", *rows("a,{t},0.3,1,47")])
    path = write(tmp_path_factory.mktemp("damaged") / "a.csv", text[:at] + put + text[at + cut :])
    try:
        assert sr.read(path).sizes["site"] > 0
    except sr.InputError as error:
        assert "a.csv" in str(error)


def test_depths_and_units_in_rows_below_the_headings(tmp_path):
    head = ["Bis:;16.03.2021", "Datum;Saugspannung;Saugspannung", ";20 cm;35 cm", ";cbar;hPa"]
    sites = sites_of(write(tmp_path / "s.csv", *head, *rows("{t:%d.%m.%Y};3,5;40")))
    assert {name: site.suction_kpa[0] for name, site in sites.items()} == {"s_20cm": 3.5, "s_35cm": 4}


def test_a_position_above_the_table_serves_for_pet(tmp_path):
    head = ["latitude,longitude", "-33.9,18.4", "", "time,temperature_2m_max (°C),temperature_2m_min (°C)"]
    site = only_site(write(tmp_path / "s.csv", *head, *rows("{t:%F},25,15")))
    assert (site.lat, site.lon, np.isfinite(site.pet_mm).all()) == (-33.9, 18.4, True)


def test_spot_readings_by_plot_and_replicate(tmp_path):
    lines = [
        "Date,Plot,Treatment,Rep,VWC (%)",
        "1/29/25,1,dry,1,21",
        "1/29/25,1,dry,2,23",
        "1/29/25,2,wet,1,31",
    ]
    sites = sites_of(write(tmp_path / "s.csv", *lines, "2/5/25,2,wet,1,33"))
    assert {name: s.groups["Treatment"] for name, s in sites.items()} == {
        "s_1_1": "dry",
        "s_1_2": "dry",
        "s_2_1": "wet",
    }


def test_one_pattern_names_many_columns(tmp_path):
    path = write(tmp_path / "s.csv", "date,L1,L2", *rows("{t:%F},0.1,0.2"))
    assert list(sites_of(path, columns={"*": "theta"})) == ["s_l1", "s_l2"]


def test_a_label_typed_once_in_another_case_is_kept(tmp_path):
    first, *lines = rows("{t},{n},dry")
    path = write(tmp_path / "a.csv", "date,rain mm,treatment", first.replace("dry", "Dry"), *lines)
    assert only_site(path).groups == {"treatment": "dry"}


def test_a_row_without_a_date_changes_neither_days_nor_labels(tmp_path):
    lines = [*[",,"] * 5, *rows("{t},{n},dry"), "Total,6,all"]
    site = only_site(write(tmp_path / "a.csv", "date,rain mm,treatment", *lines), stamps="end")
    assert (on(site, "precip_mm", "2021-03-13"), site.groups) == (1, {"treatment": "dry"})
