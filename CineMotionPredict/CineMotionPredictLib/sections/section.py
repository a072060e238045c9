"""What the tabs have in common."""

from pathlib import Path
from typing import Any

from CineMotionPredictLib.logic import MotionLogic
from rtforesight.slicer_support import section


class Section(section.Section):
    def __init__(self, panel: Any) -> None:
        self.logic: MotionLogic = panel.logic
        self.results = self.logic.results
        super().__init__(panel)

    @property
    def modelFile(self) -> Path | None:
        return typedPath(self.ui.modelFileEdit.currentPath)


def typedPath(text: str) -> Path | None:
    """Windows copies a path with quotes around it."""
    text = text.strip().strip('"')
    return Path(text) if text else None
