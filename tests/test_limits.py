"""Input past a limit is refused quickly, any input at all gets an answer or a message, and a fault loses nothing."""

import csv
import io
import json
import re
import resource
import signal
import subprocess
import sys
import time
import zipfile
from datetime import date
from decimal import Decimal

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import erbench
from erbench import InputError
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


@pytest.mark.slow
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


def test_the_budget_is_half_of_a_cap_on_the_process():
    script = "from erbench.core.memory import MemoryBudget as B; print(B().has(800_000_000), B().has(1_000_000_000))"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, preexec_fn=capped(resource.RLIMIT_DATA, 3_000_000_000)
    )
    assert done.stdout.split() == [b"True", b"False"]


@pytest.mark.slow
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


def answer_or_refusal(call, is_sound, *places):
    """Return what a call gives, or None if it refuses. Only doubtful input may be refused, and by naming a place."""
    try:
        return call()
    except InputError as error:
        refusal = str(error)
    assert not is_sound, f"sound input was refused: {refusal}"
    assert any(place in refusal for place in places), f"the refusal names none of {places}: {refusal}"
    return None


def partition(table):
    return sorted(table.group_by("entity").agg(pl.col("id").sort())["id"].to_list())


PIECES = [b"id", b"name", b"1", b"2", b",", b";", b"\t", b'"', b"\n", b"\r", b" ", b"{", b"}", b":"]
PIECES += [b"\0", b"\xe9", b"\xc3\xa9", b"\xef\xbb\xbf"]
NAMES = st.lists(st.sampled_from(["7", "12", "Eva", "eva ", "é", "", "a,b", 'a "b"', "a\nb", "a;b"]), max_size=5)


def serialised(names, ending):
    rows = [{"id": f"r{number}", "name": name} for number, name in enumerate(["7", *names])]
    if ending == "jsonl":
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
    writer = csv.DictWriter(text := io.StringIO(), ["id", "name"])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def sound_records(content, ending):
    """Return each id's name as the standard library reads it, or None if the file is open to any doubt."""
    try:
        text = content.decode()
        if ending == "jsonl":
            rows = [json.loads(line) for line in text.removesuffix("\n").split("\n")]
        else:
            rows = list(csv.DictReader(io.StringIO(text, newline=""), strict=True))
    except (ValueError, csv.Error):
        return None
    if not rows or re.search('[\0\ufeff]|(^|[,\r\n])[ \t]+"', text):  # erbench lets a quote after spaces open a cell
        return None
    if not all(isinstance(row, dict) and list(row) == ["id", "name"] for row in rows):
        return None
    if not all(isinstance(cell, str) for row in rows for cell in row.values()):
        return None
    records = {row["id"]: row["name"] for row in rows if row["id"].strip()}
    return records if len(records) == len(rows) else None


@given(
    NAMES,
    st.sampled_from(["csv", "jsonl"]),
    st.integers(0, 120),
    st.lists(st.sampled_from(PIECES), max_size=2) | st.lists(st.sampled_from(PIECES), max_size=25),
    st.booleans(),
)
@example(["a\nb", "Eva", "eva "], "csv", 0, [], False)
@example(["a\nb", "Eva", "eva "], "jsonl", 0, [], False)
def test_fuzzed_files(tmp_path_factory, names, ending, place, junk, is_cut_off):
    """A sound file gets junk put into it, or in place of its end. It may well stay sound."""
    path, content = (folder := tmp_path_factory.mktemp("fuzz")) / f"in.{ending}", serialised(names, ending)
    path.write_bytes(content[:place] + b"".join(junk) + (b"" if is_cut_off else content[place:]))
    records = sound_records(path.read_bytes(), ending)
    resolved, cleaned, suggested = (
        answer_or_refusal(call, bool(records), path.name)
        for call in (
            lambda: erbench.resolve(path, {"features": {"f": ["name"]}}),
            lambda: erbench.clean(path, {"columns": {"name": {"allowed": ["7", "Eva"]}}}, out=folder / "out"),
            lambda: erbench.suggest_rules(path),
        )
    )
    assert resolved is None or resolved.table["id"].is_unique().all()
    assert cleaned is None or pl.read_csv(folder / "out/rejected.csv", infer_schema=False).height == cleaned.rejected
    assert suggested is None or suggested.startswith("#")
    if records:
        entities = {}
        for record, name in records.items():
            entities.setdefault(" ".join(name.casefold().split()) or (record,), []).append(record)
        assert partition(resolved.table) == sorted(map(sorted, entities.values()))
        assert cleaned.rows == len(records)
        assert cleaned.rejected == sum(name.strip() not in ("7", "Eva", "") for name in records.values())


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


TOGETHER, APART = [["1", "2"], ["3"]], [["1"], ["2"], ["3"]]


