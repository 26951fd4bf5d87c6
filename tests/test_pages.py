"""The pages as their readers meet them: in Chromium, offline."""

import base64
import re
import zlib
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from browsing import chromium, visit

import soilresponse as sr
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
from soilresponse.resilience.verdict import Question, StationAssessment

DESKTOP, PHONE = 1280, 380
NORTH = "CA_Stovepipe_Wells_1_SW_upper_plot"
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
    def at_width(html, width=DESKTOP):
        """A narrow screen is a touch screen."""
        (path := tmp_path / "report.html").write_text(html, encoding="utf-8")
        return visit(browser, path, viewport={"width": width, "height": 800}, has_touch=width < 500)

    return at_width


def shown(tab, name):
    tab.wait_for_function("name => document.getElementById('panel').dataset.site === name", arg=name)


def address(tab):
    return tab.evaluate("new URLSearchParams(location.hash.slice(1)).get('site')")


def press(tab, where):
    """A finger's tap on a touch screen, and else a click."""
    where.scroll_into_view_if_needed()
    box = where.bounding_box()
    touch = tab.evaluate("matchMedia('(pointer: coarse)').matches")
    (tab.touchscreen.tap if touch else tab.mouse.click)(
        box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    )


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


@pytest.fixture(scope="module")
def network(assessments):
    """A station of three depths, given out of order, and two of one. The names are as long as real ones."""
    places = [(NORTH, 50, 47.5, 8.0), (NORTH, 5, 47.5, 8.0), (NORTH, 20, 47.5, 8.0)]
    places += [("South", 5, 45.9, 9.0), ("Nowhere", 5, np.nan, np.nan)]
    sensors = [
        replace(a, site=replace(a.site, name=f"{at} {cm}", station=at, depth_cm=cm, lat=lat, lon=lon))
        for a, (at, cm, lat, lon) in zip((assessments[n] for n in (2, 0, 2, 0, 1)), places, strict=True)
    ]
    stations = [
        StationAssessment(own[0].site.station, own) for own in (sensors[:3], sensors[3:4], sensors[4:])
    ]
    question = Question(event=parse_span(2018, "event"))
    return Resilience(Run("resilience"), sensors, questions=[question], station_assessments=stations)


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_page_goes_from_the_networks_answer_by_the_map_to_a_stations_depths(opened, network, width):
    with opened(network.html(), width) as tab:
        assert tab.locator("h2").all_text_contents()[:4] == [
            "The network's answer",
            "Map",
            "Stations",
            "Sensors",
        ]
        assert network.findings[0] in tab.locator("main .note").first.text_content()
        assert tab.locator(".plot").first.bounding_box()["y"] < 700
        assert "Not shown, for lack of lat and lon: 1 of 3" in tab.locator("#Map + figure").text_content()
        assert "\n\n".join(tab.locator("blockquote").all_text_contents()) == network.methods
        assert tab.locator("footer .mouse").is_visible() == (width == DESKTOP)
        assert tab.evaluate("document.querySelector('.plot')._fullLayout.dragmode") == (
            width == DESKTOP and "zoom"
        )

        tab.select_option("select", "South 5")
        shown(tab, "South 5")
        press(tab, tab.locator("#Map + figure .scatterlayer .point").last)  # alarms are drawn last
        shown(tab, f"{NORTH}, all sensors")
        rows = [row.split("\t") for row in tab.locator("#panel tbody tr").all_inner_texts()]
        deepest = network.assessments[0].verdict
        assert [row[1] for row in rows] == ["5", "20", "50"]
        assert {"changed", "event", f"{deepest.drift_low:+.1f} to {deepest.drift_high:+.1f}"} <= set(rows[2])
        assert {"5 cm", "20 cm", "50 cm", "Event"} <= set(
            tab.locator("#panel .legendtext").all_text_contents()
        )
        press(tab, tab.locator("#panel td").first)
        shown(tab, f"{NORTH} 5")
        assert tab.locator("#panel h3").first.text_content().startswith(f"{NORTH} 5: ")
        tab.get_by_role("link", name=f"All sensors of {NORTH}").click()
        shown(tab, f"{NORTH}, all sensors")
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert width == PHONE or tab.evaluate("all('.scroll').every(t => t.scrollWidth <= t.clientWidth)")


