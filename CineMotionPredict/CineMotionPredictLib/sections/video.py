"""The part of the Import tab that takes a video's scale from a ruler, and its colours from the frame."""

from functools import partial
from typing import Any

import qt
from slicer.i18n import tr as _

from CineMotionPredictLib.scene.preview import PREVIEW
from CineMotionPredictLib.sections.placing import startPlacing
from CineMotionPredictLib.sections.section import Section

RULER, PICKER = "preview.ruler", "preview.picker"


class VideoSection(Section):
    def connect(self) -> None:
        ui = self.ui
        self._boxes = {"target_colour": ui.targetColourBox, "boundary_colour": ui.boundaryColourBox}
        self.on(ui.previewButton, self._preview)
        self.on(ui.rulerButton, self._drawRuler)
        self.on(ui.rulerLengthBox, self._measure, "valueChanged(double)")
        self.on(ui.pickTargetButton, partial(self._pick, ui.targetColourBox))
        self.on(ui.pickBoundaryButton, partial(self._pick, ui.boundaryColourBox))
        self.forget()

    def refresh(self) -> None:
        ui, shown = self.ui, self._previewed and self.results.find(PREVIEW) is not None
        for widget in (ui.rulerButton, ui.rulerLengthBox, ui.pickTargetButton, ui.pickBoundaryButton):
            widget.enabled = shown

    def forget(self) -> None:
        self._previewed = False
        for box in self._boxes.values():
            box.clear()
            box.addItem(_("automatic"))
            box.addItem(_("white"), "white")
        self.ui.boundaryColourBox.addItem(_("no boundary"), "none")

    def colours(self) -> dict[str, str | None]:
        return {setting: box.currentData or None for setting, box in self._boxes.items()}

    def _preview(self) -> None:
        self.panel.start(partial(self.logic.previewJob, self.panel.importing.source), self._showPreview)

    def _showPreview(self, value: tuple[Any, str | None, str | None, tuple[str, ...]]) -> None:
        volume, *proposed, found = value
        self.forget()
        self._previewed = True
        for box, proposal in zip(self._boxes.values(), proposed, strict=True):
            for colour in found:
                _offer(box, colour, select=colour == proposal)
        self.panel.player.showOtherFrame(volume)
        self.panel.status.inform(_("Check the colours. Type the scale, or draw a ruler and give its true length."))

    def _drawRuler(self) -> None:
        self.results.remove(RULER)
        ruler = self.results.node(RULER, "vtkMRMLMarkupsLineNode", _("Ruler"))
        for event in (ruler.PointPositionDefinedEvent, ruler.PointModifiedEvent):
            ruler.AddObserver(event, self._measure)
        startPlacing(ruler)

    def _measure(self, *event: object) -> None:
        ruler = self.results.find(RULER)
        if self._previewed and ruler and ruler.GetNumberOfDefinedControlPoints() == 2 and self.ui.rulerLengthBox.value:
            with self.panel.reporting():
                self.ui.scaleBox.value = self.logic.scaleFromRuler(ruler, self.ui.rulerLengthBox.value)

    def _pick(self, box: Any) -> None:
        self.results.remove(PICKER)
        picker = self.results.node(PICKER, "vtkMRMLMarkupsFiducialNode", _("Colour picker"))
        # A node must not be removed from inside its own event.
        later = partial(qt.QTimer.singleShot, 0, partial(self._takeColour, box))
        picker.AddObserver(picker.PointPositionDefinedEvent, lambda *event: later())
        startPlacing(picker)

    def _takeColour(self, box: Any) -> None:
        if (picker := self.results.find(PICKER)) and picker.GetNumberOfDefinedControlPoints():
            point = tuple(picker.GetNthControlPointPositionWorld(0))
            self.results.remove(PICKER)
            with self.panel.reporting():
                _offer(box, self.logic.colourAt(point), select=True)


def _offer(box: Any, colour: str, select: bool) -> None:
    swatch = qt.QPixmap(14, 14)
    swatch.fill(qt.QColor(colour))
    box.addItem(qt.QIcon(swatch), colour, colour)
    if select:
        box.currentIndex = box.count - 1
