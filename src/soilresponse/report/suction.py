"""The page of `soilresponse suction predict` when nobody asks about driving: how dry is the soil?

The charts behind the morning page share its site figure and its blocks on thresholds.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from soilresponse.physics.curves import FIELD_CAPACITY_KPA, WILTING_POINT_KPA
from soilresponse.physics.sensors import NEAR_CEILING_KPA
from soilresponse.reasons import sentences
from soilresponse.records import DAY, percent_unit
from soilresponse.report import figures as fig
from soilresponse.report.page import Block, Chart, Facts, Heading, Note, Sites, Table, render
from soilresponse.suction.band import NO_LIMIT_KPA
from soilresponse.suction.thresholds import SEASONS, YEAR, Drier, DryDays
from soilresponse.trafficability.outcome import SuctionOutcome

DAYS_BEFORE, DAYS_AHEAD = 45, 16  # in the close view
LEAST_KPA = 0.5  # wetter days are drawn at this value, since the axis is logarithmic
DASHES = ("dot", "dashdot", "longdash", "solid")  # of the thresholds in turn
FIGURE_CAPTION = (
    f"Suction under {LEAST_KPA} kPa is drawn at that value. Where the band reaches the top of the "
    "figure, no upper limit is known."
)


class Level(NamedTuple):
    """A suction that is drawn as a line."""

    kpa: float
    name: str
    color: str
    dash: str


def page(
    outcomes: Sequence[SuctionOutcome],
    latest: pd.DataFrame,
    drier: Mapping[SuctionOutcome, Sequence[Drier]],
    *,
    today: np.datetime64,
    method: str,
    left_out: Sequence[str] = (),
) -> str:
    """The report for one day. `latest` has a row for each outcome: that day, or its last with an answer."""
    rows = list(latest.itertuples())
    blocks: list[Block] = []
    if earlier := int((latest["date"] < today).sum()):
        where = "" if earlier == len(rows) else f" at {earlier} of {len(rows)} sites"
        text = "The last day with one is shown instead. Add newer data, or choose a day with --today."
        blocks.append(Note(text, "warn", f"No answer for {today}{where}."))
    if left_out:
        blocks.append(Note(f"{', '.join(left_out)}.", "warn", "Missing or unreadable:"))
    blocks += [
        Heading("Suction"),
        _latest_table(outcomes, latest),
        *threshold_blocks(drier, today),
        Heading("Sites"),
        Sites(
            latest["site"].tolist(), lambda i: _site_panel(outcomes[i], rows[i], drier[outcomes[i]], today)
        ),
        f"Suction was predicted by the {method} method. "
        "To ask whether a machine may drive, give its --weight and --pressure.",
    ]
    intro = "Suction is how strongly the soil holds its water: the higher, the drier."
    return render(f"Soil suction on {today}", intro, blocks)


def _kpa(value: float) -> str:
    return "" if np.isnan(value) else f"{value:z.1f}" if value < 100 else f"{value:.0f}"


def _band(low: float, high: float) -> str:
    if np.isnan(low + high):
        return ""
    if high >= NO_LIMIT_KPA:
        return f"{_kpa(low)} or more" if low > 0 else "no limits"
    return f"{_kpa(low)} to {_kpa(high)}" if low > 0 else f"up to {_kpa(high)}"


def _latest_table(outcomes: Sequence[SuctionOutcome], latest: pd.DataFrame) -> Table:
    rows = latest.assign(
        day=latest["date"].dt.strftime("%Y-%m-%d").fillna("no answer"),
        band=list(map(_band, latest["low_kpa"], latest["high_kpa"], strict=True)),
        depth=[outcome.site.depth_cm for outcome in outcomes],
    )
    columns: dict[str, str | tuple[str, str]] = {
        "site": "Site",
        "day": "Day",
        "suction_kpa": "Predicted (kPa)",
        "band": "90 % band (kPa)",
        "measured_kpa": "Measured (kPa)",
        "depth": ("Depth (cm)", "g"),
    }
    limit = f"From about {NEAR_CEILING_KPA:.0f} kPa, a tensiometer's reading means that or more. "
    caption = (limit if latest["measured_kpa"].notna().any() else "") + "Click a row to see the site."
    return Table(rows, columns, caption=caption, digits=".1f")


def _site_panel(
    outcome: SuctionOutcome, row: Any, drier: Sequence[Drier], today: np.datetime64
) -> Iterator[Block]:
    thresholds = [one.kpa for one in drier]
    if pd.isna(row.date):
        yield Note(f"There is no reading or prediction up to {today}.", "warn", "No answer.")
    else:
        day, band = np.datetime64(row.date, "D"), _band(row.low_kpa, row.high_kpa)
        said = [f"measured {_kpa(row.measured_kpa)} kPa"] if np.isfinite(row.measured_kpa) else []
        if np.isfinite(row.suction_kpa):
            said.append(f"predicted {_kpa(row.suction_kpa)} kPa" + (band and f" (90 % band: {band})"))
        label = f"On {day}:" if day == today else f"On {day}, its last day with an answer:"
        yield Note("; ".join(said) + ".", "info" if day == today else "warn", label)
    if outcome.reasons:
        yield Note(sentences(outcome.reasons), "warn")
    yield soil_facts(outcome)
    if close := weeks_around(outcome, today):
        yield Chart(site_figure(outcome, close, today, thresholds), "The weeks around this day")
        yield _days_table(outcome, days_ahead(outcome, today), drier)
    if outcome.source.any() or np.isfinite(outcome.site.theta).any():
        yield Chart(site_figure(outcome, thresholds=thresholds), "The whole record", FIGURE_CAPTION)
    yield from dry_day_blocks(drier)


def _days_table(outcome: SuctionOutcome, days: slice, drier: Sequence[Drier]) -> Table:
    site, predicted = outcome.site, outcome.prediction
    columns = {
        "Day": site.dates[days],
        "Predicted (kPa)": predicted.suction_kpa[days].astype(float),
        "90 % band (kPa)": list(map(_band, predicted.low_kpa[days], predicted.high_kpa[days], strict=True)),
        "Measured (kPa)": site.suction_kpa[days],
        **probability_columns(drier, days),
        "Rain (mm)": site.precip_mm[days],
    }
    return Table(pd.DataFrame(columns), digits=".1f")


def weeks_around(outcome: SuctionOutcome, today: np.datetime64) -> slice | None:
    """The days of the close view, if it has anything to show."""
    ahead = days_ahead(outcome, today)
    days = slice(max(ahead.start - DAYS_BEFORE, 0), ahead.stop)
    return days if today in outcome.site.dates and outcome.source[days].any() else None


def days_ahead(outcome: SuctionOutcome, today: np.datetime64) -> slice:
    """The days of the close view from `today` on."""
    day = int(np.searchsorted(outcome.site.dates, today))
    return slice(day, day + DAYS_AHEAD + 1)


def soil_facts(outcome: SuctionOutcome) -> Facts:
    """Field capacity, wilting point, depth and clay."""
    site = outcome.site
    unit = percent_unit(site.theta_unit)
    levels = {
        f"{name} ({kpa:g} kPa)": f"{100 * theta:.1f} {unit}" if theta >= 0 else "not in the record"
        for name, kpa, theta in _water_levels(outcome)
    }
    known = {"Sensor depth": (site.depth_cm, "cm"), "Clay": (site.clay_pct, "%")}
    return Facts(levels | {k: f"{v:g} {unit}" if v >= 0 else "unknown" for k, (v, unit) in known.items()})


def _water_levels(outcome: SuctionOutcome) -> list[tuple[str, float, float]]:
    return [
        ("Field capacity", FIELD_CAPACITY_KPA, outcome.field_capacity),
        ("Wilting point", WILTING_POINT_KPA, outcome.wilting_point),
    ]


def _percent(probability: float) -> str:
    return "unknown" if np.isnan(probability) else f"{100 * probability:.0f} %"


def probability_columns(drier: Sequence[Drier], days: slice) -> dict[str, list[str]]:
    """For a table of days, by heading."""
    return {f"Drier than {one.kpa:g} kPa": list(map(_percent, one.probability[days])) for one in drier}


def threshold_blocks(drier: Mapping[SuctionOutcome, Sequence[Drier]], today: np.datetime64) -> list[Block]:
    """A section with a row for each site and threshold; nothing without thresholds."""
    rows = [_outlook(outcome, one, today) for outcome, own in drier.items() for one in own]
    if not rows:
        return []
    columns: dict[str, str | tuple[str, str]] = {
        "site": "Site",
        "kpa": ("Drier than (kPa)", "g"),
        "probability": f"Probability on {today}",
        "first": "First drier day",
        "year": "Latest year",
        "count": "Drier days (90 % interval)",
    }
    caption = (
        f"First drier day: the first from {today} on with a probability of 50 % or more. A probability is "
        "unknown without data for the day, or where the band has no limit on the side of the threshold. "
        "Only days with a probability are counted. Each site below has all its seasons."
    )
    return [Heading("Thresholds"), Table(pd.DataFrame(rows), columns, caption=caption)]


def _outlook(outcome: SuctionOutcome, drier: Drier, today: np.datetime64) -> dict[str, Any]:
    dates = outcome.site.dates
    ahead = drier.probability[dates >= today] if today in dates else np.array([np.nan])
    known = int(np.append(np.isnan(ahead), True).argmax())  # days in a row
    none = f"none up to {today + (known - 1) * DAY}" if known else "unknown"
    years = [count for count in drier.counts if count.season == YEAR and count.days and count.start <= today]
    return {
        "site": outcome.site.name,
        "kpa": drier.kpa,
        "probability": _percent(ahead[0]),
        "first": none if np.isnat(drier.first) else str(drier.first),
        "year": _year(years[-1]) if years else "",
        "count": _count(years[-1]) if years else "",
    }


def _year(count: DryDays) -> str:
    first, last = str(count.start)[:4], str(count.end)[:4]
    return first if first == last else f"{first}/{last[2:]}"


def _count(count: DryDays) -> str:
    if not count.days:
        return "unknown"
    expected, low, high = map(round, (count.drier_days, count.drier_low, count.drier_high))
    interval = "" if low == expected == high else f" ({low} to {high})"
    return f"{expected}{interval} of {count.days}"


def dry_day_blocks(drier: Sequence[Drier]) -> Iterator[Block]:
    """A table for each threshold, with a row for each year and a column for each season."""
    for one in drier:
        years = [count for count in one.counts if count.season == YEAR]
        if not any(year.days for year in years):
            yield f"No day has a probability of being drier than {one.kpa:g} kPa."
            continue
        south = pd.Timestamp(years[0].start).month > 1
        rows = {pd.Timestamp(year.end).year: {YEAR: _count(year)} for year in years}
        for count in one.counts:
            if count.season != YEAR:
                end = pd.Timestamp(count.end)
                rows.setdefault(end.year + (south and end.month > 6), {})[count.season] = _count(count)
        names = [f"{year - 1}/{year % 100:02}" if south else str(year) for year in rows]
        columns = {"name": "Year", YEAR: "Whole year"}
        columns |= {name: name for name in ((*SEASONS[2:], *SEASONS[:2]) if south else SEASONS)}
        caption = (
            "The expected count, its 90 % interval, and the days that have a probability. A season is listed "
            "under the year in which it ends."
        )
        table = pd.DataFrame(list(rows.values())).assign(name=names).sort_values("name", ascending=False)
        yield f"Days drier than {one.kpa:g} kPa:"
        yield Table(table, columns, caption=caption)


def site_figure(
    outcome: SuctionOutcome,
    days: slice = slice(None),
    today: np.datetime64 | None = None,
    thresholds: Sequence[float] = (),
    *,
    levels: Sequence[Level] = (),
    strips: Sequence[fig.Figure] = (),
) -> fig.Figure:
    """Suction with its band, the thresholds and other `levels`; then `strips`, water content and rain."""
    site, predicted = outcome.site.cut(days), outcome.prediction
    dashed = zip(thresholds, cycle(DASHES))
    levels = [*levels, *(Level(kpa, f"Threshold: {kpa:g} kPa", fig.PURPLE, dash) for kpa, dash in dashed)]
    axis = {}
    low, middle, high, measured = (
        np.maximum(kpa[days], LEAST_KPA)
        for kpa in (predicted.low_kpa, predicted.suction_kpa, predicted.high_kpa, outcome.site.suction_kpa)
    )
    if (unlimited := high >= NO_LIMIT_KPA).any():
        top = 2 * np.nanmax(np.concatenate([[one.kpa for one in levels], middle, measured, high[~unlimited]]))
        high[unlimited] = top
        axis = {"autorangeoptions": {"maxallowed": np.log10(top)}}
    suction = fig.band(site.dates, low, high, "90 % band")
    if np.isfinite(middle).any():
        suction.append(fig.line(site.dates, middle, "Predicted"))
    if np.isfinite(measured).any():
        suction.append(fig.readings(site.dates, measured, "Measured"))
    ends = np.append(site.dates[:1], site.dates[-1:])
    suction += [fig.line(ends, np.full(len(ends), one.kpa), one.name, one.color, one.dash) for one in levels]
    panels = [fig.figure(suction, y="Suction (kPa)", log_y=True, height=210, yaxis=axis), *strips]
    if np.isfinite(site.theta).any():
        water = fig.readings(site.dates, 100 * site.theta, "Water content", fig.ORANGE)
        marks = [fig.hline(100 * theta, name) for name, _, theta in _water_levels(outcome) if theta >= 0]
        panels.append(
            fig.figure([water], y=f"Water ({percent_unit(site.theta_unit)})", marks=marks, height=110)
        )
    panels.append(fig.figure(fig.rain(site.dates, site.precip_mm), y="Rain (mm/d)", height=75))
    day = [] if today is None else [fig.vline(today, str(today), fig.INK, "dot")]
    return fig.titled(fig.stacked(panels, day), site.name)
