"""Which columns of several files hold the same thing, where their names do not say."""

from collections.abc import Mapping

import polars as pl

from erbench.model.roles.headers import header_roles, header_words
from erbench.values.folding import as_words

_SAMPLE = 50_000
_LEAST_SIMILARITY = 0.1
_BY_HEADER = 0.3
"""What equal headers add to the cosine of two columns' values."""


def align(files: Mapping[str, pl.DataFrame]) -> dict[str, dict[str, str]]:
    """Match the columns of later files to those of earlier ones by header and values, the most similar two first.

    Returns, for each file that has any, a mapping from the earlier name to its own. Columns that already share a name
    are left as they are.
    """
    known: dict[str, pl.Series] = {}
    aligned: dict[str, dict[str, str]] = {}
    for source, cells in files.items():
        ours = {name: _profile(column) for name, column in known.items() if name not in cells.columns}
        theirs = {column.name: _profile(column) for column in cells if ours and column.name not in known}
        our_words, their_words = _header_words(list(known)), _header_words(cells.columns)
        ranked = sorted(
            (
                -_similarity(ours[name], theirs[other]) - _BY_HEADER * _jaccard(our_words[name], their_words[other]),
                name,
                other,
            )
            for name in ours
            for other in theirs
        )
        names: dict[str, str] = {}
        for similarity, name, other in ranked:
            if -similarity >= _LEAST_SIMILARITY and name not in names and other not in names.values():
                names[name] = other
        known = {column.name: column for column in cells if column.name not in names.values()} | known
        aligned |= {source: names} if names else {}
    return aligned


def _header_words(headers: list[str]) -> dict[str, set[str]]:
    """Each header's words and its likeliest role, without a word that they all have, such as their table's name."""
    words = {header: set(header_words(header).split()) for header in headers}
    in_all = set.intersection(*words.values()) if len(words) > 1 else set()
    return {header: words[header] - in_all | {f"role {role}" for role in header_roles(header)[:1]} for header in words}


def _jaccard(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(len(one | other), 1)


def _profile(column: pl.Series) -> pl.DataFrame:
    """A vector of length 1 over words, and over the shapes of cells, which tell where few values are shared."""
    cells = column.drop_nulls()
    cells = cells.gather_every(len(cells) // _SAMPLE + 1)
    words = as_words(cells)
    shapes = "#" + words.str.replace_all(r"\d", "9").str.replace_all(r"\pL+", "a").filter(words.str.contains(r"\d"))
    parts = []
    for tokens, share in (
        (words.str.extract_all(r"\p{Han}|[^\s\p{Han}]+").list.unique().explode(), 0.8),
        (shapes, 0.2),
    ):
        counts = tokens.drop_nulls().alias("token").value_counts()
        parts.append(counts.select("token", weight=(share * pl.col("count") / pl.col("count").sum()).sqrt()))
    return pl.concat(parts)


def _similarity(one: pl.DataFrame, other: pl.DataFrame) -> float:
    both = one.join(other, "token")
    return round(float((both["weight"] * both["weight_right"]).sum()), 6)
