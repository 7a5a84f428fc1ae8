"""`explain`: why two records are in one entity, or why not."""

import os
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erbench.algorithms.indexed import indexed
from erbench.core.permissions import inheriting_permissions
from erbench.errors import InputError
from erbench.features import Batch, Feature
from erbench.features.condition import Condition
from erbench.features.conditions.bayes import Bayes
from erbench.features.conjunction import conditions_of
from erbench.features.equality import Equality
from erbench.features.key_index import MOST_PAIRS
from erbench.rules import RulesLike, load_rules
from erbench.source import Data, Source, named_inputs
from erbench.source.start_from import starting_from
from erbench.splitting import Entities, entities_of
from erbench.splitting.match_graph import MatchGraph, Step
from erbench.tables import ReadOptions, TableLike, check_output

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


@inheriting_permissions()
def explain(
    data: Data,
    rules: RulesLike,
    ids: Sequence[str],
    *,
    picture: str | os.PathLike[str] | None = None,
    start_from: TableLike | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    most_pairs: int = MOST_PAIRS,
) -> Explanation:
    """Show the matches that join two records, or why none does, or how one record's entity holds together.

    It resolves the whole input first. Rules with a black-box `pair` give no reasons, and raise `InputError`.

    - `data`: a path or a Polars, pandas or Arrow table; a list of them; or a mapping from source names to them.
    - `rules`: a rule file's path, or a mapping of the same shape.
    - `ids`: one id or two. With several inputs, an id is `source:id`.
    - `picture`: an SVG, PNG or PDF file for the graph of their entities.
    - `start_from`: an earlier result, whose entities stay whole.
    - `encoding`, `sheet`: of text files and of workbooks, where the one that is detected is wrong.
    - `most_pairs`: how many pairs one feature may compare before it is refused.

    >>> people = pa.table({"id": [1, 2, 3], "mail": ["a@x.example", "a@x.example", None], "ssn": [None, "77", "77"]})
    >>> found = explain(people, {"features": {"mail": ["mail"], "ssn": ["ssn"]}}, ["1", "3"])
    >>> [(link.one, link.other, link.feature) for link in found.links]
    [('1', '2', 'mail'), ('2', '3', 'ssn')]
    """
    ids = [ids] if isinstance(ids, str) else list(dict.fromkeys(map(str, ids)))
    rule_set = load_rules(rules)
    if len(ids) not in (1, 2):
        raise InputError("Give one id to see its entity, or two to see what joins them.")
    if rule_set.pair:
        raise InputError("A black-box `pair` gives no reasons. Use `erbench check` on it instead.")
    if start_from is not None:
        rule_set = starting_from(start_from, rule_set, len(named_inputs(data)) > 1)
    source = Source(data, rule_set, ReadOptions(encoding, sheet))
    if picture is not None:
        from erbench.output.picture import ENDINGS, draw  # Matplotlib is slow to import

        check_output(Path(picture), source.paths, endings=ENDINGS)
    components = indexed(rule_set, source, most_pairs).components
    records = [_number_of(record, source) for record in ids]
    names, members = _entities_around(records, entities_of(source, components), len(source))
    graph = MatchGraph(source, np.isin(components, components[list(members)]), with_overlap=True)
    reached = _reach(graph, records[0])
    nearest = [record for record in reached if record in members]
    chain = _chain(reached, records[1]) if len(ids) == 2 else nearest[:MOST_LINKS_LISTED]

    obstacles = []
    if len(ids) == 2 and not chain:
        pair = [graph.record(record) for record in records]
        obstacles = [found for feature in source.rules.all_features for found in _obstacles(feature, *pair)]
    if picture is not None:
        draw(graph, list(dict.fromkeys([*records, *chain, *nearest, *sorted(members)])), records, Path(picture))
    links = [_link(graph, *reached[record], record) for record in chain]
    return Explanation(dict(zip(ids, names, strict=True)), not names[0].keys().isdisjoint(names[-1]), links, obstacles)


def _entities_around(records: list[int], entities: Entities, count: int) -> tuple[list[dict[str, int]], set[int]]:
    """The names and sizes of each record's entities, and the members of them all."""
    held, sizes = np.arange(count)[entities.records], np.bincount(entities.numbers)
    rows = [np.flatnonzero(held == record).tolist() for record in records]
    names = [{entities.table["entity"][row]: int(sizes[entities.numbers[row]]) for row in own} for own in rows]
    return names, set(held[np.isin(entities.numbers, entities.numbers[np.concatenate(rows)])].tolist())


def _link(graph: MatchGraph, one: int, step: Step, other: int) -> Link:
    feature, digests, ids = step.layer.feature, step.layer.digests, graph.source.census().ids
    left, right = (
        feature.describe(graph.record(record), digests[at]) for record, at in ((one, step.own), (other, step.theirs))
    )
    return Link(ids[one].as_py(), ids[other].as_py(), feature.name, left, right, step.weight)


def _number_of(record: str, source: Source) -> int:
    if (number := int(pc.index(source.census().ids, record).as_py())) < 0:
        hint = f" With several files, write {source.inputs[0].name}:{record}." * (len(source.inputs) > 1)
        raise InputError(f"There is no record with the id {record!r}.{hint}")
    return number


def _reach(graph: MatchGraph, start: int) -> dict[int, tuple[int, Step]]:
    """For each record that `start` reaches breadth first, the one before it. A tuple's postings are read only once."""
    reached: dict[int, tuple[int, Step]] = {}
    waiting, spent = deque([start]), set()
    while waiting:
        record = waiting.popleft()
        for step in graph.steps(record):
            if (step.layer, step.theirs) not in spent:
                spent.add((step.layer, step.theirs))
                for other in step.layer.postings[step.theirs]:
                    if other != start and other not in reached:
                        reached[other] = record, step
                        waiting.append(other)
    return reached


def _chain(reached: dict[int, tuple[int, Step]], end: int) -> list[int]:
    chain = []
    while end in reached:
        chain.append(end)
        end = reached[end][0]
    return chain[::-1]


def _obstacles(feature: Feature, one: Batch, other: Batch) -> list[Obstacle]:
    if (conditions := conditions_of(feature)) is None:
        return [Obstacle(feature.name, "", "it does not hold", [], [])]
    found = []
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
            found.append(Obstacle(feature.name, condition.demand, cause, *texts))
    return found


def _holds(condition: Condition, one: Batch, other: Batch) -> bool:
    left, right = condition.values(one).tuples, condition.values(other).tuples
    pairs = np.array([*product(range(len(left)), range(len(left), len(left) + len(right)))], np.int32).reshape(-1, 2)
    return bool(condition.holds(pa.concat_arrays([left, right]), *pairs.T.copy()).any())
