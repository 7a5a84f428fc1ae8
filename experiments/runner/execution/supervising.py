"""Running a command as its own process group, under limits on time and memory."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from typing import Literal, NamedTuple

import psutil

from erbench.experiments.runner.execution.other_load import cpu_seconds_of_others

_LOOK_EVERY = 0.1


class ProcessEnding(NamedTuple):
    """How a supervised process ended: the limit that it met, if any, and what it had used."""

    limit: Literal["timeout", "out_of_memory"] | None
    exit_code: int
    seconds: float
    user_seconds: float
    """Of CPU time. Descendants that the process did not wait for count as far as they were sampled."""
    peak_mb: float
    """Of the process and its descendants together, as often as it was sampled."""
    other_load: float
    """The mean number of cores that other work kept busy meanwhile."""


def supervise(
    command: Sequence[str],
    environment: Mapping[str, str],
    folder: Path,
    log: Path,
    timeout: float,
    memory_mb: float,
    daemons: Sequence[int] = (),
    grace: float = 0,
) -> ProcessEnding:
    """Run a command in a folder until it ends or meets a limit, with its output in `log`.

    Nothing in its process group outlives this call, and its standard input closes if this process dies. The memory of
    `daemons` counts as the command's. Before it is killed, it has `grace` seconds to cancel its jobs.
    """
    limit: Literal["timeout", "out_of_memory"] | None = None
    peak_mb, user_seconds, user_before, ended = 0.0, 0.0, getrusage(RUSAGE_CHILDREN).ru_utime, []
    with log.open("wb") as output:
        others_before, start = cpu_seconds_of_others(), time.perf_counter()
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd=folder,
            env=environment,
            start_new_session=True,
        )

    def wait() -> None:  # on a thread, so that the end is timed exactly while memory is only sampled
        process.wait()
        ended.append(time.perf_counter())

    waiter = threading.Thread(target=wait, daemon=True)
    try:
        waiter.start()
        while waiter.is_alive() and limit is None:
            resident_mb, user_so_far = _usage_of_tree(process.pid)
            peak_mb = max(peak_mb, resident_mb + sum(_usage_of_tree(daemon)[0] for daemon in daemons))
            user_seconds = max(user_seconds, user_so_far)
            if peak_mb > memory_mb:
                limit = "out_of_memory"
            elif time.perf_counter() - start > timeout:
                limit = "timeout"
            else:
                waiter.join(_LOOK_EVERY * (1 + len(daemons)))
    finally:
        stopped = time.perf_counter()
        if grace and waiter.is_alive():
            process.terminate()
            waiter.join(grace)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        waiter.join()
        process.communicate()
    user_seconds = max(user_seconds, getrusage(RUSAGE_CHILDREN).ru_utime - user_before)
    other_load = max(cpu_seconds_of_others(process.pid) - others_before, 0) / (time.perf_counter() - start)
    return ProcessEnding(limit, process.returncode, min(ended[0], stopped) - start, user_seconds, peak_mb, other_load)


def _usage_of_tree(pid: int) -> tuple[float, float]:
    """The resident megabytes, and the CPU seconds in user mode so far, of a process and its descendants."""
    resident, user_seconds = 0, 0.0
    with suppress(psutil.Error):
        leader = psutil.Process(pid)
        for member in (leader, *leader.children(recursive=True)):
            with suppress(psutil.Error):
                resident += member.memory_info().rss
                times = member.cpu_times()
                user_seconds += times.user + times.children_user
    return resident / 1e6, user_seconds
