"""Learned deduplication, after Wilcke's DduP: read, preprocess, block, compare, train, classify, cluster."""

from erbench.pipeline.blocking import KeyPart, SortedNeighbourhood, Standard, SuffixArray, TopK
from erbench.pipeline.choosing import choose
from erbench.pipeline.classifiers import DecisionTree, GradientBoosting, LinearSVM, NaiveBayes, Trained
from erbench.pipeline.clustering import Average, Closure
from erbench.pipeline.comparing import Compare
from erbench.pipeline.fellegi_sunter import FellegiSunter
from erbench.pipeline.pipe import Pipe, Pipeline
from erbench.pipeline.preprocessing import Preprocess
from erbench.pipeline.self_training import SelfTraining
from erbench.pipeline.training import TrainingSet
from erbench.pipeline.workbench import Workbench

__all__ = [
    "Average",
    "Closure",
    "Compare",
    "DecisionTree",
    "FellegiSunter",
    "GradientBoosting",
    "KeyPart",
    "LinearSVM",
    "NaiveBayes",
    "Pipe",
    "Pipeline",
    "Preprocess",
    "SelfTraining",
    "SortedNeighbourhood",
    "Standard",
    "SuffixArray",
    "TopK",
    "Trained",
    "TrainingSet",
    "Workbench",
    "choose",
]
