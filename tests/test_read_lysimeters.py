"""Many sensors on few loggers: series of downloads, plots with their own water, and one bad file of many."""

import re

import numpy as np
import pandas as pd
import pytest
from reading import on, only_site, rows, said, sites_of, write

import soilresponse as sr
from soilresponse.physics.pet import hargreaves


def download(path, start, value="0.3"):
    return write(path, "date,VWC", *rows("{t:%F}," + value, start, 20))


@pytest.mark.parametrize(
    ("names", "station"),
    [
        (("Auslesung 2021-03-20", "Auslesung 2021-03-30"), "Auslesung"),
        (("20210320_1200_north", "20210330_0900_north"), "north"),
        (("north 20.03.2021", "north 30.03.2021"), "north"),
        (("2021", "2022"), "hill"),
    ],
)
def test_downloads_named_by_date_are_one_logger(tmp_path, names, station):
    for name, start in zip(names, ("2021-03-01", "2021-03-11"), strict=True):
        download(tmp_path / f"hill/{name}.csv", start)
    site = only_site(tmp_path)
    assert (site.name, len(site.dates)) == (station, 30)
    assert "joined as downloads" in said(tmp_path)


@pytest.mark.parametrize(
    ("numbers", "second"), [((2021, 2022), "0.2"), ((2001, 2002), "0.3"), ((1, 2), "0.3")]
)
def test_numbered_plots_stay_apart(tmp_path, numbers, second):
    for number, value in zip(numbers, ("0.3", second), strict=True):
        download(tmp_path / f"plot_{number}.csv", "2021-03-01", value)
    assert list(sites_of(tmp_path)) == [f"plot_{number}" for number in numbers]


def test_an_input_wins_over_the_folder_that_holds_it(tmp_path):
    download(tmp_path / "hill/old.csv", "2021-03-01")
    download(tmp_path / "hill/new.csv", "2021-03-11")
    inputs = ["[[input]]", "path = '.'", "[[input]]", "path = 'hill'", "station = 'top'"]
    assert only_site(write(tmp_path / "network.toml", "format = 1", *inputs)).name == "top"


def test_known_dates_add_up_and_a_mistyped_row_is_named(tmp_path):
    write(tmp_path / "s.csv", "date,VWC_10cm,VWC_30cm", *rows("{t:%F},0.3,0.2"))
    write(tmp_path / "network.toml", "format = 1", "[sites.s]", "replaced = [2021-03-15]", "[sites.gone]")
    table = pd.DataFrame({"site": ["s_10cm", "s_3cm"], "replaced": "14.3.2021"})
    assert [list(map(str, site.replaced)) for site in sites_of(tmp_path, sites=table).values()] == [
        ["2021-03-14", "2021-03-15"],
        ["2021-03-15"],
    ]
    assert "s_3cm: expected, but in no file" in said(tmp_path, sites=table)


def test_labels_pair_sensors_and_follow_a_renamed_column(tmp_path):
    write(tmp_path / "a.csv", "site,date,P1,P2,P3", *rows("s,{t:%F},0.1,0.2,-300"))
    write(tmp_path / "b.csv", "site,date,New", *rows("s,{t:%F},0.4", "2021-03-17"))
    columns = ["P1=theta@30#A", "P2=theta@30#B", "P3=suction:-hPa@30#B", "New=theta@30#B"]
    sites = sites_of(tmp_path, columns=columns)
    assert list(sites) == ["s_a_30cm", "s_b_30cm"]
    assert (*sites["s_b_30cm"].theta[[0, -1]], sites["s_b_30cm"].suction_kpa[0]) == (0.2, 0.4, 30)


def water(path, **options):
    return [site.precip_mm[0] for site in sites_of(path, **options).values()]


