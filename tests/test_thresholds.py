import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import soilresponse as sr
from soilresponse.records import Site, to_records
from soilresponse.report import suction as report
from soilresponse.suction.method import Prediction
from soilresponse.suction.thresholds import checked, dry_days, first_drier, probability_drier

NAN, NO_LIMIT = np.nan, 10_000.0
BAND = (60.0, 5.0, 400.0)
DATES = np.arange("2021-01-01", "2023-01-01", dtype="datetime64[D]")
TODAY = "2022-05-01"


def chance(kpa, band=BAND, reading=NAN, before=(), floor=False):
    """On a day that follows the readings `before`."""
    readings = np.array([*before, reading])
    prediction = Prediction(*np.outer(band, np.ones(len(readings))))
    return probability_drier(kpa, prediction, readings, np.full(len(readings), floor))[-1]


def drawn(band, normal):
    """The suctions that go with standard normal draws."""
    median, low, high = band
    return median * np.where(normal < 0, median / low, high / median) ** (normal / stats.norm.ppf(0.95))


@pytest.fixture(scope="module")
def sample():
    return drawn(BAND, np.random.default_rng(0).standard_normal(1_000_000))


def test_the_band_gives_the_percentiles():
    assert [chance(kpa) for kpa in BAND] == pytest.approx([0.5, 0.95, 0.05])


@pytest.mark.parametrize("kpa", [1, 8, 33, 100, 1500])
def test_a_band_with_equal_sides_is_lognormal(kpa):
    expected = stats.lognorm(np.log(4) / stats.norm.ppf(0.95), scale=80).sf(kpa)
    assert chance(kpa, (80, 20, 320)) == pytest.approx(expected)


@pytest.mark.parametrize("kpa", [2, 8, 33, 75, 100, 300, 1500])
def test_probabilities_agree_with_draws(sample, kpa):
    assert chance(kpa) == pytest.approx(np.mean(sample > kpa), abs=0.002)
    assert chance(kpa, reading=75) == pytest.approx(np.mean(sample[sample > 75] > kpa), abs=0.003)
    assert chance(kpa, reading=12, floor=True) == pytest.approx(np.mean(sample[sample < 12] > kpa), abs=0.005)


def test_an_edge_without_a_limit_gives_no_probability_on_its_side():
    assert np.isnan([chance(100, (60, 5, NO_LIMIT)), chance(60, (60, 5, NO_LIMIT))]).all()
    assert np.isnan(chance(20, (60, 0, 400)))
    assert chance(20, (60, 5, NO_LIMIT)) == chance(20) and chance(100, (60, 0, 400)) == chance(100)


@pytest.mark.parametrize("band", [(60, 0, NO_LIMIT), (60, NAN, NAN), (NAN, NAN, NAN)])
def test_without_a_band_only_readings_answer(band):
    assert np.isnan([chance(kpa, band) for kpa in (10, 60, 100)]).all()
    assert [chance(kpa, band, 40) for kpa in (10, 40, 100)] == [1, 0, 0]
    assert chance(50, band, 75) == 1 and np.isnan(chance(100, band, 75))
    assert chance(50, band, 10, floor=True) == 0 and np.isnan(chance(5, band, 10, floor=True))


def test_a_reading_is_a_bound_only_at_its_own_sensors_limit():
    assert 0 < chance(100, reading=75) < 1 and chance(100, reading=68) == 0
    assert chance(100, reading=75, before=[300, 400, 500]) == 0
    assert 0 < chance(8, reading=10, floor=True) < 1 and chance(8, reading=10) == 1
    assert chance(8, reading=-1, floor=True) == 0


def test_a_bound_far_outside_the_band_still_gives_a_number():
    assert 0 <= chance(100, (3, 2.9, 3.1), reading=75) < 0.01
    assert chance(8, (900, 890, 910), reading=10, floor=True) > 0.99


def test_probabilities_fall_as_the_threshold_rises():
    rng, n = np.random.default_rng(1), 3000
    median = 10 ** rng.uniform(-1, 4, n) * (rng.random(n) > 0.02)
    low = median * rng.choice([0, 0.01, 0.3, 1, NAN], n)
    high = np.minimum(median * rng.choice([1, 1.5, 30, 1e5, NAN], n), NO_LIMIT)
    readings, floor = np.where(rng.random(n) < 0.5, NAN, rng.uniform(-2, 100, n)), rng.random(n) < 0.5
    prediction = Prediction(median, low, high)
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        table = [probability_drier(kpa, prediction, readings, floor) for kpa in np.geomspace(0.1, 9999, 60)]
    table = pd.DataFrame(table)
    assert 0.5 < table.notna().mean(axis=None) < 1
    assert not ((table < 0) | (table > 1) | (table > table.cummin() + 1e-12)).any(axis=None)


