"""How many sites and days the channels will make, counted before any calendar is built."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from soilresponse.io import limits
from soilresponse.io.channels import Channel
from soilresponse.records import grouped
from soilresponse.variables import DAY_S


def require_room(stations: Collection[list[Channel]]) -> None:
    """A station has at least as many sites as probes of one kind, and its calendar covers their stamps."""
    sites, series_days, ends = 0, 0, []
    for channels in stations:
        series = grouped((c for c in channels if not c.blank), lambda channel: channel.meaning.key).values()
        spans = [(pieces[0], _span(pieces)) for pieces in series]
        probes = Counter(first.meaning.variable for first, _ in spans if first.in_soil)
        sites += max(probes.values(), default=1)
        series_days += sum(last - start + 1 for _, (start, last) in spans)
        ends += [day for first, span in spans if first.in_soil or not probes for day in span]
    if ends:
        limits.require_site_days(sites, np.datetime64(min(ends), "D"), np.datetime64(max(ends), "D"))
    limits.require_series_days(series_days)


def _span(pieces: list[Channel]) -> tuple[int, int]:
    """In days since 1970."""
    first, last = min(piece.stamps.min() for piece in pieces), max(piece.stamps.max() for piece in pieces)
    return int(first // DAY_S), int(last // DAY_S)
