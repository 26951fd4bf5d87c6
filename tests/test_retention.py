from dataclasses import astuple, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.integrate import quad

import soilresponse as sr
from soilresponse.errors import SiteDeclined
from soilresponse.periods import parse_span
from soilresponse.physics.curves import VanGenuchten, fit_van_genuchten
from soilresponse.reasons import sentences
from soilresponse.records import Site, to_records
from soilresponse.retention.describe import describe
from soilresponse.retention.envelope import Exponential, envelope, linear_model
from soilresponse.retention.measures import Pairs
from soilresponse.retention.shift import CurveShift, curve_shift, curve_spread

LOAM = VanGenuchten(theta_r=0.08, theta_s=0.43, alpha=0.1, n=1.5)
DATES = np.arange("2015-01-01", "2021-01-01", dtype="datetime64[D]")
LATE = np.datetime64("2019-01-01") <= DATES
BEFORE, AFTER = parse_span("2015:2018", ""), parse_span("2019:2020", "")


def soil(name="loam", offset=0.0, hysteresis=0.0, most_kpa=80.0, seed=0):
    """A simulated soil that dries and wets every 47 days along a known curve."""
    phase = np.arange(len(DATES)) * 2 * np.pi / 47
    suction = most_kpa ** (0.5 + 0.5 * np.sin(phase))
    theta = LOAM.theta(suction) + offset + hysteresis / 2 * np.sign(np.cos(phase))
    noise = np.random.default_rng(seed).normal(0, 0.002, len(DATES))
    return Site.of(name, DATES, theta=theta + noise, suction_kpa=suction)


curves = st.builds(
    VanGenuchten, st.floats(0, 0.15), st.floats(0.3, 0.8), st.floats(0.01, 1), st.floats(1.1, 3)
)


@given(curves)
def test_fit_recovers_a_curve_and_its_inverse_undoes_it(true):
    suction = np.geomspace(0.5, 1500, 60)
    assert true.suction(true.theta(suction)) == approx(suction, rel=1e-4)
    assert fit_van_genuchten(true.theta(suction), suction).theta(suction) == approx(
        true.theta(suction), abs=1e-3
    )


def test_curve_ends():
    assert LOAM.theta([-3.0, 0.0]) == approx([0.43, 0.43])
    assert LOAM.theta(10.0) == approx(0.08 + 0.35 / 2 ** (1 / 3))
    assert LOAM.suction([0.5, 0.01, np.nan], most_kpa=85) == approx([0, 85, np.nan], nan_ok=True)


def test_outliers_hardly_pull_the_fit():
    site = soil()
    theta = site.theta - 0.15 * (np.arange(len(DATES)) % 10 == 0)
    errors = [
        fit_van_genuchten(theta, site.suction_kpa, robust=r).theta(20) - LOAM.theta(20) for r in (True, False)
    ]
    assert abs(errors[0]) < 0.005 < 0.012 < abs(errors[1])


@pytest.mark.parametrize("theta", [np.full(50, 0.3), np.full(50, np.nan)])
def test_no_curve_without_varying_pairs(theta):
    with pytest.raises(SiteDeclined):
        fit_van_genuchten(theta, np.arange(50.0))


def test_measures_match_the_known_soil():
    found = describe(soil(hysteresis=0.02, most_kpa=3000))
    whole = found.curves[0]
    assert whole.integral_mean.value == approx(
        quad(lambda pf: LOAM.theta(10 ** (pf - 1)), 2, 2.7)[0] / 0.7, abs=0.002
    )
    assert whole.integral_mean.low < whole.integral_mean.value < whole.integral_mean.high
    assert [whole.field_capacity, whole.wilting_point] == approx(LOAM.theta([33, 1500]), abs=0.003)
    assert found.hysteresis.value == approx(2.0, abs=0.15)
    assert found.seasonal.value == approx(0.0, abs=0.15)


def test_nothing_is_extrapolated():
    whole = describe(soil(most_kpa=25)).curves[0]
    assert np.isnan([whole.field_capacity, whole.wilting_point, whole.integral_mean.value]).all()


def test_southern_years_and_summers():
    south, north = (Pairs.of(replace(soil(), lat=lat)) for lat in (-30, 47))
    assert south.years()["2016/17"] == parse_span("2016-07:2017-06", "")
    assert south.in_summer()[0] and not north.in_summer()[0]


