"""The source stays a tree that a newcomer can read."""

import ast
import doctest
import importlib
import inspect
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import erbench

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(("erbench", *file.relative_to(ROOT).with_suffix("").parts[top == "erbench" :])): file
    for top in ("erbench", "algorithms", "experiments", "generators")
    for file in sorted((ROOT / top).rglob("*.py"))
}
MODULES = {name.removesuffix(".__init__"): file for name, file in FILES.items() if file.stem != "__main__"}
# Each does one job for two packages: for rule files and for cleaning, or for Spark and for Hadoop.
TWIN_MODULES = {"schema", "loading", "runtime", "filesystem"}
# The user docs show both: an algorithm's transitive closure, and the pipe that makes one.
TWIN_CLASSES = {"Closure"}


def public(body, *kinds):
    return [node for node in body if isinstance(node, kinds) and not node.name.startswith("_")]


def test_the_package_has_no_loose_module():
    assert {file.stem for file in (ROOT / "erbench").glob("*.py")} == {"__init__", "__main__", "errors"}


def test_no_folder_is_crowded():
    counts = Counter(file.parent for file in FILES.values() if file.stem != "__init__")
    assert {folder: count for folder, count in counts.items() if count > 15} == {}


def test_tests_lie_as_the_source_does():
    folders = {file.parent.relative_to(ROOT / "tests") for file in (ROOT / "tests").rglob("test_*.py")}
    assert {folder for folder in folders if not (ROOT / "erbench" / folder).is_dir()} == {Path("releases")}


def test_a_name_means_one_thing():
    modules, classes = defaultdict(list), defaultdict(list)
    for name, file in FILES.items():
        modules[file.stem].append(name)
        for node in public(ast.parse(file.read_text(encoding="utf-8")).body, ast.ClassDef):
            classes[node.name].append(name)
    assert {name for name, homes in modules.items() if len(homes) > 1} == {"__init__", *TWIN_MODULES}
    assert {name for name, homes in classes.items() if len(homes) > 1} == TWIN_CLASSES


def test_whatever_is_public_has_a_docstring():
    """A method may inherit its own."""
    bare = []
    for name, file in MODULES.items():
        tree = ast.parse(file.read_text(encoding="utf-8"))
        bare += [name] * (not ast.get_docstring(tree))
        for node in public(tree.body, ast.ClassDef, ast.FunctionDef):
            bare += [f"{name}.{node.name}"] * (not ast.get_docstring(node))
            for method in public(node.body, ast.FunctionDef) if isinstance(node, ast.ClassDef) else ():
                if not ast.get_docstring(method):
                    bases = getattr(importlib.import_module(name), node.name).__mro__[1:]
                    if not any(hasattr(base, method.name) for base in bases):
                        bare.append(f"{name}.{node.name}.{method.name}")
    assert bare == []


@pytest.mark.parametrize("name", sorted(set(erbench.__all__) - {"InputError"}))
def test_each_entry_point_has_an_example(name):
    assert doctest.DocTestParser().get_examples(inspect.getdoc(getattr(erbench, name)))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * name.startswith("erbench.experiments"))
        for name, file in MODULES.items()
        if ">>> " in file.read_text(encoding="utf-8")
    ],
)
def test_examples_in_docstrings(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted > failed == 0
