from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import soilresponse as sr
from soilresponse.demo.network import lysimeters
from soilresponse.demo.simulate import simulate
from soilresponse.demo.weather import make_weather
from soilresponse.inspection.flags import clean, screen
from soilresponse.inspection.suction import emptied_tensiometer, wrong_suction_unit
from soilresponse.records import DAY, UNITS, Site, once_for_each_weather, to_records, to_sites

DAYS = np.arange(1460)
DROUGHT = slice(900, 960)  # the one long spell without rain


def meadow():
    """A simulated bucket with showers every few days, and a tensiometer on its curve."""
    rng = np.random.default_rng(1)
    rain = rng.exponential(8, len(DAYS)).round(1) * (rng.random(len(DAYS)) < 0.35)
    rain[DROUGHT] = 0
    store, water = 80.0, []
    for shower in rain:
        store = min(store * 0.965 + shower, 110)
        water.append(store)
    theta = 0.15 + np.array(water) / 450 + rng.normal(0, 0.0005, len(DAYS))
    suction = np.minimum(400 * np.exp(-np.array(water) / 16) + 2, 80) + rng.normal(0, 0.05, len(DAYS))
    weather = {"precip_mm": rain, "pet_mm": np.full(len(DAYS), 2.5), "tair_c": np.full(len(DAYS), 12.0)}
    return Site.of("meadow", np.datetime64("2018-01-01") + DAYS, theta=theta, suction_kpa=suction, **weather)


SOUND = meadow()


def altered(site=SOUND, **changes):
    arrays = {variable: getattr(site, variable).copy() for variable in changes}
    for variable, (days, values) in changes.items():
        arrays[variable][days] = values
    return replace(site, **arrays)


def without(site, *variables):
    return altered(site, **dict.fromkeys(variables, (slice(None), np.nan)))


def found(site, causal=False):
    flags = screen(site, causal=causal)[1]
    return {(flag.check.name, flag.variable): np.flatnonzero(flag.days).tolist() for flag in flags}


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    "site",
    [
        SOUND,
        without(SOUND, "precip_mm", "pet_mm", "tair_c"),
        without(SOUND, "theta"),
        replace(SOUND, theta=SOUND.theta - 0.13),
        replace(SOUND, theta=SOUND.theta + 0.5),
        replace(SOUND, theta=SOUND.theta.round(2)),
        replace(SOUND, suction_kpa=9 + SOUND.suction_kpa**1.7),
        altered(precip_mm=(940, 180.0), theta=(940, 0.45)),
    ],
    ids=["loam", "no weather", "tensiometer only", "sand", "peat", "rounded", "1.7 MPa", "downpour"],
)
def test_good_data_is_kept(site, causal):
    kept = clean(site, causal=causal)
    for variable in UNITS:
        assert_array_equal(getattr(kept, variable), getattr(site, variable))


@pytest.mark.parametrize("share", [1.0, 0.4])
def test_satellite_noise_is_kept(share):
    rng = np.random.default_rng(2)
    theta = (SOUND.theta + rng.normal(0, 0.04, len(DAYS))) / 0.4
    theta[rng.random(len(DAYS)) > share] = np.nan
    assert not found(replace(without(SOUND, "suction_kpa"), theta=theta.clip(0, 1)))


def span(start, stop):
    return list(range(start, stop))


@pytest.mark.parametrize(
    ("changes", "flag", "days"),
    [
        ({"theta": (100, -9999)}, "range", [100]),
        ({"pet_mm": (100, np.inf)}, "range", [100]),
        ({"theta": (930, 0.4)}, "spike", [930]),
        ({"suction_kpa": (int(SOUND.theta[50:].argmax()) + 50, 90)}, "spike", None),
        ({"theta": (slice(300, 315), SOUND.theta[300:315] - 0.15)}, "dropout", span(300, 315)),
        ({"theta": (slice(300, 330), SOUND.theta[299])}, "stuck", span(300, 330)),
        ({"suction_kpa": (slice(1100, 1104), 40.0)}, "stuck", span(1101, 1104)),
        ({"theta": (slice(930, None), SOUND.theta[930:] - 0.1)}, "jump", [930]),
        ({"theta": (slice(930, None), SOUND.theta[930:] + 0.1)}, "rise_without_rain", [930]),
    ],
)
def test_faults_are_flagged_on_their_days(changes, flag, days):
    ((variable, (where, _)),) = changes.items()
    site = altered(**changes)
    assert found(site)[flag, variable] == (days or [where])
    removed = np.isnan(getattr(clean(site), variable)[days or where]).all()
    assert removed == (flag not in ("jump", "rise_without_rain"))


def test_frost_by_soil_temperature_or_by_air_and_a_drop():
    days = slice(500, 520)
    assert found(altered(tsoil_c=(days, -2.0)))["frozen", "theta"] == span(500, 520)
    cold = without(altered(tair_c=(slice(495, 520), -8.0)), "suction_kpa")
    iced = altered(cold, theta=(days, 0.1 + DAYS[days] / 1e5))
    assert set(span(500, 520)) <= set(found(iced)["frozen", "theta"]) <= set(span(500, 528))
    assert ("frozen", "theta") not in found(altered(iced, tsoil_c=(slice(None), 4.0)))


