"""How busy the rest of the machine is during a run, as under a multirun's parallel jobs."""

import os
from contextlib import suppress

import psutil


def cpu_seconds_of_others(session: int | None = None) -> float:
    """The CPU time so far of every process but this one, its descendants, and the orphans in a run's `session`.

    A process that has ended counts in its parent. Not so in this one's ancestors, which inherit a run's orphans.
    """
    harness, total = psutil.Process(), 0.0
    inside = {process.pid for process in (harness, *harness.children(recursive=True))}
    ancestors = {1, *(process.pid for process in harness.parents())}
    for process in psutil.process_iter(["cpu_times"]):
        with suppress(ProcessLookupError, PermissionError):
            if process.pid not in inside and os.getsid(process.pid) != session and (times := process.info["cpu_times"]):
                total += times.user + times.system
                if process.pid not in ancestors:
                    total += times.children_user + times.children_system
    return total
