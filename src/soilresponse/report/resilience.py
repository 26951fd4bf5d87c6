"""The page of `soilresponse resilience`, for either method."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from soilresponse.metrics import nse_rating
from soilresponse.reasons import sentences
from soilresponse.records import Site
from soilresponse.report import resilience_figures as figures
from soilresponse.report.page import P_VALUE, Block, Chart, Facts, Heading, Note, Row, Sites, Table, render
from soilresponse.report.retention import years_figure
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
    "Changed does not mean that the drought did it. A new crop, a dying canopy, a drifting sensor, another "
    "rain gauge or slow groundwater shifts the bias too. See whether the onset fits the event; only a "
    "retention curve points at the soil.",
)


def page(
    assessments: Sequence[Assessment],
    summary: pd.DataFrame,
    groups: pd.DataFrame,
    *,
    method: str,
    notes: Sequence[str] = (),
    reference: str = "",
) -> str:
    """The report. `summary` has a row for each assessment; `notes` go at the top."""
    trained_on = next((a.site for a in assessments if a.site.name == reference), None)
    counts = {state: sum(a.verdict.state == state for a in assessments) for state in STATES}
    blocks = [
        *(Note(text) for text in notes),
        Facts(counts, TONES),
        Heading("Network"),
        _network_table(summary, figures.unit_of(assessments)),
        Heading("Sites"),
        Sites([a.site.name for a in assessments], lambda i: _site_panel(assessments[i], trained_on)),
        *_comparison(assessments),
        *_groups(groups, figures.unit_of(assessments)),
        Heading("How to read this"),
        *TERMS,
    ]
    return render("Did the soil come back after the drought?", METHODS.get(method, ""), blocks)


def _network_table(summary: pd.DataFrame, unit: str) -> Table:
    ends = zip(summary["drift_low"], summary["drift_high"], strict=True)
    rows = summary.assign(
        interval=[f"{low:+z.1f} to {high:+z.1f}" if np.isfinite(low + high) else "" for low, high in ends],
        broken=summary["break_kind"] + pd.to_datetime(summary["break_date"]).dt.strftime(" %Y").fillna(""),
        event=pd.to_datetime(summary["event_start"]).dt.strftime("%Y"),
    )
    caption = "Click a heading to sort, or a row to see the site and the reason for its verdict."
    if "q_value" in rows and rows["q_value"].notna().any():
        caption += " q is p after allowing for the number of sites; an alarm holds if q is under 0.05."
    columns: dict[str, str | tuple[str, str]] = {
        "site": "Site",
        "state": "Verdict",
        "event": "Event",
        "drift": (f"Drift ({unit})", "+.1f"),
        "interval": "95 % interval",
        "amplitude": (f"Amplitude ({unit})", ".1f"),
        "detection_limit": (f"Detection limit ({unit})", ".1f"),
        "p_value": ("p", P_VALUE),
        "q_value": ("q", P_VALUE),
        "discovery": "Holds among all sites",
        "nse": "NSE",
        "onset_fits_event": "Onset fits event",
        "broken": "Break in record",
    }
    return Table(rows, columns, caption=caption, tones=TONES)


def _site_panel(assessment: Assessment, reference: Site | None) -> Iterator[Block]:
    verdict = assessment.verdict
    yield Note(sentences(verdict.reasons), TONES[verdict.state], f"{verdict.state.capitalize()}.")
    yield _facts(verdict, figures.unit_of([assessment]))
    if np.isfinite(assessment.site.theta).sum() > 1:
        caption = (
            "Bias is expected minus observed water content, averaged over each period. PET − rain is "
            "potential evapotranspiration minus rain over the preceding 30 days; its peaks are droughts."
        )
        if assessment.judged:
            caption += f" Only {assessment.judged} was judged; the years beyond a break are pale."
        yield Chart(figures.site_figure(assessment), "Water content, bias and drought", caption)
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
    fit = {"yes": ", fits the event", "no": ", apart from the event"}.get(v.onset_fits_event, "")
    chance = "< 0.01" if v.prior_trend_p < 0.01 else f"= {v.prior_trend_p:.2f}"
    facts = [
        ("Drift", f"{v.drift:+z.1f} {unit}", np.isfinite(v.drift)),
        ("Amplitude", f"{v.amplitude:.1f} {unit}", np.isfinite(v.amplitude)),
        ("Model fit (NSE)", f"{v.nse:z.2f}, {nse_rating(v.nse)}", np.isfinite(v.nse)),
        ("Event's deficit", f"{v.event_deficit_mm:z.0f} mm in 30 d", np.isfinite(v.event_deficit_mm)),
        ("Event's severity", f"{v.event_severity:+z.1f} σ", np.isfinite(v.event_severity)),
        (f"Onset{fit}", str(v.onset.astype("datetime64[M]")), np.isfinite(v.onset)),
        ("Years to recovery", f"{v.recovery_years:.2g}", np.isfinite(v.recovery_years)),
        ("The shift lies in the", f"{v.shift_range} range", v.shift_range),
        (f"Prior trend, p {chance}", f"{v.prior_trend:+z.2f} {unit}/yr", np.isfinite(v.prior_trend)),
    ]
    return Facts({name: text for name, text, known in facts if known})


def _comparison(assessments: Sequence[Assessment]) -> Iterator[Block]:
    if sum(np.isfinite(a.verdict.drift) for a in assessments) < 2:
        return
    yield Heading("Comparison")
    caption = "Whiskers are 95 % intervals, where the method has them. Click a point to see its site."
    yield Chart(figures.network_figure(assessments), "Drift of all sites", caption)
    if drawings := figures.departure_figures(assessments):
        yield Row([Chart(drawing, f"{state.capitalize()} sites") for state, drawing in drawings.items()])
        yield (
            "Each grey line is a site's bias, and the coloured one the most typical site's. "
            "The shading is one standard deviation around their mean."
        )
    yield Chart(figures.skill_figure(assessments), "How well the model follows each site")


def _groups(groups: pd.DataFrame, unit: str) -> Iterator[Block]:
    if groups.empty:
        return
    columns = {name: name.capitalize() for name in groups} | {"grouping": "Grouped by", "state": "Verdict"}
    columns |= {"drift": f"Mean |drift| ({unit})", "amplitude": f"Mean amplitude ({unit})"}
    caption = (
        "A group is stable if its mean absolute drift and amplitude stay within the threshold, or if all its "
        "sites are stable. Otherwise it has the verdict of most of its sites, or is mixed. Inconclusive "
        "sites stay out of the means; where they are half of a group or more, it is inconclusive too."
    )
    yield Heading("Groups")
    yield Table(groups, columns | {"threshold": f"Threshold ({unit})"}, caption=caption, tones=TONES)
