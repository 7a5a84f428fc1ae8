"""Whether every command grows no faster than its input: each as a whole process, at a usual size and at ten times that.

Run it as `python benchmarks/commands.py [RECORDS]`. It prints a Markdown table. It imports no erbench itself, since a
child's peak memory starts from its parent's size.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PERSONAL = {"person": [["name", "maiden_name"], "birth_date", "mother_name"], "ssn": ["ssn"], "tax": ["tax_number"]}
RULES = {
    "bridges.yaml": {
        "features": PERSONAL | {"phone": {"when": ["phone"], "weight": 0.5}},
        "split": {"bridges_below": 0.9},
    },
    "overlap.yaml": {"features": PERSONAL | {"phone": ["phone"]}, "overlap": ["phone"]},
}
PREPARE = """
import polars as pl
clients = pl.read_csv("clients.csv", infer_schema=False)
clients.write_parquet("clients.parquet", compression="snappy", row_group_size=131072)
clients.with_columns(pl.col("name", "maiden_name", "mother_name") + "é").write_csv("accents.csv")
clients.head(2000).select("name", "city", "street", "birth_date").write_csv("lists.csv")
"""
LABEL = "import erbench; erbench.label('few.csv', 'labels.csv', lambda _: 'no', count=100, ignore=['cluster'])"
WORKBENCH = (
    "import erbench; from erbench.pipeline import TopK; erbench.workbench('few.csv', ignore=['cluster']).run(TopK(k=5))"
)
RESOLVE = "resolve clients.csv --rules case7 --out out.csv"
STEPS = [
    # A row's name, or None for what only prepares later ones; and erbench's arguments, or Python's after `-c`.
    ("`generate clients`", "generate clients --records {records} --out clients.csv"),
    (None, f"-c {shlex.quote(PREPARE)}"),
    ("`generate persons`", "generate persons --records {records} --out persons.csv"),
    ("`generate corrupt`", "generate corrupt --table persons.csv --records {records} --out made.csv"),
    ("`generate cartesian`", "generate cartesian --table lists.csv --records {records} --out made.csv"),
    ("`generate motor`", "generate motor --records {records} --out motor.csv"),
    ("`sample --by person`, of half", "sample clients.csv --by person --records {half} --out made.csv"),
    ("`sample --replicas 2`", "sample clients.csv --replicas 2 --rules case7 --out made.csv"),
    ("`resolve`", "resolve clients.csv --rules case7 --out entities.csv"),
    ("`resolve`, from Parquet", "resolve clients.parquet --rules case7 --out out.csv"),
    ("`resolve`, with an accent in every name", "resolve accents.csv --rules case7 --out out.csv"),
    ("`resolve --merged --keep-columns`", f"{RESOLVE} --merged merged.csv --keep-columns"),
    ("`resolve --start-from`", f"{RESOLVE} --start-from entities.csv"),
    ("`resolve`, with weak bridges by phone", "resolve clients.csv --rules bridges.yaml --out out.csv"),
    ("`resolve`, with overlap by phone", "resolve clients.csv --rules overlap.yaml --out out.csv"),
    ("`resolve --algorithm relational`", f"{RESOLVE} --algorithm relational"),
    ("`evaluate`", "evaluate entities.csv --gold clients.csv --cluster household"),
    ("`explain`", "explain clients.csv --rules case7 --id 1 --id 2"),
    ("`check --rules typo`", "check clients.csv --rules typo"),
    ("`clean`", "clean motor.csv --rules motor --out checked"),
    ("`clean --fix --staged`", "clean motor.csv --rules motor --fix --staged --out fixed"),
    ("`clean --suggest`", "clean motor.csv --suggest --out checks.yaml"),
    (None, "generate persons --records {few} --out few.csv"),
    ("`label`, 100 answers, on a fifteenth of the records", f"-c {shlex.quote(LABEL)}"),
    ("`workbench` with `TopK(k=5)`, on as many", f"-c {shlex.quote(WORKBENCH)}"),
]


def measured(arguments: str, folder: Path) -> tuple[float, float]:
    """Run one step, and return its seconds and its peak memory in GB."""
    words = shlex.split(arguments)
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, *["-m", "erbench"] * (words[0] != "-c"), *words], cwd=folder, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode not in (0, words[0] == "clean"):  # it exits with 1 for anomalies
        raise subprocess.CalledProcessError(child.returncode, words)
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def all_steps(records: int) -> list[tuple[float, float]]:
    """Run every step on so many records, in a folder of their own."""
    sizes = {"records": records, "half": records // 2, "few": records // 15}
    with tempfile.TemporaryDirectory() as name:
        for file, rules in RULES.items():
            Path(name, file).write_text(json.dumps(rules))
        return [measured(arguments.format(**sizes), Path(name)) for _, arguments in STEPS]


def main(records: int) -> None:
    """Print the table, after a small run that compiles any kernel which is not in the cache."""
    all_steps(15_000)
    usual, larger = all_steps(records), all_steps(10 * records)
    print(f"| command | {records:,} records | {10 * records:,} | peak memory at that size |\n|---|--:|--:|--:|")
    for (name, _), (seconds, _), (more_seconds, peak) in zip(STEPS, usual, larger, strict=True):
        if name:
            print(f"| {name} | {seconds:.1f} s | {more_seconds:.1f} s | {peak:.1f} GB |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300_000)
