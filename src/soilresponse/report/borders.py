"""Coastlines and national borders for maps, from Natural Earth (public domain).

`benchmarks/borders.py` makes the file. A page gets only the part that its map shows, and no more detail than
it can draw.
"""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from soilresponse.records import Floats
from soilresponse.report import figures as fig

FILE = files(__package__) / "assets/borders.npz"
UNIT_DEGREES = 0.005  # of the file's whole numbers
CREDIT = "Coastlines and borders: Natural Earth."
PENS = {"coast": (fig.INK, 0.8), "border": ("#5b6670", 0.7)}  # a colour and a width
# Judgement, in degrees of latitude.
MOST_STRETCHED = 70  # nearer a pole, a map would become a thin strip
LEAST_SIDE = 0.2  # the lines are off by a kilometre or two, which would mislead on a smaller map


class Extent(NamedTuple):
    """A map's edges in degrees. East is above west, so across the date line it is above 180."""

    west: float
    east: float
    south: float
    north: float

    @classmethod
    def around(cls, lat: ArrayLike, lon: ArrayLike, margin: float = 0.0) -> Self:
        """The narrowest extent that holds all known places, and `margin` degrees of latitude around them.

        >>> Extent.around([-17, -16], [178, -179]), Extent.around([50, 52], [358, 3])[:2]
        (Extent(west=178.0, east=181.0, south=-17.0, north=-16.0), (-2.0, 3.0))
        """
        lat, lon = np.asarray(lat, float), np.asarray(lon, float)
        ordered = np.unique((lon[np.isfinite(lon)] + 180) % 360 - 180)
        gaps = np.diff(ordered, prepend=ordered[-1] - 360)
        first = gaps.argmax() if gaps.max() > 2 * gaps[0] or gaps.max() > 180 else 0  # the world stays whole
        west, east = float(ordered[first]), float(ordered[first - 1] + 360 * (first > 0))
        south, north = float(np.nanmin(lat)), float(np.nanmax(lat))
        return cls(west, east, south, north).widened(margin)

    def widened(self, margin: float) -> Self:
        """By that many degrees of latitude all round, but to no more than the whole world."""
        aside = max(min(margin * self.stretch, (360 - self.east + self.west) / 2), 0)
        south, north = max(self.south - margin, -90), min(self.north + margin, 90)
        return self._replace(west=self.west - aside, east=self.east + aside, south=south, north=north)

    @property
    def side(self) -> float:
        """The longer side, in degrees of latitude."""
        return max((self.east - self.west) / self.stretch, self.north - self.south)

    @property
    def stretch(self) -> float:
        """How many times as long a degree of latitude is as one of longitude, in the middle of the map."""
        return float(1 / np.cos(np.radians(min(abs(self.south + self.north) / 2, MOST_STRETCHED))))

    def longitudes(self, lon: ArrayLike) -> Floats:
        """As this map counts them: -179 is 181 across the date line, and 358 is -2 in Europe."""
        lon = np.asarray(lon, float)
        return lon - 360 * np.round((lon - (self.west + self.east) / 2) / 360)


@cache
def _world(kind: str) -> Floats:
    """Longitudes and latitudes on (2, point), with NaN after each line."""
    with FILE.open("rb") as file, np.load(file) as arrays:
        points = arrays[f"{kind}_steps"].cumsum(axis=1) * UNIT_DEGREES
        return np.insert(points, arrays[f"{kind}_ends"], np.nan, axis=1)


def lines(extent: Extent, pixels: int = 700) -> dict[str, Floats]:
    """The "coast" and the "border" lines, as longitudes and latitudes on (2, point) with NaN after each line.

    Points closer together than one in `pixels` of the map's longer side are merged. A line that leaves the
    map ends at its first point outside, so the drawing must cut it off at the edge. A kind that the map
    does not show is left out.
    """
    west, east, south, north = extent
    low, high = np.array([[west], [south]]), np.array([[east], [north]])
    if extent.side < LEAST_SIDE:
        return {}
    pixel = np.array([[extent.stretch], [1]]) * extent.side / pixels
    turns = range(int((west + 180) // 360), int((east + 180) // 360) + 1)
    found = {}
    for kind in PENS:
        points = np.hstack([_world(kind) + np.array([[360 * turn], [0]]) for turn in turns])
        start, end = points[:, :-1], points[:, 1:]
        shown = ((np.maximum(start, end) >= low) & (np.minimum(start, end) <= high)).all(axis=0)
        points[:, ~(np.append(shown, False) | np.append(False, shown))] = np.nan
        points = _without_repeats(points, pixel)
        known = np.pad(np.isfinite(points[0]), 1)
        points[:, ~known[:-2] & ~known[2:]] = np.nan  # an island within one pixel
        found[kind] = _without_repeats(points, pixel)
    return {kind: points for kind, points in found.items() if points.size}


def _without_repeats(points: Floats, pixel: Floats) -> Floats:
    """Without each point that lies in the same pixel as the one before it, and each gap after a gap."""
    cells = np.nan_to_num(np.round(points / pixel), nan=0.5)
    return points[:, np.diff(cells, prepend=0.5).any(axis=0)]


def figure(
    extent: Extent, *, below: Sequence[fig.Trace] = (), above: Sequence[fig.Trace] = (), **layout: Any
) -> fig.Figure:
    """A map in true proportions, with traces below and above its lines. Their x is `extent.longitudes`."""
    drawn = [
        fig.line(x, y, color=PENS[kind][0], width=PENS[kind][1], hoverinfo="skip")
        for kind, (x, y) in lines(extent).items()
    ]
    frame = {"constrain": "domain", "showgrid": False, "mirror": True}
    to_scale = {"scaleanchor": "x", "scaleratio": extent.stretch, "constraintoward": "top"}
    return fig.figure(
        [*below, *drawn, *above],
        x="Longitude (°E)",
        y="Latitude (°N)",
        xaxis=frame | {"range": [extent.west, extent.east]},
        yaxis=frame | to_scale | {"range": [extent.south, extent.north]},
        **layout,
    )
