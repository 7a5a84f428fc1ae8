"""`explain`: why two records are in one entity, or why not."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from erbench.algorithms.disk_index.reading.stored_source import components_around, stored_source
from erbench.algorithms.disk_index.store import Store, is_store
from erbench.algorithms.indexed import indexed
from erbench.api.resolve import with_decisions
from erbench.api.serve.open_store import open_store
from erbench.core.permissions import inheriting_permissions, note_inputs
from erbench.errors import InputError
from erbench.features import Batch, Feature
from erbench.features.condition import Condition
from erbench.features.conditions.bayes import Bayes
from erbench.features.conjunction import conditions_of
from erbench.features.equality import Equality
from erbench.features.key_index import MOST_PAIRS
from erbench.output.match_tree import MatchTree
from erbench.rules import Rules, RulesLike, load_rules
from erbench.source import Data, Source, named_inputs
from erbench.source.database_tables import Selection, with_fetched
from erbench.source.input_names import record_number
from erbench.splitting import Entities, entities_of
from erbench.splitting.match_graph import Groups, MatchGraph
from erbench.splitting.override_files import OverrideFiles
from erbench.tables import ReadOptions, TableLike, check_output

if TYPE_CHECKING:
    from erbench.pipeline.review.reasons import PairReasons

MOST_LINKS_LISTED = 100


class Link(NamedTuple):
    """A match between two records, given by their ids, with the feature and the two values that make it."""

    one: str
    other: str
    feature: str
    one_value: str
    other_value: str
    weight: float


class Obstacle(NamedTuple):
    """A condition that does not hold between two records."""

    feature: str
    demand: str
    cause: str
    one_values: list[str]
    other_values: list[str]


@dataclass(frozen=True)
class Explanation:
    """What `explain` found about one record or two. `together` says whether they share an entity."""

    entities: dict[str, dict[str, int]]
    """For each id that was asked about, its entities and their sizes."""
    together: bool
    links: list[Link]
    """For two ids, a shortest chain between them, even if a split has cut it. For one, how its entity is reached."""
    obstacles: list[Obstacle]
    """Where no chain joins the two: why they do not match each other."""
    pairs: list["PairReasons"] = field(default_factory=list)
    """With no rules, in place of `links` and `obstacles`: pairs with their probabilities, and each field's weight."""


@inheriting_permissions()
def explain(
    data: Data,
    rules: RulesLike | None = None,
    ids: Sequence[str] = (),
    *,
    picture: str | os.PathLike[str] | None = None,
    start_from: TableLike | None = None,
    overrides: OverrideFiles | None = None,
    table: Selection = None,
    query: Selection = None,
    encoding: str | None = None,
    sheet: str | None = None,
    most_pairs: int = MOST_PAIRS,
    **options: Any,
) -> Explanation:
    """Show the matches that join two records, or why none does, or how one record's entity holds together.

    It resolves the whole input first. Rules with a black-box `pair` give no reasons, and raise `InputError`.

    - `data`: a path or a Polars, pandas or Arrow table; a list of them; or a mapping from source names to them. Or the
      folder of a store, which has its own rules and of which only the records around the ids are read.
    - `rules`: a rule file's path, or a mapping of the same shape. With none, it explains `dedupe`'s verdict.
    - `ids`: one id or two. With several inputs, an id is `source:id`.
    - `overrides`, `table`, `query`: those that `resolve` was given.
    - `picture`: an SVG, PNG or PDF file that shows the same, with the rest of the entity as counts.
    - `start_from`: an earlier result, whose entities stay whole.
    - `encoding`, `sheet`: a text file's encoding and a workbook's sheet. By default both are detected.
    - `most_pairs`: how many pairs one feature may compare before it is refused.
    - `options`: with no rules, `dedupe`'s `id`, `columns`, `ignore`, `roles`, `entity`, `labels` and `pipeline`.

    >>> people = pa.table({"id": [1, 2, 3], "mail": ["a@x.example", "a@x.example", None], "ssn": [None, "77", "77"]})
    >>> found = explain(people, {"features": {"mail": ["mail"], "ssn": ["ssn"]}}, ["1", "3"])
    >>> [(link.one, link.other, link.feature) for link in found.links]
    [('1', '2', 'mail'), ('2', '3', 'ssn')]
    """
    ids, data = _one_or_two(ids), with_fetched(data, table, query)
    if isinstance(first := named_inputs(data)[0][1], str | os.PathLike) and is_store(Path(first)):
        if len(named_inputs(data)) > 1 or options or any(one is not None for one in (rules, start_from, overrides)):
            raise InputError(
                "a store has its own records and rules.", "Give only --id and --picture.", path=Path(first)
            )
        with open_store(first) as store:
            return store.explain(ids, picture=picture)
    if rules is None:
        from erbench.api.explain_model import explain_by_model

        if any(option is not None for option in (picture, start_from, overrides)):
            raise InputError("A picture, `start_from` and `overrides` need --rules. Or see `dedupe --review`.")
        options |= {name: choice for name, choice in (("encoding", encoding), ("sheet", sheet)) if choice}
        entities, pairs = explain_by_model(data, ids, **options)
        return Explanation(entities, entities[ids[0]] == entities[ids[-1]], [], [], pairs)
    if options:
        raise InputError(f"{min(options)}: the rules say that for themselves. Drop it, or drop --rules.")
    rule_set, reading = load_rules(rules), ReadOptions(encoding, sheet)
    if rule_set.pair:
        raise InputError("A black-box `pair` gives no reasons. Use `erbench check` on it instead.")
    source = Source(data, with_decisions(rule_set, data, reading, start_from, overrides), reading)
    return _explained(source, ids, picture, most_pairs)


