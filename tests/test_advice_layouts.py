"""Following a message about dates, keys or a provider leads to the right values."""

import numpy as np
import pytest
from reading import on, only_site, rows, said, sites_of, write

from soilresponse.errors import InputError

DAY = "2021-03-13"
PLAIN = ["date,theta", *rows("{t:%F},0.2")]


def refused(path, advice, **options):
    with pytest.raises(InputError) as error:
        sites_of(path, **options)
    assert advice in str(error.value)


@pytest.mark.parametrize(
    ("cells", "roles"),
    [
        ("{t.year},{t.month},{t.day}", ["year", "month", "day"]),
        ("{t.year},{t.month},{t.day}", ["date", "date", "date"]),
        ("{t.day},{t.month},{t.year}", ["date", "date", "date"]),
        ("{t.year},{t.day_of_year},5", ["year", "doy", "ignore"]),
        ("{t.year},{t.day_of_year},5", ["date", "date", "ignore"]),
        ("{t:%d%b%Y},12:00,5", ["date", "date", "ignore"]),
    ],
)
def test_naming_the_date(tmp_path, cells, roles):
    path = write(tmp_path / "a.csv", "A,B,C,theta", *rows(cells + ",0.2{n}"))
    refused(path, '"HEADING=date"')
    assert on(only_site(path, columns=dict(zip("ABC", roles, strict=True))), "theta", "2021-03-14") == 0.21


def test_naming_the_parts_where_day_and_month_could_be_swapped(tmp_path):
    path = write(tmp_path / "a.csv", "A,B,C,theta", *rows("{t:%Y,%d,%m},0.2{n}", "2021-03-01"))
    refused(path, "=month and =day", columns=dict.fromkeys("ABC", "date"))
    site = only_site(path, columns={"A": "year", "B": "day", "C": "month"})
    assert on(site, "theta", "2021-03-02") == 0.21


def test_naming_one_part_as_the_date(tmp_path):
    path = write(tmp_path / "a.csv", "Season,month,day,theta", *rows("{t:%Y,%m,%d},0.2"))
    refused(path, '"HEADING=date"')
    assert on(only_site(path, columns={"Season": "date"}), "theta", DAY) == 0.2


@pytest.mark.parametrize(
    ("role", "names"), [("site", ["1_1", "1_2", "2_1"]), ("sensor", ["a_1_1", "a_1_2", "a_2_1"])]
)
def test_naming_several_columns_that_tell_sensors_apart(tmp_path, role, names):
    levels = {"1,1": 0.1, "1,2": 0.2, "2,1": 0.3}
    lines = [line for key, level in levels.items() for line in rows(f"{key},{{t:%F}},{level}")]
    path = write(tmp_path / "a.csv", "A,B,date,theta", *lines)
    refused(path, "=site")
    sites = sites_of(path, columns={"A": role, "B": role})
    assert {name: site.theta[0] for name, site in sites.items()} == dict(
        zip(names, levels.values(), strict=True)
    )


def test_naming_a_site_beside_a_column_that_is_known(tmp_path):
    lines = rows("1,NE,{t:%F},0.1") + rows("1,SW,{t:%F},0.2") + rows("2,NE,{t:%F},0.3")
    path = write(tmp_path / "a.csv", "A,Location,date,theta", *lines)
    refused(path, "=site")
    sites = sites_of(path, columns={"A": "site"}).values()
    assert [(site.station, site.theta[0]) for site in sites] == [("1_NE", 0.1), ("1_SW", 0.2), ("2_NE", 0.3)]


def test_naming_a_variable(tmp_path):
    path = write(tmp_path / "a.csv", "date,X", *rows("{t:%F},20"))
    refused(path, '(numbers in X). Name one with --column "HEADING=VARIABLE:UNIT", such as theta:%')
    assert only_site(path, columns={"X": "theta:%"}).theta[0] == 0.2


@pytest.mark.parametrize(
    ("unit", "variable", "value"), [("mm", "precip_mm", 20), ("%", "theta", 0.2), ("°C", "tair_c", 20)]
)
def test_a_stated_unit_suggests_the_variable_also_in_a_folder(tmp_path, unit, variable, value):
    write(tmp_path / "a.csv", "date,who,V,X", f",,V,{unit}", *rows("{t:%F},me,12,20"))
    refused(tmp_path, f"(numbers in V [V], X [{unit}])")
    refused(tmp_path, f'--column "X={variable}:{unit}"')
    assert on(only_site(tmp_path, columns={"X": f"{variable}:{unit}"}), variable, DAY) == value


def test_a_table_of_sites_is_given_as_such(tmp_path):
    sites = write(tmp_path / "s.csv", "site,depth_cm", "a,35")
    refused(sites, "--sites")
    assert only_site(write(tmp_path / "a.csv", *PLAIN), sites=sites).depth_cm == 35


