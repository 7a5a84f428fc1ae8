"""Synthetic data with its truth."""

import os
from pathlib import Path

import numpy as np

from erbench.cores import on_all_cores, spans
from erbench.errors import InputError, suggest
from erbench.generators.clients import Clients
from erbench.generators.replication import Records, Replicas
from erbench.generators.treatments import Treatments
from erbench.progress import track
from erbench.rules import Rules, RulesLike, load_rules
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

    Under `rules`, the copies hold exactly that many times the entities. Rules under which they would not are refused.
    """
    if kind not in KINDS:
        raise InputError(f"There is no kind of data called {kind!r}. {suggest(kind, KINDS)}")
    if not 0 <= records <= KINDS[kind].most_records:
        raise InputError(f"records: give a number from 0 to {KINDS[kind].most_records:,}. Replicas make more.")
    if not 1 <= replicas <= MOST_REPLICAS:
        raise InputError(f"replicas: give a number from 1 to {MOST_REPLICAS:,}.")
    rule_set = Rules(()) if rules is None else load_rules(rules)
    check_output(Path(out))

    data: Records = KINDS[kind](records, seed)
    if replicas > 1:
        data = Replicas(data, replicas, seed, Treatments(rule_set))
    groups = spans(data.size, _ROW_GROUP) or [slice(0, 0)]
    tables = on_all_cores(lambda group: data.rows(np.arange(group.start, group.stop)), groups)
    write_tables(track(tables, "Generating", len(groups)), Path(out))
    return data.size
