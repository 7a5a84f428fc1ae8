"""Reading a result the way the cases state it."""

import erbench

ALGORITHMS = ["naive", "r-swoosh", "f-swoosh", "indexed", "relational", "disk-index"]

DISTRIBUTED = ["mapreduce", "mapreduce-paper", "spark"]


def groups(table):
    """The entities of two or more records, as sorted lists of ids."""
    ids = table["source"] + ":" + table["id"] if "source" in table.columns else table["id"]
    members = table.with_columns(id=ids).group_by("entity").agg("id")["id"].to_list()
    return sorted(sorted(group) for group in members if len(group) > 1)


def entities(data, features, algorithm="indexed", **rules):
    return groups(erbench.resolve(data, {"features": features, **rules}, algorithm=algorithm).table)


def spread(algorithm, partitions):
    """Options under which even a small input takes the ways that a large one would."""
    if algorithm.runtime is None:
        return {}
    limits = (
        {} if "paper" in algorithm.function.__name__ else {"limits": {"edges_for_a_task": 0, "pairs_for_a_task": 2}}
    )
    return {"partitions": partitions, **limits}
