"""The command: parse options, call the api, print. Heavy imports are lazy, so that `--help` is quick."""

import gc
import sys
from typing import Annotated

import typer

from soilresponse import __version__
from soilresponse.cli import commands, grid, inputs, resilience, suction
from soilresponse.errors import InputError

Commands = tuple[inputs.Command, ...]
COMMANDS: Commands = (
    commands.demo,
    inputs.read,
    inputs.init,
    commands.check,
    resilience.resilience,
    commands.fill,
    commands.auv,
    commands.retention,
)
GROUPS: dict[str, tuple[str, Commands]] = {
    "suction": (
        "Suction without a tensiometer, and trafficability.",
        (suction.fit, suction.predict, suction.evaluate),
    ),
    "grid": ("The same analyses over satellite grids.", (grid.resilience, grid.suction, grid.auv)),
}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"soilresponse {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Drought resilience, suction and trafficability of soils from water content and weather."""


def build_app() -> typer.Typer:
    """The command tree."""
    app = typer.Typer(
        callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for command in COMMANDS:
        app.command()(command)
    for name, (text, members) in GROUPS.items():
        app.add_typer(group := typer.Typer(no_args_is_help=True, help=text), name=name)
        for command in members:
            group.command()(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run the command. Unusable input ends in one message and exit status 2."""
    if arguments is None:  # a process of its own: most objects are the libraries', and live until it ends
        gc.set_threshold(200_000)
    try:
        build_app()(arguments, prog_name="soilresponse")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        if arguments is None:
            gc.freeze()  # else they are all searched once more on the way out
