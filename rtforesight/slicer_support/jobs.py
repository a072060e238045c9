"""Long work in three steps: read nodes, call the engine in another process, write nodes."""

import inspect
import os
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from rtforesight.common.errors import Cancelled
from rtforesight.common.progress import Progress, silent
from rtforesight.common.workers import Worker

_ROOT = Path(__file__).parents[2]
_idleWorkers: list[Worker] = []


def _unchanged(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Job:
    """Whoever makes a job has read the nodes into the arguments of `work`, which runs in a worker process.

    `finish` gets its value on the main thread, unless one of `inputs` has left the scene. A `finish` with much to
    build is a generator: it yields the fraction done, and may be stopped at any yield. Once it yields 1, as it must
    while it replaces earlier results, Cancel no longer stops it. `needs` names modules to install first.

    Where there is much to read, `gather` fills those arguments in steps before the work, and yields the fraction done.
    """

    title: str
    work: partial[Any]
    finish: Callable[[Any], Any] = _unchanged
    inputs: Sequence[Any] = ()
    needs: Sequence[str] = ()
    gather: Iterable[float] = ()

    def run(self, progress: Progress = silent) -> Any:
        """Does what a panel does, and waits for it."""
        self.installNeeds()
        for _ in self.gather:
            pass
        try:
            steps = self.deliver(self.compute(progress))
        except ModuleNotFoundError as error:
            installMissing(error)
            return self.run(progress)
        try:
            while True:
                next(steps)
        except StopIteration as end:
            return end.value

    def installNeeds(self) -> None:
        if self.needs:
            ensureInstalled(self.needs)

    def compute(self, progress: Progress) -> Any:
        """Touches no node, so any thread may call it."""
        worker = _warmWorker()
        try:
            return worker.call(_work, self.work, progress=progress)
        finally:
            if worker.alive:
                _idleWorkers.append(worker)

    def checkInputs(self) -> None:
        if not all(node.GetScene() and node.GetScene().IsNodePresent(node) for node in self.inputs if node is not None):
            raise Cancelled

    def deliver(self, value: Any) -> Generator[float, None, Any]:
        self.checkInputs()
        result = self.finish(value)
        return (yield from result) if inspect.isgenerator(result) else result


def installMissing(error: ModuleNotFoundError) -> None:
    """Installs the module that a worker did not find. Raises the error again if an install cannot cure it."""
    from rtforesight.slicer_support.packages import REQUIREMENTS

    module = (error.name or "").partition(".")[0]
    if module not in REQUIREMENTS or not ensureInstalled([module]):
        raise error


def importModules(modules: Sequence[str]) -> None:
    for module in modules:
        import_module(module)


def ensureInstalled(modules: Sequence[str]) -> bool:
    """Whether anything had to be installed."""
    from rtforesight.slicer_support.packages import missingModules

    if missing := missingModules(modules):
        from rtforesight.slicer_support.installs import install

        install(missing)
        # A running worker remembers which imports failed.
        while _idleWorkers:
            _idleWorkers.pop().close()
    return bool(missing)


def _work(work: Callable[..., Any], progress: Progress) -> Any:
    """A worker can only be cancelled through a progress callback, so every call is given one."""
    return work(progress=progress) if "progress" in inspect.signature(work).parameters else work()


def _warmWorker() -> Worker:
    while _idleWorkers:
        if (worker := _idleWorkers.pop()).alive:
            return worker
    # In a checkout, each module's Lib package lies one folder down.
    folders = [_ROOT, *(lib.parent for lib in _ROOT.glob("*/*Lib")), os.environ.get("PYTHONPATH")]
    searchPath = os.pathsep.join(str(folder) for folder in folders if folder)
    # The engine's matrices are small, and on a busy machine the threads that share them mostly wait for each other.
    return Worker({"PYTHONPATH": searchPath, "OPENBLAS_NUM_THREADS": "1"})
