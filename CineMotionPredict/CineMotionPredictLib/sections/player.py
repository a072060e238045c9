"""Play, pause, step and seek."""

import time
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from CineMotionPredictLib.scene.playback import Playback
from CineMotionPredictLib.scene.recording import HIDDEN, TRACE, shownSequence
from CineMotionPredictLib.sections.section import Section
from CineMotionPredictLib.views import showInViews
from rtforesight.slicer_support.section import quiet

_TICK_MS = 15


class PlayerSection(Section):
    def connect(self) -> None:
        ui = self.ui
        self.playback: Playback | None = None
        self._shownData: object = None
        self._shownTrace = self._browserObserver = None
        self._time_s = self._ticked_s = 0.0
        self._timer = qt.QTimer()
        self._timer.interval = _TICK_MS
        self._timer.timeout.connect(self._advance)
        ui.playButton.connect("toggled(bool)", self._play)
        self.on(ui.backButton, lambda: self._step(-1))
        self.on(ui.stepButton, lambda: self._step(1))
        ui.timeSlider.connect("valueChanged(int)", self._show)
        ui.backButton.icon = _icon(qt.QStyle.SP_MediaSeekBackward)
        ui.stepButton.icon = _icon(qt.QStyle.SP_MediaSeekForward)
        self._play(False)

    def refresh(self) -> None:
        """Rebuilds the playback when its nodes were replaced, changed or deleted, by the panel or by anyone else."""
        trace, slider = self.results.find(TRACE), self.ui.timeSlider
        # A job that replaces the trace clears these itself, a node at a time.
        if trace is None and not self.panel.busy:
            self.results.remove("view.")
            self.results.remove(HIDDEN)
        if self._data() == self._shownData:
            return
        row = slider.value if trace is self._shownTrace else None
        self._release()
        if trace is not self._shownTrace:
            self.pause()
        if trace:
            with self.panel.reporting():
                self.playback = self.logic.playback(self.parameters.horizonMs)
        self._shownData, self._shownTrace = self._data(), trace
        self.ui.playerControls.enabled = self.playback is not None
        if self.playback is None:
            self.forget()
            self._shownData = self._data()
            return
        with quiet(slider):
            slider.maximum = len(self.playback.trace) - 1
            slider.value = row if row is not None else self._openingRow(self.playback)
        self._show(slider.value)
        if self.playback.browser:
            self._browserObserver = self.playback.browser.AddObserver("ModifiedEvent", self._followBrowser)

    def forget(self) -> None:
        self.pause()
        self._release()
        self._shownData = self._shownTrace = None
        self.ui.timeLabel.text = ""
        self.panel.replay.showMoment(None)

    def pause(self) -> None:
        self.ui.playButton.checked = False

    def showOtherFrame(self, volume: Any) -> None:
        """The replay's outlines do not belong on it."""
        self.pause()
        if self.playback and self.playback.overlay:
            self.playback.overlay.hide()
        showInViews(volume)

    def redraw(self) -> None:
        self._show(self.ui.timeSlider.value)

    def _openingRow(self, playback: Playback) -> int:
        """Where a reopened scene stood, or else the end, where the chart is full and the errors are final."""
        return (playback.browser and playback.browsedRow()) or len(playback.trace) - 1

    def _data(self) -> object:
        nodes = [
            self.results.find(key)
            for prefix in ("trace.", "forecast.", "gating.beam")
            for key in self.results.keys(prefix)
        ]
        tables = [node.GetTable().GetMTime() for node in nodes if node.IsA("vtkMRMLTableNode")]
        return nodes, tables, shownSequence(self.results), self.parameters.horizonMs

    def _release(self) -> None:
        if self.playback and self._browserObserver:
            self.playback.browser.RemoveObserver(self._browserObserver)
        self.playback = self._browserObserver = None

    def _play(self, playing: bool) -> None:
        button, slider = self.ui.playButton, self.ui.timeSlider
        button.text = _("Pause") if playing else _("Play")
        button.icon = _icon(qt.QStyle.SP_MediaPause if playing else qt.QStyle.SP_MediaPlay)
        if not playing:
            self._timer.stop()
            return
        if slider.value == slider.maximum:
            slider.value = 0
        self._ticked_s = time.perf_counter()
        self._timer.start()

    def _step(self, rows: int) -> None:
        self.pause()
        self.ui.timeSlider.value += rows

    def _advance(self) -> None:
        """Keeps to the clock, skipping samples that cannot be drawn in time, and jumps over pauses."""
        slider, before_s, self._ticked_s = self.ui.timeSlider, self._ticked_s, time.perf_counter()
        if self.playback is None or slider.value == slider.maximum:
            self.pause()
            return
        trace = self.playback.trace
        time_s = self._time_s + (self._ticked_s - before_s) * self.parameters.speed
        if trace.segment[slider.value + 1] != trace.segment[slider.value]:
            time_s = max(time_s, trace.time_s[slider.value + 1])
        slider.value = self.playback.rowAt(time_s)
        self._time_s = time_s

    def _show(self, row: int) -> None:
        if self.playback:
            with slicer.util.RenderBlocker():
                moment = self.playback.show(row)
            self._time_s = moment.time_s
            self.ui.timeLabel.text = f"{moment.time_s:.2f} s"
            self.panel.replay.showMoment(moment, self.playback.horizon_ms)

    def _followBrowser(self, *event: object) -> None:
        """Slicer's own sequence toolbar moves the replay too."""
        if self.playback and self.playback.browser.GetMasterSequenceNode():
            self.ui.timeSlider.value = self.playback.browsedRow()


def _icon(standard: int) -> Any:
    return slicer.app.style().standardIcon(standard)
