"""Sentence embeddings, from a transformer in ONNX format. Nothing of the extra is imported until one is asked for."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from erbench.core.base_model import Model, Name
from erbench.core.kernels import Indices, Similarities, kernel
from erbench.core.progress import track
from erbench.core.provenance import digest_of, file_digest
from erbench.core.threads import on_all_cores, spans
from erbench.errors import InputError
from erbench.pipeline.corpus import Corpus
from erbench.runtimes.shipping import require
from erbench.values.folding import LONGEST_TEXT, CodedTexts

Embeddings = NDArray[np.int16]
"""A row for each text: its vector, scaled to the length `NORM` and rounded. A missing text has zeros."""

NORM = 2048
"""Products of such vectors stay below 2^24, so they are exact in 32-bit floats, in any order of summing."""

_FILES = "tokenizer.json", "onnx/model.onnx"
_TEXTS_AT_ONCE, _TOKENS_OF_A_BATCH = 1 << 14, 512


class Encoder(Model):
    """A sentence model. A text's embedding is the mean of the model's vectors for its tokens.

    A bare name stands for `model`.
    """

    model: Name = "Xenova/all-MiniLM-L6-v2"
    """A folder, or else a name on the Hugging Face hub, that has `tokenizer.json` and `onnx/model.onnx`."""
    max_length: Annotated[int, Field(ge=4, le=512)] = 32
    """Only so many tokens of a text are read. The time grows with them."""
    digest: str | None = None
    """A hash of the model's files. A run fills it in, so that no cache or classifier is used with another model."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value

    def pinned(self) -> Self:
        """This encoder with its `digest`. It loads the model, and raises `InputError` if that fails or has another."""
        digest = _network(self.model).digest
        if self.digest not in (None, digest):
            raise InputError(
                f"encoder: {self.model} is not the model that this pipeline was saved with. "
                "Name a folder that holds that one, or drop `digest` and train again."
            )
        return self.model_copy(update={"digest": digest})

    def of_records(self, corpus: Corpus) -> Embeddings:
        """The embedding of each whole record, whose text is its cells in the order of the columns."""
        if self not in corpus.derived:
            texts = corpus.cells.select(pl.concat_str(pl.all(), separator=" ", ignore_nulls=True)).to_series()
            coded = CodedTexts.of(texts)
            corpus.derived[self] = self.of_texts(coded.values)[coded.codes]
        return np.asarray(corpus.derived[self])

    def of_texts(self, texts: pl.Series) -> Embeddings:
        """The embedding of each text. None may be null, and one of white space alone counts as missing."""
        network, texts = _network(self.model), texts.str.head(LONGEST_TEXT).str.strip_chars()
        embeddings = np.zeros((len(texts), network.width), np.int16)
        for span in spans(len(texts), _TEXTS_AT_ONCE):
            tokens = network.tokens(texts[span], self.max_length)
            batches = _of_equal_length(tokens.list.len().to_numpy() * (texts[span] != "").to_numpy())
            embedded = on_all_cores(network.embed, (tokens.gather(rows) for rows in batches))
            for rows, vectors in track(zip(batches, embedded, strict=True), "Embedding", len(batches)):
                embeddings[span.start + rows] = vectors
        return embeddings


def cosines(embeddings: Embeddings, ones: Indices, others: Indices) -> Similarities:
    """The cosine of each pair of rows, or 0 if that is negative. It is NaN where a text is missing."""
    out = np.empty(len(ones), np.float32)
    _cosines(embeddings, ones, others, out)
    return out


class _Network(NamedTuple):
    tokenizer: Any
    session: Any
    digest: str

    @property
    def width(self) -> int:
        return len(self.embed(self.tokens(pl.Series(["a"]), 4))[0])

    def tokens(self, texts: pl.Series, max_length: int) -> pl.Series:
        from tokenizers import Truncation

        encodings = self.tokenizer.encode_batch(texts.to_list(), padding=None, truncation=Truncation(max_length))
        return pl.Series([encoding.ids for encoding in encodings], dtype=pl.List(pl.Int64))

    def embed(self, tokens: pl.Series) -> Embeddings:
        """The texts have equally many tokens, so none is padded."""
        ids = tokens.explode().to_numpy().reshape(len(tokens), -1)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        means = self.session.run(None, {one.name: given[one.name] for one in self.session.get_inputs()})[0].mean(axis=1)
        return np.asarray(np.rint(NORM * means / np.linalg.norm(means, axis=1, keepdims=True)), np.int16)


def _of_equal_length(lengths: NDArray[Any]) -> list[NDArray[np.intp]]:
    """Batches of the rows that have one length, other than 0."""
    alike = ((int(length), np.flatnonzero(lengths == length)) for length in np.unique(lengths[lengths > 0]))
    return [rows[span] for length, rows in alike for span in spans(len(rows), _TOKENS_OF_A_BATCH // length)]


def _network(model: str) -> _Network:
    files = _files(model)
    return _loaded(*files, tuple(file.stat().st_mtime_ns for file in files))


def _files(model: str) -> tuple[Path, ...]:
    for module in ("onnxruntime", "tokenizers", "huggingface_hub"):
        require(module, "embeddings")
    if not Path(model).is_dir():
        return _downloaded(model)
    for name in _FILES:
        if not Path(model, name).is_file():
            raise InputError(f"encoder: the folder {model} has no {name}. It needs {' and '.join(_FILES)}.")
    return tuple(Path(model, name).resolve() for name in _FILES)


@lru_cache
def _downloaded(model: str) -> tuple[Path, ...]:
    from huggingface_hub import hf_hub_download

    try:
        return tuple(Path(hf_hub_download(model, name)) for name in _FILES)
    except Exception as error:  # the client lets those of its HTTP and storage libraries through
        cause = type(error).__name__  # its text may hold a proxy's password
    try:  # the client turns to its cache when the hub is down, but not when a proxy refuses
        return tuple(Path(hf_hub_download(model, name, local_files_only=True)) for name in _FILES)
    except (OSError, ValueError):
        raise InputError(
            f"there is no folder {model}, and the Hugging Face hub did not give such a model's "
            f"{' and '.join(_FILES)} ({cause}).",
            "Check the name, the network and any proxy, or name a folder that holds them.",
            setting="encoder",
        ) from None


@lru_cache(maxsize=2)
def _loaded(tokenizer: Path, graph: Path, modified: tuple[int, ...]) -> _Network:
    """`modified` only keeps the cache from serving files that have changed since."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or ONNX Runtime reports its use to Microsoft
    import onnxruntime  # type: ignore[import-untyped]
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # each core takes batches of its own
    try:
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        digest = digest_of(file_digest(tokenizer), file_digest(graph))
        network = _Network(Tokenizer.from_file(tokenizer).compile(), session, digest)
        _ = network.width  # which tries it on a text
    except Exception as error:  # neither library has a base class for its errors
        cause = " ".join(str(error).split())
        raise InputError(f"encoder: {tokenizer.parent} holds no sentence model that can be run ({cause}).") from None
    return network


@kernel
def _cosines(embeddings: Embeddings, ones: Indices, others: Indices, out: Similarities) -> None:
    for pair in range(len(out)):
        product = left_squares = right_squares = 0
        for place in range(embeddings.shape[1]):
            left, right = int(embeddings[ones[pair], place]), int(embeddings[others[pair], place])
            product += left * right
            left_squares += left * left
            right_squares += right * right
        out[pair] = max(product, 0) / np.sqrt(left_squares * right_squares)
