"""A result that is to be scored, and the forms in which gold may give its ids."""

from typing import Any

import numpy as np
import polars as pl

from erbench.core.digests import Digests, digest_texts
from erbench.core.threads import on_all_cores, spans
from erbench.entities.blocks import first_equal
from erbench.entities.lookup import Lookup
from erbench.errors import InputError, suggest
from erbench.tables import ReadOptions, TableLike, open_input
from erbench.tables.cells import from_polars
from erbench.tables.outputs import without_guards
from erbench.tables.table import BATCH_ROWS
from erbench.tables.text_columns import result_columns

NAME_THE_SOURCES = " Or, for pairs, name the sources of the first and the second id with {sources}."
_FLAGS = {"pairs": "--pairs", "cluster": "--cluster", "id": "--id", "sources": "--sources"}


class UnclearGoldError(InputError):
    """An option says how to read this gold. In `template`, the advice has `{pairs}` and the like in their place."""

    def __init__(self, cause: str, template: str, **place: Any) -> None:
        super().__init__(cause, template.format_map(_FLAGS), **place)
        self.template = template


def digest_series(texts: pl.Series) -> Digests:
    """The digest of each text, byte for byte, made on all cores. That of a null is missing."""
    digests = np.empty((len(texts), 2), np.uint64)

    def digest(span: slice) -> None:
        digests[span] = digest_texts(from_polars(texts[span]).fill_null(""))

    list(on_all_cores(digest, spans(len(texts), BATCH_ROWS)))
    if texts.has_nulls():
        digests[texts.is_null().to_numpy()] = 0
    return digests


class ResultIds:
    """The `id` and `entity` columns of a result, as `records` and `entities`. Messages call it `label`.

    With a `source` column, a record is `source:id`. It has a row for each of its entities, and `overlaps` says whether
    any has several. An empty cell or a repeated row raises `InputError`. `advice` ends the message about ids that fit
    several sources, for a caller that has an option to settle that.
    """

    def __init__(self, result: TableLike, advice: str = "") -> None:
        opened = open_input(result, lambda _: ("id", "entity", "source"), ReadOptions())
        self.label, self._advice = opened.tables[0].label, advice
        rows = result_columns(opened)
        ids, self.entities, *sources = rows.columns
        self.sources: list[str] = sources[0].unique(maintain_order=True).to_list() if sources else []
        qualified = sources[0] + ":" + ids if sources else ids
        # People type `1, 2` in gold. Spaces around ids count only if the result needs them to tell ids apart.
        is_tidy = bool((ids == ids.str.strip_chars()).all())
        self._trims = is_tidy or qualified.str.strip_chars().n_unique() == qualified.n_unique()
        self.records = self.tidy(qualified)
        self._known, self._bare_ids = Lookup(digest_series(self.records)), self.tidy(ids) if sources else self.records
        is_first = first_equal(self._known.digests) == np.arange(len(ids))
        self.overlaps, self._distinct = not is_first.all(), self.records
        if self.overlaps:
            self._distinct, self._bare_ids = self.records.filter(is_first), self._bare_ids.filter(is_first)
        self._are_bare_ids_distinct = bool(sources) and self._bare_ids.n_unique() == len(self._distinct)
        if self.overlaps:
            is_repeat = ~pl.DataFrame({"id": self.records, "entity": self.entities}).to_struct().is_first_distinct()
            rows.refuse(is_repeat, "this id stands twice in its entity", "Remove the row, or add a column `source`.")

    def tidy(self, ids: pl.Series) -> pl.Series:
        """These ids without the spaces around them, unless the result needs such spaces to tell its ids apart."""
        return ids.str.strip_chars() if self._trims else ids

    def unguarded(self, ids: pl.Series) -> pl.Series:
        """These ids without an apostrophe that guards against a formula, unless it is part of an id of the result."""
        if not ids.str.starts_with("'").any():
            return ids
        cells = pl.lit(ids)
        is_whole = cells.is_in(pl.concat([self._bare_ids, self._distinct]).implode())
        return pl.select(pl.when(is_whole).then(cells).otherwise(without_guards(cells))).to_series()

    def known_share(self, cells: pl.Series) -> float:
        """The share of the distinct texts in `cells` that are ids of the result, with or without their source."""
        return max(*self._shares(cells).values(), self._share_without_sources(cells))

    def qualify(self, ids: pl.Series, label: str, source: str | None = None) -> pl.Series:
        """A column of gold's ids in the form of `records`: bare ids get the prefix of their source.

        That is `source`, or else the one that they fit best. If no two sources have the same id, a column may mix
        them. Otherwise, if several fit equally well, it raises `InputError`, which names the file `label`.
        """
        if source is not None:
            if source not in self.sources:
                raise UnclearGoldError(
                    f"there is no source {source!r}. {suggest(source, self.sources)}", "Check {sources}."
                )
            return f"{source}:" + self.tidy(ids)
        if not self.sources:
            return self.tidy(ids)
        shares = self._shares(ids)
        if self._share_without_sources(ids) > max(shares.values()):
            return self.tidy(ids).replace(self._bare_ids, self._distinct)
        best = [prefix for prefix, share in shares.items() if share == max(shares.values())]
        if len(best) > 1 and "" not in best:
            raise UnclearGoldError(
                "its ids fit several of the result's sources.", f"Spell them as `source:id`.{self._advice}", path=label
            )
        return best[0] + self.tidy(ids)

    def _share_without_sources(self, cells: pl.Series) -> float:
        """The share of the distinct texts that are bare ids of any source, or 0 if those do not tell records apart."""
        if not self._are_bare_ids_distinct:
            return 0
        distinct = self.tidy(cells).drop_nulls().unique()
        return int(self._bare_ids.is_in(distinct.implode()).sum()) / max(len(distinct), 1)

    def _shares(self, cells: pl.Series) -> dict[str, float]:
        distinct = self.tidy(cells).drop_nulls().unique()
        prefixes = ["", *(f"{source}:" for source in self.sources)]
        known = {prefix: self._known.positions(digest_series(prefix + distinct)) >= 0 for prefix in prefixes}
        return {prefix: int(flags.sum()) / max(len(distinct), 1) for prefix, flags in known.items()}
