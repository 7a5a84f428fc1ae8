"""Settings for a process that runs one command and ends."""

import atexit
import gc
import signal
import sys


def spare_the_collector() -> None:
    """Imports make a million objects that live to the end. Searching them for cycles was a third of a small run."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def unwind_on_termination() -> None:
    """End by an exception, as after Ctrl-C, so that drafts are removed and remote jobs are cancelled."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
