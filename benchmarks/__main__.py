"""Runs the named benchmarks, or all of them, and prints their tables in Markdown."""

import sys
import tempfile
from importlib import import_module
from itertools import groupby
from pathlib import Path

from benchmarks.timing import DATA, Growth, Ratio

HERE = Path(__file__).parent
COLUMNS = {
    Ratio: ("What", "Ours", "Against", "Theirs", "Ratio", "Goal"),
    Growth: ("What", "Small", "Times its floor", "Large", "Times its floor"),
}


def cells(measured: Ratio | Growth) -> tuple[str, ...]:
    if isinstance(measured, Growth):
        small = f"{rounded(measured.small_s)} s", rounded(measured.small_s / measured.small_floor_s)
        large = f"{rounded(measured.large_s)} s", rounded(measured.large_s / measured.large_floor_s)
        return measured.what, *small, *large
    share = measured.ours / measured.theirs
    verdict = f"{rounded(share)} times" if measured.at_least is None else f"{rounded(1 / share)} times less"
    goal = ""
    if measured.at_most is not None:
        goal = f"≤ {measured.at_most:g}" + ("" if share <= measured.at_most else ", missed")
    if measured.at_least is not None:
        goal = f"≥ {measured.at_least:g}" + ("" if 1 / share >= measured.at_least else ", missed")
    ours, theirs = (f"{rounded(value)} {measured.unit}" for value in (measured.ours, measured.theirs))
    return measured.what, ours, measured.against, theirs, verdict, goal


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


for name in sys.argv[1:] or sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py")):
    module = import_module(f"benchmarks.bench_{name}")
    title, _, method = str(module.__doc__).strip().partition("\n\n")
    print(f"\n## {title.rstrip('.')} (`{name}`)\n\n{method}".rstrip())
    with tempfile.TemporaryDirectory() as scratch:
        for kind, rows in groupby(module.measure(Path(scratch), DATA), type):
            print(f"\n| {' | '.join(COLUMNS[kind])} |\n{'|---' * len(COLUMNS[kind])}|")
            for measured in rows:
                print(f"| {' | '.join(cells(measured))} |", flush=True)
