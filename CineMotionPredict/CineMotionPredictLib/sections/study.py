"""The Study tab: train and evaluate on a cohort."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from CineMotionPredictLib.logic import STUDY
from CineMotionPredictLib.sections.section import Section, typedPath
from rtforesight.motion.forecasters.protocol import MODELS, TORCH_MODELS
from rtforesight.slicer_support.file_dialogs import askFolder, askOpenPath, askSavePath
from rtforesight.slicer_support.table_nodes import readRows
from rtforesight.slicer_support.tables import showRows

_PROTOCOLS = ("causal", "paper")


class StudySection(Section):
    def connect(self) -> None:
        ui = self.ui
        self._shown: tuple[int, str, Path | None] = (0, "", None)
        self.on(ui.cohortFolderButton, lambda: self._choose(askFolder(_("Choose a cohort"))))
        self.on(ui.cohortTableButton, lambda: self._choose(askOpenPath(_("Choose a table"))))
        self.on(ui.cohortEdit, self._onCohortChanged, "textChanged(QString)")
        self.on(ui.trainButton, self._train)
        self.on(ui.evaluateButton, self._evaluate)
        self.on(ui.openReportButton, self._openReport)

    def refresh(self) -> None:
        ui, table = self.ui, self.results.find(STUDY)
        ui.trainButton.enabled = ui.evaluateButton.enabled = self._cohort is not None
        studied, cohort, report = self._shown
        known = table is not None and studied == table.GetTable().GetMTime()
        ui.openReportButton.visible = known and report is not None
        ui.studyLabel.visible = table is not None
        ui.studyLabel.text = (f"{cohort}: " if known else "") + (table.GetName() if table else "")
        showRows(ui.studyTable, *readRows(table), fitRows=13)

    @property
    def _cohort(self) -> Path | None:
        return typedPath(self.ui.cohortEdit.text)

    def _choose(self, path: Path | None) -> None:
        if path:
            self.ui.cohortEdit.text = str(path)

    def _onCohortChanged(self, text: str) -> None:
        self.ui.cohortScaleBox.value = 0
        self.panel.status.withdrawQuestion()
        self.refresh()

    def _settings(self) -> dict[str, Any]:
        ui = self.ui
        return {
            "models": [name for name in MODELS if ui.lstmBox.checked or name not in TORCH_MODELS],
            "protocol": _PROTOCOLS[ui.protocolBox.currentIndex],
            "mm_per_pixel": ui.cohortScaleBox.value or None,
        }

    def _train(self) -> None:
        if self._cohort and (out := askSavePath(_("Save the trained models"), "models.npz", _("Model files (*.npz)"))):
            makeJob = partial(self.logic.trainJob, self._cohort, out, budget_s=60 * self.ui.budgetBox.value)
            self.panel.start(makeJob, self._showTrained, **self._settings())

    def _showTrained(self, path: Path) -> None:
        self._remember(None)
        self.ui.studyModelEdit.currentPath = str(path)
        message = _("Wrote {path}. Evaluate scores it on the patients that training left out.").format(path=path)
        self.panel.status.inform(message, self.logic.notices)

    def _evaluate(self) -> None:
        if self._cohort and (out := askFolder(_("Choose a folder for the results and the report"))):
            settings = self._settings() | {"model_file": typedPath(self.ui.studyModelEdit.currentPath)}
            # A window's centre is a position in one recording, and means nothing in another.
            rule = replace(self.panel.gating.rule(), centre_mm=None)
            makeJob = partial(self.logic.evaluateJob, self._cohort, out, rule=rule)
            self.panel.start(makeJob, self._showEvaluated, **settings)

    def _showEvaluated(self, report: Path) -> None:
        self._remember(report)
        message = _("Wrote the results and the report in {folder}.").format(folder=report.parent)
        self.panel.status.inform(message, self.logic.notices)

    def _remember(self, report: Path | None) -> None:
        """Which cohort and report the table belongs to. Their paths must not be saved with the scene."""
        assert self._cohort
        self._shown = self.results.find(STUDY).GetTable().GetMTime(), self._cohort.name, report

    def _openReport(self) -> None:
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(self._shown[2])))
