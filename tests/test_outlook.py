from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import soilresponse as sr
from soilresponse.demo.simulate import simulate
from soilresponse.demo.weather import make_weather
from soilresponse.records import DAY, Site, to_records
from soilresponse.suction.forecast_error import wet_rain, with_forecast_error
from soilresponse.suction.persistence import carried_forward, least_at_depth

START, READ_DAYS = np.datetime64("2024-05-01"), 40
TODAY = START + READ_DAYS * DAY
DRYING = np.append([3, 2.5, 3.5], np.geomspace(4, 40, READ_DAYS - 3))
BUNDLED = sr.SuctionModel.bundled()


def sensor(readings=DRYING, forecast=(0,) * 6, depth_cm=35, **given):
    """A tensiometer that was read up to yesterday, and the rain forecast from today on."""
    count = READ_DAYS + len(forecast)
    series = {
        "suction_kpa": np.append(readings, np.full(count - len(readings), np.nan)),
        "precip_mm": np.append(np.zeros(READ_DAYS), forecast),
        "pet_mm": np.full(count, 3.0),
        "clay_pct": 20,
    }
    dates = START + np.arange(count)
    return Site.of(f"meadow_{depth_cm}cm", dates, station="meadow", depth_cm=depth_cm, **series | given)


def predicted(*sites, **options):
    return BUNDLED.predict(to_records(sites), today=TODAY, **options)


def answers(*sites, **options):
    return predicted(*sites, **options).stations["may_drive"].tolist()


def test_a_reading_is_carried_forward_by_the_stated_equation():
    site = Site.of("a", START + np.arange(4), precip_mm=[0, 3, 7, 0], pet_mm=[2, 2, 2, 4])
    least, likeliest = carried_forward(np.array([43, 39, np.nan, np.nan]), site)
    surplus, fall = np.array([8, 6]), np.log(44 / 40)
    expected = 40 * np.exp(-2 * fall * np.array([1, 2]) - 0.05 * np.sqrt([1, 2]) - surplus / 10) - 1
    np.testing.assert_allclose(least[2:], expected)
    np.testing.assert_allclose(likeliest[2:], 40 * np.exp(-np.array([6, 2]) / 55) - 1)
    assert np.isnan(least[:2]).all()


def test_a_tensiometer_alone_has_an_outlook():
    assert answers(sensor()) == ["yes"] * 6
    assert answers(sensor(np.full(READ_DAYS, 3.0) + np.arange(READ_DAYS) % 2)) == ["no"] * 6


def test_soil_that_is_drying_is_not_called_too_wet_for_long():
    drying = np.append(3.0 + np.arange(READ_DAYS - 3) % 2, [5, 7, 9])
    days = answers(sensor(drying), machine=sr.Machine(24, 0.39))
    assert (days[0], days[-1]) == ("no", "unknown")


@pytest.mark.parametrize("depth_cm", [20, 30, 100])
def test_no_sensor_overrules_a_falling_tensiometer_at_the_rules_depth(depth_cm):
    sites = sensor(np.append(DRYING[:-2], [25, 13])), sensor(DRYING * 2, depth_cm=depth_cm)
    assert answers(*sites, rules=sr.Rules(accept_depth=True))[0] == "unknown"


def test_this_mornings_reading_allows_for_the_rain_still_to_come():
    readings = np.append(DRYING * 13 / 40, [13, np.nan])
    readings[:3] = 3
    dry, rainy = (sensor(readings, [rain, 0], last_suction_kpa=readings) for rain in (0, 7))
    assert (answers(dry)[0], answers(rainy)[0]) == ("yes", "unknown")


@pytest.mark.parametrize("given", [{"depth_cm": 70}, {"retired": (TODAY - 8 * DAY,)}])
def test_a_sensor_that_may_be_silent_clears_nothing_once_it_is(given):
    old, upper = sensor(np.append(DRYING[:-10] * 2, [80]), **given), sensor(DRYING * 0.3, depth_cm=10)
    assert "yes" not in answers(old, upper, rules=sr.Rules(accept_depth=True))


def test_a_deep_sensor_does_not_take_unknown_rain_for_none():
    deep, rules = sensor(DRYING * 2, depth_cm=60), sr.Rules(accept_depth=True)
    gap = replace(deep, precip_mm=np.where(abs(deep.dates - (TODAY - 6 * DAY)) < 2 * DAY, np.nan, 0))
    assert (answers(deep, rules=rules)[0], answers(gap, rules=rules)[0]) == ("yes", "unknown")


def test_a_storm_says_no_and_leaves_the_days_around_it_unknown():
    days = predicted(sensor(forecast=[0, 0, 0, 40, 0, 0])).stations
    assert days["may_drive"].tolist() == ["yes", "yes", "unknown", "no", "no", "unknown"]
    assert days["obstacle"][2] == "heavy rain is possible"
    assert days["date"].tolist() == pd.date_range(TODAY, periods=6).tolist()


def test_the_same_rain_is_trusted_less_further_ahead():
    soon, later = (answers(sensor(forecast=np.eye(10)[day] * 6))[day] for day in (0, 7))
    assert (soon, later) == ("yes", "unknown")


