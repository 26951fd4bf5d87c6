"""Rebuilds the coastlines and borders that maps show: src/soilresponse/report/assets/borders.npz.

    npm pack world-atlas@2.0.2 && tar xf world-atlas-2.0.2.tgz
    python benchmarks/borders.py package/countries-10m.json

That file holds the countries of Natural Earth 4.1.0 at 1:10 million (public domain) as TopoJSON, where each
stretch of outline is stored once. A stretch that two countries share is a border; any other is a coast.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from soilresponse.report import borders

# Judgement, in degrees: how far a line may move when it is simplified. Smaller islands are left out.
TOLERANCE = {"coast": 0.01, "border": 0.005}
LEAST_ISLAND = 0.1


def stretches(topology):
    """Each stretch's kind, and its longitudes and latitudes, cut where it crosses the date line."""

    def numbers(nested):
        if isinstance(nested, int):
            return [max(nested, ~nested)]  # a negative number is the stretch backwards
        return [number for part in nested for number in numbers(part)]

    uses = Counter(numbers([one["arcs"] for one in topology["objects"]["countries"]["geometries"]]))
    scale, origin = topology["transform"]["scale"], topology["transform"]["translate"]
    for number, count in sorted(uses.items()):
        points = np.cumsum(topology["arcs"][number], axis=0) * scale + origin
        at_edge = abs(points[:, 0]) > 179.99
        cuts = (abs(np.diff(points[:, 0])) > 180) | (at_edge[1:] & at_edge[:-1])
        for part in np.split(points, np.flatnonzero(cuts) + 1):
            island = (part[0] == part[-1]).all() and np.ptp(part, axis=0).max() < LEAST_ISLAND
            if len(part) > 1 and not island and part[:, 1].max() > -89:
                yield "border" if count > 1 else "coast", part


def simplified(points, tolerance):
    """The algorithm of Douglas and Peucker, with longitudes shortened to their length on the ground."""
    places = points[:, 0] * np.cos(np.radians(points[:, 1].mean())) + 1j * points[:, 1]
    kept, due = {0, len(points) - 1}, [(0, len(points) - 1)]
    while due:
        first, last = due.pop()
        chord, offsets = places[last] - places[first], places[first : last + 1] - places[first]
        distances = abs(offsets - chord * (offsets / (chord or 1)).real.clip(0, 1))
        if distances.max() > tolerance:
            kept.add(farthest := first + int(distances.argmax()))
            due += [(first, farthest), (farthest, last)]
    return points[sorted(kept)]


if __name__ == "__main__":
    found = list(stretches(json.loads(Path(sys.argv[1]).read_bytes())))
    arrays = {}
    for kind, tolerance in TOLERANCE.items():
        lines = [simplified(points, tolerance) for own, points in found if own == kind]
        units = np.round(np.hstack([line.T for line in lines]) / borders.UNIT_DEGREES).astype("<i4")
        arrays[f"{kind}_steps"] = np.diff(units, prepend=np.int32(0)).copy(order="C")
        arrays[f"{kind}_ends"] = np.cumsum(list(map(len, lines)), dtype="<i4")
        print(f"{kind}: {len(lines):,} lines, {units.shape[1]:,} points")
    np.savez_compressed(str(borders.FILE), **arrays)
