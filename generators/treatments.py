"""What replication does to each column, so that the rules find in each copy what they found in the original."""

from enum import IntEnum

import networkx as nx

from erbench.errors import InputError
from erbench.features import Feature
from erbench.features.condition import Condition
from erbench.features.conditions.bayes import Bayes, GeneralBayes
from erbench.features.conditions.measure import Measure
from erbench.features.conditions.not_different import NotDifferent
from erbench.features.conjunction import conditions_of
from erbench.features.equality import Equality
from erbench.rules import Rules
from erbench.values.normal_forms import Form


class Treatment(IntEnum):
    """What replication does to a column: add a tag to its values, shift their characters, or keep them.

    Each keeps more conditions as they were within a copy than the one before.
    """

    TAG = 0
    SHIFT = 1
    KEEP = 2


class Treatments:
    """The treatment of each column that some rules read, in `of_columns`.

    Columns that one condition reads are treated alike. Refuses rules under which copies could mix or change.
    """

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        if rules.pair or rules.split:
            raise InputError("Your own `pair` or `split` may do anything with a changed value. Use one replica.")
        if any("~" in marker for marker in rules.markers.as_written):
            raise InputError("A missing-value marker with `~` could equal a tagged value. Drop it, or use one replica.")
        conditions = [condition for feature in rules.all_features for condition in conditions_of(feature) or ()]
        together: nx.Graph[str] = nx.Graph((c.columns[0], column) for c in conditions for column in c.columns)
        together.add_edges_from((derived.origin, derived.name) for derived in rules.derived)
        self.of_columns: dict[str, Treatment] = {}
        for columns in nx.connected_components(together):
            reading = [condition for condition in conditions if condition.columns[0] in columns]
            treatment = max(map(_needed, reading), default=Treatment.TAG)
            sees_spelling = any(isinstance(c, Equality) and c.form is not Form.PLAIN for c in reading)
            if (treatment is Treatment.SHIFT and sees_spelling) or any(d.name in columns for d in rules.derived):
                treatment = Treatment.KEEP
            self.of_columns |= dict.fromkeys(sorted(columns), treatment)
        self.read_as_digits = {
            column for c in conditions if isinstance(c, Equality) and c.form is Form.DIGITS for column in c.columns
        }
        """The columns that a `digits` condition reads."""
        self.by_measures = {
            feature: measures for feature in rules.all_features if (measures := self._separating_measures(feature))
        }
        """The features whose copies only a measure keeps apart, which it does if the texts are long enough."""

    def _separating_measures(self, feature: Feature) -> list[Measure]:
        conditions = conditions_of(feature) or ()
        changed = [c for c in conditions if self.of_columns[c.columns[0]] is not Treatment.KEEP]
        models = [c for c in conditions if isinstance(c, Bayes)]
        if self.rules.id in feature.columns:
            raise refusal(feature, "it reads the id column, which is tagged even where it looks missing")
        if any(isinstance(condition, GeneralBayes) for condition in conditions):
            raise refusal(feature, "with several attributes or levels, `bayes` gains from every further record")
        if not all(model.is_share for model in models):
            raise refusal(feature, "copies hold more entities than its count says. Give `entities` as a share")
        if any(model not in changed for model in models):
            raise refusal(feature, "another condition needs its column unchanged, so copies would count together")
        if any(isinstance(condition, Equality) for condition in changed):
            return []
        if measures := [condition for condition in changed if isinstance(condition, Measure)]:
            return measures
        raise refusal(feature, "none of its conditions is on a column that can be tagged or shifted")


def refusal(feature: Feature, cause: str) -> InputError:
    """The error to raise for a feature that replication would change, with the cause."""
    return InputError(f"features.{feature.name} cannot be replicated: {cause}. Change it, or use one replica.")


def _needed(condition: Condition) -> Treatment:
    if isinstance(condition, NotDifferent):
        return _needed(Equality(condition.pool))
    if isinstance(condition, Equality) and type(condition) in (Equality, Bayes):
        return Treatment.SHIFT if condition.joins_parts else Treatment.TAG  # a tag would stand in the middle
    return Treatment.SHIFT if isinstance(condition, Measure) else Treatment.KEEP
