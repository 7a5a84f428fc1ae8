"""The cells of a removed or replaced record are in no file of its store."""

import os
import random
import string

import numpy as np
import polars as pl
import pytest
from store_bytes import as_kills_would_leave, traces

import erbench
from erbench.algorithms.disk_index.storage.sorted_table import among
from erbench.algorithms.disk_index.store import opened
from erbench.core.digests import digest_texts
from erbench.features import Batch
from erbench.rules import load_rules

FILES = {"manifest", "data.bin"}
RULES = {
    "derive": {"domain": ["mail", {"extract": "@(.*)"}]},
    "features": {
        "mail": ["domain"],
        "name": [{"levenshtein": "name", "max": 1}],
        "note": [{"python": "plugins:SameLetters"}],
        "pair": ["home"],
    },
}


def people(ids, seed):
    """Each cell is a random word of its own, but that records come in pairs with one `home`."""
    rng = random.Random(seed)

    def words():
        return ["".join(rng.choices(string.ascii_letters, k=rng.randint(9, 15))) for _ in ids]

    cells = {"name": words(), "mail": [f"me@{word}" for word in words()], "a": words(), "b": words()}
    return pl.DataFrame({"id": list(ids), **cells, "home": [f"home {number // 2}" for number in ids]})


def secrets(table):
    """Even the start of a cell, which is what a neighbour's padding would keep."""
    return {cell.removeprefix("me@")[:7] for column in ("name", "mail", "a", "b") for cell in table[column]}


def test_removed_and_replaced_cells_are_gone_and_the_others_are_found(tmp_path):
    table = people(range(1100), 0)
    for start, end in ((0, 30), (30, 1100)):
        erbench.add(tmp_path, table[start:end], rules=RULES)
    assert traces(tmp_path, secrets(table[25:35])) == secrets(table[25:35])
    edges = [0, 29, 30, 286, 1053, 1054, 1099]  # of chunks
    erbench.remove(tmp_path, edges)
    assert not traces(tmp_path, secrets(table[edges]))
    erbench.add(tmp_path, fixed := people(range(100, 700), 1), replace=True)
    assert not traces(tmp_path, secrets(table[100:700:9]))
    assert traces(tmp_path, secrets(fixed[:5])) == secrets(fixed[:5])
    erbench.remove(tmp_path, erbench.export(tmp_path))
    assert not traces(tmp_path, secrets(table[::20]) | secrets(fixed[::20]) | {"home 1"})


def test_a_refused_add_leaves_no_cell(tmp_path):
    erbench.add(tmp_path, people(range(20), 0), rules=RULES)
    erbench.remove(tmp_path, 3)  # so that there is a free place to write to
    with pytest.raises(erbench.InputError, match="more than once"):
        erbench.add(tmp_path, refused := people(range(19, 35), 1))
    assert not traces(tmp_path, secrets(refused))


def test_a_run_that_keeps_no_store_has_its_cells_in_no_file_that_a_kill_would_leave(tmp_path):
    table, scratch = people(range(4), 0), tmp_path / "scratch"
    scratch.mkdir()
    with as_kills_would_leave(scratch) as copies:
        erbench.resolve(table, {"features": {"f": ["name"]}}, algorithm="disk-index", scratch=str(scratch))
    assert copies
    assert not any(file for copy in copies for file in copy.iterdir())


def test_erased_places_are_used_again(tmp_path):
    erbench.add(tmp_path, people(range(1000), 0), rules={"features": {"f": ["name", "mail"]}})
    size = (tmp_path / "data.bin").stat().st_size
    for record in range(12):
        erbench.remove(tmp_path, record)
    assert (tmp_path / "data.bin").stat().st_size < 3 * size


