"""Work on all cores. Threads are enough, because the kernels and Arrow release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from erbench.core.machine import default_budget, threads_within

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_cores: ContextVar[int | None] = ContextVar("cores", default=None)


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Make `core_count` this number inside the block, and in the threads that `on_all_cores` starts there."""
    before = _cores.get()
    _cores.set(count)
    try:
        yield
    finally:
        _cores.set(before)


def on_one_core() -> AbstractContextManager[None]:
    """Make `core_count` 1 inside the block: for a task on a cluster, whose neighbours have the other cores."""
    return on_cores(1)


def core_count() -> int:
    """How many threads should work at once: one for each usable core, as far as the memory allows."""
    return _cores.get() or threads_within(default_budget())


def on_all_cores(work: Callable[[Item], Outcome], items: Iterable[Item], spare: int = 0) -> Iterator[Outcome]:
    """Yield `work(item)` for each item, in order, computed by a thread for each core.

    Like `map`, it does nothing until it is iterated. It runs only a few items ahead of its consumer, which bounds the
    memory. `spare` threads more keep the cores busy when the items are few and long, or often wait for the GIL.
    """
    threads = core_count()
    if threads == 1 or (isinstance(items, Sized) and len(items) < 2):
        yield from map(work, items)
        return
    pending: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(threads + spare, initializer=_cores.set, initargs=(threads,))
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
    """Cut `range(total)` into consecutive slices of at most `size`.

    >>> spans(5, 3)
    [slice(0, 3, None), slice(3, 5, None)]
    """
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
