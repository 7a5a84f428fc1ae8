"""The matches by which one record reaches the others, folded until they fit in a picture."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from erbench.splitting.match_graph import MatchGraph, Step

MOST_MATCHES_DRAWN = 12
_MOST_LEVELS = 4
_MOST_SIDE_BY_SIDE = 4
_STEPS_AT_EACH_END = 3


class DrawnMatch(NamedTuple):
    """What a picture says of the match between a record and the next."""

    feature: str
    values: tuple[str, str]
    weight: float
    is_cut: bool
    """Whether the two records ended in different entities."""
    holders: int
    """How many records have the second value."""
    also: list[str]
    """The other features that hold between the two."""


class Stretch(NamedTuple):
    """Consecutive matches of a long chain that are not drawn. None of them is weaker than the weakest that is."""

    features: Counter[str]
    """How many of the matches each feature makes."""
    beside: int
    """How many records off the chain are reached from the records between them."""


@dataclass
class Node:
    """A record in a picture, or several that one match leads to, with what lies beyond."""

    ids: list[str]
    via: DrawnMatch | Stretch | None = None
    """What leads here from the node before. The root has nothing."""
    unnamed: int = 0
    """How many more records the same match leads to."""
    folded: Counter[str] = field(default_factory=Counter)
    """The records that are reached from here but not drawn, by the feature of the first match on the way."""
    children: list["Node"] = field(default_factory=list)
    """What the first of the records leads to."""


class MatchTree:
    """The breadth-first tree of a match graph from the record `start`. A tuple's postings are read only once.

    `members` are the records of the entities in question, and `are_together` says whether two records share an entity.
    """

    def __init__(
        self, graph: MatchGraph, start: int, members: Collection[int], are_together: Callable[[int, int], bool]
    ) -> None:
        self._graph, self._start, self._members, self._are_together = graph, start, members, are_together
        self.reached: dict[int, tuple[int, Step]] = {}
        """For each other record, nearest first, the one before it and the heaviest step from there."""
        waiting, spent = deque([start]), set()
        while waiting:
            record = waiting.popleft()
            for step in sorted(graph.steps(record), key=lambda step: -step.weight):
                if (step.layer, step.theirs) not in spent:
                    spent.add((step.layer, step.theirs))
                    for other in step.layer.postings[step.theirs]:
                        if other != start and other not in self.reached:
                            self.reached[other] = record, step
                            waiting.append(other)

    def path(self, end: int) -> list[int]:
        """The records of a shortest chain from the start to `end`, without the start. Empty if there is none."""
        path = []
        while end in self.reached:
            path.append(end)
            end = self.reached[end][0]
        return path[::-1]

    def id(self, record: int) -> str:
        """The id of the record with this number."""
        return str(self._graph.source.census().ids[record].as_py())

    def values(self, record: int) -> tuple[str, str]:
        """The two values of the match that reaches a record: that of the one before it, and its own."""
        before, step = self.reached[record]
        describe, digests, batch = step.layer.feature.describe, step.layer.digests, self._graph.record
        return describe(batch(before), digests[step.ours]), describe(batch(record), digests[step.theirs])

    def chain(self, end: int) -> Node:
        """The chain to `end`, in which each node has one child. Of a long one, the ends and the weakest steps stay."""
        path = self.path(end)
        kept = {*path[:_STEPS_AT_EACH_END], *path[-_STEPS_AT_EACH_END:]}
        weak = [record for record in path if self._strength(record) < (True, 1) and record not in kept]
        kept = {*kept, *sorted(weak, key=self._strength)[:2]} if len(path) > MOST_MATCHES_DRAWN else set(path)
        root = last = Node([self.id(self._start)], folded=self._folded([self._start], path[:1]))
        features, beside = Counter[str](), 0
        for place, record in enumerate(path):
            following = path[place + 1 : place + 2]
            folded = self._folded([record], following)
            features[self.reached[record][1].layer.feature.name] += 1
            if record in kept or following[0] in kept:
                via = self._match([record]) if features.total() == 1 else Stretch(features, beside)
                last.children.append(Node([self.id(record)], via, folded=folded))
                last, features, beside = last.children[0], Counter(), 0
            else:
                beside += folded.total()
        return root

    def outline(self) -> Node:
        """The nearest matches of the start's entity, those that lead to the most records first, and the cut ones."""
        root = Node([self.id(self._start)])
        waiting, room = deque([([self._start], root, 0)]), MOST_MATCHES_DRAWN
        while waiting:
            records, node, level = waiting.popleft()
            branches = self._branches(records[0])[: room if level < _MOST_LEVELS else 0]
            room -= len(branches)
            node.folded = self._folded(records, {record for branch in branches for record in branch})
            for branch in branches:
                named = branch[:_MOST_SIDE_BY_SIDE]
                node.children.append(Node([*map(self.id, named)], self._match(branch), len(branch) - len(named)))
                waiting.append((branch, node.children[-1], level + 1))
        return root

    @cached_property
    def _children(self) -> dict[int, list[int]]:
        children = defaultdict(list)
        for record, (before, _) in self.reached.items():
            children[before].append(record)
        return children

    @cached_property
    def _sizes(self) -> Counter[int]:
        """For each record, the members that are reached through it, itself included."""
        sizes = Counter(self._members)
        for record, (before, _) in reversed(self.reached.items()):
            sizes[before] += sizes[record]
        return sizes

    def _branches(self, record: int) -> list[list[int]]:
        """A record's children by the step that reaches them. Branches and their records come largest first.

        A child that leads to no member is left out, unless it was cut off from one.
        """
        branches: dict[tuple[Step, bool], list[int]] = defaultdict(list)
        for child in sorted(self._children[record], key=lambda child: -self._sizes[child]):
            if self._sizes[child] or (record in self._members and not self._are_together(record, child)):
                branches[self.reached[child][1], child in self._members].append(child)
        return sorted(branches.values(), key=lambda branch: -sum(self._sizes[child] for child in branch))

    def _folded(self, records: list[int], drawn: Collection[int]) -> Counter[str]:
        folded = Counter[str]()
        for child in (child for record in records for child in self._children[record] if child not in drawn):
            folded[self.reached[child][1].layer.feature.name] += self._sizes[child]
        return +folded

    def _strength(self, record: int) -> tuple[bool, float]:
        before, step = self.reached[record]
        return self._are_together(before, record), step.weight

    def _match(self, records: list[int]) -> DrawnMatch:
        """The match by which one step reaches all these records."""
        before, step = self.reached[records[0]]
        also = []
        if len(records) == 1:
            held = {(step.layer, step.ours) for step in self._graph.steps(records[0])}
            layers = (step.layer for step in self._graph.steps(before) if (step.layer, step.theirs) in held)
            also = [layer.feature.name for layer in dict.fromkeys(layers) if layer is not step.layer]
        is_cut, holders = not self._are_together(before, records[0]), int(step.layer.postings.sizes[step.theirs])
        return DrawnMatch(step.layer.feature.name, self.values(records[0]), step.weight, is_cut, holders, also)
