"""The pages as their readers meet them: in Chromium, offline."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from browsing import chromium, visit

from soilresponse.api.resilience import Resilience
from soilresponse.api.suction import SuctionModel
from soilresponse.demo.simulate import simulate
from soilresponse.demo.weather import make_weather
from soilresponse.io.output import Run
from soilresponse.periods import parse_span
from soilresponse.records import Site, Station, to_records
from soilresponse.report import figures as fig
from soilresponse.report import page as pages
from soilresponse.report import resilience_figures, trafficability
from soilresponse.resilience.default import assess_station
from soilresponse.resilience.retention import with_curve_shift
from soilresponse.resilience.verdict import Question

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
    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser, tmp_path):
    def at_width(html, width=1200):
        (path := tmp_path / "report.html").write_text(html, encoding="utf-8")
        return visit(browser, path, viewport={"width": width, "height": 800})

    return at_width


def shown(tab, name):
    tab.wait_for_function("name => document.getElementById('panel').dataset.site === name", arg=name)


def column(tab, number):
    return tab.locator("table").first.locator(f"tbody tr:visible td:nth-child({number})").all_text_contents()


def sensors(tab, heading):
    table = tab.locator("#Sensors + .table")
    number = 1 + table.locator("th").all_text_contents().index(heading)
    return table.locator(f"tbody tr:visible td:nth-child({number})").all_text_contents()


def resilience_page(assessments, **more):
    return Resilience(Run("resilience"), assessments, **more).html()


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
    found = (assess_station(Station(s.name, (s,)), [question], check=False, min_change=None) for s in sites)
    return [with_curve_shift(station.sensors[0]) for (station,) in found]


def test_a_reader_sorts_chooses_a_site_and_saves_its_figure(opened, assessments):
    with opened(resilience_page(assessments)) as tab:
        for order in (False, True):
            tab.get_by_role("button", name="Drift (vol %)").first.click()
            *drifts, gap, other_gap = sensors(tab, "Drift (vol %)")
            assert (gap, other_gap) == ("", "")
            assert drifts == sorted(drifts, key=float, reverse=order)
        for assessment in reversed(assessments):
            tab.locator(f'tr[data-site="{assessment.site.name}"]').first.click()
            shown(tab, assessment.site.name)
            assert assessment.verdict.row()["reason"] in tab.locator("#panel .note").first.text_content()
        tab.get_by_role("button", name="Previous").click()
        shown(tab, "empty")
        tab.select_option("select", "changed")
        shown(tab, "changed")
        curve = assessments[2].curve
        assert curve.shift.sentence(curve.bias) in tab.locator("#panel").text_content()

        drawn = tab.evaluate("document.querySelector('#panel .plot').data.find(t => t.name === 'Observed')")
        scored = np.where(assessments[2].scored, 100 * assessments[2].site.theta, np.nan)
        np.testing.assert_allclose(np.array(drawn["y"], float), scored, rtol=1e-3)
        assert drawn["x0"] == "2014-01-01"
        with tab.expect_download() as download:
            tab.locator("#panel .save").first.click()
        assert download.value.suggested_filename == "changed-Water-content-bias-and-drought.svg"
        assert "Water content (vol %)" in ElementTree.parse(download.value.path()).getroot().itertext()


def test_each_event_has_the_networks_answer_and_its_own_site_panels(opened, assessments):
    questions = [Question(event=parse_span(year, "event")) for year in (2017, 2018)]
    with opened(resilience_page(assessments[:3] * 2, questions=questions, control=["stable"])) as tab:
        assert {"The network's answer (2017)", "Sensors (2018)"} <= set(tab.locator("h2").all_text_contents())
        assert "Treatment against control" in tab.locator("h3").all_text_contents()
        assert "Other years as the event" in tab.locator(".legendtext").all_text_contents()
        tab.locator('tr[data-site="changed (2018)"]').first.click()
        shown(tab, "changed (2018)")
        assert "Dry-down time (days)" in tab.locator("#panel").text_content()


def test_unscored_days_are_drawn_apart(assessments):
    scored = assessments[0].scored & (assessments[0].site.dates >= np.datetime64("2015"))
    drawn = {
        t["name"]: t["y"]
        for t in resilience_figures.site_figure(replace(assessments[0], scored=scored))["data"]
    }
    assert np.isnan(drawn["Observed"][:365]).all() and np.isfinite(drawn["Not scored"][:365]).any()
    assert np.isnan(drawn["Not scored"][scored]).all()


def test_odd_names_stay_text_on_a_narrow_screen(opened, assessments):
    with opened(resilience_page([renamed(assessments[0], name) for name in ODD_NAMES]), width=380) as tab:
        assert sensors(tab, "Site") == ODD_NAMES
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
        tab.locator("#Sensors + .table").get_by_role("searchbox").fill("SITE 499")
        assert sensors(tab, "Site") == ["site 499"]
        tab.locator("tr[tabindex]:visible").first.press("Enter")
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


def test_figures_are_valid_plotly_with_a_title_on_every_axis(assessments):
    import plotly.graph_objects as go

    drawings = [resilience_figures.site_figure(a) for a in assessments]
    drawings += [resilience_figures.network_figure(assessments), resilience_figures.skill_figure(assessments)]
    drawings += [*resilience_figures.departure_figures(assessments).values()]
    (outcome,) = SuctionModel.bundled().predict(to_records([assessments[0].site])).outcomes
    for drawing in [*drawings, trafficability.site_figure(outcome)]:
        axes = [axis for axis in go.Figure(drawing).select_yaxes() if axis.visible is not False]
        assert axes and all("(" in axis.title.text for axis in axes)
