"""The morning page as a foreman meets it: in Chromium at a phone's size, offline."""

import re
from dataclasses import replace

import numpy as np
import pytest
from browsing import chromium, visit

import soilresponse as sr
from soilresponse.records import DAY, Site, to_records
from soilresponse.report import morning, station_map
from soilresponse.report.words import catalogue
from soilresponse.trafficability.rules import Obstacle, SuctionSource
from soilresponse.trafficability.stations import Answer, StationDay, Step

TODAY = np.datetime64("2024-05-01")
DATES = np.arange(TODAY - 60 * DAY, TODAY + 8 * DAY)
MACHINE = sr.Machine(24, 0.39)  # needs 11.7 kPa
PHONE = {"width": 390, "height": 664}
ODD_NAMES = ["</script><script>window.ran=1</script>", "<img src=x> & {day} $&", "<!--credit-->", "W" * 80]
LINES = """() => [...document.querySelectorAll('summary, #fixed div')].map((line) =>
    ['b', 'em', 'small', 'span'].map((part) => line.querySelector(part).textContent))"""
DAYS_FOR = """([tonnes, kgPerCm2, ordinary]) => {
    [weight.value, pressure.value, tyres.checked] = [tonnes, kgPerCm2, ordinary];
    weight.dispatchEvent(new Event('input', { bubbles: true }));
    return [...document.querySelectorAll('.days .line')].map((line) =>
        ['em', 'small'].map((part) => line.querySelector(part).textContent));
}"""


def tensiometer(name, kpa, until=TODAY, storm=None, **properties):
    """It reads as a tensiometer's wet soil at first, and then `kpa` up to a day."""
    readings = kpa + np.linspace(-0.6, 0, 61).round(2)
    suction = np.where(until < DATES, np.nan, [*np.linspace(1, 3, 20), *readings[20:], *[np.nan] * 7])
    daily = {"precip_mm": np.where(storm == DATES, 25.0, 0.0), "pet_mm": np.full(len(DATES), 2.0)}
    return Site.of(name, DATES, suction_kpa=suction, **daily, **{"depth_cm": 35, "clay_pct": 20} | properties)


def predict(sites, machine=MACHINE, today=TODAY, **options):
    model = sr.SuctionModel.bundled()
    return model.predict(to_records(sites), machine=machine, today=today, check=False, **options)


@pytest.fixture(scope="module")
def network():
    return [
        tensiometer("dry", 45.37, lat=47.2, lon=7.5),
        tensiometer("wet", 7.7, lat=47.4, lon=7.5),
        tensiometer("just short", 11.69, lat=47.2, lon=7.9),
        tensiometer("clay", 18, clay_pct=np.nan),
        tensiometer("storm", 50, storm=TODAY),
        tensiometer("storm ahead", 30, storm=TODAY + 3 * DAY),
        tensiometer("yesterday", 16, until=TODAY - DAY),
        tensiometer("shallow", 60, depth_cm=15),
        tensiometer("silent", 60, until=TODAY - 20 * DAY),
    ]


@pytest.fixture(scope="module")
def result(network):
    return predict(network)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser, tmp_path):
    def on_phone(html, now=f"{TODAY}T06:00", **options):
        (path := tmp_path / "report.html").write_text(html, encoding="utf-8")
        return visit(browser, path, now=now, viewport=PHONE, **options)

    return on_phone


def lines(tab):
    """Each station's answer, reason and days ahead."""
    return {name: rest for name, *rest in tab.evaluate(LINES)}


def shows_yes(tab):
    return tab.locator(".yes:visible").count() > 0 or "✓" in tab.inner_text("body")


def page_of(outlooks, machine=MACHINE, **more):
    return morning.page(outlooks, today=TODAY, machine=machine, rules=sr.Rules(), **more)