@pytest.mark.parametrize(
    ("headings", "cells", "expected"),
    [
        ("rain mm,L1 Bewässerung mm", "1,5", [6, 1]),
        ("rain mm,L1 Bewässerung mm,L3 Bewässerung mm", "1,5,7", [6, 1]),
        ("rain mm,Bewässerung mm", "1,5", [6, 6]),
        ("L1 rain mm,L2 rain mm", "1,3", [1, 3]),
        ("L2 rain mm", "3", [3, 3]),
    ],
)
def test_a_plot_gets_its_own_water(tmp_path, headings, cells, expected):
    path = write(tmp_path / "s.csv", f"date,L1 VWC,L2 VWC,{headings}", *rows("{t:%F},0.3,0.2," + cells))
    assert water(path) == expected


def test_a_long_table_keeps_the_irrigation_of_each_plot(tmp_path):
    lines = [*rows("{t:%F},1,0.3,2,5"), *rows("{t:%F},2,0.3,2,0")]
    path = write(tmp_path / "s.csv", "date,Lysimeter,VWC,rain mm,irrigation mm", *lines)
    weather = write(tmp_path / "w.csv", "date,rain mm", *rows("{t:%F},1"))
    assert (water(path), water(path, weather=weather)) == ([7, 2], [6, 1])


def test_irrigation_of_unknown_plots_is_refused(tmp_path):
    path = write(tmp_path / "s.csv", "date,VWC,irrigation A mm,irrigation B mm", *rows("{t:%F},0.3,1,2"))
    with pytest.raises(sr.InputError, match="which sensors each waters"):
        sr.read(path)


def test_a_rain_counter_is_refused_though_it_is_reset_each_day():
    hours = pd.date_range("2021-03-01", periods=24 * 60, freq="h")
    rain = pd.Series(np.random.default_rng(0).poisson(0.2, len(hours)) * 0.2, hours, name="rain mm")
    assert only_site(rain.to_frame()).precip_mm.sum() == pytest.approx(rain.sum())
    with pytest.raises(sr.InputError, match="running total"):
        sr.read(rain.groupby(hours.date).cumsum().to_frame())


def test_minus_99_hpa_is_a_reading_only_where_the_soil_passes_it():
    tension = [-90, -99, -99, -110, -400, -99, -420, -9999, -430]
    site = only_site(pd.DataFrame({"tension hPa": tension}, pd.date_range("2021-03-01", periods=9)))
    assert site.suction_kpa == pytest.approx([9, 9.9, 9.9, 11, 40, np.nan, 42, np.nan, 43], nan_ok=True)


@pytest.mark.parametrize(
    ("columns", "days", "taken"),
    [
        ({"air temp": [22, 34]}, 60, False),  # a winter in °F, or a summer in °C
        ({"air temp": [22, 34]}, 400, True),
        ({"air temp": [10, 46]}, 400, False),
        ({"air temp": [5, 15], "rain (inches)": [1, 0]}, 60, False),
        ({"Lufttemperatur": [22, 34]}, 60, True),
    ],
)
def test_a_bare_temperature_is_celsius_only_if_it_cannot_be_fahrenheit(columns, days, taken):
    values = {name: np.linspace(*ends, days) for name, ends in columns.items()}
    frame = pd.DataFrame(values | {"theta": 0.3}, pd.date_range("2021-01-01", periods=days))
    assert ("tair_c" in sr.read(frame)) == taken


def test_a_forecast_with_temperature_alone_gets_the_level_of_the_records_pet(tmp_path):
    days = np.arange("2021-06-01", "2021-07-04", dtype="datetime64[D]")
    pet = 0.8 * hargreaves(days, 47, 10.0, 22.0)
    record = {"theta": 0.3, "precip_mm": 0, "tair_c": 15, "tmin_c": 10, "tmax_c": 22, "pet_mm": pet}
    frame = pd.DataFrame(record, days).astype(float)
    frame.loc["2021-07-01":, ["theta", "tair_c", "pet_mm"]] = np.nan
    frame.loc["2021-06-05", "pet_mm"] = np.nan
    site = only_site(frame, lat=47)
    assert site.pet_mm[-3:] == pytest.approx(pet[-3:])
    assert np.isnan(on(site, "pet_mm", "2021-06-05"))
    assert "days from 2021-07-01 have rain but no PET" in said(frame)


