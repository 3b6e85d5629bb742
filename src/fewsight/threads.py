"""Sharing the cores: working ahead of a consumer, and keeping NumPy out of a runtime's way."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import TypeVar

from threadpoolctl import ThreadpoolController

In = TypeVar("In")
Out = TypeVar("Out")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_pools, _limiting = cache(ThreadpoolController), threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """After a product, BLAS's threads spin on the cores that the encoder needs next."""
    with _limiting, _pools().limit(limits=1, user_api="blas"):
        yield


def map_ahead(
    function: Callable[[In], Out], values: Iterable[In], ahead: int, workers: int = CORES
) -> Iterator[Out]:
    """Like `map`, in order, with at most `ahead` results computed before they are asked for."""
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Out]] = deque()
    try:
        for value in values:
            pending.append(pool.submit(function, value))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def batched(values: Iterable[In], size: int) -> Iterator[list[In]]:
    iterator = iter(values)
    while batch := list(islice(iterator, size)):
        yield batch
