"""The process of one run: `python -m erbench.experiments.worker JOB_FILE MEASURES_FILE [CPU_LIMITS]`.

It imports nothing of erbench's that a peer does not need, since start-up may be timed. Its name and its two pickled
files are how one revision's harness drives another's code, so they stay as they are.
"""

import json
import os
import pickle
import pkgutil
import re
import resource
import signal
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from erbench.core.process import own_the_process, unwind_on_termination
from erbench.experiments.runner.execution.job_spec import JobSpec


def run_job(job: JobSpec, quotas: Mapping[str, str] | None = None, rehearsal_out: str | None = None) -> dict[str, Any]:
    """Call a job's function, and return what it reported, with the call's seconds, CPU time and peak memory.

    `quotas` are files and their texts, which limit the workers' CPU and are written as the clock starts. Before that,
    an algorithm warms its workers up with a run whose result goes to `rehearsal_out`, and a tool that declares a
    `warm_up` gets its arguments there.
    """
    function = pkgutil.resolve_name(job.function)
    with ExitStack() as stack:
        if rehearsal_out and getattr(function, "is_rehearsed", False):
            from erbench.experiments.runner.execution.warm_up import rehearsed_on_spark

            rehearsal = rehearsed_on_spark(job, partial(function, job.data, job.task_input, rehearsal_out))
            job = job._replace(options=stack.enter_context(rehearsal))
        if job.is_tool:
            if job.warm and (warm_up_tool := getattr(function, "warm_up", None)):
                warm_up_tool(job.data, job.task_input, job.out, **job.options)
            start, user_start = _start_the_clocks(quotas)
            measures = function(job.data, job.task_input, job.out, **job.options) or {}
        else:
            from erbench.api.resolve import resolve
            from erbench.rules import load_rules

            rules, options = load_rules(job.task_input), job.options
            if job.warm or rehearsal_out:  # a whole process is timed without these imports
                from erbench.experiments.runner.execution.warm_up import rehearsed, warm_up

                if job.warm:
                    warm_up(rules)
                if rehearsal_out:
                    options = stack.enter_context(rehearsed(job, rules, rehearsal_out))
            start, user_start = _start_the_clocks(quotas)
            result = resolve(job.data, rules, algorithm=function, out=job.out, **options)
            measures = {"stages": result.stages, "comparisons": int(result.comparisons), "counters": result.counters}
            measures["tasks"] = getattr(result, "tasks", None)
        seconds, user_seconds = time.perf_counter() - start, _user_seconds() - user_start
        return {**measures, "seconds": seconds, "user_seconds": user_seconds, "peak_mb": _peak_mb()}


def _start_the_clocks(quotas: Mapping[str, str] | None) -> tuple[float, float]:
    for file, quota in (quotas or {}).items():
        Path(file).write_text(quota)
    return time.perf_counter(), _user_seconds()


def _user_seconds() -> float:
    """The CPU time in user mode of this process, and of the children that it has waited for."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_utime + resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime


def _peak_mb() -> float:
    """Exact, where Linux keeps it. `getrusage` will not do: it starts from the size of the parent."""
    status = Path("/proc/self/status")
    match = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(match[1]) * 1024 / 1e6 if match else 0.0


def _die_with_the_harness(grace: float) -> None:
    os.read(sys.stdin.fileno(), 1)
    if grace:
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(grace)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    own_the_process()
    unwind_on_termination()
    job_file, measures_file = map(Path, sys.argv[1:3])
    cpu_limits = json.loads(sys.argv[3]) if sys.argv[3:] else {}
    job = JobSpec(*pickle.loads(job_file.read_bytes()))
    threading.Thread(target=_die_with_the_harness, args=[job.grace], daemon=True).start()
    measures_file.write_bytes(pickle.dumps(run_job(job, **cpu_limits)))
