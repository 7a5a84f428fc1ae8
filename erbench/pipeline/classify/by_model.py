"""Applying a frozen model. A record's result depends only on those that a chain of its matches leads to."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from erbench.core.base_model import Fraction
from erbench.core.digests import Digests, digest_pairs, digest_texts, of_numbers
from erbench.core.kernels import Counts, Flags, Indices, Scores, Similarities
from erbench.core.threads import on_all_cores, spans
from erbench.entities.blocks import first_equal
from erbench.entities.candidates import BlockPairs, Side
from erbench.entities.components import components_of
from erbench.entities.crowded_blocks import connecting_pairs
from erbench.errors import InputError
from erbench.model.blocking_keys import BlockingKey, KeyMaker, Words
from erbench.model.evidence import Agreement, corrected
from erbench.model.frozen_model import FrozenModel
from erbench.model.logits import log_odds, probability
from erbench.model.matcher import Matcher, in_order, key_digests
from erbench.model.pairs import Pairs, union_of_keys
from erbench.model.roles.field_kinds import RoleField
from erbench.model.roles.field_table import FieldTable
from erbench.pipeline.blocking.blockers import refuse_many_pairs
from erbench.pipeline.classify.classifiers import with_labels
from erbench.pipeline.classify.inference import ROUNDS, with_verdicts
from erbench.pipeline.cluster.constraints import value_numbers
from erbench.pipeline.compare.by_role import features_of
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.partner_rates import Beliefs, PartnerGraph
from erbench.pipeline.pipe import Pipe, RunContext
from erbench.pipeline.stages import Scored, Vectors
from erbench.tables.cells import from_polars, trim
from erbench.values.characters import visible_cells

LARGEST_COMPLETED = 32
"""In a component of up to so many records, every pair is weighed, so that two which conflict are seen to."""
_CHUNKS_OF_A_WAVE = 64
"""Duplicates share most keys, so some chunks of pairs are merged before the next are listed."""


class Restriction(NamedTuple):
    """What a rule file asks of a match beside the model."""

    allows: Callable[[Pairs], Flags]
    digests: Digests
    """For each record, a digest of all that `allows` reads of it."""


class FrozenComparison(NamedTuple):
    """The comparison of one corpus's records by a model's frozen frequencies."""

    matcher: Matcher
    table: FieldTable
    hashes: Words
    """Of each record's fields."""

    @property
    def fields(self) -> list[RoleField]:
        """The model's fields, in the order of their features."""
        return self.matcher.fields

    @property
    def features(self) -> list[tuple[str, str]]:
        """The field's name and "similarity" or "chance", for each dimension of a vector."""
        return features_of(self.fields)

    def values(self, corpus: Corpus, pairs: Pairs) -> Similarities:
        """The features of any pairs of that corpus."""
        return self.matcher.features(self.table, in_order(pairs, self.hashes))

    def field_table(self, corpus: Corpus) -> FieldTable:
        """The fields of that corpus."""
        return self.table


class _Weighed(NamedTuple):
    pairs: Pairs
    values: Similarities
    logits: Similarities
    related: Similarities


class ByModel(Pipe[Corpus, Scored]):
    """Blocks, compares and scores by the frozen model of a model file, as the condition `model` does.

    Then, inside each component of the pairs that reach `threshold`, it weighs the other pairs, and lets a record's
    partners compete.
    """

    kind, takes, gives = "by_model", (Corpus,), Scored

    threshold: Fraction = 0.5

    def run(self, stage: Corpus, context: RunContext) -> Scored:
        if context.frozen is None:
            raise InputError(f"`{self.kind}` belongs in a model file. Make one with --save-model.")
        return scored_by(Matcher(context.frozen), self.threshold, stage, context)


