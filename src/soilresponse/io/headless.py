"""Tables in text, among them those of the formats that have no row of headings."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from soilresponse.io.notes import NotRecords, OtherContent
from soilresponse.io.sources import FORMATS
from soilresponse.io.tables import RawTable, head_lines, split, text_table

ISMN_VARIABLES = {
    "sm": "theta m3/m3 {}cm",
    "su": "suction kpa dry-positive {}cm",
    "ts": "tsoil_c {}cm",
    "p": "precip_mm",
    "ta": "tair_c",
}


def table_of_text(path: Path, text: bytes) -> RawTable:
    """Any table. One that begins as a source declares gets that source's headings."""
    if path.suffix.lower() == ".stm":
        return _ismn_table(path, text)
    start = text[:1000].decode(errors="ignore")
    for beginning, names in (source.headless for source in FORMATS):
        if beginning and re.match(beginning, start):
            line, headings = start.lstrip().partition("\n")[0], names.split(",")
            separator = next((sign for sign in ";," if sign in line), " ")
            if separator != " ":  # some versions add empty cells
                headings += [""] * (line.count(separator) + 1 - len(headings))
            return split(RawTable(str(path), headings, [], text=text), text, separator)
    return text_table(str(path), text)


def _ismn_table(path: Path, text: bytes) -> RawTable:
    """Both layouts: a header line above `date time value flag`, or the header's fields in every line."""
    number = r"(-?\d+\.\d+)"
    named = re.search(rf"_([a-z]+)_{number}_{number}_(.*?)(?:_\d{{8}}_\d{{8}})", path.stem)
    text = text.lstrip()
    first = " ".join("".join(head_lines(text)[:1]).split())
    header = re.match(rf"((?:\d{{4}}/\S+ \S+ ){{2}})?\S+ (\S+) (.+?) {' '.join([number] * 5)}", first)
    if not named or not header:
        raise NotRecords(path, "lacks the name or the first line of an ISMN file", "Keep both as downloaded.")
    if named[1] not in ISMN_VARIABLES:
        raise OtherContent(path, "holds a variable that no analysis uses")
    depth_cm = abs(float(named[2]) + float(named[3])) * 50  # the name is more exact than the header
    ours = f"{ISMN_VARIABLES[named[1]].format(f'{depth_cm:.2f}')}¦{named[4]}"
    skipped = [""] * (len(header[0].split()) - 2) if header[1] else []
    headings = ["date", "time", *skipped, ours, "flag"]
    position = ["lat", header[4], "lon", header[5], "elevation", header[6]]
    above = [["ISMN station", f"{header[2]}_{header[3]}"], position]
    table = RawTable(str(path), [*headings, ""], [], above, text=text)  # the provider's own flag is not used
    split(table, text if header[1] else text.partition(b"\n")[2], " ", surplus=True)
    sound = pc.is_in(table.columns[-2], pa.array(["G", "U"]))  # U: old files
    table.columns[-2] = pc.invert(sound).cast(pa.int8())
    return table
