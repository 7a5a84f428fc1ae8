"""What "match" means. A feature is written once, and every algorithm runs it."""

from erbench.features.batch import Batch
from erbench.features.feature import Feature, Keys, Side, Totals, Values
from erbench.features.missing import Markers
from erbench.features.normalising import Form

__all__ = ["Batch", "Feature", "Form", "Keys", "Markers", "Side", "Totals", "Values"]
