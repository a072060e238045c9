"""Starting the command line."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Ratio, command_seconds, process_seconds


def measure(scratch: Path, data: Path) -> Iterator[Ratio]:
    floor = process_seconds(sys.executable, "-c", "import numpy", repeats=7)
    for words in ("--help", "planning autoplan --help"):
        yield Ratio(f"`{words}`", command_seconds(*words.split(), repeats=7), "importing numpy", floor, at_most=3)
    libraries = "import cv2, jinja2, matplotlib.figure, pydicom, scipy.ndimage, SimpleITK"
    demo = command_seconds("demo", "--out", scratch)
    yield Ratio("`demo`", demo, "importing its libraries", process_seconds(sys.executable, "-c", libraries))
