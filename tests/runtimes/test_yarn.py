"""HDFS and YARN, and the hosts that they run on."""

import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from erbench.errors import InputError
from erbench.experiments.runner.runs_file import read_runs
from erbench.runtimes.yarn.cluster import yarn_cluster
from erbench.runtimes.yarn.hosts import private_hosts

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="hosts are Linux namespaces")]

TASKS = """
import os, time

def counted(lines, notes):
    for line in lines:
        notes.counts["lines"] += 1
        if os.environ["mapreduce_task_attempt_id"].endswith("_0"):
            time.sleep(int(line.split()[1]))
        yield line
"""
JOB = """
import pickle, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # tests started with `&` inherit it as ignored
from erbench.runtimes.launch import started_hadoop
from sleepy import counted
conf, lines = pickle.load(sys.stdin.buffer)
with started_hadoop("hadoop", conf=conf, modules=["sleepy.py"]) as (hadoop, _):
    print(hadoop.run("count", [lines], counted, None, 0).counts["lines"], len(hadoop.tasks))
"""


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def running(processes):
    return [it for it in processes if it.is_running() and it.status() != psutil.STATUS_ZOMBIE]


def test_a_worker_has_its_own_name_address_and_disk(write, tmp_path):
    kept, secret = write("checkout/venv/library", "seen"), write("checkout/source", "hidden")
    (disks := tmp_path / "my disks").mkdir()
    with private_hosts(2, disks, [secret.parent], [kept.parent], os.environ) as (master, one, two):
        assert two.run("hostname; getent hosts worker-1").split() == ["worker-2", "10.77.0.2", "worker-1"]
        assert one.run(f"cat {kept}; ls {secret.parent}; echo 1 >{secret}") == "seenvenv\n"
        assert two.run(f"ls {secret.parent}") == "venv\n"
        assert master.run(f"cat {secret}") == "hidden"
        assert "default" not in master.run("ip route")


def test_without_the_privilege_the_message_says_what_is_needed(write, tmp_path):
    write("bin/unshare", "#!/bin/sh\necho unshare: Operation not permitted; exit 1").chmod(0o755)
    refusing = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    with (
        pytest.raises(InputError, match=r"not permitted.* root or user namespaces"),
        private_hosts(1, tmp_path, [], [], refusing),
    ):
        pass


def test_hosts_end_with_a_killed_harness(tmp_path):
    script = """
import os, pathlib, sys
from erbench.runtimes.yarn.hosts import private_hosts
with private_hosts(1, pathlib.Path.cwd(), [], [], os.environ) as hosts:
    for host in hosts:
        host.run("setsid sleep 600 >/dev/null 2>&1 &")  # as YARN starts a container
    print(flush=True)
    sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as harness:
        harness.stdout.readline()
        wait_until(lambda: [it.name() for it in psutil.Process(harness.pid).children(True)].count("sleep") == 2, 10)
        started = psutil.Process(harness.pid).children(recursive=True)
        harness.kill()
        wait_until(lambda: not running(started), 10)


class TestJobs:
    @pytest.fixture(scope="class")
    def cluster(self, java, tmp_path_factory):
        with yarn_cluster(2, 512, tmp_path_factory.mktemp("disks")) as cluster:
            yield cluster
            started = [it for host in cluster.hosts for it in psutil.Process(host.pid).children(recursive=True)]
        assert not running(started)

    @pytest.fixture
    def job(self, cluster, write, tmp_path):
        """Start a job with a map task for each number, whose first attempt is silent for so many seconds."""
        started = []

        def job(seconds, conf):
            write("sleepy.py", TASKS)
            for number, each in enumerate(seconds):
                write(f"lines/part-{number}", f"a\t{each}\n")
            cluster.files.put(tmp_path / "lines", lines := f"hdfs:///{tmp_path.name}")
            words = [*cluster.launcher, "env", f"--chdir={tmp_path}", sys.executable, "-c", JOB]
            started.append(process := subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            pickle.dump((cluster.hadoop_conf | conf, lines), process.stdin)
            process.stdin.flush()
            return process

        yield job
        for process in started:
            with process:
                process.kill()

    def attempts(self, cluster):
        """The attempts whose Python is running."""
        found = set()
        for host in cluster.hosts[1:]:
            for process in psutil.Process(host.pid).children(recursive=True):
                with suppress(psutil.Error):
                    found.add(process.environ().get("mapreduce_task_attempt_id"))
        return found - {None}

    def test_a_task_that_is_silent_past_the_time_out_lives(self, job):
        process = job(
            [30],
            {
                "mapreduce.task.timeout": "15000",
                "mapreduce.task.timeout.check-interval-ms": "500",
                "mapreduce.map.maxattempts": "1",
            },
        )
        assert process.communicate(timeout=400)[0].split() == [b"1", b"1"]

    def test_of_two_attempts_at_once_one_counts(self, job):
        # Only a speculative attempt can finish the second task in time.
        process = job([0, 3000], {"mapreduce.map.speculative": "true"})
        assert process.communicate(timeout=400)[0].split() == [b"2", b"2"]

    def test_an_interrupt_kills_the_job_on_the_cluster(self, job, cluster):
        process = job([3000], {})
        wait_until(lambda: self.attempts(cluster), 300)
        process.send_signal(signal.SIGINT)
        assert process.wait(90) != 0
        wait_until(lambda: not self.attempts(cluster), 60)


def test_both_engines_on_two_hosts_give_the_fingerprint_of_indexed(java, command, tmp_path):
    done = command(
        "run",
        "experiment=cluster",
        "cluster=yarn",
        "cluster.workers=[2]",
        "size=smoke",
        "records_per_worker=null",
        "out=out",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    runs = read_runs(tmp_path / "out/runs.jsonl")
    assert [(run.algorithm, run.execution and run.execution["hosts"]) for run in runs] == [
        ("indexed", None),
        ("mapreduce", 2),
        ("spark", 2),
    ]
    assert len({run.fingerprint for run in runs}) == 1
