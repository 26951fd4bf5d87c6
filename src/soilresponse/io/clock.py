"""Days of 23 and 25 hours, in files whose clock follows summer time."""

from datetime import datetime, timedelta
from functools import cache, lru_cache, partial
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from soilresponse.io.channels import Channel
from soilresponse.io.dates import day_text
from soilresponse.io.layout import TableLayout
from soilresponse.records import Floats, grouped
from soilresponse.variables import DAY_S, TOTALS

HOUR_S = 3600
SECOND_PASS_S = 0.25  # added to the stamps of the hour that is repeated, so that both passes count
# Stamps without an offset may follow the rules of any of these.
ZONES = (
    *("Europe/London", "Europe/Berlin", "Europe/Helsinki"),
    *("America/New_York", "America/Santiago", "Australia/Sydney", "Pacific/Auckland"),
)
_WITH_OFFSET = r"^\s*(?P<day>\d{4}-\d\d-\d\d).\d\d:\d\d[\d:.]* ?(?P<offset>Z|[-+]\d\d(?::?\d\d)?)\s*$"


def mark_clock_changes(layout: TableLayout, channels: list[Channel]) -> None:
    """Find the hours that the clock skips or repeats. Where stamps state their offset, that must change."""
    offset_days = cache(partial(_days_of_new_offset, layout))
    for own in grouped(channels, lambda channel: id(channel.stamps)).values():
        stamps, step = own[0].stamps, own[0].step
        if step > HOUR_S or not (hours := _odd_hours(stamps, step)):
            continue
        stated = offset_days()
        if stated is None and not (layout.source.guess and any(c.meaning.variable in TOTALS for c in own)):
            continue  # weather services keep one clock all year, and a mean needs no guess
        changes, stamps = {}, stamps.copy()
        for hour, shift in hours.items():
            real = shift in _usual_shifts(hour) if stated is None else day_text(hour) in stated
            if real and (shift < 0 or _part_passes(stamps, hour)):
                changes[int(hour // DAY_S)] = shift
                layout.note("taken for a change of the clock, with a day of 23 or 25 hours", day_text(hour))
        for channel in own if changes else ():
            channel.stamps, channel.clock_changes = stamps, changes


def _odd_hours(stamps: Floats, step: float) -> dict[float, int]:
    """The start of each hour that is missing (-3600) or has a stamp twice (3600)."""
    ordered = stamps if (stamps[1:] >= stamps[:-1]).all() else np.sort(stamps)
    steps = np.diff(ordered)
    missing, twice = ordered[:-1][steps == step + HOUR_S] + step, ordered[1:][steps == 0]
    return {
        hour: shift
        for times, shift in ((missing, -HOUR_S), (twice, HOUR_S))
        for hour in np.unique(times[times % DAY_S // HOUR_S % 23 < 4] // HOUR_S * HOUR_S).tolist()  # 23 to 4
    }


def _part_passes(stamps: Floats, hour: float) -> bool:
    """Tell the two passes of an hour apart, unless the hours around repeat too, as in pasted downloads."""
    rows = np.flatnonzero(np.abs(stamps - hour - HOUR_S / 2) <= 2 * HOUR_S)
    rows = rows[np.argsort(stamps[rows], kind="stable")]
    again = rows[1:][np.diff(stamps[rows]) == 0]
    if not again.size or np.ptp(stamps[again]) >= HOUR_S or len(set(stamps[again])) < len(again):
        return False
    stamps[again] += SECOND_PASS_S
    return True


@lru_cache(maxsize=4096)
def _usual_shifts(hour: float) -> set[float]:
    """The seconds that a day gains in this hour, in each of the zones."""
    moment = datetime(1970, 1, 1) + timedelta(seconds=hour)
    passes = [[moment.replace(tzinfo=ZoneInfo(zone), fold=fold) for fold in (0, 1)] for zone in ZONES]
    return {second.timestamp() - first.timestamp() for first, second in passes}


def _days_of_new_offset(layout: TableLayout) -> set[str] | None:
    """None if the stamps state no offset from UTC."""
    cells = layout.date.cells if layout.date else pa.array([], pa.string())
    if not pc.any(pc.match_substring_regex(cells[:1].cast(pa.string()), _WITH_OFFSET)).as_py():
        return None
    days, offsets = pc.extract_regex(cells.cast(pa.string()), _WITH_OFFSET).flatten()
    changed = pc.not_equal(offsets[1:], offsets[:-1])
    return {*days[1:].filter(changed).to_pylist(), *days[:-1].filter(changed).to_pylist()}
