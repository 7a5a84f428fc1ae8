"""Pictures of why records are in one entity, or why not.

Whatever is placed starts where the measured box before it ends, so no label lies over another. Lengths are in points.
"""

import logging
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from erbench.output.canvas import Box, Canvas, Style, drawing
from erbench.output.match_tree import DrawnMatch, Node, Stretch

ENDINGS = (".svg", ".png", ".pdf")
# Okabe and Ito's colours, which readers with any kind of colour vision can tell apart, and two more.
COLOURS = ("#D55E00", "#E69F00", "#009E73", "#0072B2", "#CC79A7", "#56B4E9", "#000000", "#882255", "#888888")
_RED, _AMBER, _BLUE, _GREY, _PALE = "#C03A00", "#9A6700", COLOURS[3], "#666666", "#CCCCCC"

_TITLE, _TEXT, _NOTE = Style(14, is_bold=True), Style(), Style(9, _GREY)
_FEATURE, _FAULT = Style(10, _BLUE, is_bold=True), Style(10, _RED, is_bold=True)
_RECORD = Style(11, fill="#F2F2F2", edge=_GREY)
_ASKED = Style(11, is_bold=True, fill="#FFE680", edge="#1A1A1A")

_PAGE_WIDTH, _VALUE_WIDTH, _NAME_WIDTH, _CELL_WIDTH, _GAP = 560, 380, 270, 160, 8
_STEM, _INDENT = 20, 26
"""How far a line is from the left edge of the record that it leaves, and a branch from that line."""
_LONGEST_VALUE, _LONGEST_NAME, _LONGEST_TAG = 120, 44, 16
_MOST_OBSTACLES, _MOST_IN_A_CELL = 24, 4
_CAUSES = {"missing": "a value is missing", "too common": "the shared value is too common"}

EntitySizes = Mapping[str, Mapping[str, int]]
"""For each id that was asked about, its entities and their sizes."""


def draw_matches(root: Node, entities: EntitySizes, are_together: bool, steps: int, out: Path) -> None:
    """Draw the chain of `steps` matches between two records, or the outline of one record's entity."""
    ids = [*map(_name, entities)]
    if len(ids) == 1:
        title = f"Record {ids[0]} is in {_entities(*entities.values())}"
        reach = "Each box is a record, and each line a match by which it is reached."
        subtitle = reach if root.children else "It matches no other record."
    elif are_together:
        title = f"Records {ids[0]} and {ids[1]} are in one entity"
        one, other = entities.values()
        shared = _entities({name: size for name, size in one.items() if name in other})
        subtitle = (
            f"{'They match each other' if steps == 1 else f'A chain of {steps:,} matches joins them'} in {shared}."
        )
    else:
        title = f"Records {ids[0]} and {ids[1]} are in different entities"
        link = "A match" if steps == 1 else f"A chain of {steps:,} matches"
        cause = "the split has cut it" if _has_cut(root) else "entities that overlap stay apart"
        subtitle = f"{link} joins them, but {cause}.\n{_whereabouts(entities)}"
    with drawing() as canvas:
        _node(canvas, root, entities, 0, _heading(canvas, title, subtitle))
        _finish(canvas, out)


def draw_obstacles(
    obstacles: Sequence[tuple[str, str, str, list[str], list[str]]], entities: EntitySizes, out: Path
) -> None:
    """Draw two records that no chain joins, as a table of each feature, demand, cause and the values of both."""
    ids = [*map(_name, entities)]
    rows = [[*((head, _NOTE) for head in ("feature", "needs")), *((id, _ASKED) for id in ids), ("but", _NOTE)]]
    for number, (feature, demand, cause, one, other) in enumerate(obstacles[:_MOST_OBSTACLES]):
        texts = _pair(*one, *other) if len(one) == len(other) == 1 else map(_listed, (one, other))
        values = [(text, _TEXT) if text else ("nothing", Style(10, _GREY)) for text in texts]
        name = "" if number and feature == obstacles[number - 1][0] else _name(feature)
        reason = f"✕ {_CAUSES.get(cause, cause)}", Style(10, _RED)
        rows.append([(name, _FEATURE), (_shortened(demand, _LONGEST_VALUE), _TEXT), *values, reason])
    with drawing() as canvas:
        title = f"Records {ids[0]} and {ids[1]} are in different entities"
        top = _heading(
            canvas, title, f"No chain of matches joins them. {_whereabouts(entities)}\nThese conditions fail:"
        )
        sizes = [[canvas.size(text, style, _CELL_WIDTH)[0] for text, style in row] for row in rows]
        widths = [max(column) + 2 * _GAP for column in zip(*sizes, strict=True)]
        for number, row in enumerate(rows):
            if number and row[0][0]:
                canvas.line((0, top), (sum(widths) - _GAP, top), colour=_PALE, width=0.6)
            for place, (text, style) in enumerate(row):
                drop = 3 if number or style.fill else 8  # headings line up with the ids in their frames
                if text:
                    canvas.text(text, style, sum(widths[:place]), top + drop, _CELL_WIDTH)
            top = canvas.bottom + 4
        if (left_out := len(obstacles) - _MOST_OBSTACLES) > 0:
            canvas.text(f"+ {_counted(left_out, 'more condition')}", _NOTE, 0, top + _GAP, _PAGE_WIDTH)
        _finish(canvas, out)


