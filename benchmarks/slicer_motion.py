"""The part of `bench_slicer_motion` that runs inside a Slicer that was started without the modules."""

import time
from pathlib import Path
from typing import Any

import qt
import slicer

ROOT = Path(__file__).resolve().parents[1]
MODULES = ("CineMotionPredict", "GAMBASPlanning")


def measure(folder: str) -> dict[str, Any]:
    """Start and loading are processor time, which leaves out waits for the disk and the display."""
    start_s = time.process_time()
    factory = slicer.app.moduleManager().factoryManager()
    for name in MODULES:
        factory.registerModule(qt.QFileInfo(str(ROOT / name / f"{name}.py")))
    factory.loadModules(list(MODULES))
    found = {"start": start_s, "loading": time.process_time() - start_s}

    from benchmarks.slicer_motion_buttons import Timing

    return found | Timing().measure(Path(folder))
