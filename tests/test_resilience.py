from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import soilresponse as sr
from soilresponse.demo.network import lysimeters
from soilresponse.demo.simulate import random_network, simulate
from soilresponse.demo.weather import make_weather, persistent_noise
from soilresponse.inspection.breaks import Break, Kind
from soilresponse.inspection.gauge import weather_breaks
from soilresponse.periods import parse_span, split
from soilresponse.physics.stores import climatic_deficit
from soilresponse.reasons import Cause, Doubt, State
from soilresponse.records import DAY, Site, to_records
from soilresponse.resilience.states import Context, decide, explained
from soilresponse.resilience.verdict import Verdict

ALARMS = ["changed", "resilient"]
QUIET = Context(**dict.fromkeys(Context._fields, 0))._replace(years_after=5, watched_years=2, gain=1)


def day(text):
    return np.datetime64(text, "D")


@pytest.fixture(scope="module")
def weather():
    return make_weather("continental", seed=1)


@pytest.fixture(scope="module")
def steady(weather):
    return simulate("plot", weather, gaps=False).site


@pytest.fixture(scope="module")
def profile(weather):
    return [
        simulate(f"plot_{cm}", weather, depth_cm=cm, station="plot", gaps=False).site for cm in (10, 20, 30)
    ]


@pytest.fixture(scope="module")
def network():
    return random_network(60, seed=5)


def verdicts(*sites, **options):
    return sr.assess_resilience(to_records(sites), **({"event": 2018} | options)).summary.set_index("site")


def verdict(*sites, **options):
    return verdicts(*sites, **options).iloc[0]


def drier(site, size, start, days=150):
    return replace(site, theta=site.theta - size * ((site.dates - day(start)).astype(int) / days).clip(0, 1))


def test_simulated_truth_is_found(network):
    table = verdicts(*(made.site for made in network))
    truth, drift = np.array([made.state for made in network]), np.array([made.drift for made in network])
    decided = table.state != "inconclusive"
    assert (table.state == truth).mean() > 0.65 and (table.state == truth)[decided].mean() > 0.85
    assert table.state[truth == "stable"].isin(ALARMS).sum() <= 2
    assert (table.state[truth != "stable"] == "stable").sum() <= 3
    assert ((table.drift_low <= drift) & (drift <= table.drift_high)).mean() > 0.85


@pytest.fixture(scope="module")
def unchanged():
    """Soils of other physics than the model's, read by probes that wander by about 0.3 vol %."""
    rng, sites = np.random.default_rng(0), [made.site for made in random_network(120, seed=7, state="stable")]
    return [replace(s, theta=s.theta + 0.003 * persistent_noise(rng, len(s.theta), 200)) for s in sites]


def test_alarms_are_rare_without_a_shift(unchanged):
    table = verdicts(*unchanged)
    assert table.state.isin(ALARMS).mean() < 0.05 and (table.state == "stable").mean() > 0.7
    assert (table.p_value < 0.05).mean() < 0.11


def test_a_shift_as_large_as_the_detection_limit_is_found_four_times_in_five(unchanged):
    limits = verdicts(*unchanged).query("state == 'stable'").detection_limit / 100
    for share, least, most in ((1, 0.68, 0.95), (0.5, 0, 0.5)):
        shifted = [drier(s, share * limits[s.name], "2018-06-01") for s in unchanged if s.name in limits]
        assert least < verdicts(*shifted).state.isin(ALARMS).mean() < most


def test_each_jump_that_check_flags_is_named_in_the_verdict(data):
    records = sr.read(data / "uscrn")
    jumps = sr.check(records).flags.query("flag == 'level_shift'")
    table = sr.assess_resilience(records, event=2018).summary.set_index("site")
    assert len(jumps) > 10
    assert all(f"{jump.start:%F}" in table.reason[jump.site] for jump in jumps.itertuples())