def scored_by(
    matcher: Matcher, threshold: float, corpus: Corpus, context: RunContext, restriction: Restriction | None = None
) -> Scored:
    """What `ByModel` does. With a `restriction`, only the pairs that it allows are compared."""
    corpus, comparison = _read(matcher, corpus, context, restriction)
    records, groups, least = np.arange(len(corpus), dtype=np.int32), context.groups(corpus), log_odds(threshold)
    is_used = matcher.match_themselves(comparison.table, threshold)
    is_copy = is_used & (corpus.originals != records) & (groups >= 0)  # it is paired with its original alone

    def weigh(pairs: Pairs) -> _Weighed:
        values = comparison.values(corpus, pairs)
        return _Weighed(pairs, values, *matcher.logits_and_related(values))

    def allows(pairs: Pairs) -> Flags:
        is_allowed = groups[pairs.ones] != groups[pairs.others]
        return np.asarray(is_allowed & restriction.allows(pairs) if restriction else is_allowed)

    def match(ones: Indices, others: Indices) -> Flags:
        fits = allows(pairs := Pairs(ones, others))
        fits[fits] = weigh(pairs.take(fits)).logits >= least
        return fits

    owners, blocks = _blocks(comparison.table, matcher.model.keys, is_used & ~is_copy, context.components)
    sides, copies = np.full(len(owners), Side.BOTH, np.uint8), Pairs(records[is_copy], corpus.originals[is_copy])
    copies = copies.take(allows(copies))
    keyed = weigh(Pairs.distinct(_listed(connecting_pairs(BlockPairs(blocks, owners, sides), match), allows), copies))
    labels = components_of(len(corpus), *keyed.pairs.take(keyed.logits >= least))

    # Which pairs of a crowded block were listed depends on other components, so those within each are chosen anew.
    is_large = np.bincount(labels, ~is_copy, len(corpus))[labels] > LARGEST_COMPLETED
    small, in_large = records[is_used & ~is_copy & ~is_large], is_large[owners]
    inside = Pairs.distinct(
        _bounded_pairs(small, labels[small]),
        _bounded_pairs(owners[in_large], blocks[in_large].astype(np.int64) << 32 | labels[owners[in_large]]),
    )
    inside = Pairs.distinct(inside.take(allows(inside)), copies, context.labels.matches, context.labels.non_matches)
    is_kept = np.not_equal(*labels[np.stack(keyed.pairs)]) | inside.find(keyed.pairs)[0]
    pairs, values, logits, related = _merged(keyed, is_kept, weigh(inside.take(~keyed.pairs.find(inside)[0])))
    del keyed  # its features are as large as the merged ones

    verdicts, rows = context.labels.verdicts(pairs), np.flatnonzero(logits >= least)
    logits[rows] = _in_competition(matcher, corpus, context, pairs.take(rows), values[:, rows], verdicts[rows])
    related *= 1 - probability(logits)
    vectors = Vectors(corpus, pairs, comparison, values)
    return Scored(vectors, with_labels(logits, verdicts), logits, matcher.model.mixture, related)


def _read(
    matcher: Matcher, corpus: Corpus, context: RunContext, restriction: Restriction | None
) -> tuple[Corpus, FrozenComparison]:
    """The corpus, in which records are copies if the model and the constraints see no difference, and its fields."""
    cells = {name: pl.Series(trim(visible_cells(from_polars(corpus.column(name))))) for name in matcher.model.columns}
    texts = matcher.texts(pl.DataFrame(cells))
    digests = digest_texts(matcher.pack(texts))
    comparison = FrozenComparison(matcher, matcher.table(texts), digests[:, 0].copy())
    for numbers in (corpus.origins, *value_numbers(corpus, context.constrained).T + 1):
        digests = digest_pairs(digests, of_numbers(numbers))
    if context.components is not None:
        digests = digest_pairs(digests, of_numbers(context.components))
    digests = digests + restriction.digests if restriction else digests
    return replace(corpus, known_originals=first_equal(digests)), comparison


def _blocks(
    table: FieldTable, keys: list[BlockingKey], is_used: Flags, components: Indices | Counts | None
) -> tuple[Indices, Indices]:
    """The used records' keys, less most that are in no pair: each one's record, and the position of the first equal."""
    maker, shift = KeyMaker(table), np.uint64(60 - table.records.bit_length())

    def shared(key: BlockingKey) -> tuple[Indices, Words]:
        owners, words = maker.key(key)
        ordered, has_pair = np.sort(words), np.zeros(1 << 64 - int(shift), np.bool_)
        has_pair[ordered[1:][ordered[1:] == ordered[:-1]] >> shift] = True
        is_kept = has_pair[words >> shift] & is_used[owners]
        return owners[is_kept], words[is_kept]

    parts = [(np.empty(0, np.int32), np.empty(0, np.uint64)), *on_all_cores(shared, keys)]
    owners, words = map(np.concatenate, zip(*parts, strict=True))
    digests = key_digests(words)
    return owners, first_equal(digests if components is None else digest_pairs(digests, of_numbers(components[owners])))


