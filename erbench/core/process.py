"""Settings for a process that runs one command and ends, and where it keeps things for the next."""

import atexit
import gc
import os
import signal
from pathlib import Path

from erbench.core.machine import default_budget, threads_within, visible_cores

_is_own, _command = False, ""


def cache_folder() -> Path:
    """The user's folder for what erbench compiles or fetches once. It is not made here."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "erbench").absolute()  # noqa: PTH111 - it must not fail with no home


def own_the_process(command: str = "") -> None:
    """Declare that erbench is this process's program and not a library in it, and tune the process for one command.

    The garbage collector runs seldom, and skips its last pass at exit: imports make a million objects that live to the
    end, and searching them for cycles would be a third of a small run.
    """
    global _is_own, _command
    _is_own, _command = True, command
    gc.set_threshold(1_000_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # to find them, it would read every installed package
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # or NumPy's idle threads spin for a tenth of a second
    if (threads := threads_within(default_budget())) < visible_cores():
        for pool in ("OMP_NUM_THREADS", "POLARS_MAX_THREADS"):  # Arrow and BLAS both read the first
            os.environ.setdefault(pool, str(threads))
    atexit.register(gc.freeze)


def is_own_process() -> bool:
    """Whether `own_the_process` has been called."""
    return _is_own


def command_name() -> str:
    """The command that a user gave on the command line. It is empty in a worker, and in anyone else's program."""
    return _command


def unwind_on_termination() -> None:
    """Make SIGTERM act as Ctrl-C does, so that drafts are removed and remote jobs are cancelled.

    It must be a KeyboardInterrupt: after any other exception, Py4J's next call waits for the interrupted one.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