@pytest.mark.parametrize(
    ("locale", "wet", "unknown"),
    [
        ("it-CH", ["no", "7.7 kPa, needs 11.7"], "unknown"),
        ("de-CH", ["nein", "7,7 kPa, nötig 11,7"], "unklar"),
        ("fr-CH", ["non", "7,7 kPa, il faut 11,7"], "incertain"),
    ],
)
def test_nine_stations_fit_the_first_screen_in_the_browsers_language(opened, result, locale, wet, unknown):
    with opened(result.html(), locale=locale) as tab:
        shown = lines(tab)
        assert len(shown) == 9 and shown["wet"][:2] == wet and shown["silent"][0] == unknown
        last = tab.locator("summary").last.bounding_box()
        assert last["y"] + last["height"] <= PHONE["height"]
        assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert "silent" in tab.inner_text("#missing") and not tab.is_visible("#dated")
        assert not re.search("undefined|NaN|[{}]", tab.inner_text("body"))
        tab.select_option("#language", "en")
        assert lines(tab)["dry"][:2] == ["yes", "45.3 kPa, needs 11.7"]


@pytest.mark.parametrize("rules", [sr.Rules(), sr.Rules(machine_factor=1.4, dry_kpa=25, clay_margin_kpa=7)])
def test_the_page_and_python_agree_for_many_machines(opened, network, rules):
    result, rng = predict(network, rules=rules), np.random.default_rng(0)
    ends = {step.up_to_kpa for one in result.outlooks for day in one.days[:2] for step in day.steps}
    weights = [kpa / rules.machine_factor for kpa in ends if 10 < kpa < 500]
    machines = [sr.Machine(np.nextafter(w, side), 1) for w in weights for side in (0, w, np.inf)]
    machines += [sr.Machine(rng.uniform(1, 60), rng.uniform(0.1, 1.5), n % 3 == 0) for n in range(40)]
    seen = set()
    with opened(result.html()) as tab:
        for summary in tab.locator("summary").all():
            summary.click()
        for number, machine in enumerate(machines):
            again = (
                predict(network, machine, rules=rules)
                if number % 20 == 0
                else replace(result, machine=machine)
            )
            entry = [str(machine.weight_t), str(machine.pressure_kg_cm2), bool(machine.ordinary_tyres)]
            for (answer, why), row in zip(
                tab.evaluate(DAYS_FOR, entry), again.stations.itertuples(), strict=True
            ):
                assert answer == row.may_drive
                seen.add(answer)
                if figures := re.search(r"([\d.]+) kPa, needs ([\d.]+)", why):
                    suction, needed = map(float, figures.groups())
                    assert (suction >= needed) == (answer == "yes")
                    assert (suction, needed) == pytest.approx((row.suction_kpa, row.needed_kpa), abs=0.101)
                else:
                    assert why == row.obstacle
    assert seen == set(Answer)


def test_without_scripts_it_gives_the_same_lines_for_the_runs_machine(opened, result):
    with opened(result.html()) as tab:
        scripted = lines(tab)
    with opened(result.html(), now=None, ready="#fixed", java_script_enabled=False) as tab:
        assert lines(tab) == scripted
        assert scripted["just short"][:2] == ["no", "11.6 kPa, needs 11.7"]
        text = tab.inner_text("body")
        assert text.startswith("This page holds for 2024-05-01 only.") and "24 t at 0.39 kg/cm²" in text
        assert not re.search("field capacity|wilting", text, re.IGNORECASE)


@pytest.mark.parametrize("scripts", [True, False])
def test_rounded_figures_never_contradict_the_answer(opened, result, scripts):
    def station(name, kpa):
        steps = (Step(kpa, Answer.YES, Obstacle.NONE, kpa), Step(np.inf, Answer.NO, Obstacle.TOO_WET, kpa))
        return replace(
            result.outlooks[0], station=name, days=(StationDay(TODAY, SuctionSource.MEASURED, 0, steps),)
        )

    html = page_of([station("enough", 12.53), station("short", 12.5249999999)], sr.Machine(10.02, 1))
    with opened(
        html, **({} if scripts else {"now": None, "ready": "#fixed", "java_script_enabled": False})
    ) as tab:
        assert lines(tab) == {
            "enough": ["yes", "12.6 kPa, needs 12.6", ""],
            "short": ["no", "12.5 kPa, needs 12.6", ""],
        }


