"""Where pixels lie, which cell of another grid each falls in, and how a grid is cut into tiles."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
lazy from scipy.spatial import KDTree

from soilresponse.errors import InputError
from soilresponse.records import Floats, Ints
from soilresponse.variables import PROPERTIES, TEXTURES, texture_class

type Tile = tuple[slice, slice]

EARTH_RADIUS_KM = 6371.0  # the mean radius, by convention

# Judgement.
LISTED_REACH_KM = 25.0  # a listed location stands for this much around it: half a SMAP pixel's diagonal
MOST_POINTS = 4  # along each side of a pixel, at which finer weather is read
SAME_DEGREES = 1e-3  # about 100 m, which covers coordinates stored with few digits

_NAMES = {"lat": ("lat", "latitude", "cell_lat"), "lon": ("lon", "longitude", "cell_lon")}
_UNITS = {"lat": ("degrees_north", "degree_north"), "lon": ("degrees_east", "degree_east")}


@dataclass(frozen=True, eq=False)
class Grid:
    """Rows and columns of pixels; a list of locations is one column. `lat` and `lon` broadcast to `shape`."""

    dims: tuple[str, ...]  # the file's own: two for an image, one for a list, none for a point
    lat: Floats
    lon: Floats
    properties: Mapping[str, Floats] = field(default_factory=dict)  # of each pixel's soil
    labels: Mapping[Hashable, xr.Variable] = field(default_factory=dict)  # the file's own coordinates
    mapping: Mapping[str, Any] = field(default_factory=dict)  # its CF grid mapping

    @classmethod
    def of(cls, dataset: xr.Dataset, dims: tuple[str, ...], mapping: str = "") -> Self:
        """The grid of a variable with these spatial dimensions. Positions are NaN if the file has none."""
        lat, lon = (_position(dataset, dims, axis) for axis in _NAMES)
        if len(dims) == 2 and lat.dims == dims[1:]:
            dims = dims[::-1]
        north, east = (
            np.reshape(v.set_dims(dims).values, [v.sizes.get(dim, 1) for dim in (*dims, "", "")[:2]])
            for v in (lat.astype(float), lon.astype(float))
        )
        north, east = np.where(abs(north) <= 90, north, np.nan), np.where(abs(east) <= 360, east, np.nan)
        rows, columns = np.fmax.reduce(north, 1, keepdims=True), np.fmax.reduce(east, 0, keepdims=True)
        if len(dims) == 2 and _agree(north, rows) and _agree(east, columns):
            north, east = rows, columns  # SMAP repeats its two axes over whole images, with gaps
        labels: dict[Hashable, xr.Variable] = {
            dim: xr.Variable(dim, dataset[dim].values, dataset[dim].attrs)
            for dim in dims
            if dim in dataset.variables
            and dim not in _NAMES["lat"] + _NAMES["lon"]
            and not isinstance(dataset.indexes.get(dim), pd.MultiIndex)
        }
        sizes, shape = {dim: dataset.sizes[dim] for dim in dims}, np.broadcast(north, east).shape
        properties = {
            name: _property(name, dataset.variables[name].set_dims(sizes)).reshape(shape)
            for name in (*PROPERTIES, "texture")
            if name in dataset.variables and name not in _NAMES and set(dataset[name].dims) <= set(dims)
        }
        return cls(
            dims, north, east, properties, labels, dataset[mapping].attrs if mapping in dataset else {}
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self.lat.shape, self.lon.shape)

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def placed(self) -> bool:
        """Whether any pixel's position is known."""
        return bool(np.isfinite(self.lat).any() and np.isfinite(self.lon).any())

    @property
    def has_axes(self) -> bool:
        """Whether each row has one latitude and each column one longitude."""
        return len(self.dims) == 2 and self.lat.shape[1] == self.lon.shape[0] == 1

    def matches(self, other: Self) -> bool:
        """Whether both have the same pixels in the same order, as far as both know them."""
        if self.shape != other.shape:
            return False
        if self.placed and other.placed:
            return _agree(self.lat, other.lat) and _agree(self.lon, other.lon)
        return self.dims == other.dims and all(
            own.equals(other.labels.get(dim, own)) for dim, own in self.labels.items()
        )

    def merged(self, other: Self) -> Self:
        """With the positions that only the other one knows."""
        return replace(self, lat=np.fmax(self.lat, other.lat), lon=np.fmax(self.lon, other.lon))

    def completed(self) -> Self:
        """With positions for the rows and columns that no image covered."""
        if not self.has_axes:
            return self
        lat = np.degrees(np.arcsin(_continued(np.sin(np.radians(self.lat[:, 0]))).clip(-1, 1)))  # equal-area
        return replace(
            self, lat=np.where(np.isnan(self.lat), lat[:, None], self.lat), lon=_continued(self.lon[0])[None]
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Lists of locations, one after another."""
        if len(parts) == 1:
            return parts[0]
        shared = [name for name in parts[0].properties if all(name in part.properties for part in parts)]
        lat, lon = np.vstack([part.lat for part in parts]), np.vstack([part.lon for part in parts])
        return cls(parts[0].dims, lat, lon, {n: np.vstack([p.properties[n] for p in parts]) for n in shared})

    def within(self, tile: Tile, values: Floats | float) -> Floats:
        """Values that broadcast to the grid's shape, at a tile's pixels, row by row."""
        return np.broadcast_to(values, self.shape)[tile].ravel()

    def positions(self, tile: Tile) -> tuple[Floats, Floats]:
        """Latitude and longitude of a tile's pixels."""
        return self.within(tile, self.lat), self.within(tile, self.lon)

    def numbers(self, tile: Tile) -> Ints:
        """The flat index of each of a tile's pixels."""
        rows, columns = (np.arange(part.start, part.stop) for part in tile)
        return (rows[:, None] * self.shape[1] + columns).ravel()

    def tiles(self, shape: tuple[int, int]) -> list[Tile]:
        """The whole grid in tiles of at most this shape, row by row."""
        rows, columns = (
            [slice(start, min(start + step, total)) for start in range(0, total, step)]
            for total, step in zip(self.shape, shape, strict=True)
        )
        return list(product(rows, columns))

    def cells_at(self, lat: Floats, lon: Floats, listed_reach_km: float = LISTED_REACH_KM) -> Ints:
        """The flat index of the cell that holds each place; -1 outside the grid."""
        if not self.placed:  # a single series without a position holds everywhere
            return np.full(len(lat), -1 if self.dims else 0)
        if self.has_axes and min(self.shape) > 1:
            row = _nearest(self.lat[:, 0], lat)
            axis = np.unwrap(self.lon[0], period=360)
            column = _nearest(axis, (lon - axis.mean() + 180) % 360 + axis.mean() - 180)
            return np.where((row >= 0) & (column >= 0), row * self.shape[1] + column, -1)
        tree, placed, reach_km = self._tree
        known, cells = np.isfinite(lat + lon), np.full(len(lat), -1)
        found = tree.query(
            _in_space(lat[known], lon[known]), distance_upper_bound=reach_km or listed_reach_km
        )[1]
        cells[known] = np.append(placed, -1)[found]
        return cells

    def offsets_in(self, pixels: Self) -> list[tuple[float, float]]:
        """Points over a pixel, in pixels north and east of its centre: about one in each of our cells."""
        if self is pixels or not all(g.placed and g.has_axes and min(g.shape) > 1 for g in (self, pixels)):
            return [(0.0, 0.0)]
        ratios = (
            np.median(theirs) / np.median(ours) for ours, theirs in zip(self.steps, pixels.steps, strict=True)
        )
        counts = (int(np.clip(round(ratio), 1, MOST_POINTS)) for ratio in ratios)
        return list(product(*((np.arange(count) + 0.5) / count - 0.5 for count in counts)))

    @property
    def steps(self) -> tuple[Floats, Floats]:
        """The height of each row and the width of each column in degrees, where the grid has axes."""
        return abs(np.gradient(self.lat, axis=0)), abs(np.gradient(np.unwrap(self.lon, period=360), axis=1))

    def moved(self, north: float, east: float) -> Self:
        """The same grid, that many pixels away."""
        if not (north or east):
            return self
        height, width = self.steps
        return replace(self, lat=self.lat + north * height, lon=self.lon + east * width)

    @cached_property
    def _tree(self) -> tuple[Any, Ints, float]:

        points = _in_space(*self.positions((slice(None), slice(None))))
        placed = np.flatnonzero(np.isfinite(points).all(axis=1))
        tree, reach_km = KDTree(points[placed]), 0.0
        if min(self.shape) > 1 and len(placed) > 1:  # a projected image: half a cell's diagonal
            reach_km = 0.75 * np.median(tree.query(tree.data[:: len(placed) // 100 + 1], k=2)[0][:, 1])
        return tree, placed, reach_km


def _property(name: str, variable: xr.Variable) -> Floats:
    """NaN where a value is impossible. A texture, as text or CF flags, becomes its place in `TEXTURES`."""
    if name != "texture":
        values = variable.values.astype(float)
        return np.where(PROPERTIES[name].outside(values), np.nan, values)
    flags = np.ravel(variable.attrs.get("flag_values", ()))
    words = dict(zip(flags, variable.attrs.get("flag_meanings", "").split(), strict=False))
    codes, found = pd.factorize(variable.values.ravel())
    classes = [texture_class(str(words.get(value, np.array(value).astype(str)))) for value in found]
    return np.array([TEXTURES.index(one) if one else np.nan for one in (*classes, "")])[codes]


def _position(dataset: xr.Dataset, dims: tuple[str, ...], axis: str) -> xr.Variable:
    fitting = {str(name): v for name, v in dataset.variables.items() if set(v.dims) <= set(dims)}
    named = [v for name, v in fitting.items() if name.lower().removesuffix("_pm") in _NAMES[axis]]
    found = named + [v for v in fitting.values() if v.attrs.get("units") in _UNITS[axis]]
    if len(dims) > 2:
        raise InputError(f"It has the dimensions {', '.join(dims)} besides time. Select one level or member.")
    if found and found[0].dims:
        return found[0].to_base_variable()
    own = dims[-1:] if axis == "lon" else dims[:1]
    one = found[0].values if found and len(dims) < 2 else np.nan  # of a point, or all along a transect
    return xr.Variable(own, np.full([dataset.sizes[dim] for dim in own], one))


def _agree(one: Floats, other: Floats) -> bool:
    return not (abs(one - other) > SAME_DEGREES).any()


def _continued(axis: Floats) -> Floats:
    known = np.flatnonzero(np.isfinite(axis))
    if not 2 <= len(known) < len(axis):
        return axis
    line = np.polyval(np.polyfit(known, axis[known], 1), np.arange(len(axis)))
    return np.where(np.isnan(axis), line + np.interp(range(len(axis)), known, (axis - line)[known]), axis)


def _nearest(axis: Floats, values: Floats) -> Ints:
    order = np.argsort(axis)
    reach = 0.501 * np.diff(axis[order]).max()
    found = pd.Index(axis[order]).get_indexer(values, method="nearest", tolerance=reach)
    return np.where(found >= 0, order[found], -1)


def _in_space(lat: Floats, lon: Floats) -> Floats:
    north, east = np.radians(lat), np.radians(lon)
    axes = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    return EARTH_RADIUS_KM * np.column_stack(axes)


def tile_shape(shape: tuple[int, ...], pixels: int, unit: tuple[int, ...] = (1, 1)) -> tuple[int, int]:
    """A squarish tile of about that many pixels, in whole multiples of `unit`.

    >>> tile_shape((406, 964), 512), tile_shape((406, 964), 512, (10, 10)), tile_shape((412, 1), 100)
    ((22, 23), (20, 20), (100, 1))
    """
    rows = max(int(pixels**0.5), pixels // shape[1])
    rows = min(max(rows // unit[0], 1) * unit[0], shape[0])
    return rows, min(max(pixels // rows // unit[1], 1) * unit[1], shape[1])
