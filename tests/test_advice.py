"""Following a message's advice leads to the right values."""

import re

import numpy as np
import pandas as pd
import pytest
from reading import only_site, rows, said, sites_of, write

import soilresponse as sr
from soilresponse.io.vocabulary import UNITS_OF, declared, usual_units

YEAR = pd.date_range("2021-01-01", periods=365)
DAY = np.arange(365)
RAIN = np.where(DAY % 4 == 0, 1.3 + DAY % 23, 0.0)
WARMTH = 12 - 12 * np.cos(DAY / 58.1)
SUN = 15 - 10 * np.cos(DAY / 58.1)
KPA = 5.0 + DAY % 70


def table(**columns):
    return pd.DataFrame({"date": YEAR, **columns})


def message(data, **options):
    try:
        return said(data, **options)
    except sr.InputError as error:
        return str(error)


def advised(data, unit="", **options):
    """The options that the message offers for columns that it names, with UNIT filled in."""
    offered = re.findall(r'--column "((?!HEADING)[^"]*)"', message(data, **options))
    assert offered
    return [option.replace("UNIT", unit) for option in offered]


@pytest.mark.parametrize(
    ("heading", "written", "unit", "variable", "right"),
    [
        ("suction", KPA * 10, "hPa", "suction_kpa", KPA),
        ("rain", RAIN / 25.4, "inches", "precip_mm", RAIN),
        ("matric potential (kPa)", KPA / 10, "+kPa", "suction_kpa", KPA / 10),
        ("VWC (%)", 0.2 + KPA / 500, "m3/m3", "theta", 0.2 + KPA / 500),
        ("VWC (m3/m3)", 20 + KPA / 5, "", "theta", 0.2 + KPA / 500),
        ("soil moisture (mm)", 20 + KPA / 5, "%", "theta", 0.2 + KPA / 500),
        ("water potential (MPa)", -10 * KPA, "", "suction_kpa", KPA),
        ("precip_mm", RAIN / 1000, "", "precip_mm", RAIN),
        ("precip_mm", RAIN / 86400, "", "precip_mm", RAIN),
        ("precip_mm", (RAIN / 25.4).round(2) * (DAY > 0) + 0.01 * (DAY == 0), "", "precip_mm", None),
        ("precip_mm", (RAIN * 10).round(), "", "precip_mm", RAIN),
        ("rain (inches)", RAIN, "", "precip_mm", RAIN),
        ("rain (mm)", -RAIN, "", "precip_mm", RAIN),
        ("rain (mm)", np.where(RAIN > 0, RAIN, -1), "", "precip_mm", RAIN),
        ("rain", np.where(RAIN > 0, RAIN * 10, -1), "0.1 mm", "precip_mm", RAIN),
        ("pet_mm", -SUN / 5, "", "pet_mm", SUN / 5),
        ("pet_mm", SUN * 2, "", "pet_mm", SUN / 5),
        ("pet_mm", SUN / 5 / 25.4, "", "pet_mm", SUN / 5),
        ("tair_c", WARMTH * 1.8 + 32, "", "tair_c", WARMTH),
        ("tair_c", WARMTH + 273.15, "", "tair_c", WARMTH),
        ("tair_c", WARMTH * 10, "", "tair_c", WARMTH),
        ("air temperature", WARMTH * 1.8 + 32, "F", "tair_c", WARMTH),
    ],
)
def test_a_unit_a_sign_or_a_code(heading, written, unit, variable, right):
    data = table(**{heading: written})
    site = only_site(data, columns=advised(data, unit))
    assert getattr(site, variable) == pytest.approx(written * 25.4 if right is None else right)


@pytest.mark.parametrize(
    ("variable", "right", "factor"),
    [
        ("solar_mj", SUN, 1 / 0.0864),
        ("solar_mj", SUN, 100),
        ("solar_mj", SUN, 1000),
        ("solar_mj", SUN, 1 / 3.6),
        ("rh_pct", 50 + SUN, 0.01),
        ("vapour_kpa", SUN / 15, 10),
        ("sunshine_h", SUN / 3, 60),
    ],
)
def test_an_ingredient_of_pet_in_another_unit(variable, right, factor):
    def weather(values):
        return table(tmin_c=WARMTH - 5, tmax_c=WARMTH + 5, **{variable: values})

    wrong = weather(right * factor)
    pet = only_site(wrong, lat=47, columns=advised(wrong, lat=47)).pet_mm
    assert pet == pytest.approx(only_site(weather(right), lat=47).pet_mm)


