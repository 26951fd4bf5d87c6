"""A resilience run's methods paragraph: its own settings in the words of a paper, with the references."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from soilresponse import __version__
from soilresponse.records import name_key
from soilresponse.report.resilience_figures import unit_of
from soilresponse.resilience.legacy import HEADLINE_YEARS
from soilresponse.resilience.states import LEAST_CHANGE, LIKELY, SIGNIFICANT
from soilresponse.resilience.verdict import FALSE_DISCOVERY_RATE, Assessment, Question

REFERENCES = {
    "default": (
        "Hoeting et al. (1999), doi:10.1214/ss/1009212519. "
        "Mitchell and Beauchamp (1988), doi:10.1080/01621459.1988.10478694."
    ),
    "stl-nn": (
        "Detecting the resilience of soil moisture dynamics to drought periods as a function of soil type "
        "and climatic region, EGUsphere preprint 2025-5141."
    ),
}
MONTHS = "January February March April May June July August September October November December"
type Settings = Mapping[
    str, Any
]  # the options of `assess_resilience`, with `reference` and `control` as found


def methods_text(
    assessments: Sequence[Assessment], questions: Sequence[Question], method: str, settings: Settings
) -> str:
    """The paragraph, an empty line, and the references. `assessments` has every site for each question."""
    sensors = assessments[: len(assessments) // len(questions)]
    said = [
        *_records(sensors, settings),
        *_periods(sensors, questions, method),
        *(_default(sensors, settings) if method == "default" else _published(assessments, settings)),
    ]
    return f"{' '.join(said)}\n\nReferences: {REFERENCES[method]}"


def _counted(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"


def _records(sensors: Sequence[Assessment], settings: Settings) -> Iterator[str]:
    sites = [a.site for a in sensors]
    stations = len({name_key(site.station_name) for site in sites})
    days = [read[end] for s in sites if len(read := s.dates[np.isfinite(s.theta)]) for end in (0, -1)]
    span = f", from {min(days)} to {max(days)}," if days else ""
    yield (
        f"Daily soil water content of {_counted(len(sites), 'sensor')} at {_counted(stations, 'station')}"
        f"{span} was analysed with soilresponse {__version__}."
    )
    if credit := settings.get("reading", {}).get("weather_credit"):
        yield f"{credit['text'].rstrip('.')} ({credit['url']})."
    if settings.get("check", True):
        yield "Readings that failed its quality checks were left out."
    else:
        yield "Its quality checks were switched off."
    for kind, name in (("replaced", "sensor replacements"), ("managed", "changes of management")):
        if count := sum(bool(getattr(site, kind)) for site in sites):
            yield f"Dates of known {name} were given for {_counted(count, 'sensor')}."


def _periods(sensors: Sequence[Assessment], questions: Sequence[Question], method: str) -> Iterator[str]:
    asked, events = questions[0], [str(question.event) for question in questions if question.event]
    worst = "its worst drought with enough readings around it, by PET minus rain"
    if len(events) > 1:
        yield f"The droughts of {' and of '.join(events)} were judged one by one."
    elif events:
        yield f"The drought event was {events[0]}."
    elif given := [bool(a.site.event) for a in sensors if a.site.event]:
        rest = f", or else {worst}" * (len(given) < len(sensors))
        yield f"The event was the one given for each station{rest}."
    else:
        yield f"Each station's event was {worst}."
    usual = "all readings before the event" if method == "default" else "each sensor's first scored period"
    yield f"The baseline was {asked.baseline or usual}."
    if asked.end is not None:
        yield f"Readings after {asked.end} were not used."
    if asked.settling_days:
        days = _counted(asked.settling_days, "day")
        yield f"A settling time of {days} after installation and each known replacement was left out."
    if asked.year_start:
        yield f"Years began in {MONTHS.split()[asked.year_start - 1]}."
    elif any(a.site.lat < 0 for a in sensors):
        yield "South of the equator, years began in July."


def _default(sensors: Sequence[Assessment], settings: Settings) -> Iterator[str]:
    least = settings.get("min_change")
    size = f"{100 * LEAST_CHANGE:g} % of the sensor's mean water content"
    yield (
        "A daily water balance, driven by rain and potential evapotranspiration (PET), was fitted to each "
        "sensor. Its bias, expected minus observed water content, was averaged by quarter and modelled for "
        "all depths of a station together. Sensor faults, breaks in the weather record and shifts at other "
        "times entered as terms with spike-and-slab priors (Mitchell and Beauchamp 1988). Fits without a "
        "shift at the event, and with lasting and passing ones, were averaged by their evidence (Hoeting "
        "et al. 1999). A sensor was called changed if the shift lasted, or resilient if it passed, only "
        f"where a shift of more than {size if least is None else f'{least:g} {unit_of(sensors)}'} began "
        f"with the event with a probability above {LIKELY:.2f} and p < {SIGNIFICANT:g}. It was called "
        "stable if there was no sign of such a shift, and otherwise inconclusive."
    )
    if sum(np.isfinite(a.verdict.p_value) for a in sensors) > 1:
        yield (
            "For the number of sensors, p-values were adjusted by the Benjamini-Hochberg procedure, at a "
            f"false discovery rate of {FALSE_DISCOVERY_RATE:g}; the verdicts themselves are not adjusted."
        )
    if any(np.isfinite(a.verdict.drift) for a in sensors):
        yield (
            f"The pooled effect is the mean over stations of the bias in years {HEADLINE_YEARS[0]} to "
            f"{HEADLINE_YEARS[-1]} after the event less that of the baseline. Its 95 % interval allows for "
            "the variance between stations and for errors that they share in a year."
        )
    if control := settings.get("control"):
        yield f"The other sensors were also compared with {_counted(len(control), 'control sensor')}."


def _published(assessments: Sequence[Assessment], settings: Settings) -> Iterator[str]:
    classes = "each site's own readings" if settings.get("own_classes") else "the reference's readings"
    used = sorted({f"{a.verdict.threshold:.3g}" for a in assessments if np.isfinite(a.verdict.threshold)})
    threshold = f" of {' or '.join(used)} {unit_of(assessments)}" if used else ""
    if settings.get("threshold") is None:
        threshold += " (three standard deviations of the reference's bias)"
    yield (
        f"Following EGUsphere preprint 2025-5141, a neural network (seed {settings['seed']}) was trained on "
        f"the reference site {settings['reference']}. It predicted water content from rain, potential "
        "evapotranspiration (PET) and their difference, the seasonal part and trend of each, and a wetness "
        f"class from {classes}. Each site's bias, predicted minus observed, was averaged by "
        f"{settings.get('period', 'year').replace('two-years', 'two years')} and compared with that of its "
        f"baseline. A site was called changed if the last period differed by more than a "
        f"threshold{threshold}, "
        "resilient if only an earlier one since the event did, and otherwise stable. A site that could not "
        "be tested was called inconclusive."
    )
