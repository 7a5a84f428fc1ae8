"""Reading a result the way the cases state it."""

import erbench

ALGORITHMS = ["naive", "r-swoosh", "f-swoosh", "indexed"]


def groups(table):
    """The entities of two or more records, as sorted lists of ids."""
    ids = table["source"] + ":" + table["id"] if "source" in table.columns else table["id"]
    members = table.with_columns(id=ids).group_by("entity").agg("id")["id"].to_list()
    return sorted(sorted(group) for group in members if len(group) > 1)


def entities(data, features, algorithm="indexed", **rules):
    return groups(erbench.resolve(data, {"features": features, **rules}, algorithm=algorithm).table)
