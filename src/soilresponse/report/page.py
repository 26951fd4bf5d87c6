"""One offline HTML page from a list of blocks. A plain string is a paragraph; all text stays text."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from soilresponse import __version__
from soilresponse.report.figures import Figure
from soilresponse.report.packing import pack, thinned

PANEL_BYTES = 22_000_000  # for all sites together; with plotly.js and the tables, under 30 MB
MOST_STEP = 30  # days; a series that is thinned further no longer shows its seasons
STEP_MARGIN = 1.2  # a panel shrinks less than its series: its text stays, and rougher series pack worse
MOST_ROWS = 2000  # a longer table makes the page slow, and is better read from its CSV file
P_VALUE = "p"  # a format: three decimals, and <0.001 below that
type Columns = Mapping[str, str | tuple[str, str]]  # headings, or headings with their format


@dataclass(frozen=True)
class Heading:
    """Starts a section, and gets a link at the top of the page."""

    text: str


@dataclass(frozen=True)
class Note:
    """A statement that stands out. Tones are good, info, warn, bad and plain."""

    text: str
    tone: str = "info"
    label: str = ""


@dataclass(frozen=True)
class Links:
    """Files beside the page, each with what it holds."""

    texts: Mapping[str, str]


@dataclass(frozen=True)
class SiteLink:
    """A link to another panel of the page's `Sites`."""

    text: str
    name: str


@dataclass(frozen=True)
class Quote:
    """A paragraph for the reader to copy."""

    text: str


@dataclass(frozen=True)
class Facts:
    """A few headline values by their names, as tiles; `tones` is by name too."""

    values: Mapping[str, object]
    tones: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Table:
    """Sortable, with a filter when long. Empty columns are left out. A click on a row chooses its `site`."""

    rows: pd.DataFrame
    columns: Columns | None = None  # those to show; None: all
    _: KW_ONLY
    caption: str = ""
    digits: str = ".2f"  # the format of columns without their own
    tones: Mapping[str, str] = field(default_factory=dict)  # by a cell's text, which becomes a badge
    zoom: tuple[str, str] | None = None  # columns of first and last days, to which a click zooms the panel

    def cells(self) -> Cells:
        """The table in words."""
        return self._cells(self.rows[:MOST_ROWS])

    def _cells(self, rows: pd.DataFrame) -> Cells:
        columns = []
        for key, shown in (self.columns or {key: key for key in rows}).items():
            heading, digits = shown if isinstance(shown, tuple) else (shown, self.digits)
            if key in rows:
                values = rows[key]
                texts = [_cell(value, digits) for value in values.tolist()]
                columns.append(Column(heading, values.dtype.kind in "fiu", texts))
        sites = rows["site"].tolist() if "site" in rows else [None] * len(rows)
        days = [rows[key].to_numpy("datetime64[D]") for key in self.zoom or ()]
        spans = list(map("{}/{}".format, *days, strict=True)) if days else [""] * len(rows)
        return Cells(self, columns, sites, spans, len(self.rows))

    def by(self, key: str) -> dict[Any, Cells]:
        """A table for each value of that column. Put into words all at once, they cost little."""
        whole = self._cells(self.rows)
        return {name: whole.only(own) for name, own in self.rows.groupby(key, sort=False).indices.items()}


class Column(NamedTuple):
    heading: str
    numeric: bool
    texts: Sequence[str]

    @property
    def kind(self) -> str:
        """Its class in page.css."""
        return "number" if self.numeric else "prose" if max(map(len, self.texts)) > 40 else "word"


@dataclass(frozen=True, eq=False)
class Cells:
    """A `Table` in words, or some of its rows."""

    table: Table
    columns: Sequence[Column]
    sites: Sequence[str | None]
    spans: Sequence[str]  # of days, to zoom to
    count: int  # of the rows, with those beyond MOST_ROWS

    def only(self, places: Sequence[int]) -> Cells:
        def own(values: Sequence[Any]) -> list[Any]:
            return [values[place] for place in places[:MOST_ROWS]]

        columns = [column._replace(texts=own(column.texts)) for column in self.columns]
        return Cells(self.table, columns, own(self.sites), own(self.spans), len(places))

    def laid_out(self) -> dict[str, Any]:
        """Headings and rows as the template needs them."""
        shown = [column for column in self.columns if any(column.texts)]
        rows = zip(*(column.texts for column in shown), strict=True)
        body = list(zip(self.sites, self.spans, rows, strict=False))
        return {"headings": [c.heading for c in shown], "kinds": [c.kind for c in shown], "body": body}


def _cell(value: Any, digits: str) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return str(value.date() if isinstance(value, pd.Timestamp) else value)
    if digits == P_VALUE:
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    return format(value, digits.replace(".", "z."))  # z: no negative zero


