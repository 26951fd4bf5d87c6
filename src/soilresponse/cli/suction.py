"""soilresponse suction fit | predict | evaluate"""

from pathlib import Path
from typing import Annotated, Any

import typer
lazy import pandas as pd

from soilresponse.cli.common import Check, Figures, OutFolder, Report, Seed, note, show
from soilresponse.cli.inputs import Records, reads_records
from soilresponse.errors import InputError
lazy from soilresponse.api.evaluate import evaluate_suction
lazy from soilresponse.api.suction import SuctionModel, SuctionResult
lazy from soilresponse.suction.band import NO_LIMIT_KPA
lazy from soilresponse.trafficability.outcome import out_of_date
lazy from soilresponse.trafficability.rules import Machine, Rules

MOST_REMARKS = 20  # more are for summary.csv, not the terminal

Model = Annotated[
    Path | None, typer.Option(help="A file from `suction fit`. Unless given: the bundled model.")
]
Weight = Annotated[float | None, typer.Option(metavar="TONNES", help="The machine's weight, loaded.")]
Pressure = Annotated[float | None, typer.Option(metavar="KG/CM²", help="The machine's contact pressure.")]
Tyres = Annotated[
    bool, typer.Option("--tyres", help="It has ordinary tyres, not tracks or low-pressure ones.")
]
AcceptDepth = Annotated[
    bool,
    typer.Option("--accept-depth", help="Let a sensor outside 30-40 cm, or at no known depth, clear a site."),
]
Limits = Annotated[
    list[str] | None,
    typer.Option("--limit", metavar="NAME=VALUE", help="Change a limit of the rules, such as dry_kpa=25."),
]


def machine_and_rules(
    weight: float | None, pressure: float | None, tyres: bool, accept_depth: bool, limits: list[str] | None
) -> tuple[Machine | None, Rules]:
    """What the options above say."""
    names, changed = [name for name in vars(Rules()) if name != "accept_depth"], {}
    for limit in limits or ():
        name, _, value = limit.partition("=")
        try:
            changed[names[names.index(name.strip())]] = float(value)
        except ValueError:
            raise InputError(f"--limit {limit}: give NAME=NUMBER, with one of {', '.join(names)}.") from None
    rules = Rules(accept_depth=accept_depth, **changed)
    if weight is not None and pressure is not None:
        return Machine(weight, pressure, tyres), rules
    if weight is not None or pressure is not None or tyres:
        raise InputError("A machine needs both --weight (tonnes) and --pressure (kg/cm²).")
    return None, rules


@reads_records
def fit(
    records: Records,
    out: Annotated[Path, typer.Option(metavar="MODEL.npz", help="Model file to write.")],
    method: Annotated[str, typer.Option(metavar="NAME", help="default, curve, dnn or aunn-dnn.")] = "default",
    from_bundled: Annotated[
        bool, typer.Option("--from-bundled", help="Start from the bundled model; best for few readings.")
    ] = False,
    new_sites_only: Annotated[
        bool, typer.Option("--new-sites-only", help="Keep no site's name or readings in the file.")
    ] = False,
    log_target: Annotated[
        bool, typer.Option("--log-target", help="dnn, aunn-dnn: learn log suction.")
    ] = False,
    variational: Annotated[
        bool, typer.Option("--variational", help="aunn-dnn: use a variational autoencoder.")
    ] = False,
    training_sites: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SITE", help="aunn-dnn: repeat for each, or `all`. Unless given: one of each type."
        ),
    ] = None,
    runs: Annotated[int | None, typer.Option(help="aunn-dnn: runs to average. Unless given: 20.")] = None,
    check: Check = True,
    seed: Seed = 0,
) -> None:
    """Learn suction from water content and weather, at sites that have suction readings."""
    chosen = "all" if training_sites == ["all"] else training_sites or None
    given = {"log_target": log_target or None, "variational": variational or None, "runs": runs}
    options: dict[str, Any] = {k: v for k, v in (given | {"training_sites": chosen}).items() if v is not None}
    model = SuctionModel(method, seed=seed, **options)
    model.fit(records, from_bundled=from_bundled, new_sites_only=new_sites_only, check=check).save(out)
    for line in model.notes:
        note(line)
    note(f"The model is in {out}")


