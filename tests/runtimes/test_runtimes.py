"""The real runtimes, each in processes of its own: Hadoop's MapReduce, and Spark's standalone cluster."""

import os
import pickle
import signal
import subprocess
import sys
import tarfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl
import psutil
import pytest
import yaml

import erbench
from erbench.entities.fingerprint import fingerprint
from erbench.errors import JobError
from erbench.experiments.runner.runs_file import read_runs
from erbench.rules import Rules
from erbench.runtimes.hadoop.streaming_lines import map_channels
from erbench.runtimes.launch import started_hadoop
from erbench.runtimes.shipping import essentials, preflight, spark_home
from erbench.runtimes.spark.standalone import standalone_cluster
from plugins import Mishap

PLUGINS = Path(__file__).parents[1] / "plugins.py"
RESOLVE = """
import pickle, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # tests started with `&` inherit it as ignored
import erbench
from erbench.core.process import unwind_on_termination
unwind_on_termination()
arguments, options = pickle.load(sys.stdin.buffer)
found = erbench.resolve(*arguments, **options)
print(found.fingerprint, len({task.executor for task in found.tasks}))
"""


@pytest.fixture(autouse=True)
def nothing_outlives_a_run(java, tmp_path, monkeypatch):
    """Every process started here inherits this temporary folder, and is known by it."""
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setenv("ERBENCH_TEST", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    erbench.generate("clients", 600, out="clients.csv")
    yield

    def survivors():
        processes = psutil.process_iter(["environ", "cmdline"])
        return [p.info["cmdline"] for p in processes if (p.info["environ"] or {}).get("ERBENCH_TEST") == str(tmp_path)]

    wait_until(lambda: not survivors(), 20)
    assert not list(temporary.iterdir())


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@contextmanager
def resolving(*arguments, **options):
    environment = {**os.environ, "PYTHONPATH": "", "ERBENCH_PLUGINS": str(PLUGINS.parent)}
    script = "import os, sys; sys.path.append(os.environ['ERBENCH_PLUGINS'])" + RESOLVE
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) as process:
        try:
            pickle.dump((arguments, options), process.stdin)
            process.stdin.flush()
            yield process
        finally:
            process.kill()


def answer(process):
    printed = process.communicate(timeout=300)[0].decode().split()
    assert process.returncode == 0
    return printed


def expected(rules):
    return erbench.resolve("clients.csv", rules).fingerprint


def by_ssn(**mishap):
    return Rules((Mishap("ssn", Path("mark").resolve(), **mishap),)), expected({"features": {"ssn": ["ssn"]}})


def hanging_task(process):
    wait_until(lambda: process.poll() is not None or (Path("mark").exists() and Path("mark").read_text()))
    return map(int, Path("mark").read_text().split())


@pytest.fixture
def packed_environment(tmp_path):
    """As small as one can be: its `python` notes that it ran, and hands over to this one."""
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\ntouch "{tmp_path}/used"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    with tarfile.open(tmp_path / "packed.tar.gz", "w:gz") as archive:
        archive.add(python, "bin/python")
    yield str(tmp_path / "packed.tar.gz")
    assert (tmp_path / "used").exists()


@pytest.fixture
def view(tmp_path):
    """Hadoop's settings for a viewfs on a folder here, which holds the clients."""
    (tmp_path / "mounted").mkdir()
    (tmp_path / "mounted/clients.csv").write_bytes(Path("clients.csv").read_bytes())
    return {"fs.viewfs.mounttable.test.link./data": f"file://{tmp_path}/mounted"}