def test_a_machine_that_python_refuses_never_gets_a_yes(opened, result):
    with opened(result.html()) as tab:
        tab.locator("summary").first.click()
        for field, good in (("weight", "24"), ("pressure", " 0,39 ")):
            too_much = morning.MOST[field] + 0.01
            with pytest.raises(sr.InputError):
                sr.Machine(*(too_much if name == field else 1 for name in morning.MOST))
            for bad in ("", " ", ".", "0", "-3", "2 4", "1e-3", "0x1", "1,2,3", "2 t", "NaN", str(too_much)):
                tab.fill(f"#{field}", bad)
                assert not shows_yes(tab) and tab.inner_text("#hint").startswith("Enter a weight")
            tab.fill(f"#{field}", good)
            assert lines(tab)["dry"][:2] == ["yes", "45.3 kPa, needs 11.7"]


def test_without_a_machine_it_says_so_and_offers_common_ones_as_typical(opened, network):
    with opened(predict(network, None).html()) as tab:
        assert lines(tab)["just short"][:2] == ["yes", "11.6 kPa, needs 10.0"]
        assert "heavier machine" in tab.inner_text("#hint") and not tab.is_visible("#weight")
        tab.select_option("#choice", "own")
        assert not shows_yes(tab)
        tab.select_option("#choice", label="Tractor, 7 t")
        assert tab.is_checked("#tyres") and tab.inner_text("#hint").startswith("Typical values")
        assert lines(tab)["just short"][:2] == ["no", "11.6 kPa, needs 20.0"]
        tab.fill("#weight", "20")
        assert tab.input_value("#choice") == "own" and lines(tab)["dry"][1].endswith("needs 40.0")


def test_the_map_has_north_up_and_opens_a_stations_days(opened, result):
    with opened(result.html()) as tab:
        marks = {g.locator("title").text_content(): g.locator("circle") for g in tab.locator("svg g").all()}
        dry, wet, east = (marks[name].bounding_box() for name in ("dry: yes", "wet: no", "just short: no"))
        assert len(marks) == 3
        assert (east["x"] - dry["x"]) / (dry["y"] - wet["y"]) == pytest.approx(1.36, abs=0.02)  # 30 by 22 km
        tab.locator("svg g.yes circle + text").click()
        tab.wait_for_selector(".days .line")
        days = tab.locator(".days .line").all_text_contents()
        assert len(days) == 8 and "Wed 1 May · rain 0.0 mm · measured" in days[0].replace(",", "", 1)
        assert tab.get_attribute(".days a", "href") == "charts.html#site=dry"
    alone = [one for one in result.outlooks if one.station in ("dry", "clay")]
    assert station_map.layout(alone) is None


def test_the_map_shows_the_border_between_two_stations(opened, result):
    geneva, lyon = (
        replace(one, lat=lat, lon=lon)
        for one, lat, lon in zip(result.outlooks, (46.2, 45.76), (6.14, 4.84), strict=False)
    )
    with opened(page_of([geneva, lyon])) as tab:
        french, swiss = sorted(circle.bounding_box()["x"] for circle in tab.locator("svg circle").all())
        assert (french + swiss) / 2 < tab.locator("svg .border").bounding_box()["x"] < swiss
        assert "Natural Earth" in tab.inner_text("figcaption")


@pytest.mark.parametrize("left_open", [False, True])
def test_on_a_later_day_it_says_so_first_and_shows_no_yes(opened, result, left_open):
    with opened(result.html(), now="2024-05-01T23:58" if left_open else "2024-05-02T00:01") as tab:
        assert shows_yes(tab) == left_open
        tab.clock.fast_forward(180_000)
        assert tab.inner_text("body").startswith("This page is out of date. It was made for 1 May 2024.")
        assert not shows_yes(tab) and not tab.is_visible("#look-back")
        tab.select_option("#language", "de")
        assert tab.inner_text("body").startswith("Diese Seite ist veraltet.") and not shows_yes(tab)


def test_a_page_from_long_ago_opens_on_request_and_keeps_its_warning_in_sight(opened, result):
    with opened(result.html(), now="2025-01-01T12:00") as tab:
        assert not shows_yes(tab)
        tab.click("#look-back")
        tab.locator("footer").scroll_into_view_if_needed()
        assert shows_yes(tab) and tab.locator("#dated").bounding_box()["y"] == 0


