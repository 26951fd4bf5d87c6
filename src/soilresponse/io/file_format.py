"""What can be declared about a logger's or a provider's files. Patterns ignore case."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from soilresponse.records import Bools, Floats

Formula = tuple[Callable[..., Floats], *tuple[str, ...]]  # and the headings of its further arguments


@dataclass(frozen=True)
class FileFormat:
    name: str
    sign: str  # in the lines above the data, with commas between cells; `&` parts several that must all be
    columns: Mapping[str, str] = field(default_factory=dict)  # whole heading -> ours; the preferred first
    guess: bool = False  # whether the other headings are read too
    labels: bool = False  # whether unknown columns may be the user's group labels
    cells: Mapping[str, str] = field(default_factory=dict)  # further signs: heading -> in its first cells
    headless: tuple[str, str] = ("", "")  # a file that begins so -> its headings, with commas between them
    stacked: bool = False  # two more rows of headings stand above
    stated: str = ""  # finds above the data, for the heading {}, what replaces the <default> in ours
    skip: str = ""  # sheets and files that hold the readings in another form
    remark: str = ""  # what the user should know of every such file
    # The station.
    station: str = ""  # finds its id in the file's stem or the lines above the data
    grid_cell: bool = False  # that id is a product's, and the position completes it
    station_name: str = ""  # the heading of its name in words, or finds that name in the stem
    position: str = ""  # finds lon, lat, elevation_m and station_name above the data, for {station}
    metadata_file: str = ""  # the name of a file beside it that holds those lines, for {stem}'s last part
    satellite: bool = False  # its sensors are products, and are labelled so
    # The day to which a reading belongs.
    ends: str = ""  # the headings whose stamps end their interval
    daily_starts: bool = False  # even so, a daily row is stamped with its own day
    bare_date_open: bool = False  # a date without a time may be the reading's own day, or the day after
    day_before: str = ""  # the headings of daily values that are stamped with the day after their own
    # The values.
    missing: tuple[float, ...] = ()  # its own codes for a missing value
    tenths: bool = False  # values are whole tenths, so that -99 is one
    trace: float = np.nan  # the code for no rain, or too little to measure
    formulas: Mapping[str, Formula] = field(default_factory=dict)  # heading -> from its values to ours
    counts: tuple[str, str] = ("", "")  # the headings of a TMS probe's raw counts and of its temperature
    flag: tuple[str, str] = ("", "")  # a heading -> the heading of its flags
    good: Callable[[Floats, bool], Bools] = lambda flags, daily: flags == 0
    bad: str = ""  # in place of `good`, for flags that are text
    flag_files: tuple[str, ...] = ()  # what the names of files with the flags add to that of the readings


ANY_TABLE = FileFormat("table", "", guess=True, labels=True)
