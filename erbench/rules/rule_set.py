"""The rules, as algorithms and the stages around them see them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from erbench.core.kernels import Flags
from erbench.features import Batch, Feature, Totals
from erbench.features.conditions.python import Python
from erbench.features.conjunction import conditions_of
from erbench.features.derived_columns import Derived
from erbench.features.overrides import Overrides
from erbench.features.user_code import UserCode
from erbench.rules.schema import MergeRule
from erbench.tables.header import Row, names_found
from erbench.values.conventions import SURE_LEAD
from erbench.values.missing import Markers
from erbench.values.placeholders import Placeholder

if TYPE_CHECKING:
    from erbench.model.saved_model import SavedModel


@dataclass(frozen=True)
class Rules:
    """A loaded rule file: the features by which records match, and the settings for reading, splitting and merging.

    Two records match when any feature holds. `load_rules` makes one.
    """

    features: tuple[Feature, ...]
    """The features whose matches join records into entities, which are all that an algorithm runs."""
    id: str = "id"
    markers: Markers = field(default_factory=Markers)
    sources: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For a source, its own names of the rules' columns. An empty name says that it lacks the column."""
    derived: tuple[Derived, ...] = ()
    pair: UserCode | None = None
    """A black-box match and merge, in place of features."""

    id_is_named: bool = False
    """Whether the user named the id. If not, the rows of an input that has no column `id` are numbered."""
    overlap: tuple[Feature, ...] = ()
    weights: Mapping[str, float] = field(default_factory=dict)
    models: "tuple[SavedModel, ...]" = ()
    """The model files that conditions name."""
    clusters_again: bool = False
    """Whether each component of the closure is clustered again, as those models ask."""
    bridges_below: float | None = None
    split: UserCode | None = None
    identifiers: tuple[str, ...] = ()
    """Columns of which an entity should have one value."""
    merge: Mapping[str, MergeRule] = field(default_factory=dict)
    keep: tuple[str, ...] = ()
    """Columns that nothing compares, but that a store keeps for its merged records."""
    lead: int = SURE_LEAD
    """By how many votes to one a column's cells must agree on the order of day and month, or on the decimal mark."""

    path: Path | None = None
    tables: tuple[Path, ...] = ()
    """Other files that were read, and must not be written to."""
    definition: Mapping[str, Any] | None = None
    """The rule file as plain JSON, with those files written into it."""
    are_counted: bool = False
    """Whether the features have been given their totals."""

    @property
    def all_features(self) -> tuple[Feature, ...]:
        """The features that join records, followed by those under `overlap`."""
        return *self.features, *self.overlap

    @property
    def splits(self) -> bool:
        """Whether entities are split or may overlap, and so are not just the transitive closure of the matches."""
        keeps_apart = self.overrides and not self.overrides.pairs["match"].all()
        return bool(self.overlap or self.clusters_again or self.bridges_below or self.split or keeps_apart)

    @property
    def overrides(self) -> Overrides | None:
        """The feature that holds the pairs which always or never share an entity, if any were given."""
        return next((feature for feature in self.features if isinstance(feature, Overrides)), None)

    def without_overrides(self) -> "Rules":
        """Return a copy that lacks that feature."""
        return replace(self, features=tuple(feature for feature in self.features if feature is not self.overrides))

    @property
    def copies_shuffled(self) -> int:
        """About how many times a cluster sends each record on: once, and once more for each key of a model."""
        return 1 + sum(len(saved.model.keys) for saved in self.models)

    @cached_property
    def used(self) -> tuple[str, ...]:
        """The columns that features, the user's code, `identifiers` and `keep` name, derived ones included."""
        own_code = [column for code in (self.pair, self.split) if code for column in code.columns(required=False)]
        of_features = [column for feature in self.all_features for column in feature.columns]
        constrained = [column for saved in self.models if self.clusters_again for column in saved.training.differ]
        return tuple(dict.fromkeys([*of_features, *constrained, *own_code, *self.identifiers, *self.keep]))

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that must be read from the input: the `used` ones, each derived one replaced by its origin."""
        return self.origins(self.used)[0]

    @property
    def files(self) -> list[Path]:
        """The rule file and the other files that the rules were read from, none of which may be overwritten."""
        return [path for path in (self.path, *self.tables) if path]

    @property
    def user_code(self) -> list[UserCode]:
        """Each distinct piece of the user's code that the rules name: in `pair`, in `split` or in a condition."""
        conditions = [condition for feature in self.all_features for condition in conditions_of(feature) or ()]
        codes = [self.pair, self.split, *(c.code for c in conditions if isinstance(c, Python))]
        return [code for code in dict.fromkeys(codes) if code]

    def origins(self, columns: Iterable[str]) -> tuple[tuple[str, ...], list[Derived]]:
        """Return the input's columns to read for these columns, and the derivations to apply to them, in order."""
        needed = dict.fromkeys(columns)
        steps: list[Derived] = []
        for derived in reversed(self.derived):
            if derived.name in needed:
                needed = {derived.origin if name == derived.name else name: None for name in needed}
                steps.insert(0, derived)
        return tuple(needed), steps

    def names_in(self, source: str, header: Row = ()) -> dict[str, str]:
        """Map the id and each column that is read to its name in this source, unless that is said to lack it.

        Where `sources` says nothing, a column may also have a name that it had in the training of a model. Of those
        names, it takes the first that the `header` has.
        """
        given, names = self.sources.get(source, {}), {self.id: self.id}
        for column in (self.id, *self.columns):
            possible = [] if column in given else self._possible_names(source, column)
            present = (name for name in possible if names_found(header, [name]))
            if name := next(present, given.get(column, column)):
                names[column] = name
        return names

    def _possible_names(self, source: str, column: str) -> list[str]:
        """First its name in the training's input of the same name, then the rules' name, and then any other."""
        trainings = [saved.training for saved in self.models]
        if column == self.id:
            return [column, *(name for training in trainings if not self.id_is_named for name in training.id or ())]
        mappings = [item for training in trainings for item in training.sources.items() if column in item[1]]
        of_namesakes = [names[column] for name, names in mappings if name == source]
        return [*of_namesakes, column, *(names[column] for _, names in mappings)]

    def is_missing(self, marker: str, column: str) -> bool:
        """Whether some feature takes a marker in this column as missing. Among numbers, `0000` is 0."""
        readers = [c for feature in self.all_features for c in conditions_of(feature) or () if column in c.columns]
        are_numbers = bool(readers) and all(condition.reads_numbers for condition in readers)
        return not are_numbers or marker in self.markers.without(Placeholder.ZEROS)

    @property
    def counting(self) -> list[Feature]:
        """The features that are waiting for totals."""
        return [] if self.are_counted else [feature for feature in self.all_features if feature.needs_totals]

    def worth_keeping(self, feature: Feature, totals: Totals) -> Flags:
        """Flag the totals that a feature needs to match. A split also weighs matches, by any shared value's count."""
        return feature.worth_keeping(totals) | (self.splits & (totals.counts > 1))

    def given(self, totals: Sequence[Totals]) -> "Rules":
        """Return a copy that is ready to run, from the totals of each feature in `counting`, in that order."""
        from erbench.features.conditions.date_orders import share_date_orders  # most rules need no totals

        ready = {feature: feature.given(total) for feature, total in zip(self.counting, totals, strict=True)}
        share_date_orders(list(ready.values()), self.lead)
        features, overlap = (tuple(ready.get(f, f) for f in group) for group in (self.features, self.overlap))
        return replace(self, features=features, overlap=overlap, are_counted=True)

    def no_records(self) -> Batch:
        """Return an empty batch with the rules' columns, from which a feature's `values` shows its tuples' type."""
        cells = pa.record_batch(dict.fromkeys([self.id, *self.used], pa.array([], pa.large_string())))
        return Batch(cells, "", self.markers)
