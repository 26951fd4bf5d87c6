"""Figures as plain Plotly dictionaries, which cost next to nothing until a page or a notebook draws them.

Every text given to these functions stays text. Further keywords go into the trace or layout as they are.
"""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy import plotly.graph_objects as go

from soilresponse.records import Floats

type Figure = dict[str, Any]
type Trace = dict[str, Any]
type Mark = dict[str, Any]
type Look = tuple[str, str]  # a colour and a symbol

# The palette of Okabe and Ito, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, SKY, PURPLE = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7"
INK, GREY = "#22292f", "#8a939b"
PALETTE = (BLUE, ORANGE, GREEN, RED, SKY, PURPLE, INK, GREY)
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "triangle-down", "star")
DAY_MS = 86_400_000
BACKDROP = "backdrop"  # the `meta` of a trace that page.js ignores when it fits an axis to the values
MOST_NAMES = 40  # that fit along an axis
SPECK_PX = 4  # markers up to this size are the days of a cloud, not things of their own

_AXIS = {
    "automargin": True,
    "gridcolor": "#eceff1",
    "linecolor": GREY,
    "showline": True,
    "ticks": "outside",
    "tickcolor": GREY,
    "zeroline": False,
    "title": {"standoff": 8},
}
_STYLE = {
    "colorway": PALETTE,
    "font": {"family": "Helvetica, Arial, sans-serif", "size": 12, "color": INK},
    "hoverlabel": {"namelength": -1},
    "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
    "margin": {"l": 60, "r": 16, "t": 30, "b": 30},
    "paper_bgcolor": "white",
    "plot_bgcolor": "white",
    "title": {"x": 0, "xref": "paper", "y": 1, "yanchor": "top", "automargin": True}
    | {"pad": {"t": 8, "b": 16}, "font": {"size": 14}},
    "xaxis": _AXIS,
    "yaxis": _AXIS | {"hoverformat": ".3~r"},
}


def plain(text: object) -> str:
    """Text that Plotly will not take for its own markup.

    >>> plain("<b>plot 1")
    '&lt;b&gt;plot 1'
    """
    return escape(str(text), quote=False)


def colour(index: int) -> str:
    """The palette's colours in turn."""
    return PALETTE[index % len(PALETTE)]


def look(index: int) -> Look:
    """Colours and symbols in turn."""
    return colour(index), SYMBOLS[index % len(SYMBOLS)]


