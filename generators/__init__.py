"""Synthetic data with its truth."""

import os
from pathlib import Path

import numpy as np

from erbench.cores import on_all_cores, spans
from erbench.errors import InputError, suggest
from erbench.features import Markers
from erbench.generators.clients import Clients
from erbench.generators.replication import Records, Replicas, check_replicable
from erbench.progress import track
from erbench.rules import RulesLike, load_rules
from erbench.tables import check_output, write_tables

KINDS = {"clients": Clients}
MOST_REPLICAS = 1_000_000
_ROW_GROUP = 1 << 17


def generate(
    kind: str,
    records: int,
    *,
    out: str | os.PathLike[str],
    seed: int = 0,
    replicas: int = 1,
    rules: RulesLike | None = None,
) -> int:
    """Write `replicas` copies of `records` records, and return how many rows that makes.

    Replicas leave the missing values of `rules` untagged, and refuse rules under which copies could mix.
    """
    if kind not in KINDS:
        raise InputError(f"There is no kind of data called {kind!r}. {suggest(kind, KINDS)}")
    if not 0 <= records <= KINDS[kind].most_records:
        raise InputError(f"records: give a number from 0 to {KINDS[kind].most_records:,}. Replicas make more.")
    if not 1 <= replicas <= MOST_REPLICAS:
        raise InputError(f"replicas: give a number from 1 to {MOST_REPLICAS:,}.")
    rule_set = None if rules is None else load_rules(rules)
    check_output(Path(out))

    data: Records = KINDS[kind](records, seed)
    if replicas > 1:
        if rule_set:
            check_replicable(rule_set)
        data = Replicas(data, replicas, seed, rule_set.markers if rule_set else Markers())
    groups = spans(data.size, _ROW_GROUP) or [slice(0, 0)]
    tables = on_all_cores(lambda group: data.rows(np.arange(group.start, group.stop)), groups)
    write_tables(track(tables, "Generating", len(groups)), Path(out))
    return data.size
