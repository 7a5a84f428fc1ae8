"""What the user has said must hold between records: columns that never differ in an entity, and that always join."""

from collections.abc import Sequence

import numpy as np

from erbench.core.digests import digest_pairs, of_numbers
from erbench.core.kernels import Counts, Indices
from erbench.entities.blocks import first_equal
from erbench.entities.components import components_of
from erbench.errors import InputError
from erbench.model.pairs import Pairs
from erbench.model.roles.field_kinds import RoleField
from erbench.model.roles.field_table import CodedField
from erbench.model.roles.role_measures import SLIP, by_edits
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.stages import RoleComparator, Scored
from erbench.tables.cells import from_polars
from erbench.values.normal_forms import Form, digest_column


def value_numbers(corpus: Corpus, columns: Sequence[str], components: Indices | Counts | None = None) -> Indices:
    """For each record and column, the first record that has the same value in its plain form, or -1 for none.

    With `components`, it is the first of the record's component.
    """
    numbers = np.empty((len(corpus), len(columns)), np.int32)
    for at, cells in enumerate(map(corpus.column, columns)):
        digests = digest_column(from_polars(cells), Form.PLAIN)
        firsts = first_equal(digests if components is None else digest_pairs(digests, of_numbers(components)))
        numbers[:, at] = np.where(cells.is_null().to_numpy(), -1, firsts)
    return numbers


def identifier_numbers(stage: Scored, columns: Sequence[str], least_logit: float, forced: Pairs) -> Indices:
    """For each record and column, a number for the identifier or -1. Records with different numbers stay apart.

    Records get one number if they are `forced` together, or if they match and their identifiers differ by a slip at
    most. Slips between other records do not count, or they would chain any run of serial numbers.
    """
    comparison = stage.vectors.comparison
    fields = comparison.field_table(stage.corpus).fields if columns and isinstance(comparison, RoleComparator) else {}
    numbers = np.empty((len(stage.corpus), len(columns)), np.int32)
    for at, column in enumerate(columns):
        if (field := fields.get(RoleField("identifier", (column,)))) is None:
            raise InputError(f"identifiers: {column!r} needs the role `identifier`, under `compare_by_role`.")
        numbers[:, at] = _numbered(field, stage.pairs.take(stage.logits >= least_logit), forced)
    return numbers


def _numbered(field: CodedField, matches: Pairs, forced: Pairs) -> Indices:
    [codes] = field.codes
    matches = matches.take((codes[matches.ones] >= 0) & (codes[matches.others] >= 0))
    ours, theirs = codes[matches.ones], codes[matches.others]
    alike = matches.take((ours == theirs) | (by_edits(field.values)(ours, theirs) >= SLIP))
    groups, holders = components_of(len(codes), *Pairs.distinct(alike, forced)), np.flatnonzero(codes >= 0)
    held, firsts = np.unique(groups[holders], return_index=True)
    numbers = np.full(len(codes), -1, np.int32)
    numbers[held] = codes[holders[firsts]]
    return np.asarray(numbers[groups])


def equal_pairs(corpus: Corpus, columns: Sequence[str], components: Indices | Counts | None = None) -> Pairs:
    """Pairs that join all the records which have one value in any of these columns, within any `components`."""
    records, numbers = np.arange(len(corpus), dtype=np.int32), value_numbers(corpus, columns, components)
    return Pairs.distinct(*((firsts[firsts >= 0], records[firsts >= 0]) for firsts in numbers.T))


def refuse_if_parted(corpus: Corpus, parted: Pairs) -> None:
    """Raise `InputError` if there is a pair that had to be joined, and was not."""
    for one, other in zip(*parted, strict=True):
        raise InputError(
            f"{corpus.ids[int(one)]!r} and {corpus.ids[int(other)]!r} must be one entity, by a label or by `same`, "
            "and cannot, by a label or by `differ`. Drop one of the two demands."
        )
