"""`soilresponse resilience`."""

from typing import Annotated

import typer

from soilresponse.cli.common import Check, Figures, OutFolder, Report, Seed, note, show
from soilresponse.cli.inputs import Records, reads_records
lazy from soilresponse.api.resilience import assess_resilience

PAPER = "The published method (--method stl-nn)"
WHERE = "SITE may be a station or a pattern; DATE alone is for all sites."
Event = Annotated[
    str | None,
    typer.Option(help="The drought: 2018, or 2018-04-15:2018-11-15. Default: each site's worst."),
]
Baseline = Annotated[
    str | None, typer.Option(help="Years to compare with: 2015:2017. Default: all before the event.")
]
End = Annotated[str | None, typer.Option(help="The last year or date to use.")]
SettlingDays = Annotated[
    int, typer.Option(help="Days to skip after installation and each known replacement.")
]
YearStart = Annotated[
    int | None, typer.Option(help="Month in which years begin. Default: 1, or 7 south of the equator.")
]
MinChange = Annotated[
    float | None, typer.Option(help="Least shift that counts, vol %. Default: 5 % of the site's mean.")
]


def _by_site(pairs: list[str] | None) -> dict[str, list[str]]:
    dates: dict[str, list[str]] = {}
    for pair in pairs or []:
        site, _, day = pair.rpartition("=")
        dates.setdefault(site or "*", []).append(day)
    return dates


@reads_records
def resilience(
    records: Records,
    out: OutFolder,
    event: Annotated[
        list[str] | None,
        typer.Option(
            help="The drought: 2018, or 2018-04-15:2018-11-15. Repeat it to judge several. "
            "Default: the `event` in the table of sites, else each station's worst."
        ),
    ] = None,
    method: Annotated[str, typer.Option(help="default, or stl-nn as published.")] = "default",
    baseline: Baseline = None,
    end: End = None,
    settling_days: SettlingDays = 0,
    year_start: YearStart = None,
    replaced: Annotated[
        list[str] | None,
        typer.Option(metavar="SITE=DATE", help=f"A sensor replacement. {WHERE}"),
    ] = None,
    managed: Annotated[
        list[str] | None,
        typer.Option(metavar="SITE=DATE", help=f"A change of management. {WHERE}"),
    ] = None,
    control: Annotated[
        list[str] | None,
        typer.Option(metavar="SITE", help="Controls: a site, station or pattern, or a group as LABEL=VALUE."),
    ] = None,
    min_change: MinChange = None,
    reference: Annotated[
        str | None, typer.Option(help="Site to train on. Default: the steadiest.", rich_help_panel=PAPER)
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            help="In vol %. Default: 3 standard deviations of the reference's bias.", rich_help_panel=PAPER
        ),
    ] = None,
    own_classes: Annotated[
        bool,
        typer.Option(
            "--own-classes", help="Wetness classes from each site's own readings.", rich_help_panel=PAPER
        ),
    ] = False,
    period: Annotated[
        str, typer.Option(help="year, half-year, quarter, month or two-years.", rich_help_panel=PAPER)
    ] = "year",
    check: Check = True,
    daily: Annotated[
        bool, typer.Option("--daily", help="Also write daily.csv and homogenised.csv, which are large.")
    ] = False,
    report: Report = True,
    figures: Figures = None,
    seed: Seed = 0,
) -> None:
    """Did each soil stay stable, recover or change after a drought?"""
    result = assess_resilience(
        records,
        event=event[0] if event and len(event) == 1 else event,
        method=method,
        baseline=baseline,
        end=end,
        settling_days=settling_days,
        year_start=year_start,
        replaced=_by_site(replaced),
        managed=_by_site(managed),
        control=control,
        min_change=min_change,
        reference=reference,
        threshold=threshold,
        own_classes=own_classes,
        period=period,
        check=check,
        daily=daily,
        seed=seed,
    )
    result.save(out, report=report, figures=figures)
    table = result.summary
    gist = [a.verdict.reasons[0].code.value * (a.verdict.state == "inconclusive") for a in result.assessments]
    broken = (table["break_kind"] + table["break_date"].dt.strftime(" %Y-%m-%d")).fillna("")
    columns = ["site", "state", "cause", "drift", "drift_low", "drift_high", "detection_limit"]
    if len(result.questions) > 1:
        columns.insert(1, "event_start")
    show(table[columns].assign(**{"break": broken, "why": gist}))
    for line in (*result.notes, *result.findings):
        note(line)
    counts = ", ".join(f"{count} {state}" for state, count in table["state"].value_counts().items())
    note(
        f"{counts}. Drift is in vol %; positive means drier than expected. Reasons and details are in {out}."
    )
