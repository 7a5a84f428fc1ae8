"""Motor policies with a claim each, as in the SSSIHL paper's §5. The built-in pack `motor` checks them."""

from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa
from faker.providers.person import en_IN

from erbench import configs
from erbench.errors import InputError
from erbench.generators.rng import Numbers, Rng, permuted

MOST_RECORDS = 2**31 - 1
_CLEAN_FIRST_ROWS = 100
"""Rows with no fault. A repeated key is one of theirs, and they give each office its majority."""
_FIRST_DAY = np.datetime64("2016-01-01")
_c = pl.col


def _day(days: pl.Expr) -> pl.Expr:
    return (pl.lit(_FIRST_DAY) + pl.duration(days=days)).cast(pl.Date).cast(pl.String)


def _with_typo(name: str) -> pl.Expr:
    """Without its second letter."""
    return _c(name).str.head(1) + _c(name).str.slice(2)


# The rule that must find a fault, the column that it must name, and the cells that plant it.
FAULTS: list[tuple[str, str, dict[str, pl.Expr | str | int | None]]] = [
    ("pattern", "policy", {"policy": _c("policy").str.to_lowercase()}),
    ("unique", "policy", {"policy": _c("earlier_policy")}),
    ("length", "endorsement", {"endorsement": _c("endorsement") + "0"}),
    ("required", "holder", {"holder": "N/A"}),
    ("pattern", "holder", {"holder": _c("holder") + "2"}),
    ("lookup", "state", {"state": _with_typo("state")}),
    ("length", "office", {"office": _c("office") + "X"}),
    ("lookup", "product", {"product": "XYZ"}),
    ("lookup", "make", {"make": _c("make").str.to_uppercase()}),
    ("allowed", "payment", {"payment": _with_typo("payment")}),
    ("required", "ncb", {"ncb": None}),
    ("type", "ncb", {"ncb": "X"}),
    ("type", "start", {"start": _c("start").str.head(5) + "02-30"}),
    ("max", "intimated", {"intimated": "2031-01-01"}),
    ("min", "idv", {"idv": "-" + _c("idv")}),
    ("outlier", "idv", {"idv": 49_000_000}),
    ("min", "premium", {"premium": "-" + _c("premium")}),
    ("type", "claim", {"claim": _c("claim") + "O"}),
    ("length", "ncb_percent", {"ncb_percent": 200}),
    ("make has the model", "model", {"make": "Tata", "model": "Swift"}),
    ("premium cap", "premium", {"premium": _c("most_premium") + 1}),
    ("accident after start", "accident", {"accident": _day(_c("first") - 1)}),
    ("accident before end", "accident", dict.fromkeys(("accident", "intimated"), _day(_c("first") + _c("days")))),
    ("intimated after accident", "intimated", {"intimated": _day(_c("first") + _c("until") - 1)}),
    ("no bonus without premium", "ncb", {"premium": 0, "ncb": "Y"}),
    ("no percentage without bonus", "ncb_percent", {"ncb": None, "ncb_percent": 20}),
    ("office is in one city", "city", {"office": "PUNE", "city": "Jaipur"}),
    ("over 365 days only if long-term", "cover", {"product": "PKG", "cover": "Triennial"}),
    ("third-party claim limit", "claim", {"damage": "Third party", "claim": _c("most_third_party") + 1}),
    ("own damage within the IDV", "claim", {"damage": "Own damage", "claim": _c("worth") + 1}),
    ("bonus on the scale", "ncb_percent", {"ncb": "Y", "ncb_percent": 33}),
]