def _listed(candidates: BlockPairs, allows: Callable[[Pairs], Flags]) -> Pairs:
    """The distinct candidates that are allowed."""

    def keys(chunk: slice) -> np.ndarray:
        pairs = Pairs(*candidates.listed(chunk))
        return pairs.take(allows(pairs)).keys()

    distinct, chunks = union_of_keys([]), candidates.chunks()
    for wave in spans(len(chunks), _CHUNKS_OF_A_WAVE):
        distinct = union_of_keys([distinct, *on_all_cores(keys, chunks[wave])])
        refuse_many_pairs(
            "The model's keys leave", len(distinct), "Train it on data of this size, or use --engine spark."
        )
    return Pairs.of_keys(distinct)


def _bounded_pairs(records: Indices, blocks: np.ndarray) -> Pairs:
    """Pair each record with the first `LARGEST_COMPLETED` of its block, and with as many just before it.

    So a small block gives all its pairs. In a large one, the first records hold an entity together, however large.
    """
    order = np.lexsort((records, blocks))
    records, blocks = records[order], blocks[order]
    starts = np.searchsorted(blocks, blocks)
    keys, later = [], np.arange(len(records))
    for step in range(LARGEST_COMPLETED):
        later = later[later - starts[later] > step]
        before = records[np.append(starts[later] + step, later - step - 1)]
        keys.append(union_of_keys([Pairs(before, np.tile(records[later], 2)).keys()]))
    return Pairs.of_keys(union_of_keys(keys))


def _merged(first: _Weighed, is_kept: Flags, more: _Weighed) -> _Weighed:
    """Some of one list of weighed pairs and all of another, in the order of the pairs."""
    keys = np.append(first.pairs.keys(), more.pairs.keys())
    rows = np.flatnonzero(np.append(is_kept, np.ones(len(more.logits), np.bool_)))
    rows = rows[np.argsort(keys[rows], kind="stable")]
    values = np.empty((len(first.values), len(rows)), np.float32)
    for feature, row in enumerate(values):
        np.append(first.values[feature], more.values[feature]).take(rows, out=row)
    logits, related = np.append(first.logits, more.logits), np.append(first.related, more.related)
    return _Weighed(Pairs.of_keys(keys[rows]), values, logits[rows], related[rows])


def _in_competition(
    matcher: Matcher, corpus: Corpus, context: RunContext, pairs: Pairs, values: Similarities, verdicts: np.ndarray
) -> Scores:
    """The logits of the matches, once each has the prior that its records' other partners leave it."""
    agreement, rates = Agreement.of(values), _partner_rates(matcher.model, corpus.sources)
    masks = context.source_masks(corpus)
    graph = PartnerGraph.of(pairs, corpus.origins, masks, len(corpus.sources))
    beliefs = Beliefs(graph, matcher.weigher.are_thin(agreement))
    evidence = matcher.odds(agreement, values).evidence
    known = with_verdicts(evidence, verdicts)
    for _ in range(ROUNDS):
        priors = beliefs.log_priors(known, rates)
    # The rates of further partners say nothing of a large entity, which the training data need not have had.
    ends = np.stack(pairs)
    is_in_large = (np.bincount(ends.ravel(), minlength=len(corpus)) >= LARGEST_COMPLETED) & (masks == 0)
    priors[is_in_large[ends].all(axis=0)] = matcher.log_prior
    return corrected(evidence + priors, agreement, matcher.model.mixture.correction)


def _partner_rates(model: FrozenModel, sources: tuple[str, ...]) -> Scores:
    """For each two sources, the rates of the training's inputs of those names, or else the likeliest of any two."""
    rates = np.array(model.partner_rates)
    likeliest = rates[rates[:, 0, 0].argmax()]
    trained = dict(zip(product(model.sources, repeat=2), rates, strict=False))
    return np.array([trained.get(both, np.sqrt(likeliest * likeliest.T)) for both in product(sources, repeat=2)])
