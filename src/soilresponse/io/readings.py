"""A column's numbers as its source means them: without codes and flagged values, and converted."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from soilresponse.io.cells import to_floats, to_numbers
from soilresponse.io.layout import Column, TableLayout
from soilresponse.io.notes import some
from soilresponse.physics import tms
from soilresponse.records import Bools, Floats
from soilresponse.variables import FRACTION


def headed(layout: TableLayout, pattern: str) -> Column | None:
    """The first column with such a heading. Blanks may have been typed for underscores."""
    for column in layout.columns if pattern else ():
        if any(re.fullmatch(pattern, column.heading.replace(" ", blank), re.I) for blank in " _"):
            return column
    return None


def readings_of(layout: TableLayout, column: Column, daily: bool) -> Floats:
    """If they cannot be worked out, the column's meaning gets a doubt."""
    values = _numbers(layout, column, daily)
    if column.meaning.calibration or column is headed(layout, layout.source.counts[0]):
        return _from_counts(layout, column, values, daily)
    for pattern, (formula, *needed) in layout.source.formulas.items():
        if not re.fullmatch(pattern, column.heading, re.I):
            continue
        others = [other for heading in needed if (other := headed(layout, heading))]
        told = not column.meaning.rank
        if len(others) == len(needed) and (not told or formula is np.add):  # a sum holds in any unit
            for other in others:
                other.purpose = f"with {column.heading}"
            if others:
                names = some(other.heading for other in others)
                layout.note("worked out from two columns", f"{column.heading} with {names}", routine=True)
            return formula(values, *(_numbers(layout, other, daily) for other in others))
        if not told:
            name = re.split(r"\W", needed[0])[0].upper()
            column.meaning = replace(column.meaning, doubt=f"it needs the column {name} beside it")
    return values


def _numbers(layout: TableLayout, column: Column, daily: bool) -> Floats:
    source, variable = layout.source, column.meaning.variable
    values, words = to_numbers(column.cells, column.where, thousands=variable in ("suction_kpa", "value"))
    if words:
        layout.note("words in place of numbers count as missing", some(words, 3))
    if source.missing:
        values[np.isin(values, source.missing)] = np.nan
    if source.tenths:
        values[_matching(column, r"^\s*-99\s*$")] = -99
    flagged = re.fullmatch(source.flag[0], column.heading.replace(" ", "_"), re.I)
    if flagged and (flags := headed(layout, flagged.expand(source.flag[1]))):
        bad, flags.purpose = _flagged(layout, flags, daily) & np.isfinite(values), "flags"
        values[bad] = np.nan
        if bad.any():
            layout.note(f"set aside: readings that {source.name} flags", str(bad.sum()))
    return values


def _flagged(layout: TableLayout, flags: Column, daily: bool) -> Bools:
    if layout.source.bad:
        return _matching(flags, layout.source.bad)
    return ~layout.source.good(to_numbers(flags.cells, flags.where)[0], daily)


def _matching(column: Column, pattern: str) -> Bools:
    return to_floats(pc.match_substring_regex(column.cells.cast(pa.string()), pattern).fill_null(False)) > 0


def _from_counts(layout: TableLayout, column: Column, counts: Floats, daily: bool) -> Floats:
    if not (soil := column.meaning.calibration):
        layout.note(
            f'raw counts need their soil: give --column "{column.heading}=theta:tms-SOIL", '
            f"where SOIL is one of {', '.join(tms.CALIBRATIONS)}"
        )
        column.meaning = replace(column.meaning, variable="", doubt="it holds raw counts")
        return counts
    thermometer = headed(layout, layout.source.counts[1])
    corrected = "corrected for temperature" if thermometer else "not corrected for temperature"
    layout.note(f"raw counts converted by the TMS calibration for {soil}, {corrected}", column.heading)
    column.meaning = replace(column.meaning, unit=FRACTION)
    return tms.water_content(counts, soil, _numbers(layout, thermometer, daily) if thermometer else np.nan)
