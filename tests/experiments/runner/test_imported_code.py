"""A run's key covers what it imported."""

from dataclasses import replace

import pytest

from erbench.experiments.runner.imported_code import Inventory
from erbench.experiments.runner.runs_file import Run

PLANNED = Run(algorithm="a", dataset="d", records=1, case=1, key="planned", versions={"python": "3"})


@pytest.fixture(autouse=True)
def on_the_path(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)


def install(write, version, from_a_folder=False):
    write("some_library-1.dist-info/METADATA", f"Name: Some-Library\nVersion: {version}\n")
    write("some_library-1.dist-info/RECORD", "some_library/__init__.py,,\n")
    if from_a_folder:
        write("some_library-1.dist-info/direct_url.json", "{}")
    return write("some_library/__init__.py", "")


def taken(imports, status="ok"):
    Inventory().stamp(run := replace(PLANNED, status=status), imports)
    return run


def is_done(run):
    return Inventory().done_before(PLANNED, {run.key: run}) is run


def test_a_library_counts_by_its_version_and_other_code_by_its_source(write):
    run = taken({"some_library": install(write, "1.0"), "helper": write("helper.py", "A = 1")})
    assert (run.versions, list(run.modules)) == ({"python": "3", "some-library": "1.0"}, ["helper"])
    assert is_done(run)
    write("helper.py", "A = 2")
    assert not is_done(run)
    write("helper.py", "A = 1")
    assert is_done(run)
    install(write, "1.1")
    assert not is_done(run)
    install(write, "1.0", from_a_folder=True)
    assert not is_done(run)


def test_a_package_that_was_installed_from_a_folder_may_change_under_one_version(write):
    run = taken({"some_library": install(write, "1.0", from_a_folder=True)})
    assert is_done(run)
    write("some_library/inner.py", "")
    assert not is_done(run)


def test_a_crash_is_tried_again_and_a_time_out_is_not():
    assert [is_done(taken({}, status)) for status in ("failed", "timeout")] == [False, True]


def test_a_study_or_generator_counts_with_what_it_imports(write):
    write("own_study.py", "def make():\n    from own_helper import A\n")
    write("own_helper.py", "import own_constants, os")
    digests = set()
    for text in ("A = 1", "A = 2", "A = 1"):
        write("own_constants.py", text)
        digests.add(Inventory().digest_with_imports("own_study:make"))
    assert len(digests) == 2
