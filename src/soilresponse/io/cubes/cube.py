"""From files to one layer for each variable, on one grid and calendar, handed out tile by tile as sites."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
import xarray as xr
import zarr
from zarr.codecs import BloscCodec

from soilresponse.errors import InputError
from soilresponse.io.cubes.files import CubeInput, Piece, scan
from soilresponse.io.cubes.geometry import Grid, Tile, tile_shape
from soilresponse.io.cubes.layer import READINGS, Layer
from soilresponse.io.cubes.products import ACCUMULATIONS, GRIDDED, Field
from soilresponse.io.weather import SPIN_UP_DAYS, complete_weather
from soilresponse.records import DAY, UNITS, Dates, Floats, Ints, Site
from soilresponse.variables import PROPERTIES, RELATIVE, TEXTURES, VOLUMETRIC, Unit

# Judgement: these bear on memory and speed, not on results.
SLAB_VALUES = 12_000_000  # pixels times days that one task rewrites, in about 250 MB
LEAST_SLAB_DAYS = 64  # shorter slabs would make a tile's series a read of hundreds of small parts
MOST_OPENED = 40  # files that a tile may read from without rewriting, such as one a year
MOST_WASTE = 4  # a stored chunk may be this many times a tile before rewriting pays
FEW_FILES = 100  # are listed sooner than workers start

WEATHER = tuple(role for role in GRIDDED if role not in READINGS)
TMIN_TMAX = {"tmin_c", "tmax_c"}
# Like `Cluster.map`: yields `work(task)` for each task in order, wherever that runs.
MapTasks = Callable[..., Iterator[Any]]


@dataclass(frozen=True, kw_only=True)
class CubeOptions:
    """The options for reading grids."""

    variables: Mapping[str, str] = field(default_factory=dict)  # the file's name for one of ours
    accumulation: str | None = None
    depth_cm: float | None = None
    clay_pct: float | None = None
    chunk: int = 512  # pixels in a task: seconds of work, and some 100 MB for ten years

    def __post_init__(self) -> None:
        for role in set(self.variables) - set(GRIDDED):
            raise InputError(f"--variable {role}: before the = sign, give one of {', '.join(GRIDDED)}.")
        if self.accumulation not in (None, *ACCUMULATIONS):
            raise InputError(f"--accumulation {self.accumulation}: give one of {', '.join(ACCUMULATIONS)}.")
        if self.chunk < 1:
            raise InputError("--chunk: give a number of pixels, one or more.")
        if not all(PROPERTIES[key].low <= value <= PROPERTIES[key].high for key, value in self.given.items()):
            raise InputError("Give --depth in cm below the surface, and --clay from 0 to 100 %.")

    @property
    def given(self) -> dict[str, float]:
        """The properties that hold for all pixels."""
        return {key: value for key, value in vars(self).items() if key in PROPERTIES and value is not None}


@dataclass
class _LayerParts:
    """The pieces of one variable so far. Files share one grid, or each have a part of a list of locations."""

    grids: list[Grid] = field(default_factory=list)  # the distinct ones
    pieces: list[Piece] = field(default_factory=list)

    def add(self, piece: Piece, grid: Grid) -> None:
        first, offset = (self.pieces or [piece])[0], 0
        if (first.unit.relative, first.unit.rate) != (piece.unit.relative, piece.unit.rate):
            raise InputError(f"{first.file} and {piece.file} differ in the unit of {first.field.name}.")
        for number, known in enumerate(self.grids):
            if known.matches(grid):
                self.grids[number] = known.merged(grid)
                break
            if len(known.dims) == 2 or known.dims != grid.dims:
                raise InputError(
                    f"{first.file} and {piece.file} have {first.field.name} on different grids. "
                    "Give one product, cut to one region."
                )
            offset += known.size
        else:
            self.grids.append(grid)
        self.pieces.append(replace(piece, first_cell=offset))

    def layer(self) -> Layer:
        seen: dict[tuple[int, int], Piece] = {}
        for piece in self.pieces if len(self.pieces) > 1 else ():
            for stamp in piece.stamps:
                earlier = seen.setdefault((piece.first_cell, int(stamp.astype(int))), piece)
                if earlier is not piece:
                    raise InputError(
                        f"{earlier.file} and {piece.file} both have {piece.field.name} for {stamp}. "
                        "Give one version and one overpass, and each time once."
                    )
        pieces = sorted(self.pieces, key=lambda piece: piece.stamps[0])
        return Layer(pieces[0].field.role, Grid.joined(self.grids).completed(), pieces)


def _layers_in(
    sources: Sequence[CubeInput], roles: Collection[str], reading: CubeOptions, map_tasks: MapTasks
) -> dict[str, Layer]:
    """The layers that the sources have for these roles."""
    found: dict[str, dict[str, _LayerParts]] = defaultdict(lambda: defaultdict(_LayerParts))
    here = len(sources) <= FEW_FILES or any(isinstance(source, xr.Dataset) for source in sources)
    chosen = {role: reading.variables.get(role) for role in roles}
    for finds in map_tasks(partial(scan, chosen), sources, "Listing files", here=here):
        for piece, grid in finds:
            found[piece.field.role][piece.field.name].add(piece, grid)
    for role, named in found.items():
        if len(named) > 1:
            choices = " or ".join(f"--variable {role}={name}" for name in named)
            raise InputError(f"The input has {len(named)} variables for {role}. Choose with {choices}.")
    return {role: parts.layer() for role, named in found.items() for parts in named.values()}


def find_layers(
    soil: Sequence[CubeInput], weather: Sequence[CubeInput] | None, reading: CubeOptions, map_tasks: MapTasks
) -> dict[str, Layer]:
    """The layers that an analysis needs; with `weather` None, water content alone."""
    roles = ("theta",) if weather is None else tuple(GRIDDED)
    layers = _layers_in(weather, WEATHER, reading, map_tasks) if weather else {}
    if weather and not layers:
        raise InputError(
            "--weather holds no known weather variable. Name one, as in --variable precip_mm=NAME."
        )
    layers = _layers_in(soil, [role for role in roles if role not in layers], reading, map_tasks) | layers
    for role, name in reading.variables.items():
        if role in roles and role not in layers:
            raise InputError(f"--variable {role}={name}: no input has a variable {name}.")
    if "theta" not in layers:
        raise InputError(
            "The input has no known variable of water content. Name it with --variable theta=NAME."
        )
    if weather is not None:
        if "precip_mm" not in layers:
            raise InputError(
                "The input has no rain. Give --weather FILE, or name it with --variable precip_mm=NAME."
            )
        if "pet_mm" in layers:
            unused = set(WEATHER) - set(UNITS) - (set() if "tair_c" in layers else TMIN_TMAX)
            layers = {role: layer for role, layer in layers.items() if role not in unused}
        elif not ("tair_c" in layers or set(layers) >= TMIN_TMAX) or not layers["theta"].grid.placed:
            raise InputError(
                "The input has no PET, nor air temperature and latitudes to work it out from. "
                "Give --weather FILE, or name one with --variable pet_mm=NAME or tair_c=NAME."
            )
        elif "tair_c" in layers and layers["tair_c"].steps_a_day >= 8:  # enough to catch the day's extremes
            layers |= {role: replace(layers["tair_c"], role=role) for role in TMIN_TMAX if role not in layers}
    return {role: layers[role].checked(reading.accumulation) for role in GRIDDED if role in layers}


@dataclass(frozen=True, eq=False)
class Cube:
    """The layers of an analysis, for the pixels of `grid`."""

    grid: Grid
    days: Dates
    layers: Mapping[str, Layer]
    properties: Mapping[str, Floats | float]  # of the soil; each broadcasts to the grid's shape
    tile: tuple[int, int]
    rain_grid: Grid | None = None  # where it is not that of the pixels
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, layers: Mapping[str, Layer], reading: CubeOptions, grid: Grid | None = None) -> Self:
        """On the grid of the water content, or at other places."""
        theta, grid = layers["theta"], grid or layers["theta"].grid
        first, last = theta.span
        start = max(min(layer.span[0] for layer in layers.values()), first - SPIN_UP_DAYS * DAY)
        properties: dict[str, Any] = {"depth_cm": theta.field.depth_cm, **grid.properties, **reading.given}
        stored = theta.pieces[0].chunks[1:]
        fitting = grid is theta.grid and _along_time(theta, reading.chunk)
        tile = tile_shape(grid.shape, reading.chunk, stored if fitting else (1, 1))
        layers = {
            role: replace(one, grid=grid) if one.grid.matches(grid) else one for role, one in layers.items()
        }
        rain = layers["precip_mm"].grid if "precip_mm" in layers else grid
        cube = cls(
            grid, np.arange(start, last + DAY), layers, properties, tile, None if rain is grid else rain
        )
        return replace(cube, notes=tuple(map(cube._describe, layers.values())))

    @property
    def tiles(self) -> list[Tile]:
        return self.grid.tiles(self.tile)

    @property
    def theta_unit(self) -> str:
        return RELATIVE if self.layers["theta"].unit.relative else VOLUMETRIC

    def _describe(self, layer: Layer) -> str:
        """A line on what was understood. Refuses a layer that misses the pixels or their period."""
        own, name = layer.field, f"{layer.pieces[0].file}: {layer.field.name}"
        first, last = self.layers["theta"].span
        if layer.span[0] > last or layer.span[1] < first:
            raise InputError(
                f"{name} covers {' to '.join(map(str, layer.span))}, the water content {first} to {last}."
            )
        facts = [f"{layer.span[0]} to {layer.span[1]}"]
        facts += [self.theta_unit] if layer.role == "theta" else []
        if own.flag:
            facts += [f"kept where {own.flag} is {' or '.join(map(str, own.good))}"]
        elif layer.role == "theta" and own.product and not np.isfinite(own.valid).any():
            facts += ["no quality flag in the file"]
        facts += {"hour": ["hourly totals"], "midnight": ["totals since midnight"]}.get(layer.clock, [])
        if layer.grid is not self.grid:
            parts = self.grid.tiles(tile_shape(self.grid.shape, SLAB_VALUES // 10))
            outside = sum(int((self.cells(layer, part) < 0).all(axis=0).sum()) for part in parts)
            if outside == self.grid.size:
                raise InputError(
                    f"{name} covers none of the places. Check the latitudes and longitudes of both."
                )
            points = len(layer.grid.offsets_in(self.grid))
            facts += [f"the mean of {points} points in each pixel" if points > 1 else "from the nearest cell"]
            facts += [f"{outside:,} places lie outside its grid"] if outside else []
        called = f"{own.name} ({own.product})" if own.product else own.name
        return f"{layer.role}: {', '.join(facts if called == layer.role else [called, *facts])}"

    def cells(self, layer: Layer, tile: Tile) -> Ints:
        """The layer's cells on (point, pixel of a tile). A pixel has several points in a finer layer."""
        if layer.grid is self.grid:
            return self.grid.numbers(tile)[None]
        points = (self.grid.moved(*by).positions(tile) for by in layer.grid.offsets_in(self.grid))
        return np.array([layer.grid.cells_at(lat, lon) for lat, lon in points])

    def daily(self, layer: Layer, tile: Tile, days: slice = slice(None)) -> Floats:
        """The layer's values on (day, pixel of a tile): the mean over those points that have one."""
        cells = self.cells(layer, tile)
        values = layer.daily(cells.ravel(), self.days[days])
        if len(cells) == 1:
            return values
        return np.ma.masked_invalid(values.reshape(-1, *cells.shape), copy=False).mean(axis=1).filled(np.nan)

    def sites(self, tile: Tile) -> Iterator[Site]:
        """A tile's pixels that have any water content, each named by its flat index."""

        def read(layer: Layer) -> Floats:
            return np.ascontiguousarray(self.daily(layer, tile).T)

        theta = read(self.layers["theta"])
        present = np.flatnonzero(np.isfinite(theta).any(axis=1))
        if not present.size:
            return
        daily = {role: theta if role == "theta" else read(layer) for role, layer in self.layers.items()}
        fixed = {name: self.grid.within(tile, values) for name, values in self.properties.items()}
        lat, lon = self.grid.positions(tile)
        fixed |= {"lat": lat, "lon": (lon + 180) % 360 - 180}
        numbers = self.grid.numbers(tile)
        cells = self.rain_grid.cells_at(lat, lon) if self.rain_grid else np.full(len(lat), -1)
        for at in present:
            facts: dict[str, Any] = {name: float(values[at]) for name, values in fixed.items()}
            facts["texture"] = TEXTURES[int(code)] if (code := facts.get("texture", -1)) >= 0 else ""
            facts["weather_from"] = f"cell {cells[at]}" if cells[at] >= 0 else ""
            yield self._site(str(numbers[at]), {role: values[at] for role, values in daily.items()}, facts)

    def _site(self, name: str, series: Mapping[str, Floats], facts: Mapping[str, Any]) -> Site:
        """One pixel, with the spin-up and the completed weather that a station would get."""
        first, last = np.flatnonzero(np.isfinite(series["theta"]))[[0, -1]]
        start = max(first - SPIN_UP_DAYS, 0)
        daily = {key: own[start:].astype(float) for key, own in series.items() if not np.isnan(own).all()}
        complete_weather(daily, self.days[start:], slice(first - start, last + 1 - start), facts)
        kept = {key: daily[key] for key in daily.keys() & UNITS}
        return Site.of(name, self.days[start:], theta_unit=self.theta_unit, **kept, **facts).trimmed()

    def along_time(self, folder: Path, map_tasks: MapTasks) -> Self:
        """The same cube, after rewriting into `folder` each layer that is slow to read by tile."""
        layers = dict(self.layers)
        for role, layer in self.layers.items():
            if not (layer.grid is self.grid and _along_time(layer, self.tile[0] * self.tile[1])):
                layers[role] = self._rewritten(layer, folder / role, map_tasks)
        return replace(self, layers=layers)

    def _rewritten(self, layer: Layer, folder: Path, map_tasks: MapTasks) -> Layer:
        """Each task writes one shard, a band of tiles over a slab of days, and then marks it as whole."""
        stored_days = max(piece.chunks[0] for piece in layer.pieces) // layer.steps_a_day
        budget = SLAB_VALUES // len(layer.grid.offsets_in(self.grid))
        slab = min(max(budget // self.grid.size, stored_days, LEAST_SLAB_DAYS), len(self.days))
        rows, columns = tile_shape(self.grid.shape, budget // slab, self.tile)
        band = (rows + -rows % self.tile[0], columns + -columns % self.tile[1])
        dims, store = ("day", "row", "column"), folder / "series.zarr"
        if not any(folder.glob("*.done")):
            zarr.open_group(store, mode="w").create_array(
                layer.role,
                shape=(len(self.days), *self.grid.shape),
                chunks=(slab, *self.tile),
                shards=(slab, *band),
                dtype=layer.dtype,
                fill_value=np.nan,
                compressors=BloscCodec(cname="lz4", shuffle="shuffle"),
                dimension_names=dims,
            )
        slabs = [slice(day, day + slab) for day in range(0, len(self.days), slab)]
        shards = list(product(self.grid.tiles(band), slabs))
        due = [
            (*shard, mark) for n, shard in enumerate(shards) if not (mark := folder / f"{n}.done").exists()
        ]
        here = any(not isinstance(piece.source, Path) for piece in layer.pieces)  # a Dataset stays here
        rewrite = partial(replace(self, layers={})._rewrite, layer, store)  # workers need no other layer
        stage = f"Rewriting {layer.role} along time"
        list(map_tasks(rewrite, due, stage, done=len(shards) - len(due), here=here))
        variable, unit = Field(layer.role, layer.role), Unit("ours", rate=True, relative=layer.unit.relative)
        stamps, double = self.days.astype("datetime64[s]"), layer.dtype is np.float64
        piece = Piece(store, None, variable, unit, dims[1:], dims[0], stamps, (slab, *self.tile), double)
        return Layer(layer.role, self.grid, [piece])

    def _rewrite(self, layer: Layer, store: Path, shard: tuple[Tile, slice, Path]) -> None:
        band, days, mark = shard
        if self.cells(layer, band).max() >= 0:
            values = self.daily(layer, band, days).reshape(-1, *(part.stop - part.start for part in band))
            zarr.open_array(store / layer.role, mode="r+")[days, *band] = values
        mark.touch()


def _along_time(layer: Layer, pixels: int) -> bool:
    """Whether a tile's whole series can be read without reading much else."""
    return len(layer.pieces) <= MOST_OPENED and all(
        isinstance(piece.source, Path)
        and not piece.ragged
        and piece.chunks[0] >= LEAST_SLAB_DAYS
        and piece.chunks[1] * piece.chunks[2] <= MOST_WASTE * pixels
        for piece in layer.pieces
    )
