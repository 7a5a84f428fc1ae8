"""A competitor that is only a command."""

import json
import sys
from pathlib import Path

import polars as pl
import pytest

import erbench
from erbench.experiments.runner.command import CommandCall
from erbench.experiments.runner.composing import compose
from erbench.experiments.runner.running import run_experiment

BY_NAME = """cp "$1" seen.csv; awk -F, 'NR == 1 {print "id,entity"} NR > 1 {print $1 "," $2}' "$1" > "$2"\n"""
MINE = "+algorithms.mine.command=[sh,match.sh,'{input}','{out}']"
OWN = "experiment=own", "algorithm=[]", "dataset.path=a.csv", "cases.own=rules.yaml", "size.repeats=1"


@pytest.fixture(autouse=True)
def files(write, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write("a.csv", "id,name,person\n1,Ann,x\n2,Bob,y\n03,Ann,x\n")
    write("rules.yaml", "features: {name: [name]}")
    write("match.sh", BY_NAME)


def run(*overrides):
    return run_experiment(compose(overrides), report=lambda folder, studies: None)


def options(*command, **others):
    return {"command": list(command), "format": "csv"} | others


def call(*command, tables, **others):
    Path("data").mkdir()
    paths = [Path(f"data/{number}.parquet") for number in range(len(tables))]
    for path, table in zip(paths, tables, strict=True):
        pl.DataFrame(table).write_parquet(path)
    return CommandCall(options(*command, **others), Path("data"), paths, Path())


@pytest.mark.slow
def test_it_is_judged_without_seeing_the_gold_and_an_edit_makes_its_run_new(write):
    settings = *OWN, MINE, "+dataset.truth.own=person", "out='an $(odd) folder'"
    [first] = run(*settings)
    assert (first.status, first.checked_by, first.scores["pairwise"]["f1"]) == ("ok", "oracle", 1)
    assert pl.read_csv("seen.csv").columns == ["id", "name"]
    assert run(*settings) == [first]
    write("match.sh", BY_NAME.replace('"," $2', '"," $1'))
    assert [again.status for again in run(*settings)] == ["wrong"]


@pytest.mark.slow
def test_it_links_two_files_with_no_rules(write):
    write("b.csv", "id,name,town\n1,Robert,Eger\n7,Ann,Pécs\n")
    write("gold.csv", "id1,id2\na:1,b:7\na:03,b:7\na:2,b:1\n")
    [only] = run("experiment=quality", "algorithm=[]", "dataset.path=[a.csv,b.csv]", "dataset.gold=gold.csv", MINE)
    assert (only.scores["pairwise"]["precision"], only.scores["pairwise"]["recall"]) == (1, 0.75)
    assert pl.read_csv("seen.csv")["source"].to_list() == [1, 1, 1, 2, 2]


@pytest.mark.slow
def test_its_memory_and_time_are_the_commands(write):
    write("large.py", "import subprocess, sys\nheld = b'x' * 200_000_000\nsubprocess.run(['sh', *sys.argv[1:]])")
    large = f"+algorithms.large.command=['{sys.executable}',large.py,match.sh,'{{input}}','{{out}}']"
    small, large = run(*OWN, MINE, large, "clock=process")
    assert small.peak_mb < 60
    assert large.peak_mb > 200
    assert small.seconds == small.process_seconds


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "setting", "status", "error"),
    [
        ("echo no licence >&2; echo '  at main' >&2; exit 3", MINE, "failed", "sh ended with exit code 3 | no licence"),
        ("cat", MINE, "failed", "it wrote nothing to {out}."),
        ("", MINE.replace("sh,", "./absent,", 1), "failed", "./absent cannot be started: No such file or directory"),
        ("sleep 600", f"{MINE} size.timeout=0.5", "timeout", "past the limit of 0.5 s"),
    ],
)
def test_a_failure_is_a_run_that_says_why(script, setting, status, error, write):
    write("match.sh", script)
    assert [(only.status, only.error) for only in run(*OWN, *setting.split())] == [(status, error)]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("id,cluster\n1,1\n2,1\n", "its answer: there is no column 'entity'"),
        ("id,entity\n1,1\n2.0,1\n", "its answer, line 3: the input has no such id"),
        ("id,entity\n1,1\n,1\n", "its answer, line 3: the input has no such id"),
        ("id,entity\n1,1\n1,1\n", "its answer, line 3: this row stands twice"),
        ("id,entity\n1,1\n1,2\n", "only 1 of the 2 records"),
        ("id,entity\n1,1\n", "only 1 of the 2 records"),
        ("id,entity\n", "only 0 of the 2 records"),
        ("", "its answer: .*empty"),
    ],
)
def test_a_malformed_answer_is_refused(answer, message, write):
    made = call("{out}", tables=[{"id": ["1", "2"]}])
    write(made.words[0], answer)
    with pytest.raises(erbench.InputError, match=message):
        made.convert_answer(Path("out.parquet"))


@pytest.mark.parametrize(("ending", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet)])
def test_placeholders_are_filled_in_once_and_other_text_stays(ending, read):
    tables = [{"id": ["a"], "source": ['web, "old"']}, {"id": ["b"], "town": ["Pécs"]}]
    pl.DataFrame({"id1": ["a"], "id2": ["b"], "match": [True]}).write_parquet(labels := Path("training.parquet"))
    words = "{print} $HOME", "--name={name}", "{cut}", "{labels}", "{input}", "{inputs}"
    made = call(*words, tables=tables, name="{out}; *", cut=0.5, labels=labels, format=ending)
    assert made.words[:3] == ["{print} $HOME", "--name={out}; *", "0.5"]
    given, together, *apart = map(read, made.words[3:])
    assert given.rows() == [("a", "b", True)]
    assert together.rows() == [("a", 'web, "old"', None, 1), ("b", None, "Pécs", 2)]
    assert [table.to_dict(as_series=False) for table in apart] == tables


def test_rules_are_handed_over_as_json():
    pl.DataFrame({"key": [1]}).write_parquet("data.parquet")
    rules = {"id": "key", "features": {"name": ["name"]}}
    made = CommandCall(options("{rules}"), Path("data.parquet"), rules, Path())
    assert json.loads(Path(made.words[0]).read_text()) == rules


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("+algorithms.mine.command=[sh,match.sh]", "it needs '{input}' and '{out}'"),
        (f"{MINE} +algorithms.mine.function=a:b", "or else its command"),
        (f"{MINE} +algorithms.mine.format=xml", "csv, parquet"),
        (f"{MINE} +algorithms.mine.grid.cut=[1,2]", "add '{cut}'"),
        (f"{MINE} +algorithms.mine.depends_on=[lib]", "no file or folder lib"),
        ("+algorithms.indexed.depends_on=[lib]", "no file or folder lib"),
        (f"{MINE} experiment=components algorithm=[]", "this study does not score"),
    ],
)
def test_a_misfit_is_refused_before_any_run(overrides, message):
    with pytest.raises(erbench.InputError, match=message):
        run(*overrides.split())
