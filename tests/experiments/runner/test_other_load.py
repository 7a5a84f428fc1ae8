"""The load of other processes during a run."""

import os
import sys
from itertools import count
from types import SimpleNamespace

import psutil
import pytest

import erbench
from erbench.experiments.runner.execution import other_load, supervising


def test_only_processes_outside_the_harness_count(monkeypatch):
    def process(pid, seconds=0.0, of_children=0.0):
        times = SimpleNamespace(user=seconds / 2, system=seconds / 2, children_user=of_children, children_system=0)
        return SimpleNamespace(pid=pid, info={"cpu_times": times})

    shell, harness, daemon, job, its_run = range(2, 7)
    before = [process(shell), process(harness), process(daemon), process(job), process(its_run, 5)]
    after = [process(shell, 1, of_children=50), process(harness, 9, 9), process(daemon, 9), process(job, 2, 5 + 12)]
    tables = iter([before, after])
    this = SimpleNamespace(pid=harness, children=lambda recursive: [process(daemon)], parents=lambda: [process(shell)])
    monkeypatch.setattr(
        other_load, "psutil", SimpleNamespace(Process=lambda: this, process_iter=lambda _: next(tables))
    )
    monkeypatch.setattr(other_load, "os", SimpleNamespace(getsid=lambda _: shell))
    assert other_load.cpu_seconds_of_others() == 5
    assert other_load.cpu_seconds_of_others() == 5 + 1 + 2 + 12


def test_an_orphan_of_the_run_is_not_other_work(monkeypatch, tmp_path):
    """Like a JVM, it has used CPU time and outlasts the run. It has its own group, so the run's end spares it."""
    script = """if True:
        import os, time
        ready, tell = os.pipe()
        if os.fork():
            os.read(ready, 1)
        else:
            os.setpgid(0, 0)
            while time.process_time() < 0.1: pass
            print(os.getpid(), flush=True)
            os.write(tell, b".")
            time.sleep(60)
    """
    log, everyone = tmp_path / "log", psutil.process_iter

    def only_the_orphan(names):  # so that other tests' work does not count
        return [process for process in everyone(names) if str(process.pid) == log.read_text().strip()]

    monkeypatch.setattr(psutil, "process_iter", only_the_orphan)
    ending = supervising.supervise([sys.executable, "-c", script], os.environ, tmp_path, log, 30, 1000)
    try:
        assert other_load.cpu_seconds_of_others() > 0
        assert ending.other_load == 0
    finally:
        psutil.Process(int(log.read_text())).kill()


@pytest.mark.slow
def test_a_run_records_it(monkeypatch, tmp_path):
    readings = count(step=1000)
    monkeypatch.setattr(supervising, "cpu_seconds_of_others", lambda session=None: next(readings))
    [run] = erbench.run("algorithm=indexed", "rules=case1", "records=50", f"out={tmp_path}")
    assert run.other_load == pytest.approx(1000 / run.process_seconds, rel=0.5)
    assert "shared the machine with other work" in (tmp_path / "report.html").read_text(encoding="utf-8")
