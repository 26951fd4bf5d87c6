from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.nonparametric.smoothers_lowess import lowess
from statsmodels.tsa.seasonal import STL

from soilresponse.demo.simulate import simulate
from soilresponse.demo.weather import make_weather
from soilresponse.errors import InputError, SiteDeclined
from soilresponse.periods import parse_span
from soilresponse.published.stl_features import decompose, weather_features
from soilresponse.published.stl_nn import assess_all, judge, period_bias
from soilresponse.records import Site
from soilresponse.resilience.verdict import Question, Verdict

EVENT = parse_span(2018, "")
QUESTION = Question(event=EVENT)
DAYS = np.arange("2015", "2024", dtype="datetime64[D]")
YEAR = DAYS.astype("datetime64[Y]").astype(int) - 45


def rule(daily_bias, baseline=None, months=12, **known):
    site = Site.of("a", DAYS, theta=0.3 - np.asarray(daily_bias) / 100, **known)
    periods = period_bias(site, np.full(len(DAYS), 0.3), QUESTION, months)
    return judge(site, Verdict(threshold=1.52), periods, EVENT, baseline, months)[0]


@pytest.mark.parametrize(
    ("yearly", "state", "drift", "amplitude"),
    [
        ([-1, 3, -1, 0, 0.5, 0, 0, 0, 0.5], "stable", 1.5, 1.5),  # 2016 is before the event
        ([0, 0, 0, 1, 3, 2, 1, 0, 0.2], "resilient", 0.2, 3),
        ([-5, -5, -3, -2, 0, 0, 0, -1, 1], "changed", 6, 5),
        ([0, 0, 0, 0, 0, 0, 0, 0, -1.6], "changed", -1.6, 0),
        ([np.nan, 2, 0, 2, 2, 2, 2, 2, np.nan], "stable", 0, 0),
        ([0, 0, 0, *[np.nan] * 5, 0], "inconclusive", 0, np.nan),
    ],
)
def test_equations_2_to_4(yearly, state, drift, amplitude):
    verdict = rule(np.array(yearly)[YEAR])
    assert verdict.state == state
    np.testing.assert_allclose([verdict.drift, verdict.amplitude], [drift, amplitude], atol=1e-9)


@given(st.lists(st.floats(-5, 5), min_size=9, max_size=9), st.floats(-10, 10))
def test_a_constant_bias_does_not_matter(yearly, constant):
    one, other = (rule(np.array(yearly)[YEAR] + offset) for offset in (0, constant))
    np.testing.assert_allclose([one.drift, one.amplitude], [other.drift, other.amplitude], atol=1e-6)


def test_a_given_baseline_is_averaged():
    verdict = rule(np.array([2, -1, -1, 0, 0, 0, 0, 0, 0])[YEAR], parse_span("2015:2017", ""))
    assert (verdict.state, verdict.baseline_years) == ("stable", 3)


def test_a_quarter_is_compared_with_its_own_season():
    assert rule(4 * np.sin(2 * np.pi * np.arange(len(DAYS)) / 365.25), months=3).state == "stable"


def test_a_few_weeks_do_not_pass_for_a_year():
    bias = np.where(YEAR == 8, np.nan, 0)
    bias[-365:-300] = 5
    assert rule(bias).state == "stable"


def test_a_known_replacement_is_not_a_changed_soil():
    verdict = rule(3.0 * (YEAR > 4), replaced=(np.datetime64("2020-01-01"),))
    assert (verdict.state, verdict.break_kind) == ("inconclusive", "sensor")


@pytest.mark.parametrize(("read", "words"), [(YEAR >= 3, "No baseline"), (YEAR <= 3, "No period after")])
def test_the_record_must_span_the_event(read, words):
    with pytest.raises(SiteDeclined, match=words):
        rule(np.where(read, 0, np.nan))


