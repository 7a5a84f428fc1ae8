"""`--merged`, `--keep-columns`, and the count of conflicts."""

import numpy as np
import polars as pl
import pytest

import erbench
from answers import ALGORITHMS, DISTRIBUTED

CLIENTS = """id,ssn,name,phone,city,updated
1,7,EVA KISS,555,Oslo,13/01/2020 9:00 PM
2,7,Eva Kiss,N/A,Bern,13/01/2020 10:00
10,7,Eva Kiss,0102,,01/02/2021
4,7,Eva Maria Kiss,555 ,Bern,
5,8, Bo,-,,
"""
RULES = {"features": {"ssn": ["ssn"]}}


@pytest.mark.parametrize(
    ("policy", "column", "expected"),
    [
        ("most_frequent", "name", ["Eva Kiss", " Bo"]),
        ("most_frequent", "city", ["Bern", None]),
        ("longest", "name", ["Eva Maria Kiss", " Bo"]),
        ("all", "phone", ["555 | 0102", None]),
        ({"newest": "updated"}, "city", ["Oslo", None]),
        ({"newest": "updated"}, "phone", ["0102", None]),
        ({"newest": "id"}, "city", ["Bern", None]),
    ],
)
@pytest.mark.parametrize("at_once", [1, 10])
def test_a_policy_in_any_row_order(policy, column, expected, at_once, tmp_path, monkeypatch):
    monkeypatch.setattr("erbench.output.merged_records._ENTITIES_AT_ONCE", at_once)
    table, written = pl.read_csv(CLIENTS.encode(), infer_schema=False), set()
    for seed in range(5):
        shuffled = table.sample(fraction=1, shuffle=True, seed=seed)
        erbench.resolve(shuffled, {**RULES, "merge": {column: policy}}, merged=tmp_path / "merged.csv")
        written.add((tmp_path / "merged.csv").read_bytes())
    [content] = written
    merged = pl.read_csv(content, infer_schema=False)
    assert merged[:, :3].rows() == [("1", "4", "1 | 2 | 4 | 10"), ("5", "1", "5")]
    assert merged[column].to_list() == expected


def test_times_in_other_zones_are_put_in_order(tmp_path):
    times = ["2020-01-01T12:00:00+05:30", "2020-01-01T07:00Z", "2020-01-01 12:30 AM"]
    table = pl.DataFrame({"id": [1, 2, 3], "ssn": 7, "city": ["a", "b", "c"], "at": times})
    erbench.resolve(table, {**RULES, "merge": {"*": {"newest": "at"}}}, merged=tmp_path / "merged.parquet")
    assert pl.read_parquet(tmp_path / "merged.parquet")["city"].to_list() == ["b"]


@pytest.mark.parametrize("algorithm", ALGORITHMS + DISTRIBUTED, indirect=True)
def test_kept_columns_of_several_sources(algorithm, write, tmp_path):
    one = write("a.csv", 'No,ssn,entity,note,note,\n1,7,x," =1,",p,q\n\n2,8,,,,\n')
    other = write("b.csv", "id,Tax,NOTE,extra\n1,7,r,s\n")
    rules = {**RULES, "sources": {"a": {"id": "No"}, "b": {"ssn": "Tax"}}}
    outputs = {"out": tmp_path / "out.csv", "merged": tmp_path / "merged.csv"}
    erbench.resolve([one, other], rules, algorithm=algorithm, keep_columns=True, **outputs)
    header, *rows = outputs["out"].read_text().splitlines()
    assert header == "id,entity,source,ssn,entity_2,note,note_2,column 6,extra"
    assert sorted(row.replace('""', "") for row in rows) == [
        '1,a:1,a,7,x," =1,",p,q,',
        "1,a:1,b,7,,r,,,s",
        "2,a:2,a,8,,,,,",
    ]
    assert outputs["merged"].read_text().splitlines()[1] == 'a:1,2,a:1 | b:1,7,x," =1,",p,q,s'


@pytest.mark.parametrize(
    ("merge", "merged", "message"),
    [
        ({"nmae": "longest"}, "merged.csv", "merge.nmae: there is no column 'nmae'. Did you mean 'name'"),
        ({"city": {"newest": "name"}}, "merged.csv", "column 'name': no cell is a date"),
        ({}, "out.csv", "two outputs have this name"),
        ({}, "in.csv", "replace an input"),
    ],
)
def test_a_fault_leaves_neither_file(merge, merged, message, write, tmp_path):
    with pytest.raises(erbench.InputError, match=message):
        erbench.resolve(
            write("in.csv", CLIENTS), {**RULES, "merge": merge}, out=tmp_path / "out.csv", merged=tmp_path / merged
        )
    assert [file.name for file in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.parametrize("algorithm", ALGORITHMS + DISTRIBUTED, indirect=True)
@pytest.mark.parametrize("more", [{}, {"split": {"bridges_below": 0.5}}])
def test_the_summary_counts_entities_with_several_values_of_an_id(algorithm, more):
    table = pl.DataFrame({"id": range(6), "ssn": ["1", "2", "3", None, "x", "X "], "a": list("ppqqrr"), "b": "b"})
    rules = {"features": {"ssn": ["ssn"], "both": ["a", "b"]}, **more}
    assert erbench.resolve(table, rules, algorithm=algorithm).summary.conflicts == {"ssn": 1}


@pytest.mark.parametrize("a", ["a", {"exact": "a"}, ["a", "c"]])
def test_conflicts_are_those_of_the_definition(a):
    rng = np.random.default_rng(0)
    cells = {name: [f"{rng.choice(['x', 'X'])}{n}" for n in rng.integers(0, 9000, 3000)] for name in "abc"}
    table = (
        pl.DataFrame(cells).with_columns(pl.when(pl.Series(rng.random(3000) < 0.8)).then(pl.all())).with_row_index("id")
    )
    result = erbench.resolve(table, {"features": {"a": [a], "b": ["b"]}, "identifiers": ["a", "b", "c"]})
    values = table.drop("id").group_by(result.table["entity"]).agg(pl.all().drop_nulls().str.to_lowercase().n_unique())
    assert result.summary.conflicts == {name: (values[name] > 1).sum() for name in "abc"}


def test_a_file_with_no_rows_and_a_header_in_capitals(write, tmp_path):
    rules = {**RULES, "merge": {"city": {"newest": "updated"}}}
    result = erbench.resolve(
        write("in.csv", "ID,SSN,CITY,UPDATED\n"), rules, merged=tmp_path / "m.csv", keep_columns=True
    )
    assert result.table.columns == ["id", "entity", "ssn", "CITY", "UPDATED"]
    assert (tmp_path / "m.csv").read_text() == "entity,records,id,ssn,CITY,UPDATED\n"
