"""Random steps of a store, each held to a fresh `resolve` and to the plain definitions of names and changes."""

from collections import Counter

import polars as pl

import erbench
from answers import groups


def names(table):
    ids = table["source"] + ":" + table["id"] if "source" in table.columns else table["id"]
    return dict(zip(ids, table["entity"], strict=True))


def as_overrides(pairs):
    """A table of overrides, from a mapping of pairs of ids to whether they match."""
    schema = {"id1": pl.String, "id2": pl.String, "match": pl.Int8}
    return pl.DataFrame([(*pair, int(is_match)) for pair, is_match in pairs.items()], schema, orient="row")


class Mirror:
    """A store, beside the plain records that it should hold. Each step is checked against a fresh `resolve`."""

    def __init__(self, store, rules, empty, by_source):
        self.store, self.rules, self.empty, self.by_source = store, rules, empty, by_source
        self.rows, self.ages, self.names, self.step, self.overrides = {}, {}, {}, 0, {}
        self.sources = {"s"}
        erbench.add(store, empty, rules=rules, by_source=by_source, source="s")

    def put(self, source, table):
        rows = {f"{source}:" * self.by_source + row["id"]: (source, row) for row in table.to_dicts()}
        replaced = len(rows.keys() & self.rows.keys())
        done = erbench.add(self.store, table, source=source, replace=bool(replaced))
        assert done.replaced == replaced
        assert done.merges.rows() == [row[1:3] for row in done.changes.rows() if row[0] == "merged"]
        self.step += 1
        ages = {one: self.step for one in rows if self.names.get(one) != one}
        self._check(done, self.rows | rows, self.ages | ages)

    def remove(self, ids):
        done = erbench.remove(self.store, ids)
        self._check(done, {one: row for one, row in self.rows.items() if one not in ids}, self.ages)

    def override(self, pairs):
        done = erbench.add(self.store, overrides=as_overrides(pairs))
        self.overrides |= pairs
        self._check(done, self.rows, self.ages)

    def rebuild(self, rules, ids):
        rows = {one: self.rows[one] for one in ids}
        done = erbench.add(self.store, self._inputs(rows), rules=rules, rebuild=True)
        self.rules, self.sources, self.rows = rules, set(self._inputs(rows)), {}
        self._check(done, rows, self.ages)

    def resolved(self, rows):
        overrides = as_overrides(self.overrides) if self.overrides else None
        inputs = self._inputs(rows)
        if self.by_source and len(self.sources) == 1:  # one input, with the ids that it has in the store
            inputs = {name: inputs[name].with_columns(id=f"{name}:" + pl.col("id")) for name in self.sources}
        return erbench.resolve(inputs, self.rules, algorithm="naive", overrides=overrides).table

    def _inputs(self, rows):
        return {
            source: pl.DataFrame([row for own, row in rows.values() if own == source], self.empty.schema)
            for source in "st"[: 1 + self.by_source]
        }

    def _check(self, done, rows, ages):
        found = erbench.export(self.store)
        now = names(found)
        self.sources -= {source for source, _ in self.rows.values()}
        self.sources |= {source for source, _ in rows.values()}
        assert (len(found), now.keys()) == (len(rows), rows.keys())
        assert (done.records, done.entities) == (len(rows), len(set(now.values())))
        if (expected := self.resolved(rows)) is not None:
            assert groups(found) == groups(expected)
        for entity in set(now.values()):
            assert entity == oldest([one for one in now if now[one] == entity], ages)
        assert Counter(done.changes.rows()) == Counter(self._changes(now))
        self.rows, self.ages, self.names = rows, ages, now

    def _changes(self, now):
        yield from (("removed", entity, None, one) for one, entity in self.names.items() if one not in now)
        for entity in set(self.names.values()):
            if not (left := [one for one in now if self.names.get(one) == entity]):
                yield "ended", entity, None, None
                continue
            heir = now[oldest(left, self.ages)]
            yield from (("split", entity, part, None) for part in {now[one] for one in left} - {heir})
            if heir != entity:
                yield "renamed" if heir in left else "merged", entity, heir, None


def oldest(ids, ages):
    return min(ids, key=lambda one: (ages[one], len(one), one))


def walk(mirror, table, rng, steps, all_at_once=0.15):
    """Add, replace and remove at random. Few ids are drawn from, so that removed ones come back."""
    for step in range(steps):
        if step and rng.random() < 0.45:
            among = sorted(rng.choice([mirror.rows, mirror.rows, set(mirror.names.values())]))
            mirror.remove(
                among if rng.random() < all_at_once else rng.sample(among, min(len(among), rng.randint(1, 3)))
            )
        else:
            ids = rng.sample(table["id"].to_list(), rng.randint(1, min(len(table), 4) if step else len(table)))
            cells = table[rng.choices(range(len(table)), k=len(ids))]
            mirror.put(rng.choice("st"[: 1 + mirror.by_source]), cells.with_columns(id=pl.Series(ids)))
