"""The Summary tab."""

from functools import partial
from pathlib import Path

from slicer.i18n import tr as _

from CineMotionPredictLib.scene.recording import BREATH_HOLDS, SUMMARY
from CineMotionPredictLib.sections.section import Section
from rtforesight.slicer_support.file_dialogs import askSavePath
from rtforesight.slicer_support.table_nodes import readRows
from rtforesight.slicer_support.tables import showRows


class SummarySection(Section):
    def connect(self) -> None:
        self.on(self.ui.reportButton, self._saveReport)
        self.on(self.ui.breathHoldTable, self._seekToHold, "cellClicked(int,int)")

    def refresh(self) -> None:
        ui, playback = self.ui, self.panel.player.playback
        summary, holds = (playback and self.results.find(key) for key in (SUMMARY, BREATH_HOLDS))
        showRows(ui.summaryTable, *readRows(summary), fitRows=15)
        showRows(ui.breathHoldTable, *readRows(holds), fitRows=6, evenly=True)
        ui.breathHoldLabel.visible = holds is not None
        warnings = playback.trace.warnings if playback else ()
        ui.warningsLabel.text = "\n".join(f"⚠ {notice.message}" for notice in warnings)
        ui.warningsLabel.visible = bool(warnings)
        ui.reportButton.enabled = not self.panel.busy and playback is not None

    def _seekToHold(self, row: int, column: int) -> None:
        if playback := self.panel.player.playback:
            start_s, length_s = readRows(self.results.find(BREATH_HOLDS))[1][row][:2]
            self.ui.timeSlider.value = playback.rowAt(start_s + length_s)

    def _saveReport(self) -> None:
        if path := askSavePath(_("Save the summary"), "motion_summary.html", _("Web pages (*.html)")):
            self.panel.start(partial(self.logic.summaryReportJob, path), self._showSaved)

    def _showSaved(self, path: Path) -> None:
        self.panel.status.inform(_("Wrote {path}.").format(path=path))
