"""A figure from `report.figures` as a PDF, SVG or PNG file.

Plotly needs a browser to write a file, so Matplotlib draws the same description here. This module knows
kinds of traces and axes, and nothing of any one figure.
"""

import io
import re
from html import unescape
from textwrap import wrap
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib import dates, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize
from matplotlib.lines import Line2D

from soilresponse.records import Floats
from soilresponse.report import figures as fig

WIDTH_INCHES = 180 / 25.4  # two columns of a journal
POINTS_PER_PIXEL = 0.66  # so 12 px on the screen are 8 pt on paper
DOTS_PER_INCH = 300
LEGEND_LETTERS = 130  # that fit the width, with 8 for each entry's sample
TITLE_LETTERS = 85  # in a line
STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": fig.GREY,
    "axes.formatter.useoffset": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.xmargin": 0.02,
    "font.size": 8,
    "grid.color": "#eceff1",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "soilresponse",  # with UNDATED, the same figure gives the same bytes
    "text.parse_math": False,
}
UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
MARKERS = dict(zip(fig.SYMBOLS, "osD^Xv*", strict=True))
DASHES = {"solid": "-", "dash": "--", "dot": ":", "dashdot": "-.", "longdash": (0, (8, 3))}


def printed(drawing: fig.Figure, title: str, file_format: str) -> bytes:
    """The file's content: 180 mm wide, with the title above the figure and the legend below it."""
    with matplotlib.style.context(["default", STYLE]), io.BytesIO() as file:
        sheet = on_paper(drawing, title)
        sheet.savefig(file, format=file_format, dpi=DOTS_PER_INCH, metadata=UNDATED[file_format])
        return file.getvalue()


def on_paper(drawing: fig.Figure, title: str) -> matplotlib.figure.Figure:
    """The same figure in Matplotlib."""
    layout, across = drawing["layout"], _Across(drawing)
    rows = {key.replace("axis", ""): axis for key, axis in layout.items() if key.startswith("yaxis")}
    height = 0.6 + layout["height"] * POINTS_PER_PIXEL / 72
    sheet = matplotlib.figure.Figure((WIDTH_INCHES, height), layout="constrained")
    shares = [np.ptp(axis.get("domain", (0, 1))) for axis in rows.values()]
    column = sheet.subplots(len(rows), sharex=True, squeeze=False, height_ratios=shares)[:, 0]
    panels, legend = dict(zip(rows, column, strict=True)), {}
    colours = _colour_bar(column[0], layout["coloraxis"]) if "coloraxis" in layout else None
    below = np.empty(0)
    for number, trace in enumerate(drawing["data"]):
        x = across.of(trace, number)
        drawn = _trace(panels[trace.get("yaxis", "y")], trace, x, below, colours)
        below = trace.get("y", below)
        if trace.get("showlegend"):
            legend[_text(trace["name"])] = drawn
    for mark in layout["shapes"]:
        for panel in column if mark["yref"] == "paper" else [panels[mark["yref"].split()[0]]]:
            drawn = _mark(panel, mark, across)
        if mark.get("showlegend"):
            legend[_text(mark["name"])] = drawn
    for name, panel in panels.items():
        _axis(panel.yaxis, rows[name], np.asarray)
        panel.xaxis.grid(layout["xaxis"].get("showgrid", True))
        panel.set_aspect(rows[name].get("scaleratio", "auto"))
    across.label(column[-1])
    sheet.align_ylabels()
    lines = [line for part in _printable(title).splitlines() for line in wrap(part, TITLE_LETTERS)]
    sheet.suptitle("\n".join(lines), x=0.01, ha="left", ma="left", fontsize=9, fontweight="bold")
    _legend(sheet, legend)
    return sheet


