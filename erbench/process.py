"""Settings for a process that runs one command and ends."""

import atexit
import gc


def spare_the_collector() -> None:
    """Imports make a million objects that live to the end. Searching them for cycles was a third of a small run."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