def explain_stored(
    store: Store, rules: Rules, ids: Sequence[str], picture: str | os.PathLike[str] | None
) -> Explanation:
    """`explain` for records of a store, with the entities and the names that they have there."""
    ids = _one_or_two(ids)
    note_inputs([store.folder])
    source, table = stored_source(store, rules, components_around(store, rules, ids), with_derived=True)
    numbers = (table["entity"].rank("dense") - 1).to_numpy().astype(np.int32)
    return _explained(source, ids, picture, MOST_PAIRS, Entities(table, numbers, slice(None)))


def _one_or_two(ids: Sequence[str]) -> list[str]:
    distinct = [ids] if isinstance(ids, str) else list(dict.fromkeys(map(str, ids)))
    if len(distinct) not in (1, 2):
        raise InputError("Give one id to see its entity, or two to see what joins them.")
    return distinct


def _explained(
    source: Source,
    ids: list[str],
    picture: str | os.PathLike[str] | None,
    most_pairs: int,
    known: Entities | None = None,
) -> Explanation:
    """Resolve a source, unless its entities are `known`, and explain the ids."""
    if picture is not None:
        from erbench.output.picture import ENDINGS, draw_matches, draw_obstacles  # Matplotlib is slow to import

        check_output(Path(picture), source.paths, endings=ENDINGS)
    components = indexed(source.rules, source, most_pairs).components
    records = [record_number(record, source.census().ids, [opened.name for opened in source.inputs]) for record in ids]
    membership = _Membership(known or entities_of(source, components), len(source))
    members = membership.members_beside(records)
    graph = MatchGraph(source, np.isin(components, components[list(members)]), source.rules.all_features)
    tree = MatchTree(graph, records[0], members, membership.are_together)
    nearest = [record for record in tree.reached if record in members]
    chain = tree.path(records[1]) if len(ids) == 2 else nearest[:MOST_LINKS_LISTED]
    entities = dict(zip(ids, map(membership.sizes, records), strict=True))
    together = membership.are_together(records[0], records[-1])

    obstacles = []
    if are_apart := len(ids) == 2 and not chain:
        pair = [graph.record(record) for record in records]
        features = source.rules.without_overrides().all_features
        obstacles = [obstacle for feature in features for obstacle in _obstacles(feature, *pair)]
    if picture is not None and are_apart:
        draw_obstacles(obstacles, entities, Path(picture))
    elif picture is not None:
        root = tree.chain(records[1]) if len(ids) == 2 else tree.outline()
        draw_matches(root, entities, together, len(chain), Path(picture))
    return Explanation(entities, together, [_link(tree, record) for record in chain], obstacles)


class _Membership:
    """Which entities each record is in. Under `overlap` it may be in several."""

    def __init__(self, entities: Entities, count: int) -> None:
        self._entities, self._records = entities, np.arange(count)[entities.records]
        self._numbers = Groups(self._records, entities.numbers, count)

    def sizes(self, record: int) -> dict[str, int]:
        """The name and the size of each of a record's entities."""
        names = self._entities.table["entity"].filter(self._records == record)
        return dict(zip(names, np.bincount(self._entities.numbers)[self._numbers[record]].tolist(), strict=True))

    def are_together(self, one: int, other: int) -> bool:
        """Whether two records share an entity."""
        return not set(self._numbers[one]).isdisjoint(self._numbers[other])

    def members_beside(self, records: list[int]) -> set[int]:
        """All the records of the entities that these are in."""
        numbers = [number for record in records for number in self._numbers[record]]
        return set(self._records[np.isin(self._entities.numbers, numbers)].tolist())


def _link(tree: MatchTree, record: int) -> Link:
    before, step = tree.reached[record]
    return Link(tree.id(before), tree.id(record), step.layer.feature.name, *tree.values(record), step.weight)


def _obstacles(feature: Feature, one: Batch, other: Batch) -> list[Obstacle]:
    if (conditions := conditions_of(feature)) is None:
        return [Obstacle(feature.name, "", "it does not hold", [], [])]
    obstacles = []
    for condition in conditions:
        if not _holds(condition, one, other):
            texts = condition.describe(one), condition.describe(other)
            are_usable = all(len(condition.values(record).rows) for record in (one, other))
            if not all(texts):
                cause = "missing"
            elif isinstance(condition, Bayes) and _holds(Equality(condition.pool), one, other):
                cause = "too common"
            else:
                cause = "not met" if are_usable or isinstance(condition, Bayes) else "no usable value"
            obstacles.append(Obstacle(feature.name, condition.demand, cause, *texts))
    return obstacles


def _holds(condition: Condition, one: Batch, other: Batch) -> bool:
    left, right = condition.values(one).tuples, condition.values(other).tuples
    pairs = np.array([*product(range(len(left)), range(len(left), len(left) + len(right)))], np.int32).reshape(-1, 2)
    return bool(condition.holds(pa.concat_arrays([left, right]), *pairs.T.copy()).any())
