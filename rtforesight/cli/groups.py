"""The command groups, and the options that belong to no one command."""

from typing import Annotated

import typer

from rtforesight import DISCLAIMER, __version__


def _group(summary: str) -> typer.Typer:
    # Plain help, because loading rich would double the time that --help takes.
    return typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )


root = _group(f"Proton beam suggestion and MR-linac motion forecasting. {DISCLAIMER}")
planning = _group("Suggest proton beams from the most similar treated patient, and plan with them.")
motion = _group("Extract tumour motion from cine, and forecast it.")
root.add_typer(planning, name="planning")
root.add_typer(motion, name="motion")

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


@root.callback(invoke_without_command=True)
def _version(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if version:
        print(f"RTForesight {__version__}")
        raise typer.Exit
