"""The far side of `provisional`: waits for its parent to end, however it ends, and removes what was left unfinished."""

import os
import sys

BEGUN, ENDED = b"+", b"-"


def remove(path: str) -> None:
    # Imported late, because a shell's pipeline waits for this process, which seldom has anything to do.
    import shutil
    from contextlib import suppress
    from pathlib import Path

    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        Path(path).unlink()


if __name__ == "__main__":
    latest = {line[1:]: line[:1] for line in sys.stdin.buffer.read().split(b"\0")[:-1]}
    for path, news in latest.items():
        if news == BEGUN:
            remove(os.fsdecode(path))
