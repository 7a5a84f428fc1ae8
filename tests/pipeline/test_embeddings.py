"""Sentence embeddings as a blocker and as a measure. The slow tests download the real model."""

import json
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import polars as pl
import pytest

import erbench
from erbench import InputError
from erbench.pipeline import Compare, EmbeddingTopK, Encoder, Pipeline, Standard
from erbench.pipeline.blocking import embedding_top_k
from erbench.pipeline.blocking.embedding_top_k import nearest_rows
from erbench.pipeline.pipeline_file import load_pipeline
from erbench.pipeline.prepare.embeddings import NORM, cosines
from erbench.runtimes import shipping

FILES = "tokenizer.json", "onnx/model.onnx"
NAMES = ["sofa", "laptop", "bicycle", "couch", "notebook computer", "bike"]
GOODS = pl.DataFrame({"id": range(6), "name": NAMES})


@pytest.fixture
def folder(tmp_path):
    """The default model, as a user's own folder."""
    hub = pytest.importorskip("huggingface_hub", reason="needs the extra `embeddings`")
    (tmp_path / "model/onnx").mkdir(parents=True)
    for name in FILES:
        (tmp_path / "model" / name).symlink_to(hub.hf_hub_download(Encoder().model, name))
    return tmp_path / "model"


def listed(stage):
    return list(zip(stage.pairs.ones.tolist(), stage.pairs.others.tolist(), strict=True))


@pytest.mark.parametrize("k", [1, 4, 60])
def test_the_search_is_exact_and_ties_go_to_the_smaller_row(k, monkeypatch):
    monkeypatch.setattr(embedding_top_k, "_QUERIES", 7)
    monkeypatch.setattr(embedding_top_k, "_RECORDS", 11)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(20, 384))
    vectors = np.r_[vectors, -vectors][rng.integers(40, size=50)]
    vectors = np.rint(NORM * vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.int16)
    groups, products = rng.integers(4, size=50, dtype=np.int32), vectors.astype(np.int64) @ vectors.T
    for row, found in enumerate(nearest_rows(vectors, groups, k, np.arange(50))):
        others = sorted(np.flatnonzero(groups != groups[row]), key=lambda other: -products[row, other])
        assert found.tolist() == [*others, *[-1] * k][:k]


def test_a_cosine_is_never_negative_and_is_missing_with_a_text():
    vectors = np.array([[2048, 0], [1024, 1774], [-2048, 0], [0, 0]], np.int16)
    result = cosines(vectors, np.zeros(4, np.int32), np.arange(4, dtype=np.int32))
    assert result.tolist() == pytest.approx([1, 0.5, 0, np.nan], abs=1e-3, nan_ok=True)


@pytest.mark.parametrize("pipe", [EmbeddingTopK(), Standard(key="name") >> Compare(measures={"*": "embedding"})])
def test_without_the_extra_there_is_one_message(pipe, monkeypatch):
    monkeypatch.setattr(shipping, "find_spec", lambda name: name != "onnxruntime" and find_spec(name))
    with pytest.raises(InputError, match=r"needs the extra `embeddings`.*pip install"):
        erbench.workbench(GOODS).run(pipe)


def test_an_encoder_that_no_measure_uses_is_refused():
    with pytest.raises(InputError, match="`encoder` is for the measure `embedding`"):
        load_pipeline({"pipes": ["top_k", {"compare": {"measures": {"name": "tfidf"}, "encoder": "mine"}}]})


@pytest.mark.slow
def test_the_default_imports_nothing_of_the_extra():
    script = (
        "import sys, erbench, polars; erbench.dedupe(polars.DataFrame({'name': ['Ann Lee', 'Ann Le', 'Bo Kim']}));"
        "assert not {'onnxruntime', 'tokenizers', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_synonyms_are_neighbours_by_name_and_from_a_folder(folder):
    more = pl.DataFrame({"id": [6, 7], "name": [None, "SOFA"]})  # a blank record, and a copy
    for encoder in (Encoder(), Encoder(model=str(folder))):
        found = erbench.workbench(pl.concat([GOODS, more])).run(EmbeddingTopK(k=1, encoder=encoder))
        assert listed(found.output) == [(0, 3), (0, 7), (1, 4), (2, 5)]


@pytest.mark.slow
def test_a_link_has_neighbours_in_the_other_file_alone(folder):
    bench = erbench.workbench({"a": GOODS[[0, 3]], "b": GOODS[[1, 4]]})
    assert listed(bench.run(Pipeline([EmbeddingTopK(k=2)], "all")).output) == [(0, 2), (0, 3), (1, 2), (1, 3)]


@pytest.mark.slow
def test_the_measure_gives_the_models_published_cosines(folder):
    """The sentences and figures are those of Sentence Transformers' quickstart, for all-MiniLM-L6-v2."""
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium.", None]
    bench = erbench.workbench(pl.DataFrame({"id": range(4), "text": texts, "key": "k"}))
    vectors = bench.run(Standard(key="key") >> Compare(measures={"text": "embedding"})).output
    assert vectors.values[0] == pytest.approx([0.6660, 0.1046, np.nan, 0.1411, np.nan, np.nan], abs=2e-3, nan_ok=True)


@pytest.mark.slow
def test_only_max_length_tokens_are_read(folder):
    texts = pl.Series(["red sofa bed", "red sofa lamp"])
    assert np.array_equal(*Encoder(max_length=4).of_texts(texts))
    assert not np.array_equal(*Encoder(max_length=5).of_texts(texts))


@pytest.mark.slow
def test_a_saved_pipeline_runs_again_and_refuses_another_model(folder, tmp_path):
    compare = {"measures": {"*": "embedding", "name": "embedding"}, "encoder": str(folder)}
    pipes = [{"embedding_top_k": {"k": 2}}, {"compare": compare}, "fellegi_sunter", "closure"]
    first = erbench.dedupe(GOODS, pipeline={"pipes": pipes}, save_model=(saved := tmp_path / "saved.json"))
    assert erbench.dedupe(GOODS, pipeline=saved).table.equals(first.table)

    changed = json.loads((folder / FILES[0]).read_text(encoding="utf-8"))
    changed["normalizer"]["lowercase"] = False
    (folder / FILES[0]).unlink()
    (folder / FILES[0]).write_text(json.dumps(changed))
    with pytest.raises(InputError, match="is not the model that this pipeline was saved with"):
        erbench.dedupe(GOODS, pipeline=saved)


@pytest.mark.slow
def test_what_is_no_model_is_refused(folder):
    with pytest.raises(InputError, match="there is no folder /no/such/folder"):
        Encoder(model="/no/such/folder").pinned()
    (folder / FILES[1]).unlink()
    with pytest.raises(InputError, match=r"has no onnx/model\.onnx"):
        Encoder(model=str(folder)).pinned()
    (folder / FILES[1]).write_text("not a graph")
    with pytest.raises(InputError, match="holds no sentence model that can be run"):
        Encoder(model=str(folder)).pinned()
