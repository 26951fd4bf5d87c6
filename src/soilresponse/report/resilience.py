"""The page of `soilresponse resilience`, for either method."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from soilresponse.metrics import nse_rating
from soilresponse.periods import Span
from soilresponse.reasons import sentences
from soilresponse.records import Site
from soilresponse.report import resilience_figures as figures
from soilresponse.report.page import P_VALUE, Block, Chart, Facts, Heading, Note, Row, Sites, Table, render
from soilresponse.report.retention import years_figure
from soilresponse.resilience.legacy import ALL
from soilresponse.resilience.verdict import STATES, Assessment, Verdict
from soilresponse.retention.measures import Pairs

TONES = {"stable": "good", "resilient": "info", "changed": "bad", "inconclusive": "plain", "mixed": "warn"}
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
TRAITS = {
    "wet_plateau": "Wet plateau",
    "dry_floor": "Dry floor",
    "dry_down_time": "Dry-down time",
    "rise_per_mm": "Rise per mm of rain",
}


class Answer(NamedTuple):
    """What the page shows of one event."""

    event: Span | None  # None: each station's own
    assessments: Sequence[Assessment]
    tables: Mapping[str, pd.DataFrame]  # by the names of their files, without .csv; `summary` at least
    findings: Sequence[str] = ()

    def table(self, name: str) -> pd.DataFrame:
        return self.tables.get(name, pd.DataFrame())


def page(answers: Sequence[Answer], *, method: str, notes: Sequence[str] = (), reference: str = "") -> str:
    """The report, with `notes` at the top. Of several events, each has its sections and its site panels."""
    tags = [f" ({_short(one.event)})" if one.event and len(answers) > 1 else "" for one in answers]
    shown = [(a, one, tag) for one, tag in zip(answers, tags, strict=True) for a in one.assessments]
    trained_on = next((a.site for a, _, _ in shown if a.site.name == reference), None)
    blocks: list[Block] = [Note(text) for text in notes]
    for one, tag in zip(answers, tags, strict=True):
        blocks += _verdicts(one, tag)
    names = [a.site.name + tag for a, _, tag in shown]
    blocks += [Heading("Sites"), Sites(names, lambda i: _site_panel(*shown[i][:2], trained_on))]
    for one, tag in zip(answers, tags, strict=True):
        blocks += _comparison(one.assessments, tag)
        blocks += _groups(one.table("groups"), figures.unit_of(one.assessments), tag)
        blocks += _breaks(one, tag)
        blocks += _droughts(one.table("droughts"), tag)
    blocks += [Heading("How to read this"), TERMS[0], CAUSES.get(method, ""), *TERMS[1:]]
    return render("Did the soil come back after the drought?", METHODS.get(method, ""), blocks)


def _short(event: Span) -> str:
    year = event.start.astype("datetime64[Y]")
    return str(year) if event == (year, year + 1 - np.timedelta64(1, "D")) else str(event)


def _interval(rows: pd.DataFrame, name: str, digits: str = "+z.1f") -> list[str]:
    ends = zip(rows[f"{name}_low"], rows[f"{name}_high"], strict=True)
    return [f"{low:{digits}} to {high:{digits}}" if np.isfinite(low + high) else "" for low, high in ends]


def _verdicts(answer: Answer, tag: str) -> Iterator[Block]:
    """From the whole to the parts: the network, its stations, their sensors."""
    unit, summary, stations = figures.unit_of(answer.assessments), *map(answer.table, ("summary", "stations"))
    if tag:
        yield Heading(f"Event{tag}")
    yield Facts({state: sum(a.verdict.state == state for a in answer.assessments) for state in STATES}, TONES)
    if len(answer.table("legacy")):
        yield Heading(f"The network's answer{tag}")
        yield from map(Note, answer.findings)
        yield from _pooled(answer, unit)
    if 0 < len(stations) < len(summary):
        yield Heading(f"Stations{tag}")
        columns: dict[str, str | tuple[str, str]] = {
            "station": "Station",
            "state": "Verdict",
            "cause": "Cause",
            "probability": "Probability",
            "sensors": "Sensors",
            "drift": (f"Drift ({unit})", "+.1f"),
            "reason": "Reason",
        }
        yield Table(stations, columns, caption="A station's sensors are judged together.", tones=TONES)
    yield Heading(f"Sensors{tag}")
    yield _network_table(summary.assign(name=summary["site"], site=summary["site"] + tag), unit)


def _pooled(answer: Answer, unit: str) -> Iterator[Block]:
    legacy, contrast, means = map(answer.table, ("legacy", "contrast", "legacy_mean"))
    caption = (
        "The mean over stations of the bias less its baseline, with 95 % intervals. Each grey line takes "
        "another year as the event. An effect that looks like them is not the event's."
    )
    drawing = figures.legacy_figure(legacy[legacy["group"] == ALL], unit, answer.table("other_years"))
    charts = [Chart(drawing, "Effect by years since the event", caption)]
    if len(contrast):
        drawing = figures.legacy_figure(contrast[contrast["group"] == ALL], unit)
        caption = "The effect at the treated sites less that at the controls, with 95 % intervals."
        charts.append(Chart(drawing, "Treatment against control", caption))
    yield Row(charts)
    if len(means) > 1:
        columns: dict[str, str | tuple[str, str]] = {
            "group": "Group",
            "against": "Against",
            "stations": "Stations",
            "effect": (f"Effect ({unit})", "+.2f"),
            "interval": "95 % interval",
            "p_value": ("p", P_VALUE),
        }
        caption = (
            "The mean of the three years after the event; positive is drier. Severity is in σ. Among many "
            "groups, one in twenty has p under 0.05 by chance. legacy.csv has each year."
        )
        yield Table(means.assign(interval=_interval(means, "effect", "+z.2f")), columns, caption=caption)


def _breaks(answer: Answer, tag: str) -> Iterator[Block]:
    if (breaks := answer.table("breaks")).empty:
        return
    yield Heading(f"Breaks{tag}")
    rows = breaks.assign(name=breaks["site"], site=breaks["site"] + tag)
    yield _break_table(rows, figures.unit_of(answer.assessments))


def _break_table(rows: pd.DataFrame, unit: str) -> Table:
    columns: dict[str, str | tuple[str, str]] = {
        "name": "Site",
        "date": "Break",
        "cause": "Cause",
        "kind": "Kind",
        "size": (f"Size ({unit})", "+.1f"),
        "interval": "95 % interval",
        "probability": "Probability",
    }
    caption = "Each break is allowed for as far as it is probable. A positive size raised the readings."
    return Table(rows.assign(interval=_interval(rows, "size")), columns, caption=caption)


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


def _own(table: pd.DataFrame, site: Site) -> pd.DataFrame:
    return table[table["site"].to_numpy() == site.name].drop(columns="site") if len(table) else table


def _traits(rows: pd.DataFrame) -> Table:
    shown = rows.assign(
        trait=[f"{TRAITS[trait]} ({unit})" for trait, unit in zip(rows["trait"], rows["unit"], strict=True)],
        interval=_interval(rows, "change", "+z.2f"),
    )
    columns: dict[str, str | tuple[str, str]] = {
        "trait": "What changed",
        "before": "Before",
        "after": "After",
        "change": ("Change", "+.2f"),
        "interval": "95 % interval",
    }
    caption = (
        "Means over the years before and after the event, from the homogenised readings. The weather is not "
        "taken out: a run of dry years lowers the dry floor of an unchanged soil."
    )
    return Table(shown, columns, caption=caption)


def _network_table(summary: pd.DataFrame, unit: str) -> Table:
    rows = summary.assign(
        interval=_interval(summary, "drift"),
        broken=summary["break_kind"] + pd.to_datetime(summary["break_date"]).dt.strftime(" %Y").fillna(""),
        event=pd.to_datetime(summary["event_start"]).dt.strftime("%Y"),
    )
    caption = "Click a heading to sort, or a row to see the site and the reason for its verdict."
    if "q_value" in rows and rows["q_value"].notna().any():
        caption += " q is p after allowing for the number of sites; an alarm holds if q is under 0.05."
    columns: dict[str, str | tuple[str, str]] = {
        "name": "Site",
        "state": "Verdict",
        "cause": "Cause",
        "probability": "Probability",
        "event": "Event",
        "drift": (f"Drift ({unit})", "+.1f"),
        "interval": "95 % interval",
        "amplitude": (f"Amplitude ({unit})", ".1f"),
        "detection_limit": (f"Detection limit ({unit})", ".1f"),
        "p_value": ("p", P_VALUE),
        "q_value": ("q", P_VALUE),
        "discovery": "Holds among all sites",
        "nse": "NSE",
        "broken": "Break in record",
    }
    return Table(rows, columns, caption=caption, tones=TONES)


def _site_panel(assessment: Assessment, answer: Answer, reference: Site | None) -> Iterator[Block]:
    verdict = assessment.verdict
    yield Note(sentences(verdict.reasons), TONES[verdict.state], f"{verdict.state.capitalize()}.")
    yield _facts(verdict, figures.unit_of([assessment]))
    if np.isfinite(assessment.site.theta).sum() > 1:
        caption = (
            "Bias is expected minus observed water content, averaged over each period. PET − rain is "
            "potential evapotranspiration minus rain over the preceding 30 days; its peaks are droughts."
        )
        if assessment.scored.size:
            caption += " Grey readings were not scored. The bias is freed of breaks."
        yield Chart(figures.site_figure(assessment), "Water content, bias and drought", caption)
    if len(breaks := _own(answer.table("breaks"), assessment.site)):
        yield _break_table(breaks, figures.unit_of([assessment]))
    if len(traits := _own(answer.table("traits"), assessment.site)):
        yield _traits(traits)
    if len(Pairs.of(assessment.site)) > 1:
        yield from _retention(assessment, None if reference is assessment.site else reference)


def _retention(assessment: Assessment, reference: Site | None) -> Iterator[Block]:
    """Panel (c) of Figures 5 to 8: the curve before the event, at the largest bias and at the end."""
    site, curve = assessment.site, assessment.curve
    spans = curve.spans if curve else None  # without a drift to explain: year by year
    if curve:
        label = f"{curve.later} ({curve.spans[curve.later]}) against the years before the event."
        yield Note(curve.shift.sentence(curve.bias), "plain", label)
    drawing = years_figure(site, spans, reference if reference and len(Pairs.of(reference)) else None)
    yield Chart(drawing, "Retention curve", "Each point is a day. A soil that holds less water moves left.")


def _facts(v: Verdict, unit: str) -> Facts:
    """What the verdict knows, by name."""
    chance = "< 0.01" if v.prior_trend_p < 0.01 else f"= {v.prior_trend_p:.2f}"
    facts = [
        ("Cause", v.cause.value, np.isfinite(v.probability)),
        ("Probability of a shift with the event", f"{v.probability:.2f}", np.isfinite(v.probability)),
        ("Drift", f"{v.drift:+z.1f} {unit}", np.isfinite(v.drift)),
        ("Amplitude", f"{v.amplitude:.1f} {unit}", np.isfinite(v.amplitude)),
        ("Model fit (NSE)", f"{v.nse:z.2f}, {nse_rating(v.nse)}", np.isfinite(v.nse)),
        ("Event's deficit", f"{v.event_deficit_mm:z.0f} mm in 30 d", np.isfinite(v.event_deficit_mm)),
        ("Event's severity", f"{v.event_severity:+z.1f} σ", np.isfinite(v.event_severity)),
        ("Onset", str(v.onset.astype("datetime64[M]")), np.isfinite(v.onset)),
        ("Years to recovery", f"{v.recovery_years:.2g}", np.isfinite(v.recovery_years)),
        ("The shift lies in the", f"{v.shift_range} range", v.shift_range),
        (f"Prior trend, p {chance}", f"{v.prior_trend:+z.2f} {unit}/yr", np.isfinite(v.prior_trend)),
    ]
    return Facts({name: text for name, text, known in facts if known})


def _comparison(assessments: Sequence[Assessment], tag: str) -> Iterator[Block]:
    if sum(np.isfinite(a.verdict.drift) for a in assessments) < 2:
        return
    yield Heading(f"Comparison{tag}")
    caption = "Whiskers are 95 % intervals, where the method has them. Click a point to see its site."
    yield Chart(figures.network_figure(assessments, tag), "Drift of all sites", caption)
    if drawings := figures.departure_figures(assessments):
        yield Row([Chart(drawing, f"{state.capitalize()} sites") for state, drawing in drawings.items()])
        yield (
            "Each grey line is a site's bias, and the coloured one the most typical site's. "
            "The shading is one standard deviation around their mean."
        )
    yield Chart(figures.skill_figure(assessments, tag), "How well the model follows each site")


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
