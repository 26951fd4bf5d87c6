"""The one data model: a Dataset on (site, time) at the boundary, and `Site` arrays inside the analyses."""

import threading
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from soilresponse.variables import ENSEMBLE, MEASURED, PROPERTIES, SUBDAILY, VOLUMETRIC, texture_class

Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Ints = NDArray[np.integer[Any]]
Dates = NDArray[np.datetime64]

UNITS = {name: v.unit for name, v in (MEASURED | SUBDAILY | ENSEMBLE).items()}  # of a site's series
TEXTS = ("station", "theta_unit", "missing_sensors", "weather_from", "event")
KNOWN_DATES = ("replaced", "managed", "retired")  # in a Dataset, ISO dates with blanks between them
YEAR_DAYS = 365.25
DAY, MONTH, YEAR = np.timedelta64(1, "D"), np.timedelta64(1, "M"), np.timedelta64(1, "Y")  # to step dates by
NO_DATE = np.datetime64("NaT", "D")


@dataclass(frozen=True, eq=False)
class Site:
    """One sensor position, with one float64 value for every calendar day; NaN where there is none."""

    name: str
    dates: Dates
    theta: Floats
    suction_kpa: Floats
    precip_mm: Floats
    pet_mm: Floats
    tair_c: Floats
    tsoil_c: Floats
    last_suction_kpa: Floats
    max_24h_precip_mm: Floats
    least_precip_mm: Floats
    wet_precip_mm: Floats
    wet_24h_precip_mm: Floats
    station: str = ""
    theta_unit: str = VOLUMETRIC  # a relative product is a fraction of saturation, and says so here
    depth_cm: float = np.nan
    lat: float = np.nan
    lon: float = np.nan
    elevation_m: float = np.nan
    clay_pct: float = np.nan
    stones_pct: float = np.nan  # by volume
    sand_pct: float = np.nan
    silt_pct: float = np.nan
    bulk_density: float = np.nan  # g/cm³
    organic_carbon_pct: float = np.nan
    replaced: tuple[np.datetime64, ...] = ()  # known sensor replacements
    managed: tuple[np.datetime64, ...] = ()  # known changes of management
    retired: tuple[np.datetime64, ...] = ()  # from when on no more readings are expected
    missing_sensors: str = ""  # sensors and files of its station that the input lacks, parted by "; "
    weather_from: str = ""  # the weather station or cell joined to it; empty if it has its station's own
    event: str = ""  # its station's drought, written as for --event; empty: the worst on record
    probe_from: str = ""  # the site that lends it its water content, if it has no probe; never stored
    groups: Mapping[str, str] = field(default_factory=dict)

    @property
    def station_name(self) -> str:
        """A site that names no station is a station of its own."""
        return self.station or self.name

    @property
    def weather_id(self) -> str:
        """Whose weather it has. Sites with the same one share that weather's errors."""
        return self.weather_from or self.station_name

    @property
    def texture(self) -> str:
        """The USDA class that its label `texture` names; empty if it has no such label, or other words."""
        return next(
            (texture_class(text) for key, text in self.groups.items() if key.lower() == "texture"), ""
        )

    @classmethod
    def of(cls, name: str, dates: ArrayLike, **given: Any) -> Self:
        """A site from consecutive days and whichever variables and properties it has."""
        if texture := given.pop("texture", ""):
            given["groups"] = {**given.get("groups", {}), "texture": texture}
        days = np.asarray(dates).astype("datetime64[D]")
        daily: dict[str, Any] = {
            key: np.array(given[key], dtype=float) if key in given else np.full(len(days), np.nan)
            for key in UNITS
        }
        return cls(name, days, **(given | daily))

    def cut(self, days: slice) -> Self:
        """The same site over a run of its days."""
        return replace(self, **{key: getattr(self, key)[days] for key in ("dates", *UNITS)})

    def trimmed(self) -> Self:
        """Without the empty days at either end, which only other sites' records put there."""
        known = np.flatnonzero(np.any([np.isfinite(getattr(self, key)) for key in UNITS], axis=0))
        return self.cut(slice(known[0], known[-1] + 1) if known.size else slice(0, 0))

    def rng(self, seed: int) -> np.random.Generator:
        """Random numbers that depend on the site's name, not on its place in the run."""
        return np.random.default_rng([seed, zlib.crc32(self.name.encode())])


