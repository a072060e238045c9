"""Keeps small matrix products on one thread. On a busy machine, threads that wait for each other cost twentyfold."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any


def one_blas_thread() -> AbstractContextManager[object]:
    return pools.limit(limits=1, user_api="blas") if (pools := _thread_pools()) else nullcontext()


@cache
def _thread_pools() -> Any:
    try:
        from threadpoolctl import ThreadpoolController
    except ModuleNotFoundError:
        return None  # Slicer does not bundle it.
    return ThreadpoolController()
