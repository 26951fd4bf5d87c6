import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import soilresponse as sr
from soilresponse.errors import InputError
from soilresponse.records import DAY, Site, to_records
from soilresponse.suction.method import Prediction
from soilresponse.trafficability.clearance import judge
from soilresponse.trafficability.evidence import weigh
from soilresponse.trafficability.outcome import SuctionOutcome, by_station
from soilresponse.trafficability.rules import (
    CLASSES,
    OBSTACLES,
    PERMITS,
    SOURCES,
    Machine,
    Obstacle,
    Rules,
)

START = np.datetime64("2024-05-01")
WET_START = [2.0, 3.0, 2.5]  # readings that only a tensiometer gives


def judged(readings=None, low=None, kpa=None, machine=None, rules=None, name="field", **given):
    count = len(next(values for values in (readings, low, kpa) if values is not None))
    readings, low = (np.full(count, np.nan) if v is None else np.array(v, float) for v in (readings, low))
    given = {"precip_mm": np.zeros(count), "depth_cm": 35.0, "clay_pct": 20.0} | given
    site = Site.of(name, START + np.arange(count), suction_kpa=readings, **given)
    prediction = Prediction(low + 10 if kpa is None else np.array(kpa, float), low, low + 30)
    evidence = weigh(site, prediction)
    return SuctionOutcome(site, prediction, evidence, judge(evidence, machine, rules or Rules()))


def words(names, positions):
    return [names[position] for position in positions]


@pytest.mark.parametrize(("pressure", "limit"), [(0.39, 11.7), (0.52, 15.6), (0.1, 10)])
def test_a_machines_limit(pressure, limit):
    assert Rules().needed_kpa(Machine(24, pressure), 30) == pytest.approx(limit)
    assert Rules().needed_kpa(Machine(24, pressure), 31) == pytest.approx(limit + 10)
    assert Rules().needed_kpa(Machine(24, pressure, ordinary_tyres=True), 30) == 20


def test_each_class_includes_its_lower_end():
    low = [0, 5.9, 6, 9.9, 10, 15, 19.9, 20, np.nan]
    light, heavy = judged(low=low).traffic, judged(low=low, clay_pct=np.nan).traffic
    expected = ["wet"] * 2 + ["very moist"] * 2 + ["moist"] * 3 + ["dry", "unknown"]
    assert words(CLASSES, light.classes) == words(CLASSES, heavy.classes) == expected
    assert words(PERMITS, light.permits[1:8:2]) == [PERMITS[i] for i in (0, 1, 3, 4)]
    assert words(PERMITS, heavy.permits[4:8]) == ["nothing", "earthworks", "earthworks", "any vehicle"]
    assert np.flatnonzero(light.cleared).tolist() == [4, 5, 6, 7]
    assert np.flatnonzero(heavy.cleared).tolist() == [7]


def test_a_reading_decides_before_the_band():
    traffic = judged([*WET_START, 4, 40, np.nan], low=[0, 0, 0, 50, 0, 50]).traffic
    assert traffic.cleared[3:].tolist() == [False, True, True]


def test_a_reading_carries_over_less_its_fall_and_the_rain():
    outcome = judged([*WET_START, 30, 30, np.nan, np.nan])
    assert words(SOURCES, outcome.source[4:]) == ["measured", "carried over", "forecast"]
    assert outcome.traffic.cleared[4:].all()
    assert outcome.on(START + 6 * DAY).last_reading == START + 4 * DAY
    assert not judged([*WET_START, 30, 15, np.nan]).traffic.cleared[-1]
    assert judged([*WET_START, 15, 15, np.nan]).traffic.cleared[-1]
    for rain in (9, np.nan):
        assert not judged([*WET_START, 15, 15, np.nan], precip_mm=[0] * 5 + [rain]).traffic.cleared[-1]
    assert not judged([15.5, 15.5, np.nan]).traffic.cleared[-1]  # it may be a dielectric sensor


@pytest.mark.parametrize("theta", [0.3, np.nan])
@pytest.mark.parametrize("readings", [[*WET_START, 4], [12, 12, 12, 12]])
def test_a_model_that_the_last_reading_proved_too_dry_clears_nothing_for_two_weeks(readings, theta):
    outcome = judged(readings + [np.nan] * 15, low=[40] * 19, theta=np.full(19, theta))
    assert np.flatnonzero(outcome.traffic.cleared).tolist() == [18]


def test_a_wet_sensor_forbids_at_the_others_of_its_station():
    deep, elsewhere = (judged([*WET_START, 40, 41, 42, 43], station=name) for name in ("meadow", "wood"))
    shallow = judged([*WET_START, 30, 4, np.nan, np.nan], depth_cm=20, name="upper", station="meadow")
    shallow, deep, elsewhere = (
        o.traffic for o in by_station([shallow, deep, elsewhere], None, Rules(), START + 6 * DAY)
    )
    assert deep.cleared[3:].tolist() == [True, False, False, False]  # also after it has fallen silent
    assert words(PERMITS, deep.permits[3:5]) == ["any vehicle", "nothing"]
    assert "another sensor" in OBSTACLES[deep.obstacle[4]] and CLASSES[deep.classes[4]] == "dry"
    assert elsewhere.cleared[3:].all() and not shallow.cleared.any()