def test_the_methods_paragraph_has_the_runs_own_settings(network):
    usual = network.methods
    assert "5 sensors at 3 stations" in usual and "2018-01-01 to 2018-12-31" in usual and "Hoeting" in usual
    asked = replace(
        network.questions[0], baseline=parse_span("2015:2016", ""), settling_days=90, year_start=10
    )
    run = Run("resilience", {"min_change": 1.5, "check": False})
    own = replace(network, run=run, questions=[asked], control=["South 5"]).methods
    for words in ("2015-01-01 to 2016-12-31", "90 days", "October", "1.5 vol %", "switched off", "1 control"):
        assert words in own and words not in usual
    published = replace(network, method="stl-nn", reference="South 5").methods
    assert "reference site South 5" in published and "2025-5141" in published and "Hoeting" not in published


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_address_next_and_the_focus_follow_the_choice(opened, width):
    names = [f"{'oak' if n % 8 == 7 else 'pine'} {n}" for n in range(24)]
    sites = pages.Sites(names, lambda n: [f"About {names[n]}."])
    blocks = [pages.Heading("List"), pages.Table(pd.DataFrame({"site": names})), pages.Heading("One"), sites]

    def agree(name):
        shown(tab, name)
        assert address(tab) == name == tab.locator("select").input_value()
        assert tab.locator("tr[aria-current]").all_inner_texts() == [name]

    with opened(pages.render("", "", blocks), width) as tab:
        tab.get_by_role("searchbox").fill("OAK")
        tab.locator("tr[tabindex]:visible").first.press("Enter")
        agree("oak 7")
        tab.keyboard.press("Tab")
        assert tab.evaluate("document.activeElement === chooser")
        for name in ("oak 15", "oak 23", "oak 7"):
            tab.get_by_role("button", name="Next").press("Enter")
            agree(name)
        assert tab.evaluate("document.activeElement.textContent") == "Next"
        assert tab.locator("output").text_content() == "1 of 3 that match “OAK”"
        tab.get_by_role("link", name="List").click()
        agree("oak 7")
        for name in ("oak 23", "oak 15", "oak 7"):
            tab.go_back()
            agree(name)
        tab.go_back()
        shown(tab, "pine 0")
        assert address(tab) is None
        tab.evaluate("location.hash = 'site=pine 3'")
        agree("pine 3")
        tab.evaluate("location.hash = 'site=elm'")
        agree("pine 0")
        assert "no site named elm" in tab.get_by_role("alert").inner_text()
        tab.get_by_role("searchbox").fill("elm")
        assert tab.get_by_role("button", name="Next").is_disabled()


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_a_flag_zooms_the_figure_and_missing_rain_is_no_dry_day(opened, assessments, width):
    site = assessments[0].site.cut(slice(400))
    theta, rain = site.theta.copy(), site.precip_mm.copy()
    theta[:100] += np.linspace(0.4, 0, 100)
    theta[200], rain[190:195] = -5, np.nan
    day = str(site.dates[200])
    ranges = "(({xaxis, yaxis}) => [xaxis.range, yaxis.range])(document.querySelector('.plot')._fullLayout)"
    faulty = replace(site, theta=theta, precip_mm=rain, suction_kpa=theta * np.nan)
    with opened(sr.check(to_records([faulty])).html(), width) as tab:
        whole = tab.evaluate(ranges)
        assert not tab.locator("#panel tr[aria-current]").count()
        for flag in (f'tr[data-days="{day}/{day}"] td', ".point[style*='fill: rgb(0, 158, 115)']"):
            press(tab, tab.locator(flag).first)
            tab.get_by_role("button", name="Whole record").wait_for()
            (start, end), (_, top) = tab.evaluate(ranges)
            assert [start, end] == [str(site.dates[180]), str(site.dates[220])]
            assert np.nanmax(theta[180:221]) < top < 0.6 < whole[1][1]
            tab.get_by_role("button", name="Whole record").click()
            assert tab.evaluate(ranges) == whole
        traces = tab.evaluate("document.querySelector('.plot').data")
        (hovered,) = (t["y"] for t in traces if t["name"] == "Rain" and t.get("hoverinfo") != "skip")
        (shaded,) = (t["y"] for t in traces if t["name"] == "Rain not recorded")
        assert [y is None for y in hovered] == np.isnan(rain).tolist() == [y > 0 for y in shaded]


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
        listed = sensors(tab, "Site")  # as sorted
        shown(tab, listed[listed.index("stable") - 1])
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
        texts = set(ElementTree.parse(download.value.path()).getroot().itertext())
        assert {"changed: Water content, bias and drought", "Water content (vol %)", "Event"} <= texts


