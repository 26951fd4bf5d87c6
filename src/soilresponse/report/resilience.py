"""The page of `soilresponse resilience`, for either method."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from soilresponse.periods import Span
from soilresponse.records import DAY, YEAR, Site
from soilresponse.report import borders
from soilresponse.report import resilience_figures as figures
from soilresponse.report.page import (
    P_VALUE,
    Block,
    Chart,
    Heading,
    Note,
    Page,
    Quote,
    Row,
    Sites,
    Table,
    render,
)
from soilresponse.report.resilience_panels import (
    TONES,
    Answer,
    break_table,
    interval,
    sensor_columns,
    site_panel,
    station_panel,
)
from soilresponse.resilience.legacy import ALL, Finding
from soilresponse.resilience.verdict import STATES

METHODS = {
    "default": "Each site is compared with its own past, through the water content that its weather implies.",
    "stl-nn": "Each site is compared with a network trained on one reference site, by the published method "
    "(stl-nn). It has no error bars, and often calls an unchanged soil resilient or changed.",
}
TERMS = (
    "Stable: no shift was found. Resilient: the water content left its usual response to the weather and "
    "came back. Changed: it had not come back by the record's end. Inconclusive: the record cannot tell.",
    "Bias is expected minus observed water content, so positive means drier than expected. Drift is the bias "
    "at the record's end minus the baseline's. Amplitude is the largest departure from the baseline between "
    "the event and the last year but one. NSE says how well the model follows the readings: 1 is perfect, "
    "and 0 is no better than their mean.",
    "The detection limit is the lasting shift that would have been found four times in five. p is the chance "
    "of so clear a shift in a soil that has not changed. An event's severity is in standard deviations (σ) "
    "above the site's usual dryness.",
)
CAUSES = {
    "default": "Changed and resilient mean that a shift began with the event, and that neither a sensor nor "
    "the weather record is the likelier cause. A shift with another cause is allowed for, and the cause is "
    "named. The probability is that of a shift that began with the event and is large enough to count. "
    "Whether the soil or its plants changed, only a retention curve can tell.",
    "stl-nn": "This method does not ask what caused a shift. A new crop, a drifting sensor or another rain "
    "gauge shifts the bias too; only a retention curve points at the soil.",
}
FINDING_TONES = {Finding.DRIER: "bad", Finding.WETTER: "bad", Finding.NONE: "info", Finding.UNTESTED: "plain"}


def page(
    answers: Sequence[Answer], *, method: str, methods: str, notes: Sequence[str] = (), reference: str = ""
) -> Page:
    """The report, from the whole to the parts. Of several events, each has its sections and its panels.

    `methods` is the paragraph for a paper.
    """
    if len(answers) > 1:
        answers = [replace(one, tag=f" ({_short(one.event)})") if one.event else one for one in answers]
    trained_on = next((a.site for a in answers[0].assessments if a.site.name == reference), None)
    blocks: list[Block] = []
    for one in answers:
        blocks += [*_opening(one, notes if one is answers[0] else ()), *_map(one), *_verdicts(one)]
    names, panels = zip(*(entry for one in answers for entry in _panels(one, trained_on)), strict=True)
    blocks += [Heading("Sites"), Sites(names, lambda place: panels[place]())]
    for one in answers:
        blocks += _pooled_groups(one)
        blocks += _comparison(one)
        blocks += _groups(one.table("groups"), one.unit, one.tag)
        blocks += _breaks(one)
        blocks += _droughts(one.table("droughts"), one.tag)
    advice = "This run's method and settings, to adapt for a paper. Add where the records come from."
    blocks += [Heading("Methods"), advice, *map(Quote, methods.split("\n\n"))]
    blocks += [Heading("How to read this"), TERMS[0], CAUSES.get(method, ""), *TERMS[1:]]
    return render("Did the soil come back after the drought?", METHODS.get(method, ""), blocks)


def _short(event: Span) -> str:
    year = event.start.astype("datetime64[Y]")
    return str(year) if event == (year, year + YEAR - DAY) else str(event)


def _panels(answer: Answer, reference: Site | None) -> Iterator[tuple[str, Callable[[], Iterable[Block]]]]:
    """Each station and then its sensors, by name."""
    for sensors in answer.stations.values():
        if len(sensors) > 1:
            yield answer.panel_of(sensors[0].site.station_name), partial(station_panel, sensors, answer)
        for one in sensors:
            yield one.site.name + answer.tag, partial(site_panel, one, answer, reference)


def _tally(states: Sequence[str], thing: str) -> str:
    """
    >>> _tally(["changed", "stable", "stable"], "station"), _tally(["stable"], "site")
    ('Of 3 stations, 2 are stable and 1 has changed.', 'The site is stable.')
    """
    counts = Counter(states)
    verbs = {state: ("has", "have") if state == "changed" else ("is", "are") for state in STATES}
    if len(states) == 1:
        return f"The {thing} {verbs[states[0]][0]} {states[0]}."
    *first, last = (f"{counts[s]} {verbs[s][counts[s] > 1]} {s}" for s in STATES if counts[s])
    return f"Of {len(states)} {thing}s, {' and '.join(filter(None, (', '.join(first), last)))}."


def _opening(answer: Answer, notes: Sequence[str]) -> Iterator[Block]:
    """The answer in a sentence and a figure: the pooled effect, or without one each site's drift."""
    summary, stations, tag = answer.table("summary"), answer.table("stations"), answer.tag
    tally = _tally(summary["state"].tolist(), "site")
    if 0 < len(stations) < len(summary):
        tally = " ".join(
            _tally(t["state"].tolist(), w) for t, w in ((stations, "station"), (summary, "sensor"))
        )
    yield Heading(f"The network's answer{tag}")
    for finding in answer.findings:
        yield Note(str(finding), FINDING_TONES[Finding(finding.code)], f"{finding.code.value.capitalize()}.")
    yield tally if answer.findings else Note(tally)
    yield from _effect(answer) if len(answer.table("legacy")) else _drifts(answer)
    yield from map(Note, notes)