def test_counts_agree_with_draws_of_an_error_that_persists():
    summer = np.arange("2022-06-01", "2022-09-01", dtype="datetime64[D]")
    band = np.outer([1, 0.4, 3], np.geomspace(10, 900, len(summer)))
    probability = probability_drier(100, Prediction(*band), np.full(92, NAN), np.zeros(92, bool))
    counts = (drawn(band, np.random.default_rng(2).standard_normal((20_000, 1))) > 100).sum(axis=1)
    season, year = dry_days(summer, probability, 47)
    assert season[:4] == ("Jun-Aug", summer[0], summer[-1], 92) and year[3:] == season[3:]
    assert season.drier_days == pytest.approx(counts.mean(), abs=0.3)
    assert [season.drier_low, season.drier_high] == pytest.approx(np.percentile(counts, [5, 95]), abs=1)


@pytest.mark.parametrize(("lat", "month"), [(47, 1), (NAN, 1), (-34, 7)])
def test_seasons_and_years_each_count_every_day_once(lat, month):
    probability = np.random.default_rng(3).random(len(DATES))
    probability[140:260] = NAN
    table, days = pd.DataFrame(dry_days(DATES, probability, lat)), pd.Series(probability, DATES)
    years, seasons = table[table.season == "year"], table[table.season != "year"]
    assert (years.start.dt.month == month).all() and years.days.sum() == seasons.days.sum() == days.count()
    assert (seasons.season == seasons.start.dt.strftime("%b-") + seasons.end.dt.strftime("%b")).all()
    for row in table.itertuples():
        assert row.drier_days == pytest.approx(days[row.start : row.end].sum(min_count=1), nan_ok=True)
    assert table[table.days == 0].drier_high.isna().tolist() == [True]


def test_the_first_drier_day_is_not_in_the_past():
    probability = np.array([0.9, 0.49, NAN, 0.5, 0.2])
    assert [first_drier(DATES[:5], probability, DATES[day]) for day in (0, 1)] == [DATES[0], DATES[3]]
    assert np.isnat(first_drier(DATES[:5], probability, DATES[4]))


def test_thresholds_come_in_any_form_and_collapse():
    assert checked(np.array([1500, 100, 100.00000001, 33.5])) == (33.5, 100, 1500)
    assert checked(100) == checked("100") == (100,) and checked(None) == checked([]) == ()


@pytest.mark.parametrize("bad", [0, -100, NAN, np.inf, 10_000, 9999.9999, "dry", None])
def test_a_bad_threshold_is_refused(bad):
    with pytest.raises(sr.InputError, match=r"--threshold .*such as 100"):
        checked([100, bad])


class Seasonal:
    """A model whose suction follows from the day's water content, with a band of a factor of two."""

    def predict(self, site):
        kpa = 10 ** (4 - 10 * site.theta)
        return Prediction(kpa, kpa / 2, kpa * 2)


def plot(name="plot", **given):
    day = np.arange(len(DATES))
    series = {"theta": 0.22 + 0.08 * np.cos(2 * np.pi * day / 365), "precip_mm": 6.0 * (day % 4 == 0)}
    return Site.of(name, DATES, **series | {"pet_mm": np.full(len(day), 2.0), "depth_cm": 20} | given)


def predict(*sites, **options):
    model = sr.SuctionModel()
    model._fitted = Seasonal()
    return model.predict(to_records(sites or [plot()]), **{"today": TODAY, "check": False} | options)


def test_thresholds_add_to_the_tables_and_change_nothing_in_them():
    plain, result = predict(), predict(thresholds=[1500, 100])
    assert list(plain.tables()) == ["stations.csv", "summary.csv", "suction.csv"] and plain.dry_days.empty
    assert result.daily.drop(columns=["p_drier_100", "p_drier_1500"]).equals(plain.daily)
    assert result.summary.drop(columns=["first_drier_100", "first_drier_1500"]).equals(plain.summary)
    drier = plain.daily.query("date >= @TODAY and suction_kpa >= 100")
    assert result.summary.first_drier_100[0] == drier.date.min() and result.summary.first_drier_1500.isna()[0]
    years = result.dry_days.query("season == 'year' and threshold_kpa == 100")
    assert years.drier_days.sum() == pytest.approx(result.daily.p_drier_100.sum())


