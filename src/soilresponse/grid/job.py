"""What the three grid commands have in common: from the inputs to finished maps on disk."""

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from soilresponse.errors import InputError
from soilresponse.grid.cluster import Cluster, Progress
from soilresponse.grid.mapping import Analysis, Tiles
from soilresponse.grid.store import COMPARISON_FILE, REPORT_FILE, Store, fingerprint, read_maps, save_arrays
from soilresponse.io.cubes.cube import Cube, CubeOptions, find_layers
from soilresponse.io.cubes.files import CubeInput, companion
from soilresponse.io.cubes.geometry import Tile
from soilresponse.io.output import Content, Run
from soilresponse.periods import Span
from soilresponse.report import maps as pages


@dataclass(frozen=True)
class Job:
    """What an analysis gets to work with."""

    cube: Cube  # ready to be read tile by tile
    folder: Path  # for whatever a resumed run can use again
    cluster: Cluster
    reading: CubeOptions

    def run(self, analysis: Analysis, name: str, stage: str) -> Tiles:
        """The analysis of all tiles, kept under this name. Those of an earlier attempt are used again."""
        tiles, every = Tiles(self.cube, self.folder / name), self.cube.tiles
        due = [tile for tile in every if not tiles.path(tile).exists()]
        list(self.cluster.map(partial(_compute, tiles, analysis), due, stage, done=len(every) - len(due)))
        if not all(tiles.path(tile).exists() for tile in due):
            raise InputError(
                f"The workers do not share {self.folder} with this machine. Choose an --out they do."
            )
        return tiles


def _compute(tiles: Tiles, analysis: Analysis, tile: Tile) -> None:
    save_arrays(tiles.path(tile), analysis(tiles.cube.sites(tile)))


def run_job(
    analyse: Callable[[Job], xr.Dataset],
    run: Run,
    soil: Sequence[CubeInput],
    weather: Sequence[CubeInput] | None,
    out: str | os.PathLike[str] | None,
    *,
    more_inputs: Sequence[CubeInput] = (),
    event: Span | None = None,
    scheduler: Any = None,
    workers: int | None = None,
    overwrite: bool = False,
    report: bool = True,
    progress: bool = True,
    **reading_options: Any,
) -> xr.Dataset:
    """Make the maps, or resume making them. Without `out` they are kept in memory only."""
    reading, sources = CubeOptions(**reading_options), [*soil, *(weather or ()), *more_inputs]
    run = replace(run, options={**run.options, **asdict(reading)})
    with ExitStack() as stack:
        if out is None and scheduler is not None:
            raise InputError("A cluster needs `out`, in a folder that it shares with this machine.")
        scratch = out or Path(stack.enter_context(tempfile.TemporaryDirectory())) / "maps.nc"
        path = Path(scratch).expanduser().resolve()
        if any(isinstance(source, Path) and path.is_relative_to(source) for source in sources):
            raise InputError(f"{out} is an input or lies within one. Choose another --out.")
        shown = stack.enter_context(Progress(progress))
        marks = " ".join(fingerprint(group or ()) for group in (soil, weather, more_inputs))
        store = stack.enter_context(Store(path, run, marks, overwrite=overwrite).claimed())
        stack.push(partial(_on_interrupt, shown if out else None))
        if store.finished:
            shown.note(f"{out} already holds these maps.")
            maps = read_maps(path)
            if report and not companion(path, REPORT_FILE).exists():
                store.add_report(pages.page(maps))
            return maps
        with Cluster(shown, scheduler, workers) as cluster:
            cube = Cube.of(find_layers(soil, weather, reading, cluster.map), reading)
            first, last = cube.layers["theta"].span
            if event and (event.end < first or event.start > last):
                raise InputError(
                    f"--event ({event}) lies outside the records, which run from {first} to {last}."
                )
            for line in cube.notes:
                shown.note(line)
            cube = cube.along_time(store.folder / "series", cluster.map)
            maps = analyse(Job(cube, store.folder, cluster, reading))
        notes = [*cube.notes, *maps.attrs.get("comment", "").splitlines()]
        maps = maps.assign_attrs(
            theta_unit=cube.theta_unit, period=f"{first} {last}", comment="\n".join(notes)
        )
        files: dict[str, Content] = {REPORT_FILE: pages.page(maps)} if report and out else {}
        if len(pairs := pages.comparison(maps)):
            files[COMPARISON_FILE] = pairs
        store.publish(maps, files)
        return read_maps(path) if out else stack.enter_context(read_maps(path)).load()


def _on_interrupt(shown: Progress | None, kind: object, *_: object) -> None:
    if shown and kind is KeyboardInterrupt:
        shown.note("Interrupted. The same command resumes the run.")
