"""An example of an approximate algorithm: locality-sensitive hashing of MinHash signatures, in bands."""

import numpy as np
import polars as pl
import pyarrow as pa

from erbench.algorithms import Closure
from erbench.core.digests import digest_texts
from erbench.experiments.studies.approximate.candidate_pairs import closure_of, lower_case_texts
from erbench.rules import Rules
from erbench.source import Source

_GRAM = 3
_LARGEST_BUCKET = 200
"""A larger one is passed over, since its pairs grow with its square and its records share only what is common."""


def minhash_lsh(
    rules: Rules, source: Source, bands: int = 8, rows: int = 4, columns: list[str] | None = None, seed: int = 0
) -> Closure:
    """Compare the records whose MinHash signatures are equal in one of `bands` bands, each of `rows` hashes.

    A record is the set of the trigrams of its `columns`, by default those that the rules use. Two records with the
    Jaccard similarity s are compared with the probability 1 - (1 - s ** rows) ** bands. So more bands find more
    matches, and more rows make fewer pairs.
    """
    if min(bands, rows) < 1:
        raise ValueError("There must be at least one band, and one row in each.")
    texts = lower_case_texts(source, columns or list(rules.used))
    text, gram = pl.col("text"), pl.col("text").str.slice("start", _GRAM)
    joined = texts.select(record=pl.int_range(pl.len()), text=pl.concat_str(pl.all(), separator=" ", ignore_nulls=True))
    starts = pl.int_ranges((text.str.len_chars().cast(pl.Int64) - _GRAM + 1).clip(1))
    grams = joined.filter(text != "").with_columns(start=starts).explode("start").select("record", gram=gram)
    words = digest_texts(grams["gram"].to_arrow().cast(pa.large_string()))[:, 0].copy()
    records, firsts = np.unique(grams["record"].to_numpy(), return_index=True)

    pairs = []
    # The digests are random already, so multiplying by an odd number permutes them well enough.
    for band in np.random.default_rng(seed).integers(2**64, size=(bands, rows), dtype=np.uint64) | np.uint64(1):
        bucket = np.sum([np.minimum.reduceat(words * factor, firsts) for factor in band], axis=0, dtype=np.uint64)
        members = pl.DataFrame({"record": records, "bucket": bucket})
        members = members.filter(pl.len().over("bucket").is_between(2, _LARGEST_BUCKET))
        pairs.append(members.join(members, "bucket").filter(pl.col("record") < pl.col("record_right")))
    candidates = pl.concat(pairs)
    return closure_of(source, candidates["record"].to_numpy(), candidates["record_right"].to_numpy())
