"""What the readers understood, gathered so that many like files make one line."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from math import nan

from soilresponse.errors import InputError
from soilresponse.records import grouped

MOST_ROUTINE_LINES = 12  # judgement
GUESSED_DEPTH = "depths have no unit, and cm is a guess; give --depth-unit cm, mm, m or in"
Places = dict[str, list[str]]  # where a remark holds, with the details at each place


class NotRecords(InputError):
    """A file that holds no records at all. Found in a folder, it is set aside; named, it is an error."""

    def __init__(self, place: object, cause: str, advice: str = "", detail: str = "") -> None:
        """`cause` continues a sentence whose subject is the place."""
        super().__init__(str(place), cause, advice, detail)
        self.place, self.cause, self.advice, self.detail = self.args

    def __str__(self) -> str:
        return f"{self.place} {self.cause}{self.detail and f' ({self.detail})'}. {self.advice}".rstrip()


class NoReadings(NotRecords):
    """A file or sheet with the headings of records, and nothing below them."""


class OtherContent(NotRecords):
    """A file or sheet that is known to hold something else, such as flags or results."""


def some(names: Iterable[str], most: int = 6, width: int = 60) -> str:
    """A list for a message.

    >>> some("abcde", most=3)
    'a, b, c and 2 more'
    """
    shown = [
        name if len(name) <= width else f"{name[: width // 2]}…{name[-width // 2 :]}"
        for name in dict.fromkeys(names)
    ]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def short(place: str) -> str:
    """A file's name without its folders."""
    return re.split(r"[/\\]", place)[-1]


@dataclass
class ColumnUse:
    """What became of one column. In a long table, it is used if any of its sensors is."""

    place: str = ""
    heading: str = ""
    meaning: str = ""
    unit: str = ""
    depth_cm: float = nan
    used: bool = False
    reason: str = ""  # for which it is set aside
    open: str = ""  # what stops the reading of its station


class Notes:
    """Remarks, each with the places it holds for, and the use of every column."""

    def __init__(self) -> None:
        self.columns: list[ColumnUse] = []
        self._routine: dict[str, Places] = {}
        self._others: dict[str, Places] = {}

    def add(self, place: str, remark: str, detail: str = "", *, routine: bool = False) -> None:
        """Routine remarks say that all went well, and only the first few are shown."""
        places = (self._routine if routine else self._others).setdefault(remark, {})
        places.setdefault(place, []).extend(filter(None, [detail]))

    def lines(self) -> list[str]:
        routine = list(self._routine.items())
        lines = [_line(remark, places, 1) for remark, places in routine[:MOST_ROUTINE_LINES]]
        if left := [place for _, places in routine[MOST_ROUTINE_LINES:] for place in places]:
            lines.append(f"{some(left, 2)}: read likewise")
        return lines + [_line(remark, places, 3) for remark, places in self._others.items()]


def _line(remark: str, places: Places, most: int) -> str:
    alike = grouped(places, lambda place: some(places[place], 4))
    shown = [f"{some(own, 1)} ({details})" if details else some(own, most) for details, own in alike.items()]
    return f"{some(shown, 3, width=250)}: {remark}"
