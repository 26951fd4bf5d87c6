"""A column of water content that switches between per cent and fractions."""

from itertools import pairwise

import numpy as np

from soilresponse.errors import InputError
from soilresponse.io.channels import Channel
from soilresponse.io.dates import day_text
from soilresponse.io.units import PERCENT, only_unit
from soilresponse.records import Floats

# The ratio of two successive readings, one on each side of 1.
SURE_RATIO = (65, 150)  # the same soil in the other unit
POSSIBLE_RATIO = (20, 500)  # the same after a storm or a gap; but also a dry sand, or a failing probe
LEAST_FRACTION = 0.02  # a probe in the air reads less
LASTING_VALUES = 3  # fewer different readings are a glitch or an error code, which the checks remove


def in_one_unit(piece: Channel) -> Floats:
    """The readings, with each part in the other unit converted. Raises InputError where that is unsure."""
    rows = np.flatnonzero((piece.values > 0) & (piece.values <= 100))
    if not rows.size or not piece.values[rows].min() <= 1 < piece.values[rows].max():
        return piece.values
    rows = rows[np.argsort(piece.stamps[rows], kind="stable")]
    values, converted = piece.values[rows], piece.values.copy()
    in_percent = (piece.meaning.unit or only_unit("theta", values)) is PERCENT
    edges = np.flatnonzero(np.diff(values > 1)) + 1
    ratios = np.exp(np.abs(np.log(values[edges] / values[edges - 1])))
    for number, (start, stop) in enumerate(pairwise([0, *edges, len(values)])):
        part, jumps = values[start:stop], ratios[max(number - 1, 0) : number + 1]
        if (part[0] > 1) == in_percent or jumps.min() < POSSIBLE_RATIO[0] or part.max() < LEAST_FRACTION:
            continue
        days = " to ".join(day_text(piece.stamps[rows[at]]) for at in (start, stop - 1))
        if ((SURE_RATIO[0] < jumps) & (jumps < SURE_RATIO[1])).any():
            converted[rows[start:stop]] *= 100 if in_percent else 0.01
            piece.note("switches between % and fractions, and is converted part by part", days)
        elif piece.meaning.rank and len(set(part)) >= LASTING_VALUES and jumps.min() < POSSIBLE_RATIO[1]:
            raise InputError(
                f"{piece.where} seems to switch between % and fractions for {days}. Convert those rows. "
                f'If they are right, give the one unit, as in --column "{piece.heading}=theta:'
                f'{"%" if in_percent else "m3/m3"}".'
            )
    return converted
