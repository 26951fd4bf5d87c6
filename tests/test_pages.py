"""The pages as their readers meet them: in Chromium, offline."""

import shutil
from contextlib import contextmanager
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from soilresponse.demo.simulate import simulate
from soilresponse.demo.weather import make_weather
from soilresponse.inspection.station import Inspection
from soilresponse.periods import parse_span
from soilresponse.records import Site
from soilresponse.report import figures as fig
from soilresponse.report import page as pages
from soilresponse.report import resilience, resilience_figures, trafficability
from soilresponse.resilience.default import assess
from soilresponse.resilience.groups import group_table
from soilresponse.resilience.retention import with_curve_shift
from soilresponse.resilience.verdict import Question
from soilresponse.suction.method import Prediction
from soilresponse.trafficability import outcome
from soilresponse.trafficability.rules import Machine, Rules

ODD_NAMES = [
    "</script><script>window.ran=1</script>",
    "<b>Süd</b> & <br>",
    '"a" #b+%c',
    "=1+1",
    "../x",
    "007",
]


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page, and fails on any error in the console or any request for another file."""

    @contextmanager
    def visit(html, width=1200, now=None):
        path = tmp_path / "report.html"
        path.write_text(html, encoding="utf-8")
        tab, faults = browser.new_page(offline=True, viewport={"width": width, "height": 800}), []
        tab.set_default_timeout(120_000)
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on(
            "request", lambda r: r.url.startswith((path.as_uri(), "blob:", "data:")) or faults.append(r.url)
        )
        if now:
            tab.clock.install(time=now)
        tab.goto(path.as_uri())
        tab.wait_for_selector("body[data-ready]")
        yield tab
        tab.close()
        assert not faults

    return visit


def shown(tab, name):
    tab.wait_for_function("name => document.getElementById('panel').dataset.site === name", arg=name)


def column(tab, number):
    return tab.locator("table").first.locator(f"tbody tr:visible td:nth-child({number})").all_text_contents()


def resilience_page(assessments):
    summary = pd.DataFrame([{"site": a.site.name} | a.verdict.row() for a in assessments])
    return resilience.page(assessments, summary, group_table(assessments), method="default")


def renamed(assessment, name):
    return replace(assessment, site=replace(assessment.site, name=name, groups={name[:1]: name, "all": name}))


@pytest.fixture(scope="module")
def assessments():
    weather, question = make_weather(), Question(event=parse_span(2018, "event"))
    sites = [
        simulate(state, weather, "loam", state, shift=5, suction="tensiometer").site
        for state in ("stable", "resilient", "changed")
    ]
    sites += [replace(sites[0].cut(slice(365)), name="one year"), Site.of("empty", [])]
    return [with_curve_shift(assess(Inspection(site), question)) for site in sites]


def test_a_reader_sorts_chooses_a_site_and_saves_its_figure(opened, assessments):
    with opened(resilience_page(assessments)) as tab:
        for order in (False, True):
            tab.get_by_role("button", name="Drift (vol %)").first.click()
            *drifts, gap, other_gap = column(tab, 4)
            assert (gap, other_gap) == ("", "")
            assert drifts == sorted(drifts, key=float, reverse=order)
        for assessment in reversed(assessments):
            tab.locator(f'tr[data-site="{assessment.site.name}"]').click()
            shown(tab, assessment.site.name)
            assert assessment.verdict.row()["reason"] in tab.locator("#panel .note").first.text_content()
        tab.get_by_role("button", name="Previous").click()
        shown(tab, "empty")
        tab.select_option("select", "changed")
        shown(tab, "changed")
        assert "the curve moved the way the bias" in tab.locator("#panel").text_content()

        drawn = tab.evaluate("document.querySelector('#panel .plot').data.find(t => t.name === 'Observed')")
        np.testing.assert_allclose(np.array(drawn["y"], float), 100 * assessments[2].site.theta, rtol=1e-3)
        assert drawn["x0"] == "2014-01-01"
        with tab.expect_download() as download:
            tab.locator("#panel .save").first.click()
        assert download.value.suggested_filename == "changed-Water-content-bias-and-drought.svg"
        assert "Water content (vol %)" in ElementTree.parse(download.value.path()).getroot().itertext()


def test_odd_names_stay_text_on_a_narrow_screen(opened, assessments):
    with opened(resilience_page([renamed(assessments[0], name) for name in ODD_NAMES]), width=380) as tab:
        assert column(tab, 1) == ODD_NAMES
        assert set(ODD_NAMES) <= set(tab.locator(".xtick text").all_text_contents())
        tab.locator("tr[tabindex]").nth(2).click()
        shown(tab, ODD_NAMES[2])
        tab.reload()
        shown(tab, ODD_NAMES[2])
        assert tab.evaluate("window.ran") is None
        assert tab.evaluate("document.documentElement.scrollWidth") <= 380


def test_500_sites_fit_in_30_mb_with_every_day(opened, assessments):
    alone = replace(
        assessments[2], site=replace(assessments[2].site, suction_kpa=assessments[2].site.tsoil_c)
    )
    html = resilience_page([replace(alone, site=replace(alone.site, name=f"site {n}")) for n in range(500)])
    assert len(html.encode()) < 30e6
    with opened(html) as tab:
        tab.get_by_role("searchbox").fill("SITE 499")
        assert column(tab, 1) == ["site 499"]
        tab.locator("tr[tabindex]:visible").press("Enter")
        shown(tab, "site 499")
        assert tab.locator("#panel .js-plotly-plot").count() == 1
        assert "one point in" not in tab.locator("#panel").text_content()


def test_numbers_survive_packing_and_an_overfull_page_says_that_it_thins(opened, monkeypatch):
    rng = np.random.default_rng(0)
    dates = np.datetime64("1950-01-01") + np.sort(rng.choice(40_000, 200, replace=False))
    wide = np.append(rng.choice([-1, 1], 197) * 10 ** rng.uniform(-6, 6, 197), [0, np.nan, np.inf])
    narrow, grid = 47 + rng.random(200) / 100, rng.random((20, 30))
    traces = [fig.points(dates, wide), fig.points(dates, narrow), {"type": "heatmap", "z": grid}]
    days, long = np.arange("1950", "2050", dtype="datetime64[D]"), rng.random(36_525)
    monkeypatch.setattr(pages, "PANEL_BYTES", 20_000)
    sites = pages.Sites(["a"], lambda _: [pages.Chart(fig.figure([fig.line(days, long)], y="y"))])
    with opened(pages.render("", "", [pages.Chart(fig.figure(traces, y="y")), sites])) as tab:
        drawn, (thin,) = tab.evaluate("[...document.querySelectorAll('.plot')].map(plot => plot.data)")
        step = thin["dx"] // fig.DAY_MS
        assert step > 1 and f"one point in {step}." in tab.locator("#panel").text_content()
    np.testing.assert_array_equal(np.array(drawn[0]["x"], "datetime64[ms]"), dates)
    np.testing.assert_allclose(
        np.array(drawn[0]["y"], float), np.where(np.isinf(wide), np.nan, wide), rtol=1e-3
    )
    np.testing.assert_allclose(drawn[1]["y"], narrow, atol=1e-5)
    np.testing.assert_allclose(drawn[2]["z"], grid, rtol=1e-3)
    np.testing.assert_allclose(thin["y"], long[::step], rtol=1e-3)


def test_a_full_page_keeps_the_text_of_the_last_sites_and_says_what_is_missing(opened, monkeypatch):
    rng = np.random.default_rng(0)
    clouds = fig.figure([fig.points(*rng.random((2, 365)), size=4) for _ in range(100)], y="y")
    monkeypatch.setattr(pages, "PANEL_BYTES", 100_000)
    sites = pages.Sites([f"s{n}" for n in range(20)], lambda n: [f"Verdict {n}.", pages.Chart(clouds)])
    with opened(pages.render("", "", [sites])) as tab:
        assert tab.evaluate("document.querySelector('.plot').data[0].x.length") < 365
        assert tab.evaluate("packedPanels.map(p => p.textContent).join('').length") < 150_000
        tab.select_option("select", "s19")
        shown(tab, "s19")
        text = tab.locator("#panel").text_content()
        assert "Verdict 19." in text and "no room for this site's figures" in text
        assert "one point in" not in text and not tab.locator(".plot").count()


def test_numbers_sort_by_value_and_empty_columns_are_left_out(opened):
    rows = pd.DataFrame({"p": [0.02, 1e-5, 0.001], "size": [9.0, -10.0, 10.0], "note": ["", None, ""]})
    table = pages.Table(rows, {"p": ("p", pages.P_VALUE), "size": "Size", "note": "Note"})
    with opened(pages.render("", "", [table])) as tab:
        assert tab.locator("th").all_text_contents() == ["p", "Size"]
        tab.locator("th").first.click()
        assert column(tab, 1) == ["<0.001", "0.001", "0.020"]
        tab.locator("th").last.click()
        assert column(tab, 2) == ["-10.00", "9.00", "10.00"]


@pytest.mark.parametrize("width", [380, 1200])
def test_marks_at_the_ends_of_a_record_keep_their_whole_names(opened, assessments, width):
    site = assessments[0].site
    marked = replace(assessments[0], site=replace(site, replaced=(site.dates[-3],), managed=(site.dates[2],)))
    with opened(resilience_page([marked]), width) as tab:
        plot = tab.locator("#panel .plot").first
        frame, labels = plot.bounding_box(), plot.locator(".annotation-text")
        assert labels.all_text_contents() == ["New sensor", "Management"]
        assert "Event" in plot.locator(".legendtext").all_text_contents()
        for box in (label.bounding_box() for label in labels.all()):
            assert frame["x"] <= box["x"] <= frame["x"] + frame["width"] - box["width"]


class Drying:
    """A model whose lower edge rises by 1 kPa a day, from 0.96 on the first."""

    def predict(self, site):
        low = np.arange(len(site.dates)) + 0.96
        return Prediction(low + 5, low, low + 10)


def outcomes(machine):
    def site(name, start, days, depth_cm=35):
        daily = {"theta": np.linspace(0.4, 0.2, days), "precip_mm": np.zeros(days)}
        return Site.of(name, np.datetime64(start) + np.arange(days), depth_cm=depth_cm, clay_pct=15, **daily)

    sites = [
        site("wet", "2024-04-17", 30),
        site("dry", "2024-04-01", 40),
        site("shallow", "2024-04-01", 40, 10),
    ]
    sites += [site("stale", "2024-01-01", 40), site("empty", "2024-01-01", 0)]
    return [outcome.assess(site, Drying(), machine, ahead=False) for site in sites]


def test_the_first_screen_says_where_and_from_when_a_machine_may_drive(opened):
    machine, today = Machine(24, 0.5), np.datetime64("2024-05-01")
    html = trafficability.page(
        outcomes(machine), today=today, machine=machine, rules=Rules(), method="default"
    )
    with opened(html, now="2024-05-01T12:00") as tab:
        assert not tab.locator("#expired").is_visible()
        assert column(tab, 1) == ["dry", "wet", "shallow", "stale", "empty"]
        assert column(tab, 2) == ["yes", "no", "no", "no", "no"]
        assert column(tab, 3) == ["2024-05-01", "2024-05-02", "", "", ""]
        assert column(tab, 5)[1] == "14.9"  # 14.96 kPa must not look like the 15 that are needed
        assert tab.locator("table").first.bounding_box()["y"] < 400
        for name in ("wet", "stale", "empty"):
            tab.select_option("select", name)
            shown(tab, name)
            assert tab.locator("#panel .note").first.text_content().startswith("No.")


@pytest.mark.parametrize("left_open", [False, True])
def test_a_page_read_on_a_later_day_says_so_first_and_withdraws_its_answers(opened, left_open):
    today = np.datetime64("2024-05-01")
    html = trafficability.page(outcomes(None), today=today, machine=None, rules=Rules(), method="default")
    with opened(html, now="2024-05-01T12:00" if left_open else "2024-05-02T12:00") as tab:
        tab.clock.fast_forward(86_400_000 * left_open)
        tab.select_option("select", "dry")
        shown(tab, "dry")
        assert tab.inner_text("body").startswith("This page is out of date. It was made for 2024-05-01.")
        assert "Yes." not in tab.inner_text("body")
        for row in tab.locator("tr:has(.badge.good)").all_inner_texts():
            assert row.startswith("2024-05-")  # only beside the day that it is for


def test_a_page_from_old_records_says_so_and_clears_nothing():
    today = np.datetime64("2024-06-01")
    html = trafficability.page(outcomes(None), today=today, machine=None, rules=Rules(), method="default")
    assert "--today 2024-05-16" in html
    assert '<span class="badge good">' not in html


def test_figures_are_valid_plotly_with_a_title_on_every_axis(assessments):
    import plotly.graph_objects as go

    drawings = [resilience_figures.site_figure(a) for a in assessments]
    drawings += [resilience_figures.network_figure(assessments), resilience_figures.skill_figure(assessments)]
    drawings += [*resilience_figures.departure_figures(assessments).values()]
    for drawing in [*drawings, trafficability.site_figure(outcomes(None)[0])]:
        axes = [axis for axis in go.Figure(drawing).select_yaxes() if axis.visible is not False]
        assert axes and all("(" in axis.title.text for axis in axes)
