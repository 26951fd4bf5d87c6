"""The charts behind the morning page: each sensor's evidence. The answers are on that page alone."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from soilresponse.reasons import sentences
from soilresponse.records import Floats
from soilresponse.report import figures as fig
from soilresponse.report import suction
from soilresponse.report.page import Block, Chart, Heading, Links, Note, Sites, Table, render
from soilresponse.suction.thresholds import Drier
from soilresponse.trafficability.outcome import SuctionOutcome, out_of_date
from soilresponse.trafficability.rules import SOURCES

RETIRE = "If a sensor is gone for good, give its date under `retired` in the table of sites."
AT_LEAST = "Suction at least: the day's reading, or else the low end of its estimate."


def page(
    drier: Mapping[SuctionOutcome, Sequence[Drier]],
    *,
    today: np.datetime64,
    method: str,
    left_out: Sequence[str] = (),
) -> str:
    """The charts for one day. `drier` has each sensor, with its thresholds if there are any."""
    outcomes = list(drier)
    advice = out_of_date(outcomes, today)
    missing = dict.fromkeys([*left_out, *(name for outcome in outcomes for name in outcome.unaccounted)])
    blocks = [
        Links({"report.html": "whether a machine may drive at each station"}),
        *([Note(advice, "warn", "No site has data for this day.")] if advice else []),
        *(
            [Note(f"{', '.join(missing)}. {RETIRE}", "warn", "Missing, unreadable or silent:")]
            if missing
            else []
        ),
        Heading("Sensors"),
        _sensor_table(outcomes, today),
        *suction.threshold_blocks(drier, today),
        Heading("Sites"),
        Sites([o.site.name for o in outcomes], lambda i: _site_panel(outcomes[i], today, drier[outcomes[i]])),
        f"Suction was predicted by the {method} method. The line marked Needed is for the run's machine.",
    ]
    intro = "What each sensor shows. No single sensor says whether a machine may drive."
    return render(f"Suction at each sensor on {today}", intro, blocks)


def _tenths_down(kpa: Floats) -> Floats:
    """Rounded down, so that a suction just short of a limit does not seem to reach it."""
    return np.floor(kpa * 10 + 1e-9) / 10


def _sensor_table(outcomes: Sequence[SuctionOutcome], today: np.datetime64) -> Table:
    columns: dict[str, str | tuple[str, str]] = {
        "site": "Site",
        "depth": ("Depth (cm)", "g"),
        "decisive_kpa": "Suction at least (kPa)",
        "source": "Rests on",
        "last_reading": "Last reading",
    }
    rows = pd.DataFrame(
        {"site": one.site.name, "depth": one.site.depth_cm, **one.on(today).row()} for one in outcomes
    )
    rows["decisive_kpa"] = _tenths_down(rows["decisive_kpa"].to_numpy(float))
    return Table(rows, columns, caption=f"{AT_LEAST} Click a row to see the site.", digits=".1f")


def _site_panel(outcome: SuctionOutcome, today: np.datetime64, drier: Sequence[Drier]) -> Iterator[Block]:
    thresholds, levels = [one.kpa for one in drier], [_needed(outcome)]
    if outcome.reasons:
        yield Note(sentences(outcome.reasons), "warn")
    yield suction.soil_facts(outcome)
    if close := suction.weeks_around(outcome, today):
        weeks = suction.site_figure(outcome, close, today, thresholds, levels=levels)
        yield Chart(weeks, "The weeks around this day")
        yield _days_table(outcome, suction.days_ahead(outcome, today), drier)
    if outcome.source.any() or np.isfinite(outcome.site.theta).any():
        whole = suction.site_figure(outcome, thresholds=thresholds, levels=levels)
        yield Chart(whole, "The whole record", suction.FIGURE_CAPTION)
    yield from suction.dry_day_blocks(drier)


def _days_table(outcome: SuctionOutcome, days: slice, drier: Sequence[Drier]) -> Table:
    columns = {
        "Day": outcome.site.dates[days],
        "Suction at least (kPa)": _tenths_down(outcome.traffic.decisive_kpa[days].astype(float)),
        "Rain (mm)": outcome.site.precip_mm[days],
        "Rests on": np.take(SOURCES, outcome.source[days]),
        **suction.probability_columns(drier, days),
    }
    return Table(pd.DataFrame(columns), caption=AT_LEAST, digits=".1f")


def _needed(outcome: SuctionOutcome) -> suction.Level:
    kpa = outcome.traffic.needed_kpa
    return suction.Level(kpa, f"Needed: {kpa:.3g} kPa", fig.RED, "dash")


def site_figure(outcome: SuctionOutcome, thresholds: Sequence[float] = ()) -> fig.Figure:
    """The site's suction figure, with the machine's limit and the days that this sensor clears."""
    cleared = fig.area(
        outcome.site.dates, 1 * outcome.traffic.cleared, "Cleared", fig.GREEN, hoverinfo="skip"
    )
    axis = {"visible": False, "range": [0.1, 1], "fixedrange": True}
    strip = fig.figure([cleared], y="", height=14, yaxis=axis)
    return suction.site_figure(outcome, thresholds=thresholds, levels=[_needed(outcome)], strips=[strip])
