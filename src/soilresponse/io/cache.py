"""Daily weather that has been fetched, kept between runs."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd
from platformdirs import user_cache_path

from soilresponse.io.output import write_file

FOLDER_SETTING = "SOILRESPONSE_CACHE"


@dataclass(frozen=True)
class CacheFile:
    """One table of days, and when it was fetched."""

    path: Path

    @classmethod
    def of(cls, *request: object) -> Self:
        """The file for whatever tells one request from another."""
        folder = Path(os.environ.get(FOLDER_SETTING) or user_cache_path("soilresponse"))
        return cls(folder / "weather" / f"{hashlib.sha256(repr(request).encode()).hexdigest()[:32]}.json")

    def load(self) -> tuple[pd.DataFrame, float]:
        """The table and its time in seconds since 1970. A missing or damaged file gives an empty table."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            kept = json.loads(self.path.read_bytes())
            days = pd.Index(kept["index"], dtype=int)
            return pd.DataFrame(kept["data"], days, kept["columns"], dtype=float), float(kept["fetched"])
        return pd.DataFrame(), 0.0

    def save(self, table: pd.DataFrame, fetched: float) -> None:
        """Raises InputError if the folder cannot be written."""
        write_file(self.path, json.dumps(table.to_dict("split") | {"fetched": fetched}))
