"""The morning page: may this machine drive at each station, today and on the days ahead?

`assets/morning.js` compares the reader's machine with each day's steps. The list that is written here is
for the run's machine, and stays where scripts do not run.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

from soilresponse import __version__
from soilresponse.report import station_map
from soilresponse.report.packing import pack
from soilresponse.report.page import template
from soilresponse.report.words import words
from soilresponse.trafficability.rules import Machine, Obstacle, Rules, SuctionSource
from soilresponse.trafficability.stations import Answer, Outlook, StationDay, Step

CHARTS_FILE = "charts.html"
STRIP_DAYS = 7  # as many as fit beside a name on a phone
SIGNS = {Answer.YES: "✓", Answer.NO: "✕", Answer.UNKNOWN: "?"}
MOST = {"weight": 500, "pressure": 10}  # that Machine accepts
# Judgement: round figures for each class of machine, by their keys in words.toml.
COMMON_MACHINES = (
    ("mini_excavator", Machine(3.5, 0.35)),
    ("excavator", Machine(8, 0.4)),
    ("excavator", Machine(15, 0.45)),
    ("excavator", Machine(24, 0.55)),
    ("excavator", Machine(35, 0.7)),
    ("dozer", Machine(20, 0.35)),
    ("dumper", Machine(25, 0.5)),
    ("tractor", Machine(7, 1.6, ordinary_tyres=True)),
    ("loader", Machine(12, 3, ordinary_tyres=True)),
)


def page(
    outlooks: Sequence[Outlook],
    *,
    today: np.datetime64,
    machine: Machine | None,
    rules: Rules,
    left_out: Sequence[str] = (),
) -> str:
    """The page for one day. It starts with `machine`, and withdraws its answers after that day."""
    languages = words(rules)
    missing = dict.fromkeys([*left_out, *(name for one in outlooks for name in one.unaccounted)])
    settings = {
        "words": languages,
        "day": str(today),
        "missing": ", ".join(missing),
        "machine": machine and [float(value) for value in astuple(machine)],
        "common": [(key, *astuple(one)) for key, one in COMMON_MACHINES],
        "most": MOST,
        "factor": float(rules.machine_factor),
        "signs": SIGNS,
        "stripDays": STRIP_DAYS,
        "chartsFile": CHARTS_FILE,
        "obstacles": {one.name: one.position for one in Obstacle},
    }
    return template("morning.html").render(
        settings=settings,
        said=languages["en"],
        machine=machine,
        no_data=all(one.days[0].source is SuctionSource.NONE for one in outlooks),
        lines=[_line(one, rules.needed_kpa(machine, one.clay_pct), languages["en"]) for one in outlooks],
        data=pack(
            {"stations": [_station(one, rules) for one in outlooks], "map": station_map.layout(outlooks)},
            level=9,
        ),
        version=__version__,
    )


def _station(outlook: Outlook, rules: Rules) -> dict[str, Any]:
    return {
        "name": outlook.station,
        "sensor": next(
            (one for one in outlook.sensors if rules.depth_counts(one.site.depth_cm)), outlook.sensors[0]
        ).site.name,
        "clay": _number(outlook.clay_pct),
        "lastReading": None if np.isnat(outlook.last_reading) else str(outlook.last_reading),
        "missing": ", ".join(outlook.unaccounted),
        "demands": [list(map(float, rules.demands(outlook.clay_pct, tyres))) for tyres in (False, True)],
        "days": list(map(_day, outlook.days)),
    }


def _day(day: StationDay) -> list[Any]:
    """Thresholds keep every digit, so that the page decides as Python does. One without an end is None."""
    steps = [
        (_number(step.up_to_kpa), step.answer, step.obstacle.position, _number(_shown_kpa(step)))
        for step in day.steps
    ]
    return [day.source.position, _number(np.ceil(np.round(10 * day.rain_mm, 4)) / 10), steps]


def _shown_kpa(step: Step) -> float:
    """The step's suction, or NaN where the answer has another reason."""
    by_suction = step.obstacle in (Obstacle.NONE, Obstacle.TOO_WET, Obstacle.MAY_BE_WET)
    return step.suction_kpa if by_suction else np.nan


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _line(outlook: Outlook, needed_kpa: float, said: dict[str, Any]) -> tuple[str, Answer, str, str]:
    """A station's name, answer, reason and days ahead."""
    now, *ahead = (day.step(needed_kpa) for day in outlook.days[: 1 + STRIP_DAYS])
    why = _figures(now, needed_kpa, said) or str(outlook.sensors[0].why_not(now.obstacle))
    return outlook.station, now.answer, why, "".join(SIGNS[step.answer] for step in ahead)


def _figures(step: Step, needed_kpa: float, said: dict[str, Any]) -> str:
    """The suction beside the need, where they are the reason. Rounding never puts them in the wrong order."""
    enough, kpa = step.answer is Answer.YES, _shown_kpa(step)
    if not np.isfinite(kpa) or (kpa >= needed_kpa) != enough:
        return ""
    needed, suction = math.ceil(10 * needed_kpa - 1e-6), math.floor(10 * kpa + 1e-6)
    suction = max(suction, needed) if enough else min(suction, needed - 1)
    wording = said["doubtful_figures" if step.obstacle is Obstacle.MAY_BE_WET else "figures"]
    return wording.format(suction=f"{suction / 10:.1f}", needed=f"{needed / 10:.1f}")
