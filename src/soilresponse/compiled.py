"""Compiling day-by-day loops, and running them for many sites side by side."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import cast

import numba
from threadpoolctl import threadpool_limits


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile with Numba, cached on disk where a folder is writable.

    The cache misses edits to a kernel in another file, so kernels that call each other share a file.
    Without `fastmath`, a run that compiles and one that loads the cache agree to the last digit.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # a read-only install and home: compile in every run instead
        compiled.enable_caching()
    return cast(Function, compiled)


def side_by_side[Item, Outcome](work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`work` for each item on all cores, in order. The matrices are too small to gain from BLAS threads."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        with threadpool_limits(1, "blas"):
            return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