def _heading(canvas: Canvas, title: str, subtitle: str) -> float:
    """Write the heading, and return the height at which the picture may start."""
    below = canvas.text(title, _TITLE, 0, 0, _PAGE_WIDTH).bottom
    return canvas.text(subtitle, Style(10, _GREY), 0, below + 2, _PAGE_WIDTH).bottom + 2 * _GAP


def _finish(canvas: Canvas, out: Path) -> None:
    if advice := canvas.fonts.advice():
        canvas.text(advice, Style(9, _RED), 0, canvas.bottom + 2 * _GAP, _PAGE_WIDTH)
        logging.getLogger(__name__).warning("%s: %s", out, advice)
    canvas.save(out)


def _node(canvas: Canvas, node: Node, asked: Collection[str], left: float, top: float) -> Box:
    """Draw a node with all that hangs from it, and return the box of its first record.

    An only child goes straight below, as in a chain. Several hang from a stem, each further to the right.
    """
    first = _records(canvas, node, asked, left, top)
    stem = left + _STEM
    for child in node.children:
        assert child.via is not None
        if len(node.children) == 1:
            x, start, top = stem, first.bottom, canvas.bottom + _GAP
        else:
            x, start, top = stem + _INDENT, canvas.bottom + 2.5 * _GAP, canvas.bottom + 1.5 * _GAP
            canvas.line((stem, first.bottom), (stem, start), (x, start), (x, start + 2), colour=_BLUE, width=2.2)
        below = _label(canvas, child, node.ids[0], x + 2 * _GAP, top) + _GAP
        end = _node(canvas, child, asked, left if x == stem else x - _STEM + _GAP, below).top
        colour, dashes = _stroke(child.via)
        canvas.line((x, start), (x, end), colour=colour, width=2.2, dashes=dashes)
        if isinstance(child.via, DrawnMatch) and child.via.is_cut:
            for side in (-6, 6):
                canvas.line(
                    (x - side, (start + end) / 2 - 6), (x + side, (start + end) / 2 + 6), colour=_RED, width=2.2
                )
    return first


def _records(canvas: Canvas, node: Node, asked: Collection[str], left: float, top: float) -> Box:
    """Draw a node's records side by side, and then the counts of those that are folded away."""
    boxes, x = [], left
    for id in node.ids:
        if x > left + _VALUE_WIDTH:
            break
        boxes.append(canvas.text(_name(id), _ASKED if id in asked else _RECORD, x, top, _NAME_WIDTH, 2 * _STEM))
        x = boxes[-1].right + _GAP / 2
    if unnamed := node.unnamed + len(node.ids) - len(boxes):
        x = canvas.text(f"and {unnamed:,} more", _TEXT, x + _GAP / 2, top + 4, _NAME_WIDTH).right + _GAP / 2
    if node.folded:
        count, shares = node.folded.total(), _shares(node.folded)
        note = f"+ {_counted(count, 'more record')}, reached through {shares}"
        note = f"+ {count:,} beyond these, through {shares}" if len(node.ids) > 1 else note
        canvas.line((x, top + 10), (x + 1.5 * _GAP, top + 10), colour=_PALE)
        canvas.text(note, _NOTE, x + 2 * _GAP, top + 4, max(_PAGE_WIDTH - x, _CELL_WIDTH))
    return boxes[0]


