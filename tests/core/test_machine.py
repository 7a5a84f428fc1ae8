"""A run keeps to the cores and the memory that it is granted."""

import os
import subprocess
import sys
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import erbench
from erbench.core import machine
from erbench.core.machine import cpu_quotas, memory_limits
from erbench.core.threads import core_count, on_all_cores, on_cores
from erbench.tables.columnar import ParquetTable


def least(read, groups, files, folder):
    for name, content in {"groups": groups, **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content + "\n")
    return min(read(folder / "groups", folder), default=None)


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("0::/", {"memory.max": "3000"}, 3000),
        ("0::/jobs/7", {"jobs/7/memory.max": "max", "jobs/memory.max": "2000"}, 2000),
        ("4:memory:/jobs/7\n3:cpu:/\n0::/", {"memory/jobs/7/memory.limit_in_bytes": "1000"}, 1000),
        ("4:memory:/docker/a1", {"memory/memory.limit_in_bytes": "500"}, 500),
        ("0::/", {"memory.max": "max"}, None),
    ],
)
def test_the_memory_of_a_container_or_a_batch_job(groups, files, limit, tmp_path):
    assert least(memory_limits, groups, files, tmp_path) == limit


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": str(quota), f"{folder}/cpu.cfs_period_us": "50000"}


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "400000 100000"}, 4),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/pod/a", {"pod/a/cpu.max": "max 100000", "pod/cpu.max": "250000 100000", "cpu.max": "800000 100000"}, 3),
        ("3:cpu,cpuacct:/docker/a1\n0::/", version_1("cpu", 100_000), 2),
        ("3:cpu:/jobs/7", version_1("cpu/jobs/7", -1) | version_1("cpu/jobs", 300_000), 6),
        ("3:cpu:/\n2:cpuset:/jobs", version_1("cpu", -1) | version_1("cpu/jobs", 50_000), None),
    ],
)
def test_the_cores_of_a_container_or_a_batch_job(groups, files, cores, tmp_path):
    assert least(cpu_quotas, groups, files, tmp_path) == cores


def test_the_libraries_pools_keep_to_a_quota(write, tmp_path):
    write("cpu.max", "100000 100000\n")
    write("groups", "0::/\n")
    script = (
        "from pathlib import Path; from erbench.core import machine, process, threads\n"
        "machine._GROUPS, machine._MOUNT, machine.visible_cores = Path('groups'), Path(), lambda: 64\n"
        "process.visible_cores = machine.visible_cores; process.own_the_process()\n"
        "import polars, pyarrow, threadpoolctl\n"
        "pools = [pool['num_threads'] for pool in threadpoolctl.threadpool_info()]\n"
        "print({threads.core_count(), pyarrow.cpu_count(), polars.thread_pool_size(), *pools})"
    )
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment) == b"{1}\n"


@pytest.mark.parametrize(("budget", "threads"), [(10**6, 2), (10**9, 2), (4 * 10**9, 8), (10**12, 64)])
def test_a_budget_has_room_for_so_many_threads(budget, threads, monkeypatch):
    monkeypatch.setattr(machine, "usable_cores", lambda: 64)
    assert machine.threads_within(budget) == threads


def test_threads_keep_to_the_cores_of_their_starter():
    with on_cores(5):
        assert set(on_all_cores(lambda _: core_count(), range(20))) == {5}


def test_a_run_and_its_summary_read_on_the_threads_of_the_budget(monkeypatch, tmp_path):
    pq.write_table(pa.table({"id": range(40), "name": list("ab") * 20}), tmp_path / "in.parquet", row_group_size=1)
    read, counts = ParquetTable.read_typed, {}

    def noting_the_cores(*arguments):
        counts[threading.current_thread()] = core_count()
        return read(*arguments)

    monkeypatch.setattr(machine, "usable_cores", lambda: 64)
    monkeypatch.setattr(ParquetTable, "read_typed", noting_the_cores)
    result = erbench.resolve(tmp_path / "in.parquet", {"features": {"name": ["name"]}}, memory="1.5GB")
    assert result.summary.records == 40
    assert set(counts.values()) == {3}
