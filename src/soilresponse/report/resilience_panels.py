"""The resilience page's panels: one for each sensor, and one for each station that has several."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from soilresponse.metrics import nse_rating
from soilresponse.periods import Span
from soilresponse.reasons import Reason, sentences
from soilresponse.records import Site, grouped, name_key
from soilresponse.report import resilience_figures as figures
from soilresponse.report.page import Block, Cells, Chart, Columns, Facts, Note, SiteLink, Table
from soilresponse.report.retention import years_figure
from soilresponse.resilience.verdict import Assessment, Verdict
from soilresponse.retention.measures import Pairs

TONES = {"stable": "good", "resilient": "info", "changed": "bad", "inconclusive": "plain", "mixed": "warn"}
TRAITS = {
    "wet_plateau": "Wet plateau",
    "dry_floor": "Dry floor",
    "dry_down_time": "Dry-down time",
    "rise_per_mm": "Rise per mm of rain",
}


@dataclass(frozen=True, eq=False)
class Answer:
    """What the page shows of one event."""

    event: Span | None  # None: each station's own
    assessments: Sequence[Assessment]
    tables: Mapping[str, pd.DataFrame]  # by the names of their files, without .csv; `summary` at least
    findings: Sequence[Reason] = ()
    tag: str = ""  # follows each panel's name, where the page has several events

    def table(self, name: str) -> pd.DataFrame:
        return self.tables.get(name, pd.DataFrame())

    @cached_property
    def unit(self) -> str:
        return figures.unit_of(self.assessments)

    @cached_property
    def stations(self) -> dict[str, list[Assessment]]:
        """Each station's sensors from the top down, by the `name_key` of the station."""
        found = grouped(self.assessments, lambda a: name_key(a.site.station_name))
        return {key: sorted(own, key=_depth) for key, own in found.items()}

    def sensors_at(self, station: str) -> list[Assessment]:
        return self.stations[name_key(station)]

    def panel_of(self, station: str) -> str:
        """The name of the panel that shows the station: with one sensor, that sensor's."""
        first, *others = self.sensors_at(station)
        return (f"{first.site.station_name}, all sensors" if others else first.site.name) + self.tag

    @cached_property
    def site_tables(self) -> list[dict[str, Cells]]:
        """The tables of breaks and of traits, each cut up by site."""
        breaks, traits = (self.table(name).rename(columns={"site": "of"}) for name in ("breaks", "traits"))
        tables = [break_table(breaks, self.unit)] if len(breaks) else []
        return [table.by("of") for table in tables + ([_trait_table(traits)] if len(traits) else [])]

    @cached_property
    def station_tables(self) -> dict[str, Cells]:
        """Each station's sensors from the top down, by the `name_key` of the station."""
        rows = self.sensor_rows.sort_values("depth_cm", kind="stable")
        rows = rows.assign(of=rows["station"].map(name_key), interval=interval(rows, "drift"))
        columns = sensor_columns(self.unit, without=("event", "amplitude"))
        caption = "Click a row to see that sensor's readings and the reason for its verdict."
        return Table(rows, columns, caption=caption, tones=TONES).by("of")

    @cached_property
    def station_verdicts(self) -> dict[str, Note]:
        """By the `name_key` of the station; empty if the method gives stations none."""
        return {
            name_key(row["station"]): Note(
                row["reason"], TONES[row["state"]], f"{row['state'].capitalize()}."
            )
            for row in self.table("stations").to_dict("records")
        }

    @cached_property
    def sensor_rows(self) -> pd.DataFrame:
        """The summary, with the name of each sensor's panel as `site`."""
        summary = self.table("summary")
        return summary.assign(name=summary["site"], site=summary["site"] + self.tag)


def sensor_columns(unit: str, without: Sequence[str]) -> Columns:
    """The headings that the tables of sensors share, in their order."""
    columns: Columns = {
        "name": "Site",
        "depth_cm": ("Depth (cm)", "g"),
        "state": "Verdict",
        "cause": "Cause",
        "probability": "Probability",
        "event": "Event",
        "drift": (f"Drift ({unit})", "+.1f"),
        "interval": "95 % interval",
        "amplitude": (f"Amplitude ({unit})", ".1f"),
        "detection_limit": (f"Detection limit ({unit})", ".1f"),
    }
    return {key: shown for key, shown in columns.items() if key not in without}


def _depth(one: Assessment) -> float:
    return np.nan_to_num(one.site.depth_cm, nan=np.inf)


def interval(rows: pd.DataFrame, name: str, digits: str = "+z.1f") -> list[str]:
    ends = zip(rows[f"{name}_low"], rows[f"{name}_high"], strict=True)
    return [f"{low:{digits}} to {high:{digits}}" if np.isfinite(low + high) else "" for low, high in ends]


def station_panel(sensors: Sequence[Assessment], answer: Answer) -> Iterator[Block]:
    """The station's verdict, and its sensors side by side."""
    key = name_key(sensors[0].site.station_name)
    if key in answer.station_verdicts:
        yield answer.station_verdicts[key]
    yield answer.station_tables[key]
    if any(np.isfinite(a.verdict.drift) for a in sensors):
        caption = "A soil changes at several depths, but a probe fails alone."
        yield Chart(figures.profile_figure(sensors, answer.tag), "Drift by depth", caption)
    if any(np.isfinite(a.site.theta).sum() > 1 for a in sensors):
        caption = (
            "Above, weekly means of the readings. Below, each sensor's bias less that of its baseline, "
            "with 95 % intervals."
        )
        yield Chart(figures.station_figure(sensors), "Water content and bias", caption)


def site_panel(assessment: Assessment, answer: Answer, reference: Site | None) -> Iterator[Block]:
    """The verdict in words, and the evidence for it."""
    site, verdict = assessment.site, assessment.verdict
    yield Note(sentences(verdict.reasons), TONES[verdict.state], f"{verdict.state.capitalize()}.")
    if len(answer.sensors_at(site.station_name)) > 1:
        yield SiteLink(f"All sensors of {site.station_name}", answer.panel_of(site.station_name))
    yield _facts(verdict, figures.unit_of([assessment]))
    if np.isfinite(site.theta).sum() > 1:
        caption = (
            "Bias is expected minus observed water content, averaged over each period. PET − rain is "
            "potential evapotranspiration minus rain over the preceding 30 days; its peaks are droughts."
        )
        if assessment.scored.size:
            caption += " Grey readings were not scored. The bias is freed of breaks."
        yield Chart(figures.site_figure(assessment), "Water content, bias and drought", caption)
    yield from (table[site.name] for table in answer.site_tables if site.name in table)
    if len(Pairs.of(site)) > 1:
        yield from _retention(assessment, None if reference is site else reference)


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
        ("p", "<0.001" if v.p_value < 0.001 else f"{v.p_value:.3f}", np.isfinite(v.p_value)),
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


def break_table(breaks: pd.DataFrame, unit: str) -> Table:
    """With a `name` among the columns, for all sites; without, for a panel, whose figure a click zooms."""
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
    rows = breaks.assign(interval=interval(breaks, "size"))
    if "name" in rows:
        return Table(rows, columns, caption=caption)
    return Table(rows, columns, caption=f"{caption} Click a row to zoom to it.", zoom=("date", "date"))


def _trait_table(rows: pd.DataFrame) -> Table:
    shown = rows.assign(
        trait=[f"{TRAITS[trait]} ({unit})" for trait, unit in zip(rows["trait"], rows["unit"], strict=True)],
        interval=interval(rows, "change", "+z.2f"),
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
