"""From what a user typed or chose to what the engine takes."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rtforesight.common.errors import InputError
from rtforesight.common.files import PathLike

_FROM_TEXT: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("mm_per_pixel", "rate_hz", "resample_hz", "min_iqr_mm"), float),
    **dict.fromkeys(("label", "mask_frame"), int),
    "other_people": lambda answer: answer in (True, "yes"),
    # The worker stands in whichever folder Slicer did when it was started.
    "mask": lambda mask: Path(mask).absolute() if isinstance(mask, str | os.PathLike) else mask,
    "model_file": lambda path: _modelFile(path),
}


def typed(**settings: Any) -> dict[str, Any]:
    """Leaves out what is not set, and converts answers that came as text."""
    given = {name: value for name, value in settings.items() if value is not None}
    for name in given.keys() & _FROM_TEXT:
        try:
            given[name] = _FROM_TEXT[name](given[name])
        except ValueError:
            raise InputError(f"{given[name]!r} is not a number.", setting=name) from None
    return given


def located(model: str, modelFile: PathLike | None) -> str:
    """The engine's name for that model of that file."""
    return f"{_modelFile(modelFile)}:{model}" if modelFile and model != "none" else model


def _modelFile(path: PathLike) -> Path:
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Choose a model file that Train wrote, or leave it empty.")
    return Path(path).absolute()