@pytest.fixture(scope="module")
def sites():
    weather = make_weather("continental", start=2015, years=9, drought=2018, seed=0)
    steady = simulate("steady", weather, "loam", gaps=False).site
    shifts = {"dried": 0.08 * (YEAR >= 3), "recovered": 0.08 * np.isin(YEAR, [3, 4])}
    return [*(replace(steady, name=name, theta=steady.theta - by) for name, by in shifts.items()), steady]


def test_the_water_balance_parts_are_those_of_its_own_decomposition(sites):
    balance = sites[0].precip_mm - sites[0].pet_mm
    seasonal = STL(balance, period=180).fit().seasonal
    trend = lowess(balance - seasonal, np.arange(len(DAYS)), 90 / len(DAYS), 0, return_sorted=False)
    expected = np.column_stack([balance, seasonal, trend])
    np.testing.assert_allclose(weather_features(sites[0])[:, 6:], expected, atol=1e-6)


@pytest.mark.parametrize("days", [360, 361, 700, 1080, 1261, 1500])
def test_the_decomposition_is_that_of_statsmodels(sites, days):
    rain = sites[0].precip_mm[:days]
    seasonal = STL(rain, period=180).fit().seasonal
    trend = lowess(rain - seasonal, np.arange(days), 90 / days, 0, return_sorted=False)
    np.testing.assert_allclose(decompose(rain), [seasonal, trend], atol=1e-6)


def test_missing_rain_is_neither_zero_nor_scored(sites):
    rain = np.full(len(DAYS), 3.0)
    rain[1000:1060] = rain[2000] = np.nan
    features = weather_features(replace(sites[0], precip_mm=rain))
    assert np.isnan(features[[990, 1030, 1070, 2000]]).all()
    np.testing.assert_allclose(features[[960, 1100, 1999], 2], 3)


def test_the_steadiest_site_is_proposed_and_judges_the_others(sites):
    empty = Site.of("empty", DAYS)
    relative = replace(sites[2], name="z", theta_unit="saturation")
    assessments, reference, why = assess_all([*sites, empty, relative], QUESTION)
    verdicts = [assessment.verdict for assessment in assessments]
    assert reference == "steady" and "steadiest" in why
    assert [verdict.state for verdict in verdicts[:2]] == ["changed", "resilient"]
    assert verdicts[0].drift > 0 and verdicts[2].nse > 0.85
    assert verdicts[2].threshold == pytest.approx(3 * np.std(assessments[2].periods.bias, ddof=1))
    assert "no usable" in verdicts[3].row()["reason"] and "saturation" in verdicts[4].row()["reason"]


def test_a_steady_retention_curve_counts_in_the_proposal(sites):
    twins = [replace(sites[2], name=name) for name in "ab"]
    outcome = assess_all(twins, QUESTION, steadiness={"a": 2.0, "b": 0.1})
    assert outcome.reference == "b" and "retention curve" in outcome.why


def test_own_classes_take_out_a_constant_offset_and_the_order_changes_nothing(sites):
    wetter = replace(sites[2], name="wetter", theta=sites[2].theta + 0.1)
    options = {"reference": "steady", "threshold": 1.52, "own_classes": True}
    first, second = (
        assess_all(pair, QUESTION, **options).assessments for pair in ([wetter, sites[2]], [sites[2], wetter])
    )
    np.testing.assert_allclose(first[0].expected, first[1].expected)
    np.testing.assert_array_equal(first[0].expected, second[1].expected)
    assert first[0].verdict.threshold == 1.52


def test_without_a_possible_reference_every_site_says_so(sites):
    outcome = assess_all([sites[2].cut(slice(500))], QUESTION)
    assert outcome.reference == "" and "reference" in outcome.assessments[0].verdict.row()["reason"]


@pytest.mark.parametrize("option", [{"reference": "nobody"}, {"threshold": -1.0}, {"period": "week"}])
def test_bad_options_are_named(sites, option):
    with pytest.raises(InputError, match=f"--{next(iter(option))}"):
        assess_all(sites[:1], QUESTION, **option)
