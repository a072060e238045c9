"""Removes what unfinished work leaves on disk. A killed process cannot, so the first draft starts one that can."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from rtforesight.common import sweeper_process


@contextmanager
def provisional(path: Path) -> Iterator[None]:
    """The file or folder at `path` is removed if the block fails, or if this process is killed in it."""
    name = str(path.absolute())
    _tell(sweeper_process.BEGUN, name)
    try:
        yield
    except BaseException:
        sweeper_process.remove(name)
        raise
    finally:
        _tell(sweeper_process.ENDED, name)


def _tell(news: bytes, name: str) -> None:
    pipe = _pipe_to_sweeper(os.getpid())
    with suppress(OSError):  # Work goes on if the sweeper has died.
        os.write(pipe, news + os.fsencode(name) + b"\0")


@cache
def _pipe_to_sweeper(process: int) -> int:
    """One for each process, so that a forked child has its own."""
    reading, writing = os.pipe()
    sweeper = subprocess.Popen(
        [sys.executable, "-S", "-P", sweeper_process.__file__],
        stdin=reading,
        stdout=subprocess.DEVNULL,
        cwd=os.sep,  # Windows will not delete a folder in which a process stands.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    sweeper.returncode = 0  # Nobody waits for it.
    os.close(reading)
    return writing
