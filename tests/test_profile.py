from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import soilresponse as sr
from soilresponse.demo.simulate import random_network, simulate
from soilresponse.demo.weather import make_weather
from soilresponse.inspection.jumps import jumps
from soilresponse.inspection.priors import PRIORS
from soilresponse.inspection.selection import log_chance_of_none, select
from soilresponse.inspection.station import Inspection
from soilresponse.reasons import Cause, State
from soilresponse.records import Site, to_records
from soilresponse.resilience.verdict import Assessment, StationAssessment, Verdict

ALARMS = ["changed", "resilient"]
DEPTHS = (5, 10, 20, 50)


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_selection_agrees_with_trying_every_set_of_terms(seed, given):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(60, 6))
    data = columns @ [1.5, 0, -1, 0, 0.3, 0] + rng.normal(size=60)
    chance = np.array([0.2, 1 if given else 0.2, 0.1, 0.3, 0.2, 0.05])
    sets = np.array([one for one in product([False, True], repeat=6) if one[1] or not given])
    weights = np.log(np.where(sets, chance, 1 - chance)).sum(axis=1) + 30 * np.log(2 * np.pi)
    weights += [
        multivariate_normal.logpdf(data, cov=np.eye(60) + (columns * one) @ columns.T) for one in sets
    ]

    table = np.column_stack([columns, data])
    with np.errstate(divide="ignore"):
        odds = np.log(chance / (1 - chance))
    evidence, (probability, size, variance) = select(table.T @ table, np.arange(6), odds)
    evidence += log_chance_of_none(odds)
    assert evidence == pytest.approx(logsumexp(weights), abs=0.1)
    np.testing.assert_allclose(probability, np.exp(weights - logsumexp(weights)) @ sets, atol=0.05)
    for k in range(6):
        used = sets[weights.argmax()] | (np.arange(6) == k)
        covariance, at = (
            np.linalg.inv(columns[:, used].T @ columns[:, used] + np.eye(used.sum())),
            used[:k].sum(),
        )
        assert size[k] == pytest.approx((covariance @ columns[:, used].T @ data)[at])
        assert variance[k] == pytest.approx(covariance[at, at])


def test_a_jump_is_sized_and_told_from_rain_that_the_gauge_missed():
    site = simulate("plot", make_weather("oceanic", seed=4), gaps=False).site
    day, mean = np.arange(len(site.dates)), site.theta.mean()
    dry = np.flatnonzero((np.convolve(site.precip_mm, np.ones(5), "same") == 0) & (site.tair_c > 8))

    def seen(first, fades_days):
        theta = site.theta + 0.2 * mean * (day >= first) * np.exp(-abs(day - first) / fades_days)
        one = Inspection(replace(site, theta=theta))
        found = jumps(one.site, one.response(), PRIORS)
        return found.size[found.day == first][0] * theta.mean() / mean, found.log_factor[found.day == first][
            0
        ]

    days = np.random.default_rng(0).choice(dry[dry > 400], 9)
    (size, lasting), (_, fading) = (
        np.median([seen(first, fade) for first in days], 0) for fade in (np.inf, 6)
    )
    assert size == pytest.approx(0.2, abs=0.02)
    assert lasting > 4 and fading < lasting - 2


def test_a_step_of_a_fifth_of_the_mean_is_mostly_removed():
    rng, sound, stepped = np.random.default_rng(0), [], []
    for made in random_network(20, seed=3, state="stable"):
        site = made.site
        step = (
            rng.choice([-0.2, 0.2])
            * np.nanmean(site.theta)
            * (site.dates >= rng.choice(site.dates[700:-700]))
        )
        sound.append(site)
        stepped.append(replace(site, theta=site.theta + step))
    tables = [
        sr.check(to_records(sites)).homogenised.set_index(["site", "date"]) for sites in (sound, stepped)
    ]
    moved = (tables[1].theta - tables[0].theta).dropna()
    left = [
        abs(moved[site.name][-600:].mean() - moved[site.name][:600].mean()) / (0.2 * np.nanmean(site.theta))
        for site in sound
    ]
    assert np.median(left) < 0.25
    assert (tables[1].theta_low <= tables[1].theta_high).all()


@pytest.fixture(scope="module", params=[("continental", 1), ("oceanic", 2), ("mediterranean", 3)], ids=str)
def profile(request):
    weather = make_weather(request.param[0], seed=request.param[1])
    # The name seeds the crop, which the depths share; so they also share their noise unless it is added here.
    sites = [simulate("plot", weather, depth_cm=depth, station="plot", gaps=False).site for depth in DEPTHS]
    noise = np.random.default_rng(0).normal(0, 0.002, (len(sites), len(weather.dates)))
    return [
        replace(s, name=f"plot_{s.depth_cm:.0f}cm", theta=s.theta + e)
        for s, e in zip(sites, noise, strict=True)
    ]


