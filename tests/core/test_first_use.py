"""At its first use, a command says that it compiles, and other cores help it."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from erbench.core.compiling import first_use
from erbench.core.compiling.first_use import USUAL_KERNELS, listed_type
from erbench.core.compiling.machine_code import argument_type
from erbench.entities.ids import Ids


def test_a_listed_type_is_that_of_the_arguments():
    entry = ["builtins:tuple", "int32 2 A", ["erbench.entities.ids:Ids", "numpy:uint64", "builtins:bool"]]
    assert listed_type(entry) == argument_type((np.zeros((4, 4), np.int32)[::2], Ids(np.uint64(1), True)))


def test_the_helpers_share_the_list_from_its_end(monkeypatch, capsys):
    started = []

    class Helper:
        kill = wait = None

        def __init__(self, words, **_):
            started.append(json.loads(words[-1]))

    monkeypatch.delenv("ERBENCH_COMPILE_AHEAD")
    monkeypatch.setattr(first_use, "core_count", lambda: 3)
    monkeypatch.setattr(first_use.subprocess, "Popen", Helper)
    monkeypatch.setattr(first_use.atexit, "register", lambda _: None)
    first_use.compile_ahead("resolve")
    usual = json.loads(USUAL_KERNELS.read_text())["resolve"]
    assert started == [usual[::-2], usual[-2::-2]]
    assert capsys.readouterr().err.startswith("Compiling")


@pytest.mark.slow
def test_a_command_takes_what_a_helper_has_compiled_and_speaks_only_of_the_rest(write, tmp_path):
    def run(*words):
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "ERBENCH_COMPILE_AHEAD": "1"}
        done = subprocess.run([sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    entries = [["erbench.gone:kernel"], ["erbench.entities.components:_flatten", "int32 1 C"]]
    run("-m", first_use.__name__, json.dumps(entries))
    script = "from erbench.entities import components as c; c.Components(3).labels(); print(c._flatten.compilations)"
    assert run("-c", script).stdout == "0\n"

    write("in.csv", "id,name\n1,a\n2,a\n")
    write("rules.yaml", "features: {name: [name]}")
    words = ["-m", "erbench", "resolve", "in.csv", "--rules", "rules.yaml", "--out", "out.csv"]
    assert [run(*words).stderr.count("Compiling for this machine") for _ in range(2)] == [1, 0]