def test_a_stopped_gauge_loses_its_rain_and_a_desert_keeps_its_dry_year():
    stopped = altered(precip_mm=(slice(400, 550), 0.0))
    assert np.isnan(clean(stopped).precip_mm[400:550]).all()
    assert np.isnan(clean(stopped, causal=True).precip_mm[460:550]).all()
    assert np.isnan(clean(without(stopped, "theta", "suction_kpa")).precip_mm[400:550]).all()
    dry_year = slice(700, 1100)
    desert = altered(precip_mm=(dry_year, 0.0), theta=(dry_year, SOUND.theta[699] - np.linspace(0, 0.1, 400)))
    desert = altered(desert, precip_mm=([1100, 1101], [0.0, 40.0]))  # booked a day after the soil got wet
    assert not np.isnan(clean(without(desert, "suction_kpa")).precip_mm).any()


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    "hidden", [(), ("theta",), ("precip_mm", "pet_mm"), ("theta", "precip_mm", "pet_mm")]
)
def test_emptied_tensiometer(hidden, causal):
    site = without(altered(suction_kpa=(slice(945, 958), np.linspace(0.9, 0.1, 13))), *hidden)
    assert found(site, causal)["emptied_tensiometer", "suction_kpa"] == span(945, 958)


def test_a_wet_reading_after_rain_is_never_taken_for_an_emptied_tensiometer():
    site = altered(suction_kpa=(slice(945, 950), [3, 4, 5, 7, 9]), precip_mm=(945, 25.0))
    assert not np.isnan(clean(site, causal=True).suction_kpa[945:950]).any()


def test_a_tensiometer_held_at_its_limit_is_kept_only_while_the_soil_is_dry():
    held = altered(suction_kpa=(slice(945, 1000), 85.0))
    kept = clean(held, causal=True).suction_kpa
    assert not np.isnan(kept[945:960]).any()
    assert np.isnan(kept[980:1000]).all()


def test_a_sudden_dry_reading_is_held_back_on_its_own_day():
    today = altered(theta=(300, 0.05), suction_kpa=(300, 500.0)).cut(slice(0, 301))
    kept = clean(today, causal=True)
    assert np.isnan([kept.theta[-1], kept.suction_kpa[-1]]).all()


@given(seed=st.integers(0, 10**6), stop=st.integers(0, len(DAYS)))
def test_causal_flags_never_change_later_and_raw_values_never_change(seed, stop):
    rng, site = np.random.default_rng(seed), SOUND
    for _ in range(25):
        variable, start = str(rng.choice(list(UNITS))), rng.integers(len(DAYS))
        days = slice(start, start + rng.choice([1, 2, 10, 80]))
        values = getattr(site, variable)[days]
        site = altered(
            site, **{variable: (days, [np.nan, 0.0, -4.0, values[0], values / 3][rng.integers(5)])}
        )
    raw = {variable: getattr(site, variable).copy() for variable in UNITS}
    whole, start = clean(site, causal=True), clean(site.cut(slice(0, stop)), causal=True)
    clean(site)
    for variable in UNITS:
        assert_array_equal(getattr(whole, variable)[:stop], getattr(start, variable))
        assert_array_equal(getattr(site, variable), raw[variable])


def test_result_lists_each_fault_once_and_survives_poor_sites():
    faulty = altered(theta=(slice(300, 330), SOUND.theta[299]), pet_mm=(slice(730, None), 1.5))
    faulty = altered(faulty, theta=(310, np.nan))
    sites = [
        faulty,
        replace(without(SOUND, *UNITS), name="empty"),
        replace(SOUND.cut(slice(0, 1)), name="one day"),
        replace(altered(theta=(slice(None), 0.3)), name="<script>alert(1)</script>"),
    ]
    result = sr.check(to_records(sites))
    own = result.flags[result.flags["site"] == "meadow"].set_index("flag")
    assert own.loc["stuck", ["start", "days", "removed"]].tolist() == [
        pd.Timestamp(SOUND.dates[300]),
        29,
        True,
    ]
    assert own.loc["weather_break", ["variable", "removed"]].tolist() == ["pet_mm", False]
    assert result.summary["removed"].tolist() == [29, 0, 0, len(DAYS) - 1]
    assert_array_equal(to_sites(result.cleaned)[0].theta, clean(faulty).theta)
    assert "<script>alert" not in result.html()
    (marks,) = (trace for trace in result.plot("meadow").data if trace.name == "stuck")
    assert len(marks.y) == 29
    with pytest.raises(sr.InputError, match="meadow"):
        result.plot("medow")


