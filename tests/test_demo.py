import json
import re

import numpy as np
import pandas as pd
import pytest
from browsing import chromium, visit

import soilresponse as sr
from soilresponse.demo.network import NEW_SENSORS, lysimeters
from soilresponse.demo.tour import run_demo
from soilresponse.records import to_sites


@pytest.fixture(scope="module")
def demo():
    return run_demo()


def test_a_second_demo_replaces_the_first_unless_its_input_was_edited(demo, tmp_path):
    demo.save(tmp_path)
    demo.save(tmp_path, report=False)
    assert not list(tmp_path.rglob("*.html"))
    with pytest.raises(sr.InputError, match="No records"):  # simulated sites never join a user's own
        sr.read(tmp_path)
    (tmp_path / "input/network.toml").write_text("mine", encoding="utf-8")
    with pytest.raises(sr.InputError, match=r"network\.toml.*changed since"):
        demo.save(tmp_path)
    assert (tmp_path / "input/network.toml").read_text(encoding="utf-8") == "mine"


def test_the_demo_opens_with_a_figure_and_its_pages_draw_and_link_back(demo, tmp_path):
    demo.save(tmp_path)
    home, others = tmp_path / "report.html", sorted(tmp_path.glob("*/*.html"))
    phone = {"viewport": {"width": 380, "height": 800}, "has_touch": True}
    with chromium() as browser, visit(browser, home, linked=others, **phone) as tab:
        assert tab.locator(".plot").first.bounding_box()["y"] < 600
        assert "Truth" in tab.locator(".legendtext").all_text_contents()
        assert len(others) == 5
        assert all("Back to the demo" in page.read_text(encoding="utf-8") for page in others)
        for page in (tmp_path / name / "report.html" for name in ("resilience-stl-nn", "suction-methods")):
            tab.goto(page.as_uri())
            tab.wait_for_selector("body[data-ready]")
            assert tab.locator(".plot:has(.trace)").count() == tab.locator(".plot").count()
            assert tab.get_by_role("link", name="Back to the demo").evaluate("a => a.href") == home.as_uri()


def test_the_command_shows_the_truth_and_leaves_files_to_copy(demo, command, tmp_path, monkeypatch):
    monkeypatch.setattr("soilresponse.demo.tour.run_demo", lambda seed, progress: demo)  # run it only once
    out = tmp_path / "Bödeli demo"
    ran = command("demo", "--out", out)
    assert ran.status == 0
    assert all(word in ran.out for word in ("simulated", "stl-nn", "aunn-dnn", *NEW_SENSORS))

    verdicts, truth = pd.read_csv(out / "verdicts.csv"), lysimeters()
    assert verdicts["truth"].tolist() == [one.state for one in truth]
    right = verdicts[["default", "stl_nn"]].eq(verdicts["truth"], axis=0).sum()
    assert f"default: {right['default']} right" in ran.out
    assert right["default"] >= max(right["stl_nn"], 8)
    assert pd.read_csv(out / "suction_scores.csv", index_col="method").loc["default", "nse"] > 0.8
    assert {"measured", "modelled", "forecast"} <= set(
        pd.read_csv(out / "trafficability/suction.csv")["source"]
    )

    links = re.findall(r'<li><a href="\./(.+?)"', (out / "report.html").read_text(encoding="utf-8"))
    assert len(links) == 5 and set(links) <= set(json.loads((out / "run.json").read_bytes())["outputs"])
    assert 'href="charts.html"' in (out / "trafficability/report.html").read_text(encoding="utf-8")
    assert (out / "trafficability/charts.html").exists()
    for page in out.rglob("*.html"):
        assert "These lysimeters are simulated" in page.read_text(encoding="utf-8")

    saved = {site.name: site for site in to_sites(sr.read(out / "input/network.toml"))}
    for one in truth:
        site = saved[one.site.name]
        assert (site.groups, site.clay_pct, site.depth_cm) == (one.site.groups, one.site.clay_pct, 35)
        for variable in ("theta", "suction_kpa", "precip_mm", "pet_mm"):
            np.testing.assert_allclose(getattr(site, variable), getattr(one.site, variable))
    again = sr.assess_resilience(out / "input", event=2018).summary.set_index("site")
    assert again.loc[verdicts["site"], "state"].tolist() == verdicts["default"].tolist()