def test_a_page_for_a_day_to_come_says_so(opened, result):
    with opened(result.html(), now="2024-04-30T20:00") as tab:
        assert tab.inner_text("body").startswith("This page is for 1 May 2024, not for today.")


def test_old_records_clear_nothing_and_the_charts_say_what_to_do(opened, network):
    pages = predict(network[:1], today=TODAY + 30 * DAY).pages()
    assert "Add newer data" in pages["charts.html"]
    with opened(pages["report.html"], now="2024-05-31T06:00") as tab:
        assert "No station has data for this day." in tab.inner_text("body") and not shows_yes(tab)


def test_odd_names_stay_text(opened, result):
    placed = [replace(result.outlooks[0], station=name, lat=47 + n) for n, name in enumerate(ODD_NAMES)]
    with opened(page_of(placed, left_out=ODD_NAMES)) as tab:
        assert list(lines(tab)) == ODD_NAMES and ", ".join(ODD_NAMES) in tab.text_content("#missing")
        assert tab.evaluate("window.ran") is None
        assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_300_stations_with_a_week_ahead_need_under_200_kb(opened, result):
    rng = np.random.default_rng(0)

    def day(date):
        low, high = np.sort(rng.uniform(1, 70, 2))
        steps = (
            Step(low, Answer.YES, Obstacle.NONE, low),
            Step(high, Answer.UNKNOWN, Obstacle.MAY_BE_WET, low),
            Step(80, Answer.NO, Obstacle.TOO_WET, high),
            Step(np.inf, Answer.NO, Obstacle.BEYOND_RANGE, high),
        )
        return StationDay(date, SuctionSource.FORECAST, rng.exponential(2), steps)

    many = [
        replace(
            result.outlooks[0], station=f"station {n}", lat=lat, lon=lon, days=tuple(map(day, DATES[-8:]))
        )
        for n, (lat, lon) in enumerate(rng.uniform((46, 6), (48, 10), (300, 2)))
    ]
    html = page_of(many)
    assert len(html.encode()) < 200_000
    with opened(html) as tab:
        assert len(lines(tab)) == tab.locator("svg g").count() == 300


def test_every_language_has_every_word_with_the_same_blanks():
    def blanks(words):
        if isinstance(words, str):
            return set(re.findall(r"\{\w+\}", words))
        return {key: blanks(value) for key, value in words.items()}

    english, *others = catalogue().values()
    english["obstacles"] = {one.name: one.value for one in Obstacle if one is not Obstacle.NONE}
    english["sources"] = {one.name: one.value for one in SuctionSource}
    assert [blanks(other) for other in others] == [blanks(english)] * 2
    assert {key for key, _ in morning.COMMON_MACHINES} == english["machines"].keys()


def test_the_charts_have_evidence_and_thresholds_but_no_verdict(opened, network, tmp_path):
    predict(network, thresholds=[30]).save(tmp_path / "www")
    with opened((tmp_path / "www/charts.html").read_text(encoding="utf-8")) as tab:
        text = tab.inner_text("body")
        assert all(words in text for words in ("45.3", "First drier day", "Needed: 11.7 kPa", "`retired`"))
        assert not re.search(r"\byes\b|cleared|May drive", text) and "Cleared" not in text
        assert tab.locator("a[href='./report.html']").is_visible()


def test_every_saved_page_credits_the_weather_service(opened, network, result, tmp_path):
    credit = {"text": "Weather <data> by Example", "url": "https://example.org/?a&b"}
    for name, plain in (("driving", result), ("check", sr.check(to_records(network[:1])))):
        run = replace(plain.run, options={**plain.run.options, "reading": {"weather_credit": credit}})
        replace(plain, run=run).save(tmp_path / name)
    pages = list(tmp_path.glob("*/*.html"))
    assert len(pages) == 3
    for page in pages:
        assert page.read_text(encoding="utf-8").count("Weather &lt;data&gt; by Example</a>") == 1
    with opened((tmp_path / "driving/report.html").read_text(encoding="utf-8")) as tab:
        assert tab.get_by_role("link", name=credit["text"]).get_attribute("href") == credit["url"]