def test_a_change_is_sized_signed_and_dated(profile):
    found = verdict(*(drier(site, 0.04, "2018-06-01") for site in profile))
    assert (found.state, found.cause, found.onset_fits_event) == ("changed", "event", "yes")
    assert (found.shift_range, found.discovery) == ("whole", "yes")
    assert found.drift_low < 4 < found.drift_high and "drier" in found.reason
    assert abs(found.onset - pd.Timestamp("2018-06-01")).days < 120


def test_a_later_change_is_not_laid_to_the_drought(profile):
    found = verdict(*(drier(site, 0.08, "2021-06-01", 200) for site in profile))
    assert found.state not in ALARMS and found.cause == "other time"


def test_a_drift_from_before_the_event_is_told(steady):
    found = verdict(drier(steady, 0.08, "2014-01-01", 3650))
    assert found.state not in ALARMS and found.cause == "sensor" and "a drift of this sensor" in found.reason


def test_a_shift_in_the_wet_range_is_told(profile):
    after = ((profile[0].dates - day("2018-06-01")).astype(int) / 150).clip(0, 1)
    lost = [0.56 * (site.theta - np.quantile(site.theta, 0.3)).clip(0) * after for site in profile]
    sites = [replace(site, theta=site.theta - own) for site, own in zip(profile, lost, strict=True)]
    assert verdict(*sites).shift_range == "wet"


def test_recovery_is_timed(steady):
    found = verdict(drier(drier(steady, 0.04, "2018-06-01"), -0.04, "2020-06-01", 365))
    assert found.state == "resilient"
    assert found.recovery_years == pytest.approx(3, abs=0.8) and found.amplitude == pytest.approx(4, abs=1)


def test_min_change_sets_what_counts(steady):
    assert verdict(drier(steady, 0.03, "2018-06-01"), min_change=5).state == "stable"


@pytest.mark.parametrize("gap", [0, 10])
def test_a_new_sensor_is_no_changed_soil(steady, gap):
    swapped = drier(steady, 0.06, "2019-03-09", 1)
    swapped.theta[(steady.dates < day("2019-03-10")) & (steady.dates >= day("2019-03-10") - gap * DAY)] = (
        np.nan
    )
    found = verdict(swapped)
    assert found.state not in ALARMS
    # Without a gap, the storm of that day leaves the cause open.
    assert not gap or (found.cause == "sensor" and "sensor replacement on 2019-03-10" in found.reason)


def test_most_new_sensors_are_found_whatever_the_day(steady):
    rng, found, days_off = np.random.default_rng(0), [], []
    for first in rng.choice(steady.dates[700:-700], 60):
        factor = np.where(steady.dates >= first, rng.choice([0.8, 1.2]), 1)
        found.append(verdict(replace(steady, theta=steady.theta * factor)))
        days_off.append(abs((found[-1].break_date - first) / pd.Timedelta(days=1)))
    assert np.mean(np.array(days_off) == 0) >= 0.6 and np.mean(np.array(days_off) <= 45) >= 0.75
    assert np.mean([one.state in ALARMS for one in found]) <= 0.1


@pytest.mark.parametrize("every", [2, 3])
def test_a_new_sensor_is_found_between_sparse_readings(steady, every):
    swapped = drier(steady, 0.06, "2019-03-09", 1)
    swapped.theta[np.arange(len(steady.dates)) % every > 0] = np.nan
    (jump,) = sr.check(to_records([swapped])).breaks.query("cause == 'sensor'").date
    # A storm on those days blurs the date.
    assert abs(jump - pd.Timestamp("2019-03-10")).days <= 7 and verdict(swapped).state not in ALARMS


def test_a_soil_whose_last_years_are_back_is_not_changed():
    moved = Verdict(probability=0.99, p_value=0.001, drift=2, threshold=0.5)
    context = QUIET._replace(lasting=0.9, large=0.5, soon=2, late=2, as_read=2)
    assert decide(moved, context._replace(as_read=-1)) is Doubt.UNCLEAR_RECOVERY
    assert decide(moved, context._replace(interrupted=True)) is Doubt.BREAK
    assert decide(moved, context) is State.CHANGED
    assert decide(moved, context._replace(late=0.4)) is Doubt.UNCLEAR_RECOVERY


