import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import soilresponse as sr
from soilresponse.demo.simulate import simulate
from soilresponse.demo.weather import make_weather
from soilresponse.metrics import nse
from soilresponse.reasons import sentences
from soilresponse.records import to_records
from soilresponse.suction import band
from soilresponse.suction.features import features
from soilresponse.suction.learning import learn
from soilresponse.suction.regression import Sample, SensorRange, regress
from soilresponse.trafficability.rules import Machine

LEARNT_DAYS = 1096


def soil(name, texture="loam", seed=0, climate="oceanic", suction="tensiometer", depth_cm=35):
    weather = make_weather(climate, start=2014, years=5, drought=None, seed=seed)
    return simulate(name, weather, texture, suction=suction, depth_cm=depth_cm, seed=seed, clay_pct=20.0).site


def without(site, *variables):
    return replace(site, **dict.fromkeys(variables, np.full(len(site.dates), np.nan)))


def fitted(*sites, **options):
    return sr.SuctionModel().fit(to_records([site.cut(slice(LEARNT_DAYS)) for site in sites]), **options)


def outcome(model, site, **options):
    return model.predict(to_records([without(site, "suction_kpa")]), **options).outcomes[0]


def scores(model, site, first=LEARNT_DAYS):
    """NSE, the share of readings within the band, and the share of wet days cleared."""
    found = outcome(model, site).prediction
    days = np.isfinite(site.suction_kpa + found.suction_kpa) & (np.arange(len(site.dates)) >= first)
    read, kpa, low, high = (
        v[days] for v in (site.suction_kpa, found.suction_kpa, found.low_kpa, found.high_kpa)
    )
    kpa, low = kpa.clip(max=read.max()), np.where(read > 60, np.minimum(low, read), low)  # a bound
    return nse(read, kpa), np.mean((low <= read) & (read <= high)), np.mean(low[read < 10] >= 10)


@pytest.fixture(scope="module")
def sites():
    return [soil(f"plot{n}", texture, n) for n, texture in enumerate(["loam", "silt", "clay"] * 2)]


@pytest.fixture(scope="module")
def model(sites):
    return fitted(*sites[:5])


def test_the_regression_finds_known_coefficients_through_a_saturating_sensor():
    inputs = np.column_stack([np.ones(500), np.random.default_rng(0).normal(size=(500, 2))])
    free = 7 * np.exp(inputs @ [0.5, 2.0, -1.0])
    ones = np.ones(500)
    sample = Sample(inputs, 1 + 1 / (1 / free + 1 / 75), ones, ones, 76 * ones, ones > 0)
    assert regress(sample, 1e-6) == pytest.approx([0.5, 2, -1], abs=0.01)


def test_the_band_follows_errors_that_grow_with_suction():
    rng, sensor = np.random.default_rng(0), SensorRange(1, 1e4)
    predicted, drying = rng.uniform(30, 900, 20_000), rng.random(20_000) < 0.5
    observed = predicted * np.exp(rng.normal(0, 0.1 + predicted / 3000))
    table = band.calibrate(predicted[::2], observed[::2], np.ones(10_000), drying[::2], 0.05, sensor)
    low, high = band.edges(table, predicted[1::2], drying[1::2], sensor, 0.0, 0.0)
    held = (low <= observed[1::2]) & (observed[1::2] <= high)
    assert [held[part].mean() for part in (predicted[1::2] < 200, predicted[1::2] > 700)] == pytest.approx(
        [0.9] * 2, abs=0.035
    )


def test_the_lower_edge_gives_way_where_its_usual_tail_would_clear_wet_days():
    rng, count = np.random.default_rng(0), 4000
    predicted, drying, wet = np.full(count, 30.0), np.zeros(count, bool), rng.random(count) < 0.04
    observed = np.where(wet, rng.uniform(2, 9, count), rng.uniform(25, 35, count))
    table = band.calibrate(predicted, observed, np.ones(count), drying, 0.08, SensorRange())
    assert band.edges(table, predicted, drying, SensorRange(), 0.0, 0.0)[0].max() < 10


