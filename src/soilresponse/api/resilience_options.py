"""The options of a resilience run as users give them, checked against each other and the sites."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from soilresponse.api.result import named
from soilresponse.errors import InputError
from soilresponse.io.layout import matches
from soilresponse.io.notes import some
from soilresponse.periods import Span, parse_span
from soilresponse.records import DAY, Site, Station, name_key
from soilresponse.resilience.verdict import Question

type When = int | str | date | None
type Known = Mapping[str, Sequence[When] | When] | Sequence[When] | When


def question_of(
    *,
    event: When = None,
    baseline: When = None,
    end: When = None,
    settling_days: int = 0,
    year_start: int | None = None,
) -> Question:
    """The options as users give them, checked against each other."""
    asked = Question(
        event=None if event is None else parse_span(event, "--event"),
        baseline=None if baseline is None else parse_span(baseline, "--baseline"),
        end=None if end is None else parse_span(end, "--end").end,
        settling_days=settling_days,
        year_start=year_start,
    )
    if settling_days < 0:
        raise InputError(f"--settling-days {settling_days}: give 0 or more days.")
    if year_start not in (None, *range(1, 13)):
        raise InputError(f"--year-start {year_start}: give a month from 1 to 12.")
    if asked.event and asked.baseline and asked.baseline.end >= asked.event.start:
        raise InputError(f"--baseline ({asked.baseline}) must end before --event ({asked.event}) begins.")
    if asked.event and asked.end is not None and asked.end <= asked.event.end:
        raise InputError(f"--end ({asked.end}) must lie after --event ({asked.event}).")
    return asked


def listed(given: Any) -> list[Any]:
    return [] if given is None else list(given) if np.ndim(given) else [given]


def asked_at(station: Station, question: Question) -> Question:
    """The question with the station's own event, unless it has one already."""
    given = {parse_span(site.event, f"{site.name}: event") for site in station.sites if site.event}
    if question.event or not given:
        return question
    if len(given) > 1:
        raise InputError(
            f"The sites of {station.name} have different events ({some(sorted(map(str, given)))}). "
            "Give the station one, or give the sites different stations."
        )
    event = given.pop()
    if question.baseline and question.baseline.end >= event.start:
        raise InputError(f"--baseline must end before the event of {station.name} ({event}) begins.")
    if question.end is not None and question.end <= event.end:
        raise InputError(f"--end must lie after the event of {station.name} ({event}).")
    return replace(question, event=event)


def _named_sites(name: str, sites: Sequence[Site]) -> list[Site]:
    """The site of that name, else the sites of that station, else those that fit it as a pattern."""
    return (
        [site for site in sites if site.name == name]
        or [site for site in sites if name_key(name) in map(name_key, (site.name, site.station))]
        or [site for site in sites if matches(name, site.name) or matches(name, site.station)]
    )


def control_sites(sites: Sequence[Site], names: Sequence[str]) -> list[str]:
    """The names of the sites that are given as sites, stations, patterns, LABEL=VALUE or a label's value."""

    def in_group(name: str) -> Iterator[Site]:
        for site in sites:
            spellings = [text for key, value in site.groups.items() for text in (value, f"{key}={value}")]
            if name_key(name) in map(name_key, spellings):
                yield site

    chosen = set()
    for name in map(str, names):
        if not (found := _named_sites(name, sites) or list(in_group(name))):
            groups = sorted({f"{key}={value}" for site in sites for key, value in site.groups.items()})
            raise InputError(
                f"--control {name} is no site, station or group. The sites are {some(s.name for s in sites)}"
                + (f"; the groups are {some(groups)}." if groups else ".")
            )
        chosen |= {site.name for site in found}
    if len(chosen) == len(sites):
        raise InputError("--control covers every site. Leave the treated ones out of it.")
    return sorted(chosen)


def with_dates(sites: list[Site], kind: str, given: Known) -> list[Site]:
    by_name = {site.name: site for site in sites}
    for name, days in (given if isinstance(given, Mapping) else {"*": given}).items():
        spans = [parse_span(day, f"--{kind}") for day in listed(days)]  # a vague one is broken at both ends
        dates = tuple(
            day for s in spans for day in ((s.start,) if s.start == s.end else (s.start, s.end + DAY))
        )
        for site in _named_sites(str(name), list(by_name.values())) or [named(name, by_name)]:
            by_name[site.name] = replace(site, **{kind: getattr(site, kind) + dates})
    return list(by_name.values())


def require_within(sites: Sequence[Site], question: Question) -> None:
    ends = [day for site in sites if np.isfinite(site.theta).any() for day in site.dates[[0, -1]]]
    first, last = min(ends), max(ends)
    ending = None if question.end is None else Span(min(question.end, first), question.end)
    for option, span in {"--event": question.event, "--baseline": question.baseline, "--end": ending}.items():
        if span and (span.end < first or span.start > last):
            raise InputError(f"{option} lies outside the records, which run from {first} to {last}.")
