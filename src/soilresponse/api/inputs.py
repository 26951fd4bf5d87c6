"""The one gate through which data enters an analysis."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from soilresponse.errors import InputError
from soilresponse.io.datasets import dataset_table, is_ready
from soilresponse.io.layout import TableOptions
from soilresponse.io.ledger import column_table
from soilresponse.io.limits import require_site_days
from soilresponse.io.network import (
    FILE_NAME,
    READING_KEYS,
    NetworkSettings,
    draft,
    load_network,
    load_sites,
    settings,
    weather_sources,
    with_options,
)
from soilresponse.io.notes import some
from soilresponse.io.reader import Reader
from soilresponse.io.tables import frame_table
from soilresponse.io.weather import OPEN_METEO
from soilresponse.records import UNITS, Site, to_records

PathLike = str | os.PathLike[str]
type Data = PathLike | Sequence[PathLike] | pd.DataFrame | xr.Dataset


def read(
    data: Data,
    *,
    weather: PathLike | Sequence[PathLike] | None = None,
    forecast: PathLike | Sequence[PathLike] | None = None,
    sites: PathLike | pd.DataFrame | None = None,
    columns: Mapping[str, str] | Sequence[str] | None = None,
    lat: float | None = None,
    lon: float | None = None,
    depth_cm: float | None = None,
    clay_pct: float | None = None,
    dates: str | None = None,
    stamps: str | None = None,
    depth_unit: str | None = None,
    skip_unreadable: bool = False,
) -> xr.Dataset:
    """Read files or tables into daily records, which every other call accepts.

    Units are converted, and readings within a day are gathered into one value. No reading is checked yet.

    Parameters
    ----------
    data : path, list of paths, pandas.DataFrame or xarray.Dataset
        Files, folders or network files. A DataFrame is laid out like a file, with a `site` column if it
        holds several sites. docs/inputs.md describes the layouts.
    weather : path or list of paths, optional
        Files whose weather the sites get in place of their own. The text "open-meteo" fetches it, and
        sends each station's position to that service.
    forecast : path or list of paths, optional
        Files that continue each site's weather from its last observed day, or "open-meteo".
    sites : path or pandas.DataFrame, optional
        A table with a row for each site or station: properties such as `depth_cm`, and your own labels.
    columns : dict or list of str, optional
        What headings mean, as in ``{"VWC_1": "theta:%@20"}`` or ``["VWC_1=theta:%@20"]``. A meaning is
        VARIABLE[:UNIT][@DEPTH in cm][#LABEL], or "ignore".
    lat, lon : float, optional
        The position of sites that state none, in degrees north and east. PET from temperature needs `lat`.
    depth_cm : float, optional
        The depth of sensors that state none.
    clay_pct : float, optional
        The clay content of sites that state none. For driving, unknown clay counts as much clay.
    dates : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year, where the dates leave it open.
    stamps : {"start", "end"}, optional
        Whether a time stamp marks the start or the end of its interval.
    depth_unit : {"cm", "mm", "m", "in"}, optional
        The unit of depths that state none.
    skip_unreadable : bool, default False
        Go on without a file or station that would stop the run, and say so in the notes.

    Returns
    -------
    xarray.Dataset
        Variables on (site, time), such as `theta` in m³/m³, `suction_kpa`, `precip_mm` and `pet_mm`.
        ``attrs["notes"]`` says what was understood and what was set aside, and ``attrs["inputs"]`` lists
        the files. ``attrs["reading"]`` is JSON: the options, what was left out, and any `weather_credit`.

    Raises
    ------
    InputError
        If the input is unusable or ambiguous. The message gives the way out.
    """
    defaults = {"weather": weather, "lat": lat, "lon": lon, "depth_cm": depth_cm, "clay_pct": clay_pct}
    table = "a table" if isinstance(sites, pd.DataFrame) else sites
    options = defaults | {
        "forecast": forecast,
        "sites": table,
        "columns": columns,
        "dates": dates,
        "stamps": stamps,
        "depth_unit": depth_unit,
    }
    options["skip_unreadable"] = skip_unreadable or None
    options = {key: value for key, value in options.items() if value is not None}
    if isinstance(data, xr.Dataset) and not options and is_ready(data):
        return data.assign_attrs({"inputs": (), "notes": [], "reading": "{}"} | data.attrs)
    reader = Reader(skip_unreadable, weather_sources(forecast or (), Path(), "Options"))
    found = _sites(reader, data, options | {"sites": sites})
    found, missing = reader.inventory.mark(found)
    for name in reader.inventory.absent():
        reader.notes.add(name, "expected, but in no file; check the spelling, or list it as `retired`")
    notes = _notes(reader, found)
    _require_fit(found)
    left_out, retired = list(dict.fromkeys([*reader.skipped, *missing])), sorted(reader.inventory.retired)
    options |= {key: names for key, names in (("left_out", left_out), ("retired", retired)) if names}
    earlier = data.attrs if isinstance(data, xr.Dataset) else {}
    if credit := reader.credit or json.loads(earlier.get("reading", "{}")).get("weather_credit"):
        options["weather_credit"] = credit
    return to_records(found).assign_attrs(
        inputs=(*earlier.get("inputs", ()), *map(str, [*reader.settings_files, *reader.files])),
        notes=notes,
        reading=json.dumps(options, ensure_ascii=False, default=str),
    )


def list_columns(data: Data, **options: Any) -> pd.DataFrame:
    """Show what `read` makes of every column, even of input on which `read` stops.

    Parameters
    ----------
    data : path, list of paths, pandas.DataFrame or xarray.Dataset
        As for `read`.
    **options
        Any option of `read`. No service is asked for weather.

    Returns
    -------
    pandas.DataFrame
        A row for each column, with `file`, `column`, `use`, `meaning`, `unit`, `depth_cm` and `reason`.
        `use` is "used", "set aside", or "open" where a question stops the reading.
    """
    signature(read).bind(data, **options)
    forecast = weather_sources(options.get("forecast") or (), Path(), "Options")
    reader = Reader(skip_unreadable=True, forecast=forecast, offline=True)
    try:
        _sites(reader, data, options)
    except InputError:
        if not any(use.open for use in reader.notes.columns):
            raise
    return column_table(reader.notes)


def _sites(reader: Reader, data: Data, options: Mapping[str, Any]) -> list[Site]:
    """The sites in all inputs, by the options of `read`."""
    reading = with_options(TableOptions(), "Options", *map(options.get, READING_KEYS))
    table = options.get("sites")
    if isinstance(table, str | os.PathLike):
        reader.settings_files.append(table := Path(table))
    rows = {} if table is None else load_sites(table, reader.notes, reading.depth_unit)
    defaults = {key: options.get(key) for key in ("weather", "lat", "lon", "depth_cm", "clay_pct")}
    frame = frame_table("The DataFrame", data) if isinstance(data, pd.DataFrame) else None
    frame = dataset_table(data) if isinstance(data, xr.Dataset) else frame
    found = []
    for network in [NetworkSettings(reading=reading)] if frame else _networks(data, reading, reader):
        network.defaults |= settings(defaults, Path(), "Options")
        network.table = rows
        found += reader.sites(network, frame)
        if not reader.inventory.lost and not reader.skipped:
            _require_matched([network.reading, *(own for _, own in network.inputs)])
    return found


def _networks(data: Any, reading: TableOptions, reader: Reader) -> list[NetworkSettings]:
    """One network for each network file, named or at the top of a folder, and one for the other paths."""
    given = [data] if isinstance(data, str | os.PathLike) else list(data) if np.iterable(data) else [data]
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise InputError(
            "Give files or folders, one DataFrame (with a `site` column for several sites) or a Dataset."
        )
    networks, loose = [], NetworkSettings(reading=reading)
    for path in map(Path, given):
        path = path / FILE_NAME if os.path.isfile(path / FILE_NAME) else path  # noqa: PTH113 (never raises)
        if path.suffix.lower() == ".toml":
            networks.append(load_network(path, reading))
            reader.settings_files.append(path)
            reader.notes.add(str(path), "read as the network file")
        else:
            loose.inputs.append((path, reading))
    return [*networks, loose] if loose.inputs else networks


def _require_matched(readings: Sequence[TableOptions]) -> None:
    if unmatched := [name for own in readings for name in own.columns if name not in own.matched]:
        raise InputError(f"No file has a column headed {some(map(repr, unmatched))}. Check the spelling.")


def _require_fit(sites: Sequence[Site]) -> None:
    if twice := [name for name, count in Counter(site.name for site in sites).items() if count > 1]:
        raise InputError(f"Several sites are called {some(twice)}. Rename one, or give each input only once.")
    require_site_days(len(sites), *_ends(sites))


def _ends(sites: Sequence[Site]) -> tuple[np.datetime64, np.datetime64]:
    dated = [site.dates for site in sites if len(site.dates)]
    return min(dates[0] for dates in dated), max(dates[-1] for dates in dated)


def _notes(reader: Reader, sites: Sequence[Site]) -> list[str]:
    """The reader's notes, and last the sites with their span. Sites without any reading are an error."""
    notes, names = reader.notes.lines(), some(site.name for site in sites)
    if not any(np.isfinite(getattr(site, key)).any() for site in sites for key in UNITS):
        raise InputError("\n".join([f"No usable readings for {names or 'any site'}.", *notes[:8]]))
    first, last = _ends(sites)
    return [*notes, f"{len(sites)} site{'s' * (len(sites) > 1)}, {first} to {last}: {names}"]


def draft_network(
    folder: Path,
    home: Path,
    given: list[str],
    columns: list[str] | None,
    dates: str | None,
    stamps: str | None,
    depth_unit: str | None,
) -> tuple[str, list[str]]:
    """The text of a network file, to be kept in `home`, for the records in a folder; and notes on them."""
    reading = with_options(TableOptions(), "Options", columns, dates, stamps, depth_unit)
    sources = weather_sources(given, Path(), "Options")
    weather = [path for path in sources if isinstance(path, Path)]  # drafting asks no service

    def attempt(weather: list[Path]) -> tuple[Reader, list[Site]]:
        reader = Reader()
        return reader, reader.sites(
            NetworkSettings([(folder, reading)], reading, {"weather": tuple(weather)})
        )

    def relative(paths: Iterable[Path]) -> list[str]:
        names = (Path(os.path.relpath(path, home)).as_posix() for path in paths)
        return [f"./{name}" if name == OPEN_METEO else name for name in names]

    reader, found = attempt(weather)
    in_soil = [site for site in found if np.isfinite(site.theta).any() or np.isfinite(site.suction_kpa).any()]
    stations = list(reader.soilless)
    if in_soil and stations and not sources and all(np.isnan(site.precip_mm).all() for site in in_soil):
        with suppress(InputError):  # else there are several weather stations to choose from
            (reader, in_soil), weather, stations = attempt(stations), stations, []
    chosen = [OPEN_METEO] if OPEN_METEO in sources else relative(weather)
    text = draft(relative([folder]), in_soil or found, chosen, relative(stations), reading)
    return text, _notes(reader, in_soil or found)