@dataclass(frozen=True, eq=False)
class Chart:
    """A figure from `report.figures`, with a button that saves it as SVG."""

    figure: Figure
    title: str = ""
    caption: str = ""

    def title_at(self, site: str) -> str:
        """The title in that site's panel, or with "" outside any."""
        return ": ".join(filter(None, (site, self.title)))


@dataclass(frozen=True, eq=False)
class Row:
    """Blocks side by side, as many as the screen has room for."""

    blocks: Sequence[Block]


@dataclass(frozen=True, eq=False)
class Sites:
    """A chooser and the chosen site's panel; one for each page. `panel` gets the site's place in `names`."""

    names: Sequence[str]
    panel: Callable[[int], Iterable[Block]]


type Block = str | Heading | Note | Links | SiteLink | Quote | Facts | Table | Cells | Chart | Row | Sites


class Page(str):
    """A page's HTML, which still knows the blocks that it was made from."""

    blocks: Sequence[Block]

    @classmethod
    def of(cls, html: str, blocks: Sequence[Block]) -> Self:
        page = cls(html)
        page.blocks = blocks
        return page

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """A copy is plain text, since the blocks hold functions."""
        return str, (str(self),)


def charts(blocks: Iterable[Block], site: str = "") -> Iterator[tuple[str, Figure]]:
    """Every figure, those of each site too, with its full title and with all its days."""
    for block in blocks:
        if isinstance(block, Chart):
            yield block.title_at(site), block.figure
        elif isinstance(block, Row):
            yield from charts(block.blocks, site)
        elif isinstance(block, Sites):
            for place, name in enumerate(block.names):
                yield from charts(block.panel(place), name)


def render(title: str, intro: str, blocks: Iterable[Block]) -> Page:
    """The whole page, with its scripts, styles and data inside it."""
    blocks = list(blocks)
    body, drawings = _html(blocks)
    panels = [panel for block in blocks if isinstance(block, Sites) for panel in _panels(block)]
    plotly = files("plotly") / "package_data/plotly.min.js"
    html = template("page.html").render(
        title=title,
        intro=intro,
        sections=[block.text for block in blocks if isinstance(block, Heading)],
        body=body,
        figures=pack(drawings),
        panels=panels,
        plotly=plotly.read_text(encoding="utf-8") if drawings or panels else "",
        version=__version__,
    )
    return Page.of(html, blocks)


def labelled(html: str, warning: str, back: tuple[str, str] | None = None) -> str:
    """A finished page with a warning above everything else in it, and a link `back`: its text and path."""
    link = f' <a href="{escape(back[1])}">{escape(back[0])}</a>' if back else ""
    return html.replace("<main>", f'<main><p class="note warn">{escape(warning)}{link}</p>', 1)


def credited(html: str, text: str, url: str) -> str:
    """A finished page with a link to the source of its weather."""
    link = f'<p><a href="{escape(url)}" rel="noreferrer">{escape(text)}</a></p>'
    return html.replace("<!--credit-->", link, 1)


def _html(blocks: Iterable[Block], site: str = "") -> tuple[str, list[Figure]]:
    """The blocks' markup, and their figures in the order of their places in it."""
    drawings: list[Figure] = []
    macros: Any = template("blocks.html").module
    return macros.show(blocks, drawings, site), drawings


def _panels(sites: Sites) -> Iterator[str]:
    """Each site's packed panel. Once the page is full, the remaining sites have text and tables only."""
    room = PANEL_BYTES
    for place, name in enumerate(sites.names):
        blocks = sites.panel(place)
        if room <= 0:
            note = Note("This page has no room for this site's figures. A run on fewer sites draws them.")
            blocks = [*(block for block in blocks if not isinstance(block, Chart | Row)), note]
        yield (packed := _fitted(*_html(blocks, name), PANEL_BYTES // len(sites.names)))
        room -= len(packed)


def _fitted(html: str, drawings: list[Figure], share_bytes: int) -> str:
    """A panel, packed. One that exceeds its share of the page shows fewer days, and says so."""

    def packed(step: int) -> str:
        note = f"To keep this page small, long series show one point in {step}. Fewer sites get every point."
        said = _html([note])[0] if step > 1 else ""
        return pack({"html": html + said, "figures": [thinned(drawing, step) for drawing in drawings]})

    # Packing is the slow part, so the step is guessed from a byte a value, and corrected only once.
    values = sum(len(trace.get(axis, ())) for d in drawings for trace in d["data"] for axis in "xy")
    guess = min(1 + values // share_bytes, MOST_STEP)
    first = packed(guess)
    if len(first) <= share_bytes or guess == MOST_STEP or not drawings:
        return first
    return packed(min(int(STEP_MARGIN * guess * len(first) / share_bytes) + 1, MOST_STEP))


@cache
def template(name: str) -> Template:
    """One from `assets`. It escapes all text."""
    loader = PackageLoader(__package__, "assets")
    return Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    ).get_template(name)
