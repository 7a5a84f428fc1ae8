"""Applying a frozen model: from cells to fields, and from two records' fields to their logit."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from erbench.core.digests import Digests, digest_texts
from erbench.core.kernels import Counts, Flags, Scores, Similarities
from erbench.core.threads import on_all_cores, spans
from erbench.entities.candidates import PAIRS_AT_ONCE
from erbench.model.blocking_keys import KeyMaker, Words
from erbench.model.evidence import Agreement, Odds, Weigher, corrected
from erbench.model.frozen_model import FieldStatistics, FrozenModel
from erbench.model.logits import log_odds
from erbench.model.pairs import Pairs
from erbench.model.roles.field_comparison import FieldComparison
from erbench.model.roles.field_kinds import KINDS, WHOLE_RECORD, RoleField
from erbench.model.roles.field_table import CodedField, FieldTable, FieldTexts, whole_records
from erbench.model.roles.field_values import FieldValues
from erbench.model.roles.role_measures import Operands
from erbench.model.tfidf import TokenCounts, TokenSets, token_sets_by
from erbench.tables.cells import from_polars
from erbench.values.folding import CodedTexts
from erbench.values.tokens import joined_words

_SEPARATOR = "\x1f"


class _Frequencies(NamedTuple):
    """A field's statistics as arrays."""

    hashes: Words
    """Of the values, sorted, and then one that is larger than any."""
    counts: Counts
    chances: Similarities
    tokens: TokenCounts | None

    @classmethod
    def of(cls, statistics: FieldStatistics) -> "_Frequencies":
        hashes = np.append(_hashes(pl.Series(list(statistics.counts), dtype=pl.String)), ~np.uint64(0))
        order, counts, tokens = np.argsort(hashes), np.array([*statistics.counts.values(), 0]), statistics.tokens
        listed = TokenCounts.listing(tokens.counts, tokens.records, tokens.least_norm) if tokens else None
        return cls(hashes[order], counts[order], np.array(statistics.chances, np.float32), listed)

    def of_values(self, values: pl.Series) -> Counts:
        places = np.searchsorted(self.hashes, hashes := _hashes(values))
        return np.asarray(self.counts[places] * (self.hashes[places] == hashes))


