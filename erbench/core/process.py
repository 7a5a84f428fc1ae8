"""Settings for a process that runs one command and ends."""

import atexit
import gc
import signal


def spare_the_collector() -> None:
    """Make the garbage collector run seldom, and skip its last pass at exit.

    Imports make a million objects that live to the end. Searching them for cycles was a third of a small run.
    """
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def unwind_on_termination() -> None:
    """Make SIGTERM act as Ctrl-C does, so that drafts are removed and remote jobs are cancelled.

    It must be a KeyboardInterrupt: after any other exception, Py4J's next call waits for the interrupted one.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
