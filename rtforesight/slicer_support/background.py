"""Runs a job while the application stays alive."""

import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

import qt
from slicer.i18n import tr as _

from rtforesight.common.errors import Cancelled
from rtforesight.common.progress import Progress
from rtforesight.slicer_support.jobs import Job, importModules

_TURN_S = 0.008


class BackgroundJob:
    """Calls `onEnd` on the main thread with a future that holds the job's result or its error.

    Slicer's idle main thread holds the GIL, which would starve the threads that talk to the worker. So between events
    the main thread waits for them, a few milliseconds at a time.
    """

    def __init__(
        self, job: Job, onProgress: Progress, onEnd: Callable[[Future[Any]], None], after: "BackgroundJob | None" = None
    ) -> None:
        self._job = job
        self._onProgress = onProgress
        self._onEnd = onEnd
        self._latest = (0.0, "")
        self._cancelled = False
        self.finishing = False
        self._value: Future[Any] = Future()
        self._thread = threading.Thread(target=self._compute, args=(after,), daemon=True)
        if not job.gather:
            self._thread.start()
        self._steps = self._allSteps()
        qt.QTimer.singleShot(0, self._takeTurn)

    def cancel(self) -> None:
        """Stops the worker. Neither callback is called again."""
        self._cancelled = True

    def _compute(self, after: "BackgroundJob | None") -> None:
        try:
            if after:
                after._thread.join()
            self._report(0.0, "")
            self._value.set_result(self._job.compute(self._report))
        except Exception as error:
            self._value.set_exception(error)

    def _report(self, fraction: float, message: str) -> None:
        if self._cancelled:
            raise Cancelled
        self._latest = (fraction, message)

    def _allSteps(self) -> Generator[bool, None, Any]:
        """Yields whether to end this turn early."""
        reading, adding = _("Reading the scene"), _("Adding to the scene")  # Translating is too slow for every step.
        if self._job.gather:
            for fraction in self._job.gather:
                self._latest = (fraction, reading)
                yield False
                self._job.checkInputs()
            self._thread.start()
        while self._thread.is_alive():
            self._thread.join(_TURN_S)
            yield False
            self._job.checkInputs()
        delivery = self._job.deliver(self._value.result())
        try:
            while True:
                self._latest = (next(delivery), adding)
                self.finishing = self._latest[0] == 1
                yield False
                self._job.checkInputs()
        except StopIteration as end:
            # What the new nodes set off takes one turn of the event loop, and showing the result takes another.
            yield from (True, True)
            return end.value

    def _takeTurn(self) -> None:
        if self._cancelled:
            if self._thread.is_alive():
                self._thread.join(_TURN_S)
                qt.QTimer.singleShot(0, self._takeTurn)
            return
        outcome: Future[Any] = Future()
        try:
            deadline = time.perf_counter() + _TURN_S
            while time.perf_counter() < deadline and not next(self._steps):
                pass
        except StopIteration as end:
            outcome.set_result(end.value)
        except Exception as error:
            outcome.set_exception(error)
        qt.QTimer.singleShot(0, self._takeTurn)
        if outcome.done():
            self.cancel()
            self._onEnd(outcome)
        else:
            self._onProgress(*self._latest)


def warmUp(modules: Sequence[str]) -> BackgroundJob:
    """Starts a worker and imports the engine there, while the user is still reading the panel."""
    return BackgroundJob(Job("", partial(importModules, modules)), lambda *progress: None, lambda outcome: None)
