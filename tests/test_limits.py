"""Input past a limit is refused quickly, any input at all gets an answer or a message, and a fault loses nothing."""

import io
import re
import resource
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import suppress

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import erbench
from erbench import InputError
from erbench.core.memory import group_limits
from erbench.pipeline.pipeline_file import PIPES
from erbench.values.dates import date_readings
from erbench.values.numbers import number_readings

RULES = "features: {f: [name]}"


def workbook(change):
    book, plain, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["id", "name"])
    book.active.append([1, 2])
    book.save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        for name in old.namelist():
            with new.open(name, "w") as member:
                member.writelines(change(old.read(name)) if name.endswith("sheet1.xml") else [old.read(name)])
    return changed.getvalue()


def capped(limit, size):
    return lambda: resource.setrlimit(limit, (size, size))


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 25))
TOO_MUCH = {
    "columns": ("in.csv", lambda: "id,name," + ",".join(f"c{n}" for n in range(50_000)) + "\n1,a\n", "10,000"),
    "header": ("in.csv", lambda: "id,name," + "x" * 3_000_000 + "\n1,a,b\n", "header"),
    "short rows": ("in.csv", lambda: "id,name" + "," * 9000 + "\n" + "1\n" * 2_000_000, "cells"),
    "cell": ("in.csv", lambda: "id,name\n1," + "x" * 20_000_000 + "\n", "line 2.*16 MB"),
    "keys": ("in.jsonl", lambda: "".join(f'{{"id": {n}, "k{n}": 1}}\n' for n in range(50_000)), "10,000"),
    "unpacking": ("in.xlsx", lambda: workbook(lambda sheet: [sheet, *[b" " * (1 << 20)] * 1100]), "unpacks"),
    "row number": (
        "in.xlsx",
        lambda: workbook(lambda sheet: [sheet.replace(b'<row r="2"', b'<row r="2000000000"')]),
        "rows",
    ),
    "aliases": ("rules.yaml", lambda: LAUGHS + "features: {f: *a24}", "aliases"),
    "a cycle": ("rules.yaml", lambda: "features: &a {f: *a}", "aliases|nested"),
    "nesting": ("rules.yaml", lambda: "features: " + "[" * 100_000, "nested"),
    "rule file": ("rules.yaml", lambda: "#" * 20_000_000, "MB"),
    "pools": ("rules.yaml", lambda: f"features: {{f: [{'[id, name], ' * 40}]}}", "limit"),
}


@pytest.mark.parametrize("what", TOO_MUCH)
def test_past_a_limit(what, write, tmp_path):
    name, content, message = TOO_MUCH[what]
    write("in.csv", "id,name\n1,a\n")
    write("rules.yaml", RULES)
    write(name, content())
    words = ["resolve", "in.csv" if name == "rules.yaml" else name, "--rules", "rules.yaml", "--out", "out.csv"]

    def cap():
        capped(resource.RLIMIT_DATA, 4 << 30)()
        capped(resource.RLIMIT_CPU, 30)()

    done = subprocess.run(
        [sys.executable, "-m", "erbench", *words], cwd=tmp_path, capture_output=True, text=True, preexec_fn=cap
    )
    assert done.returncode == 2, done.stderr[-500:]
    assert re.fullmatch(f"error: {name}.*({message}).*\n", done.stderr)


@pytest.mark.parametrize("quote", ["", '"'])
def test_clean_has_the_same_limit_on_a_cell(quote, write, tmp_path):
    table = write("in.csv", f"id,name\n1,a\n2,{quote}{'x' * 20_000_000}{quote}\n")
    with pytest.raises(InputError, match=r"line 3.*16 MB"):
        erbench.clean(table, {"columns": {"id": "integer"}}, out=tmp_path / "out")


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
def test_the_memory_of_a_container_or_a_batch_job(groups, files, limit, write, tmp_path):
    for name, content in files.items():
        write(name, content + "\n")
    assert min(group_limits(write("groups", groups + "\n"), tmp_path), default=None) == limit


def test_the_budget_is_half_of_a_cap_on_the_process():
    script = "from erbench.core.memory import Room; print(Room().has(800_000_000), Room().has(1_000_000_000))"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, preexec_fn=capped(resource.RLIMIT_DATA, 3_000_000_000)
    )
    assert done.stdout.split() == [b"True", b"False"]


def test_running_out_of_memory_is_not_blamed_on_the_file(write, tmp_path):
    # Half a megabyte on disk, which unpacks to 6 GB.
    names = pa.DictionaryArray.from_arrays(pa.array([0] * 600), ["x" * 10_000_000])
    pq.write_table(pa.table({"id": range(600), "name": names}), tmp_path / "in.parquet", store_schema=False)
    words = ["resolve", "in.parquet", "--rules", write("rules.yaml", RULES), "--out", "out.csv"]
    done = subprocess.run(
        [sys.executable, "-m", "erbench", *words],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=capped(resource.RLIMIT_DATA, 3 << 30),
    )
    assert done.returncode == 2
    assert done.stderr.startswith("error: out of memory")


def test_a_text_too_long_to_measure_is_refused():
    with pytest.raises(InputError, match=r"'name'.*10,000"):
        erbench.resolve(
            pl.DataFrame({"id": [1], "name": ["ab" * 6000]}), {"features": {"f": {"jaro_winkler": "name", "min": 0.9}}}
        )


pieces = st.sampled_from(
    [
        *(b"id", b"name", b"1", b"2", b",", b";", b"\t", b'"', b"\n", b"\r", b" ", b"\0", b"\xe9", b"\xc3\xa9"),
        b"\xef\xbb\xbf",
        b"{",
        b"}",
        b":",
    ]
)


