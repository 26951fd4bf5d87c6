"""The page of `soilresponse suction predict`: which sites can take this machine today, and from when on?"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from soilresponse.reasons import sentences
from soilresponse.records import Floats
from soilresponse.report import figures as fig
from soilresponse.report import suction
from soilresponse.report.page import Block, Chart, Expiring, Facts, Heading, Note, Sites, Table, render
from soilresponse.suction.thresholds import Drier
from soilresponse.trafficability.outcome import Clearance, SuctionOutcome, out_of_date
from soilresponse.trafficability.rules import (
    CLASSES,
    OBSTACLES,
    PERMITS,
    SOURCES,
    SUBSOIL_CM,
    Machine,
    Permit,
    Rules,
)

TONES = {"yes": "good", "no": "bad"}
RETIRE = "If a sensor is gone for good, give its date under `retired` in the table of sites."


def page(
    outcomes: Sequence[SuctionOutcome],
    *,
    today: np.datetime64,
    machine: Machine | None,
    rules: Rules,
    method: str,
    left_out: Sequence[str] = (),
    drier: Mapping[SuctionOutcome, Sequence[Drier]] | None = None,
) -> str:
    """The report for one day and one machine."""
    drier = drier or dict.fromkeys(outcomes, ())
    answers = [outcome.on(today) for outcome in outcomes]
    now = sum(answer.may_drive for answer in answers)
    later = sum(not (answer.may_drive or np.isnat(answer.cleared_from)) for answer in answers)
    counts = {
        f"Cleared on {today}": now,
        "Cleared on a later day": later,
        "Not cleared": len(answers) - now - later,
    }
    advice = out_of_date(outcomes, today)
    missing = dict.fromkeys([*left_out, *(name for outcome in outcomes for name in outcome.unaccounted)])
    silent = f"{', '.join(missing)}. Nothing is cleared at their stations. {RETIRE}"
    blocks = [
        *([Note(advice, "warn", "No site has data for this day.")] if advice else []),
        *([Note(silent, "warn", "Missing, unreadable or silent:")] if missing else []),
        Expiring([Facts(counts, dict(zip(counts, ("good", "warn", "bad"), strict=True)))]),
        Heading("Answer"),
        Expiring(
            [_answer_table(outcomes, answers)], "The answers are hidden. Each site below lists its days."
        ),
        *suction.threshold_blocks(drier, today),
        Heading("Sites"),
        Sites(
            [o.site.name for o in outcomes],
            lambda i: _site_panel(outcomes[i], answers[i], drier[outcomes[i]]),
        ),
        Heading("Rules"),
        *_rules(rules, method),
    ]
    intro = f"For {_machine_words(machine)}. Guidance by the Swiss construction-site rules, not a permit."
    return render(f"Which sites can take the machine on {today}?", intro, blocks, today)


def _machine_words(machine: Machine | None) -> str:
    if machine is None:
        return "the lightest tracked machine, since none was given: a heavier one needs drier soil"
    running = "ordinary tyres" if machine.ordinary_tyres else "tracks or low-pressure tyres"
    return f"a machine of {machine.weight_t:g} t at {machine.pressure_kg_cm2:g} kg/cm² on {running}"


def _tenths_down(kpa: Floats) -> Floats:
    """Rounded down, so that a suction just short of a limit does not seem to reach it."""
    return np.floor(kpa * 10 + 1e-9) / 10


def _answer_table(outcomes: Sequence[SuctionOutcome], answers: Sequence[Clearance]) -> Table:
    columns = {
        "site": "Site",
        "may_drive": "May drive",
        "cleared_from": "Cleared from",
        "cleared_until": "Cleared until",
        "decisive_kpa": "Suction at least (kPa)",
        "needed_kpa": "Needed (kPa)",
        "trafficability": "Soil",
        "source": "Rests on",
        "last_reading": "Last reading",
        "obstacle": "Why not",
    }
    rows = pd.DataFrame(map(Clearance.row, answers)).assign(site=[outcome.site.name for outcome in outcomes])
    rows["decisive_kpa"] = _tenths_down(rows["decisive_kpa"].to_numpy(float))
    rows = rows.sort_values("cleared_from", kind="stable")
    caption = (
        "Suction at least: the day's reading, else the lower edge of the 90 % band or what the day before's "
        "reading leaves. Later days take the given weather as true. Click a row to see the site."
    )
    return Table(rows, columns, caption=caption, digits=".1f", tones=TONES)


def _site_panel(outcome: SuctionOutcome, answer: Clearance, drier: Sequence[Drier]) -> Iterator[Block]:
    thresholds = [one.kpa for one in drier]
    site, run = outcome.site, f"from {answer.cleared_from} to {answer.cleared_until}"
    outlook = "No later day in the input is cleared." if np.isnat(answer.cleared_from) else f"Cleared {run}."
    if answer.may_drive:
        yield Expiring([Note(f"The site is cleared {run}.", "good", "Yes.")])
    else:
        yield Note(f"On {answer.date}: {answer.obstacle}. {outlook}", "bad", "No.")
    if outcome.reasons:
        yield Note(sentences(outcome.reasons), "warn")
    yield suction.soil_facts(outcome)
    if close := suction.weeks_around(outcome, answer.date):
        yield Chart(site_figure(outcome, close, answer.date, thresholds), "The weeks around this day")
        yield _days_table(outcome, suction.days_ahead(outcome, answer.date), drier)
    if outcome.source.any() or np.isfinite(site.theta).any():
        yield Chart(site_figure(outcome, thresholds=thresholds), "The whole record", suction.FIGURE_CAPTION)
    yield from suction.dry_day_blocks(drier)


def _days_table(outcome: SuctionOutcome, days: slice, drier: Sequence[Drier]) -> Table:
    traffic = outcome.traffic
    columns = {
        "Day": outcome.site.dates[days],
        "May drive": traffic.cleared[days],
        "Suction at least (kPa)": _tenths_down(traffic.decisive_kpa[days].astype(float)),
        "Rain (mm)": outcome.site.precip_mm[days],
        "Rests on": np.take(SOURCES, outcome.source[days]),
        "The soil allows": np.take(PERMITS, traffic.permits[days]),
        "Why not": np.take(OBSTACLES, traffic.obstacle[days]),
        **suction.probability_columns(drier, days),
    }
    caption = "Whatever the soil allows, a machine must also be within its own limit."
    return Table(pd.DataFrame(columns), caption=caption, digits=".1f", tones=TONES)


def site_figure(
    outcome: SuctionOutcome,
    days: slice = slice(None),
    today: np.datetime64 | None = None,
    thresholds: Sequence[float] = (),
) -> fig.Figure:
    """The site's suction figure, with the machine's limit and the cleared days."""
    dates, traffic = outcome.site.dates[days], outcome.traffic
    needed = suction.Level(traffic.needed_kpa, f"Needed: {traffic.needed_kpa:.3g} kPa", fig.RED, "dash")
    cleared = fig.area(dates, 1 * traffic.cleared[days], "Cleared", fig.GREEN, hoverinfo="skip")
    axis = {"visible": False, "range": [0.1, 1], "fixedrange": True}
    strip = fig.figure([cleared], y="", height=14, yaxis=axis)
    return suction.site_figure(outcome, days, today, thresholds, levels=[needed], strips=[strip])


def _rules(rules: Rules, method: str) -> list[Block]:
    moist, dry, clay = (f"{kpa:g}" for kpa in (rules.moist_kpa, rules.dry_kpa, rules.clay_limit_pct))
    wet = f"{rules.very_moist_kpa:g}"
    earthworks, margin = f"{rules.clay_earthworks_kpa:g} kPa", f"{rules.clay_margin_kpa:g} kPa"
    headings = ["Suction (kPa)", f"Clay up to {clay} %", "More clay, or clay unknown"]
    limits = [
        (f"under {wet}", "nothing", "nothing"),
        (f"{wet} to {moist}", Permit.MATS.value, "nothing"),
        (
            f"{moist} to {dry}",
            f"{Permit.TRACKS}, within the limit",
            f"earthworks from {earthworks}, no driving",
        ),
        (f"{dry} and more", "any vehicle within its limit", f"any vehicle within its limit plus {margin}"),
    ]
    depths = f"outside {rules.shallowest_cm:g} to {rules.deepest_cm:g} cm"
    return [
        Table(pd.DataFrame(limits, pd.Index(CLASSES[1:], name="Soil"), headings).reset_index()),
        f"A machine's limit in kPa is its weight in tonnes times its contact pressure in kg/cm² times "
        f"{rules.machine_factor:g}, and at least {moist}. Nothing is cleared on a day with more than "
        f"{rules.rain_limit_mm:g} mm of rain in 24 hours or with unknown rain, nor on the day after.",
        f"The table holds only below {rules.stones_limit_pct:g} vol % of stones. Where the share of stones "
        "is not given, it is taken to be lower.",
        f"Sensors {depths} were accepted for this page, though the soil at the rules' depth may be wetter."
        if rules.accept_depth
        else f"A sensor {depths} can forbid driving but never clear it, unless its depth is accepted.",
        "A sensor that is too wet, missing or silent forbids driving at all other sensors of its station. "
        f"One below {rules.deepest_cm + SUBSOIL_CM:g} cm does not, unless it is missing from the input.",
        f"Compaction cannot be undone, so doubt means no. Suction was predicted by the {method} method. "
        "Days marked forecast or carried over have no reading, and take the given weather as true.",
    ]
