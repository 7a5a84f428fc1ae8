"""Progress of long loops. Nothing is drawn unless the caller asks, and standard error is a terminal."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")

_display: "ContextVar[Progress | None]" = ContextVar("display", default=None)


def track(items: Iterable[Item], doing: str, total: int) -> Iterator[Item]:
    """Yield the items. Inside `showing_progress`, a bar with the label `doing` follows them up to `total`."""
    display = _display.get()
    if display is None:
        yield from items
        return
    task = display.add_task(doing, total=total)
    try:
        for item in items:
            yield item
            display.advance(task)
    finally:
        display.remove_task(task)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Draw the bars of `track` on standard error during the block, if that is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bars:
        token = _display.set(bars)
        try:
            yield
        finally:
            _display.reset(token)


@contextmanager
def timed(stages: dict[str, float], name: str) -> Iterator[None]:
    """Set `stages[name]` to the wall seconds that the block took, unless it raises."""
    start = time.perf_counter()
    yield
    stages[name] = time.perf_counter() - start
