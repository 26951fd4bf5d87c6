"""Resilience verdicts for a network of sites."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from soilresponse.api.inputs import Data, read
from soilresponse.api.resilience_options import (
    Known,
    When,
    asked_at,
    control_sites,
    listed,
    question_of,
    require_within,
    with_dates,
)
from soilresponse.api.resilience_result import Resilience
from soilresponse.api.result import require_water_content
from soilresponse.errors import InputError
from soilresponse.inspection.flags import clean
from soilresponse.io.output import Run
from soilresponse.periods import Span
from soilresponse.physics.stores import climatic_anomaly
from soilresponse.records import to_sites, to_stations
from soilresponse.resilience.default import assess_station
from soilresponse.resilience.drought import severity
from soilresponse.resilience.retention import with_curve_shift
from soilresponse.resilience.verdict import Assessment
lazy from soilresponse.published.stl_nn import assess_all
lazy from soilresponse.retention.shift import curve_spread

METHODS = ("default", "stl-nn")


def assess_resilience(
    data: Data,
    *,
    event: When | Sequence[When] = None,
    method: str = "default",
    baseline: When = None,
    end: When = None,
    settling_days: int = 0,
    year_start: int | None = None,
    replaced: Known = None,
    managed: Known = None,
    control: str | Sequence[str] | None = None,
    min_change: float | None = None,
    reference: str | None = None,
    threshold: float | None = None,
    own_classes: bool = False,
    period: str = "year",
    check: bool = True,
    daily: bool = False,
    seed: int = 0,
) -> Resilience:
    """Whether each site's soil stayed stable, recovered or changed after a drought.

    A model gives the water content that the weather implies. The bias, expected minus observed water
    content in vol %, is then searched for a shift that began with the event. Positive means drier.

    A period is a year (``2018``), a month (``"2018-07"``), a day, or a range of them
    (``"2018-04-15:2018-11-15"``).

    Parameters
    ----------
    data : path, list of paths, DataFrame or Dataset
        Daily water content, rain and PET, as `read` takes them. Call `read` first if it needs options.
        A sensor needs two years of readings before the event and about one after it.
    event : period or list of periods, optional
        The drought. Several are judged one by one. By default a station has the `event` of its sites,
        or else its worst drought.
    method : {"default", "stl-nn"}
        "default" compares each sensor with its own past, through a water balance. "stl-nn" is the
        published method: a neural network learns one reference site and predicts all others.
    baseline : period, optional
        What to compare with; it must end before the event. By default all readings before the event,
        and for "stl-nn" the first period.
    end : period, optional
        The last year or day to use. By default the last reading.
    settling_days : int, default 0
        Days to leave out after the first reading, and after each known replacement.
    year_start : int, optional
        The month, 1 to 12, in which years begin. By default 1, or 7 south of the equator.
    replaced : date, list of dates or dict, optional
        Known sensor replacements. Dates alone hold for all sites. A dict gives them by site, station or
        pattern: ``{"meadow": "2019-05-31", "*_10cm": [2016, "2020-03"]}``. A year or month breaks the
        record at both its ends.
    managed : date, list of dates or dict, optional
        Known changes of management, or of the rain gauge, written as for `replaced`.
    control : str or list of str, optional
        Control sites, against which the others are compared: a site, a station, a pattern, or a group
        such as ``"treatment=ambient"``. Default method only.
    min_change : float, optional
        The least shift that counts, in vol %. By default 5 % of the site's mean water content.
        Default method only.
    reference : str, optional
        The site that "stl-nn" learns from. By default the steadiest.
    threshold : float, optional
        The change of bias, in vol %, beyond which "stl-nn" finds a shift. By default three standard
        deviations of the reference's bias.
    own_classes : bool, default False
        Whether "stl-nn" takes dry, moderate and wet from each site's own readings, not the reference's.
    period : {"year", "half-year", "quarter", "month", "two-years"}
        What "stl-nn" averages the bias over.
    check : bool, default True
        Leave out the readings that `check` would remove.
    daily : bool, default False
        Let `save` write `daily.csv` too, and with the default method `homogenised.csv`. Both are large.
    seed : int, default 0
        For the network of "stl-nn". The default method draws no random numbers.

    Returns
    -------
    Resilience
        `summary` has a verdict for each sensor and `stations` one for each station. `findings` is the
        network's answer in words, and `methods` a paragraph for a paper. `plot` draws a site, and `save`
        writes the tables and the report.

    Raises
    ------
    InputError
        If the data cannot be read, or options contradict each other or the record. A site that cannot be
        judged raises nothing: it is `inconclusive`, with the reason.
    """
    options = {name: value for name, value in locals().items() if name not in ("data", "seed")}
    asked = (
        question_of(event=one, baseline=baseline, end=end, settling_days=settling_days, year_start=year_start)
        for one in listed(event) or [None]
    )
    questions = list(dict.fromkeys(asked))
    if method not in METHODS:
        raise InputError(f"--method {method}: choose {' or '.join(METHODS)}.")
    if method == "default" and (reference or threshold is not None or own_classes or period != "year"):
        raise InputError("--reference, --threshold, --own-classes and --period need --method stl-nn.")
    if min_change is not None and (method != "default" or not 0 <= min_change < 100):
        raise InputError(
            "--min-change takes vol % from 0 up, with the default method; stl-nn has --threshold."
        )
    if control and method != "default":
        raise InputError("--control needs the default method.")
    records = read(data)
    require_water_content(records)
    sites = with_dates(with_dates(to_sites(records), "replaced", replaced), "managed", managed)
    for question in questions:
        require_within(sites, question)
    controls, stations = control_sites(sites, listed(control)), to_stations(sites)
    at_station = {station: [asked_at(station, question) for question in questions] for station in stations}
    overruled = questions[0].event and any(site.event for site in sites)
    notes = ["--event takes the place of the sites' own `event`."] if overruled else []
    run = Run.on(records, "resilience", options, seed)
    if method == "default":
        with threadpool_limits(1, "blas"):  # the steps are too small to gain from any threads
            found = [
                assess_station(one, at_station[one], check=check, min_change=min_change) for one in stations
            ]
        assessments, by_question = [], list(zip(*found, strict=True))
        for answers in by_question:
            by_name = {one.site.name: one for answer in answers for one in answer.sensors}
            assessments += [with_curve_shift(by_name[site.name]) for site in sites]
        judged = [answer for answers in by_question for answer in answers]
        return Resilience(run, assessments, method, "", notes, questions, judged, controls, daily)

    sites, assessments = [clean(site) if check else site for site in sites], []
    for question in questions:  # the reference that is chosen for the first event serves the others
        own, reference, why = assess_all(
            sites,
            question,
            reference=reference,
            threshold=threshold,
            own_classes=own_classes,
            period=period,
            seed=seed,
            steadiness=None if reference else {site.name: curve_spread(site) for site in sites},
        )
        assessments += [with_curve_shift(_with_severity(one)) for one in own]
        notes += [why] if why and why not in notes else []
    return Resilience(run, assessments, method, reference or "", notes, questions, save_daily=daily)


def _with_severity(assessment: Assessment) -> Assessment:
    verdict = assessment.verdict
    if np.isnat(verdict.event_start):
        return assessment
    figures = severity(
        assessment.site, Span(verdict.event_start, verdict.event_end), climatic_anomaly(assessment.site)
    )
    return replace(assessment, verdict=replace(verdict, **figures))
