"""What "match" means. A feature is written once, and every algorithm runs it."""

from erbench.entities.candidates import Side
from erbench.features.batch import Batch
from erbench.features.feature import Feature, Keys, Plan, Values
from erbench.features.totals import Totals
from erbench.values.missing import Markers
from erbench.values.normal_forms import Form

__all__ = ["Batch", "Feature", "Form", "Keys", "Markers", "Plan", "Side", "Totals", "Values"]
