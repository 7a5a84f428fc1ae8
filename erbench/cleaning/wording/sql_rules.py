"""A business or industry rule in words, made from the syntax tree of its SQL."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from erbench.cleaning.checks.compiler import Check, RuleSet
from erbench.cleaning.expressions import evaluate
from erbench.cleaning.schema import ChecksFile
from erbench.cleaning.sealed_duckdb import Tree, nodes, parsed, sql_of
from erbench.cleaning.wording.phrases import Phrase, choices, must, series, shown, texts_of
from erbench.core.kernels import Counts
from erbench.tables.cells import as_text

_LONGEST = 200
# For each comparison: its words for amounts, its words for times, and the comparison with its sides swapped.
_COMPARISONS = {
    "COMPARE_EQUAL": ("", "", "COMPARE_EQUAL"),
    "COMPARE_NOTEQUAL": ("other than ", "other than ", "COMPARE_NOTEQUAL"),
    "COMPARE_LESSTHAN": ("less than ", "before ", "COMPARE_GREATERTHAN"),
    "COMPARE_GREATERTHAN": ("more than ", "after ", "COMPARE_LESSTHAN"),
    "COMPARE_LESSTHANOREQUALTO": ("at most ", "no later than ", "COMPARE_GREATERTHANOREQUALTO"),
    "COMPARE_GREATERTHANOREQUALTO": ("at least ", "no earlier than ", "COMPARE_LESSTHANOREQUALTO"),
}
_TIMES = ("date", "datetime", "time")
_STATES = {"OPERATOR_IS_NULL": "empty", "OPERATOR_IS_NOT_NULL": "filled in"}


class Slot(NamedTuple):
    """A place in a sentence for a row's own value: the cell of the column `source`, or what that SQL computes."""

    source: str
    is_cell: bool
    is_quoted: bool


Template = list[Any]
"""A `Phrase` with a `Slot` in the place of each array."""


class _Operand(NamedTuple):
    name: Template
    value: Template
    mention: Template
    """Its name and its value together."""
    is_time: bool = False


