"""Runs one job at a time for a panel, and shows in its status row how that goes."""

import inspect
import logging
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from types import MappingProxyType
from typing import Any

from slicer.i18n import tr as _

from rtforesight.common.errors import Cancelled, InputError
from rtforesight.slicer_support.background import BackgroundJob
from rtforesight.slicer_support.jobs import Job, installMissing
from rtforesight.slicer_support.status import StatusRow


class RunsJobs:
    status: StatusRow
    refreshIfReady: Callable[..., None]
    settingLabels: Mapping[str, str] = MappingProxyType({})
    """How the panel names the engine's settings, where that is not just their words."""

    _running: BackgroundJob | None = None
    _warming: BackgroundJob | None = None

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
            message = _("Unexpected {kind}: {error}\nThe error log says where it arose.")
            self.status.refuse(message.format(kind=type(error).__name__, error=error))
            _logPlace(error)

    def _settingLabel(self, setting: str) -> str:
        return self.settingLabels.get(setting, setting.replace("_", " "))

    def _finish(self, onDone: Callable[[Any], None] | None, again: partial[None], outcome: Future[Any]) -> None:
        self._stop()
        with self.reporting(again):
            if isinstance(error := outcome.exception(), ModuleNotFoundError):
                installMissing(error)
                again()
                return
            result = outcome.result()
            if onDone:
                onDone(result)
        self.refreshIfReady()

    def _stop(self) -> None:
        if self._running:
            self._running.cancel()
        self._running = None
        self.status.clear()


def _accepts(function: Callable[..., Any], keyword: str) -> bool:
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(one.kind is one.VAR_KEYWORD for one in parameters.values())


def _logPlace(error: Exception) -> None:
    """Slicer keeps its log on disk, and an error's message can hold a path, and so a patient's name."""
    lines = "".join(traceback.format_exception(error)).splitlines()
    logging.error("\n".join([type(error).__name__, *(line for line in lines if line.startswith('  File "'))]))
