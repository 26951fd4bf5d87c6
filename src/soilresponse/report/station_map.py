"""The layout of a small map of stations, in pixels, with a scale, coastlines and borders."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from soilresponse.records import Floats
from soilresponse.report import borders
from soilresponse.trafficability.stations import Outlook

WIDTH, MOST_HEIGHT, MARGIN = 360, 300, 34
KM_PER_DEGREE = 111.2
LETTER, LINE, RADIUS = 6.8, 13, 9  # a label's letter width and height, and a station's mark
Box = tuple[float, float, float, float]  # left, top, right, bottom


def layout(outlooks: Sequence[Outlook]) -> dict[str, Any] | None:
    """An equirectangular map, if stations lie in two places or more.

    A mark has its station's place in `outlooks`, its centre, and its label's centre if there is room for one.
    """
    placed = [place for place, one in enumerate(outlooks) if np.isfinite(one.lat + one.lon)]
    if not placed:
        return None
    lat, lon = np.array([(outlooks[place].lat, outlooks[place].lon) for place in placed]).T
    inner = borders.Extent.around(lat, lon)
    wide, high = (inner.east - inner.west) / inner.stretch, inner.north - inner.south
    degrees = max(wide / (WIDTH - 2 * MARGIN), high / (MOST_HEIGHT - 2 * MARGIN))  # of latitude, in a pixel
    if not degrees:
        return None
    height, km_per_pixel = round(high / degrees) + 2 * MARGIN + LINE, degrees * KM_PER_DEGREE
    middle, aside = (inner.west + inner.east) / 2, WIDTH / 2 * degrees * inner.stretch
    north = inner.north + MARGIN * degrees
    shown = borders.Extent(middle - aside, middle + aside, north - height * degrees, north)

    def pixels(lon: Floats, lat: Floats) -> Floats:
        return np.round([(lon - shown.west) / inner.stretch / degrees, (north - lat) / degrees])

    xs, ys = pixels(inner.longitudes(lon), lat).astype(int).tolist()
    taken: list[Box] = [(x - RADIUS, y - RADIUS, x + RADIUS, y + RADIUS) for x, y in zip(xs, ys, strict=True)]
    marks = [
        (place, x, y, _label(outlooks[place].station, x, y, taken))
        for place, x, y in zip(placed, xs, ys, strict=True)
    ]
    scale_km = 10.0 ** np.floor(np.log10(km_per_pixel * WIDTH / 2))
    scale = (
        f"{scale_km:g} km" if scale_km >= 1 else f"{1000 * scale_km:g} m",
        round(scale_km / km_per_pixel),
    )
    return {
        "width": WIDTH,
        "height": height,
        "radius": RADIUS,
        "scale": scale,
        "marks": marks,
        "lines": {kind: _path(pixels(*line)) for kind, line in borders.lines(shown, WIDTH // 2).items()},
    }


def _path(points: Floats) -> str:
    """SVG's path through points on (2, point) with NaN after each line, in steps, which pack well.

    >>> _path(np.array([[1, 3, np.nan, 5, 5, np.nan], [1, 0, np.nan, 5, 7, np.nan]]))
    'M1 1l2 -1M5 5l0 2'
    """
    lines = np.split(points.T, np.flatnonzero(np.isnan(points[0])) + 1)[:-1]
    return "".join(
        "M{:.0f} {:.0f}l".format(*line[0]) + " ".join(map(str, np.diff(line[:-1].astype(int), axis=0).flat))
        for line in lines
    )


def _label(name: str, x: int, y: int, taken: list[Box]) -> tuple[int, int] | None:
    """The first free place above, below, right or left of a mark. Its box joins `taken`."""
    half, rise = LETTER * len(name) / 2, RADIUS + LINE / 2 + 1
    aside = RADIUS + half + 2
    for across, down in ((x, y - rise), (x, y + rise), (x + aside, y), (x - aside, y)):
        left, top, right, bottom = box = (across - half, down - LINE / 2, across + half, down + LINE / 2)
        covers = any(left < b[2] and b[0] < right and top < b[3] and b[1] < bottom for b in taken)
        if left >= 0 and right <= WIDTH and not covers:
            taken.append(box)
            return round(across), round(down)
    return None
