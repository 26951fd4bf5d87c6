"""What became of each column: it is used, with its meaning, or set aside, with the reason."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from soilresponse.io.channels import Channel
from soilresponse.io.layout import Column, TableLayout, has_bare_depths
from soilresponse.io.notes import GUESSED_DEPTH, ColumnUse, Notes
from soilresponse.io.roles import FACTS
from soilresponse.io.vocabulary import LENGTH_CM, SOIL, UNITS_OF, understand
from soilresponse.records import grouped

HEADINGS = ["file", "column", "use", "meaning", "unit", "depth_cm", "reason"]


def account_for(layout: TableLayout, channels: list[Channel]) -> None:
    """List a table's columns. Those with readings count as set aside until a station uses them."""
    place, by_heading = layout.table.place, grouped(channels, lambda channel: channel.heading)
    labels = {key for channel in channels for key in channel.facts}
    repeated, seen = Counter(column.heading for column in layout.columns), Counter[str]()
    for column in layout.columns:
        heading = column.heading
        own = by_heading.get(heading, [])[seen[heading] :: repeated[heading]]
        seen[heading] += 1
        if own:
            _list_readings(layout, own)
        elif heading or column is layout.date or column.first(1):
            layout.notes.columns.append(_without_readings(layout, column, labels))
    if "name" in layout.roles and "value" in layout.roles:  # a long table's variables are its columns
        for name in layout.roles["name"].coded[0]:
            if name not in by_heading:
                reason = layout.meaning(name, "").doubt or "no variable that is known"
                layout.notes.columns.append(ColumnUse(place, name, reason=reason))
    for heading in by_heading:
        if heading not in repeated:
            _list_readings(layout, by_heading[heading])


def _list_readings(layout: TableLayout, channels: list[Channel]) -> None:
    """Also settles the depths that have no unit."""
    unit = layout.reading.depth_unit
    for channel in channels:
        if channel.meaning.bare_depth and unit:
            depth = round(channel.meaning.depth_cm * LENGTH_CM[unit], 2)
            channel.meaning = replace(channel.meaning, depth_cm=depth, bare_depth=False)
        elif channel.meaning.bare_depth:
            channel.note(GUESSED_DEPTH)
    meaning, depths = channels[0].meaning, {str(channel.meaning.depth_cm) for channel in channels}
    use = ColumnUse(
        layout.table.place,
        channels[0].heading,
        meaning.variable,
        meaning.unit.name if meaning.unit else "",
        meaning.depth_cm if len(depths) == 1 else np.nan,
        reason="no readings",
    )
    layout.notes.columns.append(use)
    for channel in channels:
        channel.use = use


def _without_readings(layout: TableLayout, column: Column, labels: set[str]) -> ColumnUse:
    source, heading, role = layout.source, column.heading, column.meaning.variable
    use = ColumnUse(layout.table.place, heading)
    if has_bare_depths(column):
        layout.note(GUESSED_DEPTH, heading)
    if column is layout.date:
        return replace(use, meaning="date", used=True)
    if column.purpose:
        return replace(use, meaning=column.purpose, used=True)
    if role == "remark":
        return replace(use, reason="remarks")
    if role and role not in UNITS_OF:
        if layout.roles.get(role) is column or role in FACTS or not column.meaning.rank:
            return replace(use, meaning=role, used=True)
        return replace(use, reason=f"another column gives the {role}")
    if labels & {heading, f"{heading}_label"}:
        return replace(use, meaning="group label", used=True)
    if not column.meaning.rank:
        return replace(use, reason="ignored, as you asked")
    if source.guess or column.meaning.doubt:
        return replace(use, reason=column.meaning.doubt or "no variable that is known")
    if understand(heading, column.unit).variable in SOIL:
        layout.note(
            f"set aside, since {source.name} has no such soil column; --column can say what it is", heading
        )
    return replace(use, reason=f"not among the columns that are read from {source.name}")


def column_table(notes: Notes) -> pd.DataFrame:
    """A row for each column of each table. A file that could not be read has one row."""
    rows = [
        (
            use.place,
            use.heading,
            "open" if use.open else "used" if use.used else "set aside",
            use.meaning,
            use.unit,
            use.depth_cm,
            use.open or ("" if use.used else use.reason),
        )
        for use in notes.columns
    ]
    return pd.DataFrame(rows, columns=HEADINGS)