def _label(canvas: Canvas, node: Node, before: str, left: float, top: float) -> float:
    """Write the feature, any doubt and the values that lead to a node from the record `before`, and return the end."""
    match = node.via
    if isinstance(match, Stretch):
        text = f"{match.features.total():,} more matches in a row: {_shares(match.features)}"
        text += f"\n+ {_counted(match.beside, 'more record')}, reached along the way" if match.beside else ""
        return canvas.text(text, Style(10, _GREY), left, top + _GAP, _VALUE_WIDTH).bottom + _GAP
    assert match
    x = canvas.text(_name(match.feature), _FEATURE, left, top, _NAME_WIDTH).right + _GAP
    weight = f"weight {math.floor(round(match.weight * 100, 6)) / 100 or match.weight:.2g}"  # 0.999 is not 1
    if match.is_cut:
        canvas.text("cut by the split" + (f", {weight}" if match.weight < 1 else ""), _FAULT, x, top, _VALUE_WIDTH)
    elif match.weight < 1:
        canvas.text(f"doubtful, {weight}", _FAULT._replace(colour=_AMBER), x, top, _VALUE_WIDTH)

    if match.values[0] == match.values[1]:
        canvas.text(_shortened(match.values[0], _LONGEST_VALUE), _TEXT, left, canvas.bottom, _VALUE_WIDTH)
    else:
        owners = [f"{_shortened(id, _LONGEST_TAG)}:" for id in (before, node.ids[0])]
        x = left + max(canvas.size(owner, _NOTE, _CELL_WIDTH)[0] for owner in owners) + _GAP
        for owner, value in zip(owners, _pair(*match.values), strict=True):
            top = canvas.bottom + 1
            canvas.text(owner, _NOTE, left, top + 1, _CELL_WIDTH)
            canvas.text(value, _TEXT, x, top, _VALUE_WIDTH)
    notes = [f"{match.holders:,} records have this value"] if match.holders > 2 else []
    notes += [f"the two also match by {_shortened(', '.join(match.also), _LONGEST_VALUE)}"] if match.also else []
    if notes:
        canvas.text("; ".join(notes), _NOTE, left, canvas.bottom, _VALUE_WIDTH)
    return canvas.bottom


def _has_cut(node: Node) -> bool:
    return (isinstance(node.via, DrawnMatch) and node.via.is_cut) or any(map(_has_cut, node.children))


def _stroke(via: DrawnMatch | Stretch) -> tuple[str, str]:
    """The colour and the dashes of the line for a match, or for a stretch of them."""
    if not isinstance(via, DrawnMatch):
        return _GREY, ":"
    return (_RED, "--") if via.is_cut else (COLOURS[1], "--") if via.weight < 1 else (_BLUE, "-")


def _whereabouts(entities: EntitySizes) -> str:
    return " ".join(f"Record {_name(id)} is in {_entities(sizes)}." for id, sizes in entities.items())


def _entities(sizes: Mapping[str, int]) -> str:
    named = [f"entity {_name(name)} ({_counted(size, 'record')})" for name, size in sizes.items()]
    return " and ".join(named if len(named) <= 3 else [*named[:2], f"{len(named) - 2:,} more"])


def _shares(counts: Counter[str]) -> str:
    """As in "phone", or "phone (3), mail (2)"."""
    shares = [_name(name) + (f" ({count:,})" if len(counts) > 1 else "") for name, count in counts.most_common(3)]
    return ", ".join([*shares, "…"] if len(counts) > 3 else shares)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _listed(values: list[str]) -> str:
    """A pool's values, each on its own line."""
    lines = [_shortened(value, _LONGEST_VALUE) for value in values[:_MOST_IN_A_CELL]]
    return "\n".join([*lines, f"and {more:,} more"] if (more := len(values) - len(lines)) else lines)


def _name(text: str) -> str:
    return _shortened(text, _LONGEST_NAME)


def _shortened(text: str, most: int) -> str:
    """A text on one line. A long one loses its middle, since ids and addresses often differ at the end."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) + 1 :]}"


def _pair(one: str, other: str) -> list[str]:
    """Two values, shortened so that the first place where they differ still shows."""
    differences = (place for place, pair in enumerate(zip_longest(one, other)) if pair[0] != pair[1])
    same, context = next(differences, 0), _LONGEST_VALUE // 4
    if max(len(one), len(other)) > _LONGEST_VALUE and same > context:
        one, other = ("…" + text[same - context :] for text in (one, other))
    return [_shortened(text, _LONGEST_VALUE) for text in (one, other)]
