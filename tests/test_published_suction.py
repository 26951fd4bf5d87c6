"""Appendix A, the autoencoder, curve, dnn and aunn-dnn, and the two commands that show them."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import soilresponse as sr
from soilresponse.demo.simulate import simulate
from soilresponse.demo.weather import make_weather
from soilresponse.errors import InputError, SiteDeclined
from soilresponse.metrics import nse
from soilresponse.physics.curves import VanGenuchten
from soilresponse.published import appendix_a, evaluation, training
from soilresponse.published.autoencoder import Autoencoder, distances_km, type_boundaries, windows
from soilresponse.published.dnn import AunnDnn, SiteNetworks, daily_inputs
from soilresponse.records import Site, to_records, to_sites
from soilresponse.suction.method import Curves, Fingerprint, Prediction

START = np.datetime64("2020-01-01")
OFFSETS = {"a": 0.0, "b": 0.01, "c": 0.06, "d": 0.12, "e": 0.13}


def short(**daily):
    return Site.of("a", START + np.arange(len(next(iter(daily.values())))), **daily)


@pytest.fixture(scope="module")
def sites():
    """Five soils whose curves differ by a known amount of water."""
    weather = make_weather("oceanic", start=2019, years=3, drought=None, seed=0)
    loam, made = VanGenuchten(0.05, 0.42, 0.05, 1.4), []
    for number, (name, offset) in enumerate(OFFSETS.items()):
        site = simulate(name, weather, "loam", depth_cm=20, gaps=False, lat=47.0, lon=7.0 + number).site
        theta = np.interp(site.theta, [site.theta.min(), site.theta.max()], [0.26, 0.41])
        made.append(replace(site, theta=theta + offset, suction_kpa=loam.suction(theta)))
    return made


@pytest.fixture(scope="module")
def pooled(sites):
    return AunnDnn.fit(sites, runs=3)


def saved(model):
    header, arrays = model.stored()
    return type(model).restored(json.loads(json.dumps(header, allow_nan=False, default=vars)), arrays)


def test_the_seven_inputs_against_pandas(sites):
    rain = sites[0].precip_mm.copy()
    rain[50] = np.nan
    p, e, theta = map(pd.Series, (rain, sites[0].pet_mm, sites[0].theta))
    weekly = [p.rolling(7).sum(), e.rolling(7).sum(), (p - e).rolling(7).sum()]
    expected = np.column_stack([p, e, theta, 100 * (theta / theta.shift(7) - 1), *weekly])
    np.testing.assert_allclose(daily_inputs(replace(sites[0], precip_mm=rain)), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("variable", "days", "change", "rule", "removed"),
    [
        ("theta", slice(5, None), 0.12, "sudden increase", [4, 5, 6, 7]),
        ("theta", slice(5, None), -0.12, "sudden decrease", [4, 5, 6, 7]),
        ("suction_kpa", slice(5, None), 51, "sudden increase", [4, 5, 6, 7]),
        ("suction_kpa", slice(5, None), -2, "water content and suction both fall", [4, 5, 6, 7]),
        ("suction_kpa", slice(4, 6), [-1, -2], "suction unchanged for three days", [4, 5, 6, 7]),
        ("suction_kpa", slice(None), 70.5, "suction out of range", range(5, 12)),
        ("theta", slice(None), -0.1955, "water content out of range", range(5, 12)),
    ],
)
def test_each_rule_of_appendix_a(variable, days, change, rule, removed):
    site = short(theta=0.3 - 0.001 * np.arange(12), suction_kpa=10.0 + np.arange(12))
    getattr(site, variable)[days] += change
    assert appendix_a.reasons(site)[rule][5]
    assert np.flatnonzero(~appendix_a.kept(site)).tolist() == list(removed)


@given(st.lists(st.floats(1.9, 7), min_size=3, max_size=9, unique=True))
def test_the_types_have_the_least_spread(values):
    values = np.sort(values)

    def spread(cuts):
        return sum(group.var() * len(group) for group in np.split(values, cuts) if len(group))

    least = min(map(spread, itertools.combinations(range(1, len(values)), 2)))
    assert spread(np.searchsorted(values, type_boundaries(values), "right")) <= least + 1e-9


@pytest.mark.parametrize("lat", [47.0, -35.0])
def test_every_window_starts_in_winter(lat):
    days = np.arange("2019-05-17", "2022-02-03", dtype="datetime64[D]")
    wet_winter = 0.3 + np.sign(lat) * 0.1 * np.cos(2 * np.pi * days.astype(int) / 365.25)
    read = windows(Site.of("a", days, theta=wet_winter, lat=lat)).read
    assert len(read) > 15 and np.abs(read - 0.3 - 0.1 * np.cos(np.linspace(0, 2 * np.pi, 73))).max() < 0.01


def test_the_value_rises_with_wetness_and_survives_gaps(sites, pooled):
    autoencoder = pooled.autoencoder
    values = np.array([autoencoder.value(site) for site in sites])
    np.testing.assert_allclose([values.min(), values.max()], [1.9, 7.0])
    assert [autoencoder.kind(value) for value in values] == ["type 1"] * 2 + ["transitional"] + ["type 2"] * 2
    sparse = replace(sites[2], theta=np.where(np.arange(len(sites[2].dates)) % 3, np.nan, sites[2].theta))
    assert autoencoder.value(sparse.cut(slice(40, None))) == pytest.approx(values[2], abs=0.2)
    described = autoencoder.describe(sites[0])
    assert described.rmse < described.rmse_window_mean < described.rmse_overall_mean
    with pytest.raises(SiteDeclined, match="ten months"):
        autoencoder.value(sites[0].cut(slice(200)))


def test_the_autoencoder_needs_sites_that_differ(sites):
    with pytest.raises(InputError, match="two different"):
        Autoencoder.fit([sites[0], replace(sites[0], name="twin"), short(theta=[0.3] * 20)])


def test_a_variational_autoencoder_agrees_and_has_a_spread_of_its_own(sites, pooled):
    """Both follow the known offsets: over seeds, the variational one to 0.35 and the plain one to 0.6."""
    variational = saved(Autoencoder.fit(sites, variational=True))
    known = np.interp([*OFFSETS.values()], [0, max(OFFSETS.values())], [1.9, 7.0])
    np.testing.assert_allclose([variational.value(site) for site in sites], known, atol=0.5)
    np.testing.assert_allclose([pooled.autoencoder.value(site) for site in sites], known, atol=1.0)
    one_year = sites[2].cut(slice(365))
    assert variational.describe(one_year).auv_spread > 0.05 > pooled.autoencoder.describe(one_year).auv_spread


def test_a_collapsed_variational_member_does_not_widen_the_spread(sites, monkeypatch):
    train = training.train

    def collapsed(*args, **options):
        run = train(*args, **options)
        for name in ("w3", "b3"):  # the first member's code is then the prior, whatever the input
            run.network.weights[name][0] *= 1e-3
        return run

    monkeypatch.setattr(training, "train", collapsed)
    assert Autoencoder.fit(sites, variational=True).describe(sites[2]).auv_spread < 1.5


def test_one_site_of_each_type_predicts_the_others(sites, pooled):
    assert [OFFSETS[name] // 0.05 for name in pooled.trained_on] == [0, 1, 2]
    for site in sites:
        prediction = saved(pooled).predict(site)
        assert nse(site.suction_kpa, prediction.suction_kpa) > 0.6 and not prediction.reasons
        assert len(prediction.runs_kpa) == 3
        np.testing.assert_array_equal(prediction.suction_kpa, pooled.predict(site).suction_kpa)
        np.testing.assert_allclose(prediction.suction_kpa, prediction.runs_kpa.mean(axis=0), rtol=1e-6)


def test_a_value_outside_the_training_range_is_named(sites, pooled):
    assert "outside" in str(*pooled.predict(replace(sites[0], theta=sites[0].theta - 0.1)).reasons)
    assert pooled.value(sites[0].cut(slice(-30, None))) == pooled.values["a"]


@pytest.mark.parametrize(
    ("method", "options"), [(Curves, {}), (SiteNetworks, {}), (SiteNetworks, {"log_target": True})]
)
def test_a_method_for_single_sites_answers_for_those_it_saw_and_no_other(sites, method, options):
    model = method.fit([sites[0], replace(sites[1], suction_kpa=sites[1].theta * np.nan)], **options)
    assert "Left out: b" in model.notes[0]
    assert nse(sites[0].suction_kpa, saved(model).predict(sites[0]).suction_kpa) > 0.9
    with pytest.raises(SiteDeclined, match="never saw"):
        model.predict(sites[1])
    with pytest.raises(SiteDeclined, match="other readings"):
        model.predict(replace(sites[0], theta=sites[2].theta))


def test_the_loss_of_the_dry_range_is_named_and_can_be_avoided(sites):
    dielectric = replace(sites[0], suction_kpa=2 * sites[0].suction_kpa)
    cleaned, whole = (SiteNetworks.fit([dielectric], clean=clean) for clean in (True, False))
    assert "over 85 kPa" in cleaned.notes[0] and not whole.notes
    assert (
        np.nanmax(cleaned.predict(dielectric).suction_kpa)
        <= 85
        < np.nanmax(whole.predict(dielectric).suction_kpa)
    )


def test_a_site_is_recognised_day_by_day(sites):
    mark = Fingerprint.of(sites[0].cut(slice(500)))
    assert mark.matches(sites[0]) and mark.matches(sites[0].cut(slice(700, None)))
    assert not mark.matches(replace(sites[0], depth_cm=35))
    assert not mark.matches(replace(sites[0], theta=sites[0].theta - 0.25).cut(slice(700, None)))
    drifting = replace(sites[0], theta=sites[0].theta + 0.02 * (np.arange(len(sites[0].dates)) > 100))
    by_day = mark.matches_by_day(drifting)
    assert by_day[:100].all() and not by_day[-1]
    np.testing.assert_array_equal(mark.matches_by_day(drifting.cut(slice(150))), by_day[:150])


def test_scores_of_a_worked_example():
    observed, predicted = np.array([5.0, 8, 30, 50]), np.array([12.0, 7, 30, 40])
    got = evaluation.scores(observed, Prediction(predicted, predicted - 1, predicted + 1), np.ones(4, bool))
    assert got.nse == pytest.approx(1 - 150 / 1326.75)
    assert (got.wet_rmse_kpa, got.bias_kpa, got.wet_days_cleared, got.band_holds) == (5, 1, 0.5, 0.5)


@given(st.lists(st.integers(0, 14), min_size=2, max_size=30))
def test_folds_withhold_each_site_once_and_a_station_together(stations):
    sites = [Site.of(str(number), [], station=f"s{station}") for number, station in enumerate(stations)]
    folds = evaluation.folds(sites)
    assert sorted(itertools.chain(*folds)) == sorted(site.name for site in sites) and 2 <= len(folds) <= 10
    if len(set(stations)) > 1:
        assert sum(len({stations[int(name)] for name in fold}) for fold in folds) == len(set(stations))


@pytest.mark.parametrize(
    "options",
    [
        {"withhold_from": 2021, "methods": ["default", "curve", "dnn"]},
        {"split": "sites", "train_on": list("bcde"), "methods": ["default"]},
    ],
)
def test_withheld_readings_change_no_prediction(sites, options):
    later = sites[0].dates >= np.datetime64("2021")
    altered = [replace(sites[0], suction_kpa=sites[0].suction_kpa * np.where(later, 0.5, 1)), *sites[1:]]
    one, other = (sr.evaluate_suction(to_records(given), **options) for given in (sites, altered))
    for method, answer in one.trials[0].answers.items():
        np.testing.assert_array_equal(
            answer.prediction.suction_kpa, other.trials[0].answers[method].prediction.suction_kpa
        )
    assert one.scores["nse"][0] != other.scores["nse"][0]


def test_no_site_is_scored_by_a_network_that_learnt_from_it(sites, pooled):
    fitted = []

    def fit(given):
        fitted.append([site.name for site in given if np.isnan(site.suction_kpa).all()])
        return pooled

    answers = evaluation.by_sites(
        evaluation.Method(fit, uses_values=True), sites, sites, evaluation.folds(sites)
    )
    assert fitted == [[], *([name] for name in pooled.trained_on)] and len(answers) == 5


def write(sites, folder):
    rows = to_records(sites).to_dataframe().reset_index().rename(columns={"time": "date"})
    rows[["site", "date", "theta", "suction_kpa", "precip_mm", "pet_mm"]].to_csv(
        folder / "in.csv", index=False
    )
    return folder / "in.csv"


def test_the_evaluate_command(sites, tmp_path, command):
    given = [
        *sites[:3],
        replace(sites[3], name="<script>x"),
        replace(sites[4].cut(slice(-100, None)), name="007"),
    ]
    methods = ["--method", "curve", "--method", "dnn", "--method", "aunn-dnn"]
    done = command("suction", "evaluate", write(given, tmp_path), *methods, "--out", tmp_path / "out")
    assert done.status == 0 and "aunn-dnn" in done.out
    scores = pd.read_csv(tmp_path / "out/scores.csv", dtype={"site": str}).set_index(
        ["site", "method", "part"]
    )
    assert scores.loc[("a", "curve", "withheld"), "nse"] > 0.99
    assert scores.loc[("a", "curve", "withheld"), "days"] == scores.loc[("a", "dnn", "withheld"), "days"]
    assert "never saw" in scores.loc[("007", "dnn", "withheld"), "note"]
    assert pd.read_csv(tmp_path / "out/runs.csv")["run"].max() == 20
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "Table 1" in page and "Figure 9" in page and "<script>x" not in page


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"split": "days"}, "years or sites"),
        ({"methods": "lstm"}, "choose from"),
        ({"withhold_from": 1990}, "cannot be split"),
        ({"train_on": ["a"]}, "goes with"),
        ({"split": "sites", "train_on": ["nobody"]}, "--train-on"),
    ],
)
def test_bad_options_of_evaluate(sites, options, words):
    with pytest.raises(InputError, match=words):
        sr.evaluate_suction(to_records(sites), **options)


def test_the_distance_from_zurich_to_geneva():
    zurich = Site.of("z", [], lat=47.3769, lon=8.5417)
    assert distances_km(zurich, np.array([46.2044, np.nan]), np.array([6.1432, 0])) == pytest.approx(
        [224.4, np.inf], abs=1
    )


def test_stations_beside_a_faithful_and_a_blind_satellite(sites):
    def pixels(product, flatten, chosen):
        return [
            replace(
                s,
                name=product + s.name,
                theta=s.theta - flatten * OFFSETS[s.name],
                lat=47.1,
                groups={"product": product},
            ).cut(slice(300, None))
            for s in chosen
        ]

    result = sr.autoencoder_values(
        to_records([*sites, *pixels("true", 0, sites), *pixels("flat", 1, sites[1:])]), check=False
    )
    true, flat = (result.comparison.query("product == @name") for name in ("true", "flat"))
    np.testing.assert_allclose(true["product_auv"], true["station_auv"])
    assert np.ptp(flat["product_auv"].dropna()) < 1 and "km away" in flat["reason"].iloc[0]
    assert "Figure C1" in result.html() and len(result.plot_comparison().data) == 3


def test_the_auv_command_goes_on_past_a_short_site(sites, tmp_path, command):
    done = command("auv", write([*sites[:4], sites[4].cut(slice(50))], tmp_path), "--out", tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/auv.csv")
    assert done.status == 0 and table["auv"].max() == 7 and "ten months" in table["reason"].iloc[4]


def test_the_papers_three_stations_predict_its_six_others(data):
    records = sr.read(data / "solothurn")
    model = AunnDnn.fit(to_sites(records), training_sites=["etziken", "stuesslingen", "bellach"], runs=6)
    unseen = [
        (site, appendix_a.kept(site)) for site in to_sites(records) if site.name not in model.trained_on
    ]
    scores = [nse(site.suction_kpa[kept], model.predict(site).suction_kpa[kept]) for site, kept in unseen]
    assert len(scores) == 6 and 0.58 < np.median(scores) < 0.85
