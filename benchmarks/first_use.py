"""The wait at a command's first use on a machine: `python benchmarks/first_use.py`.

With `--record`, it first writes anew the list of each command's kernels, by which the other cores compile ahead. Do
that after adding a kernel or changing its arguments.
"""

import atexit
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import erbench
from erbench.core.compiling.first_use import USUAL_KERNELS
from erbench.core.compiling.kernel_caches import Kernel
from erbench.core.compiling.machine_code import ArrayType, TupleType

COMMANDS = {
    "resolve": "clients.csv --rules case7 --out out.csv",
    "dedupe": "persons.csv --ignore cluster --out out.csv",
}
RECORDS = 20_000


def entry(kind):
    """The inverse of `listed_type`."""
    if isinstance(kind, ArrayType):
        return f"{kind.dtype} {kind.ndim} {kind.layout}" + ("" if kind.writeable else " read-only")
    if isinstance(kind, TupleType):
        return [entry(kind.kind), *map(entry, kind.items)]
    return f"{kind.__module__}:{kind.__name__}"


def run_and_list():
    """Run the command line, and write its kernels to kernels.json in the order of their first use."""
    from erbench.cli import main

    used, compiled_for = {}, Kernel.compiled_for

    def noting(kernel, types):
        used.setdefault((kernel, types), [entry(kernel.function), *map(entry, types.items)])
        return compiled_for(kernel, types)

    Kernel.compiled_for = noting
    atexit.register(lambda: Path("kernels.json").write_text(json.dumps(list(used.values()))))
    main()


def seconds(program, command, folder, **variables):
    start, words = time.perf_counter(), [sys.executable, *program, command, *COMMANDS[command].split()]
    subprocess.run(words, cwd=folder, env=os.environ | variables, check=True, capture_output=True)
    return time.perf_counter() - start


def record(folder):
    lists = []
    for command in COMMANDS:
        seconds([Path(__file__).absolute()], command, folder)
        lines = ",\n".join(map(json.dumps, json.loads(Path(folder, "kernels.json").read_text())))
        lists.append(f'"{command}": [\n{lines}\n]')
    USUAL_KERNELS.write_text("{\n" + ",\n".join(lists) + "\n}\n")


def measure(folder):
    print("| command | first use, on one core | first use | later |\n|---|--:|--:|--:|")
    for command in COMMANDS:
        alone = {"XDG_CACHE_HOME": f"{folder}/{command} alone", "ERBENCH_COMPILE_AHEAD": "0"}
        helped = {"XDG_CACHE_HOME": f"{folder}/{command}", "ERBENCH_COMPILE_AHEAD": "1"}
        times = (seconds(["-m", "erbench"], command, folder, **variables) for variables in (alone, helped, helped))
        print(f"| `{command}` |", *(f"{elapsed:.1f} s |" for elapsed in times))


if __name__ == "__main__":
    if COMMANDS.keys() & sys.argv[1:2]:
        run_and_list()
    with tempfile.TemporaryDirectory() as scratch:
        for kind in ("clients", "persons"):
            erbench.generate(kind, RECORDS, out=Path(scratch, f"{kind}.csv"))
        if "--record" in sys.argv:
            record(scratch)
        measure(scratch)
