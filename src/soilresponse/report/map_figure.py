"""One variable of a grid's maps as a figure, with coastlines, and words for the pixel under the pointer."""

import re
from functools import cache
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from soilresponse.records import Floats
from soilresponse.report import borders
from soilresponse.report import figures as fig
from soilresponse.report.auv import KIND_COLOURS

# Judgement: what a browser draws without delay.
MOST_CELLS = 450_000  # in one image, which SMAP's 36 km grid just fits
MOST_POINTS = 20_000
MOST_SENTENCES = 20_000  # on a larger map, a pixel tells only the kind of its reason
HOVER_LINE = re.compile(r"(\S.{0,35}|\S+)(?: +|$)")  # as many letters as fit on a phone
HEIGHTS_PX = (350, 460)  # of a map twice as wide as high, and of a square one
MARGIN = 0.08  # around the pixels, as a share of the map's longer side

PALE = "#c9ced3"
COLOURS = {"stable": "#cfe9df", "resilient": fig.SKY, "changed": fig.RED, "inconclusive": fig.GREY}
COLOURS |= {"no": PALE, "yes": fig.RED, **KIND_COLOURS}
COLOURS |= {"unknown": PALE, "wet": fig.BLUE, "very moist": fig.SKY, "moist": fig.GREEN, "dry": fig.ORANGE}
WETTER_TO_DRIER = [[0, fig.BLUE], [0.5, "#f0eee6"], [1, fig.RED]]
DISCOVERY = {"yes": "holds over the map", "no": "no alarm that holds over the map"}
AXES = {"latitude": "lat", "longitude": "lon"}  # by standard name: maps keep their input's own names
EXPLAINED = ("state", "discovery", "auv", "type", "median_kpa")  # the variables that `reason` is about


def flag_names(values: xr.DataArray) -> list[str]:
    """What each flag means, in the order of their values."""
    return [word.replace("_", " ") for word in values.attrs["flag_meanings"].split()]


def in_words(values: xr.DataArray) -> xr.DataArray:
    """Flags as what they mean, and empty where there is none. Any other variable stays as it is."""
    if "flag_meanings" not in values.attrs:
        return values
    words = np.array([*flag_names(values), ""], object)[values.fillna(-1).to_numpy().astype(int)]
    return xr.DataArray(words, values.coords, values.dims, values.name)


def map_figure(maps: xr.Dataset, name: str, label: str = "") -> fig.Figure:
    """An image, or points where rows do not follow latitudes. Large maps show every n-th pixel."""
    meanings = {dim: maps[dim].attrs.get("standard_name") for dim in maps.dims}
    maps = maps.rename({dim: AXES[meaning] for dim, meaning in meanings.items() if meaning in AXES})
    values, placed = maps[name], "lat" in maps[name].coords
    image = values.ndim == 2 and (not placed or values["lat"].ndim == 1)
    maps = maps[[key for key in dict.fromkeys((name, "state", "reason", "reason_code")) if key in maps]]
    if placed:
        maps = maps.assign_coords(lon=values["lon"].copy(data=_longitudes(values)))
    else:
        maps = maps.assign_coords({dim: np.arange(size) for dim, size in values.sizes.items()})
    if image:
        maps = _cropped(maps.sortby("lon") if placed else maps, name)
    step = int(np.ceil((maps[name].size / (MOST_CELLS if image else MOST_POINTS)) ** (1 / values.ndim)))
    maps = maps.isel(dict.fromkeys(values.dims, slice(None, None, step)))
    values = maps[name].load()
    if placed:
        x, y = values["lon"].to_numpy(), values["lat"].to_numpy()
    elif values.ndim == 2:
        y, x = (values[dim].to_numpy() for dim in values.dims)
    else:
        y, x = np.divmod(values[values.dims[0]].to_numpy(), int(np.sqrt(values.size * step)) + 1)

    label = label or values.attrs.get("units", "")
    trace = _trace(x, y, values, _hover_texts(maps, name), label, image=image, placed=placed)
    layout: dict[str, Any] = {"coloraxis": _colouring(values, label)}
    layout["margin"] = {"l": 56, "r": 12, "t": 70, "b": 50}
    layout["hoverlabel"] = {"align": "left", "bgcolor": "white", "font": {"color": fig.INK, "size": 12}}
    if not placed:
        square: dict[str, Any] = {"xaxis": {"type": "linear", "constrain": "domain"}}
        square["yaxis"] = {"scaleanchor": "x", "constrain": "domain"}
        return fig.figure([trace], x="Column", y="Row", height=HEIGHTS_PX[1], **square, **layout)
    extent = _extent(x, y, image)
    layout["height"] = round(np.interp((extent.north - extent.south) / extent.side, (0.5, 1), HEIGHTS_PX))
    return borders.figure(extent, **{"below" if image else "above": [trace]}, **layout)


def _longitudes(values: xr.DataArray) -> Floats:
    """Counted so that neighbours stay together, across Greenwich and across the date line."""
    return borders.Extent.around(values["lat"], values["lon"]).longitudes(values["lon"])


