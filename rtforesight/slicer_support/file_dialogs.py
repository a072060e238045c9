"""Asks for a file or a folder, starting where the last choice was made. Each gives None if the user cancels."""

from pathlib import Path

import qt
import slicer

_lastFolder = ""


def askOpenPath(title: str, nameFilter: str = "") -> Path | None:
    return _ask(_dialog(title, qt.QFileDialog.ExistingFile, nameFilter))


def askFolder(title: str) -> Path | None:
    dialog = _dialog(title, qt.QFileDialog.Directory)
    dialog.setOption(qt.QFileDialog.ShowDirsOnly)
    return _ask(dialog)


def askSavePath(title: str, defaultName: str, nameFilter: str, replaces: bool = True) -> Path | None:
    """The dialog adds the suffix itself, so that it asks about the file that will be replaced."""
    dialog = _dialog(title, qt.QFileDialog.AnyFile, nameFilter)
    dialog.acceptMode = qt.QFileDialog.AcceptSave
    dialog.defaultSuffix = Path(defaultName).suffix
    dialog.setOption(qt.QFileDialog.DontConfirmOverwrite, not replaces)
    dialog.selectFile(defaultName)
    return _ask(dialog)


def _dialog(title: str, mode: int, nameFilter: str = "") -> qt.QFileDialog:
    # Qt would start in the working folder, which for a desktop icon is Slicer's own.
    dialog = qt.QFileDialog(slicer.util.mainWindow(), title, _lastFolder or slicer.app.defaultScenePath, nameFilter)
    dialog.fileMode = mode
    return dialog


def _ask(dialog: qt.QFileDialog) -> Path | None:
    global _lastFolder
    chosen = Path(dialog.selectedFiles()[0]) if dialog.exec_() else None
    dialog.deleteLater()
    if chosen:
        _lastFolder = str(chosen.parent)
    return chosen
