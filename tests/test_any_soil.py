import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import soilresponse as sr
from soilresponse.demo.simulate import simulate
from soilresponse.demo.weather import make_weather
from soilresponse.reasons import sentences
from soilresponse.records import to_records, to_sites
from soilresponse.suction.any_soil import reading_noise
from soilresponse.suction.features import features
from soilresponse.suction.laboratory import LEVELS, Soils

BUNDLED = sr.SuctionModel.bundled()


def made(climate, soil="loam", name="plot", **options):
    return simulate(name, make_weather(climate, years=4, drought=None, seed=11), soil, **options)


def blind(site, key="suction_kpa", first=0):
    return replace(site, **{key: np.where(np.arange(len(site.dates)) < first, getattr(site, key), np.nan)})


def outcome(site, *others, model=BUNDLED, **options):
    return model.predict(to_records([site, *others]), **options).outcomes[0]


def error(kpa, truth):
    return np.sqrt(np.nanmean(np.log10(kpa.clip(1, 3000) / truth.clip(1, 3000)) ** 2))


def test_the_drawn_soils_have_the_curves_of_their_samples():
    rng, count = np.random.default_rng(0), 300
    traits = {"sand_pct": 40, "clay_pct": 20, "bulk_density": 1.4, "theta_r": 0.07, "theta_s": 0.43}
    traits |= {"alpha_per_kpa": 0.3, "n": 1.5}
    samples = pd.DataFrame({k: v * rng.lognormal(0, 0.03, count) for k, v in traits.items()})
    soils = Soils.like(samples.assign(texture_class="loam", source="one"))
    theta = 0.07 + 0.36 * (1 + (0.3 * 10**LEVELS) ** 1.5) ** (1 / 1.5 - 1)
    np.testing.assert_allclose(np.median(soils.reading[:, :-1], axis=0), theta, atol=0.02)
    np.testing.assert_allclose(np.median(soils.at(theta[3:6]), axis=1), LEVELS[3:6], atol=0.15)
    assert (np.diff(soils.table, axis=0) <= 0).all()


@pytest.mark.parametrize("climate", ["mediterranean", "desert", "subalpine", "southern"])
def test_it_answers_in_any_climate_with_a_band_that_holds(climate):
    errors, held, cleared = [], [], []
    for soil in ("sand", "loam", "clay"):
        truth = made(climate, soil, depth_cm=10)
        found, kpa = outcome(truth.site).prediction, truth.suction_kpa.clip(1, 3000)
        days = np.isfinite(found.suction_kpa)
        assert days.sum() > 0.9 * np.isfinite(truth.site.theta).sum()
        errors.append(error(found.suction_kpa, kpa))
        held.append(np.mean(((found.low_kpa <= kpa) & (kpa <= found.high_kpa))[days]))
        cleared += list(found.low_kpa[kpa < 10] >= 10)
    assert np.mean(errors) < 0.6 and np.mean(held) > 0.75 and sum(cleared) <= 0.03 * len(cleared) + 1


def test_stones_hardly_move_the_answer_though_they_halve_the_readings():
    truth = made("mediterranean")
    plain, stony = (outcome(replace(truth.site, theta=k * truth.site.theta)).prediction for k in (1, 0.55))
    assert error(stony.suction_kpa, truth.suction_kpa) < error(plain.suction_kpa, truth.suction_kpa) + 0.25
    assert np.nanmean(stony.low_kpa[truth.suction_kpa < 10] >= 10) < 0.05


@pytest.mark.parametrize("share", [0, 1 / 25.4, 0.1])
@pytest.mark.parametrize("soil", ["loam", "clay"])
def test_wet_soil_is_not_cleared_when_the_record_lacks_most_of_its_water(soil, share):
    truth = made("oceanic", soil, depth_cm=35)
    site = replace(truth.site, precip_mm=share * truth.site.precip_mm, clay_pct=np.nan)
    low, wet = outcome(site).prediction.low_kpa, truth.suction_kpa < 10
    assert wet.sum() > 300 and np.mean(low[wet] >= 10) < 0.02


def test_a_probe_that_drifts_dry_over_twenty_years_is_followed():
    truth = simulate("plot", make_weather("oceanic", years=20, drought=None, seed=0), "clay", depth_cm=20)
    site = replace(truth.site, theta=truth.site.theta * np.linspace(1, 0.7, len(truth.site.dates)))
    kpa = BUNDLED.fitted.any_soil.predict(site, features(site))[0]
    assert error(kpa[-1500:], truth.suction_kpa[-1500:]) < 0.5


def test_a_dry_sensor_does_not_lift_a_wet_probes_veto():
    top = made("subalpine", name="plot_20", depth_cm=20, station="plot").site
    deep = replace(
        blind(top, "theta"), name="plot_35", depth_cm=35, suction_kpa=40 + np.sin(np.arange(1461.0))
    )
    wet = outcome(top).prediction.suction_kpa < 10
    assert wet.sum() > 100 and not outcome(deep, top, check=False).traffic.cleared[wet].any()


def test_texture_counts_as_numbers_or_as_a_class():
    site = replace(made("desert").site, clay_pct=np.nan)
    ways = {"sand_pct": 92, "clay_pct": 3}, {"sand_pct": 92, "silt_pct": 5}, {"groups": {"texture": "Sand"}}
    *sands, clay = (outcome(replace(site, **way)).prediction.suction_kpa for way in (*ways, {"clay_pct": 55}))
    np.testing.assert_allclose(sands[1:], [sands[0]] * 2, rtol=1e-4)
    assert np.nanmedian(clay / sands[0]) > 1.5  # at the same water content