def _cropped(maps: xr.Dataset, name: str) -> xr.Dataset:
    """The rows and columns that have a value, and one more on each side, which tells a lone pixel's size."""
    filled = np.argwhere(maps[name].notnull().to_numpy())
    if not filled.size:
        return maps
    boxes = map(slice, (filled.min(axis=0) - 1).clip(0), filled.max(axis=0) + 2, strict=True)
    return maps.isel(dict(zip(maps[name].dims, boxes, strict=True)))


def _extent(x: Floats, y: Floats, image: bool) -> borders.Extent:
    inner = borders.Extent(*map(float, (np.nanmin(x), np.nanmax(x), np.nanmin(y), np.nanmax(y))))
    cell = max(float(abs(np.diff(axis[:2])).sum()) for axis in (x, y)) if image else 0
    return inner.widened(MARGIN * inner.side + cell / 2 or 1)


def _trace(
    x: Floats, y: Floats, values: xr.DataArray, texts: NDArray[Any], label: str, *, image: bool, placed: bool
) -> fig.Trace:
    z = values.to_numpy().astype(np.float32)
    lines = ["%{y:.2f} °N, %{x:.2f} °E" if placed else "Row %{y}, column %{x}"]
    if "flag_meanings" not in values.attrs:
        lines += [f"{fig.plain(label)}: " * (label not in ("", "1")) + "%{z:.3~r}"]
    trace: fig.Trace = {"name": "", "showlegend": False}
    if image:
        trace |= {"type": "heatmap", "z": z, "coloraxis": "coloraxis", "hoverongaps": False}
    else:
        known = np.isfinite(z + x + y)
        x, y, texts = x[known], y[known], texts[known]
        size = float(np.clip(190 / np.sqrt(known.sum() + 1), 2, 12))
        marker = {"color": z[known], "size": size, "coloraxis": "coloraxis"}
        trace |= {"type": "scatter", "mode": "markers", "marker": marker}
        lines = [line.replace("%{z:", "%{marker.color:") for line in lines]
    if (texts != "").any():
        trace["text"] = texts.tolist()
        lines += ["%{text}"]
    # Positions are no arrays, which the page would round to a thousandth of the map.
    trace |= {"x": tuple(np.round(x, 4).tolist()), "y": tuple(np.round(y, 4).tolist())}
    return trace | {"hovertemplate": "<br>".join(lines) + "<extra></extra>"}


def _hover_texts(maps: xr.Dataset, name: str) -> NDArray[Any]:
    """For each pixel with a value: its verdict, its class on this map, and its reason."""

    @cache
    def text(state: str, own: str, reason: str) -> str:
        own = DISCOVERY[own] if name == "discovery" else own
        classes = [f"<b>{fig.plain(word)}</b>" for word in (state, own) if word]
        return "<br>".join([*classes, *map(fig.plain, HOVER_LINE.findall("" if reason == state else reason))])

    known = maps[name].notnull().to_numpy()
    flagged, few = "flag_meanings" in maps[name].attrs, known.sum() <= MOST_SENTENCES
    state = "state" if flagged or few else None
    own = name if flagged and name != "state" else None
    reason = None if name not in EXPLAINED else "reason" if few else "reason_code"
    texts = np.full(known.shape, "", object)
    parts = (in_words(maps[key]).to_numpy() if key in maps else texts for key in (state, own, reason))
    texts[known] = list(map(text, *(part[known].tolist() for part in parts), strict=True))
    return texts


def _colouring(values: xr.DataArray, label: str) -> fig.Trace:
    """The colours, with their key above the map, which leaves a phone's whole width to it."""
    bar = {"orientation": "h", "y": 1, "yanchor": "bottom", "thickness": 12, "outlinewidth": 0}
    bar |= {"title": {"text": fig.plain(label), "side": "top"}, "tickangle": 0, "xpad": 0, "ypad": 8}
    bar |= {"lenmode": "pixels", "len": 280, "tickfont": {"size": 11}}
    if "flag_meanings" in values.attrs:
        names = flag_names(values)
        colours = [COLOURS.get(name, fig.colour(n)) for n, name in enumerate(names)]
        scale = [[(n + end) / len(names), colour] for n, colour in enumerate(colours) for end in (0, 1)]
        bar |= {"tickvals": list(range(len(names))), "ticktext": names, "title": {"text": ""}}
        return {"colorscale": scale, "cmin": -0.5, "cmax": len(names) - 0.5, "colorbar": bar}
    known = values.to_numpy()[np.isfinite(values.to_numpy())]
    low, high = map(float, np.percentile(known, [1, 99])) if known.size else (0.0, 1.0)
    if str(values.name).startswith(("drift", "bias", "prior_trend")):
        reach = max(-low, high)
        return {"colorscale": WETTER_TO_DRIER, "cmin": -reach, "cmax": reach, "colorbar": bar}
    low, high = (0.0, 1.0) if values.name == "nse" else (low, high)
    return {"colorscale": "Viridis", "cmin": low, "cmax": high, "colorbar": bar}