def test_an_ensemble_replaces_the_stated_error():
    def with_members(forecast, wet):
        wet = np.append(np.full(READ_DAYS, np.nan), wet)
        return sensor(forecast=forecast, wet_precip_mm=wet, wet_24h_precip_mm=wet)

    shower = np.eye(10)[7] * 6
    assert answers(with_members(shower, shower))[7] == "yes"
    assert answers(with_members(shower * 0, shower * 4))[6:9] == ["yes", "unknown", "unknown"]


@given(st.lists(st.floats(0, 30), min_size=1, max_size=14))
def test_the_wet_scenario_leaves_the_past_alone_and_never_clears_more(forecast):
    site = sensor(forecast=forecast)
    wet = with_forecast_error(site, TODAY)
    assert (wet_rain(wet)[:READ_DAYS] == 0).all() and (wet_rain(wet)[READ_DAYS:] > forecast).all()
    least, as_given = (carried_forward(site.suction_kpa, one)[0, READ_DAYS:] for one in (wet, site))
    assert (least <= as_given).all()


def test_the_band_ahead_of_a_probe_allows_for_the_forecasts_error():
    site = simulate("plot", make_weather("continental", seed=1), gaps=False).site
    today = np.datetime64("2019-08-10")
    site = site.cut(slice(np.searchsorted(site.dates, today) + 8))
    ahead = site.dates >= today
    site = replace(
        site,
        theta=np.where(ahead, np.nan, site.theta),
        suction_kpa=site.suction_kpa * np.nan,
        precip_mm=np.where(ahead, 1, site.precip_mm),
    )
    forecast, observed = (
        BUNDLED.predict(to_records([site]), today=day).daily.iloc[-1] for day in (today, today + 8 * DAY)
    )
    assert forecast["suction_kpa"] == observed["suction_kpa"]
    assert forecast["low_kpa"] < observed["low_kpa"] and forecast["high_kpa"] > observed["high_kpa"]
    gap = replace(site, precip_mm=np.where(site.dates == today + 2 * DAY, np.nan, site.precip_mm))
    assert BUNDLED.predict(to_records([gap]), today=today).daily["date"].max() == today + DAY


def test_what_cannot_be_told_is_unknown_and_names_its_cause():
    silent = predicted(sensor(), sensor(DRYING[:-5], depth_cm=20)).stations
    assert set(silent["may_drive"]) == {"unknown"} and "meadow_20cm" in silent["obstacle"][0]
    wet = 3.0 + np.arange(READ_DAYS) % 2
    for alone in (sensor(depth_cm=20), sensor(wet, depth_cm=20), sensor(wet[:-8])):
        assert set(answers(alone)) == {"unknown"}
    assert answers(sensor(forecast=[0, np.nan, 0]))[:2] == ["yes", "unknown"]
    assert answers(sensor(DRYING[:20], forecast=[])) == ["unknown"]


def test_a_wet_topsoil_says_no_and_a_wet_subsoil_does_not():
    wet = 3.0 + np.arange(READ_DAYS) % 2
    assert set(answers(sensor(), sensor(wet, depth_cm=20))) == {"no"}
    assert set(answers(sensor(), sensor(wet, depth_cm=100))) == {"yes"}


@given(
    st.floats(1, 90), st.floats(5, 80), st.floats(5, 80), st.lists(st.floats(0, 12), min_size=3, max_size=3)
)
def test_a_station_is_cleared_just_when_one_of_its_sensors_is(weight, upper, lower, forecast):
    sites = [sensor(DRYING * kpa / 40, forecast, depth) for kpa, depth in ((upper, 20), (lower, 35))]
    result = predicted(*sites, machine=sr.Machine(weight, 0.6))
    cleared = result.daily.query("may_drive == 'yes' and source != 'measured'")["date"]
    assert result.stations.query("may_drive == 'yes'")["date"].tolist() == cleared.tolist()


def test_an_accepted_topsoil_must_have_been_dry_for_a_while():
    rules = sr.Rules(accept_depth=True)
    just_dried = np.append(3.0 + np.arange(READ_DAYS - 4) % 2, [8, 14, 20, 26])
    assert answers(sensor(just_dried, depth_cm=20), rules=rules)[0] == "unknown"
    assert answers(sensor(just_dried), rules=rules)[0] == "yes"
    assert answers(sensor(depth_cm=20), rules=rules)[0] == "yes"


@pytest.mark.parametrize("depth_cm", [5, 20, 60, np.nan])
def test_another_depth_is_never_estimated_drier_than_the_sensor(depth_cm):
    rng = np.random.default_rng(0)
    kpa, rain = rng.uniform(1, 80, 200), rng.exponential(5, 200) * (rng.random(200) < 0.3)
    site = Site.of("a", START + np.arange(200), precip_mm=rain, pet_mm=np.full(200, 3), depth_cm=depth_cm)
    assert (least_at_depth(35, site, kpa, kpa) < kpa).all()


def test_an_accepted_real_tensiometer_at_20_cm_seldom_clears_wet_soil_at_35(data):
    records = sr.read(data / "solothurn-profiles" / "etziken.csv", clay_pct=20)
    shallow = records.sel(site=["etziken_20cm"])
    cleared = BUNDLED.predict(shallow, rules=sr.Rules(accept_depth=True)).daily.query("may_drive == 'yes'")
    deep = records["suction_kpa"].sel(site="etziken_35cm", time=cleared["date"].to_numpy()).dropna("time")
    assert len(deep) > 100 and (deep < 10).mean() < 0.03