@dataclass(frozen=True, eq=False)
class Station:
    """The sites that share a place and its weather. A pixel is a station of one site."""

    name: str
    sites: tuple[Site, ...]


def once_for_each_weather[Daily: np.ndarray](work: Callable[[Site], Daily]) -> Callable[[Site], Daily]:
    """For a function of dates, rain, PET and air temperature alone: a station's depths share its result."""
    last = threading.local()

    @wraps(work)
    def shared(site: Site) -> Daily:
        weather = [row.tobytes() for row in (site.dates[:1], site.precip_mm, site.pet_mm, site.tair_c)]
        if weather != getattr(last, "weather", None):
            last.result, last.weather = work(site), weather
        return last.result.copy()

    return shared


def to_stations(sites: Iterable[Site]) -> list[Station]:
    """The sites by station, in the order given. A site that names none is a station of its own."""
    groups = grouped(sites, lambda site: name_key(site.station_name)).values()
    return [Station(own[0].station_name, tuple(own)) for own in groups]


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, in blanks, or in how an accent is encoded.

    >>> name_key("Zu\\u0308rich Nord") == name_key("zürichnord")
    True
    """
    return "".join(unicodedata.normalize("NFC", name).casefold().split())


def station_of(site: str, stations: Iterable[str]) -> str:
    """The station after which a site is named, or else the site itself.

    >>> station_of("Meadow_north_20cm", ["mead", "meadow"])
    'meadow'
    """
    named = (station for station in stations if name_key(site).startswith(f"{name_key(station)}_"))
    return max(named, key=len, default=site)


def percent_unit(theta_unit: str) -> str:
    """The unit of a hundred times the water content."""
    return "vol %" if theta_unit == VOLUMETRIC else "% of saturation"


def to_sites(records: xr.Dataset) -> list[Site]:
    """Each site of the records, trimmed to its own span."""
    daily = {key: records[key].transpose("site", "time").values for key in UNITS if key in records}
    labels = {str(k): v.values for k, v in records.variables.items() if v.dims == ("site",) and k != "site"}
    dates, sites = records["time"].values.astype("datetime64[D]"), []
    for row, name in enumerate(records["site"].values):
        given: dict[str, Any] = {key: values[row] for key, values in daily.items()} | {"groups": {}}
        for key, values in labels.items():
            if key in PROPERTIES:
                given[key] = np.nan if values[row] in ("", None) else float(values[row])
            elif key in TEXTS:
                given[key] = str(values[row])
            elif key in KNOWN_DATES:
                given[key] = tuple(np.datetime64(day, "D") for day in str(values[row]).split())
            elif str(values[row]):
                given["groups"][key] = str(values[row])
        sites.append(Site.of(str(name), dates, **given).trimmed())
    return sites


def to_records(sites: Sequence[Site]) -> xr.Dataset:
    """The sites on one calendar. Variables that no site has are left out."""
    ends = [day for site in sites if len(site.dates) for day in site.dates[[0, -1]]]
    time = np.arange(min(ends), max(ends) + DAY) if ends else np.array([], "datetime64[D]")
    daily = {}
    for key, unit in UNITS.items():
        if any(np.isfinite(getattr(site, key)).any() for site in sites):
            values = np.full((len(sites), len(time)), np.nan)
            for row, site in zip(values, sites, strict=True):
                row[np.searchsorted(time, site.dates)] = getattr(site, key)
            daily[key] = (("site", "time"), values, {"units": unit})
    labels = {key: [getattr(site, key) for site in sites] for key in (*PROPERTIES, *TEXTS)}
    labels |= {key: [" ".join(map(str, getattr(site, key))) for site in sites] for key in KNOWN_DATES}
    for group in sorted({group for site in sites for group in site.groups}):
        labels[group] = [site.groups.get(group, "") for site in sites]
    coords: dict[str, Any] = {"site": [site.name for site in sites], "time": time.astype("datetime64[ns]")}
    return xr.Dataset(daily, coords | {key: ("site", values) for key, values in labels.items()})


def grouped[Item, Key](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items of each key, in the order given."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