@pytest.mark.parametrize(
    "change",
    [{"organic_carbon_pct": 35}, {"bulk_density": 0.2}, {"groups": {"texture": "Muck"}}, {"wetter": 0.5}],
    ids=str,
)
def test_peat_is_declined_with_the_reason(change):
    site = made("oceanic", depth_cm=20).site
    found = outcome(replace(site, theta=site.theta + change.pop("wetter", 0), **change))
    assert np.isnan(found.prediction.suction_kpa).all() and "peat" in sentences(found.reasons)


def test_noise_is_measured_and_widens_the_band():
    site, any_soil = made("mediterranean", gaps=False).site, BUNDLED.fitted.any_soil
    noisy = replace(site, theta=site.theta + np.random.default_rng(0).normal(0, 0.025, len(site.dates)))
    assert reading_noise(noisy)[-1] == pytest.approx(0.025, rel=0.2) and reading_noise(site)[-1] < 0.008
    quiet, rough = (any_soil.predict(one, features(one)) for one in (site, noisy))
    assert np.median(rough[1] / rough[0]) < 0.9 * np.median(quiet[1] / quiet[0])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 1400), st.floats(0.3, 1.5), st.sampled_from(["desert", "subalpine"]))
def test_the_band_is_ordered_and_no_later_day_moves_it(days, gain, climate):
    site = made(climate, gaps=False).site
    site, any_soil = replace(site, theta=gain * site.theta), BUNDLED.fitted.any_soil
    whole, part = (any_soil.predict(one, features(one)) for one in (site, site.cut(slice(days))))
    np.testing.assert_allclose(part, whole[:, :days], rtol=1e-3, atol=1e-3)
    assert (whole[1] >= 0).all() and (whole[1] <= whole[0]).all() and (whole[0] <= whole[2]).all()


def test_a_tensiometers_model_goes_on_to_the_wilting_point():
    truth = made("mediterranean", depth_cm=10, suction="tensiometer")
    model = sr.SuctionModel().fit(to_records([truth.site]))
    found, wilted = outcome(blind(truth.site), model=model).prediction, truth.suction_kpa > 1500
    assert wilted.sum() > 50 and np.nanmedian(found.suction_kpa[wilted]) > 400
    assert np.mean(found.high_kpa[wilted] < 1500) < 0.1


def test_one_wet_season_does_not_rule_out_wilting(data):
    (site,) = to_sites(sr.read(data / "rainman" / "S4_25cm.csv"))
    for start, end in (("2019-11-20", "2020-03-20"), ("2019-12-01", "2020-05-01"), ("2021-12", "2022-04")):
        season = site.cut(slice(*np.searchsorted(site.dates, np.array([start, end], "datetime64[D]"))))
        found = outcome(blind(site), model=sr.SuctionModel().fit(to_records([season]))).prediction
        wilted = (site.suction_kpa > 1500) & (site.dates > np.datetime64(end))
        assert wilted.sum() > 50 and np.mean(found.high_kpa[wilted] < 1500) < 0.1


@pytest.fixture(scope="module")
def station():
    """A probe at 20 cm, and a tensiometer alone at 35."""
    top, deep = (
        made("oceanic", name=f"plot_{cm}", depth_cm=cm, suction="tensiometer", station="plot")
        for cm in (20, 35)
    )
    return blind(top.site), blind(deep.site, "theta")


def test_suction_is_learnt_at_a_depth_without_a_probe(station, tmp_path):
    top, deep = station
    sr.SuctionModel().fit(to_records([one.cut(slice(900)) for one in station])).save(tmp_path / "model.npz")
    model = sr.SuctionModel.load(tmp_path / "model.npz")
    found, read = outcome(blind(deep, first=900), top, model=model), deep.suction_kpa[900:]
    assert error(found.prediction.suction_kpa[900:].clip(max=85), read) < 0.2
    assert "plot_20" in sentences(found.reasons) and np.isnan(found.field_capacity)
    assert found.traffic.cleared[900:].any() and np.mean(found.traffic.cleared[900:][read < 10]) <= 0.01


def test_a_probe_is_lent_only_where_the_two_were_learnt_together(station):
    top, deep = station
    model = sr.SuctionModel().fit(to_records([one.cut(slice(900)) for one in station]))
    other_probe = replace(top, theta=0.6 * top.theta)
    for found in (
        outcome(blind(deep, first=900), top),
        outcome(blind(deep, first=900), other_probe, model=model),
    ):
        assert np.isnan(found.prediction.suction_kpa).all() and not found.traffic.cleared[902:].any()


def test_a_sensor_at_another_depth_informs_a_probe_but_never_raises_its_lower_edge():
    top, deep = (
        made("desert", "clay", name=f"plot_{cm}", depth_cm=cm, suction="dielectric", station="plot")
        for cm in (10, 20)
    )
    probe = replace(blind(top.site), clay_pct=np.nan)
    alone, helped = outcome(probe).prediction, outcome(probe, deep.site).prediction
    assert error(helped.suction_kpa, top.suction_kpa) < error(alone.suction_kpa, top.suction_kpa)
    assert not (helped.low_kpa > alone.low_kpa).any()


def test_the_bundled_model_is_what_its_command_rebuilds(data):
    rebuilt = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "bundled_model.py")["build"](data)
    for site in (to_sites(sr.read(data / "solothurn", depth_cm=20))[0], made("desert").site):
        one, other = (model.predict(site).suction_kpa for model in (rebuilt, BUNDLED.fitted))
        np.testing.assert_allclose(one, other, atol=2, rtol=0.05)
