"""What only the user can say about a column. A station's questions are all asked at once."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from soilresponse.errors import InputError
from soilresponse.io.channels import Channel
from soilresponse.io.layout import matches
from soilresponse.io.notes import some
from soilresponse.io.vocabulary import plain


@dataclass(frozen=True)
class Question:
    """`answer` is what follows HEADING= in --column, and `advice` a sentence with {} for those options."""

    cause: str
    answer: str
    advice: str = "Say which with {}"

    def advise(self, pieces: Sequence[Channel]) -> str:
        options = " ".join(f'--column "{heading}={self.answer}"' for heading in _patterns(pieces))
        return self.advice.replace("{}", options)

    def message(self, pieces: Sequence[Channel]) -> str:
        headings = list(dict.fromkeys(piece.heading for piece in pieces))
        columns = f"column{'s' * (len(headings) > 1)} {some(map(repr, headings), 4)}"
        return f"{pieces[0].place}, {columns}: {self.cause}. {self.advise(pieces)}."


class Unusable(InputError):
    """A column whose unit or sign stays open, or whose values cannot be."""

    def __init__(self, piece: Channel, question: Question) -> None:
        super().__init__(question.message([piece]))
        self.question = question


@dataclass
class Questions:
    """Those of one station."""

    asked: dict[Question, list[Channel]] = field(default_factory=dict)
    stop: bool = False

    def ask(self, question: Question, pieces: Sequence[Channel], *, needed: bool) -> None:
        """Set the columns aside. If no result can do without them, the run will stop."""
        self.asked.setdefault(question, []).extend(pieces)
        self.stop |= needed
        asking = f"{question.cause}. {question.advise(pieces)}" if needed else ""
        for piece in pieces:
            piece.use.reason, piece.use.open = question.cause, asking

    @contextmanager
    def about(self, pieces: Sequence[Channel], *, needed: bool) -> Iterator[None]:
        """Keep the question that reading these raises, and go on."""
        try:
            yield
        except Unusable as error:
            self.ask(error.question, pieces, needed=needed)

    def put(self) -> None:
        """As one error, or else as notes."""
        if self.stop:
            first = sorted(self.asked, key=lambda question: not self.asked[question][0].use.open)
            lines = [question.message(self.asked[question]) for question in first]
            raise InputError("\n".join([*lines, 'To leave a column out, give --column "HEADING=ignore".']))
        for question, pieces in self.asked.items():
            remark = f"set aside, since {question.cause}. {question.advise(pieces)}"
            for piece in pieces:
                piece.note(remark)


def _patterns(pieces: Sequence[Channel]) -> list[str]:
    """The headings. Three or more that differ in digits make one pattern, if it fits no other column."""
    headings = list(dict.fromkeys(piece.heading for piece in pieces))
    alike: dict[str, list[str]] = {}
    for heading in headings:
        alike.setdefault(re.sub(r"\d", "?", heading), []).append(heading)
    found = []
    for pattern, own in alike.items():
        safe = len(own) > 2 and not any(
            matches(plain(pattern), plain(other))
            for other in {use.heading for use in pieces[0].notes.columns}.difference(own)
        )
        found += [pattern] if safe else own
    return found