def test_command_writes_records_that_can_be_read_again(command, tmp_path):
    table = pd.DataFrame({"date": SOUND.dates, "theta": altered(theta=(930, 0.4)).theta})
    table.assign(precip_mm=SOUND.precip_mm).to_csv(tmp_path / "plot.csv", index=False)
    assert "spike 1" in command("check", tmp_path / "plot.csv", "--out", tmp_path / "a").out
    again = command("check", tmp_path / "a/cleaned.csv", "--out", tmp_path / "b")
    assert again.status == 0
    assert pd.read_csv(tmp_path / "b/flags.csv").empty
    assert (tmp_path / "b/report.html").exists()


def test_real_tensiometer_faults_are_found_and_dielectric_readings_kept(data):
    stations = {site.name: site for site in to_sites(sr.read(data / "solothurn"))}
    for name, month, hidden in [
        ("bellach", "2022-08", ()),
        ("bellach", "2022-08", ("theta",)),
        ("hofstetten", "2022-10", ()),
    ]:
        site = clean(without(stations[name], *hidden), causal=True)
        assert np.isnan(
            site.suction_kpa[site.dates.astype("datetime64[M]") == np.datetime64(month)][:28]
        ).all()
    for site in to_sites(sr.read([data / "pfynwald", data / "davos"])):
        assert ("emptied_tensiometer", "suction_kpa") not in found(site, causal=True)


def test_a_shift_names_the_known_replacement_that_it_fits():
    site = replace(SOUND, theta=SOUND.theta + 0.08 * (DAYS >= 930), replaced=(SOUND.dates[932],))
    flags = sr.check(to_records([site])).flags
    (reason,) = flags.loc[flags["flag"] == "level_shift", "reason"]
    assert reason.startswith(f"The sensor replacement on {SOUND.dates[932]}: the readings moved by +")


def test_the_first_weeks_of_a_known_new_sensor_are_no_dropout():
    site = replace(SOUND, theta=SOUND.theta - 0.08 * (DAYS >= 700))
    assert np.isnan(clean(site).theta[700:720]).all()
    assert np.isfinite(clean(replace(site, replaced=(SOUND.dates[701],))).theta).all()


def test_without_weather_a_step_is_only_a_jump():
    site = without(
        altered(theta=(slice(930, None), SOUND.theta[930:] - 0.1)), "precip_mm", "pet_mm", "tair_c"
    )
    result = sr.check(to_records([site]))
    assert result.flags["flag"].tolist() == ["jump"] and result.breaks.empty
    assert_array_equal(result.homogenised["theta"], site.theta)
    assert result.homogenised["theta_low"].isna().all()


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("site", [SOUND, without(SOUND, "tair_c")])
def test_a_dead_thermometer_freezes_no_soil(site, causal):
    flags = found(altered(site, tsoil_c=(slice(500, 600), -40.0 + np.arange(100) % 2)), causal)
    assert flags["dead_thermometer", "tsoil_c"] == list(range(500, 600))
    assert ("frozen", "theta") not in flags


def test_a_siberian_winter_is_no_dead_thermometer():
    days, swing = slice(500, 560), 3 * np.sin(np.arange(60))
    flags = found(altered(tair_c=(days, -45 + swing), tsoil_c=(days, -36 + swing / 3)))
    assert not [name for name, _ in flags if name == "dead_thermometer"]
    assert set(range(500, 560)) <= set(flags["frozen", "theta"])


def test_a_silts_dry_winter_is_no_wrong_unit_but_a_year_in_hpa_is():
    silt = next(one.site for one in lysimeters() if one.site.name == "coast_silt_1")
    assert not wrong_suction_unit(silt, "suction_kpa", False).any()
    year = silt.dates.astype("datetime64[Y]") == np.datetime64("2017")
    in_hpa = replace(silt, suction_kpa=np.where(year, 10, 1) * silt.suction_kpa)
    assert wrong_suction_unit(in_hpa, "suction_kpa", False)[year].mean() > 0.95


def test_depths_share_work_only_while_their_weather_is_the_same():
    calls = []
    doubled = once_for_each_weather(lambda site: calls.append(site.name) or 2 * site.precip_mm)
    site = meadow()
    doubled(site)[:] = -1  # a caller's own copy
    assert_array_equal(doubled(replace(site, name="deeper", theta=site.theta / 2)), 2 * site.precip_mm)
    assert calls == ["meadow"]
    site.precip_mm[5] = 99
    assert doubled(site)[5] == 198
    doubled(replace(site, dates=site.dates + DAY))
    assert len(calls) == 3


@pytest.mark.parametrize("climate", ["oceanic", "subalpine", "mediterranean", "continental"])
def test_a_sound_tensiometer_without_a_probe_is_seldom_taken_for_an_empty_one(climate):
    flagged = 0
    for seed, soil in enumerate(("loam", "silt", "clay", "sand")):
        weather = make_weather(climate, years=5, drought=None, seed=seed)
        site = simulate("a", weather, soil, suction="tensiometer", depth_cm=35, seed=seed).site
        flagged += emptied_tensiometer(replace(site, theta=site.theta * np.nan), "suction_kpa", False).sum()
    assert flagged < 30