class _Across:
    """The x axis, which turns dates and names into numbers."""

    def __init__(self, drawing: fig.Figure) -> None:
        self.axis, traces = drawing["layout"]["xaxis"], drawing["data"]
        self.kind = self.axis.get("type")
        names = [name for trace in traces for name in trace["x"]] if self.kind == "category" else []
        self.places = {
            n: i for i, n in enumerate(dict.fromkeys([*self.axis.get("categoryarray", ()), *names]))
        }
        grouped = drawing["layout"].get("scattermode") == "group"
        self.aside = 0.5 * ((np.arange(len(traces)) + 0.5) / max(len(traces), 1) - 0.5) * grouped

    def numbers(self, values: Any) -> Floats:
        if self.kind == "date":
            return dates.date2num(np.asarray(values, "datetime64[D]"))
        return np.array([self.places[name] for name in values] if self.places else values, float)

    def of(self, trace: fig.Trace, number: int) -> Floats:
        if "dx" in trace:
            return self.numbers([trace["x0"]]) + np.arange(len(trace["y"])) * trace["dx"] / fig.DAY_MS
        return self.numbers(trace["x"]) + self.aside[number]

    def label(self, panel: Axes) -> None:
        axis = self.axis
        if self.kind == "date":
            panel.xaxis.set_major_locator(days := dates.AutoDateLocator())
            panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(days))
        elif self.places:
            step = 1 + len(self.places) // (fig.MOST_NAMES + 1)
            names = {"tickvals": list(self.places.values())[::step], "ticktext": list(self.places)[::step]}
            axis = axis | names
            panel.set_xlim(-0.5, len(self.places) - 0.5)
        _axis(panel.xaxis, axis, self.numbers)
        names = axis.get("ticktext", ())
        if len(names) * max(map(len, names), default=0) > LEGEND_LETTERS * 0.7:
            panel.tick_params("x", labelrotation=90)
            _heighten(panel.get_figure(root=True), 0.06 * max(map(len, names)))


