"""A business or industry rule in words, made from the syntax tree of its SQL."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from erbench.cleaning.checks.compiler import Check, RuleSet
from erbench.cleaning.exact_sql import SqlEvaluation
from erbench.cleaning.sql_syntax import SqlNode, parsed
from erbench.cleaning.wording.patterns import form_of
from erbench.cleaning.wording.phrases import Phrase, choices, must, series, shown, texts_of
from erbench.core.kernels import Counts
from erbench.tables.cells import as_text

_LONGEST = 200
# For each comparison: its words for amounts, its words for times, and the comparison with its sides swapped.
_COMPARISONS = {
    "eq": ("", "", "eq"),
    "neq": ("other than ", "other than ", "neq"),
    "lt": ("less than ", "before ", "gt"),
    "gt": ("more than ", "after ", "lt"),
    "lte": ("at most ", "no later than ", "gte"),
    "gte": ("at least ", "no earlier than ", "lte"),
}
_TIMES = ("date", "datetime", "time")
_ON_PATTERNS = ("regexp_matches", "regexp_full_match", "regexplike", "regexpfullmatch")


class Slot(NamedTuple):
    """A place in a sentence for a row's value: the cell of the column named `source`, or what that tree computes."""

    source: str | SqlNode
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

    def __init__(self, check: Check, rule_set: RuleSet, operands: Mapping[str, pa.Array]) -> None:
        self._subject, self._must = check.columns[0], must(check.rejects)
        self._no_rows = {name.strip(): operands[name.strip()][:0] for name in check.reads}
        self._kinds = {
            name: rule_set.columns[name].cell_checker.kind for name in check.reads if name in rule_set.columns
        }
        self._columns = {name.strip().casefold(): name for name in self._kinds}
        self._tables = {name.casefold(): (name, table.key) for name, table in rule_set.tables.items()}
        parts = _terms(parsed(check.check), "and")
        self._tests = parts if len(parts) > 1 else []
        self._sentences = list(map(self._sentence, parts))
        self._scope = [". This applies because ", *self._clause(parsed(check.when), "is")[0]] if check.when else []
        slots = [piece for words in (*self._sentences, self._scope) for piece in words if isinstance(piece, Slot)]
        self._trees = list(dict.fromkeys([*self._tests, *(tree for tree, _ in slots if isinstance(tree, SqlNode))]))

    def phrase(self, cells: Mapping[str, pa.Array], operands: Mapping[str, pa.Array], at: Counts) -> Phrase:
        """Return the words for the faulty rows `at` of a batch, from its raw `cells` and its SQL's `operands`."""
        rows, results = pa.array(at), {}
        if self._trees:
            evaluation = SqlEvaluation({name: operands[name].take(rows) for name in self._no_rows})
            results = dict(zip(self._trees, evaluation.results(self._trees), strict=True))

        def filled(template: Template) -> Phrase:
            return [piece for slot in template for piece in ([slot] if isinstance(slot, str) else value(*slot))]

        def value(source: str | SqlNode, is_quoted: bool) -> Phrase:
            return shown(cells[source].take(rows) if isinstance(source, str) else as_text(results[source]), is_quoted)

        if not self._tests:
            return filled([*self._sentences[0], *self._scope])
        failed = [
            pc.if_else(results[test], None, texts_of([*filled(sentence), "; "], len(at)))
            for test, sentence in zip(self._tests, self._sentences, strict=True)
        ]
        return [pc.utf8_slice_codeunits(texts_of(failed, len(at)), 0, -2), *filled(self._scope)]

    def _sentence(self, node: SqlNode) -> Template:
        wanted, instead = self._clause(node, f"{self._must} be")
        if instead:
            return [*wanted, ", but ", *instead]
        values = [[*one.name, " is ", *one.value] for one in map(self._operand, dict.fromkeys(node.columns()))]
        return [*wanted, ", but ", *series(values)] if values else wanted

    def _clause(self, node: SqlNode, verb: str) -> tuple[Template, Template | None]:
        """Return a condition in words, as "x `verb` at most 5", and if it has one subject, what that is instead."""
        if node.kind in ("and", "or"):
            clauses = [(term.kind, self._clause(term, verb)[0]) for term in _terms(node, node.kind)]
            nested = [["(", *words, ")"] if kind in ("and", "or") else words for kind, words in clauses]
            return series(nested, node.kind), None
        is_negated = node.kind == "not"
        test = node.operands[0] if is_negated else node
        kind, (first, *others) = test.kind, test.operands or (test,)
        if kind in _COMPARISONS and not is_negated:
            if self._column(others[0]) == self._subject or not first.columns():
                first, others, kind = others[0], [first], _COMPARISONS[kind][2]
            subject, other = self._operand(first), self._operand(others[0])
            wanted = [_COMPARISONS[kind][subject.is_time or other.is_time], *other.mention]
        elif kind == "between" and not is_negated:
            subject, least, most = map(self._operand, test.operands)
            wanted = ["from ", *least.mention, " to ", *most.mention]
        elif kind == "in" and test.template.endswith(")"):
            subject, listed = self._operand(first), choices([self._operand(other).mention for other in others])
            wanted = ["other than ", *listed] if is_negated else listed
        elif kind == "is" and others[0].kind == "null":
            if (table := self._table(first)) and len(first.path) == 1:
                has = ("has", "lacks") if verb == "is" else (f"{self._must} have", f"{self._must} not have")
                listing = [f"the list of {table[0]} {has[not is_negated]} ", *_key(table[1])]
                return listing, ["does not" if is_negated else "does"]
            subject, wanted = self._operand(first), ["filled in" if is_negated else "empty"]
        elif kind in _ON_PATTERNS and others:
            if is_negated and len(columns := first.columns()) == 1:  # it is the cell that must change
                first = columns[0]
            subject, wanted = self._operand(first), ["in another form" if is_negated else form_of(others[0].text)]
        elif kind == "column":
            subject, wanted = self._operand(test), ["no" if is_negated else "yes"]
        else:
            return [f"{_written(node)} {verb} true"], None
        return [*subject.name, f" {verb} ", *wanted], ["is ", *subject.value]

    def _operand(self, node: SqlNode) -> _Operand:
        if column := self._column(node):
            kind = self._kinds[column]
            value = [Slot(column, kind in ("text", "boolean"))]
            return _Operand([column.strip()], value, [f"{column.strip()} (", *value, ")"], kind in _TIMES)
        if not node.columns():
            words = {"string": f"“{node.text}”", "null": "empty"}
            constant = [words.get(node.kind) or _written(node).strip("'")]  # such as a text that is cast to a date
            return _Operand(constant, constant, constant)
        name: Template = [_written(node)]
        if table := self._table(node):
            name = [f"{' '.join(node.path[1:]) or 'the row'} for ", *_key(table[1])]
        [sample] = SqlEvaluation(self._no_rows).results([node])
        if pa.types.is_interval(sample.type):  # DuckDB writes it as people do
            node = SqlNode("cast", "\x000\x00::VARCHAR", (node,))
        value = [Slot(node, sample.type in (pa.string(), pa.large_string()))]
        return _Operand(name, value, [*value, " (", *name, ")"], pa.types.is_temporal(sample.type))

    def _column(self, node: SqlNode) -> str | None:
        return self._columns.get(node.path[0].strip().casefold()) if len(node.path) == 1 else None

    def _table(self, node: SqlNode) -> tuple[str, list[str]] | None:
        return self._tables.get(node.path[0].casefold()) if node.path else None


def _terms(node: SqlNode, kind: str) -> list[SqlNode]:
    return [term for operand in node.operands for term in _terms(operand, kind)] if node.kind == kind else [node]


def _key(columns: list[str]) -> Template:
    return series([f"{name.strip()} ", Slot(name, True)] for name in columns)


def _written(node: SqlNode) -> str:
    """Return a node's SQL for a person: with no casts, no quotes around names, and no regular expression."""
    operands = list(map(_written, node.operands))
    if node.kind.startswith("regexp"):
        operands[1:] = ["…"] * len(operands[1:])
    plain = {"column": ".".join(node.path), "number": node.text, "interval": node.text and f"INTERVAL {node.text}"}
    text = operands[0] if node.kind in ("cast", "trycast") else plain.get(node.kind) or node.filled(operands)
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"
