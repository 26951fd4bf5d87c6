"""`--figures`: the report's figures as files."""

import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num

import soilresponse as sr
from soilresponse.report import figures as fig
from soilresponse.report.printing import on_paper, printed

DAYS = np.arange("2021-03-01", "2021-03-31", dtype="datetime64[D]")


def records(*names):
    theta = np.linspace(0.3, 0.2, len(DAYS))
    return pd.concat(pd.DataFrame({"site": name, "date": DAYS, "theta": theta}) for name in names)


def texts(svg):
    return set(ElementTree.fromstring(svg).itertext())


def test_each_site_gets_a_file_of_its_own_whatever_its_name(tmp_path):
    names = ["../a", "A?", "<b>$x^$ & Süd", "ü" * 300]
    result = sr.check(records(*names))
    result.save(out := tmp_path / "out", report=False, figures="svg")
    files = sorted(out.glob("figures/*"))
    assert [path.name for path in tmp_path.iterdir()] == ["out"] and not (out / "report.html").exists()
    assert len({path.name.casefold() for path in files}) == len(names)
    assert {f"figures/{path.name}" for path in files} < set(
        json.loads((out / "run.json").read_bytes())["outputs"]
    )
    said = set().union(*(texts(path.read_bytes()) for path in files))
    assert {"Water content", *(f"{name}: Readings and flags" for name in names[:3])} <= said
    assert pickle.loads(pickle.dumps(html := result.html())) == html


def test_the_command_replaces_its_own_figures_only(command, tmp_path):
    records("plot").to_csv(tmp_path / "in.csv", index=False)
    run, figures = ("check", tmp_path / "in.csv", "--out", tmp_path / "out"), tmp_path / "out/figures"
    assert command(*run, "--figures", "png").status == 0
    (figures / "mine.png").write_text("mine")
    assert command(*run, "--figures", "pdf").status == 0
    assert sorted(path.name for path in figures.iterdir()) == ["mine.png", "plot-Readings-and-flags.pdf"]
    (figures / "plot-Readings-and-flags.pdf").write_text("edited")
    assert command(*run).status == 2 and (figures / "plot-Readings-and-flags.pdf").read_text() == "edited"
    with pytest.raises(sr.InputError, match="pdf, svg or png"):
        sr.check(records("plot")).save(tmp_path / "other", figures="jpg")
    assert not (tmp_path / "other").exists()


def test_paper_shows_the_same_values_gaps_marks_and_legend():
    rain, suction = np.where(np.arange(30) == 4, np.nan, 2.0), np.geomspace(1, 100, 30)
    above = [*fig.band(DAYS, suction / 2, suction * 2, "Band"), fig.line(DAYS, suction, "Suction")]
    panels = [fig.figure(above, y="kPa", log_y=True), fig.figure(fig.rain(DAYS, rain), y="mm")]
    marks = [fig.vspan(DAYS[1], DAYS[2], "Event", fig.RED), *(fig.vline(day, "Break") for day in DAYS[8:10])]
    sheet = on_paper(drawing := fig.stacked(panels, marks), "Plot")
    top, bottom = sheet.axes
    assert (top.get_yscale(), top.get_ylabel(), bottom.get_xlabel()) == ("log", "kPa", "Date")
    np.testing.assert_array_equal(top.lines[0].get_xydata().T, [date2num(DAYS), suction])
    np.testing.assert_array_equal(bottom.lines[0].get_ydata(), rain)
    assert [line.get_xdata()[0] for line in bottom.lines[1:]] == date2num(DAYS[8:10]).tolist()
    legend = [text.get_text() for text in sheet.legends[0].texts]
    assert legend == ["Band", "Suction", "Rain not recorded", "Rain", "Event", "Break"]
    for file_format in ("pdf", "svg"):
        assert printed(drawing, "Plot", file_format) == printed(drawing, "Plot", file_format)


def test_names_boxes_and_intervals_keep_their_places():
    whiskers = fig.whiskers([2, 5], [1, 4], [4, 6], fig.faded(fig.RED, 0.5))
    traces = [
        fig.bars(["7", "7"], [1, 3], "Runs", type="box"),
        fig.points(["7", "a&b"], [2, 5], error_y=whiskers),
    ]
    order = {"categoryarray": [fig.plain("a&b"), "7"]}
    (panel,) = on_paper(fig.figure(traces, x="Site", y="NSE", xaxis=order), "").axes
    assert [label.get_text() for label in panel.get_xticklabels()] == ["a&b", "7"]
    np.testing.assert_array_equal(panel.collections[0].get_segments(), [[[1, 1], [1, 4]], [[0, 4], [0, 6]]])
