"""What columns mean, and that none is taken or dropped unseen."""

import numpy as np
import pandas as pd
import pytest
from reading import on, only_site, rows, said, sites_of, workbook, write

import soilresponse as sr
from soilresponse.io.vocabulary import declared, understand


@pytest.mark.parametrize(
    ("heading", "variable", "factor"),
    [
        *((f"V ({unit})", "wind_ms", 1) for unit in ("m.s-1", "m/sec", "m s⁻¹", "m s**-1", "meters/second")),
        *((f"hs_t1 [{unit}]", "theta", 1) for unit in ("m^3/m^3", "m³ m⁻³", "cm3.cm-3")),
        ("Q (kJ/m²)", "solar_mj", 0.001),
        ("Rs kWh/m2", "solar_mj", 3.6),
        ("solar (kW-hr/m^2/day)", "solar_mj", 3.6),
        ("solar (MJ m-2 d-1)", "solar_mj", 1),
        ("precipitation (kg m-2 s-1)", "precip_mm", 86400),
        ("rain_mm_s", "precip_mm", 1),
        ("Lluvia (in/day)", "precip_mm", 25.4),
        ("Humedad del suelo (%)", "theta", 0.01),
        ("Temperatura del aire (°C)", "tair_c", 1),
        ("u10 (m/s)", "wind_ms", 0.748),
        ("Wind (knots)", "wind_ms", 0.5144),
        ("wind 3 m (m/s)", "wind_ms", 0.921),  # FAO-56, table 2.9
    ],
)
def test_units_in_any_spelling(heading, variable, factor):
    meaning = understand(heading)
    assert (meaning.variable, meaning.unit.factor) == (variable, pytest.approx(factor))
    assert np.isnan(meaning.depth_cm)


@pytest.mark.parametrize(
    "heading",
    [
        *("wind_gusts_10m (km/h)", "Windböe (m/s)", "wind_speed_100m (km/h)", "u* (m/s)", "latency (ms)"),
        *("Moisture Relative (%)", "soil moisture (% of saturation)", "Rn (W/m2)", "LWin (W m-2)"),
        *("PAR (umol m-2 s-1)", "Max Temp Time", "Precipitation Hours", "power (kW)"),
    ],
)
def test_other_quantities(heading):
    assert not understand(heading).variable


def test_a_named_wind_keeps_or_gets_its_height():
    assert declared("wind:m/s", "wind_10m").unit.factor == 0.748
    assert declared("wind:m/s at 10 m", "F").unit.factor == 0.748
    assert declared("wind", "wind_10m (m/s)").unit.factor == 0.748


def test_every_column_is_listed(tmp_path):
    headings = (
        "date,vwc_10cm,soil_temp_c_10cm,soil_temp_c_80cm,wind 10m m/s,wind 2m m/s,gust m/s,soil,x,y,rh_pct"
    )
    path = write(tmp_path / "a.csv", headings, *rows("{t:%F},0.3,5,6,4,3,9,loam,{n},{n},"))
    listed = sr.list_columns(path, columns=["y=ignore"]).set_index("column")
    assert list(listed.index) == headings.split(",")
    used = listed[listed.use == "used"]
    assert list(used.meaning) == ["date", "theta", "tsoil_c", "wind_ms", "group label"]
    assert list(used.loc["vwc_10cm", ["unit", "depth_cm"]]) == ["m³/m³", 10]
    assert listed.drop(used.index).reason.all()
    assert "another column" in listed.reason["wind 10m m/s"]
    assert "(soil_temp_c_80cm): set aside" in said(path)


def test_input_that_stops_the_run_is_listed_too(tmp_path):
    write(tmp_path / "a.csv", "date,theta,suction", *rows("{t:%F},0.3,30"))
    write(tmp_path / "b.csv", "date,variable,value", *rows("{t:%F},theta,0.3"), *rows("{t:%F},ph,7"))
    uses = sr.list_columns(tmp_path, weather="open-meteo").set_index("column").use
    assert (uses["suction"], uses["ph"], set(uses["theta"])) == ("open", "set aside", {"used"})


