"""Which blocking the default should use: its nearest neighbours, a library's, or learned keys, on all cores.

Run it as `python benchmarks/neighbours.py [FILE]`, with sparse_dot_topn installed. The file has the columns `id` and
`cluster`, and by default is 200,000 generated persons.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix
from sparse_dot_topn import sp_matmul_topn

import erbench
from erbench.core.threads import core_count
from erbench.entities.components import Components
from erbench.metrics import score
from erbench.model.pairs import Pairs
from erbench.model.tfidf import TOKENS
from erbench.pipeline import LearnedKeys, TopK, Workbench
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.default.default_keys import keys_from_a_sample, snowball_sample
from erbench.pipeline.prepare.role_detection import find_roles

K = 10


def ours(corpus: Corpus) -> Pairs:
    """erbench's own search, as the default sets it for large files."""
    return Workbench(corpus).run(TopK(k=K, effort=3000)).output.pairs


def library(commonest: int) -> Callable[[Corpus], Pairs]:
    """sparse_dot_topn on the same TF-IDF vectors, without the tokens that more records than this have."""

    def search(corpus: Corpus) -> Pairs:
        offsets, entries, norms = corpus.tokens
        tokens = (entries >> 8).astype(np.int32)
        weights = (entries & 255) / np.repeat(norms, np.diff(offsets)) * (np.bincount(tokens)[tokens] <= commonest)
        vectors = csr_matrix((weights.astype(np.float32), tokens, offsets.astype(np.int32)), (len(corpus), TOKENS))
        vectors.eliminate_zeros()
        products = sp_matmul_topn(vectors, vectors.T.tocsr(), K + 1, n_threads=core_count()).tocoo()
        return Pairs.distinct((products.row.astype(np.int32), products.col.astype(np.int32)))

    return search


def learned_keys(corpus: Corpus) -> Pairs:
    """Keys, with the time to find the roles, read the fields and train on a sample."""
    roles = find_roles(corpus, {})
    keys = keys_from_a_sample(Workbench(snowball_sample(corpus, roles)), roles)
    return Workbench(corpus).run(LearnedKeys(roles=roles, keys=keys)).output.pairs


def main(file: Path) -> None:
    """Print each way's seconds, its pairs for each record, and the recall that a perfect classifier would reach."""
    bench = erbench.workbench(file, ignore=["cluster"], gold=file)
    assert bench.gold is not None
    truth = bench.gold.clusters
    ways = {"top_k": ours, **{f"sparse_dot_topn, {n:,}": library(n) for n in (300, 3000)}, "learned keys": learned_keys}
    print(
        f"{len(truth):,} records\n\n"
        "| blocking | seconds | pairs for each record | recall after closure |\n|---|--:|--:|--:|"
    )
    for name, way in ways.items():
        way(bench.corpus.take(np.arange(min(len(truth), 2000))))  # loads the kernels
        start = time.perf_counter()
        pairs = way(replace(bench.corpus))
        seconds, closure = time.perf_counter() - start, Components(len(truth))
        closure.join(*pairs.take(truth[pairs.ones] == truth[pairs.others]))
        recall = score(closure.labels(), truth).pairwise.recall
        print(f"| {name} | {seconds:.1f} | {len(pairs.ones) / len(truth):.1f} | {recall:.5f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if len(sys.argv) == 1:
            erbench.generate("persons", 200_000, out=Path(folder, "persons.parquet"))
        main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(folder, "persons.parquet"))
