"""Running a command as its own process group, under limits on time and memory."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import psutil

_LOOK_EVERY = 0.1


class ProcessEnding(NamedTuple):
    """How a supervised process ended: the limit that it met, if any, and what it had used."""

    limit: Literal["timeout", "out_of_memory"] | None
    exit_code: int
    seconds: float
    peak_mb: float
    """Of the process and its descendants together, as often as it was sampled."""


def supervise(
    command: Sequence[str],
    environment: Mapping[str, str],
    log: Path,
    timeout: float,
    memory_mb: float,
    daemons: Sequence[int] = (),
    grace: float = 0,
) -> ProcessEnding:
    """Run a command until it ends or meets a limit, with its output in `log`.

    Nothing in its process group outlives this call, and its standard input closes if this process dies. The memory of
    `daemons` counts as the command's. Before it is killed, it has `grace` seconds to cancel its jobs.
    """
    limit: Literal["timeout", "out_of_memory"] | None = None
    peak_mb, ended = 0.0, []
    with log.open("wb") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=environment, start_new_session=True
        )

    def wait() -> None:  # on a thread, so that the end is timed exactly while memory is only sampled
        process.wait()
        ended.append(time.perf_counter())

    waiter = threading.Thread(target=wait, daemon=True)
    try:
        waiter.start()
        while waiter.is_alive() and limit is None:
            peak_mb = max(peak_mb, sum(map(_resident_mb, (process.pid, *daemons))))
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
    return ProcessEnding(limit, process.returncode, min(ended[0], stopped) - start, peak_mb)


def _resident_mb(pid: int) -> float:
    total = 0
    with suppress(psutil.Error):
        leader = psutil.Process(pid)
        for member in (leader, *leader.children(recursive=True)):
            with suppress(psutil.Error):
                total += member.memory_info().rss
    return total / 1e6
