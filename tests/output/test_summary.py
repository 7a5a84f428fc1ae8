import numpy as np
import polars as pl
import pytest

import erbench
from answers import ALGORITHMS
from erbench.algorithms import Closure


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_summary(algorithm, write):
    crm = write("crm.csv", "id,ssn,phone,mobile\n1,7,,000\n2,7,000,000\n3,N/A,000,\n4,n/a,5,\n5,N/A,,\n")
    shop = write("shop.csv", "id,ssn_no,phone,mobile\n1,7,5,\n")
    rules = {"features": {"ssn": ["ssn"], "phone": [["phone", "mobile"]]}}
    summary = erbench.resolve([crm, shop], rules, algorithm=algorithm).summary
    assert (summary.records, summary.entities, summary.sizes) == (6, 3, {1: 1, 2: 1, 3: 1})
    in_turn = [("ssn", 2, 1), ("phone", 5, 2)]
    assert summary.features == {"relational": [("ssn", 2, None), ("phone", 5, None)], "disk-index": []}.get(
        algorithm, in_turn
    )
    assert summary.linking_values == [("phone", "000", 3), ("ssn", "7", 2), ("phone", "5", 2)]
    assert summary.markers == {"ssn": {"N/A": 2, "n/a": 1}}
    assert summary.notes == [
        f"{shop}: no column 'ssn', so it is missing there. Did you mean 'ssn_no'? Then map it under `sources`."
    ]


@pytest.mark.parametrize(("comparisons", "features"), [(0, []), (10**6, [("f", 100, 99)])])
def test_the_summary_compares_no_more_than_an_algorithm_that_tells_no_links(comparisons, features, monkeypatch):
    def nothing_matches(rules, source):
        return Closure(np.arange(len(source), dtype=np.int32), comparisons)

    monkeypatch.setattr("erbench.algorithms.summarise._FEW_PAIRS", 10, raising=False)
    data = pl.DataFrame({"id": range(100), "a": [f"{n:02}" for n in range(100)]})
    rules = {"features": {"f": [{"levenshtein": "a", "max": 1}]}}
    summary = erbench.resolve(data, rules, algorithm=nothing_matches).summary
    assert (summary.entities, summary.features) == (100, features)


def test_linking_values_are_found_in_late_blocks_after_empty_rows(write, monkeypatch):
    monkeypatch.setattr("erbench.tables.delimited.BLOCK_BYTES", 50)
    rows = [f"{size}-{copy},held by {size}\n\n" for size in range(1, 10) for copy in range(size)]
    summary = erbench.resolve(write("in.csv", "id,a\n" + "".join(rows)), {"features": {"a": ["a"]}}).summary
    assert summary.linking_values == [("a", f"held by {size}", size) for size in (9, 8, 7, 6, 5)]


PASTED = "ID,a\n1,x\nID,a\nTom,x\nTotal,\n"


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, "mapreduce"])
def test_a_total_and_a_second_header_are_kept_and_named(algorithm, write):
    options = {"runner": "inline"} if algorithm == "mapreduce" else {}
    result = erbench.resolve(write("in.csv", PASTED), {"features": {"a": ["a"]}}, algorithm=algorithm, **options)
    assert len(result.table) == 4
    assert [note.split("'")[1] for note in result.summary.notes] == ["ID", "Total"]


def test_dedupe_and_add_name_them_too(write, tmp_path):
    table = write("in.csv", PASTED)
    added = erbench.add(tmp_path / "store", table, rules={"features": {"a": ["a"]}})
    for notes in (erbench.dedupe(table).notes, added.summary.notes):
        assert [note.split("'")[1] for note in notes] == ["ID", "Total"]


def test_zeros_are_no_marker_where_they_are_read_as_a_number(write):
    data = write("in.csv", "id,amount,code\n1,0000,0000\n2,0.5,7\n3,N/A,8\n")
    summary = erbench.resolve(data, {"features": {"near": [{"within": "amount", "max": 1}], "code": ["code"]}}).summary
    assert (summary.entities, summary.markers) == (2, {"amount": {"N/A": 1}, "code": {"0000": 1}})
