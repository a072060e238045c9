"""The patient, the library, and the button that suggests."""

from functools import partial
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from GAMBASPlanningLib import views
from GAMBASPlanningLib.paths import SYNTHETIC
from GAMBASPlanningLib.sections.section import PlanningSection
from rtforesight.slicer_support.file_dialogs import askFolder, askOpenPath
from rtforesight.slicer_support.jobs import Job
from rtforesight.slicer_support.section import quiet

_SAMPLE_GY = 54.0


class PatientSection(PlanningSection):
    def connect(self) -> None:
        ui = self.ui
        self.on(ui.sampleButton, self.onSample)
        self.on(ui.importButton, self.onImport)
        # Not currentNodeChanged: the selector moves on when its volume is deleted, and the next may be anyone's.
        self.on(ui.ctSelector, self.onCt, "nodeActivated(vtkMRMLNode*)")
        self.on(ui.libraryBox, self.onLibrary, "activated(int)")
        self.on(ui.openLibraryButton, self.onOpenLibrary)
        self.onBrowse("machine", partial(askOpenPath, _("Machine description"), "TOML (*.toml)"))
        self.on(ui.suggestButton, self.onSuggest)

    def refresh(self) -> None:
        ui, segmentation = self.ui, self.parameters.segmentation
        with quiet(ui.segmentationSelector, ui.ctSelector):
            for selector in (ui.segmentationSelector, ui.ctSelector):
                if list(selector.sortFilterProxyModel().hiddenNodeIDs) != self.logic.drawnNodeIds():
                    selector.sortFilterProxyModel().hiddenNodeIDs = self.logic.drawnNodeIds()
            ui.segmentationSelector.setCurrentNode(segmentation)
            ui.ctSelector.setCurrentNode(segmentation and self.patient.ct)
        ui.ctSelector.enabled = ui.suggestButton.enabled = segmentation is not None
        self._showLibraries()

    def onSample(self) -> None:
        def show(segmentation: Any) -> None:
            self._showPatient(segmentation)
            self.parameters.prescription = _SAMPLE_GY
            self.panel.status.inform(_("This patient is synthetic. Press Suggest beams."))

        self.panel.start(self.logic.sampleJob, show)

    def onImport(self) -> None:
        def show(segmentation: Any) -> None:
            self._showPatient(segmentation)
            origin = self.patient.origin
            if origin.plan and origin.plan.prescription_gy and not origin.plan.is_verification:
                self.ui.prescriptionSpin.value = origin.plan.prescription_gy
                self.ui.fractionsSpin.value = origin.plan.fractions or 0
            found = [
                _("{count} structures").format(count=len(self.patient.names)),
                _("a CT") if self.patient.ct else _("no CT"),
                _("a plan of {count} beams").format(count=len(origin.plan.beams)) if origin.plan else _("no plan"),
            ]
            text = _("Imported from {folder}: {found}.").format(folder=Path(str(folder)).name, found=", ".join(found))
            self.panel.status.inform(text, origin.warnings)

        if folder := askFolder(_("One patient's DICOM-RT folder")):
            self.panel.start(partial(self.logic.importJob, folder), show)

    def onCt(self, node: Any) -> None:
        self.patient.ct = node

    def onLibrary(self, index: int) -> None:
        self.parameters.library = self.ui.libraryBox.itemData(index)

    def onOpenLibrary(self) -> None:
        if path := askOpenPath(_("Open a library"), _("Libraries (*.sqlite);;All files (*)")):
            self.parameters.library = str(path)

    def onSuggest(self) -> None:
        def job() -> Job:
            chosen = self.parameters
            return self.logic.suggestionJob(
                chosen.segmentation, self.library, machine=chosen.machine, **self.matchingOptions
            )

        self.startOnPatient(job, views.showBeams)

    def _showPatient(self, segmentation: Any) -> None:
        # The selector takes the first patient of a scene by itself, before the job has ended.
        if self.parameters.segmentation in (None, segmentation):
            views.showPatient(self.logic.patient(segmentation))
        self.parameters.segmentation = segmentation

    def _showLibraries(self) -> None:
        box, chosen = self.ui.libraryBox, self.library
        if not box.count:
            box.addItem(_("None"), "")
            box.addItem(_("Built-in (synthetic patients)"), SYNTHETIC)
        if box.findData(chosen) < 0:
            box.addItem(Path(chosen).name, chosen)
            box.setItemData(box.count - 1, chosen, qt.Qt.ToolTipRole)
        box.currentIndex = box.findData(chosen)