def test_shift_is_positive_when_the_soil_holds_less():
    moved = soil(offset=-0.03 * LATE)
    shift = curve_shift(Pairs.of(moved), BEFORE, AFTER)
    assert shift.shift == approx(3.0, abs=0.1) and 2.5 < shift.low < shift.shift < shift.high < 3.5
    assert curve_spread(moved) == approx(np.std([0, 0, 0, 0, 3, 3], ddof=1), abs=0.05)
    assert curve_spread(soil()) < 0.05


def test_drier_years_on_the_same_curve_are_no_shift():
    wet, dry = soil(most_kpa=30), soil(most_kpa=1000)
    mixed = {
        name: np.where(LATE, getattr(dry, name), getattr(wet, name)) for name in ("theta", "suction_kpa")
    }
    assert curve_shift(Pairs.of(replace(wet, **mixed)), BEFORE, AFTER).shift == approx(0, abs=0.1)


def test_interval_allows_for_years_that_differ():
    years, alarms = DATES.astype("datetime64[Y]").astype(int) % 6, 0
    for seed in range(60):
        offsets = np.random.default_rng(seed).normal(0, 0.01, 6)[years]
        shift = curve_shift(Pairs.of(soil(offset=offsets, seed=seed)), BEFORE, AFTER)
        alarms += not shift.low <= 0 <= shift.high
    assert alarms <= 6


def test_a_shift_at_the_dry_end_is_not_drowned_by_wet_days():
    phase = np.arange(len(DATES)) * 2 * np.pi / 47
    suction = 90 ** ((0.5 + 0.5 * np.sin(phase)) ** 4)  # under 3 kPa on most days
    noise = np.random.default_rng(0).normal(0, 0.002, len(DATES))
    theta = LOAM.theta(suction) - 0.06 * (LATE & (suction >= 10)) + noise
    shift = curve_shift(Pairs.of(Site.of("", DATES, theta=theta, suction_kpa=suction)), BEFORE, AFTER)
    assert [part.from_kpa for part in shift.ranges] == [0, 3, 10, 30]
    assert [part.shift for part in shift.ranges] == approx([0, 0, 6, 6], abs=0.3)
    assert [part.moved for part in shift.ranges] == [False, False, True, True]
    assert shift.shift == approx(3, abs=0.2) and "curve moved: the soil holds less" in shift.sentence()


def test_ranges_that_shift_in_opposite_ways_are_a_moved_curve():
    site = soil()
    tilt = np.select([site.suction_kpa < 3, site.suction_kpa >= 30], [0.03, -0.035])
    tilt = tilt + np.random.default_rng(0).normal(0, 0.02, len(DATES))
    shift = curve_shift(Pairs.of(replace(site, theta=site.theta + tilt * LATE)), BEFORE, AFTER)
    assert shift.moved and "moved in part: at 30 to 100 kPa the soil holds less" in shift.sentence()


@pytest.mark.parametrize(("days", "most_kpa", "given"), [(150, 8, False), (150, 80, True), (365, 8, True)])
def test_a_part_year_has_a_shift_only_if_it_dried(days, most_kpa, given):
    last, usual, other = np.datetime64("2020-01-01") <= DATES, soil(), soil(most_kpa=most_kpa)
    mixed = {
        key: np.where(last, getattr(other, key), getattr(usual, key)) for key in ("theta", "suction_kpa")
    }
    shift = describe(replace(usual, **mixed).cut(slice(last.argmax() + days))).of_kind("period")[-1].shift
    assert np.isfinite(shift.shift) == bool(shift.ranges) == given
    assert ("never dried" in shift.sentence()) != given