def test_suction_in_the_wrong_unit_has_no_probability():
    result = predict(thresholds=[100])
    (one,) = result.outcomes
    doubted = replace(one, evidence=replace(one.evidence, wrong_unit=np.ones(len(DATES), bool)))
    assert replace(result, outcomes=[doubted]).daily.p_drier_100.isna().all()


@pytest.mark.parametrize(
    ("depths", "options", "driving"),
    [
        ([20, 50], {}, False),
        ([NAN], {}, False),
        ([20, 40], {}, True),
        ([20], {"machine": sr.Machine(24, 0.39)}, True),
        ([20], {"rules": sr.Rules(accept_depth=True)}, True),
        ([20], {"rules": sr.Rules(shallowest_cm=15)}, True),
    ],
)
def test_the_page_is_about_driving_only_if_that_was_asked(depths, options, driving):
    result = predict(*(plot(f"at_{cm}", depth_cm=cm) for cm in depths), thresholds=[100], **options)
    html, names = result.html(), {trace.name for trace in result.plot().data}
    assert ("May I drive?" in html) == ("Cleared" in names) == driving
    assert (f"Soil suction on {TODAY}" in html) != driving
    assert any(name.startswith("Needed") for name in names) == driving
    assert "First drier day" in "".join(result.pages().values()) and "Threshold: 100 kPa" in names


def test_a_site_without_an_answer_today_shows_its_last_one():
    empty = plot("empty", theta=np.full(len(DATES), NAN))
    result = predict(
        plot("a"), plot("b").cut(slice(100)), plot("c").cut(slice(600, None)), empty, thresholds=9
    )
    latest = result.latest.set_index("site")
    assert latest.date[["a", "b"]].tolist() == [pd.Timestamp(TODAY), DATES[99]]
    assert latest.date[["c", "empty"]].isna().all()
    assert latest.suction_kpa["b"] == result.daily.query("site == 'b'").suction_kpa.iloc[-1]
    assert f"No answer for {TODAY} at 1 of 4 sites" in result.html()


def test_the_page_puts_a_southern_summer_in_one_year():
    result = predict(plot(lat=-34), thresholds=[100])
    _, table = report.dry_day_blocks(*result._drier.values())
    rows = table.rows.set_index("name")
    assert list(rows.index) == ["2022/23", "2021/22", "2020/21"]
    assert rows.loc["2021/22", "year"].endswith("of 365") and rows.loc["2020/21", "Dec-Feb"].endswith("of 59")


def test_the_command(command, tmp_path):
    site, file, out = plot(), tmp_path / "plot.csv", tmp_path / "out"
    readings = 40 + 20 * np.sin(np.arange(len(DATES)) / 20)
    columns = {"date": DATES, "suction_kpa": readings, "precip_mm": site.precip_mm, "pet_mm": site.pet_mm}
    pd.DataFrame(columns).to_csv(file, index=False)
    words = ["suction", "predict", file, "--today", TODAY, "--no-check", "--out", out]

    done = command(*words, "--depth", 20, "--threshold", 50, "--threshold", 33.5, "--threshold", "50.0")
    assert done.status == 0 and "p_drier_33.5" in done.out and "may_drive" not in done.out
    daily, counts = pd.read_csv(out / "suction.csv"), pd.read_csv(out / "dry_days.csv")
    assert "may_drive" in daily and (daily.p_drier_50 == (readings > 50)).all()
    assert " ".join(counts) == "site threshold_kpa season start end days drier_days drier_low drier_high"
    assert counts.query("season == 'year' and threshold_kpa == 50").drier_low.sum() == (readings > 50).sum()
    assert json.loads((out / "run.json").read_text())["options"]["thresholds"] == [33.5, 50]

    done = command(*words, "--depth", 35, "--threshold", 50)
    assert "may_drive" in done.out and "first_drier_50" in done.out
    assert command(*words).status == 0 and not (out / "dry_days.csv").exists()
    refused = command(*words, "--threshold", -1500)
    assert refused.status == 2 and "minus sign" in refused.err