@pytest.fixture
def users_hadoop(tmp_path, monkeypatch):
    """A `hadoop` command on PATH that notes its calls, with Hadoop's local runtime behind it."""
    from erbench.runtimes.hadoop.local_command import hadoop_command

    home = tmp_path / "hadoop-home"
    (home / "bin").mkdir(parents=True)
    (home / "hadoop-streaming.jar").touch()
    script = home / "bin/hadoop"
    script.write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/calls"\nexec "{hadoop_command(home)}" "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv("HADOOP_HOME", str(home))
    monkeypatch.setenv(
        "PATH", os.pathsep.join([str(home / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    )
    local = {"mapreduce.client.progressmonitor.pollinterval": "20", "hadoop.tmp.dir": str(home / "tmp")}
    return local | {"mapreduce.jobtracker.staging.root.dir": str(home / "staging")}


@pytest.mark.parametrize(
    ("algorithm", "runner"),
    [("mapreduce", "local"), ("mapreduce", "hadoop-local"), ("mapreduce-paper", "hadoop-local")],
)
def test_a_map_task_that_fails_once_leaves_the_answer_unchanged(algorithm, runner):
    rules, right = by_ssn()
    Path("my scratch").mkdir()
    options = {"runner": runner, "partitions": 2, "scratch": "my scratch"}
    with resolving("clients.csv", rules, algorithm=algorithm, **options) as process:
        assert answer(process)[0] == right
    assert not list(Path("my scratch").iterdir())
    assert Path("mark").exists()


def test_a_job_after_a_killed_one_runs_its_own_plan():
    rules, right = by_ssn(hangs=True)
    with resolving("clients.csv", rules, algorithm="mapreduce", runner="hadoop-local") as process:
        task = psutil.Process(next(hanging_task(process)))
        task.parent().kill()  # the JVM, which then removes none of its links
        task.kill()
        assert answer(process)[0] == right


@pytest.mark.parametrize(("lost", "reducers"), [("map-1", 0), ("reduce-0", 2)])
def test_a_lost_report_is_an_error(lost, reducers, write, tmp_path, monkeypatch):
    from erbench.runtimes.hadoop.runners import Runner

    def run_and_lose(runner, plan, inputs, out, *more, run=Runner.run):
        run(runner, plan, inputs, out, *more)
        Path(out, "_reports", lost).unlink()

    monkeypatch.setattr(Runner, "run", run_and_lose)
    write("lines/part-0", "aaaa\tkept\t1\n")
    write("lines/part-1", "bbbb\tkept\t2\n")
    unchanged = partial(map_channels, ["kept"], False)
    with started_hadoop(runner="hadoop-local") as (hadoop, _), pytest.raises(JobError, match="lacks a task's report"):
        hadoop.run("copy", [str(tmp_path / "lines")], unchanged, unchanged if reducers else None, reducers)


def test_hadoop_reads_and_writes_uris(view, command, packed_environment):
    options = [
        "--runner",
        "hadoop-local",
        "--environment",
        packed_environment,
        *(f"--conf={k}={v}" for k, v in view.items()),
    ]
    files = ["viewfs://test/data/*.csv", "--rules", "case1", "--out", "viewfs://test/data/new/out.parquet/"]
    done = command("resolve", *files, "--algorithm", "mapreduce", *options)
    assert done.returncode == 0, done.stderr
    assert fingerprint(pl.read_parquet("mounted/new/out.parquet")) == expected("case1")
    assert "this exists" in command("resolve", *files, "--algorithm", "mapreduce", *options).stderr


def test_a_users_cluster_gets_the_code_and_an_interrupt_cancels_its_job(users_hadoop, tmp_path):
    rules, _ = by_ssn(hangs=True)
    options = {
        "runner": "hadoop",
        "conf": users_hadoop,
        "scratch": f"file://{tmp_path}/shared",
        "modules": [str(PLUGINS)],
    }
    with resolving("clients.csv", rules, algorithm="mapreduce", **options) as process:
        hanging_task(process)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) != 0
    assert "job -kill job_local" in Path("calls").read_text()
    assert not list(Path("shared").iterdir())


def test_spark_submit_reads_and_writes_uris(view, tmp_path):
    table = pl.read_csv("clients.csv", infer_schema=False)
    Path("mounted/parts").mkdir()
    table[:200].write_parquet("mounted/parts/0.parquet")
    table[200:400].write_parquet("mounted/parts/1.parquet")
    Path("mounted/parts/2.csv").write_text("A title\n" + table[400:].write_csv(separator=";"), encoding="utf-16")
    submit = [spark_home() / "bin/spark-submit", "--master", "local[2]", "--driver-java-options", "-XX:-UsePerfData"]
    submit += [f"--conf=spark.hadoop.{name}={value}" for name, value in view.items()]
    resolve = ["resolve", "viewfs://test/data/parts", "--rules", "case7", "--algorithm", "spark", "--partitions", "2"]
    environment = {
        **os.environ,
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_HOME": str(spark_home()),
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    words = [
        *submit,
        Path(erbench.__file__).with_name("__main__.py"),
        *resolve,
        "--out",
        "viewfs://test/data/out.parquet",
    ]
    done = subprocess.run(words, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]
    assert fingerprint(pl.read_parquet("mounted/out.parquet/*.parquet")) == expected("case7")
    assert not list(Path("mounted").glob("*erbench*"))


def test_a_spark_worker_killed_mid_job_leaves_the_answer_unchanged(packed_environment, tmp_path):
    rules, right = by_ssn(hangs=True)
    with standalone_cluster(2, 512, tmp_path) as cluster:
        # The workers cannot import the feature, unless it is shipped.
        options = {"master": cluster.master, "conf": cluster.conf, "modules": [str(PLUGINS)], "partitions": 2}
        with resolving("clients.csv", rules, algorithm="spark", environment=packed_environment, **options) as process:
            _, _, session_leader = hanging_task(process)
            assert session_leader in cluster.groups[1:]
            os.killpg(session_leader, signal.SIGKILL)
            assert answer(process) == [right, "2"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_a_spark_run_ends_its_tasks(stop):
    with resolving(
        "clients.csv", by_ssn(hangs=True)[0], algorithm="spark", out="out.csv", modules=[str(PLUGINS)]
    ) as process:
        hanging_task(process)
        process.send_signal(stop)
        assert process.wait(60) != 0
    assert not Path("out.csv").exists()


def test_the_cluster_experiment(command):
    done = command(
        "run", "experiment=cluster", "cluster.workers=[1,2]", "records=1000", "records_per_worker=null", "out=out"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    runs = [run for run in read_runs(Path("out/runs.jsonl")) if run.execution]
    assert [(run.algorithm, run.workers, run.execution["executors"], run.checked_by) for run in runs] == [
        ("mapreduce", 1, 1, "oracle"),
        ("spark", 1, 1, "oracle"),
        ("mapreduce", 2, 1, "oracle"),
        ("spark", 2, 2, "oracle"),
    ]
    assert all(run.execution["shuffle_bytes"] > 0 < run.execution["cpu_seconds"] for run in runs)
    assert len(Path("out/tables/strong-scaling.csv").read_text().splitlines()) == 1 + 4


def test_an_experiment_on_a_users_cluster_and_beside_splink(view, command, write):
    for_spark = {f"spark.hadoop.{name}": value for name, value in view.items()} | {"my.secret": "xyzzy"}
    cluster = {"data_uri": "viewfs://test/data/sets", "hadoop": {"conf": view}, "spark": {"conf": for_spark}}
    write("mine/cluster/mine.yaml", yaml.safe_dump(cluster))
    done = command(
        "run", "--config-dir=mine", "cluster=mine", "algorithm=spark", "records=500", "size.timeout=280", "out=out"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(list(Path("mounted/sets").glob("*.parquet"))) == 1
    assert "xyzzy" not in Path("out/runs.jsonl").read_text()
    done = command(
        "run", "experiment=spark_peers", "algorithm=splink-spark", "rules=case1", "records=300", "size.timeout=280"
    )
    assert "1 ok" in done.stdout, done.stdout + done.stderr


def test_an_experiment_gives_mapreduce_a_file_for_each_worker_to_read(view, command, write):
    cluster = {"workers": [3], "data_uri": "viewfs://test/data/sets", "hadoop": {"conf": view}}
    write("mine/cluster/mine.yaml", yaml.safe_dump(cluster))
    done = command(
        "run", "--config-dir=mine", "cluster=mine", "algorithm=mapreduce", "records=500", "size.timeout=280", "out=out"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    [run] = read_runs(Path("out/runs.jsonl"))
    assert (run.checked_by, len(run.execution["task_cpu_seconds"]["scan map"])) == ("oracle", 3)


def test_the_preflight_names_what_a_worker_lacks():
    preflight(essentials(), ["clients.csv"])
    with pytest.raises(erbench.InputError, match=r"gone\.csv: worker .* cannot see"):
        preflight(essentials(), ["gone.csv"])


def test_a_worker_with_another_python_is_named_by_the_first_job(users_hadoop, tmp_path, monkeypatch):
    monkeypatch.setattr("erbench.runtimes.hadoop.runtime.essentials", lambda: essentials() | {"Python": "3.0"})
    options = {"runner": "hadoop", "conf": users_hadoop, "scratch": f"file://{tmp_path}/shared", "partitions": 1}
    with pytest.raises(erbench.InputError, match=r"and the driver has 3\.0\."):
        erbench.resolve("clients.csv", "case1", algorithm="mapreduce", **options)
    assert len([call for call in Path("calls").read_text().splitlines() if call.startswith("jar ")]) == 1


@pytest.mark.parametrize("options", [{"algorithm": "spark"}, {"algorithm": "mapreduce", "runner": "hadoop-local"}])
def test_without_java_or_the_extra_the_message_says_what_to_install(options, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", "nowhere")
    with pytest.raises(erbench.InputError, match="Install a JDK"):
        erbench.resolve("clients.csv", "case1", **options)
    monkeypatch.setattr("erbench.runtimes.shipping.find_spec", lambda name: None)
    with pytest.raises(erbench.InputError, match=r"pip install '\.\[(spark|hadoop)\]'"):
        erbench.resolve("clients.csv", "case1", **options)