def test_a_year_read_within_one_block_of_days_keeps_a_narrow_interval():
    site = soil()
    few = (np.datetime64("2020-01-01") <= DATES) & (DATES.astype(int) // 60 != DATES[-70].astype(int) // 60)
    shift = curve_shift(Pairs.of(replace(site, theta=np.where(few, np.nan, site.theta))), BEFORE, AFTER)
    assert shift.high - shift.low < 1


def test_a_site_is_judged_by_the_halves_of_its_record():
    sites = [soil("moved", offset=-0.03 * (np.datetime64("2018-01-01") <= DATES)), soil("same")]
    result = sr.retention_curves(to_records([*sites, soil("young").cut(slice(300))]), check=False)
    assert list(result.summary["moved"]) == ["yes", "not clearly", ""]
    assert result.summary["finding"][0].startswith(
        "In 2018–2020 against 2015–2017, the retention curve moved"
    )
    rows = result.tables()["shifts.csv"].query("site == 'moved' and kind == 'site'")
    assert list(rows["shift"]) == approx([3] * 4, abs=0.15)


@pytest.mark.parametrize(
    ("shift", "bias", "words"),
    [
        (CurveShift(3, 2, 4), 2.5, "less water.*the way the bias"),
        (CurveShift(-3, -4, -2), 2.5, "more water.*against"),
        (CurveShift(0, -0.5, 0.5), 2.5, "plants"),
        (CurveShift(1, -1, 3), 2.5, "cannot be ruled out"),
        (curve_shift(Pairs.of(soil()), BEFORE, parse_span(2030, "")), 2.5, "cannot be compared"),
    ],
)
def test_sentence(shift, bias, words):
    assert pd.Series(shift.sentence(bias)).str.contains(words).all()


def test_envelope_finds_the_two_lines_that_made_the_means():
    upper, lower = Exponential(0.45, 0.30, 0.04), Exponential(0.38, 0.20, 0.08)
    suction = np.repeat(np.geomspace(1, 80, 30), 2)
    theta = np.where(np.arange(60) % 2, upper.theta(suction), lower.theta(suction))
    found = envelope(
        Pairs.of(Site.of("", DATES[:900], theta=theta.repeat(15), suction_kpa=suction.repeat(15)))
    )
    assert found.theta == approx(theta)
    assert astuple(found.upper) + astuple(found.lower) == approx(astuple(upper) + astuple(lower), rel=0.06)
    assert (found.lower.theta(suction) <= theta + 1e-9).all() and (
        theta <= found.upper.theta(suction) + 1e-9
    ).all()


def test_left_out_scores_match_the_leverage_formula():
    rng = np.random.default_rng(0)
    features, target = rng.normal(size=(9, 6)), rng.normal(size=9)
    fitted, left_out = linear_model(features, target)
    design = np.column_stack([np.ones(9), features])
    assert target - left_out == approx((target - fitted) / (1 - np.diag(design @ np.linalg.pinv(design))))
    assert np.isnan(linear_model(features[:8], target[:8])).all()


def test_network_with_a_site_that_has_no_suction():
    sites = [replace(soil(f"s{i}", 0.02 * i, seed=i), clay_pct=10.0 + i % 4) for i in range(9)]
    probe = replace(soil("<script>alert(1)"), suction_kpa=np.full(len(DATES), np.nan))
    result = sr.retention_curves(to_records([probe, *sites]))
    assert (result.summary["reason"] != "").tolist() == [False] * 9 + [True]
    assert result.models["sites"].tolist() == [9, 9, 9]
    assert result.models["r2_left_out"].iloc[1:].min() > 0.5
    assert "<script>alert" not in result.html()
    assert {trace.name for trace in result.plot(by="branch").data} == {"drying", "wetting"}
    for figure in (result.plot_envelope("s1"), result.plot_integral_mean(), result.plot_auv()):
        assert figure.data
    with pytest.raises(sr.InputError, match="No site has"):
        sr.retention_curves(to_records([probe]))


def test_command(command, tmp_path):
    site = soil(offset=-0.02 * LATE)
    table = pd.DataFrame({"date": DATES, "theta": site.theta, "suction_kpa": site.suction_kpa})
    table.to_csv(tmp_path / "plot.csv", index=False)
    words = ("retention", tmp_path / "plot.csv", "--out", tmp_path / "out")
    assert command(*words, "--period", "2015:2018", "--period", "2020").status == 0
    curves = pd.read_csv(tmp_path / "out/curves.csv").set_index("curve")
    assert curves.loc["2020", "shift"] == approx(2.0, abs=0.1)
    for options in (("--period", "1999"), ("--period", "soon"), ("--pf-range", 3, 2)):
        refused = command(*words, *options)
        assert refused.status == 2 and options[0] in refused.err


def test_water_that_rises_with_suction_is_no_curve():
    found = describe(replace(soil(), theta=0.6 - soil().theta))
    assert (found.curves, "rises with suction" in sentences(found.reasons)) == ((), True)


def test_a_known_replacement_is_not_a_moved_curve():
    site = replace(soil(offset=0.04 * LATE), replaced=(np.datetime64("2019-01-01"),))
    assert "replaced on 2019-01-01" in curve_shift(Pairs.of(site), BEFORE, AFTER).sentence(-4)
    result = sr.retention_curves(to_records([Site.of("bare", DATES, theta=site.theta), site]), check=False)
    years, whole = result.curves[result.curves.kind == "period"], result.summary.iloc[0]
    assert list(years["shift"].notna()) == [False, True, True, True, False, False]
    assert (whole.site, "2018-12-31" in whole.reason) == ("loam", True)
    assert whole.yearly_spread < 0.1
    assert whole.field_capacity == approx(LOAM.theta(33.0), abs=0.002)