def test_a_prediction_without_a_band_clears_nothing():
    traffic = judged(kpa=[80] * 3).traffic
    assert set(words(OBSTACLES, traffic.obstacle)) == {"the method has no band"}
    assert not traffic.permits.any()


def test_heavy_or_unknown_rain_closes_that_day_and_the_next():
    traffic = judged(low=[50] * 9, precip_mm=[0, 10, 0, 10.1, 0, 0, np.nan, 0, 0]).traffic
    assert (
        np.flatnonzero(traffic.cleared).tolist() == np.flatnonzero(traffic.permits).tolist() == [1, 2, 5, 8]
    )


def test_with_daily_totals_a_storm_may_span_midnight():
    traffic = judged(low=[50] * 9, precip_mm=[0, 0, 6, 6, 0, 0, 5, 5, 0]).traffic
    assert np.flatnonzero(traffic.cleared).tolist() == [1, 2, 5, 6, 7, 8]


def test_pressure_in_bar_is_converted():
    assert Rules().needed_kpa(Machine(40, pressure_bar=0.980665), 20) == pytest.approx(50, abs=1e-3)


def test_a_limit_beyond_the_sensors_range_is_reported_as_that():
    heavy = Machine(60, 1.5)
    for readings, word in (([*WET_START, 80], "beyond"), ([400, 500, 600, 80], "too wet")):
        assert word in judged(readings, machine=heavy).on(START + 3 * DAY).obstacle.code
    assert (
        judged([*WET_START, 60], machine=Machine(60, 1)).on(START + 3 * DAY).obstacle.code is Obstacle.TOO_WET
    )


@pytest.mark.parametrize(
    ("depth", "counts"), [(30, True), (40, True), (20, False), (41, False), (np.nan, False)]
)
def test_other_depths_clear_only_when_accepted(depth, counts):
    assert judged(low=[50, 50], depth_cm=depth).traffic.cleared[1] == counts
    assert judged(
        low=[50] * 30, pet_mm=[3] * 30, depth_cm=depth, rules=Rules(accept_depth=True)
    ).traffic.cleared[-1]


def test_a_reading_near_a_dielectric_sensors_floor_clears_nothing():
    assert judged([9, 10, 9, 12, 30]).traffic.cleared.tolist() == [False] * 4 + [True]
    assert judged([*WET_START, 12]).traffic.cleared[-1]
    assert not judged([*WET_START, 400, 900, 700, 12]).traffic.cleared[-1]


def test_the_answer_is_for_that_very_day():
    outcome = judged(low=[50, 50, 2, 2, 30, 30, 2, 30], theta=np.full(8, 0.3))
    waiting = outcome.on(START + 2 * DAY)
    assert (waiting.may_drive, waiting.cleared_from, waiting.cleared_until) == (
        False,
        START + 4 * DAY,
        START + 5 * DAY,
    )
    assert outcome.on(START + 7 * DAY).may_drive
    late = outcome.on(START + 8 * DAY)
    assert not late.may_drive and np.isnat(late.cleared_from) and "dry on 2024-05-08" in str(late.obstacle)
    assert not outcome.on(START - DAY).may_drive


@given(
    st.lists(st.floats(0, 90), min_size=2, max_size=20), st.floats(1, 60), st.floats(1, 2), st.floats(0, 60)
)
def test_a_heavier_machine_is_never_cleared_sooner(low, weight, factor, clay):
    light, heavy = (
        judged(low=low, machine=Machine(weight * f, 0.5), clay_pct=clay).traffic for f in (1, factor)
    )
    assert not (heavy.cleared & ~light.cleared).any()
    assert (np.array(low)[light.cleared] >= 10).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda: Machine(24_000, 0.4),
        lambda: Machine(24, np.nan),
        lambda: Rules(dry_kpa=5),
        lambda: Rules(rain_limit_mm=np.nan),
    ],
)
def test_impossible_settings_are_refused(make):
    with pytest.raises(InputError):
        make()


def test_the_positions_that_grid_stores_hold_stay():
    assert SOURCES[:5] == ("none", "measured", "modelled", "forecast", "carried over")
    assert CLASSES[:5] == ("unknown", "wet", "very moist", "moist", "dry")
    assert (PERMITS[4], Obstacle.TOO_WET.position, Obstacle.TOO_STONY.position) == ("any vehicle", 4, 14)


def test_accept_depth_is_a_keyword_of_predict():
    days = START + np.arange(60)
    series = {"suction_kpa": np.linspace(50, 65, 60), "precip_mm": np.zeros(60), "pet_mm": np.full(60, 3.0)}
    records = to_records([Site.of("field", days, depth_cm=20.0, clay_pct=20.0, **series)])

    def answer(**options):
        row = sr.SuctionModel.bundled().predict(records, today=days[-1], **options).stations.iloc[0]
        return row["may_drive"], row["needed_kpa"]

    assert answer() == ("unknown", 10)
    assert answer(accept_depth=True) == answer(rules=Rules(accept_depth=True)) == ("yes", 10)
    assert answer(accept_depth=True, rules=Rules(moist_kpa=12)) == ("yes", 12)
