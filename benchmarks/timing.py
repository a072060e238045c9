"""What every benchmark is made of: two measurements from one run, and their ratio."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DATA = Path(os.environ.get("RTFORESIGHT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
_LONG_S = 4


@dataclass(frozen=True)
class Ratio:
    """Our cost beside a floor's or a peer's. Give `at_most` for ours / theirs, or `at_least` for theirs / ours."""

    what: str
    ours: float
    against: str
    theirs: float
    unit: str = "s"
    at_most: float | None = None
    at_least: float | None = None


@dataclass(frozen=True)
class Growth:
    """Seconds on a small and on a large input, each beside its floor. The benchmark's docstring names both."""

    what: str
    small_s: float
    small_floor_s: float
    large_s: float
    large_floor_s: float


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs, or the one run of something long."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < _LONG_S:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def process_seconds(*command: object, repeats: int = 3) -> float:
    return seconds(lambda: subprocess.run([str(word) for word in command], check=True, capture_output=True), repeats)


def command_seconds(*arguments: object, repeats: int = 3) -> float:
    """A whole `rtforesight` process."""
    return process_seconds(sys.executable, "-m", "rtforesight", *arguments, repeats=repeats)


def peak_megabytes(*command: object) -> float:
    """The largest resident memory of a process or any of its children, on Linux."""
    probe = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(subprocess.check_output([sys.executable, "-c", probe, *map(str, command)])) / 1024
