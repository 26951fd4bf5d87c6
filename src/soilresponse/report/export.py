"""A page's figures as files, under names that every file system takes."""

import re
import unicodedata
from collections.abc import Iterable

from soilresponse.errors import InputError
from soilresponse.report.page import Page, charts
lazy from soilresponse.report.printing import printed

FOLDER = "figures"
FORMATS = ("pdf", "svg", "png")
MOST_NAME_BYTES = 120  # file systems take 255, but Windows has only 260 for the whole path


def figure_files(pages: Iterable[str], file_format: str, remark: str = "") -> dict[str, bytes]:
    """Every figure of the pages that `render` made, by its path. `remark` stands under each title."""
    if file_format not in FORMATS:
        raise InputError(f"--figures {file_format}: choose {', '.join(FORMATS[:-1])} or {FORMATS[-1]}.")
    blocks = (block for page in pages if isinstance(page, Page) for block in page.blocks)
    files, taken = {}, set[str]()
    for title, drawing in charts(blocks):
        path = f"{FOLDER}/{file_name(title, taken)}.{file_format}"
        files[path] = printed(drawing, "\n".join(filter(None, (title, remark))), file_format)
    return files


def file_name(title: str, taken: set[str]) -> str:
    """The title's words, numbered if that name is `taken` in any case of letters. It joins `taken`.

    >>> taken = set()
    >>> [file_name(title, taken) for title in ("../Süd 1: Rain", "süd/1: Rain", "?", "NUL")]
    ['Süd-1-Rain', 'süd-1-Rain-2', 'figure', 'NUL-2']
    """
    words = "-".join(re.findall(r"\w+", unicodedata.normalize("NFKC", title)))
    name = stem = words.encode()[:MOST_NAME_BYTES].decode(errors="ignore") or "figure"
    number = 1
    while name.casefold() in taken or re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", name, re.IGNORECASE):
        name = f"{stem}-{(number := number + 1)}"
    taken.add(name.casefold())
    return name