def test_a_few_readings_that_the_band_for_new_sites_would_clear_do_not_borrow_it(model, sites):
    site, day = sites[5], np.arange(len(sites[5].dates))
    seepage = np.where(day // 20 % 3 == 0, 3 + np.sin(day), site.suction_kpa)  # which the probe does not see
    spots = replace(site, suction_kpa=np.where(day % 17 == 0, seepage, np.nan))
    learnt = learn([spots], any_soil=model.fitted.any_soil, start=model.fitted)
    before, after = (np.mean(m.predict(site).low_kpa[seepage < 10] >= 10) for m in (model.fitted, learnt))
    assert after < before + 0.02


def test_later_years_at_known_sites(model, sites):
    skill, held, wet_cleared = np.array([scores(model, site) for site in sites[:5]]).T
    assert np.median(skill) > 0.9 and 0.82 < held.mean() < 0.98 and wet_cleared.mean() <= 0.01


def test_a_site_that_it_never_saw(model, sites):
    skill, held, wet_cleared = scores(model, sites[5], first=0)
    assert skill > 0.8 and held > 0.8 and wet_cleared <= 0.01


def test_a_dielectric_sensor_reaches_megapascals_and_clears_nothing_near_its_floor():
    site = soil("dry", climate="mediterranean", suction="dielectric")
    found = outcome(fitted(site), site).prediction
    assert nse(np.log(site.suction_kpa[LEARNT_DAYS:]), np.log(found.suction_kpa[LEARNT_DAYS:])) > 0.9
    assert np.nanmax(found.suction_kpa) > 500
    assert not ((found.low_kpa > 0) & (found.low_kpa < 15)).any()


def test_twenty_spot_readings_sharpen_the_answer_in_another_climate():
    site = soil("orchard", climate="southern")
    spots = replace(
        site, suction_kpa=np.where(np.arange(len(site.dates)) % 52 == 40, site.suction_kpa, np.nan)
    )
    models = sr.SuctionModel.bundled(), fitted(spots, from_bundled=True)
    skill, held, wet_cleared = scores(models[1], site)
    assert skill > max(0.7, scores(models[0], site)[0]) and held > 0.85 and wet_cleared <= 0.01
    before, after = (np.sum(outcome(model, site).prediction.low_kpa >= 10) for model in models)
    assert after > 0.8 * before


def test_readings_from_dry_days_alone_clear_no_wet_day(sites):
    dry = replace(sites[0], suction_kpa=np.where(sites[0].suction_kpa > 30, sites[0].suction_kpa, np.nan))
    model = fitted(dry)
    assert scores(model, sites[0])[2] <= 0.01 and "wet soil" in " ".join(model.notes)


def test_an_emptied_tensiometer_is_not_learnt_from(sites):
    site = sites[0]
    dry = pd.Series(site.suction_kpa > 70)
    emptied = (dry.groupby((~dry).cumsum()).cumsum() > 5).to_numpy()
    faulty = replace(site, suction_kpa=np.where(emptied, 1 + np.arange(len(dry)) % 7 / 10, site.suction_kpa))
    assert emptied[:LEARNT_DAYS].sum() > 30
    assert scores(fitted(faulty), site)[0] > 0.85 > scores(fitted(faulty, check=False), site)[0]


@given(st.integers(2, 1800), st.sampled_from([0, 5]))
def test_appending_days_changes_no_earlier_prediction(model, sites, days, number):
    site = sites[number]
    whole, part = (model.predict(to_records([s])).daily for s in (site, site.cut(slice(days))))
    last = site.dates[:days][np.isfinite(site.theta[:days])][-1]  # the days after it are provisional
    pd.testing.assert_frame_equal(*(t[t["date"] <= last] for t in (part, whole)), rtol=1e-5)


def test_the_order_of_sites_changes_nothing(model, sites):
    for site in (sites[1], sites[5]):
        one, other = (outcome(m, site).prediction.low_kpa for m in (model, fitted(*sites[4::-1])))
        np.testing.assert_array_equal(one, other)


def test_another_sensor_of_the_same_name_is_a_new_site(model, sites):
    found = outcome(model, replace(sites[5], name="plot0"))
    np.testing.assert_array_equal(
        found.prediction.suction_kpa, outcome(model, sites[5]).prediction.suction_kpa
    )
    assert "taken as new" in sentences(found.reasons)


def test_a_sensor_known_by_name_alone_clears_no_more_than_a_new_site(model, sites):
    later = replace(sites[0], theta=sites[0].theta - 0.04, lat=np.nan).cut(slice(LEARNT_DAYS, None))
    same, new = (outcome(model, replace(later, name=name)) for name in ("plot0", "other"))
    assert "taken as new" not in sentences(same.reasons) and same.traffic.cleared.any()
    assert not (same.prediction.low_kpa > new.prediction.low_kpa).any()


def test_soaking_weather_overrules_a_probe_that_has_drifted_dry(model, sites):
    site = sites[0]
    drift = 0.1 * ((np.arange(len(site.dates)) - 1300) / 130).clip(0, 1)
    found = outcome(model, replace(site, theta=site.theta - drift)).prediction
    soaked = features(site).soaked
    assert (found.suction_kpa[soaked] > 20).sum() > 10 and np.nanmax(found.low_kpa[soaked]) < 10


def test_a_probe_that_ignores_rain_clears_nothing_even_before_it_counts_as_stuck(model, sites):
    site = sites[0].cut(slice(1630))
    theta, rain = site.theta.copy(), site.precip_mm.copy()
    theta[-30:], rain[-30:] = np.linspace(theta[-31], 0.2, 30), 0
    theta[-3:], rain[-2:] = theta[-3], 8
    low = outcome(model, replace(site, theta=theta, precip_mm=rain)).prediction.low_kpa
    assert low[-2] > 10 and low[-1] == 0


def test_a_silent_station_gets_two_weeks_from_the_weather_and_no_more(model, sites):
    site = sites[0].cut(slice(1330))
    found = outcome(model, replace(site, theta=np.where(np.arange(1330) < 1300, site.theta, np.nan)))
    assert found.source[1300:].tolist() == [3] * 14 + [0] * 16


def test_a_probe_that_comes_back_from_a_gap_too_dry_clears_no_wet_soil(model, sites):
    site, day = sites[0], 1476
    theta = site.theta - 0.06 * (np.arange(len(site.dates)) >= day)
    theta[day - 3 : day] = np.nan
    swapped = replace(site, theta=theta, replaced=(site.dates[day],))
    told, untold = (
        scores(model, s.cut(slice(day + 200)), day)[2] for s in (swapped, replace(swapped, replaced=()))
    )
    assert told < 0.03 and untold < 0.03
    assert "moved or replaced" in sentences(
        outcome(model, replace(swapped, replaced=()).cut(slice(day + 5))).reasons
    )
    before, after = (outcome(model, s).prediction.suction_kpa[: day - 3] for s in (site, swapped))
    np.testing.assert_allclose(before, after)


def test_the_band_says_nothing_in_the_first_stretch_or_without_weather(model, sites):
    short = outcome(model, sites[5].cut(slice(200, 225)))
    assert np.nanmax(short.prediction.low_kpa) == 0 and "30 days" in sentences(short.reasons)
    rain = np.where(np.arange(len(sites[0].dates)) < 500, sites[0].precip_mm, np.nan)
    blind = outcome(model, replace(sites[0], precip_mm=rain))
    assert np.nanmax(blind.prediction.low_kpa[520:]) == 0 and "missing" in sentences(blind.reasons)


def test_the_bundled_model_answers_in_its_domain_and_holds_no_readings():
    model = sr.SuctionModel.bundled()
    skill, held, wet_cleared = scores(model, soil("near", depth_cm=20), first=0)
    assert skill > 0.7 and held > 0.85 and wet_cleared <= 0.01 and not model.fitted.known


def test_days_ahead_carry_both_uncertainties(model, sites):
    widths, held = [], []
    for day in range(1230, 1660, 45):
        site = sites[0].cut(slice(day + 7))
        hidden = replace(site, theta=np.where(np.arange(day + 7) < day, site.theta, np.nan))
        ahead, read = outcome(model, hidden), outcome(model, site)
        assert (ahead.source[day:] == 3).all()
        widths.append(
            [
                np.log1p(o.prediction.suction_kpa[-1]) - np.log1p(o.prediction.low_kpa[-1])
                for o in (ahead, read)
            ]
        )
        held.append(ahead.prediction.low_kpa[day:] <= np.nan_to_num(site.suction_kpa[day:], nan=np.inf))
    assert np.nanmean(widths, axis=0)[0] > 1.1 * np.nanmean(widths, axis=0)[1] and np.mean(held) > 0.85


def test_bad_sites_get_their_rows_and_a_tensiometer_alone_is_enough(model, sites):
    site = sites[0]
    bad = [
        without(replace(site, name="tensiometer"), "theta", "pet_mm"),
        without(replace(site, name="no weather"), "suction_kpa", "precip_mm"),
        without(
            replace(site, name="empty"), "theta", "suction_kpa", "precip_mm", "pet_mm", "tair_c", "tsoil_c"
        ),
        replace(without(site, "suction_kpa"), name="constant", theta=np.full(len(site.dates), 0.3)),
        replace(without(site, "suction_kpa"), name="one day").cut(slice(1)),
        replace(without(site, "suction_kpa"), name="relative", theta_unit="fraction of saturation"),
    ]
    dry_day = site.dates[np.flatnonzero(model.predict(to_records([site])).outcomes[0].traffic.cleared)[-20]]
    result = model.predict(to_records([site, *bad]), today=dry_day, machine=Machine(10, 0.4))
    assert result.summary["may_drive"].tolist() == ["yes"] * 2 + ["no"] * 5
    assert (result.summary["reason"][2:] != "").all()
    assert "constant" in result.html() and result.plot("tensiometer").data
    assert len(sr.SuctionModel().fit(to_records([site, *bad])).notes) == 7


def test_field_capacity_and_wilting_point():
    theta = np.linspace(0.4, 0.1, 600)
    site = soil("curve").cut(slice(600))
    site = replace(site, theta=theta, suction_kpa=33 * (theta / 0.25) ** -5)
    summary = sr.SuctionModel.bundled().predict(to_records([site]), check=False).summary
    assert summary.loc[0, ["field_capacity", "wilting_point"]].tolist() == pytest.approx(
        [0.25, 0.1165], abs=0.002
    )


def test_the_commands(command, sites, tmp_path):
    folder, file = tmp_path / "Böden 1", tmp_path / "model.npz"
    folder.mkdir()
    for site in sites[:3]:
        columns = {name: getattr(site, name) for name in ("theta", "suction_kpa", "precip_mm", "pet_mm")}
        pd.DataFrame({"date": site.dates, **columns}).to_csv(folder / f"{site.name}.csv", index=False)
    assert command("suction", "fit", folder, "--out", file).status == 0
    predict = ["suction", "predict", folder, "--model", file, "--out", tmp_path / "out"]
    done = command(
        *predict, "--weight", 24, "--pressure", 0.52, "--limit", "clay_margin_kpa=5", "--accept-depth"
    )
    assert done.status == 0 and "--today 2018-12" in done.err and " yes " not in done.out
    daily, summary = (pd.read_csv(tmp_path / "out" / name) for name in ("suction.csv", "summary.csv"))
    assert list(daily)[:6] == ["site", "date", "suction_kpa", "low_kpa", "high_kpa", "trafficability"]
    assert summary["needed_kpa"].tolist() == [20.6] * 3
    assert daily.query("may_drive == 'yes'")["measured_kpa"].min() >= 20.6
    assert file.name in json.loads((tmp_path / "out" / "run.json").read_bytes())["inputs"]

    for words, hint in [
        ([*predict, "--weight", 24], "--pressure"),
        ([*predict, "--today", "3.4.2020"], "year-month-day"),
        ([*predict, "--limit", "wet=3"], "dry_kpa"),
        (["suction", "fit", folder, "--out", file, "--method", "forest"], "aunn-dnn"),
        (["suction", "fit", folder, "--out", file, "--log-target"], "no option --log-target"),
        (["suction", "fit", folder, "--out", folder / "plot0.csv"], "not a suction model"),
    ]:
        refused = command(*words)
        assert refused.status == 2 and hint in refused.err

    code = (
        "import sys, soilresponse as sr; sr.SuctionModel.bundled().predict(sys.argv[1]); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code, folder], capture_output=True, text=True, check=True)
    assert not {"jax", "sklearn", "statsmodels"} & set(loaded.stdout.split())