def absent(setting):
    """Return what a refusal may say of each word in a setting that is no column of the table."""
    return [f"no column {word!r}" for word in re.findall("'(.*?)'", repr(setting)) if word not in TABLE.columns]


def with_sound_examples(*cases):
    """Add inputs that are known to be sound to a fuzz test. The last item of each is the right answer."""

    def decorate(test):
        for case in cases:
            test = example(*case)(test)
        return test

    return decorate


@given(st.sampled_from(["features", "combine", "derive", "merge", "split", "sources"]), CONDITION, st.none())
@with_sound_examples(
    ("features", ["n", "name"], APART),
    ("features", [["n", "name"]], TOGETHER),
    ("features", {"levenshtein": "name", "max": "1"}, TOGETHER),
    ("features", {"jaccard": "name", "min": "0.5", "tokens": "1"}, TOGETHER),
    ("features", {"bayes": "name", "entities": "1", "min": "0.5"}, TOGETHER),
    ("features", {"when": ["name", "n"], "key": ["n"]}, APART),
    ("combine", ["name", {"optional": "n"}], APART),
    ("derive", ["n", "digits"], APART),
    ("sources", {"n": "name"}, APART),
)
def test_fuzzed_rules(section, content, entities):
    rules = {"features": {"f": "n"}, section: {"g": content}}
    found = answer_or_refusal(
        lambda: erbench.resolve(TABLE, rules), entities is not None, section, "'g'", *absent(content)
    )
    assert found is None or found.table["id"].to_list() == ["1", "2", "3"]
    assert entities is None or partition(found.table) == entities


@given(st.tuples(st.just("columns"), COLUMN) | st.tuples(st.just("business"), NAMED), st.none())
@with_sound_examples(
    (("columns", "number"), 1),
    (("columns", {"type": "number", "max": "1"}), 2),
    (("columns", {"length": "1"}), 1),
    (("columns", {"pattern": "1"}), 2),
    (("columns", {"allowed": ["1", "2.5", "x"], "unique": "true"}), 0),
    (("business", {"check": "name IS NULL"}), 2),
    (("business", {"when": "name IS NOT NULL", "check": "n > 1"}), 2),  # and the x among numbers
    (("business", {"key": "n", "determines": "name"}), 0),
)
def test_fuzzed_checks(tmp_path_factory, setting, rejected):
    (section, content), out = setting, tmp_path_factory.mktemp("fuzz")
    places = section, "'n'", ": n.", ": n:", *absent(content)
    rules = {section: {"n": content}}
    found = answer_or_refusal(lambda: erbench.clean(TABLE, rules, out=out, fix=True), rejected is not None, *places)
    assert found is None or found.rows == 3
    assert rejected is None or found.rejected == rejected


@given(PIPE, st.integers(0, 4), st.none())
@with_sound_examples(
    ({"preprocess": {"columns": ["name"]}}, 0, TOGETHER),
    ({"standard": {"key": "n"}}, 1, APART),
    ({"top_k": {"k": "1"}}, 1, TOGETHER),
    ({"compare": {"name": "tfidf"}}, 2, TOGETHER),
    ({"closure": {"threshold": "1"}}, 4, APART),
)
def test_fuzzed_pipelines(pipe, place, entities):
    pipes = ["preprocess", {"standard": {"key": "name"}}, {"compare": {"name": "equal"}}, "fellegi_sunter"]
    pipes.append({"closure": {"threshold": "0.001"}})  # so low that every candidate pair matches
    pipes[place] = pipe
    found = answer_or_refusal(
        lambda: erbench.dedupe(TABLE, pipeline={"pipes": pipes}), entities is not None, "pipes", *pipe, *absent(pipe)
    )
    assert found is None or found.table["id"].to_list() == ["1", "2", "3"]
    assert entities is None or partition(found.table) == entities


@given(st.text("0123456789.,-+ /:()eE$MarT²٣", max_size=14))
def test_fuzzed_numbers_and_dates(text):
    for number in number_readings(text).values():
        assert number_readings(str(number))["."] == number
    for day in date_readings(text).values():
        assert set(date_readings(day.isoformat()).values()) == {day}


@given(st.integers(-(10**12), 10**12), st.dates(date(1900, 1, 1), date(2099, 12, 31)))
def test_sound_numbers_and_dates_are_read(cents, day):
    assert number_readings(f"{cents / 100:,.2f}") == {".": Decimal(cents) / 100}
    assert set(date_readings(f"{day:%d %B %Y}").values()) == {day}


COMMANDS = {
    "resolve": "resolve in.csv --rules rules.yaml --out out/clean.csv --merged out/merged.parquet",
    "dedupe": "dedupe in.csv --column name --out out/clean.csv --keep-columns",
    "clean": "clean in.csv --rules checks.yaml --out out",
    "generate": "generate persons --records 5000 --out out/clean.csv",
}


@pytest.mark.slow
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


@pytest.mark.slow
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
