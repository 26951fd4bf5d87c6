"""The sensors that each station is known to have, and those of them that the input lacks.

The missing one may be the wet one, so each site carries the names of those missing at its station.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from soilresponse.io.stations import undated
from soilresponse.records import DAY, Site, name_key, station_of


class LostFile(NamedTuple):
    """A file among the inputs that gave no readings."""

    path: Path
    station: str  # as the network file gives it; else empty


@dataclass
class Inventory:
    """What the reader learns of sensors and files as it goes. Stations are held by their `name_key`."""

    expected: dict[str, str] = field(default_factory=dict)  # sensor or station -> its station, if stated
    listed: set[str] = field(default_factory=set)  # the names in the table of sites and the network file
    # Stations named by a file, which may be a listed one renamed.
    unlisted: set[str] = field(default_factory=set)
    retired: dict[str, np.datetime64] = field(default_factory=dict)
    lost: list[LostFile] = field(default_factory=list)
    names: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # found -> stations
    files: dict[str, set[Path]] = field(default_factory=lambda: defaultdict(set))  # station -> its files
    placed: set[Path] = field(default_factory=set)  # files whose station the network file gives

    def found(self, site: Site, names: Iterable[str], files: Iterable[Path]) -> None:
        """A site is there, under each of these names."""
        for name in (*names, site.station):
            self.names[name].add(name_key(site.station))
        self.files[name_key(site.station)].update(files)

    def absent(self) -> dict[str, str]:
        """The expected sensors that no file holds, each with its station."""
        present = {name_key(name) for name in (*self.names, *self.retired)}
        return {
            name: station or station_of(name, self.names)
            for name, station in self.expected.items()
            if name_key(name) not in present
        }

    def mark(self, sites: Sequence[Site]) -> tuple[list[Site], list[str]]:
        """The sites with their `missing_sensors`, and the names of all that is missing anywhere."""
        if self.retired:  # a sensor is expected until its date
            read = [site.dates[np.isfinite(np.fmin(site.theta, site.suction_kpa))][-1:] for site in sites]
            self.retired = {
                name: day for name, day in self.retired.items() if (day <= np.hstack(read) + DAY).any()
            }
        absent, missing = self.absent(), defaultdict(list)
        by_key = {name_key(name): stations for name, stations in self.names.items()}
        known, unreadable = defaultdict(set), {_words(file.path.stem) for file in self.lost}
        for name, station in absent.items():
            for key in by_key.get(name_key(station), {name_key(station)}):
                missing[key].append(name)
                known[_words(name)].add(key)
            for key in self.unlisted if name in self.listed and _words(name) not in unreadable else ():
                missing[key].append(name)
        for name, stations in self.names.items() if self.lost else ():
            known[_words(name)] |= stations
        for file in self.lost:
            for key in by_key.get(name_key(file.station), ()) if file.station else self._owners(file, known):
                missing[key].append(file.path.name)

        def marked(site: Site) -> Site:
            names = filter(None, [site.missing_sensors, *missing[name_key(site.station)]])
            return replace(site, missing_sensors="; ".join(dict.fromkeys(names)))

        return list(map(marked, sites)), [*absent, *(file.path.name for file in self.lost)]

    def _owners(self, file: LostFile, known: dict[str, set[str]]) -> set[str]:
        """The stations that a lost file may belong to."""

        def named_in(path: Path) -> set[str]:
            def within(words: str) -> set[str]:
                return {key for name in known if name.strip() and name in words for key in known[name]}

            return within(_words(path.stem)) or within(_words(f"{path.parent.name} {path.stem}"))

        def series(path: Path) -> tuple[Path, str, str]:
            return path.parent, _words(path.stem), path.suffix.lower()

        kind = file.path.suffix.lower()
        same = {key for key, paths in self.files.items() if series(file.path) in map(series, paths)}
        # If neither name nor folder tells, it may be from any station whose files of this kind do not tell.
        return same | named_in(file.path) or {
            key
            for key, paths in self.files.items()
            if any(key not in named_in(path) for path in paths - self.placed if kind in _kinds(path))
        }


def _kinds(path: Path) -> set[str]:
    """A file's suffix, and that of the archive which holds it."""
    return {part.suffix.lower() for part in (path, *path.parents) if part is path or part.suffix == ".zip"}


def _words(name: str) -> str:
    """Without dates and signs, and with a blank on each side of each word."""
    return " {} ".format(" ".join(re.findall(r"[^\W_]+", undated(name).casefold())))