def shades(count: int) -> list[str]:
    """Colours for things in order, such as years. Over three get viridis, without its palest end."""
    if count <= 3:
        return list(PALETTE[:count])
    stops = np.array([[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [216, 210, 30]])
    channels = [np.interp(np.linspace(0, 4, count), range(5), channel) for channel in stops.T]
    return ["#" + bytes(map(int, rgb)).hex() for rgb in zip(*channels, strict=True)]


def faded(color: str, opacity: float) -> str:
    """A colour given as #rrggbb, made translucent."""
    return "rgba({},{},{},{})".format(*bytes.fromhex(color[1:]), opacity)


def _values(values: ArrayLike) -> Any:
    array = np.asarray(values)
    return [plain(value) for value in array] if array.dtype.kind in "OUT" else array


def _trace(x: ArrayLike, y: ArrayLike, name: str, style: Trace) -> Trace:
    """Consecutive days are stored as a start and a step. A trace without a name is not in the legend."""
    at = _values(x)
    place = {"x": at}
    if isinstance(at, np.ndarray) and at.dtype.kind == "M" and len(at) > 1:
        days = at.astype("datetime64[D]", copy=False)
        if (np.diff(days.view(np.int64)) == 1).all():
            place = {"x0": str(days[0]), "dx": DAY_MS}
    return {"type": "scatter", "y": _values(y), "name": plain(name), "showlegend": bool(name)} | place | style


def line(
    x: ArrayLike, y: ArrayLike, name: str = "", color: str = BLUE, dash: str = "solid", **more: Any
) -> Trace:
    """A line, broken where `y` is NaN, of `width` pixels."""
    pen = {"color": color, "width": more.pop("width", 1.3), "dash": dash}
    return _trace(x, y, name, {"mode": "lines", "line": pen} | more)


def readings(dates: ArrayLike, y: ArrayLike, name: str = "", color: str = INK, **more: Any) -> Trace:
    """Measured days: a line, or points where most readings stand alone and a line would hide them."""
    known = np.isfinite(y)
    if (known[1:] & known[:-1]).sum() >= 0.7 * known.sum():
        return line(dates, y, name, color, width=1, **more)
    return points(dates, y, name, color, size=3 if known.sum() > 200 else 6, **more)


def area(x: ArrayLike, y: ArrayLike, name: str = "", color: str = SKY, **more: Any) -> Trace:
    """Steps filled down to zero, without the cost of thousands of bars. `y` must have no gaps."""
    style = {"line": {"color": color, "width": 0.7, "shape": "hvh"}, "fillcolor": faded(color, 0.6)}
    return _trace(x, y, name, {"mode": "lines", "fill": "tozeroy"} | style | more)


def rain(dates: ArrayLike, mm: Floats) -> list[Trace]:
    """Daily rain. A day without a record is a gap, and is shaded so that it does not pass for a dry day."""
    missing = np.isnan(mm)
    if not missing.any():
        return [area(dates, mm, "Rain")]
    unseen: Trace = {"line": {"width": 0, "shape": "hvh"}, "hoverinfo": "skip", "meta": BACKDROP}
    top = np.nanmax(mm, initial=1)
    return [  # Plotly would fill across a gap, so the fill is a trace apart from the values
        area(dates, top * missing, "Rain not recorded", fillcolor=faded(GREY, 0.3), **unseen),
        area(dates, np.where(missing, 0, mm), "Rain", legendgroup="rain", **unseen),
        area(dates, mm, "Rain", fill="none", legendgroup="rain", showlegend=False),
    ]


def band(x: ArrayLike, low: ArrayLike, high: ArrayLike, name: str = "", color: str = BLUE) -> list[Trace]:
    """A shaded range. Plotly would fill across gaps, so there the band is given no width."""
    edges = np.array([low, high], dtype=float)
    known = np.isfinite(edges).all(axis=0)
    if not known.any():
        return []
    edges[:, ~known] = np.interp(np.flatnonzero(~known), np.flatnonzero(known), edges[0, known])
    shared: dict[str, Any] = {"width": 0, "hoverinfo": "skip"}
    return [
        line(x, edges[0], "", color, **shared),
        line(x, edges[1], name, color, fill="tonexty", fillcolor=faded(color, 0.22), **shared),
    ]


def points(
    x: ArrayLike, y: ArrayLike, name: str = "", color: str = BLUE, symbol: str = "circle", **more: Any
) -> Trace:
    """Markers of `size` pixels."""
    marker = {"color": color, "size": more.pop("size", 7), "symbol": symbol}
    return _trace(x, y, name, {"mode": "markers", "marker": marker} | more)


def is_cloud(trace: Trace) -> bool:
    """Whether the trace is made of specks."""
    return trace.get("marker", {}).get("size", np.inf) <= SPECK_PX


def whiskers(y: ArrayLike, low: ArrayLike, high: ArrayLike, color: str = BLUE) -> dict[str, Any]:
    """An interval around each point, for a trace's `error_y` or `error_x`."""
    up, down = np.subtract(high, y), np.subtract(y, low)
    return {"array": up, "arrayminus": down, "color": color, "thickness": 1.2, "width": 3}


def site_points(
    rows: pd.DataFrame, x: str, y: str, by: str, looks: Mapping[str, Look] | None = None
) -> list[Trace]:
    """A point for each row, with a look for each value of the column `by`. A click chooses its `site`.

    Further columns are drawn if they are there: `low` and `high` as whiskers, and `label` on hover.
    """
    groups, traces = dict(iter(rows.groupby(by, sort=False))), []
    for name, (color, symbol) in (looks or {name: look(n) for n, name in enumerate(groups)}).items():
        if (own := groups.get(name)) is not None:
            more = {"customdata": own["site"].tolist(), "hovertext": _values(own.get("label", own["site"]))}
            if "low" in own:
                more["error_y"] = whiskers(own[y], own["low"], own["high"], color)
            traces.append(points(own[x], own[y], name, color, symbol, size=8, **more))
    return traces


def named_axis(names: Iterable[str]) -> dict[str, Any]:
    """Names in place of the numbers from 1 on."""
    texts = [plain(name) for name in names]
    places = list(range(1, len(texts) + 1))
    return {"tickvals": places, "ticktext": texts, "ticklabeloverflow": "allow", "showgrid": False}


def ranking(rows: pd.DataFrame, value: str, by: str, looks: Mapping[str, Look], **layout: Any) -> Figure:
    """The `site_points` that have a `value`, in its rising order."""
    rows = rows.dropna(subset=value).sort_values(value, kind="stable")
    traces = site_points(rows.assign(rank=np.arange(len(rows)) + 1), "rank", value, by, looks)
    return figure(traces, xaxis=named_axis(rows["site"]) if len(rows) <= MOST_NAMES else {}, **layout)


def bars(x: ArrayLike, y: ArrayLike, name: str = "", color: str = BLUE, **more: Any) -> Trace:
    """Bars, side by side where a figure has several sets."""
    return _trace(x, y, name, {"type": "bar", "marker": {"color": color}} | more)


def hline(y: float, label: str = "", color: str = GREY, dash: str = "dash") -> Mark:
    """A level across the figure."""
    place = {"xref": "x domain", "x0": 0, "x1": 1, "yref": "y", "y0": y, "y1": y, "layer": "below"}
    return place | {
        "type": "line",
        "name": plain(label),
        "line": {"color": color, "width": 1.2, "dash": dash},
    }


def vline(x: Any, label: str = "", color: str = GREY, dash: str = "dash") -> Mark:
    """A date or other value of x, drawn over the data. Its label is in the legend."""
    at = str(x) if isinstance(x, np.datetime64) else x
    place = {"xref": "x", "x0": at, "x1": at, "yref": "y domain", "y0": 0, "y1": 1, "layer": "above"}
    pen = {"color": color, "width": 2, "dash": dash}
    return place | {"type": "line", "name": plain(label), "legendgroup": plain(label), "line": pen}


def vspan(start: np.datetime64, end: np.datetime64, label: str, color: str, opacity: float = 0.12) -> Mark:
    """A shaded period. Its edges show even where it is narrower than a pixel."""
    shade = {"type": "rect", "fillcolor": faded(color, opacity), "line": {"color": color, "width": 1}}
    return vline(start, label) | shade | {"x1": str(end)}


def _explained(marks: Iterable[Mark]) -> dict[str, Any]:
    """The marks for a layout. A level has its name along it; the others are in the legend, each name once."""
    style = {"showarrow": False, "font": {"size": 11}, "bgcolor": faded("#ffffff", 0.7), "borderpad": 0}
    shapes, labels, listed = [], [], {""}
    for mark in marks:
        if mark["xref"] == "x":
            mark = mark | {"showlegend": mark["name"] not in listed}
            listed.add(mark["name"])
        elif mark["name"]:  # Plotly would cut a shape's own label off at the edge of the panel
            place = {"x": 1, "xref": mark["xref"], "y": mark["y1"], "yref": mark["yref"]}
            labels.append(style | place | {"text": mark["name"], "xanchor": "right", "yanchor": "bottom"})
        shapes.append(mark)
    return {"shapes": shapes, "annotations": labels}


def figure(
    traces: Iterable[Trace],
    *,
    x: str = "Date",
    y: str,
    marks: Sequence[Mark] = (),
    log_y: bool = False,
    height: int = 340,
    **layout: Any,
) -> Figure:
    """One panel. `x` and `y` are the axes' titles, with their units: "Suction (kPa)"."""
    data = list(traces)
    dated = any("dx" in t or np.asarray(t.get("x", ())).dtype.kind == "M" for t in data)
    named = any(isinstance(t.get("x"), list) for t in data)  # also names that consist of digits
    across = {"type": "date", "hoverformat": "%Y-%m-%d"} if dated else {"type": "category"} if named else {}
    specks = any(t.get("showlegend") and is_cloud(t) for t in data)
    frame = {
        "template": {"layout": _STYLE},
        "height": height,
        **_explained(marks),
        "showlegend": True,  # even for a single trace
        "hovermode": "x" if dated else "closest",
        "legend": {"itemsizing": "constant" if specks else "trace"},
        "xaxis": {"title": {"text": plain(x)}} | across | layout.pop("xaxis", {}),
        "yaxis": {"title": {"text": plain(y)}} | (_log_axis(data) if log_y else {}) | layout.pop("yaxis", {}),
    }
    return {"data": data, "layout": frame | layout}


def _log_axis(traces: Sequence[Trace]) -> dict[str, Any]:
    """Ticks at 1, 2 and 5, or at the decades only where there are over three of them."""
    values = np.concatenate([[], *(trace["y"] for trace in traces)])
    values = values[values > 0]
    wide = values.size and values.max() > 1e3 * values.min()
    return {"type": "log", "dtick": 1 if wide else "D2", "tickformat": "~g"}


def stacked(panels: Sequence[Figure], marks: Iterable[Mark] = ()) -> Figure:
    """Panels from `figure`, one above the other, on the last one's x axis. `marks` run through all."""
    gap_px, frame_px = 22, 70
    top = total = sum(panel["layout"]["height"] + gap_px for panel in panels) - gap_px
    data, shapes, layout = [], [mark | {"yref": "paper"} for mark in marks], dict(panels[-1]["layout"])
    for row, panel in enumerate(panels, 1):
        number, own = "" if row == 1 else row, panel["layout"]
        data += [trace | {"yaxis": f"y{number}"} for trace in panel["data"]]
        shapes += [s | {"yref": s["yref"].replace("y", f"y{number}", 1)} for s in own["shapes"]]
        layout[f"yaxis{number}"] = own["yaxis"] | {"domain": [(top - own["height"]) / total, top / total]}
        top -= own["height"] + gap_px
    layout |= _explained(shapes) | {"height": total + frame_px}
    return {"data": data, "layout": layout | {"xaxis": layout["xaxis"] | {"anchor": f"y{number}"}}}


def titled(drawing: Figure, title: str) -> Figure:
    """The figure with a title, for where it stands alone. A page puts its own heading in that place."""
    return drawing | {"layout": drawing["layout"] | {"title": {"text": plain(title)}}}


def to_plotly(drawing: Figure) -> go.Figure:
    """The same figure as a Plotly object, for notebooks."""
    return go.Figure(drawing, skip_invalid=True)  # Plotly releases differ in cosmetic options
