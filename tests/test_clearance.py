"""From files to the answer: nothing is cleared without evidence from every sensor and of the day's rain."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import on, only_site, rows, said, write

import soilresponse as sr
from soilresponse.demo.simulate import simulate
from soilresponse.demo.weather import make_weather
from soilresponse.records import to_records

TODAY = "2024-06-15"
DAYS = pd.date_range(end=TODAY, periods=30)
DRY, WET = 30 + np.arange(30) * 0.53, 3 + np.sin(np.arange(30)) / 2
ERROR_PAGE = "<html>\n<body>502 Bad Gateway</body>\n</html>\n"


def table(path, days=DAYS, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = pd.DataFrame({**columns, "precip_mm": 0.0}, days).round(2)
    frame.to_csv(path, index_label="date", na_rep="NAN")
    return path


def predict(data, model=None, today=TODAY, machine=None, **reading):
    records = sr.read(data, **{"clay_pct": 20, "depth_cm": 35} | reading)
    return (model or sr.SuctionModel.bundled()).predict(records, today=today, machine=machine)


def cleared(data, **options):
    try:
        summary = predict(data, **options).summary
    except sr.InputError:
        return []
    return summary.site[summary.may_drive == "yes"].tolist()


def by_table(folder, second):
    table(folder / "in/east.csv", suction_kpa=DRY)
    write(folder / "sites.csv", "site,station", "east,field", "west,field")
    return [table(folder / "in/west.csv", suction_kpa=second)], {"sites": folder / "sites.csv"}


def by_network_file(folder, second):
    table(folder / "in/a.csv", cbar_35cm=DRY)
    lines = ["[[input]]", 'path = ["a.csv", "b.csv"]', 'station = "field"', "[sites.field_20cm]"]
    write(folder / "in/network.toml", "format = 1", *lines)
    return [table(folder / "in/b.csv", cbar_20cm=second)], {}


def by_downloads(folder, second):
    """Only the older download shows that there is a second sensor."""
    for year, days in (("2023", DAYS - pd.Timedelta(days=366)), ("2024", DAYS)):
        table(folder / f"in/upper_{year}.csv", days, station="field", cbar_35cm=DRY)
        last = table(folder / f"in/lower_{year}.csv", days, station="field", cbar_50cm=second)
    return [last], {}


LAYOUTS = (by_table, by_network_file, by_downloads)
DAMAGE = {
    "deleted": lambda path, _: path.unlink(),
    "emptied": lambda path, _: path.write_text(""),
    "an error page": lambda path, _: path.write_text(ERROR_PAGE),
    "an error line": lambda path, _: path.write_text("Service unavailable"),
    "a server's reply": lambda path, _: path.write_text("HTTP/1.1 502\nServer: proxy\n\nTry again.\n"),
    "headless": lambda path, _: path.write_text(path.read_text().partition("\n")[2]),
    "a day short": lambda path, _: path.write_text("".join(path.read_text().splitlines(True)[:-1])),
    "noise": lambda path, rng: path.write_bytes(rng.bytes(500)),
    "cut short": lambda path, rng: path.write_bytes(path.read_bytes()[: rng.integers(path.stat().st_size)]),
    "renamed": lambda path, rng: path.rename(path.with_stem(rng.choice([path.stem.upper(), "copy", ".x"]))),
    "unfinished": lambda path, _: path.rename(path.with_suffix(".part")),
    "all NAN": lambda path, _: (
        pd.read_csv(path)
        .pipe(lambda t: t.assign(**dict.fromkeys(t.columns[-2:-1], "NAN")))
        .to_csv(path, index=False)
    ),
    "mistyped": lambda path, rng: path.write_bytes(mistyped(path.read_bytes(), rng)),
}


def mistyped(data, rng):
    """One character replaced by a letter or sign. Another digit would be a true reading to any reader."""
    at = rng.choice([rng.integers(len(data)), rng.integers(30), len(data) - 1 - rng.integers(30)])
    return data[:at] + bytes([rng.choice(list(b'Oxl;,"\n\0 '))]) + data[at + 1 :]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_two_dry_sensors_clear_and_a_wet_one_forbids(tmp_path, layout):
    for name, second in (("dry", DRY + 1), ("wet", WET)):
        _, options = layout(tmp_path / name, second)
        assert bool(cleared(tmp_path / name / "in", **options)) == (name == "dry")


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("damage", ["deleted", "emptied", "an error page", "all NAN"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_lost_sensor_clears_nothing_even_if_it_was_dry(tmp_path, layout, damage, skip):
    (path,), options = layout(tmp_path, DRY + 1)
    DAMAGE[damage](path, None)
    assert not cleared(tmp_path / "in", skip_unreadable=skip, **options)


@settings(max_examples=150)
@given(
    st.sampled_from(LAYOUTS), st.lists(st.sampled_from(list(DAMAGE)), min_size=1, max_size=2), st.integers(0)
)
def test_no_damage_to_a_wet_stations_files_clears_it(layout, damages, seed):
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as scratch:
        (wet,), options = layout(Path(scratch), WET)
        # A second fault strikes a file of the dry sensor.
        for path, damage in zip([wet, *sorted(wet.parent.glob("[aeu]*.csv"))[-1:]], damages, strict=False):
            DAMAGE[damage](path, rng)
        assert not cleared(wet.parent, skip_unreadable=bool(rng.integers(2)), **options)


def test_the_answer_names_the_lost_sensor_and_other_stations_go_on(tmp_path):
    (path,), options = by_table(tmp_path, WET)
    table(tmp_path / "in/wood.csv", suction_kpa=DRY)
    path.write_text(path.read_text().replace("2024-06-03,", "2024-06-03,3x"))
    result = predict(tmp_path / "in", skip_unreadable=True, **options)
    assert result.summary.may_drive.tolist() == ["no", "yes"]
    assert "missing or silent: west" in result.summary.obstacle[0]
    assert "west.csv, west. Nothing" in result.html()


def test_a_lost_sensor_stays_lost_in_the_plain_table(tmp_path, command):
    (path,), options = by_table(tmp_path, DRY + 1)
    for name, expected in (("whole.csv", ["east", "west"]), ("part.csv", [])):
        assert (
            command("read", tmp_path / "in", "--sites", options["sites"], "--out", tmp_path / name).status
            == 0
        )
        assert cleared(tmp_path / name) == expected
        path.unlink(missing_ok=True)


def test_a_failed_download_counts_where_file_names_do_not_tell_the_station(tmp_path):
    table(tmp_path / "logger_a.csv", station="field", cbar_35cm=DRY)
    table(tmp_path / "wood.csv", cbar_35cm=DRY)
    write(tmp_path / "about.txt", "Our loggers. Ask Ann.")
    write(tmp_path / "plots.csv", "site,owner", "field,Ann")
    assert cleared(tmp_path) == ["field", "wood"]
    for reply in (ERROR_PAGE, "404\nNo such file.\n"):
        (tmp_path / "logger_b.csv").write_text(reply)
        assert cleared(tmp_path) == ["wood"]


def test_a_sensor_is_expected_until_it_is_retired_and_the_other_keeps_its_row(tmp_path):
    path = table(tmp_path / "field.csv", cbar_35cm=DRY)
    for day, expected in (("2024-06-01", ["field"]), ("2024-12-31", [])):
        sites = pd.DataFrame({"site": ["field_35cm", "field_50cm"], "retired": [None, day]})
        assert cleared(path, sites=sites) == expected


def test_an_empty_tensiometer_column_counts_beside_a_probe(tmp_path):
    path = table(tmp_path / "field.csv", cbar_35cm=DRY, cbar_50cm=np.nan, vwc_50cm=0.46 - DRY / 1000)
    assert "field_50cm_suction" in predict(path).summary.obstacle[0]


def test_a_file_cut_within_its_last_number_hides_no_storm(tmp_path):
    path = table(tmp_path / "field.csv", suction_kpa=DRY)
    whole = path.read_text().removesuffix("0.0\n")
    for ending, expected in (("1.0", ["field"]), ("1", [])):
        path.write_text(whole + ending)
        assert cleared(path) == expected


def test_an_empty_column_and_a_silent_sensor_count_until_retired(tmp_path):
    retired = pd.DataFrame({"site": ["field_20cm", "field"], "retired": ["2024-06-01", None]})
    for second in (np.nan, np.where(DAYS < "2024-05-25", DRY, np.nan)):
        path = table(tmp_path / "field.csv", cbar_35cm=DRY, cbar_20cm=second)
        assert "field_20cm" in predict(path).summary.obstacle.iloc[-1]
        assert cleared(path, sites=retired)
    assert cleared(table(tmp_path / "field.csv", cbar_35cm=DRY, vwc_35cm=np.nan))


def test_a_morning_run_needs_readings_up_to_yesterday_only(tmp_path):
    late = np.append(DRY[:-1], np.nan)
    assert cleared(table(tmp_path / "field.csv", cbar_35cm=DRY, cbar_20cm=late)) == ["field_35cm"]


@pytest.mark.parametrize("spelling", ["Field 1", "field1", "FIELD  1"])
def test_letter_case_and_blanks_part_no_station(tmp_path, spelling):
    _, options = by_table(tmp_path, WET)
    write(options["sites"], "site,station", "East,field 1", f"west,{spelling}")
    assert "another sensor" in predict(tmp_path / "in", **options).summary.obstacle[0]


@pytest.fixture(scope="module")
def meadow():
    weather = make_weather("oceanic", start=2015, years=3, drought=None, seed=1)
    sites = [
        simulate(f"meadow_{cm}cm", weather, "loam", suction="tensiometer", depth_cm=cm).site
        for cm in (20, 35)
    ]
    return to_records(sites).assign_coords(station=("site", ["meadow"] * 2), clay_pct=("site", [20.0] * 2))


def test_a_model_file_remembers_the_stations_sensors(tmp_path, meadow):
    sr.SuctionModel().fit(meadow).save(tmp_path / "model.npz")
    model = sr.SuctionModel.load(tmp_path / "model.npz")
    daily = model.predict(meadow).daily
    day = str(daily.date[daily.may_drive == "yes"].iloc[-1].date())
    answer = model.predict(meadow.isel(site=[1]), today=day).summary
    assert answer.may_drive.tolist() == ["no"] and "meadow_20cm" in answer.obstacle[0]


def test_hpa_labelled_kpa_clears_nothing_and_is_not_learnt(meadow):
    deep = meadow.isel(site=[1])
    wrong = deep.assign(suction_kpa=deep.suction_kpa * 10)
    for records in (wrong, wrong.drop_vars("theta")):
        result = sr.SuctionModel.bundled().predict(records, today="2017-02-10")
        assert (result.daily.may_drive == "no").all()
        assert "hPa" in result.summary.obstacle[0] and "suction:hPa" in result.summary.reason[0]
    assert (sr.SuctionModel.bundled().predict(deep).daily.may_drive == "yes").sum() > 100
    assert "suction_unit" in set(sr.check(wrong).flags.flag)
    with pytest.raises(sr.InputError):
        sr.SuctionModel().fit(wrong)


def test_real_sensors_are_doubted_only_when_ten_times_too_high(data):
    for network in ("solothurn", "pfynwald"):
        records = sr.read(data / network)
        for factor, expected in ((1, 0), (10, records.sizes["site"])):
            flags = sr.check(records.assign(suction_kpa=records.suction_kpa * factor)).flags
            assert flags.site[flags.flag == "suction_unit"].nunique() == expected


def hourly(folder, rain=(), suction=(), until=f"{TODAY} 23:00"):
    hours = pd.date_range("2024-05-20", until, freq="h")
    frame = pd.DataFrame({"suction_kpa": 30 + np.arange(len(hours)) / 50, "precip_mm": 0.0}, hours)
    for column, given_values in (("precip_mm", rain), ("suction_kpa", suction)):
        for stamp, value in dict(given_values).items():
            frame.loc[pd.Timestamp(f"2024-06-{stamp}"), column] = value
    frame[["precip_mm"]].to_csv(folder / "gauge.csv", index_label="time")
    frame.to_csv(folder / "field.csv", index_label="time")
    return folder / "field.csv"


@pytest.mark.parametrize(
    ("rain", "suction", "clears"),
    [
        ({}, {}, True),
        ({}, {"15 23:00": 4}, False),
        ({"14 22:00": 6, "15 02:00": 6}, {}, False),
        ({"13 22:00": 6, "14 02:00": 6}, {}, False),
        ({"14 02:00": 6, "15 02:00": 6}, {}, True),  # 25 hours from the start of one to the end of the other
        ({"14 03:00": 6, "15 02:00": 6}, {}, False),
        ({"13 22:00": 12}, {}, True),
    ],
)
def test_hourly_readings_decide_also_through_the_plain_table(tmp_path, command, rain, suction, clears):
    path = hourly(tmp_path, rain, suction)
    assert command("read", path, "--out", tmp_path / "daily.csv").status == 0
    assert bool(cleared(path)) == bool(cleared(tmp_path / "daily.csv")) == clears


@pytest.mark.parametrize("so_far", [0, 8, 30])
@pytest.mark.parametrize("weather", [("gauge", "forecast"), ("forecast", "gauge"), ("forecast",)])
def test_no_forecast_lowers_todays_rain_so_far(tmp_path, command, weather, so_far):
    path = hourly(tmp_path, {"15 03:00": so_far}, until=f"{TODAY} 05:00")
    write(tmp_path / "forecast.csv", "date,precip_mm", *rows("{t:%F},{n}", "2024-06-12", 6))
    assert command("read", path, "--out", tmp_path / "daily.csv").status == 0
    for data in (path, tmp_path / "daily.csv"):
        assert bool(cleared(data, weather=[tmp_path / f"{name}.csv" for name in weather])) == (not so_far)


@pytest.mark.parametrize("so_far", ["hourly", "daily"])
def test_no_forecast_that_continues_a_gauge_lowers_its_rain_so_far(tmp_path, so_far):
    soil = table(tmp_path / "plot.csv", suction_kpa=DRY)
    lines = (
        rows("{t},0", "2024-06-01", 14 * 24, "h")
        if so_far == "hourly"
        else rows("{t:%F},0", "2024-06-01", 14)
    )
    ahead = write(tmp_path / "forecast.csv", "date,precip_mm", *rows("{t:%F},1", "2024-06-12", 6))
    for mm, clears in ((0, ["plot"]), (30, [])):
        today = f"{TODAY} 00:00:00" if so_far == "hourly" else TODAY
        gauge = write(tmp_path / "gauge.csv", "time,precip_mm", *lines, f"{today},{mm}")
        assert cleared(soil, weather=gauge, forecast=ahead) == clears


@pytest.mark.parametrize("as_table", [False, True])
def test_a_forecast_continues_each_stations_own_gauge_and_fills_no_gap(tmp_path, as_table):
    days, own = pd.date_range("2024-06-01", "2024-06-14"), {"east": 1.0, "west": 2.0}
    gauges = pd.concat(pd.DataFrame({"station": k, "date": days, "precip_mm": mm}) for k, mm in own.items())
    gauges.loc[11, "precip_mm"] = np.nan
    (tmp_path / "in").mkdir()
    for name, gauge in gauges.groupby("station"):
        soil = gauge.assign(cbar_35cm=40 + np.arange(14)).drop(columns=["station", *["precip_mm"] * as_table])
        soil.to_csv(tmp_path / f"in/{name}.csv", index=False)
    gauges.to_csv(tmp_path / "gauges.csv", index=False)
    ahead = write(tmp_path / "in/forecast.csv", "date,precip_mm", *rows("{t:%F},0.5", "2024-06-10", 8))
    given = {"weather": [tmp_path / "gauges.csv", ahead]} if as_table else {"forecast": ahead}
    rain = sr.read(tmp_path / "in", **given).precip_mm
    assert sorted(rain.site.values) == sorted(own)
    for name, mm in own.items():
        np.testing.assert_equal(rain.sel(site=name).values[10:], [mm, np.nan, mm, mm, 0.5, 0.5, 0.5])


def test_a_forecasts_path_is_not_written_into_the_results(tmp_path, command):
    soil = table(tmp_path / "in/plot.csv", cbar_35cm=DRY)
    ahead = write(tmp_path / "secret/forecast.csv", "date,precip_mm", *rows("{t:%F},1", TODAY, 6))
    command("suction", "predict", soil, "--forecast", ahead, "--today", TODAY, "--out", tmp_path / "out")
    text = (tmp_path / "out/run.json").read_text()
    assert "forecast.csv" in text and "secret" not in text and tmp_path.name not in text


@pytest.mark.parametrize(("cm", "clears"), [(20, False), (60, False), (100, True)])
def test_a_wet_subsoil_forbids_nothing(tmp_path, cm, clears):
    path = table(tmp_path / "plot.csv", cbar_35cm=DRY, **{f"cbar_{cm}cm": WET})
    assert cleared(path) == ["plot_35cm"] * clears


def test_last_nights_rain_counts_with_todays_forecast(tmp_path):
    path = hourly(tmp_path, {"14 22:00": 7}, until=f"{TODAY} 05:00")
    write(tmp_path / "forecast.csv", "time,precip_mm", *rows("{t},0.2", "2024-06-14", 72, "h"))
    assert not cleared(path, weather=[tmp_path / "gauge.csv", tmp_path / "forecast.csv"])


def test_a_gauge_read_in_the_morning_is_dated_by_the_day_before(tmp_path):
    lines = ["STN,YYYYMMDD,   RD,   SX,", *rows("550,{t:%Y%m%d},  {n}0,    0,")]
    assert on(only_site(write(tmp_path / "a.txt", *lines)), "precip_mm", "2021-03-14") == 2


@pytest.mark.parametrize("factors", [(100, 1), (1, 100)])
@pytest.mark.parametrize("days", [1, 15])
def test_per_cent_and_fractions_in_one_column_are_converted(tmp_path, factors, days):
    theta = 0.3 + np.arange(30) / 500
    written = theta * np.repeat(factors, (30 - days, days))
    path = write(
        tmp_path / "a.csv", "date,theta", *(f"{d:%F},{v:.3f}" for d, v in zip(DAYS, written, strict=True))
    )
    assert only_site(path).theta == pytest.approx(theta)
    assert "converted part by part" in said(path)


def test_an_unsure_switch_of_unit_is_refused_with_its_date(tmp_path):
    values = [14, 13, 12, 11, 10, 0.4, 0.39, 0.38]
    path = write(tmp_path / "a.csv", "date,VWC", *(f"{d:%F},{v}" for d, v in zip(DAYS, values, strict=False)))
    with pytest.raises(sr.InputError, match=r"2024-05-22 to 2024-05-24.*VWC=theta:%"):
        sr.read(path)
    assert only_site(path, columns="VWC=theta:%").theta[-1] == pytest.approx(0.0038)
    sand = [3, 2, 1.2, 0.9, 0.6, 0.2, 16, 9, 5, 4]
    write(path, "date,VWC", *(f"{d:%F},{v}" for d, v in zip(DAYS, sand, strict=False)))
    assert only_site(path).theta * 100 == pytest.approx(sand)


def test_cosmos_uk_flag_files_are_applied(tmp_path):
    stem = "COSMOS-UK_ABCDE_HydroSoil_Daily_2021"
    path = write(
        tmp_path / f"in/{stem}.csv", "DATE_TIME,SITE_ID,COSMOS_VWC,PE", *rows("{t:%F},ABCDE,3{n},1.{n}")
    )
    flags = ["2021-03-15,ABCDE,U,", "2021-03-14,ABCDE,E,E"]
    write(path.with_stem(f"{stem}_Flags"), "DATE_TIME,SITE_ID,COSMOS_VWC_FLAG,PE_FLAG", *flags)
    tests = ["2021-03-13,ABCDE,0,64", "2021-03-15,ABCDE,0,0"]
    write(path.with_stem(f"{stem}_QC_Flags"), "DATE_TIME,SITE_ID,COSMOS_VWC_QCFLAG,PE_QCFLAG", *tests)
    archive = shutil.make_archive(tmp_path / "all", "zip", path.parent)
    for data in (path, path.parent, archive):
        site = only_site(data)
        assert site.theta == pytest.approx([0.3, np.nan, 0.32, 0.33], nan_ok=True)
        assert site.pet_mm == pytest.approx([np.nan, 1.1, 1.2, 1.3], nan_ok=True)
        assert not site.missing_sensors


def test_stones_are_read_from_the_table_of_sites(tmp_path):
    path = table(tmp_path / "field.csv", suction_kpa=DRY)
    for stones, expected in ((49, ["field"]), (50, [])):
        assert cleared(path, sites=pd.DataFrame({"site": ["field"], "stones_pct": [stones]})) == expected