@reads_records
def predict(
    records: Records,
    out: OutFolder,
    model: Model = None,
    threshold: Annotated[
        list[float] | None,
        typer.Option(
            metavar="KPA", help="Give the probability and count of days drier than this. Repeatable."
        ),
    ] = None,
    weight: Weight = None,
    pressure: Pressure = None,
    tyres: Tyres = False,
    today: Annotated[
        str | None, typer.Option(metavar="DATE", help="The day to answer for. Unless given: the calendar's.")
    ] = None,
    accept_depth: AcceptDepth = False,
    limits: Limits = None,
    check: Check = True,
    report: Report = True,
    figures: Figures = None,
) -> None:
    """Daily suction with its 90 % band, the days drier than a threshold, and whether a machine may drive."""
    machine, rules = machine_and_rules(weight, pressure, tyres, accept_depth, limits)
    loaded = SuctionModel.load(model) if model else SuctionModel.bundled()
    result = loaded.predict(
        records, machine=machine, rules=rules, today=today, thresholds=threshold, check=check
    )
    result.save(out, report=report, figures=figures)
    remarks = [f"{row.site}: {row.reason}" for row in result.summary.itertuples() if row.reason]
    for line in remarks[:MOST_REMARKS]:
        note(line)
    if len(remarks) > MOST_REMARKS:
        note(f"{len(remarks) - MOST_REMARKS} more sites have a remark in summary.csv.")
    (_show_driving if result.about_driving else _show_suction)(result, out)
    if result.thresholds:
        note(f"The drier days of each season are counted in {out / 'dry_days.csv'}")


def _show_days(table: pd.DataFrame) -> None:
    days = {str(name): table[name].dt.strftime("%Y-%m-%d") for name in table.select_dtypes("datetime")}
    show(table.assign(**days))


def _show_suction(result: SuctionResult, out: Path) -> None:

    latest = result.latest
    _show_days(latest)
    if (latest["high_kpa"] >= NO_LIMIT_KPA).any():
        note(f"A high_kpa of {NO_LIMIT_KPA:g} means that no upper limit is known.")
    if (latest["date"] < result.today).any():
        note(f"A site without an answer for {result.today} shows its last day with one.")
    if latest["date"].isna().any():
        note(f"A site without a date has no answer up to {result.today}.")
    note(f"Every day is in {out / 'suction.csv'}. To ask about driving, give --weight and --pressure.")


def _show_driving(result: SuctionResult, out: Path) -> None:

    days = result.stations
    later = days[days["date"] > result.today].groupby("station")["may_drive"]
    ahead = later.agg(lambda answers: "".join(answers.str[0]).replace("u", "?"))
    today = days[days["date"] == result.today].assign(ahead=lambda table: table["station"].map(ahead))
    show(
        today[
            ["station", "may_drive", "suction_kpa", "needed_kpa", *["ahead"] * (len(ahead) > 0), "obstacle"]
        ]
    )
    if result.thresholds:
        _show_days(result.summary.filter(regex="^(site|first_drier_.*)$"))
    if advice := out_of_date(result.outcomes, result.today):
        note(f"No site has data for {result.today}. {advice}")
    lightest = "the lightest tracked machine (give --weight and --pressure for yours)"
    what = "this machine" if result.machine else lightest
    note(f"The answer is for {result.today} and {what}. Each day's answer is in {out / 'stations.csv'}")


METHOD_HELP = (
    "Repeat for each: default, curve, dnn, dnn-log, aunn-dnn, aunn-dnn-log, aunn-dnn-all, "
    "aunn-dnn-variational. Unless given: default, curve, dnn, aunn-dnn and aunn-dnn-log, where they apply."
)


@reads_records
def evaluate(
    records: Records,
    out: OutFolder,
    split: Annotated[
        str, typer.Option(metavar="years|sites", help="Withhold later years, or whole sites.")
    ] = "years",
    method: Annotated[list[str] | None, typer.Option(metavar="NAME", help=METHOD_HELP)] = None,
    withhold_from: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="First withheld day or year. Unless given: the last 40 %."),
    ] = None,
    train_on: Annotated[
        list[str] | None,
        typer.Option(metavar="SITE", help="Repeat for each training site; all others are withheld."),
    ] = None,
    appendix_a: Annotated[
        bool,
        typer.Option("--appendix-a", help="Score the days that the paper's cleaning keeps, not our checks."),
    ] = False,
    check: Check = True,
    report: Report = True,
    figures: Figures = None,
    seed: Seed = 0,
) -> None:
    """Score the methods side by side on readings that they never saw."""
    result = evaluate_suction(
        records,
        split=split,
        methods=method or (),
        withhold_from=withhold_from,
        train_on=train_on or (),
        appendix_a=appendix_a,
        check=check,
        seed=seed,
        progress=note,
    )
    result.save(out, report=report, figures=figures)
    for line in (*result.notes, result.design):
        note(line)
    show(result.summary)
    note(f"These are medians over the sites. Each site's scores are in {out}")
