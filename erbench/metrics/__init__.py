"""How near a partition is to the truth."""

from erbench.metrics.scores import Score, Scores, score

__all__ = ["Score", "Scores", "score"]
