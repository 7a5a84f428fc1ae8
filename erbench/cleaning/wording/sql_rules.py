"""A business or industry rule in words, made from the syntax tree of its SQL."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from erbench.cleaning.checks.compiler import Check, RuleSet
from erbench.cleaning.expressions import evaluate, parse_expression
from erbench.cleaning.schema import ChecksFile
from erbench.cleaning.wording.phrases import Phrase, choices, must, series, shown, texts_of

Node = dict[str, Any]
"""A node of DuckDB's syntax tree, as `json_serialize_sql` gives it."""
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
        self._subject, self._no_rows = check.columns[0], {name: values[:0] for name, values in operands.items()}
        self._columns = {name.strip().casefold(): name for name in check.reads if name in rule_set.columns}
        self._tables = {
            name.casefold(): (Path(rules.tables[name].file).name, rule_set.tables[name].key)
            for name in check.reads
            if name in rule_set.tables
        }
        rule, self._must = getattr(rules, check.level)[check.rule], must(check.rejects)
        self._query = _parsed(rule.check)
        top = _selected(self._query)
        parts = top["children"] if top["type"] == "CONJUNCTION_AND" else [top]
        self._tests = [self._sql(part) for part in parts] if len(parts) > 1 else []
        self._sentences = list(map(self._sentence, parts))
        self._scope: Template = []
        if rule.when:
            self._scope = [". This applies because ", *self._clause(_selected(_parsed(rule.when)), "is")[0]]
        slots = [piece for own in (*self._sentences, self._scope) for piece in own if isinstance(piece, Slot)]
        self.sqls = [*self._tests, *(slot.source for slot in slots if not slot.is_cell)]
        """The expressions whose results `phrase` needs."""

    def phrase(self, cells: Callable[[str], pa.Array], results: Callable[[str], pa.Array], rows: int) -> Phrase:
        """Return the words for some faulty rows, given their `cells` by column and their `results` by expression."""

        def filled(template: Template) -> Phrase:
            return [piece for one in template for piece in ([one] if isinstance(one, str) else value(one))]

        def value(slot: Slot) -> Phrase:
            return shown((cells if slot.is_cell else results)(slot.source).cast(pa.large_string()), slot.is_quoted)

        if not self._tests:
            return filled([*self._sentences[0], *self._scope])
        failed = [
            pc.if_else(results(test), None, texts_of([*filled(sentence), "; "], rows))
            for test, sentence in zip(self._tests, self._sentences, strict=True)
        ]
        return [pc.utf8_slice_codeunits(texts_of(failed, rows), 0, -2), *filled(self._scope)]

    def _sentence(self, node: Node) -> Template:
        wanted, instead = self._clause(node, f"{self._must} be")
        if instead:
            return [*wanted, ", but ", *instead]
        paths = dict.fromkeys(parse_expression(self._text(node)).names)
        each = [self._operand({"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": path}) for path in paths]
        found = [[*one.name, " is ", *one.value] for one in each]
        return [*wanted, ", but ", *series(found)] if found else wanted

    def _clause(self, node: Node, verb: str) -> tuple[Template, Template | None]:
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
            if self._column(right) == self._subject or not parse_expression(self._text(left)).names:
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
            return [f"{self._written(node)} {verb} true"], None
        return [*subject.name, f" {verb} ", *wanted], ["is ", *subject.value]

    def _operand(self, node: Node) -> _Operand:
        if column := self._column(node):
            kind = self._no_rows[column.strip()].type
            value = [Slot(column, True, _is_text(kind) or kind == pa.bool_())]
            return _Operand([column.strip()], value, [f"{column.strip()} (", *value, ")"], pa.types.is_temporal(kind))
        if node["class"] == "COLUMN_REF":
            text = ".".join('"' + part.replace('"', '""') + '"' for part in node["column_names"])
            name: Template = [".".join(node["column_names"])]
        else:
            text, name = self._text(node), [self._written(node)]
        if node["class"] == "CONSTANT" or not (parsed := parse_expression(text)).names:
            marks = "“{}”" if node["class"] == "CONSTANT" else "{}"  # a cast text is a date or a number
            constant = [re.sub(r"^'(.*)'$", lambda found: marks.format(found[1].replace("''", "'")), name[0])]
            return _Operand(constant, constant, constant)
        sql, kind = parsed.sql, evaluate([parsed.sql], self._no_rows)[0].type
        if table := self._table(node):
            field = " ".join(node["column_names"][1:]) or "the row"
            name = [f"{field} for ", *_key(table[1]), f" in {table[0]}"]
        value = [Slot(_as_text(sql, kind), False, _is_text(kind))]
        return _Operand(name, value, [*value, " (", *name, ")"], pa.types.is_temporal(kind))

    def _column(self, node: Node) -> str | None:
        path = node.get("column_names", ())
        return self._columns.get(path[0].strip().casefold()) if len(path) == 1 else None

    def _table(self, node: Node) -> tuple[str, list[str]] | None:
        return self._tables.get(node["column_names"][0].casefold()) if node["class"] == "COLUMN_REF" else None

    def _sql(self, node: Node) -> str:
        return parse_expression(self._text(node)).sql

    def _text(self, node: Node) -> str:
        [statement] = self._query["statements"]
        query = self._query | {"statements": [statement | {"node": statement["node"] | {"select_list": [node]}}]}
        return _called("json_deserialize_sql", json.dumps(query)).removeprefix("SELECT ")

    def _written(self, node: Node) -> str:
        """Return a node's SQL for a person: with no casts, no quotes around names, and no brackets around it all."""
        plain = json.loads(
            json.dumps(node), object_hook=lambda one: one["child"] if one.get("class") == "CAST" else one
        )
        text = re.sub(r"""('[^']*')|\"""", r"\1", self._text(plain)).replace(" !~~ ", " NOT LIKE ")
        text = (text[1:-1] if text[0] + text[-1] == "()" else text).replace(" ~~ ", " LIKE ")
        text = re.sub(r"\bto_(\w+)s\(trunc\((\d+)\)\)", r"INTERVAL \2 \1", text)
        return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


def _key(columns: list[str]) -> Template:
    return series([f"{name.strip()} ", Slot(name, True, True)] for name in columns)


def _parsed(text: str) -> Node:
    return dict(json.loads(_called("json_serialize_sql", f"SELECT ({text}\n)")))


def _selected(query: Node) -> Node:
    return dict(query["statements"][0]["node"]["select_list"][0])


def _called(function: str, argument: str) -> str:
    return str(evaluate([f"{function}(argument)"], {"argument": pa.array([argument])})[0][0].as_py())


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string())


def _as_text(sql: str, kind: pa.DataType) -> str:
    """Return SQL for a value as text, without the zeros that end a decimal or the time of a midnight."""
    if pa.types.is_decimal(kind) or pa.types.is_floating(kind):
        return rf"regexp_replace({sql}::VARCHAR, '(\.\d*[1-9])0+$|\.0+$', '\1')"
    return f"replace({sql}::VARCHAR, ' 00:00:00', '')" if pa.types.is_timestamp(kind) else f"{sql}::VARCHAR"