def test_hourly_watts_under_megajoules():
    hours = pd.date_range("2021-06-01", periods=24 * 12, freq="h")
    data = pd.DataFrame({"date": hours, "tair_c": 15.0, "solar_mj": 500.0 * (hours.hour // 12)})
    assert advised(data) == ["solar_mj=solar_mj:W/m²"]


def test_wet_soil_at_many_megapascals():
    data = table(theta=0.35, **{"suction (MPa)": KPA})
    assert only_site(data, columns=advised(data)).suction_kpa == pytest.approx(KPA)


def test_minus_one_is_never_turned_into_rain():
    data = table(precip_mm=np.where(DAY % 4 == 1, -1, RAIN))
    assert "sign" not in message(data)
    assert ":-" not in message(data)
    rain = only_site(data, columns=[advised(data)[0].replace("is 0", "is missing")]).precip_mm
    assert np.isnan(rain[1])
    assert (np.nansum(rain), np.nanmin(rain)) == pytest.approx((RAIN.sum(), 0))


def test_a_desert_confirms_its_unit():
    data = table(precip_mm=RAIN / 100)
    (confirming,) = re.findall(r"confirm the unit with (\S+)\.", message(data))
    assert only_site(data, columns={"precip_mm": confirming}).precip_mm == pytest.approx(RAIN / 100)


@pytest.mark.parametrize("variable", sorted(UNITS_OF.keys() - {"temperature"}))
def test_every_unit_that_is_offered_can_be_typed(variable):
    for name in usual_units(variable).split(", "):
        assert declared(f"{variable}:{name}", "x").unit.name == name


def test_all_questions_of_a_station_come_at_once():
    tensiometers = {f"suction_{n}": KPA * 10 for n in (1, 2, 3)}
    data = table(**tensiometers, rain=RAIN / 25.4)
    suction, rain = advised(data, "UNIT")
    sites = sites_of(data, columns=[suction.replace("UNIT", "hPa"), rain.replace("UNIT", "inches")])
    assert [site.suction_kpa[0] for site in sites.values()] == [5, 5, 5]


def test_a_pattern_is_offered_only_if_it_fits_no_other_column():
    data = table(**{f"suction_{n}": KPA for n in (10, 20, 30)}, suction_sd=0.1)
    assert len(advised(data)) == 3


def test_a_running_total_is_left_out():
    data = table(theta=0.3, precip_mm=np.cumsum(RAIN + 0.1))
    assert np.isnan(only_site(data, columns=advised(data)).precip_mm).all()


def test_readings_that_only_seem_to_switch_their_unit():
    percent = np.where(DAY < 100, 0.4 + DAY % 3 / 10, 15.0)
    data = table(VWC=percent)
    assert only_site(data, columns=advised(data)).theta == pytest.approx(percent / 100)


def test_two_gauges_become_one_or_two_stations():
    data = table(sand_rain_mm=RAIN, slate_rain_mm=RAIN * 1.2, tair_c=WARMTH)
    one, *both = advised(data)
    assert only_site(data, columns=[one]).precip_mm == pytest.approx(RAIN)
    sites = sites_of(data, columns=both)
    assert sites["site_slate"].precip_mm == pytest.approx(RAIN * 1.2)
    assert sites["site_sand"].precip_mm == pytest.approx(RAIN)
    assert sites["site_sand"].tair_c == pytest.approx(WARMTH)


@pytest.mark.parametrize("water", ["rain", "irrigation"])
def test_two_gauges_go_to_their_plots(water):
    data = table(east_vwc=0.2, west_vwc=0.3, **{f"{water}_mm_a": RAIN, f"{water}_mm_b": RAIN * 2})
    data = data.assign(precip_mm=0.0) if water == "irrigation" else data
    (offer,) = re.findall(r'"\w+=(\w+)#LABEL"', message(data))
    sites = sites_of(data, columns={f"{water}_mm_a": f"{offer}#east", f"{water}_mm_b": f"{offer}#west"})
    assert [site.precip_mm[0] for site in sites.values()] == [1.3, 2.6]


def test_gauges_side_by_side_stop_no_soil_station():
    data = table(theta=0.3, rain_mm_a=RAIN, rain_mm_b=RAIN * 1.1)
    assert only_site(data, columns=advised(data)).precip_mm == pytest.approx(RAIN * 1.1)


def test_the_check_that_doubts_the_unit_of_suction():
    rain = np.where(DAY % 2, 12.0, 0)
    data = table(suction_kpa=30.0 + DAY % 7 * 10, precip_mm=rain, pet_mm=2.0)
    (option,) = re.findall(r'"HEADING=(.*?)"', sr.check(data).flags.reason[0])
    assert only_site(data, columns={"suction_kpa": option}).suction_kpa[0] == 3


def test_two_thermometers_that_differ():
    data = table(theta=0.3, air_temp_c_a=WARMTH, air_temp_c_b=WARMTH + 6)
    assert np.isnan(only_site(data).tair_c).all()
    assert only_site(data, columns=advised(data)).tair_c == pytest.approx(WARMTH)


def test_the_column_that_was_passed_over():
    data = table(precip_mm=RAIN, radar_rain_mm=RAIN * 2)
    assert only_site(data, columns=advised(data)).precip_mm == pytest.approx(RAIN * 2)


def test_humidity_and_temperature_of_plots():
    data = table(**{f"Plot {n} humidity": 20.0 + n for n in (1, 2, 3)}, **{"Air humidity (%)": 60})
    assert [s.theta[0] for s in sites_of(data, columns=advised(data)).values()] == [0.21, 0.22, 0.23]
    data = table(VWC=0.3, **{"Temp (F)": 50})
    assert only_site(data, columns=advised(data)).tsoil_c == pytest.approx(10)


def test_a_valve_that_is_an_amount_after_all(tmp_path):
    path = write(tmp_path / "a.csv", "time,precip_mm,irrigation", *rows("{t},0,1", count=48, step="h"))
    assert not only_site(path).precip_mm.any()
    assert list(only_site(path, columns=advised(path, "mm")).precip_mm) == [24, 24]


def test_a_column_wrongly_known_by_its_unit():
    data = table(theta=0.3, **{"belt (m/s)": 2.0})
    assert 'by the unit alone; if it is not, give --column "HEADING=ignore"' in said(data)
    assert "wind" not in said(data, columns=["belt (m/s)=ignore"])


def test_depths_without_a_unit(tmp_path):
    wide = table(vwc_50=0.2, vwc_200=0.3, soil_temp_c_200=8.0)
    long = table(theta=0.3, depth=200)
    listed = {"sites": pd.DataFrame({"site": ["site"], "depth": [200]})}
    for data, options in ((wide, {}), (long, {}), (table(theta=0.3), listed)):
        assert "cm is a guess; give --depth-unit" in said(data, **options)
        assert list(sites_of(data, depth_unit="mm", **options).values())[-1].depth_cm == 20
        assert "guess" not in said(data, depth_unit="mm", **options)
    wide.to_csv(tmp_path / "a.csv", index=False)
    write(tmp_path / "network.toml", "format = 1", 'depth_unit = "mm"')
    assert sites_of(tmp_path)["a_20cm"].tsoil_c[0] == 8


def test_sensors_that_share_a_name(tmp_path):
    lines = [*rows("{t:%F},0.2,1.5", count=9), *rows("{t:%F},0.3,2.5", count=9)]
    path = write(tmp_path / "a.csv", "date,theta,x", *lines)
    assert '--column "HEADING=site"' in message(path)
    assert [site.theta[0] for site in sites_of(path, columns=["x=site"]).values()] == [0.2, 0.3]
    for name, theta in (("b", 0.2), ("c", 0.3)):
        write(tmp_path / "in" / f"{name}.csv", "site,date,theta", *rows(f"x,{{t:%F}},{theta}"))
    assert "its own station in a network file" in message(tmp_path / "in")
    inputs = (f'[[input]]\npath = "{name}.csv"\nstation = "{name}"' for name in "bc")
    write(tmp_path / "in" / "network.toml", "format = 1", *inputs)
    assert sites_of(tmp_path / "in")["c"].theta[0] == 0.3


def test_weather_that_is_missing_unknown_or_of_several_stations(tmp_path):
    soil = write(tmp_path / "soil.csv", "date,theta", *rows("{t:%F},0.3"))
    assert "give a weather file with --weather" in said(soil)
    odd = write(tmp_path / "odd.csv", "date,theta,N", *rows("{t:%F},0.1,2.5"))
    assert "Name its columns with --column" in message(soil, weather=odd)
    assert only_site(soil, weather=odd, columns=["N=precip:mm"]).precip_mm[0] == 2.5
    lines = [*rows("a,{t:%F},1,9"), *rows("b,{t:%F},2,9")]
    two = write(tmp_path / "two.csv", "station,date,precip_mm,tair_c", *lines)
    assert "`weather_station` in the table of sites" in message(soil, weather=two)
    options = {"weather": two, "sites": pd.DataFrame({"site": ["soil"], "weather_station": ["b"]})}
    assert "no PET; give --lat" in said(soil, **options)
    site = only_site(soil, lat=47, **options)
    assert site.precip_mm[0] == 2
    assert (site.pet_mm > 0).all()


def test_days_ahead_without_pet():
    data = table(
        theta=np.where(DAY < 360, 0.3, np.nan), precip_mm=RAIN, pet_mm=np.where(DAY < 360, 2, np.nan)
    )
    assert "their air temperature and --lat" in said(data)
    assert np.isfinite(only_site(data.assign(tair_c=WARMTH + 9), lat=47).pet_mm).all()


def test_a_bad_file_is_skipped_and_a_lost_sensor_retired(tmp_path):
    write(tmp_path / "in" / "good.csv", "date,theta", *rows("{t:%F},0.3"))
    write(tmp_path / "in" / "bad.csv", "date,suction", *rows("{t:%F},30"))
    assert "--skip-unreadable goes on without bad" in message(tmp_path / "in")
    assert only_site(tmp_path / "in", skip_unreadable=True).theta[0] == 0.3
    good, sites = tmp_path / "in" / "good.csv", pd.DataFrame({"site": ["good", "good_old"]})
    assert "list it as `retired`" in said(good, sites=sites)
    assert not only_site(good, sites=sites.assign(retired=["", "2020-01-01"])).missing_sensors


@pytest.mark.parametrize(
    ("wrong", "advice", "right"),
    [
        ("depth_cm = 20", "must start with `format = 1`", "format = 1\ndepth_cm = 20"),
        ('[[input]]\npath = "in\\a.csv"', "with / between folders", '[[input]]\npath = "in/a.csv"'),
        ("[[input]]\npath = 3", "a path in quotation marks", '[[input]]\npath = "in"'),
        ("depth = 20", "Those allowed there are .*depth_cm", "depth_cm = 20"),
        ('groups = "dry"', '{ treatment = "dry" }', 'groups = { treatment = "dry" }'),
        ("columns = { theta = 1 }", '"VWC_1" = "theta:%@20"', 'columns = { theta = "theta:%@20" }'),
        ('columns = ["theta"]', "HEADING=VARIABLE", 'columns = ["theta=theta:%@20"]'),
        ('dates = "iso"', "dmy, mdy or ymd", 'dates = "ymd"'),
        ('depth_unit = "ft"', "cm, mm, m or in", 'depth_unit = "in"'),
        ("[sites.b]\nlat = 47", "They hold a", "[sites.a]\nlat = 47"),
    ],
)
def test_the_network_file(tmp_path, wrong, advice, right):
    write(tmp_path / "in" / "a.csv", "date,theta", *rows("{t:%F},30"))
    top = "" if "format" in right else "format = 1"
    assert re.search(advice, message(write(tmp_path / "network.toml", top, wrong)))
    assert only_site(write(tmp_path / "network.toml", top, right)).theta[0] == 0.3


def test_the_table_of_sites(tmp_path):
    soil, sites = write(tmp_path / "a.csv", "date,theta", *rows("{t:%F},0.3")), tmp_path / "sites.csv"
    for lines, advice in [
        (["site,lat"], "List the sites"),
        (["site,lat", "a,47", "a,48"], "Keep one"),
        (["name,lat", "a,47"], "no column `site`"),
    ]:
        assert advice in message(soil, sites=write(sites, *lines))
    assert only_site(soil, sites=write(sites, "site,lat", "a,47")).lat == 47
