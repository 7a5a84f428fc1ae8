"""Classifiers that learn from a training set, with scikit-learn."""

from abc import abstractmethod
from itertools import dropwhile
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from erbench.core.kernels import Flags, Scores, Similarities
from erbench.errors import InputError
from erbench.model.levels import LEVEL_COUNT, levels_of
from erbench.model.mixture import Mixture
from erbench.pipeline.classify.inference import weighed
from erbench.pipeline.classify.trained_models import FOR_MISSING, Levels, Linear, Node, Trees, with_flags
from erbench.pipeline.engine import map_chunks
from erbench.pipeline.labels import MATCH, NON_MATCH
from erbench.pipeline.pipe import Pipe, RunContext
from erbench.pipeline.stages import Examples, Scored, Vectors

TrainedModel = Annotated[Linear | Levels | Trees | Mixture, Field(discriminator="form")]
"""Any model that a model file can hold. Its `form` says which."""
Given = TypeVar("Given", bound=Vectors | Examples)
Depth = Annotated[int, Field(ge=1, le=30)]
_SUREST_LEAF = 0.999


class Classifier(Pipe[Given, Scored]):
    """A pipe that trains a model on its input, and then scores every candidate pair with it."""

    gives = Scored

    @abstractmethod
    def trained(self, stage: Given, context: RunContext) -> TrainedModel:
        """The model that this classifier makes of its input, as plain numbers."""

    def run(self, stage: Given, context: RunContext) -> Scored:
        return scored(stage if isinstance(stage, Vectors) else stage.vectors, self.trained(stage, context), context)


def scored(vectors: Vectors, model: TrainedModel, context: RunContext) -> Scored:
    """Apply a model to every vector. Where a label decides a pair, it overrules the model with an infinite logit."""
    if isinstance(model, Mixture):
        logits, related = weighed(vectors, context, model)
    else:
        logits, related = np.empty(len(vectors.pairs.ones), np.float32), None
        for span, chunk in map_chunks("Classifying", model.logits, [vectors.values], 1 << 17):
            logits[span] = chunk
    known = with_labels(logits, context.labels.verdicts(vectors.pairs))
    return Scored(vectors, known, logits, model, related)


def with_labels(logits: Similarities, verdicts: NDArray[np.int8]) -> Similarities:
    """The logits, with plus or minus infinity where a label decides."""
    return np.select([verdicts == MATCH, verdicts == NON_MATCH], np.array([np.inf, -np.inf], np.float32), logits)


class Trained(Classifier[Vectors]):
    """Applies a model that was trained before, and learns nothing. It is the classifier of a model file."""

    kind, takes = "trained", (Vectors,)

    model: TrainedModel

    def trained(self, stage: Vectors, context: RunContext) -> TrainedModel:
        return self.fitting(len(stage.values))

    def fitting(self, features: int) -> TrainedModel:
        """The model, if it takes so many features. Otherwise this raises `InputError`."""
        if self.model.width != features:
            raise InputError(f"The model has {self.model.width} features, and `compare` gives {features}.")
        return self.model


def with_training_done(pipes: list[Pipe[Any, Any]], stage: Any) -> list[Pipe[Any, Any]]:
    """The pipes that gave `stage`, with `Trained` in the place of a last classifier and of its training set.

    A classifier whose model is not plain numbers stays, and so does its training set, since it must learn again.
    """
    if not (isinstance(pipes[-1], Classifier) and isinstance(stage.model, Linear | Levels | Trees | Mixture)):
        return pipes
    before = [*dropwhile(lambda pipe: pipe.gives is Examples, reversed(pipes[:-1]))][::-1]
    return [*before, Trained(model=stage.model)] if before and before[-1].gives is Vectors else pipes


class Supervised(Classifier[Examples]):
    """A classifier that learns from a training set."""

    takes = (Examples,)

    @abstractmethod
    def inputs(self, values: Similarities) -> Scores:
        """Encode similarities for the library: a row for each pair, in which missing is apart from different."""

    @abstractmethod
    def with_sklearn(self, inputs: Scores, is_match: Flags, seed: int) -> TrainedModel:
        """Train with scikit-learn, on a row of `inputs` for each pair."""

    def trained(self, stage: Examples, context: RunContext) -> TrainedModel:
        inputs = self.inputs(stage.vectors.values[:, stage.training])
        return self.with_sklearn(inputs, stage.is_match[stage.training], context.seed)


