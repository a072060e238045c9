"""Measurements that can only be made inside 3D Slicer."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from Testing.Slicer.application import MODULES, Application, find_slicer


def measured_in_slicer(script: Path, modules: Sequence[Path] = MODULES, **arguments: Any) -> Any:
    """What the script's `measure(**arguments)` returns in the application, or None where there is no application."""
    if not find_slicer():
        return None
    with tempfile.TemporaryDirectory() as scratch:
        return Application(Path(scratch), modules, quiet=True).call(script, "measure", **arguments)