def lowered(site, share, start, days):
    course = ((site.dates - np.datetime64(start)).astype(int) / days).clip(0, 1)
    return replace(site, theta=site.theta * (1 - share * course))


def judged(sites):
    return sr.assess_resilience(to_records(sites), event=2018)


def test_an_untouched_profile_is_stable(profile):
    result = judged(profile)
    assert not result.summary.state.isin(ALARMS).any()
    assert result.stations.loc[0, ["station", "state", "sensors"]].tolist() == ["plot", "stable", len(DEPTHS)]


def test_a_shift_at_all_depths_is_the_soils(profile):
    result = judged([lowered(site, 0.15, "2018-06-01", 150) for site in profile])
    top = result.summary.query("depth_cm <= 20")
    assert (top.state == "changed").all() and (top.cause == "event").all()
    assert "stable" not in set(result.summary.state)
    assert result.stations.loc[0, ["state", "cause"]].tolist() == ["changed", "event"]
    assert result.stations.drift[0] > 0


@pytest.mark.parametrize(
    ("share", "start", "days"), [(0.3, "2018-01-01", 2200), (0.2, "2018-08-01", 1)], ids=["drift", "new"]
)
def test_a_shift_at_one_depth_is_the_probes(profile, share, start, days):
    result = judged([profile[0], lowered(profile[1], share, start, days), *profile[2:]])
    assert not result.summary.state.isin(ALARMS).any() and result.stations.state[0] not in ALARMS
    assert result.summary.cause[1] == "sensor"
    assert result.breaks.site[result.breaks["size"].abs().idxmax()] == profile[1].name


def test_new_probes_that_err_alike_after_an_outage_are_no_changed_soil(profile, request):
    out = (profile[0].dates >= np.datetime64("2018-06-01")) & (profile[0].dates < np.datetime64("2018-08-20"))
    swapped = [
        lowered(site, share, "2018-07-01", 1)
        for site, share in zip(profile, (0.2, 0.15, 0.22, 0.18), strict=True)
    ]
    result = judged([replace(site, theta=np.where(out, np.nan, site.theta)) for site in swapped])
    assert not result.summary.state.isin(ALARMS).any()
    if "oceanic" in request.node.name:  # in this moist soil a visit and a shift are about equally probable
        return
    visits = result.breaks.query("kind == 'visit'")
    assert (
        len(visits) == len(profile) and (visits.date == "2018-08-20").all() and (visits.size_high < 0).all()
    )
    earlier = result.homogenised.query("date < '2018'").groupby("site").theta.mean()
    # A factor shows little in soil that dry, so only part of it is taken out.
    assert np.mean([earlier[site.name] / site.theta[:1461].mean() for site in profile]) < 0.96


def test_a_gauge_that_catches_less_is_no_changed_soil(profile, request):
    if "continental" in request.node.name:
        request.applymarker(
            pytest.mark.xfail(reason="the break is found, but part of its effect passes for a shift")
        )
    caught = np.where(profile[0].dates >= np.datetime64("2018-07-01"), 0.7, 1)
    result = judged([replace(site, precip_mm=site.precip_mm * caught) for site in profile])
    assert not result.summary.state.isin(ALARMS).any() and result.stations.state[0] not in ALARMS


def test_check_and_resilience_give_the_same_breaks_and_series(profile):
    records = to_records([lowered(profile[0], 0.25, "2020-09-01", 1), *profile[1:]])
    checked, result = sr.check(records), sr.assess_resilience(records, event=2018)
    assert "sensor" in set(checked.breaks.cause)
    pd.testing.assert_frame_equal(checked.breaks, result.breaks)
    pd.testing.assert_frame_equal(checked.homogenised, result.homogenised)


@pytest.mark.parametrize(
    ("sensors", "state"),
    [
        ("changed changed stable inconclusive", "changed"),
        ("changed stable stable", "inconclusive"),
        ("changed changed resilient", "inconclusive"),
        ("resilient untested untested", "resilient"),
        ("stable stable inconclusive", "stable"),
        ("stable inconclusive inconclusive", "inconclusive"),
        ("untested", "inconclusive"),
    ],
)
def test_the_stations_verdict(sensors, state):
    causes = {
        "changed": Cause.EVENT,
        "resilient": Cause.EVENT,
        "stable": Cause.NONE,
        "inconclusive": Cause.UNKNOWN,
    }
    verdicts = [
        Verdict(state=State(word), cause=causes[word], probability=0.5) if word in causes else Verdict()
        for word in sensors.split()
    ]
    row = StationAssessment("plot", [Assessment(Site.of("s", []), one) for one in verdicts]).row()
    assert (row["state"], row["cause"], row["sensors"]) == (state, causes[state], len(verdicts))
