"""The sliding set of windows that the online strategies learn from."""

import numpy as np

LENGTHS = (8, 16, 24, 32)
LONGEST_WINDOW = max(LENGTHS)
SCALE_SAMPLES = 240
"""Causal scaling uses the lowest and highest of this many samples, which is one minute."""
_ONLINE_SAMPLES = 80


class RecentWindows:
    """The inputs and outputs of the last 20 s, in mm, first in and first out. No window spans a pause."""

    def __init__(self, length: int, steps: int) -> None:
        self._width, self._count = length + steps, _ONLINE_SAMPLES - length + 1
        self._rows = np.zeros((0, self._width))

    def add(self, past_mm: np.ndarray, unbroken: dict[int, int]) -> tuple[list[int], np.ndarray]:
        """Adds the window that ends with each of some rows, given with their numbers of unbroken samples.

        Gives the rows at which the set was full, and the set as it was at each.
        """
        added = [row for row, samples in unbroken.items() if samples >= self._width]
        rows = np.concatenate([self._rows, past_mm[:, -self._width :].take(added, 0)])
        self._rows = rows[1 - self._count :]
        full = max(len(rows) - self._count + 1, 0)
        return added[len(added) - full :], rows.take(np.arange(full)[:, None] + np.arange(self._count), 0)
