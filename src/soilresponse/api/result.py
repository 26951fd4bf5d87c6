"""What the results have in common: saving, long tables, and looking a site up."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from soilresponse.errors import InputError
from soilresponse.io.output import Content, Run, write_folder
from soilresponse.records import Bools, Site
lazy from soilresponse.report.export import figure_files
lazy from soilresponse.report.page import credited


@dataclass(frozen=True, repr=False, eq=False)
class Result(ABC):
    """Tables, a report page, and the record of the run that made them."""

    run: Run

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables by file name, the most telling first."""

    @abstractmethod
    def html(self) -> str:
        """The report as one offline page."""

    def _linked_pages(self) -> dict[str, str]:
        """Further pages that the report links to, by file name."""
        return {}

    def pages(self) -> dict[str, str]:
        """The pages as they are saved, by file name. Each credits the service that gave the weather."""
        return self._credited(self._pages())

    def _pages(self) -> dict[str, str]:
        return {"report.html": self.html(), **self._linked_pages()}

    @property
    def _credit(self) -> dict[str, str]:
        return self.run.options.get("reading", {}).get("weather_credit", {})

    def _credited(self, pages: dict[str, str]) -> dict[str, str]:
        if not (credit := self._credit):
            return pages
        return {name: credited(html, credit["text"], credit["url"]) for name, html in pages.items()}

    def files(
        self, *, report: bool = True, figures: str | None = None, remark: str = ""
    ) -> dict[str, Content]:
        """What `save` writes beside `run.json`, by path. `remark` stands under the title of each figure."""
        pages = self._pages() if report or figures else {}
        drawn = (
            figure_files(pages.values(), figures, remark or self._credit.get("text", "")) if figures else {}
        )
        return {**self.tables(), **(self._credited(pages) if report else {}), **drawn}

    def save(
        self, folder: str | os.PathLike[str], *, report: bool = True, figures: str | None = None
    ) -> None:
        """Write the tables as CSV files, the report, and `run.json`, which records the run.

        The files appear all together or not at all. They replace those of an earlier run of the same
        analysis, and never anything else.

        Parameters
        ----------
        folder : path
            Where to write. It is made if need be, and other files in it stay.
        report : bool, default True
            Write `report.html`, a page that works offline, and any page that it links to.
        figures : {"pdf", "svg", "png"}, optional
            Also write every figure of the report, those of each site too, in this format into the
            subfolder `figures`. They are 180 mm wide, and PNG has 300 dots per inch.

        Returns
        -------
        None

        Raises
        ------
        InputError
            If the folder cannot be written, holds the results of another analysis, or has a file in the
            way that is an input, is not an earlier result, or was changed since. Nothing is written then.
        """
        write_folder(folder, self.files(report=report, figures=figures), self.run)

    def __repr__(self) -> str:
        name, table = next(iter(self.tables().items()))
        first = table.iloc[:, :7].to_string(
            index=False, max_rows=20, max_colwidth=30, float_format="{:z.3f}".format
        )
        return f"{type(self).__name__}: the first columns of {name}\n{first}"


def require_water_content(records: xr.Dataset) -> None:
    if "theta" not in records or records["theta"].isnull().all():
        raise InputError("The input has no water content. Name its column with --column.")


def named[Entry](site: str, entries: Mapping[str, Entry]) -> Entry:
    """The entry of a site that the user names."""
    if site not in entries:
        nearest = ", ".join(get_close_matches(str(site), list(entries), cutoff=0))
        raise InputError(f"There is no site {site!r}. The nearest names are: {nearest}.")
    return entries[site]


class Days(NamedTuple):
    """One site's share of a long table."""

    site: Site
    shown: Bools
    columns: Mapping[str, NDArray[Any]]  # on all of the site's days


def long_table(parts: Sequence[Days], words: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """The columns named in `words` hold positions in those. Text is categorical, to keep the table small."""
    names = pd.Categorical([part.site.name for part in parts])
    table = {
        "site": names.repeat([part.shown.sum() for part in parts]),
        "date": np.concatenate([part.site.dates[part.shown] for part in parts]),
    }
    for name in parts[0].columns:
        values = np.concatenate([part.columns[name][part.shown] for part in parts])
        table[name] = pd.Categorical.from_codes(values, words[name]) if name in words else values
    return pd.DataFrame(table, copy=False)


def with_plain_text(table: pd.DataFrame) -> pd.DataFrame:
    """The table for users to group, compare and edit like any other."""
    return table.astype(dict.fromkeys(table.select_dtypes("category"), str))