def test_the_command_lists_columns_without_an_output_file(tmp_path, command):
    path = write(tmp_path / "a.csv", "date,theta,wind gust m/s", *rows("{t:%F},0.3,9"))
    assert "gusts are not the mean wind" in command("read", path, "--list-columns").out
    assert command("read", path).status == 2


def test_a_flux_is_not_taken_for_sunlight(tmp_path):
    lines = [*rows("{t},0.3,-40", count=12, step="h"), *rows("{t},0.3,300", "2021-03-13 12:00", 12, "h")]
    assert "but its values do not" in said(write(tmp_path / "a.csv", "time,theta,Q (W/m2)", *lines))


def test_sheets_with_gauges_of_their_own_are_stations(tmp_path):
    days = pd.date_range("2021-03-13", periods=30)

    def sheet(storm):
        return [["date", "precip_mm"], *([day, storm * (day.day == 20)] for day in days)]

    sites = sites_of(workbook(tmp_path / "a.xlsx", east=sheet(5), west=sheet(8)))
    assert {name: site.precip_mm.sum() for name, site in sites.items()} == {"a_east": 5, "a_west": 8}


def test_a_plot_without_a_gauge_gets_no_other_plots(tmp_path):
    headings = "date,east vwc,north vwc,west vwc,east rain mm,west rain mm"
    sites = sites_of(write(tmp_path / "a.csv", headings, *rows("{t:%F},0.2,0.3,0.4,1,2")))
    assert [site.precip_mm[0] for site in sites.values()] == pytest.approx([1, np.nan, 2], nan_ok=True)


def test_one_gauge_in_two_units_raises_no_question(tmp_path):
    path = write(tmp_path / "a.csv", "date,rain mm,rain inches", *rows("{t:%F},25.4,1"))
    assert only_site(path).precip_mm[0] == 25.4


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M%z", "%Y-%m-%d %H:%M"])
@pytest.mark.parametrize("minutes", [60, 15])
@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Zurich", "2020-03-29", 23),
        ("Europe/Zurich", "2020-10-25", 25),
        ("America/Denver", "2021-03-14", 23),
        ("America/Denver", "2021-11-07", 25),
    ],
)
def test_days_on_which_the_clock_changes(tmp_path, zone, day, hours, minutes, spelling):
    start = pd.Timestamp(day, tz=zone) - pd.Timedelta(days=1)
    stamps = pd.date_range(start, periods=80 * 60 // minutes, freq=f"{minutes}min").strftime(spelling)
    path = write(tmp_path / "a.csv", "time,precip_mm", *(f"{stamp},{minutes / 60}" for stamp in stamps))
    assert on(only_site(path), "precip_mm", day) == hours


@pytest.mark.parametrize(("day", "offset"), [("2020-03-22", ""), ("2020-03-29", "+01:00")])
def test_a_lost_hour_is_no_change_of_the_clock(tmp_path, day, offset):
    lines = rows(f"{{t}}{offset},1", day, 48, "h")
    rain = only_site(write(tmp_path / "a.csv", "time,precip_mm", *lines[:2], *lines[3:]))
    assert np.isnan(on(rain, "precip_mm", day))


def test_pasted_downloads_repeat_no_hour(tmp_path):
    lines = rows("{t},1", "2020-10-24", 72, "h")
    path = write(tmp_path / "a.csv", "time,precip_mm", *lines[:40], *lines[10:])
    assert list(only_site(path).precip_mm) == [24, 24, 24]


def test_a_dead_air_thermometer_gives_no_pet(tmp_path):
    lines = [*rows("{t:%F},0.3,20", "2021-06-01", 30), *rows("{t:%F},0.3,-39.9", "2021-07-01", 10)]
    path = write(tmp_path / "a.csv", "date,theta,tair_c", *lines)
    assert "2021-07-01 to 2021-07-10): set aside: days of a dead thermometer" in said(path)
    assert np.isnan(only_site(path, lat=39).pet_mm[30:]).all()
