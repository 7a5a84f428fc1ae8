"""A real Spark standalone cluster on this machine: a master and one-core workers, on 127.0.0.1 only."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from erbench.errors import JobError
from erbench.runtimes.cluster_options import EVERY_EXECUTOR
from erbench.runtimes.shipping import require, spark_home
from erbench.runtimes.yarn.site_files import QUICK_JVM

# The shell ends its whole group when its standard input closes, so even a killed harness leaves no daemon.
_UNTIL_INPUT_CLOSES = '"$@" </dev/null & read _; kill -KILL 0'


class Cluster(NamedTuple):
    """A running standalone cluster: its master's URL, the settings to use it with, and its processes."""

    master: str
    conf: dict[str, str]
    """What an application needs in order to start with one executor on every worker."""
    groups: list[int]
    """The process group of the master, and then of each worker."""


@contextmanager
def standalone_cluster(workers: int, executor_mb: int, scratch: Path | None = None) -> Iterator[Cluster]:
    """Start a master and so many one-core workers, yield once all have registered, and kill them after the block.

    Each worker offers `executor_mb` of memory. Logs and working files go to a temporary folder in `scratch`.
    """
    require("pyspark", "spark", ["java"])
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="erbench-", dir=scratch))).resolve()
        daemon_options = [
            f'{QUICK_JVM} "-Djava.io.tmpdir={folder}"',
            "-Dspark.master.rest.enabled=false -Dspark.ui.killEnabled=false -Dspark.worker.timeout=600",
        ]
        environment = {
            **os.environ,
            "SPARK_HOME": str(spark_home()),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_DIRS": str(folder),
            "SPARK_DAEMON_MEMORY": "256m",
            "SPARK_DAEMON_JAVA_OPTS": " ".join(daemon_options),
            "PYSPARK_PYTHON": sys.executable,
        }
        groups = []

        def start(name: str, role: str, *arguments: str) -> None:
            command = [str(spark_home() / "bin/spark-class"), f"org.apache.spark.deploy.{role}", "--host", "127.0.0.1"]
            with (folder / f"{name}.log").open("wb") as log:
                process = subprocess.Popen(
                    ["sh", "-c", _UNTIL_INPUT_CLOSES, "sh", *command, "--port", "0", "--webui-port", "0", *arguments],
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    env=environment,
                    start_new_session=True,
                )
            stack.callback(_end_group, process)
            groups.append(process.pid)

        start("master", "master.Master")
        [master] = _wait_for(folder / "master.log", r"master at (spark://[\d.:]+)", 1, 120)
        for number in range(workers):
            sizes = "--cores", "1", "--memory", f"{executor_mb}m"
            start(f"worker-{number}", "worker.Worker", *sizes, "--work-dir", str(folder / f"work-{number}"), master)
        _wait_for(folder / "master.log", "Registering worker", workers, 120 + 20 * workers)
        conf = {
            "spark.executor.memory": f"{executor_mb}m",
            # An executor mostly copies bytes for Python. The optimising compiler would take more CPU than that does.
            "spark.executor.extraJavaOptions": f'{QUICK_JVM} "-Djava.io.tmpdir={folder}"',
            "spark.cores.max": str(workers),
            "spark.network.timeout": "600s",  # many JVMs on few cores are slow to answer
        }
        yield Cluster(master, conf | EVERY_EXECUTOR, groups)


def _wait_for(log: Path, pattern: str, count: int, seconds: float) -> list[str]:
    deadline = time.monotonic() + seconds
    while len(matches := re.findall(pattern, log.read_text(errors="replace"))) < count:
        if time.monotonic() > deadline:
            raise JobError(f"The Spark cluster did not start. The master's log ends:\n{log.read_text()[-2000:]}")
        time.sleep(0.1)
    return matches


def _end_group(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
