"""Each model's forecasts, as a table node."""

import re
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from CineMotionPredictLib.scene.recording import traceColumns, traceFrom
from CineMotionPredictLib.work.forecasting import Replays
from rtforesight.common.files import PathLike
from rtforesight.motion.forecasters.protocol import MODELS
from rtforesight.motion.forecasters.replay import Replay
from rtforesight.slicer_support.results import Results
from rtforesight.slicer_support.table_nodes import numberColumns, writeColumns

FORECAST = "forecast."
_WEIGHTS = "RTForesight.Weights"
_UPDATE = ("update_ms", "update_p99_ms")
_KINDS = ("forecast", "low", "high")


def writeForecasts(results: Results, replays: Replays, weights: str) -> dict[str, Any]:
    """`weights` is from `weightsIn`."""
    results.remove(FORECAST, keep=[FORECAST + name for name in replays])
    nodes = {}
    for name, replay in replays.items():
        columns = traceColumns(replay.trace)
        for kind in _KINDS:
            values = getattr(replay, f"{kind}_mm")
            columns |= {f"{kind}_{ms}ms_mm": values[:, index] for index, ms in enumerate(replay.horizons_ms)}
        columns |= {"irregular": replay.irregular}
        columns |= {key: np.full(len(replay.trace), ms) for key, ms in zip(_UPDATE, replay.update_ms, strict=True)}
        nodes[name] = writeColumns(results, FORECAST + name, f"Forecast, {name}", columns)
        nodes[name].SetAttribute(_WEIGHTS, weights)
    return nodes


def weightsIn(modelFile: PathLike | None) -> str:
    """Tells one model file from another without its path, which a saved scene must not hold."""
    if not modelFile:
        return "shipped"
    status = Path(modelFile).stat() if Path(modelFile).is_file() else None
    return f"{status.st_size} bytes at {status.st_mtime:.3f}" if status else "missing"


def madeWith(results: Results, models: Iterable[str], modelFile: PathLike | None) -> bool:
    """Whether the present forecasts are those of just these models."""
    made = {key: results.find(key).GetAttribute(_WEIGHTS) for key in results.keys(FORECAST)}
    return made == dict.fromkeys((FORECAST + name for name in models), weightsIn(modelFile))


def inShownOrder(models: Container[str]) -> list[str]:
    """As in `MODELS`, but with `none` last. The first one leads: its interval and its beam are shown."""
    return [name for name in sorted(MODELS, key=lambda name: name == "none") if name in models]


def readForecasts(results: Results) -> Replays:
    nodes = {name: results.find(FORECAST + name) for name in inShownOrder(MODELS)}
    return {name: _replay(results, numberColumns(node)) for name, node in nodes.items() if node}


def _replay(results: Results, columns: dict[str, Any]) -> Replay:
    horizons = tuple(int(found[1]) for name in columns if (found := re.fullmatch(r"forecast_(\d+)ms_mm", name)))
    forecast, low, high = (np.column_stack([columns[f"{kind}_{ms}ms_mm"] for ms in horizons]) for kind in _KINDS)
    trace = traceFrom(results, columns)
    median_ms, p99_ms = (float(columns[key][0]) for key in _UPDATE)
    return Replay(trace, horizons, forecast, low, high, columns["irregular"] > 0, update_ms=(median_ms, p99_ms))