def _axis(axis: Axis, asked: dict[str, Any], numbers: Any) -> None:
    panel, name = axis.axes, axis.axis_name  # type: ignore[attr-defined]
    logarithmic = asked.get("type") == "log"
    if logarithmic:
        panel.set(**{f"{name}scale": "log"})
        axis.set_major_locator(ticker.LogLocator(subs=(1,) if asked["dtick"] == 1 else (1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(ticker.NullLocator())
    elif "dtick" in asked:
        axis.set_major_locator(ticker.MultipleLocator(asked["dtick"]))
    if "tickvals" in asked:
        axis.set_ticks(asked["tickvals"], list(map(_text, asked["ticktext"])))
    if "range" in asked:
        panel.set(**{f"{name}lim": numbers(asked["range"])})
    elif logarithmic and "autorangeoptions" in asked:
        panel.set(**{f"{name}lim": (None, 10 ** asked["autorangeoptions"]["maxallowed"])})
    axis.set_label_text(_text(asked["title"]["text"]))
    axis.grid(asked.get("showgrid", True))
    axis.set_visible(asked.get("visible", True))


def _trace(panel: Axes, trace: fig.Trace, x: Floats, below: Floats, colours: ScalarMappable | None) -> Any:
    """Draws it, and returns what stands for it in the legend. `below` is the y of the trace before it."""
    y, marker = np.asarray(trace["y"], float), trace.get("marker", {})
    scale: dict[str, Any] = {"cmap": colours.cmap, "norm": colours.norm} if colours else {}
    if trace["type"] == "heatmap":
        return panel.pcolormesh(x, y, trace["z"], rasterized=True, **scale)
    if trace["type"] == "bar":
        return panel.bar(x, y, 0.9 * np.diff(x).min(initial=np.ptp(x) or 1), color=marker["color"])
    if trace["type"] == "box":
        return _boxes(panel, x, y, marker["color"])
    if "coloraxis" in marker:
        return panel.scatter(x, y, (marker["size"] * POINTS_PER_PIXEL) ** 2, marker["color"], lw=0, **scale)
    samples: list[Artist] = []
    steps = trace.get("line", {}).get("shape") == "hvh"
    if trace.get("fill") in ("tozeroy", "tonexty"):
        floor, fill = below if trace["fill"] == "tonexty" else 0, _colour(trace["fillcolor"])
        samples.append(panel.fill_between(x, floor, y, step="mid" if steps else None, color=fill, lw=0))
    for side in ("x", "y"):
        if bars := trace.get(f"error_{side}"):
            reach: dict[str, Any] = {f"{side}err": np.abs([bars["arrayminus"], bars["array"]])}
            panel.errorbar(
                x, y, fmt="none", ecolor=_colour(bars["color"]), elinewidth=0.8, capsize=2, **reach
            )
    look = (
        _pen(trace["line"]) if "lines" in trace["mode"] else {"linestyle": "none", "color": marker["color"]}
    )
    if "markers" in trace["mode"]:
        symbol = marker.get("symbol", "circle")
        look |= {
            "marker": MARKERS[symbol.removesuffix("-open")],
            "ms": marker.get("size", 6) * POINTS_PER_PIXEL,
        }
        edge = _pen(marker.get("line", {"width": 0}))
        look |= (
            {"mfc": "none"} if symbol.endswith("-open") else {"mew": edge["linewidth"], "mec": edge["color"]}
        )
    if look.get("linewidth") != 0:
        panel.plot(x, y, drawstyle="steps-mid" if steps else "default", alpha=trace.get("opacity"), **look)
        look["ms"] = max(look.get("ms", 0), 4)  # a speck would not show in the legend
        samples.append(Line2D([], [], **look))
    return tuple(samples)


def _boxes(panel: Axes, x: Floats, y: Floats, color: str) -> Artist:
    places, pen = np.unique(x), {"color": color}
    pens: dict[str, Any] = dict.fromkeys(("boxprops", "whiskerprops", "capprops", "medianprops"), pen)
    groups = [y[(x == place) & np.isfinite(y)] for place in places]
    outliers = {"markeredgecolor": color, "markersize": 3}
    drawn = panel.boxplot(
        groups, positions=places, widths=0.5, manage_ticks=False, flierprops=outliers, **pens
    )
    return drawn["boxes"][0]


def _mark(panel: Axes, mark: fig.Mark, across: _Across) -> Artist:
    pen = _pen(mark["line"]) | {"zorder": 3 if mark["layer"] == "above" else 0.8}
    if mark["xref"] != "x":
        place = panel.get_yaxis_transform()
        panel.text(1, mark["y0"], _text(mark["name"]), transform=place, ha="right", va="bottom", size=7)
        return panel.axhline(mark["y0"], **pen)
    start, end = across.numbers([mark["x0"], mark["x1"]])
    if mark["type"] == "rect":
        return panel.axvspan(start, end, fc=_colour(mark["fillcolor"]), ec=pen.pop("color"), **pen)
    return panel.axvline(start, **pen)


def _colour_bar(panel: Axes, asked: dict[str, Any]) -> ScalarMappable:
    stops, bar = asked["colorscale"], asked["colorbar"]
    ramp: str | Colormap = (
        stops.lower()
        if isinstance(stops, str)
        else LinearSegmentedColormap.from_list("", [(at, _colour(color)) for at, color in stops])
    )
    colours = ScalarMappable(Normalize(asked["cmin"], asked["cmax"]), ramp)
    beside = panel.inset_axes(
        (1.03, 0, 0.04, 1)
    )  # so that it stays with a map that is narrower than the page
    drawn = panel.figure.colorbar(colours, beside, label=_text(bar.get("title", {}).get("text", "")))
    if "tickvals" in bar:
        drawn.set_ticks(bar["tickvals"], labels=list(map(_text, bar["ticktext"])))
    return colours


def _legend(sheet: matplotlib.figure.Figure, samples: dict[str, Any]) -> None:
    if samples:
        columns = max(1, LEGEND_LETTERS // (8 + max(map(len, samples))))
        sheet.legend(samples.values(), samples, loc="outside lower center", ncols=columns, columnspacing=1.2)
        _heighten(sheet, 0.17 * np.ceil(len(samples) / columns))


def _heighten(sheet: Any, inches: float) -> None:
    sheet.set_figheight(sheet.get_figheight() + inches)


def _pen(line: dict[str, Any]) -> dict[str, Any]:
    color, width = _colour(line.get("color", fig.INK)), line["width"] * POINTS_PER_PIXEL
    return {"color": color, "linewidth": width, "linestyle": DASHES[line.get("dash", "solid")]}


def _colour(color: str) -> Any:
    """The inverse of `figures.faded`, where that made the colour."""
    if not color.startswith("rgba("):
        return color
    *channels, opacity = map(float, color[5:-1].split(","))
    return (*(channel / 255 for channel in channels), opacity)


def _text(markup: object) -> str:
    """The inverse of `figures.plain`, without the control characters that SVG cannot hold."""
    return _printable(unescape(str(markup).replace("<br>", "\n")))


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f]", " ", text)
