"""The character shift of Molnár §7, which keeps every string measure within a copy as it was."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from erbench.core.kernels import as_texts, list_buffers
from erbench.errors import InputError, suggest
from erbench.features import Batch
from erbench.features.conditions.measure import Measure
from erbench.generators.rng import Numbers
from erbench.generators.treatments import Treatment, Treatments, refusal
from erbench.values.normal_forms import normal_characters

_FIRST, _END = 0xF0000, 0x110000
"""Unicode's two planes for private use. They have no case, and no normal form touches them."""
_SPACE = 32


class Shift:
    """A substitution of characters that keeps replicas apart. Call it with texts and the copy of each.

    Each copy has its own alphabet, into which a value's normal form is written. Only the space is shared.
    """

    def __init__(self, treatments: Treatments, originals: Iterable[Batch], copies: int) -> None:
        shifted = [column for column, treatment in treatments.of_columns.items() if treatment is Treatment.SHIFT]
        is_used = np.zeros(_END, np.bool_)
        too_short: dict[Measure, str | None] = {}
        for batch in originals if shifted else ():
            if lacking := [column for column in shifted if column not in batch.cells.column_names]:
                raise InputError(f"There is no column {lacking[0]!r}. {suggest(lacking[0], batch.cells.column_names)}")
            for column in shifted:
                is_used[normal_characters(batch.texts(column).drop_null()).values.to_numpy()] = True
            for measure in (measure for measures in treatments.by_measures.values() for measure in measures):
                too_short[measure] = too_short.get(measure) or _too_short(measure, batch)
        for feature, measures in treatments.by_measures.items():
            if all(too_short.get(measure) for measure in measures):
                raise refusal(feature, f"{too_short[measures[0]]!r} is too short, and could match in another copy")
        self._ranks, self._letters = np.cumsum(is_used) - 1, int(is_used.sum())
        if copies * self._letters > _END - _FIRST:
            most = (_END - _FIRST) // self._letters
            raise InputError(f"replicas: there are characters for at most {most:,} shifted copies. Make them larger.")

    def __call__(self, texts: pa.LargeStringArray, copy: Numbers) -> pa.LargeStringArray:
        """Each text's normal form, in the alphabet of its copy. A null becomes the empty text."""
        offsets, points = list_buffers(normal_characters(texts.fill_null("")))
        points = points[offsets[0] : offsets[-1]]
        shifted = np.repeat(_FIRST + copy * self._letters, np.diff(offsets)) + self._ranks[points]
        text = np.where(points == _SPACE, _SPACE, shifted).astype("<u4").tobytes().decode("utf-32-le")
        ends = np.append(0, np.cumsum(np.where(points == _SPACE, 1, 4)))[offsets - offsets[0]]
        return as_texts(ends, np.frombuffer(text.encode(), np.uint8))


def _too_short(measure: Measure, batch: Batch) -> str | None:
    """A value that needs nothing in common with another but spaces to match it."""
    texts = pa.concat_arrays([field.texts(batch) for field in measure.pool]).drop_null()
    offsets, points = list_buffers(normal_characters(texts))
    spaces = np.diff(np.append(0, np.cumsum(points == _SPACE))[offsets])
    short = texts.filter(measure.could_match_by_spaces(np.diff(offsets), spaces))
    return str(short[0].as_py()) if len(short) else None
