"""What a module's panel does whatever its subject: follow the scene, run jobs, and show what went wrong."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from rtforesight import DISCLAIMER
from rtforesight.common.errors import Cancelled, InputError
from rtforesight.slicer_support.background import BackgroundJob, warmUp
from rtforesight.slicer_support.jobs import Job, installMissing
from rtforesight.slicer_support.status import StatusRow


class Panel(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """A module overrides the first four methods. `parameters` is None while the scene closes or loads."""

    warmImports: Sequence[str] = ()
    """Engine modules that the first job will want."""
    settingLabels: Mapping[str, str] = MappingProxyType({})
    """How the panel names the engine's settings, where that is not just their words."""

    def createLogic(self) -> Any:
        raise NotImplementedError

    def setupPanel(self) -> None:
        """Connects the widgets in `self.ui`."""

    def refresh(self) -> None:
        """Shows the parameters and the scene as they are now."""

    def forgetScene(self) -> None:
        """Stops timers and drops whatever was kept about the scene."""

    def __init__(self, parent: Any = None) -> None:
        self.parameters: Any = None
        self._guiTag = None
        self._running: BackgroundJob | None = None
        self._warming: BackgroundJob | None = None
        VTKObservationMixin.__init__(self)
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def setup(self) -> None:
        super().setup()
        self.status = StatusRow(self.cancel, self._settingLabel)
        form = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        disclaimer = qt.QLabel(_(DISCLAIMER))
        disclaimer.styleSheet = "font-style: italic"
        for widget in (self.status.widget, form, disclaimer):
            self.layout.addWidget(widget)
        self.ui = slicer.util.childWidgetVariables(form)
        for widget in (form, *vars(self.ui).values()):
            if hasattr(widget, "setMRMLScene"):
                widget.setMRMLScene(slicer.mrmlScene)
        self._soon = qt.QTimer()
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self.refreshIfReady)
        self.logic = self.createLogic()
        self.setupPanel()
        scene = slicer.mrmlScene
        for event in (scene.StartCloseEvent, scene.StartImportEvent):
            self.addObserver(scene, event, self._releaseScene)
        for event in (scene.EndCloseEvent, scene.EndImportEvent):
            self.addObserver(scene, event, self._takeScene)
        self._takeScene()

    def enter(self) -> None:
        self._warming = self._warming or warmUp(self.warmImports)
        self.refreshIfReady()

    def cleanup(self) -> None:
        self._releaseScene()
        self.removeObservers()

    @property
    def busy(self) -> bool:
        return self._running is not None

    def start(self, makeJob: Callable[..., Job], onDone: Callable[[Any], None] | None = None, **settings: Any) -> None:
        """Runs `makeJob(**settings)` in place of any running job, and again with each answer that it asks for."""
        self._stop()
        again = partial(self.start, makeJob, onDone, **settings)
        with self.reporting(again):
            job = makeJob(**settings)
            job.installNeeds()
            self.status.showProgress(0, job.title)
            self._running = BackgroundJob(
                job,
                lambda fraction, message: self.status.showProgress(fraction, message or job.title),
                partial(self._finish, onDone, again),
                after=self._warming,
            )
        self.refreshIfReady()

    def cancel(self) -> None:
        if self._running and self._running.finishing:
            return
        self._stop()
        self.status.inform(_("Cancelled."))
        self.refreshIfReady()

    @contextmanager
    def reporting(self, again: partial[None] | None = None) -> Iterator[None]:
        """Shows an error from the block in the status row. With `again`, a setting that it lacks is asked for."""
        try:
            yield
        except InputError as error:
            setting = error.setting or ""
            if setting and again and _accepts(again.args[0], setting):
                self.status.ask(error, lambda answer: again(**{setting: answer}))
            else:
                self.status.refuse(error.worded(self._settingLabel(setting)))
        except Cancelled:
            self.status.inform(_("Stopped, because an input was removed from the scene."))
        except Exception as error:
            message = _("Unexpected error: {error}. The error log has the details.").format(error=repr(error))
            self.status.refuse(message)
            raise

    def askOpenPath(self, title: str, nameFilter: str) -> Path | None:
        return _path(qt.QFileDialog.getOpenFileName(self.parent, title, "", nameFilter))

    def askSavePath(self, title: str, defaultName: str, nameFilter: str) -> Path | None:
        path = _path(qt.QFileDialog.getSaveFileName(self.parent, title, defaultName, nameFilter))
        return path if path is None or path.suffix else path.with_suffix(Path(defaultName).suffix)

    def askFolder(self, title: str) -> Path | None:
        return _path(qt.QFileDialog.getExistingDirectory(self.parent, title))

    def _settingLabel(self, setting: str) -> str:
        return self.settingLabels.get(setting, setting.replace("_", " "))

    def _finish(self, onDone: Callable[[Any], None] | None, again: partial[None], outcome: Future[Any]) -> None:
        self._stop()
        try:
            with self.reporting(again):
                if isinstance(error := outcome.exception(), ModuleNotFoundError):
                    installMissing(error)
                    again()
                    return
                result = outcome.result()
                if onDone:
                    onDone(result)
        finally:
            self.refreshIfReady()

    def _stop(self) -> None:
        if self._running:
            self._running.cancel()
        self._running = None
        self.status.clear()

    def _releaseScene(self, *event: object) -> None:
        self._stop()
        if self.parameters is not None:
            self.parameters.disconnectGui(self._guiTag)
            self.removeObservers(self.refreshIfReady)
            self.parameters = None
        self.forgetScene()

    def _takeScene(self, *event: object) -> None:
        if self.parameters is None:
            self.parameters = self.logic.getParameterNode()
            self._guiTag = self.parameters.connectGui(self.ui)
            self.addObserver(self.parameters.parameterNode, "ModifiedEvent", self.refreshIfReady)
        self.refreshIfReady()

    def refreshIfReady(self, *event: object) -> None:
        self._soon.stop()
        if self.parameters is not None:
            self.refresh()

    def refreshSoon(self, *event: object) -> None:
        """For events that come by the hundred, and need one refresh."""
        self._soon.start(0)


def _accepts(function: Callable[..., Any], keyword: str) -> bool:
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(one.kind is one.VAR_KEYWORD for one in parameters.values())


def _path(chosen: str) -> Path | None:
    return Path(chosen) if chosen else None
