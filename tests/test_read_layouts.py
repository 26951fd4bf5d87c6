"""Dates in parts, sensors named by several columns, and long tables."""

import numpy as np
import pytest
from reading import on, only_site, rows, said, sites_of, write

from soilresponse.errors import InputError


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("YR,MO,DY", "{t.year},{t.month},{t.day}"),
        ("DD,MM,YYYY", "{t:%d,%m,%Y}"),
        ("Año,Mes,Día", "{t.year}.0,{t.month}.0,{t.day}.0"),
        ("Year,Month,Date", "{t:%Y,%b,%d}"),
        ("year,julian day", "{t.year},{t.day_of_year}"),
        ("Year,Day,Time", "{t.year},{t.day_of_year},1230"),
        ("Year,DoY,Hour", "{t.year},{t.day_of_year},12.5"),
        ("Year,DOY,Hour", "{t.year},{t.day_of_year}.5,12"),
        ("YR,MO,DY,HR", "{t:%Y,%m,%d},12"),
        ("date,mm,HR", "{t:%F},5,80"),
        ("when", "{t:%Y-%j}"),
        ("date", "{t:%Y%j}"),
    ],
)
def test_dates_in_parts(tmp_path, headings, cells):
    site = only_site(write(tmp_path / "a.csv", f"{headings},theta", *rows(cells + ",0.2{n}", "2020-12-30")))
    assert (str(site.dates[0]), list(site.theta)) == ("2020-12-30", [0.2, 0.21, 0.22, 0.23])


def test_a_day_of_year_counted_from_zero_is_refused(tmp_path):
    with pytest.raises(InputError, match="0 is no day of the year"):
        only_site(write(tmp_path / "a.csv", "year,doy,theta", "2021,0,0.2", "2021,1,0.2"))


def table(path, headings, levels):
    lines = [line for key, level in levels.items() for line in rows(f"{key},{{t:%F}},{level}")]
    return write(path / "a.csv", f"{headings},date,theta", *lines)


def first_values(path):
    return {name: site.theta[0] for name, site in sites_of(path).items()}


def test_several_columns_name_a_station(tmp_path):
    path = table(tmp_path, "Garden,Location", {"A,NE": 0.1, "A,SW": 0.2, "B,NE": 0.3, "C,NA": 0.4})
    assert first_values(path) == {"A_NE": 0.1, "A_SW": 0.2, "B_NE": 0.3, "C": 0.4}
    assert [site.station for site in sites_of(path).values()] == ["A_NE", "A_SW", "B_NE", "C"]
    assert "(Garden): taken as part of each station's name" in said(path)


def test_several_columns_name_a_sensor(tmp_path):
    path = table(tmp_path, "Plot No,Sensor,crop", {"1,x,rye": 0.1, "1,y,rye": 0.2, "2,x,rye": 0.3})
    assert first_values(path) == {"a_1_x": 0.1, "a_1_y": 0.2, "a_2_x": 0.3}


def test_a_column_that_is_not_needed_leaves_the_names_alone(tmp_path):
    assert first_values(table(tmp_path, "farm,site", {"A,n": 0.1, "B,s": 0.2})) == {"n": 0.1, "s": 0.2}


def test_statistics_are_not_taken_for_sensors(tmp_path):
    with pytest.raises(InputError, match="disagree"):
        sites_of(table(tmp_path, "kind", {"min": 0.1, "max": 0.2}))


def test_sensors_that_take_turns_are_not_averaged(tmp_path):
    lines = rows("7,{t},0.1", count=8, step="6h") + rows("8,{t},0.3", "2021-03-13 00:07", 8, "6h")
    path = write(tmp_path / "a.csv", "device_id,time,theta", *lines)
    assert first_values(path) == pytest.approx({"7": 0.1, "8": 0.3})


def test_a_replaced_logger_stays_one_site(tmp_path):
    lines = rows("7,{t},0.1") + rows("8,{t},0.3", "2021-03-17")
    assert len(only_site(write(tmp_path / "a.csv", "device_id,time,theta", *lines)).theta) == 8


def test_a_word_among_the_depths_labels_its_sensor(tmp_path):
    sites = sites_of(table(tmp_path, "depth", {"10cm": 0.1, "vertical": 0.2}))
    assert (sites["a_10cm"].depth_cm, sites["a_vertical"].theta[0]) == (10, 0.2)
    assert np.isnan(sites["a_vertical"].depth_cm)


def test_variables_may_be_named_under_any_heading(tmp_path):
    lines = rows("{t:%F},soil moisture,25,%") + rows("{t:%F},rain,2,mm")
    site = only_site(write(tmp_path / "a.csv", "date,what,reading,unit", *lines))
    assert (on(site, "theta", "2021-03-13"), on(site, "precip_mm", "2021-03-13")) == (0.25, 2)


def test_points_are_named_by_their_position(tmp_path):
    path = table(tmp_path, "lat,lon", {"10.5,5.5": 0.1, "11.5,5.5": 0.2})
    assert first_values(path) == {"10.5_5.5": 0.1, "11.5_5.5": 0.2}
