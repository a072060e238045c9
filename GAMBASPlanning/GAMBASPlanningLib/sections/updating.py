"""Results that no longer fit: their patient was edited, deleted or left, or the scene was reopened."""

from slicer.i18n import tr as _

from GAMBASPlanningLib import views
from GAMBASPlanningLib.logic.record import recorded
from GAMBASPlanningLib.logic.workup import Workup
from GAMBASPlanningLib.paths import libraryPath
from GAMBASPlanningLib.scene.anatomy_drawing import OVERLAY, PATIENT
from GAMBASPlanningLib.scene.beam_drawing import ARROWS, FIELD, LABELS
from GAMBASPlanningLib.scene.patient_nodes import importedSegmentations
from GAMBASPlanningLib.sections.section import PlanningSection
from GAMBASPlanningLib.work.dosing import CLINICAL


class UpdatingSection(PlanningSection):
    def connect(self) -> None:
        self.on(self.ui.updateButton, self.onUpdate)

    def forget(self) -> None:
        self._takenUp = ""
        self._latest: Workup | None = None
        self._visible: object = None
        self._left = False
        # Slicer logs errors when it closes a scene that has several segmentations, so ours leave first.
        if self.logic.scene.IsClosing():
            self.logic.clear()
            for node in importedSegmentations(self.logic.scene):
                self.logic.scene.RemoveNode(node)

    def refresh(self) -> None:
        ui, logic = self.ui, self.logic
        ui.outdatedRow.hide()
        if self.panel.busy:
            return
        record, shown = recorded(logic.results)
        if logic.workup not in (None, self._latest):
            # The console can place beams on another patient than the one chosen here.
            self._latest, self.parameters.segmentation = logic.workup, shown
        if record and shown is None:
            logic.clear()
        elif shown and shown is not self.parameters.segmentation:
            self._say(_("The last beams are for “{name}”. Choose it to see them.").format(name=shown.GetName()))
        elif logic.workup:
            self._judge(logic.workup)
        elif record:
            self._say(_("The saved beams have not been checked again."), canUpdate=True)
            if record != self._takenUp and self.panel.parent.isEntered:
                self._takenUp = record
                self.onUpdate()
        self._showOrHide(chosen := shown is self.parameters.segmentation)
        if self._left and self.workup:
            views.showBeams(self.workup)
        self._left = bool(shown) and not self.workup and (self._left or not chosen)

    def onUpdate(self) -> None:
        self.startOnPatient(lambda: self.logic.updateJob(self.parameters.machine))

    def _judge(self, workup: Workup) -> None:
        query, options = workup.query, self.matchingOptions
        if workup.outdated:
            self._say(_("The patient has changed since these beams were placed."), canUpdate=True)
            if self.logic.dose.shown.volumeNode:
                self.logic.dose.shown.clear()
                views.showThreeD()
        elif not self.beamsUsable:
            self._say(_("The machine has changed since these beams were checked."), canUpdate=True)
        elif query.library and self.library and query.library != libraryPath(self.library):
            self._say(_("These patients are from another library. Press Suggest beams to use the one chosen."))
        elif options != options | dict(query.options):
            self._say(_("The matching options have changed. Press Suggest beams to use them."))

    def _say(self, text: str, canUpdate: bool = False) -> None:
        self.ui.outdatedLabel.text, self.ui.updateButton.visible = text, canUpdate
        self.ui.outdatedRow.show()

    def _showOrHide(self, chosen: bool) -> None:
        """Nothing is drawn on another patient, and no beam of ours on the clinical dose."""
        results, dose, workup = self.logic.results, self.logic.dose.shown, self.logic.workup
        if workup and (not chosen or self._visible == (False, False)):
            dose.follow(workup.beams if chosen else ())
        washed = bool(dose.volumeNode and dose.washOn)
        if overlay := results.find(OVERLAY):
            # Another patient's target would be taken for an isodose line.
            overlay.SetDisplayVisibility(chosen and self.parameters.overlay and not washed)
        self.ui.overlayCheck.enabled = not washed
        beams = chosen and not (washed and dose.label == CLINICAL)
        if (chosen, beams) != self._visible:
            self._visible = chosen, beams
            for key in (PATIENT, FIELD, LABELS, *results.keys(ARROWS)):
                if node := results.find(key):
                    node.SetDisplayVisibility(chosen if key == PATIENT else beams)
