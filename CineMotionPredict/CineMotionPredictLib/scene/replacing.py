"""Puts a new recording in place of the present one, and of all that was computed from it."""

from collections.abc import Generator
from typing import Any

from CineMotionPredictLib.scene import sequences
from CineMotionPredictLib.scene.forecasts import FORECAST
from CineMotionPredictLib.scene.recording import TRACE, writeRecording
from CineMotionPredictLib.scene.targets import BOX
from CineMotionPredictLib.work.importing import Imported
from rtforesight.slicer_support.results import Results


def replaceRecording(results: Results, imported: Imported, tracked: Any) -> Generator[float, None, Any]:
    """`tracked` is the sequence in the scene that the trace came from, if any. Gives the trace, or else the frames."""
    sequence = (yield from sequences.buildSequence(imported.frames)) if imported.frames else tracked
    replaced = results.find(sequences.FRAMES)
    dropsFrames = tracked is None or tracked is not replaced
    # The trace goes first, or a panel would draw it again without each of its parts.
    for prefix in (TRACE, "trace.", "view.", "gating.", FORECAST, "preview.", *(["frames."] if dropsFrames else [])):
        yield from results.removeInSteps(prefix)
    if tracked:
        sequences.ensureBrowser(results, tracked)
    else:
        results.remove(BOX)
        if sequence:
            sequences.addSequence(results, sequence)
    yield 1
    result = writeRecording(results, imported, sequence) if imported.found else sequence
    if replaced and dropsFrames:
        yield from sequences.emptySequence(replaced)
    return result
