"""Work on all cores. Threads are enough, because the kernels and Arrow release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_is_confined = ContextVar("is_confined", default=False)


@contextmanager
def on_one_core() -> Iterator[None]:
    """For a task on a cluster, whose neighbours have the other cores."""
    before = _is_confined.get()
    _is_confined.set(True)
    try:
        yield
    finally:
        _is_confined.set(before)


def core_count() -> int:
    """The cores that this process may use."""
    if _is_confined.get():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """Like `map`, in order. It runs only a few items ahead of its consumer, which bounds the memory."""
    threads = core_count()
    if threads == 1:
        yield from map(work, items)
        return
    pending: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def spans(total: int, size: int) -> list[slice]:
    """`range(total)` in slices of at most `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
