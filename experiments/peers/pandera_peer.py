"""pandera on Polars, as the peer in the study of cleaning."""

import time
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from erbench.experiments.runner.tool import tool

_TYPES = {"number": pl.Float64, "integer": pl.Int64}
_BOOLEANS = ["true", "t", "yes", "y", "1", "false", "f", "no", "n", "0"]


@tool(takes="column rules")
def pandera(data: Path, rules: dict[str, Any], out: Path) -> dict[str, Any]:
    """Check `motor` with pandera, and with Polars expressions across columns. It has no fixes and no report."""
    import pandera.polars as pa

    start, cells = time.perf_counter(), pl.read_csv(data, infer_schema=False, null_values=["N/A"], glob=False)
    # A typed copy beside a column of text, so that `type` and `length` are checks like any other.
    copies, columns = {}, {}
    for name, rule in rules["columns"].items():
        kind, checks = rule.get("type"), []
        if "length" in rule:
            checks.append(pa.Check.str_length(*rule["length"], error="length"))
        if "pattern" in rule:
            fits = pl.col(name).str.contains(f"^(?:{rule['pattern']})$")  # as `str_matches`, which refuses \p{L}
            checks.append(pa.Check(lambda d, fits=fits: d.lazyframe.select(fits), error="pattern"))
        checks += [pa.Check.isin(rule[listed], error=listed) for listed in ("allowed", "lookup") if listed in rule]
        if kind == "boolean":
            checks.append(
                pa.Check(lambda d: d.lazyframe.select(pl.col(d.key).str.to_lowercase().is_in(_BOOLEANS)), error="type")
            )
        elif kind:
            cell, typed = pl.col(name), f"{name} typed"
            copies[typed] = (
                cell.str.to_date("%Y-%m-%d", strict=False) if kind == "date" else cell.cast(_TYPES[kind], strict=False)
            )
            least, most = map(date.fromisoformat if kind == "date" else float, (rule["min"], rule["max"]))
            columns[typed] = pa.Column(
                checks=[pa.Check.ge(least, error="min"), pa.Check.le(most, error="max")], nullable=True
            )
            is_read = pl.col(typed).is_not_null() | cell.is_null()
            checks.append(pa.Check(lambda d, is_read=is_read: d.lazyframe.select(is_read.alias(d.key)), error="type"))
        if rule.get("unique"):  # its own `unique` has no row numbers for all but the first
            checks.append(pa.Check(lambda d: d.lazyframe.select(pl.col(d.key).is_first_distinct()), error="unique"))
        columns[name] = pa.Column(pl.String, checks, nullable=not rule.get("required"))
    frame: Any = cells.lazy().with_columns(**copies)
    for key, table in _motor_tables(Path(rules["folder"])):
        frame = frame.join(table, key, "left", maintain_order="left")
    for name, (column, holds) in _motor_rules().items():
        columns[column].checks.append(
            pa.Check(lambda d, holds=holds: d.lazyframe.select(holds.fill_null(True)), error=name)
        )
    frame = frame.collect()
    read = time.perf_counter()
    failures = pl.DataFrame(
        schema={"index": pl.Int64, "check": pl.String, "column": pl.String, "failure_case": pl.String}
    )
    try:
        pa.DataFrameSchema(columns).validate(frame, lazy=True)
    except pa.errors.SchemaErrors as errors:
        failures = errors.failure_cases
    checked = time.perf_counter()

    out.mkdir()
    failures.select(
        row=pl.col("index") + 1,
        rule=pl.col("check").replace("not_nullable", "required"),
        column=pl.col("column").str.strip_suffix(" typed"),
        value="failure_case",
    ).sort("row").write_csv(out / "anomalies.csv")
    is_rejected = pl.repeat(False, len(cells), eager=True).scatter(failures["index"], True)
    cells.lazy().filter(~is_rejected).sink_csv(out / "clean.csv")
    cells.filter(is_rejected).write_csv(out / "rejected.csv")
    return {"stages": {"read": read - start, "check": checked - read, "write": time.perf_counter() - checked}}


def _motor_tables(folder: Path) -> list[tuple[list[pl.Expr], pl.LazyFrame]]:
    models, products = (pl.scan_csv(folder / f"motor-{name}.csv", glob=False) for name in ("models", "products"))
    return [
        ([pl.col("make").str.to_lowercase(), pl.col("model")], models.drop("price")),
        ([pl.col("cover")], products.select("cover", "days").unique()),
        ([pl.col("product")], products.select("product", product_days="days")),
    ]


def _motor_rules() -> dict[str, tuple[str, pl.Expr]]:
    """The rest of the pack `motor`, and the column that each names."""
    names = ("start", "accident", "intimated", "idv", "premium", "ncb_percent", "claim")
    start, accident, intimated, idv, premium, percent, claim = (pl.col(f"{name} typed") for name in names)
    most_premium, most_claim, days, damage, city = map(
        pl.col, ("most_premium", "most_third_party", "days", "damage", "city")
    )
    bonus = pl.col("ncb").replace_strict({"Y": True, "N": False}, default=None)
    gap = (size := pl.when(idv > 0).then(idv.log())) - size.median()
    is_third_party = (damage == "Third party") & premium.is_between(0, most_premium)
    return {
        "outlier": ("idv", gap.abs() <= 6 * 1.4826 * gap.abs().median()),
        "make has the model": ("model", most_premium.is_not_null()),
        "premium cap": ("premium", premium <= most_premium),
        "accident after start": ("accident", accident >= start),
        "accident before end": ("accident", accident.to_physical() < start.to_physical() + days),
        "intimated after accident": ("intimated", intimated >= accident),
        "no bonus without premium": ("ncb", (premium != 0) | ~bonus),
        "no percentage without bonus": ("ncb_percent", bonus.fill_null(False) | (percent == 0)),
        "office is in one city": ("city", city == city.mode().first().over("office")),
        "over 365 days only if long-term": ("cover", (days <= 365) | (pl.col("product_days") > 365)),
        "third-party claim limit": ("claim", ~is_third_party | (claim <= most_claim)),
        "own damage within the IDV": ("claim", (damage != "Own damage") | (claim <= idv)),
        "bonus on the scale": ("ncb_percent", percent.is_in([0, 20, 25, 35, 45, 50])),
    }
