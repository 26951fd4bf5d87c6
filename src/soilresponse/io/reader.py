"""From a network's inputs to its sites: the steps of reading, in order."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from soilresponse.errors import InputError
from soilresponse.io.channels import Channel, channels
from soilresponse.io.choice import by_gauge
from soilresponse.io.clock import mark_clock_changes
from soilresponse.io.companions import apply_companions
from soilresponse.io.containers import tables_of
from soilresponse.io.extent import require_room
from soilresponse.io.file_format import ANY_TABLE
from soilresponse.io.files import File, find_files
from soilresponse.io.inventory import Inventory, LostFile
from soilresponse.io.layout import TableLayout, TableOptions
from soilresponse.io.ledger import account_for
from soilresponse.io.limits import require_series, require_site_days
from soilresponse.io.network import NetworkSettings, Settings
from soilresponse.io.notes import ColumnUse, NoReadings, Notes, NotRecords, OtherContent, short, some
from soilresponse.io.open_meteo import Forecast, OpenMeteo, Reanalysis
from soilresponse.io.properties import combined
from soilresponse.io.stations import StationSeries, across_sheets, build_station, name_by_stem
from soilresponse.io.tables import RawTable
from soilresponse.io.weather import OPEN_METEO, Sources, WeatherFiles, WeatherSource, make_site
from soilresponse.records import Site, grouped, name_key

RESULT_HEADINGS = ({"theta_low", "theta_high", "source"}, {"low_kpa", "high_kpa"})  # modelled, not measured
# Any other file without records may be a failed download.
DOCUMENTS = (
    r"read.?me|liesmich|licen[cs]e|meta|credits|notes|descri|beschreibung|static.var|\b(?:sites|stations)\b"
)
# These are documents even where they begin like a table and break off.
SURE_DOCUMENTS = r"read.?me|liesmich|licen[cs]e|(?<!with.)(?<!mit.)meta.?dat|^(?:notes|descri|beschreibung)"


@dataclass
class Reader:
    """Reads each file once, and keeps what there is to tell about them."""

    skip_unreadable: bool = False
    forecast: Sources = ()  # what continues each site's weather
    offline: bool = False  # ask no service for weather
    skipped: list[str] = field(default_factory=list)  # the names of files and stations left out
    inventory: Inventory = field(default_factory=Inventory)
    notes: Notes = field(default_factory=Notes)
    files: dict[Path, None] = field(default_factory=dict)  # on disk, in the order read, with those left out
    settings_files: list[Path] = field(default_factory=list)  # network files and the table of sites
    soilless: dict[Path, None] = field(default_factory=dict)  # those with weather alone
    _paths: dict[str, set[Path]] = field(default_factory=lambda: defaultdict(set))  # of each station
    _advice: list[str] = field(default_factory=list)  # on files set aside, in case no other has records
    _weather: dict[Sources, WeatherSource] = field(default_factory=dict)
    _open_meteo: OpenMeteo | None = None

    @property
    def credit(self) -> dict[str, str]:
        """The `text` and `url` that must be shown with the weather; empty if there are none."""
        return self._open_meteo.credit if self._open_meteo else {}

    def sites(self, network: NetworkSettings, frame: RawTable | None = None) -> list[Site]:
        """The sites of a network's inputs, or of a data frame."""
        if frame:
            own = _read_table(TableLayout(frame, network.reading, self.notes), nameless="site")
            found = _by_station(own)
        else:
            said = [network.defaults, *network.sites.values(), *network.table.values()]
            weather = [path for settings in said for path in settings.get("weather", ())]
            files = [path for path in (*weather, *self.forecast) if isinstance(path, Path)]
            found = self._channels(network.inputs, files, optional=True)
        if not found:
            inputs = some(str(path) for path, _ in network.inputs)
            lines = [f"No records in {inputs}.", *self.notes.lines()[:5], *self._advice[:3]]
            raise InputError("\n".join(lines))
        named = list(found)
        sites, known, stations = [], set[str](), self._stations(found, optional=True)
        count = sum(len(station.sensors) or 1 for station in stations.values())
        for station in map(stations.pop, list(stations)):
            sensors = []
            for name, sensor, stated in station.positions():
                # A station's only sensor has the station's name, and is still the one listed by its depth.
                names = (name, f"{station.name}_{sensor.name}", station.name, stated["station"])
                stated.pop("weather", None)  # among readings, such a column is a remark, and names no source
                facts = combined(network.defaults, stated, *network.settings_of(names))
                sensors.append((name, sensor, names, facts))
            position = _position(facts for *_, facts in sensors)
            for name, sensor, names, facts in sensors:
                known.update(names)
                if network.table and not network.in_table(names):
                    self.notes.add(name, "not in the table of sites")
                joined = self._joined(facts, position, names, station, network.reading)
                forecast = self._forecast(facts, position, names, station, network.reading)
                sites.append(make_site(name, sensor, station, joined, forecast, facts, self.notes))
                if (dates := sites[-1].dates).size:  # joined weather may have lengthened its calendar
                    require_site_days(count, dates[0], dates[-1])
                self.inventory.found(sites[-1], names, self._paths[station.name])
                if station.by_stem and not network.settings_of(names):
                    self.inventory.unlisted.add(name_key(sites[-1].station))
            for name in station.empty:
                self._expect(name, network, station.name)
        if not (self.inventory.lost or self.skip_unreadable):
            network.require_known(known)
        listed = [name for name in (*network.sites, *network.table) if "*" not in name]
        self.inventory.listed.update(set(listed) - set(named))
        for name in (*listed, *(name for name in named if name not in known)):
            self._expect(name, network)
        return sites

    def _expect(self, name: str, network: NetworkSettings, read_with: str = "") -> None:
        """Note a sensor or station that should be there."""
        said = combined(*network.settings_of([name, read_with]))
        if said.get("retired"):
            self.inventory.retired[name] = min(said["retired"])
        expected = self.inventory.expected
        expected[name] = said.get("station") or read_with or expected.get(name, "")

    def _joined(
        self,
        facts: Settings,
        position: Settings,
        names: Sequence[str],
        own: StationSeries,
        reading: TableOptions,
    ) -> StationSeries | None:
        """The weather station that a site's settings ask for. Its identity is added to them."""
        if not self._can_ask(sources := facts.get("weather", ()), position, own):
            return None
        identity, station = self._source(sources, reading).weather_for(names, facts | position, own)
        if not station.weather:
            return None
        facts["weather_from"] = identity
        self.notes.add(names[0], f"weather from {station.name}")
        return station

    def _forecast(
        self,
        facts: Settings,
        position: Settings,
        names: Sequence[str],
        own: StationSeries,
        reading: TableOptions,
    ) -> StationSeries | None:
        """The forecast for its weather station, for itself or its station, or else the only one."""
        if not self._can_ask(self.forecast, position, own):
            return None
        site, source = names[0], self._source(self.forecast, reading, ahead=True)
        if isinstance(source, WeatherFiles):
            names = [facts.get("weather_station", site), *names]
        _, station = source.weather_for(names, position, own)
        if not station.weather:
            return None
        self.notes.add(site, f"forecast from {station.name}")
        return station

    def _can_ask(self, sources: Sources, position: Settings, station: StationSeries) -> bool:
        """Whether there is a source, and the position that a service needs."""
        if sources == (OPEN_METEO,) and self.offline:
            return False
        if sources != (OPEN_METEO,) or position:
            return bool(sources)
        lack = "has no position, which Open-Meteo needs. Give --lat and --lon, or both in the table of sites"
        if not self.skip_unreadable:
            raise InputError(f"{station.name} {lack}.")
        self.notes.add(station.name, f"WEATHER MISSING. It {lack}")
        return False

    def _source(self, sources: Sources, reading: TableOptions, *, ahead: bool = False) -> WeatherSource:
        if sources == (OPEN_METEO,):
            self._open_meteo = self._open_meteo or OpenMeteo(self.notes)
            return Forecast(self._open_meteo) if ahead else Reanalysis(self._open_meteo)
        if sources not in self._weather:
            paths = list(map(Path, sources))
            stations = self._stations(self._channels([(path, reading) for path in paths], []))
            self._weather[sources] = WeatherFiles(
                paths, {name: s for name, s in stations.items() if s.weather}
            )
        return self._weather[sources]

    def _stations(
        self, found: dict[str, list[Channel]], *, optional: bool = False
    ) -> dict[str, StationSeries]:
        """Empties `found`: each step lets go of what it has used, so that readings are held only once."""
        require_room(found.values())
        stations, many = {}, len(found) > 1
        for name in list(found):
            uses = [channel.use for channel in found[name]]
            try:
                stations[name] = build_station(name, found.pop(name))
            except InputError as error:
                for use in () if any(use.open for use in uses) else uses:
                    use.open = str(error)
                self._skip(name, error, optional=optional, one_of_many=many)
        return stations

    def _skip(self, place: str, error: InputError, *, optional: bool, one_of_many: bool) -> None:
        """Go on without a file or station, if the user allows it and it is `optional`."""
        if optional and self.skip_unreadable:
            self.skipped.append(place)
            self.notes.add(place, f"LEFT OUT. {error}")
        elif optional and one_of_many:
            raise InputError(f"{error} --skip-unreadable goes on without {place}.") from error
        else:
            raise error

    def _channels(
        self, inputs: Sequence[tuple[Path, TableOptions]], weather: list[Path], *, optional: bool = False
    ) -> dict[str, list[Channel]]:
        """The channels of each station. A folder leaves out what is named by itself, as input or weather."""
        by_file: dict[Path, list[Channel]] = {}
        series = set[tuple[object, ...]]()
        named = {*weather, *self.settings_files, *(path for path, _ in inputs)}
        known = [Path(os.path.realpath(path)) for path in named]
        for path, reading in inputs:
            if not os.path.exists(path):  # noqa: PTH110 (never raises)
                error = InputError(f"{path} does not exist.")
                self._skip(path.name, error, optional=optional, one_of_many=len(inputs) > 1)
                self.inventory.lost.append(LostFile(path.absolute(), reading.station))
                continue
            for file in find_files(path, self.notes, known):
                real = Path(os.path.abspath(file.path))  # noqa: PTH100 (links keep their names)
                if real not in by_file:
                    many = len(inputs) > 1 or not file.named
                    by_file[real] = self._attempt(file, real, reading, optional=optional, one_of_many=many)
                    series.update((c.station or real, c.meaning.key) for c in by_file[real])
                    require_series(path, len(series))
                    self.inventory.placed.update([real] if reading.station else [])
        name_by_stem(by_file, self.notes)
        found = _by_station(chain(*by_file.values()))
        for path, own in by_file.items() if optional else ():
            for channel in own:
                self._paths[channel.station].add(path)
        return found

    def _attempt(
        self, file: File, real: Path, reading: TableOptions, *, optional: bool, one_of_many: bool
    ) -> list[Channel]:
        """A file's channels. One without readings goes into the inventory, as a sensor that may be lost."""
        found = []
        try:
            found = self._file_channels(file, reading)
        except InputError as error:
            if isinstance(error, NotRecords) and not file.named:
                self._set_aside(error)
                if isinstance(error, OtherContent) or re.search(DOCUMENTS, file.path.stem, re.I):
                    return []
            elif not file.named and re.search(SURE_DOCUMENTS, file.path.stem, re.I):
                self.notes.add(file.path.name, "set aside: a description, and no clean table of readings")
                return []
            else:
                self.notes.columns.append(ColumnUse(str(file.path), "*", open=str(error)))
                self._skip(file.path.name, error, optional=optional, one_of_many=one_of_many)
        self.files[file.on_disk] = None
        if found and not any(channel.in_soil for channel in found):
            self.soilless[file.on_disk] = None
        if optional and all(np.isnan(channel.values).all() for channel in found):
            stations = {channel.station for channel in found} or {reading.station}
            self.inventory.lost += [LostFile(real, station) for station in stations]
        return found

    def _set_aside(self, error: NotRecords) -> None:
        self.notes.add(short(error.place), f"set aside, since it {error.cause}")
        self.notes.columns.append(ColumnUse(error.place, "*", reason=f"it {error.cause}"))
        if error.advice:
            self._advice.append(str(error))

    def _file_channels(self, file: File, reading: TableOptions) -> list[Channel]:
        tables = tables_of(file)
        sheets, faults = {}, []
        for table in tables:
            layout = TableLayout(table, reading, self.notes)
            try:
                if layout.source.skip and re.search(layout.source.skip, table.sheet or file.path.stem, re.I):
                    raise OtherContent(table.place, "holds raw counts, flags or coarser copies")
                if not file.named and any(ours <= set(table.headings) for ours in RESULT_HEADINGS):
                    raise OtherContent(table.place, "holds results of an earlier run")
                self.files |= {other.on_disk: None for other in apply_companions(layout, file)}
                sheets[table.sheet] = _read_table(layout, file.path.stem)
            except NotRecords as error:
                faults.append(error)
                if isinstance(error, NoReadings) and len(tables) > 1 and layout.source is ANY_TABLE:
                    self.inventory.lost.append(LostFile(file.path.absolute(), reading.station))
        if not sheets:
            raise faults[0]
        for fault in faults:
            self._set_aside(fault)
        return across_sheets(sheets)


def _read_table(layout: TableLayout, stem: str = "", nameless: str = "") -> list[Channel]:
    found = channels(layout, stem, nameless)
    mark_clock_changes(layout, found)
    account_for(layout, found)
    return found


def _position(sensors: Iterable[Settings]) -> Settings:
    """A station's, from the first of its sensors that has one."""
    return next(
        ({"lat": own["lat"], "lon": own["lon"]} for own in sensors if {"lat", "lon"} <= own.keys()), {}
    )


def _by_station(found: Iterable[Channel]) -> dict[str, list[Channel]]:
    """Names that differ only in letter case or blanks are one station, under the first of them."""
    stations = grouped(found, lambda channel: name_key(channel.station)).values()
    for first, *others in stations:
        for channel in others:
            channel.station = first.station
    return grouped(chain(*map(by_gauge, stations)), lambda channel: channel.station)
