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
from soilresponse.io.files import PARQUET, WORKBOOKS, File, find_files
from soilresponse.io.flag_files import apply_flag_files
from soilresponse.io.layout import Layout, Reading
from soilresponse.io.naming import across_sheets, name_by_stem
from soilresponse.io.network import Network, Settings
from soilresponse.io.notes import NoReadings, Notes, NotRecords, OtherContent, short, some
from soilresponse.io.properties import combined
from soilresponse.io.roster import LostFile, Roster
from soilresponse.io.sources import ANY_TABLE, table_of_text
from soilresponse.io.stations import Station, build_station
from soilresponse.io.tables import Table, as_text, parquet_table, workbook_tables
from soilresponse.io.weather import Weather, make_site
from soilresponse.records import Site, grouped, name_key

RESULT_HEADINGS = ({"theta_low", "theta_high", "source"}, {"low_kpa", "high_kpa"})  # modelled, not measured
# Any other file without records may be a failed download.
DOCUMENTS = (
    r"read.?me|liesmich|licen[cs]e|meta|credits|notes|descri|beschreibung|static.var|\b(?:sites|stations)\b"
)


@dataclass
class Reader:
    """Reads each file once, and keeps what there is to tell about them."""

    skip_unreadable: bool = False
    skipped: list[str] = field(default_factory=list)  # the names of files and stations left out
    roster: Roster = field(default_factory=Roster)
    notes: Notes = field(default_factory=Notes)
    files: dict[Path, None] = field(default_factory=dict)  # on disk, in the order read, with those left out
    settings_files: list[Path] = field(default_factory=list)  # network files and the table of sites
    soilless: dict[Path, None] = field(default_factory=dict)  # those with weather alone
    _paths: dict[str, set[Path]] = field(default_factory=lambda: defaultdict(set))  # of each station
    _weather: dict[tuple[Path, ...], Weather] = field(default_factory=dict)

    def sites(self, network: Network, frame: Table | None = None) -> list[Site]:
        """The sites of a network's inputs, or of a data frame."""
        if frame:
            own = channels(Layout(frame, network.reading, self.notes), nameless="site")
            found = _by_station(own)
        else:
            said = [network.defaults, *network.sites.values(), *network.table.values()]
            weather = [path for settings in said for path in settings.get("weather", ())]
            found = self._channels(network.inputs, weather, spare=True)
        if not found:
            inputs = some(str(path) for path, _ in network.inputs)
            raise InputError("\n".join([f"No records in {inputs}.", *self.notes.lines()[:5]]))
        named = list(found)
        sites, known, stations = [], set[str](), self._stations(found, spare=True)
        for station in map(stations.pop, list(stations)):
            for name, sensor, stated in station.positions():
                # A station's only sensor has the station's name, and is still the one listed by its depth.
                names = (name, f"{station.name}_{sensor.name}", station.name, stated["station"])
                facts = combined(network.defaults, stated, *network.settings_of(names))
                known.update(names)
                if network.table and not network.in_table(names):
                    self.notes.add(name, "not in the table of sites")
                joined = self._joined(facts, names, network.reading)
                sites.append(make_site(name, sensor, station, joined, facts, self.notes))
                self.roster.found(sites[-1], names, self._paths[station.name])
                if station.by_stem and not network.settings_of(names):
                    self.roster.unlisted.add(name_key(sites[-1].station))
            for name in station.empty:
                self._expect(name, network, station.name)
        if not (self.roster.lost or self.skip_unreadable):
            network.require_known(known)
        listed = [name for name in (*network.sites, *network.table) if "*" not in name]
        self.roster.listed.update(set(listed) - set(named))
        for name in (*listed, *(name for name in named if name not in known)):
            self._expect(name, network)
        return sites

    def _expect(self, name: str, network: Network, read_with: str = "") -> None:
        """Note a sensor or station that should be there."""
        said = combined(*network.settings_of([name, read_with]))
        if said.get("retired"):
            self.roster.retired[name] = min(said["retired"])
        self.roster.expected[name] = said.get("station") or read_with or self.roster.expected.get(name, "")

    def _joined(self, facts: Settings, names: tuple[str, ...], reading: Reading) -> Station | None:
        """The weather station that a site's settings ask for, which are taken out of them."""
        paths, wanted = facts.pop("weather", ()), facts.pop("weather_station", None)
        if not paths:
            return None
        if paths not in self._weather:
            stations = self._stations(self._channels([(path, reading) for path in paths], []))
            with_weather = {name: station for name, station in stations.items() if station.weather}
            self._weather[paths] = Weather(some(map(str, paths)), with_weather)
        station = self._weather[paths].choose(wanted, names)
        self.notes.add(names[0], f"weather from {station.name}")
        return station

    def _stations(self, found: dict[str, list[Channel]], *, spare: bool = False) -> dict[str, Station]:
        """Empties `found`: each step lets go of what it has used, so that readings are held only once."""
        stations, many = {}, len(found) > 1
        for name in list(found):
            try:
                stations[name] = build_station(name, found.pop(name))
            except InputError as error:
                self._skip(name, error, spare=spare, one_of_many=many)
        return stations

    def _skip(self, place: str, error: InputError, *, spare: bool, one_of_many: bool) -> None:
        """Go on without a file or station, if the user allows it and the run can `spare` it."""
        if spare and self.skip_unreadable:
            self.skipped.append(place)
            self.notes.add(place, f"LEFT OUT. {error}")
        elif spare and one_of_many:
            raise InputError(f"{error} --skip-unreadable goes on without {place}.") from error
        else:
            raise error

    def _channels(
        self, inputs: Sequence[tuple[Path, Reading]], weather: list[Path], *, spare: bool = False
    ) -> dict[str, list[Channel]]:
        """The channels of each station. A folder leaves out what is named by itself, as input or weather."""
        by_file: dict[Path, list[Channel]] = {}
        named = {*weather, *self.settings_files, *(path for path, _ in inputs)}
        known = [Path(os.path.realpath(path)) for path in named]
        for path, reading in inputs:
            if not os.path.exists(path):  # noqa: PTH110 (never raises)
                error = InputError(f"{path} does not exist.")
                self._skip(path.name, error, spare=spare, one_of_many=len(inputs) > 1)
                self.roster.lost.append(LostFile(path.absolute(), reading.station))
                continue
            for file in find_files(path, self.notes, known):
                real = Path(os.path.abspath(file.path))  # noqa: PTH100 (links keep their names)
                if real not in by_file:
                    many = len(inputs) > 1 or not file.named
                    by_file[real] = self._attempt(file, real, reading, spare=spare, one_of_many=many)
                    self.roster.placed.update([real] if reading.station else [])
        name_by_stem(by_file, self.notes)
        found = _by_station(chain(*by_file.values()))
        for path, own in by_file.items() if spare else ():
            for channel in own:
                self._paths[channel.station].add(path)
        return found

    def _attempt(
        self, file: File, real: Path, reading: Reading, *, spare: bool, one_of_many: bool
    ) -> list[Channel]:
        """A file's channels. One that gives no readings goes on the roster, as a sensor that may be lost."""
        found = []
        try:
            found = self._file_channels(file, reading)
        except InputError as error:
            if isinstance(error, NotRecords) and not file.named:
                self._set_aside(str(file.path), error)
                if isinstance(error, OtherContent) or re.search(DOCUMENTS, file.path.stem, re.I):
                    return []
            else:
                self._skip(file.path.name, error, spare=spare, one_of_many=one_of_many)
        self.files[file.on_disk] = None
        if found and not any(channel.in_soil for channel in found):
            self.soilless[file.on_disk] = None
        if spare and all(np.isnan(channel.values).all() for channel in found):
            stations = {channel.station for channel in found} or {reading.station}
            self.roster.lost += [LostFile(real, station) for station in stations]
        return found

    def _set_aside(self, place: str, error: NotRecords) -> None:
        reason = re.sub(r" \(.*\)|\. .*|\.$", "", str(error).removeprefix(place)).strip()
        self.notes.add(short(place), f"set aside, since it {reason}")

    def _file_channels(self, file: File, reading: Reading) -> list[Channel]:
        place, suffix, data = str(file.path), file.path.suffix.lower(), file.load()
        if suffix in WORKBOOKS:
            tables = workbook_tables(place, data)
        elif suffix in PARQUET:
            tables = [parquet_table(place, data)]
        else:
            tables = [table_of_text(file.path, as_text(place, data))]
        sheets, faults = {}, {}
        for table in tables:
            layout = Layout(table, reading, self.notes)
            try:
                if layout.source.skip and re.search(layout.source.skip, table.sheet or file.path.stem, re.I):
                    raise OtherContent(f"{table.place} holds raw counts, flags or coarser copies.")
                if not file.named and any(ours <= set(table.headings) for ours in RESULT_HEADINGS):
                    raise OtherContent(f"{table.place} holds results of an earlier run.")
                self.files |= {other.on_disk: None for other in apply_flag_files(layout, file)}
                sheets[table.sheet] = channels(layout, file.path.stem)
            except NotRecords as error:
                faults[table.place] = error
                if isinstance(error, NoReadings) and len(tables) > 1 and layout.source is ANY_TABLE:
                    self.roster.lost.append(LostFile(file.path.absolute(), reading.station))
        if not sheets:
            raise next(iter(faults.values()))
        for sheet, fault in faults.items():
            self._set_aside(sheet, fault)
        return across_sheets(sheets)


def _by_station(found: Iterable[Channel]) -> dict[str, list[Channel]]:
    """Names that differ only in letter case or blanks are one station, under the first of them."""
    stations = grouped(found, lambda channel: name_key(channel.station)).values()
    for first, *others in stations:
        for channel in others:
            channel.station = first.station
    return {own[0].station: own for own in stations}
