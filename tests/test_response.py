from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import soilresponse as sr
from soilresponse.demo.simulate import simulate
from soilresponse.demo.weather import make_weather
from soilresponse.errors import SiteDeclined
from soilresponse.metrics import nse
from soilresponse.physics import water_balance as balance
from soilresponse.physics.stores import exponential_mean
from soilresponse.records import to_records
from soilresponse.response import fill
from soilresponse.response.fill import _smooth
from soilresponse.response.model import fit_response, forcing_of


@pytest.fixture(scope="module")
def site():
    return simulate("plot", make_weather("continental", seed=1), gaps=False).site


def fill_site(site):
    return fill.fill_site(site, fit_response(site))


def without(site, variable, days):
    values = getattr(site, variable).copy()
    values[days] = np.nan
    return replace(site, **{variable: values})


@given(seed=st.integers(0, 1000))
def test_wetness_stays_in_range_for_any_parameters(site, seed):
    low, _, high = np.array(list(balance.PARAMETERS.values()))[:, :3].astype(float).T[:, :, None]
    corner = np.random.default_rng(seed).random((len(low), balance.LANES)) < 0.5
    wetness = balance.run(forcing_of(site), np.where(corner, low, high).astype("f4"), balance.AS_MEASURED)
    assert wetness.min() >= 0 and wetness.max() <= 1 + 1e-6  # full stores give 1, to float32 rounding


def test_exponential_mean_agrees_with_pandas():
    values = np.random.default_rng(0).normal(size=50)
    assert np.allclose(exponential_mean(values, 8.0), pd.Series(values).ewm(alpha=1 / 8, adjust=False).mean())


@pytest.mark.parametrize("climate", ["continental", "subalpine", "desert"])
def test_the_water_balance_closes_every_day(climate):
    result = sr.water_balance(to_records([simulate("plot", make_weather(climate)).site]))
    days = result.daily
    gained = days.precip_mm - days[list(balance.LOSSES)].sum(axis=1)
    assert (days[list(balance.STORES)].sum(axis=1).diff() - gained).abs().max() < 0.01
    into_layer = days.throughfall_mm - days.percolation_mm + days.rise_mm - days.layer_et_mm
    assert (days.layer_store_mm.diff() - into_layer).abs().max() < 0.01
    assert days.layer_et_mm.sum() > 100 and (days.snow_mm.max() > 50) >= (climate == "subalpine")
    fitted = result.parameters.set_index("parameter")
    assert days.layer_store_mm.max() <= fitted.value["layer_mm"] * 1.001 and fitted.unit["layer_mm"] == "mm"


def test_withheld_years_of_other_physics_are_predicted(site):
    hidden = slice(2500, 3300)
    assert nse(site.theta[hidden], fit_response(without(site, "theta", hidden)).expected[hidden]) > 0.85


def test_a_shift_hardly_bends_the_fit(site):
    later = site.dates >= np.datetime64("2019-01-01")
    moved = (
        fit_response(replace(site, theta=site.theta + 0.05 * later)).expected - fit_response(site).expected
    )
    assert abs(moved[later].mean() - moved[~later].mean()) < 0.005  # a tenth of the shift


@pytest.mark.parametrize(("row", "driver"), [(0, "true_precip_mm"), (1, "pet_mm")])
def test_sensitivity_foretells_a_soil_under_other_weather(site, row, driver):
    weather = make_weather("continental", seed=1)
    other = simulate("plot", replace(weather, **{driver: 0.8 * getattr(weather, driver)}), gaps=False).site
    true, foretold = other.theta - site.theta, np.log(0.8) * fit_response(site).sensitivity[row]
    assert np.corrcoef(true, foretold)[0, 1] > 0.5 and 0.5 < foretold.mean() / true.mean() < 2


def test_temperature_helps_where_it_snows():
    snowy = simulate("pass", make_weather("subalpine", seed=2)).site
    assert fit_response(snowy).nse > fit_response(without(snowy, "tair_c", slice(None))).nse + 0.03


def test_days_after_missing_rain_are_not_scored(site):
    scored = fit_response(without(site, "precip_mm", slice(900, 960))).scored
    assert not scored[900:965].any()
    assert scored[800:900].all() and scored[1400:].all()


@pytest.mark.parametrize(
    ("variable", "word"), [("theta", "water content"), ("precip_mm", "rain"), ("pet_mm", "PET")]
)
def test_a_missing_variable_is_named(site, variable, word):
    with pytest.raises(SiteDeclined, match=word):
        fit_response(without(site, variable, slice(None)))


