"""The pooled effect, the contrast with controls, events and traits, each against a known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import soilresponse as sr
from soilresponse.demo.simulate import simulate
from soilresponse.demo.weather import make_weather
from soilresponse.errors import InputError
from soilresponse.periods import parse_span
from soilresponse.records import DAY, Site, to_records, to_sites
from soilresponse.resilience import legacy
from soilresponse.resilience.drought import Passed, droughts, find_event
from soilresponse.resilience.traits import changes
from soilresponse.resilience.verdict import Assessment, PeriodBias, Question, Verdict

YEARS = np.arange(2010, 2024)
EDGES = np.arange("2010", "2025", dtype="datetime64[Y]").astype("datetime64[D]")
DAYS = np.arange(EDGES[0], EDGES[-1])


def sensor(name, bias, event=2018, **properties):
    span = parse_span(event, "event")
    return Assessment(
        site=Site.of(name, [], **properties),
        verdict=Verdict(drift=0.0, event_start=span.start, event_end=span.end),
        periods=PeriodBias(start=EDGES[:-1], end=EDGES[1:] - DAY, bias=np.asarray(bias, float)),
    )


def network(rng, stations=30, shift=0.0, shared=0.3):
    """Each station wanders, and all share an error in each year."""
    wander = 0.4 * rng.normal(size=(stations, len(YEARS))).cumsum(axis=1)
    bias = wander + shared * rng.normal(size=len(YEARS)) + shift * (YEARS >= 2018)
    return [sensor(f"s{number}", row) for number, row in enumerate(bias)]


def test_the_effect_is_the_mean_of_stations_each_from_its_own_event():
    sensors = [sensor(f"a{n}", 7 + 1.0 * (YEARS >= 2016), 2016, station="a", depth_cm=10) for n in range(5)]
    sensors.append(sensor("b", 3.0 * (YEARS == 2019), depth_cm=50))
    table = legacy.legacy_table(legacy.Panel.of(sensors)).set_index(["group", "years_after"])
    assert table.loc["all", "effect"].tolist() == pytest.approx([0.5, 2, 0.5, 0.5, 0.5, 0.5, 1, 1])
    assert table.loc["all", "stations"].tolist() == [2] * 6 + [1] * 2
    assert table.loc[("depth: below 40 cm", 1), "effect"] == pytest.approx(3)


def test_without_shared_errors_it_is_students_test_and_more_sensors_do_not_narrow_it():
    shifts = np.random.default_rng(0).normal(1, 1, 8)
    sensors = [
        sensor(f"{n} {depth}", shift * (YEARS >= 2018), station=str(n))
        for n, shift in enumerate(shifts)
        for depth in range(1 + n)
    ]
    found, known = legacy.pooled(legacy.Panel.of(sensors), [2]), stats.ttest_1samp(shifts, 0)
    assert found[2:] == pytest.approx((*known.confidence_interval(), known.pvalue))


def test_years_that_all_stations_share_raise_no_alarms_and_a_shift_is_found():
    rng = np.random.default_rng(0)

    def alarms(**options):
        panels = (legacy.Panel.of(network(rng, **options)) for _ in range(100))
        return np.mean([legacy.pooled(panel, legacy.HEADLINE_YEARS).p_value < 0.05 for panel in panels])

    assert alarms(shared=1.0) <= 0.08
    assert alarms(shift=2.0) >= 0.9


def test_other_years_show_a_drift_but_not_the_event():
    def others(bias):
        return legacy.other_years_table(legacy.Panel.of([sensor(name, bias) for name in "ab"]))

    assert others(2.0 * (YEARS >= 2018))["effect"].abs().max() < 1e-9
    drifting = others(0.5 * YEARS)
    assert drifting["effect"].min() > 0.7
    assert {-1, 3} <= set(drifting["event_moved"])


def test_only_the_baseline_that_was_asked_for_counts():
    panel = legacy.Panel.of([sensor("a", 5.0 * (YEARS == 2017))], parse_span("2012:2015", "baseline"))
    assert legacy.pooled(panel, [1]).effect == 0


def test_what_a_plot_shares_with_its_control_cancels():
    rng, sensors = np.random.default_rng(0), []
    for n, own in enumerate(network(rng, 6, shift=4, shared=2)):
        for name, shift in (("treated", 1.0), ("control", 0.0)):
            bias = own.periods.bias + shift * (YEARS >= 2018) + rng.normal(0, 0.1, len(YEARS))
            sensors.append(sensor(f"{name}{n}", bias, station=str(n)))
    row = legacy.answer_table(legacy.Panel.of(sensors), [f"control{n}" for n in range(6)]).iloc[-1]
    assert (row["against"], row["stations"]) == ("control", 6)
    assert 0.7 < row["effect_low"] < 1 < row["effect_high"] < 1.3


def test_a_control_is_compared_in_the_years_of_the_treatment():
    wet_year = 3.0 * (YEARS == 2019)
    panel = legacy.Panel.of([sensor("treated", wet_year), sensor("control", wet_year, event=2014)])
    assert legacy.contrast_table(panel, ["control"])["effect"].abs().max() < 1e-9


def test_traits_recover_a_soil_whose_drying_and_wetting_are_known():
    rng = np.random.default_rng(0)
    rain = np.where((np.arange(len(DAYS)) % 45 == 0), rng.uniform(19, 21, len(DAYS)), 0)
    theta = np.full(len(DAYS), 10.0)
    for day in range(1, len(DAYS)):
        floor, days, per_mm = (10, 8, 0.8) if DAYS[day] < EDGES[8] else (12, 4, 0.8)
        theta[day] = floor + (theta[day - 1] - floor) * np.exp(-1 / days) + per_mm * rain[day]
    known = replace(
        sensor("a", 0 * YEARS),
        site=Site.of("a", DAYS, theta=np.full(len(DAYS), 0.5), precip_mm=rain),
        homogenised=np.tile(theta / 100, (3, 1)),
    )
    found = {change.trait: change for change in changes(known, Question())}
    for trait, truth in {
        "dry_floor": (10, 12),
        "dry_down_time": (8, 4),
        "rise_per_mm": 0.8 * np.exp([-1 / 8, -1 / 4]),  # a day's drying follows the rain
        "wet_plateau": np.array([10, 12]) + 16 * np.exp([-4 / 8, -4 / 4]),  # a tenth of 45 days after rain
    }.items():
        assert (found[trait].before, found[trait].after) == pytest.approx(truth, rel=0.06), trait
    assert found["dry_down_time"].change_high < 0 < found["dry_floor"].change_low
    assert (found["dry_floor"].years_before, found["dry_floor"].years_after) == (8, 5)


def test_a_worse_drought_that_is_passed_over_says_why():
    year = DAYS.astype("datetime64[Y]").astype(int) + 1970
    summer = (DAYS - DAYS.astype("datetime64[Y]")).astype(int) // 122 == 1
    pet = 2 + summer * np.select([year == 2011, year == 2017, year == 2022], [5, 4, 6])
    site = Site.of("a", DAYS, theta=0 * pet + 0.3, precip_mm=0 * pet + 2, pet_mm=pet)
    event = find_event(site, Question())
    found = [(d.judged, d.passed_over and d.passed_over.code) for d in droughts(site, Question(), event)]
    assert found == [(False, Passed.TOO_EARLY), (True, None), (False, Passed.TOO_LATE)]


@pytest.fixture(scope="module")
def plots():
    """Two stations with two depths each. The soil of `dry` changes."""
    weather = make_weather()
    return [
        replace(
            simulate(f"{name}_{cm}", weather, "loam", state, shift=4, depth_cm=cm, seed=cm).site,
            station=name,
            groups={"treatment": name.upper() + "ER", "state": "Texas"},
        )
        for name, state in (("dry", "changed"), ("wet", "stable"))
        for cm in (10, 30)
    ]


def test_each_event_is_judged_as_if_alone_and_saved(plots, tmp_path):
    both = sr.assess_resilience(to_records(plots), event=[2017, 2018], control="wet", daily=True)
    alone = sr.assess_resilience(to_records(plots), event=2018, control="treatment=weter")
    both.save(tmp_path)
    for name, table in alone.tables().items():
        saved = pd.read_csv(tmp_path / name)
        assert (saved["event_start"] == "2018-01-01").sum() == len(table), name
    np.testing.assert_allclose(both.summary["drift"][4:], alone.summary["drift"], atol=0.05)
    assert alone.summary[["station", "depth_cm", "state_label"]].iloc[0].tolist() == ["dry", 10, "Texas"]
    contrast = alone.contrast.query("group == 'all' and years_after == 3").iloc[0]
    assert contrast["effect_low"] > 0 and contrast["effect"] == pytest.approx(4, abs=1.5)
    days = alone.daily.query("site == 'dry_10' and scored and date >= '2021'")
    assert 100 * (days["expected"] + days["correction"] - days["observed"]).mean() == pytest.approx(
        4, abs=1.5
    )
    assert {"daily.csv", "homogenised.csv"} == both.tables().keys() - alone.tables().keys()


def test_the_table_of_sites_sets_a_stations_event_unless_the_option_does(plots):
    table = pd.DataFrame({"site": ["dry_10", "wet_10"], "Event": [2017, np.nan]})
    records = sr.read(to_records(plots), sites=table)
    result = sr.assess_resilience(records)
    assert result.summary["event_start"].dt.year.tolist() == [2017, 2017, 2018, 2018]
    assert set(result.droughts.query("passed_over != ''")["station"]) == {"dry"}
    assert set(sr.assess_resilience(records, event=2019).summary["event_start"].dt.year) == {2019}
    with pytest.raises(InputError, match="different events"):
        sr.assess_resilience(to_records([replace(s, event=f"201{n}") for n, s in enumerate(plots)]))
    with pytest.raises(InputError, match="give it another name"):
        sr.read(to_records(plots), sites=table.assign(Event="heat"))


def test_an_event_that_is_a_label_or_a_remark_still_reads(tmp_path):
    (tmp_path / "a.csv").write_text("date,theta,event\n2020-01-01,0.3,mown\n2020-01-02,0.31,\n")
    (tmp_path / "network.toml").write_text('format = 1\n[sites.a]\ngroups = { event = "heat" }\n')
    (site,) = to_sites(sr.read(tmp_path))
    assert (site.event, site.groups) == ("", {"event_label": "heat"})
    (tmp_path / "network.toml").write_text("format = 1\n[sites.a]\nevent = 2018\n")
    assert to_sites(sr.read(tmp_path))[0].event == "2018"


def test_known_dates_take_a_station_or_a_pattern(plots):
    result = sr.assess_resilience(
        to_records(plots), event=2018, replaced={"dry": "2015-05-01"}, managed={"*_30": "2022-05-01"}
    )
    known = [(len(a.site.replaced), len(a.site.managed)) for a in result.assessments]
    assert known == [(1, 0), (1, 1), (0, 0), (0, 1)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"control": "moist"}, "treatment=DRYER"),
        ({"control": "*"}, "every site"),
        ({"control": "wet", "method": "stl-nn"}, "default method"),
        ({"replaced": {"moist*": 2019}}, "no site"),
    ],
)
def test_names_that_fit_nothing_are_refused(plots, options, words):
    with pytest.raises(InputError, match=words):
        sr.assess_resilience(to_records(plots), **options)
