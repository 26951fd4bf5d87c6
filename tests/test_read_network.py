"""Weather, properties of sites, the network file, data frames, and the commands `read` and `init`."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from reading import on, only_site, rows, said, sites_of, write

import soilresponse as sr
from soilresponse.physics.pet import hargreaves
from soilresponse.records import Site, to_records

VERSION_1 = Path(__file__).parent / "fixtures/network_v1"


@pytest.fixture
def folder(tmp_path):
    """Two loggers without weather, and a weather station that starts long before and ends after them."""
    for name in ("east", "west"):
        write(tmp_path / f"in/{name}.csv", "date,VWC_20cm", *rows("{t:%F},0.3{n}"))
    write(tmp_path / "in/met.csv", "date,rain mm,tmin,tmax", *rows("{t:%F},2,5,15", "2017-03-13", 1470))
    return tmp_path / "in"


def test_weather_joins_with_spin_up_forecast_and_pet(folder):
    sites = sites_of(folder, weather=folder / "met.csv", lat=47)
    assert list(sites) == ["east", "west"]
    site = sites["east"]
    assert [str(day) for day in site.dates[[0, -1]]] == ["2019-03-13", "2021-03-21"]
    assert (on(site, "theta", "2021-03-14"), site.precip_mm[-1], site.tair_c[0]) == (0.31, 2, 10)
    assert site.pet_mm == pytest.approx(hargreaves(site.dates, 47, 5.0, 15.0))
    assert "PET by Hargreaves" in said(folder, weather=folder / "met.csv", lat=47)
    assert "give --lat" in said(folder, weather=folder / "met.csv")


def test_a_forecast_file_extends_the_weather_but_two_stations_do_not_merge(folder, tmp_path):
    forecast = write(tmp_path / "ahead.csv", "time,precipitation_sum (mm)", *rows("{t:%F},7", "2021-03-20"))
    site = only_site(folder / "east.csv", weather=[folder / "met.csv", forecast])
    assert list(site.precip_mm[-4:]) == [2, 7, 7, 7]  # the gauge's last day may be unfinished
    other = shutil.copy(folder / "met.csv", tmp_path / "other.csv")
    with pytest.raises(sr.InputError, match="several stations"):
        sr.read(folder / "east.csv", weather=[folder / "met.csv", other])


def test_irrigation_adds_to_rain_from_elsewhere(folder):
    frame = pd.DataFrame(
        {"theta": 0.3, "irrigation (mm)": [10, None]}, pd.date_range("2021-03-13", periods=2)
    )
    site = only_site(frame, weather=folder / "met.csv")
    assert [on(site, "precip_mm", day) for day in ("2021-03-13", "2021-03-14")] == [12, 2]


def test_given_pet_is_never_patched_with_another_method():
    frame = pd.DataFrame({"theta": 0.3, "tair_c": 9.0, "pet_mm": [1.0] * 8 + [None] * 2})
    site = only_site(frame.set_index(pd.date_range("2021-03-13", periods=10)), lat=47)
    assert np.isnan(site.pet_mm).sum() == 2


def test_table_of_sites_wins_over_files_and_files_over_options(folder):
    lines = ["Site;Depth (m);clay_pct;Land use;replaced;weather", "east;0,35;22,5;meadow;2021-03-14;met.csv"]
    table = write(folder / "sites.csv", *lines, "gone;1;;;;")
    east, west = sites_of(folder, sites=table, depth_cm=10, clay_pct=5).values()
    assert (east.depth_cm, east.clay_pct, east.groups, east.precip_mm[0]) == (
        35,
        22.5,
        {"Land use": "meadow"},
        2,
    )
    assert (west.depth_cm, west.clay_pct, east.replaced) == (20, 5, (np.datetime64("2021-03-14"),))
    assert "west: not in the table of sites" in said(folder, sites=table)


def test_soil_properties_are_numbers_and_texture_stays_a_label(folder):
    header = "site,Sand (%),silt_pct,Bulk density (g/cm³),organic_carbon_pct,texture"
    table = write(folder / "sites.csv", header, "east,80.5,12,1.45,0.8,Loamy Sand", "west,,,,,peat")
    east, west = sites_of(folder, sites=table, weather=folder / "met.csv").values()
    assert (east.sand_pct, east.silt_pct, east.bulk_density, east.organic_carbon_pct) == (80.5, 12, 1.45, 0.8)
    assert (east.texture, east.groups) == ("loamy sand", {"texture": "Loamy Sand"})
    assert (west.texture, west.groups, np.isnan(west.sand_pct)) == ("", {"texture": "peat"}, True)
    site = only_site(FRAME.assign(sand_pct=80.5, texture="CLAY"))
    assert (site.sand_pct, site.texture) == (80.5, "clay")
    site = only_site(FRAME.assign(bulk_density=1450))
    assert np.isnan(site.bulk_density) and site.groups == {"bulk_density_label": "1450"}


def test_a_network_file_may_have_soil_properties_among_its_groups(folder):
    groups = 'groups = { sand_pct = 80.5, bulk_density = "high", texture = "loam" }'
    lines = ["format = 1", "silt_pct = 9", "[sites.east]", groups, "[sites.west]", "texture = 'Silt'"]
    sites = sites_of(write(folder / "network.toml", *lines))
    east = sites["east"]
    assert (east.sand_pct, east.silt_pct, east.texture, sites["west"].texture) == (80.5, 9, "loam", "silt")
    assert east.groups == {"bulk_density_label": "high", "texture": "loam"}


def test_sites_say_whose_weather_they_have(folder, tmp_path, command):
    assert [site.weather_id for site in sites_of(folder).values()] == ["east", "met", "west"]
    east, west = sites_of(folder, weather=folder / "met.csv").values()
    assert east.weather_id == west.weather_id
    shutil.copy(folder / "met.csv", tmp_path / "met.csv")
    table = write(folder / "sites.csv", "site,weather", "east,met.csv", "west,../met.csv")
    east, west = sites_of(folder, sites=table).values()
    assert east.weather_id != west.weather_id
    assert command("read", folder, "--sites", table, "--out", tmp_path / "a.csv").status == 0
    assert "weather" not in (tmp_path / "a.csv").read_text(encoding="utf-8")


def test_a_network_file_of_version_1_opens():
    sites = sites_of(VERSION_1)
    assert list(sites) == ["meadow_a_10cm", "meadow_b_30cm"]
    top, deep = sites.values()
    assert [on(top, key, "2020-06-02") for key in ("theta", "suction_kpa", "precip_mm")] == [0.3, 12, 4]
    assert (top.lat, top.clay_pct, deep.clay_pct, top.groups) == (47.2, 18, 31, {"treatment": "control"})
    assert (top.replaced, deep.replaced) == ((), (np.datetime64("2020-06-03"),))
    assert top.managed == (np.datetime64("2020-06-02"),)
    assert np.isfinite(deep.theta).sum() == 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lat = 4", "format = 1"),
        ("format = 2", "newer"),
        ("format = ", "not valid TOML"),
        ("format = 1\nlatitude = 4", "'latitude' is not a setting"),
        ("format = 1\n[sites.east]\nclay = 4", r"\[sites.east\]: 'clay' is not a setting.*clay_pct"),
        ("format = 1\n[[input]]\nfile = 'a'", r"\[\[input\]\]: 'file' is not a setting.*path"),
        ("format = 1\n[sites]\neast = 4", r"\[sites.east\] must be a table"),
        ("format = 1\nlat = 'north'", "must be a number"),
        ("format = 1\nweather = 3", "must be a path"),
        ("format = 1\nweather = 'rain.csv'", "does not exist"),
        ("format = 1\n[sites.eats]\nlat = 4", "names eats.*east"),
        ("format = 1\n[sites.east]\nreplaced = ['5/6/2019']", "2019-05-31"),
        ("format = 1\n[sites.east]\ngroups = { time = 'early' }", "cannot be called"),
    ],
)
def test_faults_in_a_network_file(folder, text, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.read(write(folder / "network.toml", text))


def test_init_drafts_a_network_that_finds_the_weather_and_is_never_overwritten(folder, command):
    assert command("init", folder).status == 0
    assert {name: (s.depth_cm, s.precip_mm[0]) for name, s in sites_of(folder).items()} == {
        "east": (20, 2),
        "west": (20, 2),
    }
    again = command("init", folder)
    assert (again.status, "exists already" in again.err) == (2, True)


def test_what_read_writes_reads_back_the_same(tmp_path, command):
    days = np.arange("2021-03-13", "2021-03-18", dtype="datetime64[D]")
    names = ["007", "NA", "=1+1", "../<b>ö", "a,b"]
    labels = {"irrigation": "none", "block": "01", "plot": "-x", "@home": "NA"}
    properties = {
        "depth_cm": 2.5,
        "lat": -9.99,
        "station": "s",
        "replaced": tuple(days[1:3]),
        "groups": labels,
    }
    theta, suction = [0.3, np.nan, 0.25, 0.2, 0.125], [-1, 2, np.nan, 800, 1500]
    records = to_records(
        [Site.of(name, days, theta=theta, suction_kpa=suction, **properties) for name in names]
    )
    table = records.to_dataframe().reset_index()
    table.to_parquet(tmp_path / "given.parquet")
    done = command("read", tmp_path / "given.parquet", "--out", tmp_path / "a.csv")
    assert (done.status, done.out, "5 sites, 2021-03-13 to 2021-03-17" in done.err) == (0, "", True)
    assert "\n'=1+1," in (tmp_path / "a.csv").read_text(encoding="utf-8")
    xr.testing.assert_equal(sr.read(tmp_path / "a.csv"), records)
    assert command("read", tmp_path / "a.csv", "--out", tmp_path / "a.csv").status == 2


def test_reading_options_reach_the_command(folder, tmp_path, command):
    options = ["--weather", folder / "met.csv", "--lat", -33, "--clay", 20, "--column", "VWC*=theta@35"]
    assert command("read", folder, *options, "--out", tmp_path / "a.csv").status == 0
    last = pd.read_csv(tmp_path / "a.csv").iloc[-1]
    assert (last.site, last.lat, last.clay_pct, last.depth_cm, last.pet_mm > 1) == ("west", -33, 20, 35, True)


DAYS = pd.date_range("2021-03-13", periods=3)
FRAME = pd.DataFrame({"date": DAYS, "theta": [0.3, None, 0.1]})


@pytest.mark.parametrize(
    "given",
    [
        FRAME,
        FRAME.set_index("date"),
        FRAME.set_index("date").rename_axis(None).to_period("D"),
        FRAME.iloc[::-1].assign(date=lambda frame: frame.date.dt.date),
        FRAME.assign(date=[20210313, 20210314, 20210315]).convert_dtypes(),
        FRAME.assign(site=pd.Categorical([7] * 3)).set_index(["site", "date"]),
        xr.Dataset({"theta": ("time", [0.3, 0.1])}, {"time": DAYS[::2]}),
        xr.Dataset({"theta": (("time", "site"), [[30], [np.nan], [10]])}, {"time": DAYS, "site": ["a"]}),
        xr.Dataset(
            {"vwc": (("site", "time"), [[30, np.nan, 10]], {"units": "%"})}, {"time": DAYS, "site": ["a"]}
        ),
    ],
)
def test_frames_and_datasets(given):
    site = only_site(given)
    assert site.theta == pytest.approx([0.3, np.nan, 0.1], nan_ok=True)
    assert site.dates[0] == DAYS[0]


def test_records_pass_the_gate_unchanged(folder):
    records = sr.read(folder, weather=folder / "met.csv", lat=47)
    xr.testing.assert_identical(sr.read(records), records)
    assert sr.read(records, clay_pct=12)["clay_pct"].values.tolist() == [12, 12]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (None, "Give files"),
        ([FRAME, FRAME], "one DataFrame"),
        (pd.DataFrame(), "no known variable"),
        (FRAME.drop(columns="date"), "no column of dates"),
        (xr.Dataset(), "dimensions"),
        (xr.Dataset({"theta": (("x", "y", "time"), np.ones((2, 2, 3)))}), "grid functions"),
        (
            xr.Dataset({"theta": (("site", "time"), np.ones((2, 3)))}, {"site": ["a", "a"], "time": DAYS}),
            "called 'a'",
        ),
    ],
)
def test_what_is_not_records(given, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.read(given)


def test_options_for_a_logger_do_not_bend_the_daily_weather_beside_it(tmp_path):
    logger = write(
        tmp_path / "a.csv", "date,vwc", *rows("{t:%m/%d/%Y %H:%M},0.3", "2021-03-02 01:00", 24, "h")
    )
    weather = write(tmp_path / "w.csv", "Datum,Regen mm", *rows("{t:%d.%m.%Y},{n}", "2021-03-01"))
    site = only_site(logger, weather=weather, dates="mdy", stamps="end")
    assert list(site.precip_mm) == [0, 1, 2, 3]
    assert site.theta == pytest.approx([np.nan, 0.3, np.nan, np.nan], nan_ok=True)


def test_init_says_why_a_folder_has_no_usable_readings(tmp_path, command):
    write(tmp_path / "a.csv", "date,VWC", *rows("{t:%F},2350"))
    done = command("init", tmp_path)
    assert (done.status, "raw counts" in done.err, (tmp_path / "network.toml").exists()) == (2, True, False)
