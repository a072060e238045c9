"""What the network sees of the last 48 s: the same numbers whatever the offset, scale and rate."""

import math

import numpy as np

KNOTS_S = np.array([0.04, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 1.0, 1.25, 1.5])
"""The horizons that the network forecasts. Those past 1 s serve while samples are being dropped."""

_GRID_S = np.concatenate([np.arange(0, 12, 0.25), np.arange(12, 20, 0.5), np.arange(20, 48, 1.0)])
_FINE_S = np.array([0.04, 0.08, 0.125, 0.1875, 0.3125, 0.375, 0.625])
LAGS_S = np.concatenate([_GRID_S, _FINE_S])
_AGES_S = np.array([0.5, 1.5, 4, 12, 40])
STILL_MM = 1e-30
"""The unit while nothing has moved."""
_CLIP = 6.0
_FEW = 3


def _filters() -> tuple[np.ndarray, np.ndarray]:
    """Linear filters that bring out speed and curvature, and pools of their sizes that tell of noise and stillness."""
    identity = np.eye(len(LAGS_S))
    grid = identity[:, :48]
    on_grid = np.array([np.interp(_FINE_S, _GRID_S, row[: len(_GRID_S)]) for row in identity])
    fine = identity[:, len(_GRID_S) :] - on_grid
    groups = [-3 * np.diff(grid)[:, :24], 4 * np.diff(grid, 2)[:, :8], 10 * fine, grid, identity[:, 48 : len(_GRID_S)]]
    pooled = [np.diff(grid)[:, :6], np.diff(grid), np.diff(grid, 2), np.diff(grid, 4)[:, :10], np.diff(grid, 4), fine]
    pools = np.repeat(np.eye(len(pooled)), [group.shape[1] for group in pooled], axis=0)
    return np.hstack(groups + pooled).astype(np.float32), (pools / pools.sum(0)).astype(np.float32)


_FILTERS, _POOLS = _filters()
SIGNED = _FILTERS.shape[1] - len(_POOLS)
"""How many of the inputs, from the first, change sign with the trace."""
INPUTS = SIGNED + _POOLS.shape[1] + len(_AGES_S) + 2


def describe(
    past_mm: np.ndarray, unbroken_s: np.ndarray, step_s: np.ndarray, rate_hz: float
) -> tuple[np.ndarray, np.ndarray]:
    """The inputs, and the unit in mm that they and the outputs are in, for rows of positions at `LAGS_S`."""
    ordered = np.sort(past_mm[:, : len(_GRID_S)])
    low, high = ordered[:, _FEW, None], ordered[:, -1 - _FEW, None]
    # The few most extreme samples hardly count, since they may be a tracking glitch.
    unit_mm = 0.33 * (high - low) + 0.01 * (ordered[:, -1:] - ordered[:, :1]) + STILL_MM
    levels = ((past_mm - (low + high) / 2) / unit_mm).clip(-_CLIP, _CLIP).astype(np.float32)
    filtered = levels @ _FILTERS
    inputs = np.empty((len(past_mm), INPUTS), np.float32)
    inputs[:, :SIGNED] = filtered[:, :SIGNED].clip(-_CLIP, _CLIP)
    inputs[:, SIGNED : -2 - len(_AGES_S)] = np.log(np.abs(filtered[:, SIGNED:]) @ _POOLS + 0.003) + 2
    inputs[:, -2 - len(_AGES_S) : -2] = 2 * np.maximum(1 - unbroken_s[:, None] / _AGES_S, 0)
    inputs[:, -2] = np.log((step_s * rate_hz).clip(0.5, 8))
    inputs[:, -1] = math.log(rate_hz / 4)
    return inputs, unit_mm
