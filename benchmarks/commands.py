"""Times every command and Python entry point but those of experiments, as whole processes, at several sizes.

It prints a Markdown table. It imports no erbench itself, since a child's peak memory starts from its parent's size.

The serial share is the part of a command's CPU time that ran on one core alone. If the rest kept all p cores busy, then
wall = serial + (cpu - serial) / p, so the share is (p * wall / cpu - 1) / (p - 1). Waiting counts as serial.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SEED = 7919
"""One that nothing was tuned to. Generators start from 0 by default, and so do the tests and experiments."""
PERSONAL = {"person": [["name", "maiden_name"], "birth_date", "mother_name"], "ssn": ["ssn"], "tax": ["tax_number"]}
RULES = {
    "bridges.yaml": {
        "features": PERSONAL | {"phone": {"when": ["phone"], "weight": 0.5}},
        "split": {"bridges_below": 0.9},
    },
    "overlap.yaml": {"features": PERSONAL | {"phone": ["phone"]}, "overlap": ["phone"]},
    "learned.yaml": {"features": {"person": [{"model": "model.json"}]}},
}


class Step(NamedTuple):
    """One process. It has no `name` if it only `makes` files for later ones."""

    name: str
    command: str
    """erbench's arguments, or Python's after `-c`."""
    makes: str = ""


class Cost(NamedTuple):
    """What a process took."""

    seconds: float
    cpu_seconds: float
    peak_gb: float


def python(*lines: str) -> str:
    """The arguments that run these lines, with `erbench` imported."""
    return "-c " + shlex.quote("\n".join(["import erbench", *lines]))


def from_clients(*lines: str) -> str:
    """The arguments that run these lines, with the clients as a lazy Polars frame."""
    return python("import polars as pl", 'clients = pl.scan_csv("clients.csv", infer_schema=False)', *lines)


def served(options: str, endpoint: str, body: str) -> str:
    """The arguments that start a server on a free local port, post one file to it, and end it."""
    return python(
        "import http.client, subprocess, sys, urllib.parse",
        f'server = subprocess.Popen([sys.executable, *"-m erbench serve --port 0 {options}".split()], stdout=-1)',
        "try:",
        "    address = urllib.parse.urlsplit(server.stdout.readline().decode().split()[2]).netloc",
        "    client = http.client.HTTPConnection(address)",
        f'    client.request("POST", "{endpoint}", open("{body}", "rb").read())',
        "    assert client.getresponse().status == 200",
        "finally:",
        "    server.terminate()",
        "    server.wait()",
    )


GENERATE = f"generate --seed {SEED} --records"
PLAIN = Step("`resolve`", "resolve clients.csv --rules case7 --out entities.csv", "entities.csv")
RESOLVE = "resolve clients.csv --rules case7 --out out.csv"
MERGED = f"{RESOLVE} --merged merged.csv --keep-columns"
DEDUPE = "--ignore cluster --out out.csv"
STEPS = [
    Step("`generate clients`", f"{GENERATE} {{records}} clients --out clients.csv", "clients.csv"),
    Step("`generate persons`", f"{GENERATE} {{records}} persons --out persons.csv", "persons.csv"),
    Step("`generate motor`", f"{GENERATE} {{records}} motor --out motor.csv", "motor.csv"),
    Step("`generate corrupt`", f"{GENERATE} {{records}} corrupt --table persons.csv --out out.csv"),
    Step(
        "",
        from_clients(
            'clients.head(2000).select("name", "city", "street", "birth_date").sink_csv("lists.csv")',
            "some = clients.gather_every(100).collect()",
            'some.write_csv("some.csv")',
            'some.head(1000).write_json("some.json")',
            'some.with_columns(id="new" + pl.col("id")).write_csv("later.csv")',
            "others = clients.gather_every(100, 1).with_row_index().collect()",
            'pairs = others.select(id1="id", id2=pl.col("id").shift(), match=pl.col("index") // 2 % 2)',
            'pairs[1::2].write_csv("overrides.csv")',
        ),
        "lists.csv some.csv some.json later.csv overrides.csv",
    ),
    Step("`generate cartesian`", f"{GENERATE} {{records}} cartesian --table lists.csv --out out.csv"),
    Step("`sample --by person`, of half", "sample clients.csv --by person --records {half} --out out.csv"),
    Step("`sample --replicas 2`", "sample clients.csv --replicas 2 --rules case7 --out out.csv"),
    PLAIN,
    Step(
        "",
        from_clients('clients.sink_parquet("clients.parquet", compression="snappy", row_group_size=131072)'),
        "clients.parquet",
    ),
    Step("`resolve`, from Parquet", "resolve clients.parquet --rules case7 --out out.csv"),
    Step(
        "",
        from_clients(
            'clients.with_columns(pl.col("name", "maiden_name", "mother_name") + "é").sink_csv("accents.csv")'
        ),
        "accents.csv",
    ),
    Step("`resolve`, with an accent in every name", "resolve accents.csv --rules case7 --out out.csv"),
    Step(
        "`resolve`, from and to Polars, with the reading",
        python("import polars as pl", 'erbench.resolve(pl.read_parquet("clients.parquet"), "case7").table'),
    ),
    Step(
        "`resolve`, from and to pandas, with the reading",
        python("import pandas as pd", 'erbench.resolve(pd.read_parquet("clients.parquet"), "case7").table.to_pandas()'),
    ),
    Step("`resolve`, into SQLite", "resolve clients.csv --rules case7 --out out.sqlite --out-table entities"),
    Step("`resolve --merged --keep-columns`", MERGED),
    Step("`resolve --merged --keep-columns --memory 1GB`", f"{MERGED} --memory 1GB"),
    Step("`resolve --start-from`", f"{RESOLVE} --start-from entities.csv"),
    Step("`resolve --overrides`, on a hundredth", f"{RESOLVE} --overrides overrides.csv"),
    Step("`resolve`, with weak bridges by phone", "resolve clients.csv --rules bridges.yaml --out out.csv"),
    Step("`resolve`, with overlap by phone", "resolve clients.csv --rules overlap.yaml --out out.csv"),
    Step("`resolve --algorithm relational`", f"{RESOLVE} --algorithm relational"),
    Step("`evaluate`", "evaluate entities.csv --gold clients.csv --cluster household"),
    Step("`explain`", "explain clients.csv --rules case7 --id 1 --id 2"),
    Step("`check --rules typo`", "check clients.csv --rules typo"),
    Step("`add`, to a new store", "add clients.store clients.csv --rules case7", "clients.store"),
    Step("`lookup`, of a hundredth", "lookup clients.store some.csv --why --out out.csv"),
    Step("`serve --store`, 1,000 look-ups", served("--store clients.store", "/lookup", "some.json")),
    Step("`explain`, in a store", "explain clients.store --id 1 --id 2"),
    Step("`add --out`, an export", "add clients.store --out out.csv"),
    Step("`add --merged`", "add clients.store --merged out.csv"),
    Step("`add`, of a hundredth", "add clients.store later.csv"),
    Step("`add --replace`, of a hundredth", "add clients.store some.csv --replace"),
    Step("`remove`, of a hundredth", "remove clients.store --from some.csv"),
    Step("`add --overrides`, on a hundredth", "add clients.store --overrides overrides.csv"),
    Step("`dedupe --save-model`", f"dedupe persons.csv {DEDUPE} --save-model model.json", "model.json learned.yaml"),
    Step("`resolve`, with that model", "resolve persons.csv --rules learned.yaml --out out.csv"),
    Step("`clean`", "clean motor.csv --rules motor --out checked"),
    Step("`clean --fix --staged`", "clean motor.csv --rules motor --fix --staged --out fixed"),
    Step("`clean --suggest`", "clean motor.csv --suggest --out checks.yaml"),
    # What a person reads or answers pair by pair is timed on fewer records, so that the whole run takes minutes.
    Step("", f"{GENERATE} {{few}} motor --out upload.csv", "upload.csv"),
    Step("`serve --rules`, on a fifteenth", served("--rules motor", "/check?name=upload.csv", "upload.csv")),
    Step("", f"{GENERATE} {{few}} persons --out few.csv", "few.csv"),
    Step("`dedupe --model`, on a fifteenth", "dedupe few.csv --model model.json --out audited.csv", "audited.csv"),
    Step("`dedupe --review`, on a fifteenth", f"dedupe few.csv {DEDUPE} --review review.html"),
    Step(
        "`audit`, 200 answers, on a fifteenth",
        python('erbench.audit("few.csv", "audited.csv", lambda _: "no", ignore=["cluster"])'),
    ),
    Step(
        "`label`, 100 answers, on a fifteenth",
        python('erbench.label("few.csv", "labels.csv", lambda _: "no", count=100, ignore=["cluster"])'),
    ),
    Step(
        "`workbench` with `TopK(k=5)`, on a fifteenth",
        python("from erbench.pipeline import TopK", 'erbench.workbench("few.csv", ignore=["cluster"]).run(TopK(k=5))'),
    ),
]


def chosen_steps(pattern: str) -> list[Step]:
    """The plain `resolve`, the steps in whose names the pattern is found, and those that make their files."""
    steps: list[Step] = []
    for step in reversed(STEPS):
        is_needed = any(file in later.command for file in step.makes.split() for later in steps)
        if is_needed or step == PLAIN or (step.name and re.search(pattern, step.name)):
            steps.insert(0, step)
    return steps


def measured(arguments: str, folder: Path) -> Cost:
    """Run one step."""
    words = shlex.split(arguments)
    program = [sys.executable] if words[0] == "-c" else [sys.executable, "-m", "erbench"]
    start = time.perf_counter()
    child = subprocess.Popen([*program, *words], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode not in (0, words[0] == "clean"):  # it exits with 1 for anomalies
        raise subprocess.CalledProcessError(child.returncode, words)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)


def costs_at(records: int, steps: list[Step]) -> dict[Step, Cost]:
    """Run the steps on so many records, in a new folder."""
    sizes, costs = {"records": records, "half": records // 2, "few": records // 15}, {}
    with tempfile.TemporaryDirectory() as name:
        for file, rules in RULES.items():
            Path(name, file).write_text(json.dumps(rules))
        for step in steps:
            costs[step] = measured(step.command.format(**sizes), Path(name))
            print(f"{records:,}: {step.name or step.makes}: {costs[step].seconds:.1f} s", file=sys.stderr)
    return costs


def print_table(runs: dict[int, dict[Step, Cost]]) -> None:
    """Print the seconds at every size, the peak memory at the last two, and the ratio and serial share at the last."""
    sizes, cores = list(runs), len(os.sched_getaffinity(0))
    header = ["command", *(f"{size:,}" for size in sizes), "times a plain `resolve`"]
    header += [*(f"peak at {size:,}" for size in sizes[-2:]), "serial share"]
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for step, last in runs[sizes[-1]].items():
        if step.name:
            serial = min(1, (cores * last.seconds / last.cpu_seconds - 1) / (cores - 1)) if cores > 1 else 1
            cells = [step.name, *(f"{runs[size][step].seconds:.1f} s" for size in sizes)]
            cells.append(f"{last.seconds / runs[sizes[-1]][PLAIN].seconds:.1f}")
            cells += [*(f"{runs[size][step].peak_gb:.1f} GB" for size in sizes[-2:]), f"{serial:.0%}"]
            print(f"| {' | '.join(cells)} |")


def main() -> None:
    """Print the table for the rows and sizes that the arguments choose."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="", help="A regular expression that a row's name must hold.")
    parser.add_argument("--sizes", type=int, nargs="+", default=[3_000, 300_000, 3_000_000], help="In records.")
    parser.add_argument("--warm", action="store_true", help="Skip the first small run, which compiles the kernels.")
    arguments = parser.parse_args()
    steps = chosen_steps(arguments.rows)
    if not arguments.warm:
        costs_at(3_000, steps)
    print_table({size: costs_at(size, steps) for size in sorted(arguments.sizes)})


if __name__ == "__main__":
    main()