def test_no_digest_of_a_removed_record_stays_either(tmp_path, monkeypatch):
    """Not of its id, its values or its keys, in either tier of a table, or as the bound of a page."""
    monkeypatch.setattr("erbench.algorithms.disk_index.storage.tiered_table._MOST_RECENT", 500)
    near = {"when": [{"levenshtein": "a", "max": 1, "index": "deletion"}]}
    table, rules = people(range(3000), 0), load_rules({"features": {"f": ["name"], "g": ["home"], "h": near}})
    for part in (table[400:], table[:400]):
        erbench.add(tmp_path, part, rules=rules)
    batch = Batch(table.cast(pl.String).to_arrow().to_batches()[0], "table", rules.markers)
    with opened(tmp_path) as index:
        similar = rules.features[2].planned(index.facts["keys 2"]["plan"])
    keys = similar.keys(similar.values(batch).tuples)
    words = np.concatenate([digest_texts(batch.cells["id"]), rules.features[0].values(batch).digests, keys.digests])[
        :, 0
    ]
    owners = np.concatenate([np.arange(3000), np.arange(3000), keys.owners])

    def kept():
        """For each word, whether it stands at any byte of any file, in either byte order."""
        data = b"".join(file.read_bytes() for file in tmp_path.iterdir())
        there = np.sort(np.concatenate([np.frombuffer(data, "u8", len(data) // 8 - 1, at) for at in range(8)]))
        return among(words, there) | among(words.byteswap(), there)

    assert kept().all()
    erbench.remove(tmp_path, range(1000))
    assert (kept() == (owners >= 1000)).all()
    assert erbench.remove(tmp_path, 2000).changes.row(1) == ("renamed", "2000", "2001", None)
    assert {file.name: file.stat().st_mode & 0o077 for file in tmp_path.iterdir()} == dict.fromkeys(FILES, 0)


@pytest.mark.parametrize("condition", [{"jaccard": "name", "min": 0.6}, {"jaro_winkler": "name", "min": 0.95}])
def test_a_common_token_leaves_the_plan_with_its_last_value(condition, tmp_path, monkeypatch):
    monkeypatch.setattr("erbench.algorithms.disk_index.similarity_index._CHUNK", 1)
    monkeypatch.setattr("erbench.algorithms.disk_index.storage.chunks._CHUNKS_AT_ONCE", 1)
    table = pl.DataFrame({"id": range(5), "name": ["zq abc", "abc def", "def ghi", "ghi abc", "def zq"]})
    rules = load_rules({"features": {"f": {"when": [condition], "key": [condition]}}})
    erbench.add(tmp_path, table, rules=rules)
    [measure] = rules.features[0].conditions

    def tokens(rows):
        batch = Batch(rows.cast(pl.String).to_arrow().to_batches()[0], "table", rules.markers)
        return set(measure.tokens(measure.values(batch).tuples).tolist())

    def listed():
        with opened(tmp_path) as index:
            return index.facts["keys 0"]["plan"]["common"]

    common, secret = listed(), tokens(table) - tokens(table[1:4])
    assert set() < secret < set(common)
    erbench.remove(tmp_path, 0)
    assert listed() == common
    erbench.remove(tmp_path, 4)
    assert listed() == [token for token in common if token not in secret]
    assert erbench.add(tmp_path, pl.DataFrame({"id": [5], "name": ["abc def f"]})).entities == 3


@pytest.mark.slow
@pytest.mark.parametrize("step", ["remove", "replace"])
def test_after_a_kill_at_any_write_the_next_command_finishes_the_erasure(step, tmp_path):
    store, table, fixed = tmp_path / "store", people(range(12), 0), people([4], 1)
    erbench.add(store, table, rules={"features": {"name": RULES["features"]["name"], "pair": ["home"]}})
    erbench.remove(store, 11)
    before, old, new = erbench.export(store).rows(), {table["name"][4]}, {fixed["name"][0]}
    with as_kills_would_leave(store) as copies:
        if step == "replace":
            erbench.add(store, fixed, replace=True)
        else:
            erbench.remove(store, 4)
    outcomes = {tuple(before): old, tuple(erbench.export(store).rows()): new if step == "replace" else set()}
    seen = set()
    for copy in copies:
        found_before_opening = traces(copy, old)
        rows = tuple(erbench.export(copy).rows())
        assert traces(copy, old | new) == outcomes[rows]
        assert {file.name for file in copy.iterdir()} == FILES
        seen.add((rows == tuple(before), bool(found_before_opening)))
        erbench.remove(copy, 5)  # of which the killed step may have written a second copy
        assert not traces(copy, {table["name"][5]})
    assert seen == {(True, True), (False, True), (False, False)}


def test_a_failure_to_erase_is_not_called_a_failure_to_remove(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("no more writes")

    erbench.add(tmp_path, table := people(range(4), 0), rules=RULES)
    with monkeypatch.context() as patch:
        patch.setattr(os, "ftruncate", fail)
        with pytest.raises(erbench.InputError, match="the change was made, but old cells may not have been erased"):
            erbench.remove(tmp_path, 0)
    assert len(erbench.export(tmp_path)) == 3
    assert not traces(tmp_path, secrets(table[:1]))
