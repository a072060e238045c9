"""Watches the application for a test: its event loop, its log and its dialogs."""

import sys
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import qt
import slicer

_LEVEL_COLUMN, _ORIGIN_COLUMN = 2, 3
_NOT_OURS = (
    # Some builds of VTK announce that a filter runs without acceleration.
    "Falling back to the default VTK implementation",
    # Slicer remembers a deleted markup by its address, and warns when a new one happens to be given the same.
    "and vtkSlicerMarkupsLogic with priority 0 already exists",
)


def waitUntil(condition, timeout_s=180, interval_ms=20):
    """Runs a real event loop, as an idle application would."""
    loop, timer = qt.QEventLoop(), qt.QTimer()
    timer.timeout.connect(loop.quit)
    timer.start(interval_ms)
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "the wait timed out"
        loop.exec_()
    timer.stop()


def timed(action, isDone):
    """The seconds from `action` to `isDone`, and the longest that the event loop stood still in them."""
    beats, timer = [time.perf_counter()], qt.QTimer()
    timer.timeout.connect(lambda: beats.append(time.perf_counter()))
    timer.start(1)
    action()
    waitUntil(isDone, timeout_s=900, interval_ms=2)
    timer.stop()
    beats.append(time.perf_counter())
    return beats[-1] - beats[0], max(later - earlier for earlier, later in pairwise(beats))


@contextmanager
def drawingOff():
    """Without a GPU, even a progress bar repaints the whole window through OpenGL, and charts ignore RenderBlocker."""
    layout, window = slicer.app.layoutManager(), slicer.util.mainWindow()
    charts = [layout.plotWidget(n).plotView().renderWindow().GetInteractor() for n in range(layout.plotViewCount)]
    layout.viewport().hide()
    window.updatesEnabled = False
    for chart in charts:
        chart.EnableRenderOff()
    settled = time.monotonic() + 0.3
    waitUntil(lambda: time.monotonic() > settled)
    try:
        with slicer.util.RenderBlocker():
            yield
    finally:
        for chart in charts:
            chart.EnableRenderOn()
        window.updatesEnabled = True
        layout.viewport().show()


def takeLoggedErrors():
    """Empties the log. An exception in a slot shows nowhere else, and VTK reports misuse as a warning."""
    slicer.app.processEvents()
    log = slicer.app.errorLogModel()
    entries, errors = log.sourceModel, []
    for row in range(log.logEntryCount()):
        level, origin = (entries.data(entries.index(row, column)) for column in (_LEVEL_COLUMN, _ORIGIN_COLUMN))
        if level in ("Error", "Critical", "Fatal") or (level, origin) == ("Warning", "VTK"):
            errors.append(log.logEntryDescription(row))
    log.clear()
    return [error for error in errors if not any(text in error for text in _NOT_OURS)]


class DialogAnswers:
    """Gives each message box or file dialog the next of `answers`, and dismisses any that has none."""

    def __init__(self):
        self.answers = []
        self.selected = None
        self.unexpected = []
        self._timer = qt.QTimer()
        self._timer.timeout.connect(self._look)
        self._timer.start(50)

    def stop(self):
        self._timer.stop()

    def _look(self):
        dialog = slicer.app.activeModalWidget()
        if not dialog or not (dialog.inherits("QMessageBox") or dialog.inherits("QFileDialog")):
            return
        if not self.answers:
            self.unexpected.append(dialog.text if dialog.inherits("QMessageBox") else dialog.windowTitle)
            dialog.reject()
        elif isinstance(answer := self.answers.pop(0), Path):
            dialog.setOption(qt.QFileDialog.DontConfirmOverwrite)
            dialog.findChild(qt.QLineEdit, "fileNameEdit").text = str(answer)
            self.selected = dialog.selectedFiles()[0]
            dialog.accept()
        else:
            next(button for button in dialog.buttons() if button.text.replace("&", "") == answer).click()


AT_START = SimpleNamespace(modules=set(sys.modules), errors=takeLoggedErrors())
"""This file is imported before any test."""