def test_ignoring_a_measured_depth(tmp_path):
    path = write(tmp_path / "a.csv", "date,depth,theta", *rows("{t:%F},{n},0.2", count=210))
    refused(path, '"depth=ignore"')
    assert list(only_site(path, columns={"depth": "ignore"}).theta) == [0.2] * 210


def test_giving_the_order_of_dates(tmp_path):
    path = write(tmp_path / "a.csv", "date,theta", "01/02/2021,0.2", "02/02/2021,0.3")
    refused(path, "--dates dmy")
    assert on(only_site(path, dates="dmy"), "theta", "2021-02-02") == 0.3


@pytest.mark.parametrize(
    ("lines", "advice", "wrong", "right"),
    [
        (["site,date,theta", "a,2021-03-13,0.2", ",2021-03-14,0.2"], "Fill it in", "\n,", "\na,"),
        ([*PLAIN, "1021-03-17,0.2"], "Correct it", "1021", "2021"),
        ([*PLAIN, "2081-03-17,0.2"], "Correct it", "2081", "2021"),
        ([*PLAIN, "date,rain", "2021-03-17,5"], "its own file", "date,rain\n2021-03-17,5\n", ""),
        (["date,theta,depth", f"{DAY},0.2,0.3"], "depth_m", "depth", "depth_m"),
        (["date,theta,replaced", f"{DAY},0.2,5/3/20"], "2019-05-31", "5/3/20", "2020-03-05"),
    ],
)
def test_correcting_the_file(tmp_path, lines, advice, wrong, right):
    path = write(tmp_path / "a.csv", *lines)
    refused(path, advice)
    path.write_text(path.read_text().replace(wrong, right))
    assert on(only_site(path), "theta", DAY) == 0.2


@pytest.mark.parametrize(("heading", "advice"), [("time", "Rename it"), ("event", "another name")])
def test_renaming_a_label(tmp_path, heading, advice):
    path = write(tmp_path / "a.csv", *PLAIN)
    refused(path, advice, sites=write(tmp_path / "s.csv", f"site,{heading}", "a,early"))
    site = only_site(path, sites=write(tmp_path / "s.csv", "site,sowing", "a,early"))
    assert site.groups["sowing"] == "early"


def test_moving_a_broken_file_of_flags(tmp_path):
    path = write(tmp_path / "a.csv", "DATE_TIME,SITE_ID,COSMOS_VWC", *rows("{t:%F},ABCDE,36"))
    flags = write(tmp_path / "a_Flags.csv", "")
    refused(path, "move it")
    flags.unlink()
    assert only_site(path).theta[0] == pytest.approx(0.36)


def test_naming_the_soil_of_a_tms(tmp_path):
    lines = [f"1;2021.03.1{day} 00:00;4;{t1};5;-200;2000;202;0" for day, t1 in ((3, 24), (4, 4), (5, -200))]
    path = write(tmp_path / "data_91234567_0.csv", *lines)
    assert '--column "counts=theta:tms-SOIL"' in said(path)
    assert np.isnan(only_site(path).theta).all()
    refused(path, "sandy-loam-a", columns={"counts": "theta:tms-sandy-loam"})
    site = only_site(path, columns={"counts": "theta:tms-loam"})
    # At 4 °C the counts are 2000 + 20 (1.9113 - 1.2702 * 0.30092) = 2030.58.
    assert site.theta == pytest.approx([0.30092, 0.30681, 0.30092], abs=1e-5)
    assert (site.name, site.depth_cm, site.tsoil_c[1]) == ("91234567", 7, 4)


def test_kansas_dates_that_have_lost_their_time(tmp_path):
    path = write(tmp_path / "a.csv", "TIMESTAMP,STATION,TEMP2MAVG,PRECIP", *rows("{t:%F},Hill,9,{n}"))
    assert "--stamps end" in said(path)
    assert [on(only_site(path, stamps=stamps), "precip_mm", DAY) for stamps in (None, "end")] == [0, 1]


def test_sim2_rain_without_its_snow(tmp_path):
    path = write(tmp_path / "a.csv", "DATE;PRELIQ;T", *rows("{t:%Y%m%d};2.5;9"))
    assert "needs the column PRENEI" in said(path)
    assert only_site(path, columns={"PRELIQ": "precip:mm"}).precip_mm[0] == 2.5


def test_hourly_power_rain_without_its_header(tmp_path):
    lines = rows("2021,3,13,{t.hour},9,2.5", count=24, step="h")
    path = write(tmp_path / "a.csv", "YEAR,MO,DY,HR,T2M,PRECTOTCORR", *lines)
    assert '"PRECTOT*=precip:UNIT"' in said(path)
    assert only_site(path, columns={"PRECTOT*": "precip:mm/d"}).precip_mm[0] == 2.5
