"""The entries in the study of cleaning. Each loads only its own libraries, since whole processes are timed."""

import time
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

_TYPES = {"number": pl.Float64, "integer": pl.Int64}
_BOOLEANS = ["true", "t", "yes", "y", "1", "false", "f", "no", "n", "0"]


def engine(data: Path, rules: Any, out: Path, shared_only: bool = False, **options: Any) -> dict[str, Any]:
    from erbench.cleaning import clean

    found = clean(data, rules, out=out, **options)
    return {"comparisons": found.rows * len(found.rules), "counters": {"checks": len(found.rules)}}


def pandera(data: Path, rules: dict[str, Any], out: Path, shared_only: bool) -> dict[str, Any]:
    """The element level alone, on a Polars frame. It makes no suggestions, and writes no report."""
    import pandera.polars as pa

    start, cells = time.perf_counter(), pl.read_csv(data, infer_schema=False, null_values=["N/A"])
    # A typed copy beside a column of text, so that `type` and `length` are checks like any other.
    copies, columns = {}, {}
    for name, rule in rules["columns"].items():
        kind, checks = rule.get("type"), []
        if "length" in rule:
            checks.append(pa.Check.str_length(*rule["length"], error="length"))
        if "pattern" in rule:
            checks.append(pa.Check.str_matches(f"^(?:{rule['pattern']})$", error="pattern"))
        if "allowed" in rule:
            checks.append(pa.Check.isin(rule["allowed"], error="allowed"))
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
    read = time.perf_counter()
    failures = pl.DataFrame(
        schema={"index": pl.Int64, "check": pl.String, "column": pl.String, "failure_case": pl.String}
    )
    try:
        pa.DataFrameSchema(columns).validate(cells.with_columns(**copies), lazy=True)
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