class Motor:
    """A `RowSource` of motor policies, of which a share `errors` has one planted fault.

    A row has 2 alphanumeric, 11 alphabetic, 3 date and 4 numeric fields.
    """

    def __init__(self, size: int, seed: int, errors: float = 0.01) -> None:
        if not 0 <= size <= MOST_RECORDS:
            raise InputError(f"records: give a number from 0 to {MOST_RECORDS:,}.")
        if not 0 <= errors <= 0.5:
            raise InputError("errors: give a share from 0 to 0.5. Past that, faults would be the majority.")
        self.size, self._seed, self._errors = size, seed, errors

    def faults(self, rows: slice) -> pa.Table:
        """The faults planted in a range of rows: the `row` from 1, the `rule` that must find it, and its `column`.

        A fault may break further rules, but only in its own row.
        """
        kinds = self._kinds(numbers := np.arange(rows.start, rows.stop))
        named = pl.DataFrame([fault[:2] for fault in FAULTS], ["rule", "column"], orient="row")[kinds[kinds >= 0]]
        return named.select(pl.Series("row", numbers[kinds >= 0] + 1), pl.all()).to_arrow()

    def rows(self, numbers: Numbers) -> pa.Table:
        """The policies at these positions, as text, with their faults planted."""
        facts, kinds = self._facts(numbers), self._kinds(numbers)
        fields = [column.clone() for column in facts[:, :20]]
        by_name = {column.name: column for column in fields}
        for kind, (_, _, cells) in enumerate(FAULTS):
            if len(rows := np.flatnonzero(kinds == kind)):
                wrong = {
                    name: (cell if isinstance(cell, pl.Expr) else pl.lit(cell)).cast(pl.String)
                    for name, cell in cells.items()
                }
                for column in facts[rows].with_columns(**wrong).select(*cells):
                    by_name[column.name].scatter(rows, column)
        return pl.DataFrame(fields).to_arrow()

    def _kinds(self, numbers: Numbers) -> Numbers:
        rng = Rng(self._seed, numbers)
        has_fault = rng.happens(self._errors, "has a fault") & (numbers >= _CLEAN_FIRST_ROWS)
        return np.where(has_fault, rng.below(len(FAULTS), "fault"), -1)

    def _facts(self, numbers: Numbers) -> pl.DataFrame:
        """The 20 fields, all sound, and then what the faults are made from."""
        rng = Rng(self._seed, numbers)

        def drawn(options: pl.DataFrame) -> pl.DataFrame:
            return options[rng.below(len(options), options.columns[0])]

        def code(prefix: str, of: Numbers) -> pl.Series:
            return prefix + pl.Series(10**9 + permuted(of, 9 * 10**9, self._seed, prefix)).cast(pl.String)

        def share(low: float, high: float, topic: str) -> pl.Series:
            return pl.Series(low + (high - low) * rng.below(10_000, topic) / 10_000)

        lists = {
            "given": sorted(en_IN.Provider.first_names),
            "family": sorted(en_IN.Provider.last_names),
            "payment": ["Cash", "Cheque", "Card", "Transfer"],
            "damage": ["Own damage", "Own damage", "Third party"],
            "ncb_percent": [0, 0, 0, 20, 25, 35, 45, 50],
        }
        tables = [
            *map(_master, ("offices", "products", "models")),
            *(pl.DataFrame({name: values}) for name, values in lists.items()),
        ]
        facts = pl.concat(map(drawn, tables), how="horizontal").with_columns(
            first=rng.below(5 * 365, "start"),
            until=(_c("days") * share(0, 1, "accident")).cast(pl.Int64),
            worth=(_c("price") * share(0.4, 1, "idv")).cast(pl.Int64),
        )
        is_own = _c("damage") == "Own damage"
        fields: dict[str, pl.Expr | pl.Series] = {
            "policy": code("P", numbers),
            "endorsement": code("EN", numbers),
            "holder": _c("given") + " " + _c("family"),
            **{name: _c(name) for name in ("city", "state", "office", "product", "cover", "make", "model", "payment")},
            "ncb": pl.when(_c("ncb_percent") > 0).then(pl.lit("Y")).otherwise(pl.lit("N")),
            "damage": _c("damage"),
            "start": _day(_c("first")),
            "accident": _day(_c("first") + _c("until")),
            "intimated": _day(_c("first") + _c("until") + pl.Series(rng.below(30, "intimated"))),
            "idv": _c("worth"),
            "premium": (_c("most_premium") * share(0.3, 1, "premium")).cast(pl.Decimal(12, 2)),
            "ncb_percent": _c("ncb_percent"),
            "claim": (pl.when(is_own).then("worth").otherwise("most_third_party") * share(0.01, 0.5, "claim")).cast(
                pl.Int64
            ),
        }
        behind = facts["first", "until", "days", "worth", "most_premium", "most_third_party"]
        return (
            facts.select(**fields)
            .cast(pl.String)
            .hstack(behind)
            .with_columns(earlier_policy=code("P", numbers % _CLEAN_FIRST_ROWS))
        )


@cache
def _master(name: str) -> pl.DataFrame:
    return pl.read_csv(configs.group("checks")["motor"].with_name(f"motor-{name}.csv"))
