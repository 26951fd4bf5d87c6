"""Coastlines on maps, and the grid page as its reader meets it in Chromium."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from browsing import chromium, visit

import soilresponse as sr
from soilresponse.api.grid import Maps
from soilresponse.report import borders, map_figure
from soilresponse.report.borders import Extent

ODD = "<b>Dry</b> & <img src=x> %{x} " + "long words " * 8
PIXEL = """([lon, lat]) => {
    const plot = document.querySelector('.plot'), { xaxis, yaxis } = plot._fullLayout;
    plot.scrollIntoView({ block: 'center', behavior: 'instant' });
    const { left, top } = plot.getBoundingClientRect();
    return [left + xaxis._offset + xaxis.l2p(lon), top + yaxis._offset + yaxis.l2p(lat)];
}"""


def degrees_to(points, lat, lon):
    return np.nanmin(np.hypot(points[0] - lon, points[1] - lat))


@pytest.mark.parametrize(
    ("kind", "lat", "lon"),
    [
        ("border", 47.59, 7.59),  # where Switzerland, France and Germany meet
        ("coast", -34.83, 20.0),  # Cape Agulhas
        ("coast", 50.07, 354.28),  # Land's End, counted from Greenwich eastwards
        ("coast", 66.08, 190.35),  # Cape Dezhnev, beyond the date line
    ],
)
def test_lines_pass_through_known_places(kind, lat, lon):
    points = borders.lines(Extent(lon - 1, lon + 1, lat - 1, lat + 1))[kind]
    assert degrees_to(points, lat, lon) < 0.1
    assert points.shape[1] < 600


def test_the_world_has_no_line_along_or_across_its_seam():
    for x, y in borders.lines(Extent(0, 360, -90, 90)).values():
        assert len(x) < 40_000
        assert np.nanmax(abs(np.diff(x))) < 30
        assert not ((abs(x[1:] - 180) < 0.02) & (abs(np.diff(x)) < 0.02) & (abs(np.diff(y)) > 1.5)).any()


def test_a_field_gets_no_lines_since_they_are_too_coarse_for_it():
    assert not borders.lines(Extent(7.55, 7.63, 47.56, 47.62))


def one_map(values, dims, **coords):
    return Maps(xr.Dataset({"auv": (dims, np.array(values, float))}, coords)).plot("auv")


@pytest.mark.parametrize(
    ("lon", "filled", "drawn"),
    [
        (np.arange(0, 360, 2), [356, 358, 0, 2], [-4, -2, 0, 2]),
        ([176, 178, -180, -178], [176, 178, -180, -178], [176, 178, 180, 182]),
    ],
)
def test_neighbours_stay_together_and_keep_their_values(lon, filled, drawn):
    values = np.where(np.isin(lon, filled), lon, np.nan)
    figure = one_map([values, values], ("lat", "lon"), lat=[-17, -18] if lon[0] else [52, 50], lon=lon)
    image, coast = figure.data[:2]
    assert [image.z[0][image.x.index(x)] for x in drawn] == filled
    west, east = figure.layout.xaxis.range
    assert drawn[0] - 6 < west < drawn[0] and drawn[-1] < east < drawn[-1] + 6
    assert west < np.nanmedian(coast.x) < east


def test_a_projected_grid_is_drawn_where_its_pixels_lie():
    lat, lon = np.array([[[-34, -33.5], [-35, -34.5]], [[18, 19], [18.5, 19.5]]])
    figure = one_map([[1, 2], [3, np.nan]], ("y", "x"), lat=(("y", "x"), lat), lon=(("y", "x"), lon))
    coast, points = figure.data
    assert (points.x, points.y) == ((18, 19, 18.5), (-34, -33.5, -35))
    assert degrees_to([coast.x, coast.y], -34.36, 18.49) < 0.1  # the Cape of Good Hope


def test_axes_named_as_in_era5_are_positions():
    axes = {"latitude": [52, 50], "longitude": [0, 2]}
    coords = {name: (name, values, {"standard_name": name}) for name, values in axes.items()}
    figure = one_map([[1, 2], [3, 4]], tuple(axes), **coords)
    assert (figure.data[0].y, figure.data[1].mode) == ((52, 50), "lines")


def test_a_grid_without_positions_gets_no_coast():
    assert [trace.type for trace in one_map([[1, 2], [3, 4]], ("y", "x")).data] == ["heatmap"]


@pytest.fixture(scope="module")
def stored():
    maps = sr.open_maps(Path(__file__).parent / "fixtures" / "maps-v1.nc").maps.load()
    reason = maps["reason"].astype(object).where(maps["state"] != 2, ODD)
    return Maps(maps.assign(reason=reason, reason_code=xr.full_like(reason, "its kind")))


def test_a_large_map_tells_the_kind_of_reason(stored, monkeypatch):
    monkeypatch.setattr(map_figure, "MOST_SENTENCES", 1)
    assert "<b>changed</b><br>its kind" in np.ravel(stored.plot().data[0].text)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.mark.parametrize("width", [1280, 390])
def test_a_pixel_tells_its_verdict_and_reason_in_words(browser, stored, tmp_path, width):
    (path := tmp_path / "report.html").write_text(stored.html(), encoding="utf-8")
    phone, pixel = width < 500, stored.table.query("state == 'changed'").iloc[0]
    with visit(browser, path, viewport={"width": width, "height": 700}, has_touch=phone) as tab:
        (tab.touchscreen.tap if phone else tab.mouse.move)(*tab.evaluate(PIXEL, [pixel.lon, pixel.lat]))
        label = tab.wait_for_selector(".hovertext")
        lines = tab.locator(".hovertext .line").all_text_contents()
        assert lines[:2] == [f"{pixel.lat:.2f} °N, {pixel.lon:.2f} °E", "changed"]
        assert " ".join(lines[2:]).split() == ODD.split()
        box = label.bounding_box()
        assert 0 <= box["x"] <= width - box["width"]
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        text = tab.inner_text("main")
        assert "This does not mean stable" in text and "Natural Earth" in text
        assert "4.0 years before the event and 5.0 after it" in text


def test_the_maps_figures_replace_only_themselves(stored, tmp_path):
    stored.save_figures(tmp_path, "svg")
    first, *others = sorted(tmp_path.glob("*.svg"))
    assert any("inconclusive" in path.read_text(encoding="utf-8") for path in (first, *others))
    first.write_text("edited", encoding="utf-8")
    with pytest.raises(sr.InputError, match=first.name):
        stored.save_figures(tmp_path, "svg")
    assert first.read_text(encoding="utf-8") == "edited"
