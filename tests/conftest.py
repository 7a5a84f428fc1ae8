import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from erbench.algorithms import find_algorithm

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")
os.environ["ERBENCH_COMPILE_AHEAD"] = "0"  # or what a command prints would depend on the tests before it


@pytest.fixture
def write(tmp_path):
    """Write text or bytes, exactly as given, to a file in the test's folder."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def command(tmp_path):
    """Run the real command line in the test's folder."""

    def command(*arguments):
        words = [sys.executable, "-m", "erbench", *map(str, arguments)]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=600)

    return command


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    playwright.expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        yield driver.chromium.launch(executable_path=chromium, args=flags, chromium_sandbox=False)


@pytest.fixture(scope="session")
def java():
    missing = [name for name in ("pyspark", "mrjob") if not find_spec(name)]
    missing += [] if shutil.which("java") else ["java"]
    if missing:
        pytest.skip(f"needs {', '.join(missing)}: install Java 17 or later, and the extra `all`")


@pytest.fixture
def quick_java(java, monkeypatch):
    """Start JVMs without their optimising compiler, which on tiny inputs takes half of the CPU time."""
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")


@pytest.fixture(scope="session")
def session(java):
    """One Spark session for all tests. Tests that need another start a process."""
    from erbench.runtimes.launch import started_spark

    plugins = {"spark.executorEnv.PYTHONPATH": str(Path(__file__).parent)}
    with started_spark(master="local[2]", conf=plugins) as (session, _):
        yield session


@pytest.fixture(scope="session")
def algorithm(request):
    """An algorithm by name. The distributed ones run their real jobs, on the runtimes that start the quickest."""
    if request.param == "spark":
        return find_algorithm("spark").with_options(session=request.getfixturevalue("session"))
    if request.param.startswith("mapreduce"):
        pytest.importorskip("mrjob", reason="needs the extra `hadoop`")
        return find_algorithm(request.param).with_options(runner="inline")
    return find_algorithm(request.param)


SLOW_FILES = {"test_runtimes.py", "test_experiments.py", "test_studies.py", "test_distributed.py"}

KERNEL_TESTS = (
    "algorithms/test_distributed.py::test_the_rounds_label",
    "algorithms/test_sorted_table.py",
    "algorithms/test_store.py",
    "cleaning/test_fast_paths.py",
    "core/test_kernels.py",
    "entities/",
    "features/",
    "generators/test_generators.py::test_replicas",
    "model/",
    "output/test_csv_text.py",
    "output/test_merged_records.py::test_merged_records_are",
    "pipeline/",
    "splitting/",
    "tables/test_reading.py",
    "values/",
)
"""Between them they call the kernels, so CI runs them again with bounds checks."""


def pytest_configure(config):
    config.addinivalue_line("markers", "kernels: tests of compiled code, to run with NUMBA_BOUNDSCHECK=1 too")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Whatever starts a JVM or a browser, or runs experiments is slow."""
    for item in items:
        on_a_cluster = re.search(r"\[.*(spark|mapreduce)", item.name) or "java" in item.fixturenames
        if on_a_cluster or "browser" in item.fixturenames or item.path.name in SLOW_FILES:
            item.add_marker(pytest.mark.slow)
        is_quick = not item.get_closest_marker("slow") or item.path.name in SLOW_FILES
        if is_quick and item.nodeid.removeprefix("tests/").startswith(KERNEL_TESTS):
            item.add_marker(pytest.mark.kernels)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs all that tests need, so there a skip is a failure, unless it is for data or pyJedAI."""
    report = yield
    is_not_given = any(v not in os.environ and v in str(report.longrepr) for v in ("ERBENCH_DATA", "ERBENCH_PYJEDAI"))
    if report.skipped and os.environ.get("ERBENCH_NO_SKIPS") and not is_not_given:
        report.outcome = "failed"
    return report