@pytest.mark.parametrize("kind", ["replaced", "managed"])
def test_a_known_date_explains_the_shift_that_follows_it(profile, kind):
    shifted = [drier(site, 0.04, "2018-06-01") for site in profile]
    assert verdict(*shifted).state == "changed"
    assert verdict(*shifted, **{kind: {"plot": "2018-08-01"}}).state not in ALARMS


def test_readings_after_the_end_do_not_count(steady):
    found = verdict(drier(steady, 0.05, "2022-01-01", 300), end=2021)
    assert (found.state, found.cause) == ("stable", "none")


def test_settling_and_baseline_leave_out_early_readings(steady):
    settling = drier(steady, 0.08, "2014-01-01", 500)
    for options in ({"settling_days": 550}, {"baseline": "2015-07:2017"}):
        found = verdict(settling, **options)
        assert found.state == "stable" and found.baseline_years == pytest.approx(2.5, abs=0.2)


def test_another_weather_source_is_no_changed_soil(steady):
    found = verdict(
        replace(steady, pet_mm=steady.pet_mm * np.where(steady.dates >= day("2021-05-01"), 0.7, 1))
    )
    assert found.state not in ALARMS and found.break_kind == "weather"
    assert abs(found.break_date - pd.Timestamp("2021-05-01")).days < 45


def test_a_spell_of_weather_from_another_source_is_no_recovery(steady):
    spell = parse_span("2019:2020", "").holds(steady.dates)
    found = verdict(replace(steady, pet_mm=steady.pet_mm * np.where(spell, 0.65, 1)))
    assert found.state not in ALARMS and found.break_kind == "weather"


@pytest.mark.parametrize("more_pet", [1, 1.25])
def test_no_drought_is_taken_for_a_break_in_the_weather(more_pet):
    for seed in range(60):
        w = make_weather(["oceanic", "continental", "desert"][seed % 3], seed=seed)
        pet = w.pet_mm * np.where(parse_span("2018-04:2018-10", "").holds(w.dates), more_pet, 1)
        assert not weather_breaks(Site.of("plot", w.dates, precip_mm=w.precip_mm, pet_mm=pet))


def test_a_soil_whose_range_shrank_is_not_stable(steady):
    mean = steady.theta[steady.dates >= day("2019-01-01")].mean()
    fading = 1 - 0.55 * ((steady.dates - day("2018-06-01")).astype(int) / 200).clip(0, 1)
    assert verdict(replace(steady, theta=mean + fading * (steady.theta - mean))).state == "inconclusive"
    quiet = QUIET._replace(gain=0.45)
    assert decide(Verdict(probability=0.01, threshold=1), quiet) is Doubt.RANGE_CHANGED


def test_what_only_looks_stable_is_inconclusive(steady):
    after = steady.dates >= day("2019-01-01")
    unseen = parse_span("2018-07:2021-06", "").holds(steady.dates)
    cases = {
        "The event was not recorded": replace(steady, theta=np.where(unseen, np.nan, steady.theta)),
        "The event was not recorded: too few": replace(
            steady,
            theta=np.where(parse_span("2017-06:2019-05", "").holds(steady.dates), np.nan, steady.theta),
        ),
        "Too early to tell": drier(steady, 0.04, "2018-06-01").cut(slice(after.argmax() + 500)),
        "zero throughout": replace(steady, precip_mm=0 * steady.precip_mm),
    }
    table = verdicts(*(replace(site, name=words) for words, site in cases.items()))
    assert (table.state == "inconclusive").all()
    assert all(words in table.reason[words] for words in cases)


def test_a_dip_at_another_time_is_no_recovery(steady):
    dipped = drier(drier(steady, 0.07, "2021-04-01"), -0.07, "2022-03-01")
    found = verdict(dipped)
    assert found.state not in ALARMS and found.cause in ("sensor", "other time")


