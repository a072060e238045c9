"""The command groups, and the option that every command takes."""

from typing import Annotated

import typer

from rtforesight import DISCLAIMER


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
