"""The layout of a small map of stations, in pixels, with a scale and no base map."""

from collections.abc import Sequence
from typing import Any

import numpy as np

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
    east = ((lon - lon[0] + 180) % 360 - 180) * np.cos(np.radians(lat.mean())) * KM_PER_DEGREE
    south = -lat * KM_PER_DEGREE
    km_per_pixel = max(np.ptp(east) / (WIDTH - 2 * MARGIN), np.ptp(south) / (MOST_HEIGHT - 2 * MARGIN))
    if not km_per_pixel:
        return None
    xs = np.round(WIDTH / 2 + (east - (east.min() + east.max()) / 2) / km_per_pixel).astype(int).tolist()
    ys = np.round(MARGIN + (south - south.min()) / km_per_pixel).astype(int).tolist()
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
        "height": max(ys) + MARGIN + LINE,
        "radius": RADIUS,
        "scale": scale,
        "marks": marks,
    }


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