@given(
    st.sampled_from([b"", b"id,name\n", b'{"id": 1, "name": ']),
    st.lists(pieces, max_size=25),
    st.sampled_from(["csv", "jsonl"]),
)
def test_fuzzed_files(tmp_path_factory, start, rest, ending):
    path = (folder := tmp_path_factory.mktemp("fuzz")) / f"in.{ending}"
    path.write_bytes(start + b"".join(rest))
    with suppress(InputError):
        assert erbench.resolve(path, {"features": {"f": ["name"]}}).table["id"].is_unique().all()
    with suppress(InputError):
        found = erbench.clean(path, {"columns": {"name": {"type": "integer"}}}, out=folder / "out")
        assert pl.read_csv(folder / "out/rejected.csv", infer_schema=False).height == found.rejected
    with suppress(InputError):
        assert erbench.suggest_rules(path).startswith("#")


def settings_of(*words):
    names = st.sampled_from([*words, "name", "n", "1", "0.5", "-1", "", "true", "(", "1e999"])
    return st.recursive(
        names, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=3), max_leaves=6
    )


TABLE = pl.DataFrame({"id": [1, 2, 3], "name": ["Eva", "eva", None], "n": ["1", "2.5", "x"]})
CONDITION = settings_of(
    "levenshtein", "jaccard", "bayes", "date", "max", "min", "tokens", "entities", "when", "key", "format", "optional"
)
COLUMN = settings_of(
    "type",
    "date",
    "number",
    "min",
    "max",
    "length",
    "pattern",
    "allowed",
    "outliers",
    "unique",
    "format",
    "unit",
    "lookup",
)
NAMED = settings_of("check", "when", "fix", "key", "determines", "column", "n > 1", "name IS NULL", "n +", "today")
PIPE = st.dictionaries(
    st.sampled_from(sorted(PIPES)),
    settings_of("key", "k", "window", "threshold", "auto", "tfidf", "*", "guide", "model", "columns"),
    max_size=1,
)


@given(st.sampled_from(["features", "combine", "derive", "merge", "split", "sources"]), CONDITION)
def test_fuzzed_rules(section, content):
    with suppress(InputError):
        assert len(erbench.resolve(TABLE, {"features": {"f": "name"}, section: {"g": content}}).table) == 3


@given(COLUMN, NAMED, st.booleans())
def test_fuzzed_checks(tmp_path_factory, column, named, is_element):
    with suppress(InputError):
        rules = {"columns": {"n": column}} if is_element else {"business": {"r": named}}
        assert erbench.clean(TABLE, rules, out=tmp_path_factory.mktemp("fuzz"), fix=True).rows == 3


@given(PIPE, st.integers(0, 4))
def test_fuzzed_pipelines(pipe, place):
    pipes = ["preprocess", {"standard": {"key": "name"}}, {"compare": {"name": "equal"}}, "fellegi_sunter", "closure"]
    pipes[place] = pipe
    with suppress(InputError):
        assert len(erbench.dedupe(TABLE, pipeline={"pipes": pipes}).table) == 3


@given(st.text("0123456789.,-+ /:()eE$MarT²٣", max_size=14))
def test_fuzzed_numbers_and_dates(text):
    for number in number_readings(text).values():
        assert number_readings(repr(number))["."] == number
    for day in date_readings(text).values():
        assert set(date_readings(day.isoformat()).values()) == {day}


COMMANDS = {
    "resolve": "resolve in.csv --rules rules.yaml --out out/clean.csv --merged out/merged.parquet",
    "dedupe": "dedupe in.csv --column name --out out/clean.csv --keep-columns",
    "clean": "clean in.csv --rules checks.yaml --out out",
    "generate": "generate persons --records 5000 --out out/clean.csv",
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_disk_keeps_the_earlier_result(name, write, tmp_path):
    erbench.generate("clients", 3000, out=tmp_path / "in.csv")
    write("rules.yaml", RULES)
    write("checks.yaml", "columns: {name: text}")
    earlier, words = write("out/clean.csv", "earlier"), [sys.executable, "-B", "-m", "erbench", *COMMANDS[name].split()]
    subprocess.run(words, cwd=tmp_path, capture_output=True, check=True)  # so that no kernel is left to be saved
    files = {path: path.read_bytes() for path in earlier.parent.iterdir()}
    done = subprocess.run(
        words, cwd=tmp_path, capture_output=True, text=True, preexec_fn=capped(resource.RLIMIT_FSIZE, 100_000)
    )
    assert done.returncode == 2
    assert re.fullmatch("error: out.*cannot write.*\n", done.stderr)
    assert {path: path.read_bytes() for path in earlier.parent.iterdir()} == files


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_kill_keeps_the_earlier_result_and_the_next_run_clears_its_draft(ending, write, tmp_path):
    out = write("out.csv", "earlier")
    with subprocess.Popen(
        [sys.executable, "-m", "erbench", "generate", "clients", "--records", "50000000", "--out", out]
    ) as run:
        while len(list(tmp_path.iterdir())) < 2 and run.poll() is None:
            time.sleep(0.02)
        erbench.generate("clients", 1, out=out)  # a second run, which must leave the first one's draft alone
        assert len(list(tmp_path.iterdir())) == 2
        run.send_signal(ending)
    assert len(pl.read_csv(out)) == 1
    assert ending == signal.SIGKILL or list(tmp_path.iterdir()) == [out]
    erbench.generate("clients", 2, out=out)
    assert list(tmp_path.iterdir()) == [out]