def test_a_shift_in_the_last_year_is_named_but_not_laid_to_the_drought(network):
    table = verdicts(
        *(drier(m.site, m.theta.mean() / 5, "2023-01-01") for m in network if m.state == "stable")
    )
    assert not table.state.isin(ALARMS).any() and (table.cause == "none").mean() <= 0.2


def test_dates_can_be_timestamps_and_hold_for_all_sites(steady):
    assert verdict(steady, replaced=pd.Timestamp("2022-03-01")).break_date == pd.Timestamp("2022-03-01")


def test_one_sided_years_are_no_shift(steady):
    dates = pd.DatetimeIndex(steady.dates)
    summers_only = np.where((dates.year >= 2022) & ~dates.month.isin([7, 8]), np.nan, steady.theta)
    result = sr.assess_resilience(to_records([replace(steady, theta=summers_only)]), event=2018)
    assert result.summary.state[0] not in ALARMS
    assert result.yearly.set_index("year").bias[[2022, 2023]].isna().all()


@pytest.mark.parametrize("climate", ["continental", "southern"])
def test_the_worst_drought_is_found(climate):
    weather = make_weather(climate, seed=3)
    sites = [
        simulate(f"plot_{cm}", weather, state="changed", shift=4, depth_cm=cm, station="plot").site
        for cm in (10, 20, 30)
    ]
    found = verdict(*sites, event=None)
    assert found.event_start <= weather.drought <= found.event_end and found.event_severity > 1.5
    assert found.event_start.month == (7 if climate == "southern" else 1)
    assert (found.state, found.cause) == ("changed", "event")


def test_bad_sites_get_their_reason_and_the_rest_go_on(steady):
    noise = np.random.default_rng(0).normal(0.3, 0.01, len(steady.dates))
    cases = {
        "no usable": replace(steady, theta=np.full(len(noise), np.nan)),
        "does not fit": replace(steady, theta=noise),
        "No baseline": steady.cut(slice(3 * 365, None)),
        "Too early": steady.cut(slice(5 * 365 + 60)),
        "no rain": replace(steady, precip_mm=noise * np.nan),
        "readings": steady.cut(slice(20)),
    }
    table = verdicts(steady, *(replace(site, name=word) for word, site in cases.items()))
    assert table.state.tolist() == ["stable"] + ["inconclusive"] * len(cases)
    assert all(word in table.reason[word] for word in cases)


@settings(max_examples=30)
@given(
    start=st.integers(0, 3600), length=st.integers(1, 3650), kept=st.floats(0.02, 1), seed=st.integers(0, 99)
)
def test_any_fragment_gets_a_state_and_a_reason(steady, start, length, kept, seed):
    part = steady.cut(slice(start, start + length))
    lost = np.random.default_rng(seed).random(len(part.dates) // 40 + 1).repeat(40)[: len(part.dates)] > kept
    table = verdicts(
        steady,
        replace(part, name="part", theta=np.where(lost, np.nan, part.theta)),
        event=[None, 2018][seed % 2],
    )
    found = table.loc["part"]
    assert found.reason and "nan" not in found.reason
    assert found.state == "inconclusive" or found.drift_low <= found.drift <= found.drift_high


@settings(max_examples=5)
@given(order=st.permutations(range(5)), count=st.integers(1, 5))
def test_order_and_company_do_not_matter(network, order, count):
    sites = [made.site.cut(slice(40 * i, None)) for i, made in enumerate(network[:5])]
    some, pooled = verdicts(*(sites[i] for i in order[:count])), ["q_value", "discovery"]
    pd.testing.assert_frame_equal(
        some.drop(columns=pooled), verdicts(*sites).loc[some.index].drop(columns=pooled)
    )


def test_units_do_not_matter(steady):
    site = drier(steady, 0.04, "2018-06-01")
    plain = pd.DataFrame(
        {"date": site.dates, "theta": site.theta, "precip_mm": site.precip_mm, "pet_mm": site.pet_mm}
    )
    other = pd.DataFrame(
        {
            "date": site.dates,
            "VWC (%)": 100 * site.theta,
            "Rain (in)": site.precip_mm / 25.4,
            "pet_mm": site.pet_mm,
        }
    )
    first, second = (sr.assess_resilience(table, event=2018).summary.iloc[0] for table in (plain, other))
    assert first.state == second.state == "changed" and first.drift == pytest.approx(second.drift, abs=0.01)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"event": 1990}, "outside the records"),
        ({"event": None, "end": 1990}, "outside the records"),
        ({"event": "2011-12"}, "a month or two years"),
        ({"event": "summer"}, "give a year"),
        ({"event": "2019:2018"}, "give a year"),
        ({"baseline": "2016:2018"}, "must end before"),
        ({"reference": "plot"}, "need --method stl-nn"),
        ({"method": "stl"}, "choose"),
        ({"replaced": {"plod": 2020}}, "nearest names are: plot"),
    ],
)
def test_unusable_options_are_refused(steady, options, words):
    with pytest.raises(sr.InputError, match=words):
        verdict(steady, **options)