def test_each_event_has_the_networks_answer_and_its_own_site_panels(opened, assessments):
    questions = [Question(event=parse_span(year, "event")) for year in (2017, 2018)]
    with opened(resilience_page(assessments[:3] * 2, questions=questions, control=["stable"])) as tab:
        assert {"The network's answer (2017)", "Sensors (2018)"} <= set(tab.locator("h2").all_text_contents())
        assert "Treatment against control (2018)" in tab.locator("h3").all_text_contents()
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
    with opened(resilience_page([renamed(assessments[0], name) for name in ODD_NAMES]), PHONE) as tab:
        assert sensors(tab, "Site") == ODD_NAMES
        assert set(ODD_NAMES) <= set(tab.locator(".xtick text").all_text_contents())
        tab.locator("tr[tabindex]").nth(2).click()
        shown(tab, ODD_NAMES[2])
        tab.reload()
        shown(tab, ODD_NAMES[2])
        assert tab.evaluate("window.ran") is None
        assert tab.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_tenth_of_500_sites_fit_in_a_tenth_of_the_room_with_every_day(assessments, monkeypatch):
    monkeypatch.setattr(pages, "PANEL_BYTES", pages.PANEL_BYTES // 10)
    site = replace(assessments[2].site, suction_kpa=assessments[2].site.tsoil_c)
    sensors = [replace(assessments[2], site=replace(site, name=f"site {n}")) for n in range(50)]
    html, fixed = resilience_page(sensors), len(resilience_page(sensors[:1]))
    assert fixed + 10 * (len(html) - fixed) < 30e6
    last = zlib.decompress(base64.b64decode(re.findall(r'class="packed-panel">(.*?)<', html)[-1]))
    assert b"site 49: Water content" in last and b"one point in" not in last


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


def test_marks_lie_over_the_readings_and_all_that_is_drawn_is_in_the_legend(opened, assessments):
    site = assessments[0].site
    site = replace(site, replaced=tuple(site.dates[[900, -3]]), managed=(site.dates[2],))
    with opened(resilience_page([replace(assessments[0], site=site)]), PHONE) as tab:
        plot = tab.locator("#panel .plot").first
        assert plot.locator(".layer-above .shapelayer path").count() >= 4
        legend = plot.locator(".legendtext").all_text_contents()
        assert {"Event", "Management", "Observed", "Baseline", "30-day deficit"} <= set(legend)
        assert legend.count("New sensor") == 1


def test_figures_are_valid_plotly_with_a_title_on_every_axis(assessments):
    import plotly.graph_objects as go

    drawings = [resilience_figures.site_figure(a) for a in assessments]
    drawings += [resilience_figures.network_figure(assessments), resilience_figures.skill_figure(assessments)]
    drawings += [*resilience_figures.departure_figures(assessments).values()]
    (outcome,) = SuctionModel.bundled().predict(to_records([assessments[0].site])).outcomes
    for drawing in [*drawings, trafficability.site_figure(outcome)]:
        axes = [axis for axis in go.Figure(drawing).select_yaxes() if axis.visible is not False]
        assert axes and all("(" in axis.title.text for axis in axes)
    assert go.Figure(drawings[0]).layout.title.text == "stable"
    for drawing in (
        resilience_figures.profile_figure(assessments),
        resilience_figures.station_figure(assessments),
    ):
        assert go.Figure(drawing).data
