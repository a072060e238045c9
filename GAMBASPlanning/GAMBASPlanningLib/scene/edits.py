"""Notices when a segmentation's shapes change. Its labelmaps' times cannot tell, because saving replaces them all."""

from typing import Any

from vtkmodules.vtkCommonCore import vtkObject


def editClock(node: Any) -> Any:
    """An object whose modification time moves with each edit, from the first call on."""
    segmentation = node.GetSegmentation()
    if not hasattr(segmentation, "gambasEdits"):
        segmentation.gambasEdits = vtkObject()
        for event in (segmentation.SourceRepresentationModified, segmentation.SegmentAdded):
            segmentation.AddObserver(event, _tick)
        segmentation.AddObserver(segmentation.SegmentModified, _tickIfUndone)
        # Hardening a transform announces no edit, and leaves no parent to show that there was one.
        node.AddObserver(node.TransformModifiedEvent, lambda moved, event: editClock(moved).Modified())
    return segmentation.gambasEdits


def _tick(segmentation: Any, event: object) -> None:
    segmentation.gambasEdits.Modified()


def _tickIfUndone(segmentation: Any, event: object) -> None:
    """Undo announces no edit, but empties each segment before it fills it again."""
    form = segmentation.GetSourceRepresentationName()
    segments = (segmentation.GetNthSegment(index) for index in range(segmentation.GetNumberOfSegments()))
    if any(segment.GetRepresentation(form) is None for segment in segments):
        _tick(segmentation, event)
