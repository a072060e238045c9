"""The Replay tab: models, forecasting, running errors and export."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from CineMotionPredictLib.scene.forecasts import madeWith
from CineMotionPredictLib.scene.playback import Moment
from CineMotionPredictLib.scene.recording import TRACE
from CineMotionPredictLib.sections.lamps import GREEN, GREY, RED, showLamp, trustState
from CineMotionPredictLib.sections.section import Section
from rtforesight.common.errors import Notice
from rtforesight.motion.forecasters.protocol import MODELS
from rtforesight.slicer_support.file_dialogs import askSavePath
from rtforesight.slicer_support.tables import showRows


class ReplaySection(Section):
    def connect(self) -> None:
        ui = self.ui
        self.modelBoxes = {name: ui.replayTab.findChild(qt.QCheckBox, _boxName(name)) for name in MODELS}
        for box in self.modelBoxes.values():
            self.on(box, self._storeModels)
        self.forget()
        self.on(ui.forecastButton, self.forecast)
        self.on(ui.exportButton, self._export)
        self.on(ui.modelFileEdit, lambda path: self.refresh(), "currentPathChanged(QString)")

    def refresh(self) -> None:
        ui, chosen, playback = self.ui, self.parameters, self.panel.player.playback
        for name, box in self.modelBoxes.items():
            box.checked = name in chosen.models
        ui.forecastButton.enabled = ui.exportButton.enabled = playback is not None
        ui.forecastStaleLabel.visible = bool(playback and playback.replays and not self.panel.busy) and not (
            playback.horizon_ms == chosen.horizonMs and madeWith(self.results, chosen.models, self.modelFile)
        )

    def forget(self) -> None:
        self._trace: Any = None
        self._resample_hz: float | None = None
        self._untold: tuple[str, Sequence[Notice]] = ("", ())

    def forecast(self, opening: str = "", notices: Sequence[Notice] = ()) -> None:
        """`opening` and `notices` come from the import, and are shown with the first forecast that succeeds."""
        chosen = self.parameters
        if (trace := self.results.find(TRACE)) is not self._trace:
            self._trace, self._resample_hz, self._untold = trace, None, (opening, notices)

        def makeJob(resample_hz: float | None = None) -> Any:
            self._resample_hz = resample_hz
            rule = self.panel.gating.rule()
            return self.logic.forecastJob(list(chosen.models), chosen.horizonMs, self.modelFile, rule, resample_hz)

        self.panel.start(makeJob, self._showForecasts, resample_hz=self._resample_hz)

    def showMoment(self, moment: Moment | None, horizon_ms: int = 0) -> None:
        ui, errors = self.ui, moment.errors if moment else []
        columns = [_("Model"), _("RMSE\n(mm)"), _("No prediction\n(mm)"), _("Update\n(ms)"), _("99th pct.\n(ms)")]
        showRows(ui.errorTable, columns, errors, evenly=True)
        ui.errorLabel.text = _("Errors so far at {horizon} ms, counted from 30 s on:").format(horizon=horizon_ms)
        ui.errorLabel.visible = ui.lamps.visible = bool(errors)
        if moment and errors:
            showLamp(ui.trustLamp, *trustState(moment.irregular))
            if moment.beamOn and not moment.onTarget:
                showLamp(ui.beamLamp, _("Beam on, off target"), RED)
            elif moment.beamOn:
                showLamp(ui.beamLamp, _("Beam on"), GREEN)
            else:
                showLamp(ui.beamLamp, _("Not gated") if moment.beamOn is None else _("Beam off"), GREY)

    def _storeModels(self) -> None:
        self.parameters.models = [name for name, box in self.modelBoxes.items() if box.checked]

    def _showForecasts(self, tables: object) -> None:
        (opening, notices), self._untold = self._untold, ("", ())
        self.panel.showScene()
        message = f"{opening} {_('Press Play to replay.')}".strip()
        self.panel.status.inform(message, dict.fromkeys([*notices, *self.logic.notices]))

    def _export(self) -> None:
        if not (path := askSavePath(_("Export results"), "forecast.csv", _("Tables (*.csv)"))):
            return
        taken = "\n".join(file.name for file in self.logic.filesBeside(path) if file.exists())
        if not taken or slicer.util.confirmOkCancelDisplay(_("Replace these files too?") + f"\n\n{taken}"):
            self.panel.start(partial(self.logic.exportJob, path), self._showExported)

    def _showExported(self, paths: list[Any]) -> None:
        names = ", ".join(path.name for path in paths)
        self.panel.status.inform(_("Wrote {names} in {folder}.").format(names=names, folder=paths[0].parent))


def _boxName(model: str) -> str:
    first, *rest = model.split("-")
    return first + "".join(word.capitalize() for word in rest) + "Box"