class DecisionTree(Supervised):
    """One decision tree, at most `depth` deep. A pair's probability is the share of matches in its leaf."""

    kind = "decision_tree"

    depth: Depth = 5

    def inputs(self, values: Similarities) -> Scores:
        return np.nan_to_num(values, nan=FOR_MISSING).T.astype(np.float64)

    def with_sklearn(self, inputs: Scores, is_match: Flags, seed: int) -> TrainedModel:
        from sklearn.tree import DecisionTreeClassifier

        tree = DecisionTreeClassifier(max_depth=self.depth, random_state=seed).fit(inputs, is_match).tree_
        return Trees(bias=0, width=inputs.shape[1], trees=[_of_sklearn(tree, _leaf_logits(tree.value[:, 0, 1]))])


class GradientBoosting(DecisionTree):
    """Gradient-boosted decision trees: `trees` of them, each at most `depth` deep, at the learning rate `rate`."""

    kind = "gradient_boosting"

    depth: Depth = 3
    trees: Annotated[int, Field(ge=1, le=10_000)] = 100
    rate: Annotated[float, Field(gt=0, le=1)] = 0.1

    def with_sklearn(self, inputs: Scores, is_match: Flags, seed: int) -> TrainedModel:
        from sklearn.ensemble import GradientBoostingClassifier

        settings = {"n_estimators": self.trees, "max_depth": self.depth, "learning_rate": self.rate}
        forest = GradientBoostingClassifier(**settings, random_state=seed).fit(inputs, is_match)
        trees = [_of_sklearn(tree.tree_, self.rate * tree.tree_.value[:, 0, 0]) for tree in forest.estimators_[:, 0]]
        return Trees(bias=np.log(is_match.sum() / (~is_match).sum()), width=inputs.shape[1], trees=trees)


class NaiveBayes(Supervised):
    """Multinomial naive Bayes, on each feature's level of agreement, one-hot encoded."""

    kind = "naive_bayes"

    def inputs(self, values: Similarities) -> Scores:
        return np.eye(LEVEL_COUNT)[levels_of(values).T].reshape(values.shape[1], -1)

    def with_sklearn(self, inputs: Scores, is_match: Flags, seed: int) -> TrainedModel:
        from sklearn.naive_bayes import MultinomialNB

        bayes = MultinomialNB().fit(inputs, is_match)
        priors, likelihoods = bayes.class_log_prior_, bayes.feature_log_prob_
        weights = (likelihoods[1] - likelihoods[0]).reshape(-1, LEVEL_COUNT)
        return Levels(bias=priors[1] - priors[0], weights=weights.tolist(), usual_rarities=[None] * len(weights))


class LinearSVM(Supervised):
    """A linear support vector machine.

    Its margin stands for the logit, so only the threshold 0.5 has the meaning of a probability.
    """

    kind = "linear_svm"

    def inputs(self, values: Similarities) -> Scores:
        return with_flags(values)

    def with_sklearn(self, inputs: Scores, is_match: Flags, seed: int) -> TrainedModel:
        from sklearn.svm import LinearSVC

        machine = LinearSVC(dual=False).fit(inputs, is_match)
        return Linear.of(machine.coef_[0], machine.intercept_[0])


def _leaf_logits(matches: Any) -> Any:
    share = np.clip(matches, 1 - _SUREST_LEAF, _SUREST_LEAF)
    return np.log(share / (1 - share))


def _of_sklearn(tree: Any, logits: Scores) -> list[Node]:
    is_leaf = tree.children_left < 0
    columns = np.where(is_leaf, -1, tree.feature), np.where(is_leaf, logits, tree.threshold)
    return list(zip(*(array.tolist() for array in (*columns, tree.children_left, tree.children_right)), strict=True))
