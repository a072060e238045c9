"""The part of the Import tab that tracks a box or a segment through a sequence in the scene."""

from functools import partial
from typing import Any

import slicer
from slicer.i18n import tr as _

from CineMotionPredictLib.scene.sequences import browserOf, ensureBrowser, volumeOf
from CineMotionPredictLib.scene.targets import BOX
from CineMotionPredictLib.sections.placing import startPlacing
from CineMotionPredictLib.sections.section import Section
from rtforesight.common.errors import InputError


class TrackingSection(Section):
    def connect(self) -> None:
        self.on(self.ui.drawBoxButton, self._drawBox)
        self.on(self.ui.drawSegmentButton, self._drawSegment)
        self.on(self.ui.trackButton, self._track)
        for box in (self.ui.sequenceBox, self.ui.targetBox):
            self.on(box, self._onChosen, "currentNodeChanged(vtkMRMLNode*)")

    def refresh(self) -> None:
        chosen = self.parameters
        self.ui.drawBoxButton.enabled = self.ui.drawSegmentButton.enabled = chosen.sequence is not None
        self.ui.trackButton.enabled = None not in (chosen.sequence, chosen.target)

    def _showFirstFrame(self) -> object:
        """Tracking only looks forward, so the outline belongs on the first frame unless the user moves on."""
        sequence = self.parameters.sequence
        if not (sequence.GetNumberOfDataNodes() and sequence.GetNthDataNode(0).IsA("vtkMRMLScalarVolumeNode")):
            raise InputError(_("{name} is not a sequence of images.").format(name=sequence.GetName()))
        ensureBrowser(self.results, sequence)
        browserOf(sequence).SetSelectedItemNumber(0)
        slicer.modules.sequences.showSequenceBrowser(browserOf(sequence))
        self.panel.player.showOtherFrame(volume := volumeOf(sequence))
        return volume

    def _onChosen(self, node: Any) -> None:
        self.panel.status.withdrawQuestion()
        if node and node.IsA("vtkMRMLDisplayableNode"):
            node.SetDisplayVisibility(True)

    def _drawBox(self) -> None:
        self._showFirstFrame()
        self.results.remove(BOX)
        self.parameters.target = box = self.results.node(BOX, "vtkMRMLMarkupsROINode", _("Target box"))
        box.GetDisplayNode().SetFillVisibility(False)
        startPlacing(box)
        self.panel.status.inform(_("Click two opposite corners of a box around the target, and then Track."))

    def _drawSegment(self) -> None:
        volume = self._showFirstFrame()
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", _("Target"))
        node.CreateDefaultDisplayNodes()
        node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
        node.GetSegmentation().AddEmptySegment("", _("Target"))
        self.parameters.target = node
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(node)
        editor.setSourceVolumeNode(volume)

    def _track(self) -> None:
        chosen = self.parameters
        self.panel.start(partial(self.logic.trackJob, chosen.sequence, chosen.target), self._showTracked)

    def _showTracked(self, trace: object) -> None:
        # It marks one frame, and the replay is about to show another.
        if (target := self.parameters.target) is not None:
            self.parameters.target = None
            target.SetDisplayVisibility(False)
        self.results.remove(BOX)
        self.panel.importing.showImported(_("Tracked in {name}").format(name=self.parameters.sequence.GetName()), trace)
