"""The autoencoder value of each pixel, and a product's series at the places of stations."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from soilresponse.errors import InputError, SiteDeclined
from soilresponse.grid.cluster import Cluster
from soilresponse.grid.job import Job
from soilresponse.grid.mapping import Meaning, Row, as_dataset, by_pixel
from soilresponse.grid.store import save_arrays
from soilresponse.inspection.flags import clean
from soilresponse.io.cubes.cube import Cube, find_layers
from soilresponse.io.cubes.files import CubeInput
from soilresponse.io.cubes.geometry import Grid, Tile
from soilresponse.published.autoencoder import KINDS, Autoencoder, windows
from soilresponse.reasons import sentences
from soilresponse.records import Ints, Site
from soilresponse.variables import VOLUMETRIC

TRAINING_PIXELS = 500  # judgement: they hold more year-long windows than the autoencoder learns from
OUTSIDE = "The value lies outside those that the autoencoder learnt from."


def _wetness(check: bool, site: Site) -> Row:
    try:
        return {"mean_theta": windows(clean(site) if check else site).bridged.mean(), "reason": ""}
    except SiteDeclined as declined:
        return {"mean_theta": np.nan, "reason": str(declined)}


def _pick(cube: Cube, pixels: Ints, tile: Tile) -> list[Site]:
    return [site for site in cube.sites(tile) if int(site.name) in pixels]


def _fetch(cube: Cube, pixels: Ints, cluster: Cluster, stage: str) -> list[Site]:
    tiles = [tile for tile in cube.tiles if np.isin(cube.grid.numbers(tile), pixels).any()]
    sites = [site for some in cluster.map(partial(_pick, cube, pixels), tiles, stage) for site in some]
    return sorted(sites, key=lambda site: int(site.name))


def _training_pixels(job: Job, check: bool) -> list[Site]:
    """Pixels spread evenly from the driest to the wettest, so that the scale spans the map."""
    tiles = job.run(partial(by_pixel, partial(_wetness, check)), "wetness", "Choosing pixels to learn from")
    wetness = tiles.maps()["mean_theta"]
    ranked = np.argsort(wetness, kind="stable")[: np.isfinite(wetness).sum()]
    chosen = ranked[np.linspace(0, len(ranked) - 1, min(TRAINING_PIXELS, len(ranked))).round().astype(int)]
    return [clean(site) if check else site for site in _fetch(job.cube, chosen, job.cluster, "Reading them")]


def pixels_at(
    stations: Sequence[Site], products: Mapping[str, Sequence[CubeInput]], within_km: float, job: Job
) -> tuple[list[Site], list[str]]:
    """The pixels that hold a station, labelled with their product, and a note on each product."""
    pixels, notes = [], []
    for number, (product, sources) in enumerate(products.items()):
        reading = replace(job.reading, variables={}) if number else job.reading
        layer = (find_layers(sources, None, reading, job.cluster.map) if number else job.cube.layers)["theta"]
        north, east = np.array([(site.lat, site.lon) for site in stations]).T
        cells = np.unique(layer.grid.cells_at(north, east, within_km))
        cells = cells[cells >= 0]
        if not cells.size:
            raise InputError(f"No station lies within {product}. Give their lat and lon with --sites.")
        at = np.divmod(cells[:, None], layer.grid.shape[1])
        lat, lon = (np.broadcast_to(v, layer.grid.shape)[at] for v in (layer.grid.lat, layer.grid.lon))
        cube = Cube.of({"theta": layer}, reading, Grid(("location",), lat, lon))
        ready = cube.along_time(job.folder / f"product-{number}", job.cluster.map)
        found = _fetch(ready, np.arange(len(cells)), job.cluster, f"Reading {product} at the stations")
        mark = f" ({number + 1})" if number else ""
        pixels += [
            replace(s, name=f"pixel {cells[int(s.name)]}{mark}", groups={"product": product}) for s in found
        ]
        read_as = f"; {cube.notes[0]}" if number else ""  # the first product is described with the maps
        notes.append(f"{product}: {len(found)} pixels with water content hold a station{read_as}")
    return pixels, notes


def _value(autoencoder: Autoencoder, check: bool, site: Site) -> Row:
    found = autoencoder.describe(clean(site) if check else site)
    row = {name: getattr(found, name) for name in ("auv", "auv_spread", "rmse", "type", "mean_theta")}
    return row | {
        "reason_code": found.reason_code,
        "reason": sentences(found.reasons, pixel=True) or (OUTSIDE if autoencoder.outside(found.auv) else ""),
    }


def map_auv(job: Job, autoencoder: Autoencoder | None, *, check: bool, **training: Any) -> xr.Dataset:
    """Each pixel's value and type. Without an autoencoder for the map's unit, one learns from the map."""
    cube, kept = job.cube, job.folder / "autoencoder.npz"
    if not kept.exists():  # once for a run: another machine that resumes it might train a little differently
        if autoencoder is None or autoencoder.theta_unit != cube.theta_unit:
            autoencoder = Autoencoder.fit(_training_pixels(job, check), **training)
        header, arrays = autoencoder.stored()
        save_arrays(kept, {"header": json.dumps(header), **arrays})
    with np.load(kept) as stored:
        autoencoder = Autoencoder.restored(json.loads(stored["header"].item()), dict(stored))
    maps = job.run(partial(by_pixel, partial(_value, autoencoder, check)), "values", "Encoding pixels").maps()
    maps["type"][maps["type"] == ""] = None
    unit = "m3 m-3" if cube.theta_unit == VOLUMETRIC else "1"
    meanings = {
        "auv": Meaning("autoencoder value, 1.9 to 7.0 over the training series"),
        "auv_spread": Meaning("standard deviation of the value over the years"),
        "type": Meaning("type of water content dynamics", flags=KINDS),
        "mean_theta": Meaning(f"mean water content ({cube.theta_unit})", unit),
        "rmse": Meaning("error of a year rebuilt from its value", unit),
        "reason_code": Meaning("the kind of that reason"),
        "reason": Meaning("why the pixel has no value, or what to know about it"),
    }
    return as_dataset(cube.grid, maps, meanings, title="Autoencoder values")
