"""From a run of the default's model to a model file: its frequencies are frozen, and its keys are learned."""

from dataclasses import replace
from typing import Any

import numpy as np

from erbench.core.kernels import Scores
from erbench.model.frozen_model import FieldStatistics, FrozenModel, TokenStatistics
from erbench.model.logits import probability
from erbench.model.mixture import Mixture
from erbench.model.preparation import Preparation
from erbench.model.roles.field_comparison import FieldComparison
from erbench.model.roles.field_kinds import KINDS, WHOLE_RECORD, RoleField
from erbench.model.roles.role_measures import BY_TOKENS
from erbench.model.tfidf import TokenCounts, token_sets
from erbench.pipeline.blocking.key_learning import IN_A_MODEL
from erbench.pipeline.classify.by_model import ByModel
from erbench.pipeline.classify.inference import Inference
from erbench.pipeline.cluster.clusterers import Average, Closure
from erbench.pipeline.compare.by_role import CompareByRole
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.default.default_keys import keys_for
from erbench.pipeline.pipe import Pipe, Pipeline, RunContext
from erbench.pipeline.prepare.load_corpus import InputSettings
from erbench.pipeline.prepare.preprocess import Preprocess
from erbench.pipeline.prepare.read_fields import CorpusFields, read_fields
from erbench.pipeline.stages import Clusters
from erbench.pipeline.workbench import PipelineRun

_MOST_COUNTS = 100_000
"""Of a field's values, and of its tokens, the commonest so many are kept."""
_COSINES = 21


def with_frozen_model(
    run: PipelineRun[Clusters], context: RunContext, settings: InputSettings
) -> Pipeline[Corpus, Clusters]:
    """The trained pipeline of a run, with a frozen model beside it if it weighs records as the default does."""
    scored, clustering = run.output.scored, _clustering(run.model)
    comparison, mixture = scored.vectors.comparison, scored.model
    steps = [pipe for pipe in run.model.pipes if pipe.gives is Corpus]
    if not (isinstance(comparison, CompareByRole) and isinstance(mixture, Mixture) and len(scored.corpus)):
        return run.model
    if not clustering or any(type(step) is not Preprocess for step in steps):
        return run.model
    fields, inference = read_fields(scored.corpus, comparison.roles), Inference(scored.vectors, context, mixture)
    posterior = inference.settled(mixture)
    model = FrozenModel(
        preparation=[Preparation(**step.model_dump()) for step in steps],
        reading=fields.reading,
        dates=tuple(name for name in comparison.columns_read() if name in fields.dates or name in scored.corpus.dated),
        missing=settings.missing,
        also_missing=settings.also_missing,
        counted=fields.records,
        statistics=[
            _statistics(field, fields, compared, scored.corpus)
            for field, compared in zip(comparison.fields, comparison.prepared(scored.corpus), strict=True)
        ],
        mixture=mixture,
        population=inference.population,
        unrelated=_unrelated(inference, mixture, posterior.logits, scored.vectors.values[-2, inference.rows]),
        sources=scored.corpus.sources,
        partner_rates=[[[float(f"{rate:.4g}") for rate in row] for row in table] for table in inference.partner_rates],  # type: ignore[misc]
        keys=keys_for(run.output, comparison.roles, IN_A_MODEL),
        threshold=clustering.threshold,
    )
    return replace(run.model, frozen=model)


def by_frozen_model(trained: Pipeline[Corpus, Clusters]) -> Pipeline[Corpus, Clusters]:
    """The pipeline that applies a trained one's frozen model in the place of its pipes, and clusters as it does."""
    clustering = _clustering(trained)
    assert trained.frozen
    assert clustering
    dates: list[Pipe[Any, Any]] = [Preprocess(columns=trained.frozen.dates, dates=True)] if trained.frozen.dates else []
    return replace(trained, pipes=[*dates, ByModel(threshold=clustering.threshold), clustering])


def _clustering(pipeline: Pipeline[Any, Any]) -> Closure | Average | None:
    return next((pipe for pipe in pipeline.pipes if isinstance(pipe, Closure | Average)), None)


def _statistics(field: RoleField, fields: CorpusFields, compared: FieldComparison, corpus: Corpus) -> FieldStatistics:
    values, frequencies, tokens = fields.table.fields[field].values, fields.frequencies[field], None
    if field.kind == WHOLE_RECORD:
        tokens = _listed(TokenCounts.of(corpus.tokens, frequencies), corpus.tokens.norms.min())
        frequencies = frequencies[:0]
    elif KINDS[field.kind].measure in BY_TOKENS:
        tokens = _listed(TokenCounts.of(token_sets(values.to_frame(), frequencies), frequencies), 0)
    kept = _commonest(frequencies)
    return FieldStatistics(
        least_chance=compared.chance,
        chances=[float(f"{chance:.6g}") for chance in compared.chances],
        counts=dict(sorted(zip(values.gather(kept), frequencies[kept].tolist(), strict=True))),
        placeholders=tuple(sorted(values.gather(fields.placeholders.get(field, [])))),
        tokens=tokens,
    )


def _listed(counted: TokenCounts, least_norm: float) -> TokenStatistics:
    kept = np.sort(_commonest(counted.counts))
    counts = dict(zip(counted.tokens[kept].tolist(), counted.counts[kept].tolist(), strict=True))
    return TokenStatistics(records=counted.records, counts=counts, least_norm=round(float(least_norm), 2))


def _commonest(counts: np.ndarray) -> np.ndarray:
    common = np.flatnonzero(counts > 2)
    return common[np.argsort(-counts[common], kind="stable")[:_MOST_COUNTS]]


def _unrelated(inference: Inference, mixture: Mixture, logits: Scores, cosines: np.ndarray) -> list[float]:
    """For free text, the mean of the look-alikes that the pairs near each cosine had. Doubtful pairs count the most."""
    if mixture.fields[-1].kind != WHOLE_RECORD or not len(logits):
        return [round(inference.log_strangers, 4)]
    weights, doubts = inference.unrelated(mixture, inference.rows), probability(logits) * probability(-logits) + 0.01
    nearness = (
        np.exp(-(((np.nan_to_num(cosines) - knot) * _COSINES) ** 2) / 2) for knot in np.linspace(0, 1, _COSINES)
    )
    return [round(float(np.average(weights, weights=doubts * near + 1e-100)), 4) for near in nearness]
