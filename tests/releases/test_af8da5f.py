"""What users stored with commit af8da5f still opens."""

import shutil
import tarfile
from pathlib import Path

import pytest
from release_files import entities, leaves, pairs, rows, runs_in
from typer.testing import CliRunner

import erbench
from erbench.cli import app

RELEASE = Path(__file__).parent / "af8da5f"


@pytest.fixture
def stores(tmp_path):
    """A folder with a fresh copy of each store."""
    with tarfile.open(RELEASE / "stores.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize("store", ["store", "store_by_source", "store_with_model"])
def test_a_store_exports_the_same_records_and_names(store, stores):
    erbench.export(stores / store, stores / "out.csv")
    assert rows(stores / "out.csv") == rows(RELEASE / f"{store}_entities.csv")


def test_a_store_opens_under_a_name_that_is_not_utf8(stores):
    erbench.export((stores / "store").rename(stores / "caf\udce9"), stores / "out.csv")
    assert rows(stores / "out.csv") == rows(RELEASE / "store_entities.csv")


def test_a_store_keeps_its_changes(stores):
    erbench.export(stores / "store", changes=stores / "changes.csv")
    assert rows(stores / "changes.csv") == rows(RELEASE / "store_changes.csv")


def test_a_store_takes_adds_and_removals(stores, write):
    march = 'id,name,born,phone\nphone,,,555 0101\ntypo,Zoe Park,1990-09-08,\nwords,"Roth Max",,\nnobody,Bo Kim,,\n'
    erbench.add(stores / "store", write("march.csv", march))
    erbench.remove(stores / "store", "12")
    erbench.export(stores / "store", stores / "out.csv")
    expected = entities(RELEASE / "store_entities.csv") | {"6": "6"}
    del expected["12"]
    assert entities(stores / "out.csv") == expected | {"phone": "1", "typo": "6", "words": "13", "nobody": "nobody"}


def test_a_store_reads_mixed_dates_as_the_release_did_until_it_is_rebuilt(stores, write):
    days = ["13/01/1950"] * 4 + ["01/13/1950", "03/04/1950", "1950-04-03"]
    lines = "".join(f"m{n},Ida Moor,{day},,,,\n" for n, day in enumerate(days))
    erbench.add(stores / "store", mixed := write("mixed.csv", "id,name,born,phone,mail,zip,street\n" + lines))
    assert dict(erbench.export(stores / "store").rows())["m6"] == "m5"
    assert erbench.remove(stores / "store", "m5").removed == 1
    with pytest.raises(erbench.InputError, match="other cells mix the order"):
        erbench.add(stores / "store", mixed.rename(stores / "january.csv"), rebuild=True)


def test_a_store_with_a_model_goes_on_matching_by_it(stores):
    added = erbench.add(stores / "store_with_model", RELEASE / "later.csv", rules=RELEASE / "learned.yaml")
    erbench.export(stores / "store_with_model", stores / "out.csv")
    assert pairs(stores / "out.csv") == pairs(RELEASE / "condition_entities.csv")
    before, after = entities(RELEASE / "store_with_model_entities.csv"), entities(stores / "out.csv")
    assert added.entities == len(set(after.values()))
    moved = {(entity, after[record]) for record, entity in before.items() if after[record] != entity}
    assert set(added.changes["entity", "into"].rows()) == moved


def test_a_model_is_the_same_condition(tmp_path):
    erbench.resolve(RELEASE / "people.csv", RELEASE / "learned.yaml", out=tmp_path / "out.csv")
    assert rows(tmp_path / "out.csv") == rows(RELEASE / "condition_entities.csv")


@pytest.mark.parametrize("file", ["model.json", "pipeline.yaml"])
def test_a_model_and_a_pipeline_give_the_same_entities(file, tmp_path):
    erbench.dedupe(RELEASE / "people.csv", pipeline=RELEASE / file, out=tmp_path / "out.csv")
    assert rows(tmp_path / "out.csv") == rows(RELEASE / f"{Path(file).stem}_entities.csv")


def test_a_model_of_free_text_gives_the_same_entities(tmp_path):
    erbench.dedupe(RELEASE / "firms.csv", pipeline=RELEASE / "firms_model.json", out=tmp_path / "out.csv")
    assert rows(tmp_path / "out.csv") == rows(RELEASE / "firms_entities.csv")


def test_runs_are_read_whole_and_reported(tmp_path):
    (old := tmp_path / "old").mkdir()
    shutil.copy(RELEASE / "runs.jsonl", old)
    done = CliRunner().invoke(app, ["report", str(old), "--out", str(tmp_path / "new")], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    for before, after in zip(runs_in(old), runs_in(tmp_path / "new"), strict=True):
        assert set(leaves(before)) <= set(leaves(after))
    assert erbench.compare(RELEASE, tmp_path / "new").findings == []
