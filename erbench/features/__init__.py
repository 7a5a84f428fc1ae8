"""What "match" means. A feature is written once, and every algorithm runs it."""

from erbench.entities.candidates import Side
from erbench.features.batch import Batch
from erbench.features.feature import Feature, Keys, Plan, Values
from erbench.features.totals import Totals

__all__ = ["Batch", "Feature", "Keys", "Plan", "Side", "Totals", "Values"]