def _effect(answer: Answer) -> Iterator[Block]:
    legacy, contrast = answer.table("legacy"), answer.table("contrast")
    caption = (
        "The mean over stations of the bias less its baseline. Each grey line takes another year as the "
        "event. An effect that looks like them is not the event's."
    )
    drawing = figures.legacy_figure(legacy[legacy["group"] == ALL], answer.unit, answer.table("other_years"))
    charts = [Chart(drawing, f"Effect by years since the event{answer.tag}", caption)]
    if len(contrast):
        drawing = figures.legacy_figure(contrast[contrast["group"] == ALL], answer.unit)
        caption = "The effect at the treated sites less that at the controls."
        charts.append(Chart(drawing, f"Treatment against control{answer.tag}", caption))
    yield Row(charts)


def _drifts(answer: Answer) -> Iterator[Block]:
    if answer.table("summary")["drift"].notna().any():
        caption = "Click a point to see its site."
        drawing = figures.network_figure(answer.assessments, answer.tag)
        yield Chart(drawing, f"Drift of all sites{answer.tag}", caption)


def _station_rows(answer: Answer) -> pd.DataFrame:
    """`site` is the name of the station's panel."""
    stations = answer.table("stations")
    return stations.assign(site=stations["station"].map(answer.panel_of))


def _map(answer: Answer) -> Iterator[Block]:
    """Stations; or sites, where the method gives stations no verdict."""
    if len(answer.table("stations")):
        rows, thing = _station_rows(answer).rename(columns={"station": "name"}), "station"
        sites = [[a.site for a in answer.sensors_at(name)] for name in rows["name"]]
    else:
        rows, thing, sites = answer.sensor_rows, "site", [[a.site] for a in answer.assessments]
    places = [
        next(((s.lat, s.lon) for s in own if np.isfinite(s.lat + s.lon)), (np.nan,) * 2) for own in sites
    ]
    lat, lon = np.transpose(places)
    placed = rows.assign(lat=lat, lon=lon).dropna(subset="lat")
    if len(set(zip(placed["lat"], placed["lon"], strict=True))) < 2:
        if placed.empty and len(answer.stations) > 1:
            yield "For a map, give each station its lat and lon in a table of sites (--sites)."
        return
    caption = f"Click a {thing} to see it. {borders.CREDIT}"
    if len(placed) < len(rows):
        caption += f" Not shown, for lack of lat and lon: {len(rows) - len(placed)} of {len(rows)}."
    yield Heading(f"Map{answer.tag}")
    yield Chart(figures.map_figure(placed), f"Verdict of each {thing}{answer.tag}", caption)