@pytest.mark.parametrize("sensors", [1, 3])
def test_the_smoother_equals_dense_cokriging(sensors):
    rng, day = np.random.default_rng(0), np.arange(60)
    loads, kept = rng.uniform(0.5, 1.5, (60, sensors, 2)), np.array([0.7, 0.97])
    errors = np.where(rng.random((60, sensors)) < 0.6, rng.normal(size=(60, sensors)), np.nan)
    apart, seen = np.abs(day[:, None] - day), np.isfinite(errors).ravel()
    prior, cover = np.zeros((2 * sensors, 2 * sensors)), 0
    for part in range(2):
        root = rng.normal(size=(sensors, sensors))
        prior[part::2, part::2] = between = root @ root.T
        cover += np.outer(loads[..., part], loads[..., part]) * np.kron(kept[part] ** apart, between)
    gain = cover[:, seen] @ np.linalg.inv(cover[np.ix_(seen, seen)] + 0.1 * np.eye(seen.sum()))
    answer = _smooth(errors, loads, np.tile(kept, (60, sensors)), prior, np.full(sensors, 0.1))
    mean, variance = answer.reshape(2, -1)
    assert np.allclose(mean[~seen], (gain @ errors.ravel()[seen])[~seen])
    assert np.allclose(variance[~seen], np.diag(cover - gain @ cover[seen])[~seen])


def test_a_gap_draws_on_the_other_sensors_of_its_station_only(site):
    rng, hidden = np.random.default_rng(0), np.arange(len(site.dates)) % 400 >= 300
    shared = 0.2 * exponential_mean(rng.normal(size=len(hidden)), 30.0)  # what the weather record misses
    truth, other = (site.theta + shared + rng.normal(0, 0.002, len(hidden)) for _ in range(2))
    gappy = without(replace(site, theta=truth, station="farm"), "theta", hidden)
    witness = replace(site, name="witness", theta=other, station="farm").cut(slice(200, None))

    def filled(*others):
        return sr.fill(to_records([gappy, *others]), check=False).sites["plot"][1]

    alone, together = filled(), filled(witness, replace(witness.cut(slice(30)), name="new"))
    assert np.std((together.theta - truth)[hidden]) < 0.7 * np.std((alone.theta - truth)[hidden])
    assert np.mean(together.high - together.low) < 0.8 * np.mean(alone.high - alone.low)
    assert np.mean(((together.low <= truth) & (truth <= together.high))[hidden]) > 0.85
    assert np.allclose(filled(replace(witness, station="elsewhere")).theta, alone.theta)


def test_many_sensors_are_filled_in_the_order_given(site):
    response, hidden = fit_response(site), np.arange(len(site.dates)) % 100 == 0
    sites = [replace(site, name=str(n), depth_cm=80.0 - n, theta=site.theta + n / 100) for n in range(8)]
    gappy = replace(response, scored=response.scored & ~hidden)
    fits = [(without(one, "theta", hidden), gappy) for one in sites]
    for one, filled in zip(sites, fill.fill_station(fits), strict=True):
        assert np.median((filled.theta - one.theta)[hidden]) == pytest.approx(0, abs=0.004)


def test_a_gap_joins_its_neighbours_and_the_band_holds(site):
    hidden = np.arange(len(site.dates)) % 200 >= 160
    filled = fill_site(without(site, "theta", hidden))
    assert np.array_equal(filled.theta[~hidden], site.theta[~hidden])
    assert 0.82 < np.mean(((filled.low <= site.theta) & (site.theta <= filled.high))[hidden]) < 0.98
    width = filled.high - filled.low
    assert width[160::200].mean() < 0.7 * width[180::200].mean()


def test_one_year_of_readings_gives_a_band_that_holds_in_others(site):
    others = np.arange(len(site.dates)) // 365 != 2
    filled = fill_site(without(site, "theta", others))
    assert np.mean(((filled.low <= site.theta) & (site.theta <= filled.high))[others]) > 0.8


def test_an_unseen_season_gets_a_wide_band(site):
    summer = (pd.DatetimeIndex(site.dates).month // 4) == 1
    filled = fill_site(without(site, "theta", summer))
    assert np.mean(((filled.low <= site.theta) & (site.theta <= filled.high))[summer]) > 0.85


def test_the_command_fills_ahead_and_keeps_a_short_site(site, command, tmp_path):
    sites = [without(site, "theta", slice(-7, None)), replace(site.cut(slice(30)), name="new")]
    table = to_records(sites)[["theta", "precip_mm", "pet_mm"]].reset_coords(drop=True).to_dataframe()
    table.dropna(how="all").rename_axis(index={"time": "date"}).to_csv(tmp_path / "in.csv")
    done = command("fill", tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    rows = pd.read_csv(tmp_path / "out.csv").set_index("site")
    assert done.status == 0 and "the model needs" in done.out
    assert list(rows.columns) == ["date", "theta", "theta_low", "theta_high", "source"]
    assert list(rows.loc["plot"].source[-8:]) == ["measured"] + ["ahead"] * 7
    assert list(rows.loc["new"].source) == ["measured"] * 30
    assert command("fill", tmp_path / "in.csv", "--out", tmp_path / "in.csv").status == 2
    assert len(sr.fill(tmp_path / "in.csv").plot("plot").data) > 2