class RuleSentences:
    """The sentences for the faults of one SQL check, with slots for each row's values.

    A check that is a conjunction has one for each part, and a row gets those of the parts that it fails. `operands`
    are the columns that the SQL reads, of which only the types matter.
    """

    def __init__(self, check: Check, rules: ChecksFile, rule_set: RuleSet, operands: Mapping[str, pa.Array]) -> None:
        self._subject, self._no_rows = (
            check.columns[0],
            {name.strip(): operands[name.strip()][:0] for name in check.reads},
        )
        self._kinds = {name: column.cell_checker.kind for name, column in rule_set.columns.items()}
        self._columns = {name.strip().casefold(): name for name in check.reads if name in rule_set.columns}
        self._tables = {
            name.casefold(): (Path(rules.tables[name].file).name, rule_set.tables[name].key)
            for name in check.reads
            if name in rule_set.tables
        }
        rule, self._must = getattr(rules, check.level)[check.rule], must(check.rejects)
        top = parsed(rule.check)[1]
        parts = top["children"] if top["type"] == "CONJUNCTION_AND" else [top]
        self._tests = list(map(sql_of, parts)) if len(parts) > 1 else []
        self._sentences = list(map(self._sentence, parts))
        self._scope: Template = []
        if rule.when:
            self._scope = [". This applies because ", *self._clause(parsed(rule.when)[1], "is")[0]]
        slots = [piece for own in (*self._sentences, self._scope) for piece in own if isinstance(piece, Slot)]
        self._sqls = list(dict.fromkeys([*self._tests, *(slot.source for slot in slots if not slot.is_cell)]))

    def phrase(self, cells: Mapping[str, pa.Array], operands: Mapping[str, pa.Array], at: Counts) -> Phrase:
        """Return the words for the faulty rows `at` of a batch, from its raw `cells` and its SQL's `operands`."""
        rows, results = pa.array(at), {}
        if self._sqls:
            found = evaluate(self._sqls, {name: operands[name].take(rows) for name in self._no_rows})
            results = dict(zip(self._sqls, found, strict=True))

        def filled(template: Template) -> Phrase:
            return [piece for one in template for piece in ([one] if isinstance(one, str) else value(one))]

        def value(slot: Slot) -> Phrase:
            return shown(
                cells[slot.source].take(rows) if slot.is_cell else as_text(results[slot.source]), slot.is_quoted
            )

        if not self._tests:
            return filled([*self._sentences[0], *self._scope])
        failed = [
            pc.if_else(results[test], None, texts_of([*filled(sentence), "; "], len(at)))
            for test, sentence in zip(self._tests, self._sentences, strict=True)
        ]
        return [pc.utf8_slice_codeunits(texts_of(failed, len(at)), 0, -2), *filled(self._scope)]

    def _sentence(self, node: Tree) -> Template:
        wanted, instead = self._clause(node, f"{self._must} be")
        if instead:
            return [*wanted, ", but ", *instead]
        each = map(self._operand, {tuple(one["column_names"]): one for one in _references(node)}.values())
        found = [[*one.name, " is ", *one.value] for one in each]
        return [*wanted, ", but ", *series(found)] if found else wanted

    def _clause(self, node: Tree, verb: str) -> tuple[Template, Template | None]:
        """Return a condition in words, as "x `verb` at most 5", and if it has one subject, what that is instead."""
        kind, children = node["type"], node.get("children", [])
        is_negated = kind == "OPERATOR_NOT" and children[0]["type"] in ("COMPARE_IN", "COLUMN_REF")
        if node["class"] == "CONJUNCTION":
            clauses = [self._clause(child, verb)[0] for child in children]
            nested = [
                ["(", *own, ")"] if child["class"] == "CONJUNCTION" else own
                for child, own in zip(children, clauses, strict=True)
            ]
            return series(nested, kind.removeprefix("CONJUNCTION_").lower()), None
        if is_negated:
            node, kind, children = children[0], children[0]["type"], children[0].get("children", [])
        if kind in _COMPARISONS:
            left, right = node["left"], node["right"]
            if self._column(right) == self._subject or not _references(left):
                left, right, kind = right, left, _COMPARISONS[kind][2]
            subject, other = self._operand(left), self._operand(right)
            wanted = [_COMPARISONS[kind][subject.is_time or other.is_time], *other.mention]
        elif kind == "COMPARE_BETWEEN":
            subject, least, most = (self._operand(node[part]) for part in ("input", "lower", "upper"))
            wanted = ["from ", *least.mention, " to ", *most.mention]
        elif kind == "COMPARE_IN":
            subject = self._operand(children[0])
            wanted = ["other than " * is_negated, *choices([self._operand(one).mention for one in children[1:]])]
        elif kind in _STATES and (table := self._table(children[0])) and len(children[0]["column_names"]) == 1:
            is_absent = kind == "OPERATOR_IS_NULL"
            lists = ("lists", "does not list") if verb == "is" else (f"{self._must} list", f"{self._must} not list")
            return [f"{table[0]} {lists[is_absent]} ", *_key(table[1])], ["does" if is_absent else "does not"]
        elif kind in _STATES:
            subject, wanted = self._operand(children[0]), [_STATES[kind]]
        elif kind == "COLUMN_REF":
            subject, wanted = self._operand(node), ["no" if is_negated else "yes"]
        else:
            return [f"{_written(node)} {verb} true"], None
        return [*subject.name, f" {verb} ", *wanted], ["is ", *subject.value]

    def _operand(self, node: Tree) -> _Operand:
        if column := self._column(node):
            kind = self._kinds[column]
            value = [Slot(column, True, kind in ("text", "boolean"))]
            return _Operand([column.strip()], value, [f"{column.strip()} (", *value, ")"], kind in _TIMES)
        if not _references(node):
            constant = [_constant(node)]
            return _Operand(constant, constant, constant)
        name: Template = [".".join(node["column_names"]) if node["class"] == "COLUMN_REF" else _written(node)]
        if table := self._table(node):
            name = [f"{' '.join(node['column_names'][1:]) or 'the row'} for ", *_key(table[1]), f" in {table[0]}"]
        [sample] = evaluate([sql := sql_of(node)], self._no_rows)
        if pa.types.is_interval(sample.type):  # DuckDB writes it as people do
            sql = f"({sql})::VARCHAR"
        value = [Slot(sql, False, sample.type in (pa.string(), pa.large_string()))]
        return _Operand(name, value, [*value, " (", *name, ")"], pa.types.is_temporal(sample.type))

    def _column(self, node: Tree) -> str | None:
        path = node.get("column_names", ())
        return self._columns.get(path[0].strip().casefold()) if len(path) == 1 else None

    def _table(self, node: Tree) -> tuple[str, list[str]] | None:
        return self._tables.get(node["column_names"][0].casefold()) if node["class"] == "COLUMN_REF" else None


def _references(node: Tree) -> list[Tree]:
    return [one for one in nodes(node) if one["class"] == "COLUMN_REF"]


def _key(columns: list[str]) -> Template:
    return series([f"{name.strip()} ", Slot(name, True, True)] for name in columns)


def _constant(node: Tree) -> str:
    if node["class"] != "CONSTANT":
        return _written(node).strip("'")  # such as a text that is cast to a date
    return f"“{node['literal']['text']}”" if node["literal"]["kind"] == "STRING" else node["literal"]["text"] or "empty"


def _written(node: Tree) -> str:
    """Return a node's SQL for a person: with no casts, no quotes around names, and no brackets around it all."""
    plain = json.loads(json.dumps(node), object_hook=lambda one: one["child"] if one.get("class") == "CAST" else one)
    text = re.sub(r"""('[^']*')|\"""", r"\1", sql_of(plain)).replace(" !~~ ", " NOT LIKE ").replace(" ~~ ", " LIKE ")
    text = text[1:-1] if text[0] + text[-1] == "()" else text
    text = re.sub(r"\bto_(\w+)s\(trunc\((\d+)\)\)", r"INTERVAL \2 \1", text)
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"