def test_deficit_agrees_with_pandas(steady):
    assert np.allclose(
        climatic_deficit(steady)[30:], pd.Series(steady.pet_mm - steady.precip_mm).rolling(30).sum()[30:]
    )


def test_years_can_start_in_any_month():
    span = parse_span("2018-06-30:2018-07-01", "")
    number, edges = split(np.array(span), 7)
    assert number.tolist() == [0, 1] and edges[1] == day("2018-07-01")


def test_stations_without_a_baseline_say_so(data):
    table = sr.assess_resilience(data / "uscrn", event=2012).summary
    short = table[table.baseline_years < 1.5]
    assert len(table) == 60 and len(short) > 20
    assert (short.state == "inconclusive").all() and short.reason.str.contains("No baseline").all()


def test_pfynwalds_weather_break_is_no_changed_soil(data, command, tmp_path):
    assert command("resilience", data / "pfynwald", "--event", 2018, "--out", tmp_path).status == 0
    table = pd.read_csv(tmp_path / "summary.csv")
    assert table.reason.str.contains("break in the weather record on 2024-01").all()
    assert not table.state.isin(ALARMS).any()


def test_a_break_that_the_event_explains_is_not_said_to_be_allowed_for():
    verdict = Verdict(probability=0.2, p_value=0.5, drift=0.0, threshold=1.0, detection_limit=3.0)
    context = Context(0.0, 0.0, 0.0, 0.0, 0.0, Cause.NONE, False, 0.0, 1, 5.0, 3.0, 1.0)
    jump = Break(day("2019-01-22"), Kind.JUMP, -3.0, -4.0, -2.0)
    kept, overruled = (
        explained(verdict, State.STABLE, context, "m³/m³", [jump._replace(probability=p)]).row()
        for p in (0.9, 0.1)
    )
    assert "Allowed for: a probable sensor replacement on 2019-01-22" in kept["reason"]
    assert "Allowed for" not in overruled["reason"]
    assert "2019-01-22 may be the event's doing" in overruled["reason"]
    assert (kept["cause"], overruled["cause"]) == ("sensor", "none")


def test_a_jump_that_the_event_explains_does_not_cut_the_retention_comparison_short():
    loam = next(one.site for one in lysimeters() if one.site.name == "coast_loam_1")
    (found,) = sr.assess_resilience(to_records([loam]), event=2018).assessments
    assert found.verdict.state is State.RESILIENT
    assert all(span.start < span.end for span in found.curve.spans.values())
    assert found.curve.spans["Final year"].end == loam.dates[-1]
    assert np.nanmax(abs(found.correction)) > 0.02  # as `check` has it
    assert np.nanmax(abs(found.of_soil - found.site.theta)) < 0.005  # as the traits see it