class Matcher:
    """A frozen model in the form in which it is applied.

    A record is one text, which joins the values of its fields. That is all that a verdict looks at.
    """

    def __init__(self, model: FrozenModel) -> None:
        self.model, self.fields, self.weigher = model, model.fields, Weigher(model.mixture)
        self._frequencies = dict(zip(self.fields, map(_Frequencies.of, model.statistics), strict=True))
        self.log_prior = float(np.log(max(rates[0][0] for rates in model.partner_rates)))
        """That of two records with no other partner, which no other prior exceeds."""

    def texts(self, cells: pl.DataFrame) -> FieldTexts:
        """The fields of records whose missing cells are null, and whose dates are written as ISO."""
        coded = {column.name: CodedTexts.of(column) for column in cells}
        for step in self.model.preparation:
            rewrite = partial(step.rewritten, legal_forms=self.model.reading.lists.legal_forms)
            for name in {*(step.columns if step.columns is not None else coded)} & {*self.model.columns}:
                coded[name] = coded[name].map(rewrite)
        reader = FieldValues(coded, self.model.reading)

        def read(field: RoleField, statistics: FieldStatistics) -> list[CodedTexts]:
            if field.kind == WHOLE_RECORD:
                return [_as_they_are(joined_words(pl.DataFrame({name: coded[name].cells() for name in field.columns})))]
            columns = field.read(reader)
            if field.kind == "mail":
                columns = [column.map(lambda mails: mails.str.replace_all(_SEPARATOR, " ")) for column in columns]
            if placeholders := statistics.placeholders:
                columns = [column.map(lambda cells: cells.set(cells.is_in(placeholders), None)) for column in columns]
            return columns

        return dict(zip(self.fields, map(read, self.fields, self.model.statistics), strict=True))

    def pack(self, texts: FieldTexts) -> pa.LargeStringArray:
        """Each record's fields as one text."""
        columns = [from_polars(column.cells()) for field in self.fields for column in texts[field]]
        return pc.binary_join_element_wise(*columns, pa.scalar(_SEPARATOR, pa.large_string()), null_handling="replace")

    def unpack(self, records: pa.LargeStringArray) -> FieldTexts:
        """The fields in what `pack` gave."""
        split = pl.Series(records).str.split_exact(_SEPARATOR, sum(self._widths) - 1).struct.unnest()
        columns = (_as_they_are(column.set(column == "", None)) for column in split)
        return {
            field: [next(columns) for _ in range(width)] for field, width in zip(self.fields, self._widths, strict=True)
        }

    def table(self, texts: FieldTexts) -> FieldTable:
        """The fields with their values numbered."""
        *plain, last = self.fields
        if last.kind != WHOLE_RECORD:
            return FieldTable({field: CodedField.of(field, texts) for field in self.fields}, None)
        words, counts = texts[last][0].cells(), self._frequencies[last].tokens
        assert counts
        tokens = token_sets_by(words.fill_null(""), counts)
        whole = whole_records(tokens, CodedTexts.of(words).codes)
        return FieldTable({field: CodedField.of(field, texts) for field in plain} | {last: whole}, tokens)

    def comparisons(self, table: FieldTable, pairs: Pairs | None) -> Iterator[FieldComparison]:
        """Yield the comparison of each field in turn, for these pairs, or with None for each record and itself."""
        for (field, coded), statistics in zip(table.fields.items(), self.model.statistics, strict=True):
            known, values, measure = self._frequencies[field], coded.values, None
            if pairs is not None and coded.differs_in(pairs):  # a measure takes long to make ready
                operands = Operands(values, self._tokens(field, values), table.tokens, self.model.reading.lists)
                measure = KINDS[field.kind].measure(operands)
            counts = np.ones(table.records, np.int64) if field.kind == WHOLE_RECORD else known.of_values(values)
            yield FieldComparison(coded, counts, self.model.counted, statistics.least_chance, measure, known.chances)

    def features(self, table: FieldTable, pairs: Pairs) -> Similarities:
        """The features that `compare_by_role` gives, for pairs that are `in_order`, by the frozen frequencies."""
        values = np.empty((2 * len(self.fields), len(pairs.ones)), np.float32)
        parts = spans(len(pairs.ones), PAIRS_AT_ONCE)
        for number, compared in enumerate(self.comparisons(table, pairs) if parts else ()):

            def compare(span: slice, compared: FieldComparison = compared, row: int = 2 * number) -> None:
                values[row : row + 2, span] = compared.features(*pairs.take(span))

            list(on_all_cores(compare, parts))
        return values

    def unrelated(self, values: Similarities) -> Scores:
        """For the pairs with these features, the logarithm of the unrelated records this near, for each duplicate."""
        knots = np.linspace(0, 1, len(self.model.unrelated))
        return np.asarray(np.interp(np.nan_to_num(values[-2]), knots, self.model.unrelated))

    def odds(self, pairs: Agreement, values: Similarities) -> Odds:
        """What the fields say of some pairs, before their prior. `values` are their features."""
        return self.weigher.odds(
            self.weigher.classes(pairs), self.unrelated(values), self.weigher.are_copies(pairs, self.model.population)
        )

    def logits(self, values: Similarities) -> Similarities:
        """The logit of a match for the pairs with these features."""
        return self.logits_and_related(values)[0]

    def logits_and_related(self, values: Similarities) -> tuple[Similarities, Similarities]:
        """For the pairs with these features, the logit of a match, and the probability of a relation if it is none."""
        logits, related = np.empty((2, values.shape[1]), np.float32)
        for span in spans(len(logits), 2 * PAIRS_AT_ONCE):
            odds = self.odds(pairs := Agreement.of(values[:, span]), values[:, span])
            logits[span] = corrected(odds.evidence + self.log_prior, pairs, self.model.mixture.correction)
            related[span] = odds.related
        return logits, related

    def match_themselves(self, table: FieldTable, threshold: float) -> Flags:
        """Which records would match a copy of themselves. One that says too little for that matches nothing."""
        records, keys = np.arange(table.records, dtype=np.int32), KeyMaker(table)
        comparisons, fits = list(self.comparisons(table, None)), np.zeros(table.records, np.bool_)
        for block in (records[span] for span in spans(table.records, PAIRS_AT_ONCE)):
            logits = self.logits(np.concatenate([compared.features(block, block) for compared in comparisons]))
            fits[block] = (logits >= log_odds(threshold)) & keys.share(self.model.keys, block, block)
        return fits

    def _tokens(self, field: RoleField, values: pl.Series) -> TokenSets | None:
        counts = self._frequencies[field].tokens
        return token_sets_by(joined_words(values.to_frame()), counts) if counts else None

    @cached_property
    def _widths(self) -> list[int]:
        nothing = pl.DataFrame(schema=dict.fromkeys(self.model.columns, pl.String))
        return list(map(len, self.texts(nothing).values()))


def in_order(pairs: Pairs, hashes: Words) -> Pairs:
    """The pairs with the record of the smaller hash first, so that a verdict is the same whichever was named first."""
    is_turned = hashes[pairs.ones] > hashes[pairs.others]
    return Pairs(np.where(is_turned, pairs.others, pairs.ones), np.where(is_turned, pairs.ones, pairs.others))


def key_digests(words: Words) -> Digests:
    """The hashes of keys as digests. Partitions and hash tables take their bits from both words of a digest."""
    return np.column_stack([words, words * np.uint64(0x9E3779B97F4A7C15) ^ words >> np.uint64(32)])


def _as_they_are(texts: pl.Series) -> CodedTexts:
    return CodedTexts(np.arange(len(texts), dtype=np.int32), texts)


def _hashes(values: pl.Series) -> Words:
    return digest_texts(from_polars(values))[:, 0].copy()