def _verdicts(answer: Answer) -> Iterator[Block]:
    if 0 < len(answer.table("stations")) < len(answer.assessments):
        columns: dict[str, str | tuple[str, str]] = {
            "station": "Station",
            "state": "Verdict",
            "cause": "Cause",
            "probability": "Probability",
            "sensors": "Sensors",
            "drift": (f"Drift ({answer.unit})", "+.1f"),
            "reason": "Reason",
        }
        caption = "A station's sensors are judged together. Click a row to see all its depths."
        yield Heading(f"Stations{answer.tag}")
        yield Table(_station_rows(answer), columns, caption=caption, tones=TONES)
    yield Heading(f"Sensors{answer.tag}")
    yield _sensor_table(answer.sensor_rows, answer.unit)


def _sensor_table(summary: pd.DataFrame, unit: str) -> Table:
    """It must fit a screen of 1280 pixels, so some columns are left to the site's panel."""
    rows = summary.assign(
        interval=interval(summary, "drift"),
        broken=summary["break_kind"] + pd.to_datetime(summary["break_date"]).dt.strftime(" %Y").fillna(""),
        event=pd.to_datetime(summary["event_start"]).dt.strftime("%Y"),
    )
    caption = "Click a heading to sort, or a row to see the site and the reason for its verdict."
    columns: dict[str, str | tuple[str, str]] = {
        **sensor_columns(unit, without=("depth_cm",)),
        "q_value": ("q", P_VALUE),
        "nse": "NSE",
        "broken": "Break in record",
    }
    if rows["q_value"].notna().any():
        del columns["amplitude"]
        caption += " q is p after allowing for the number of sites; an alarm holds if q is under 0.05."
    return Table(rows, columns, caption=caption, tones=TONES)


def _pooled_groups(answer: Answer) -> Iterator[Block]:
    if len(means := answer.table("legacy_mean")) < 2:
        return
    columns: dict[str, str | tuple[str, str]] = {
        "group": "Group",
        "against": "Against",
        "stations": "Stations",
        "effect": (f"Effect ({answer.unit})", "+.2f"),
        "interval": "95 % interval",
        "p_value": ("p", P_VALUE),
    }
    caption = (
        "The mean of the three years after the event; positive is drier. Severity is in σ. Among many "
        "groups, one in twenty has p under 0.05 by chance. legacy.csv has each year."
    )
    yield Heading(f"Effect by group{answer.tag}")
    yield Table(means.assign(interval=interval(means, "effect", "+z.2f")), columns, caption=caption)


def _breaks(answer: Answer) -> Iterator[Block]:
    if len(breaks := answer.table("breaks")):
        yield Heading(f"Breaks{answer.tag}")
        yield break_table(breaks.assign(name=breaks["site"], site=breaks["site"] + answer.tag), answer.unit)


def _droughts(droughts: pd.DataFrame, tag: str) -> Iterator[Block]:
    if droughts.empty:
        return
    columns: dict[str, str | tuple[str, str]] = {
        "station": "Station",
        "start": "From",
        "end": "To",
        "severity": ("Severity (σ)", "+.1f"),
        "deficit_mm": ("Deficit in 30 d (mm)", ".0f"),
        "passed_over": "Why this worse one was passed over",
    }
    caption = "Each station's event, and any worse drought. droughts.csv lists the milder ones too."
    yield Heading(f"Droughts{tag}")
    yield Table(droughts[droughts["judged"] | (droughts["passed_over"] != "")], columns, caption=caption)


def _comparison(answer: Answer) -> Iterator[Block]:
    assessments, tag = answer.assessments, answer.tag
    if answer.table("summary")["drift"].count() < 2:
        return
    yield Heading(f"Comparison{tag}")
    if len(answer.table("legacy")):  # else the page opens with it
        yield from _drifts(answer)
    if drawings := figures.departure_figures(assessments):
        yield Row([Chart(drawing, f"{state.capitalize()} sites{tag}") for state, drawing in drawings.items()])
    yield Chart(figures.skill_figure(assessments, tag), f"How well the model follows each site{tag}")


def _groups(groups: pd.DataFrame, unit: str, tag: str) -> Iterator[Block]:
    if groups.empty:
        return
    columns = {name: name.capitalize() for name in groups} | {"grouping": "Grouped by", "state": "Verdict"}
    columns |= {"drift": f"Mean |drift| ({unit})", "amplitude": f"Mean amplitude ({unit})"}
    caption = (
        "A group is stable if its mean absolute drift and amplitude stay within the threshold, or if all its "
        "sites are stable. Otherwise it has the verdict of most of its sites, or is mixed. Inconclusive "
        "sites stay out of the means; where they are half of a group or more, it is inconclusive too."
    )
    yield Heading(f"Groups{tag}")
    yield Table(groups, columns | {"threshold": f"Threshold ({unit})"}, caption=caption, tones=TONES)
