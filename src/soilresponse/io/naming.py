"""Stations that no file names: they are called after their sheet, their file or their series of downloads."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain, count, pairwise
from pathlib import Path

from soilresponse.io.channels import Channel
from soilresponse.io.daily import MOST_DISAGREEING, disagreement
from soilresponse.io.dates import day_text
from soilresponse.io.notes import Notes
from soilresponse.records import grouped

_YEAR = r"(?:19|20)\d\d"
_DATE_IN_NAME = rf"[-_ ]*(?<!\d)(?:\d\d?\.\d\d?\.)?({_YEAR})(?:[-_. T]?\d\d){{0,5}}(?!\d)"


def undated(stem: str) -> str:
    """A file's name without the date that tells one download from the next."""
    return re.sub(_DATE_IN_NAME, "", stem).strip("-_. ")


def across_sheets(sheets: Mapping[str, list[Channel]]) -> list[Channel]:
    """Sheets named by year continue each other. Other sheets with the same columns are different sensors."""
    plots = {sheet: found for sheet, found in sheets.items() if not re.fullmatch(_YEAR, sheet)}
    sensors = {(c.meaning.key, sheet) for sheet in plots for c in plots[sheet] if c.in_soil and not c.station}
    counts = Counter(key for key, _ in sensors)
    apart = {sheet for key, sheet in sensors if counts[key] > 1}
    result = []
    for sheet, found in sheets.items():
        owners = [sheet] if sheet in apart else [] if any(c.in_soil for c in found) else sorted(apart)
        result += [replace(c, sheet=owner) for c in found for owner in owners if not c.station]
        result += [c for c in found if c.station or not owners]
    return result


def name_by_stem(by_file: Mapping[Path, list[Channel]], notes: Notes) -> None:
    """Name what the files do not name. Equal stems in different folders get their folders' names too."""
    nameless = {path: own for path, found in by_file.items() if (own := [c for c in found if not c.station])}
    stems = {path: path.with_suffix("") for path in nameless} | _downloads(nameless, notes)
    parts = {
        name: next(n for n in count(1) if len({stem.parts[-n:] for stem in own}) == len(own))
        for name, own in grouped(set(stems.values()), lambda stem: stem.name).items()
    }
    for path, stem in stems.items():
        name = os.fsencode("/".join(stem.parts[-parts[stem.name] :])).decode(errors="replace")
        for channel in nameless[path]:
            channel.station, channel.by_stem = "_".join(filter(None, (name, channel.sheet))), True


def _downloads(by_file: Mapping[Path, list[Channel]], notes: Notes) -> dict[Path, Path]:
    """The common stem of soil files whose names differ only in a date, if they agree where they overlap."""
    series: dict[Path, dict[Path, list[Channel]]] = defaultdict(dict)
    for path, found in by_file.items():
        soil = [channel for channel in found if channel.in_soil]
        if soil and (dated := re.search(_DATE_IN_NAME, path.stem)):
            first, last = (int(day_text(end)[:4]) for end in (soil[0].stamps.min(), soil[0].stamps.max()))
            if first <= int(dated[1]) <= last + 1:  # else it is some other number
                series[path.parent / undated(path.stem)][path] = soil
    joined: dict[Path, Path] = {}
    for stem, files in series.items():
        sensors = grouped(chain(*files.values()), lambda channel: (channel.sheet, channel.meaning.key))
        pairs = [pair for pieces in sensors.values() for pair in pairwise(pieces)]
        if pairs and all(disagreement(*pair) <= MOST_DISAGREEING for pair in pairs):
            joined |= dict.fromkeys(files, stem)
            for path in files:
                notes.add(path.name, "joined as downloads of one logger, since only a date parts their names")
    return joined
