"""Which declared source a table comes from."""

import re
from dataclasses import replace
from functools import lru_cache

import pyarrow as pa

from soilresponse.io.file_format import ANY_TABLE, FileFormat
from soilresponse.io.roles import role_of
from soilresponse.io.soil_sources import SOIL_FORMATS
from soilresponse.io.tables import RawTable
from soilresponse.io.vocabulary import plain
from soilresponse.io.weather_sources import WEATHER_FORMATS

FORMATS = (*SOIL_FORMATS, *WEATHER_FORMATS)
TELLING_CELLS = 5000  # judgement: so many of a column show how it is written


def identify(table: RawTable, top: str) -> FileFormat:
    """The table's source, with the units and heights that `top`, the lines above its data, states."""
    source = _by_signs(table, top) or _by_variables(table, top) or ANY_TABLE
    if not source.stated:
        return source
    columns = {}
    for heading, ours in source.columns.items():
        found = re.search(source.stated.replace("{}", re.sub(r"\((?!\?)", "(?:", heading)), top, re.I | re.M)
        columns[heading] = re.sub("<(.*)>", found[1].replace("\\", "") if found else r"\1", ours)
    return replace(source, columns=columns)


def _by_signs(table: RawTable, top: str) -> FileFormat | None:
    shown = (s for s in _by_top(top) if all(_shows(table, *sign) for sign in s.cells.items()))
    return next(shown, None)


@lru_cache(maxsize=16)  # a network's files mostly begin alike
def _by_top(top: str) -> list[FileFormat]:
    both = f"{top}\n\n{top.replace(' ', '_')}"  # blanks may have been typed for underscores
    return [s for s in FORMATS if all(re.search(sign, both, re.I | re.M) for sign in s.sign.split("&"))]


def _shows(table: RawTable, heading: str, sign: str) -> bool:
    """Whether the sign is found in the first cells under such headings, taken one to a line."""
    own = zip(table.headings, table.columns, strict=True)
    columns = [cells for name, cells in own if re.fullmatch(heading, name, re.I)]
    text = "".join(f"{cell.strip()}\n" for cells in columns for cell in _different(cells, TELLING_CELLS))
    return bool(text and re.search(sign, text, re.I | re.M))


def _different(cells: pa.Array, count: int) -> list[str]:
    return cells.drop_null()[:count].cast(pa.string()).unique().to_pylist()


def _by_variables(table: RawTable, top: str) -> FileFormat | None:
    """A long table that states no units is a provider's if its variables are that provider's headings."""
    roles = [role_of(plain(heading)) for heading in table.headings]
    if "name" not in roles or "unit" in roles:
        return None
    cells = table.columns[roles.index("name")]
    source = _by_signs(table, ",".join([top, *_different(cells, len(cells))[:TELLING_CELLS]]))
    if not source or source.formulas:  # these need the columns side by side
        return None
    own = {re.escape(heading): role for heading, role in zip(table.headings, roles, strict=True) if role}
    return replace(source, columns={**source.columns, **own})
