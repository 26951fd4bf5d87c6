"""Options and printing that the commands share."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal, TextIO

import typer
lazy import pandas as pd

OutFolder = Annotated[Path, typer.Option("--out", help="Folder for the results.")]
OutFile = Annotated[Path, typer.Option("--out", help="File to write.")]
Report = Annotated[bool, typer.Option("--report/--no-report", help="Write report.html.")]
Figures = Annotated[
    Literal["pdf", "svg", "png"] | None,
    typer.Option(help="Also write every figure of the report as a file in this format."),
]
Check = Annotated[bool, typer.Option("--check/--no-check", help="Set aside the readings that `check` flags.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seed for whatever is random.")]

MOST_ROWS = 80  # a longer table is for the CSV file, not the terminal


def note(text: str) -> None:
    """Progress and remarks go to standard error, so that standard output holds results only."""
    _print(text, sys.stderr)


def show(table: pd.DataFrame, title: str = "", most_rows: int | None = MOST_ROWS) -> None:
    """Print a result table: text to the left, and no empty column."""
    table = table.loc[:, (table.notna() & (table != "")).any()] if len(table) else table
    widths = {
        name: table[name].astype(str).str.len().max() for name in table.select_dtypes(["object", "string"])
    }
    left = {name: lambda text, width=width: f"{text!s:<{int(width)}}" for name, width in widths.items()}
    text = table.to_string(
        index=False,
        na_rep="",
        float_format="{:z.2f}".format,
        formatters=left,
        justify="left",
        max_rows=most_rows,
    )
    lines = [title] * bool(title) + text.splitlines()
    _print("\n".join(line.rstrip() for line in lines), sys.stdout)


def _print(text: str, stream: TextIO) -> None:
    """The files matter more than what is printed, so a closed pipe or a full log does not stop a run."""
    try:
        print(text, file=stream, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