@pytest.mark.parametrize(
    "bad", [["date,theta", "2021-03-13,0.3x"], ["date,theta,rain", *rows("{t:%F},0.3,1")]]
)
def test_one_bad_file_stops_the_run_unless_it_may_be_skipped(tmp_path, command, bad):
    download(tmp_path / "in/good.csv", "2021-03-01")
    write(tmp_path / "in/bad.csv", *bad)
    write(tmp_path / "in/network.toml", "format = 1", "[sites.bad]", "lat = 47")
    stopped = command("read", tmp_path / "in", "--out", tmp_path / "a.csv")
    assert (stopped.status, "--skip-unreadable goes on without bad" in stopped.err) == (2, True)
    done = command("read", tmp_path / "in", "--skip-unreadable", "--out", tmp_path / "a.csv")
    assert (done.status, "LEFT OUT" in done.err) == (0, True)
    assert set(pd.read_csv(tmp_path / "a.csv").site) == {"good"}
    with pytest.raises(sr.InputError, match=r"No (records|usable)"):
        sr.read(tmp_path / "in/bad.csv", skip_unreadable=True)


@pytest.mark.parametrize("download", [None, "", "Service unavailable"])
def test_a_lost_sensor_closes_its_station_and_the_page_says_so(tmp_path, download):
    for name, kpa in {"top": "3x", "deep": "40", "other": "40"}.items():
        lines = rows("{t:%F},40,0", count=30) + rows("{t:%F}," + kpa + ",0", "2021-04-12", 1)
        write(tmp_path / f"{name}.csv", "date,suction_kpa,precip_mm", *lines)
    if download is not None:
        write(tmp_path / "top.csv", download)
    sites = pd.DataFrame({"site": ["top", "deep", "other"], "station": ["a", "a", "b"], "depth_cm": 35})
    records = sr.read(tmp_path, sites=sites, skip_unreadable=True)
    result = sr.SuctionModel.bundled().predict(records, today="2021-04-12")
    assert result.summary.set_index("site").may_drive.to_dict() == {"deep": "no", "other": "yes"}
    assert re.search(r"top.csv.*Nothing is cleared at their stations", result.html())


def test_todays_rain_so_far_does_not_hide_the_forecast(tmp_path):
    soil = write(tmp_path / "s.csv", "date,theta", *rows("{t:%F},0.3"))
    gauge = write(tmp_path / "gauge.csv", "date,precip_mm", *rows("{t:%F},1", count=8))
    forecast = write(tmp_path / "forecast.csv", "date,precip_mm", *rows("{t:%F},25", "2021-03-19", 5))
    rain = only_site(soil, weather=[gauge, forecast]).precip_mm
    assert rain.tolist() == [1] * 7 + [25] * 4


def test_init_offers_two_weather_stations_to_each_logger(tmp_path, command):
    write(tmp_path / "s.csv", "date,VWC_10cm,VWC_30cm", *rows("{t:%F},0.3,0.2"))
    for name, rain in (("hill", 1), ("vale", 2)):
        write(tmp_path / f"{name}.csv", "date,rain mm", *rows("{t:%F}," + str(rain)))
    assert command("init", tmp_path).status == 0
    text = (tmp_path / "network.toml").read_text(encoding="utf-8")
    assert text.count("[sites.") == 3
    write(tmp_path / "network.toml", text.replace('# weather = "vale.csv"', 'weather = "vale.csv"'))
    assert sites_of(tmp_path)["s_30cm"].precip_mm[0] == 2


def test_dwd_hourly_rain_and_daily_pet_are_one_station(tmp_path):
    hours = rows("  3379;{t:%Y%m%d%H};  3;  0.5;  1;-999;eor", "2021-03-13 01:00", 48, "h")
    write(tmp_path / "rain.txt", "STATIONS_ID;MESS_DATUM;QN_8;  R1;RS_IND;WRTR;eor", *hours)
    write(
        tmp_path / "pet.txt",
        "Stationsindex;Datum;TS05;VPGFAO;eor",
        *rows("3379;{t:%Y%m%d};4;1.1;eor", count=2),
    )
    site = only_site(tmp_path)
    assert (site.name, list(site.precip_mm), list(site.pet_mm)) == ("3379", [12, 12], [1.1, 1.1])
