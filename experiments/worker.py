"""The process of one run. It imports nothing of erbench's that a peer does not need, since start-up may be timed."""

import os
import pickle
import pkgutil
import re
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from erbench.core.process import spare_the_collector, unwind_on_termination

if TYPE_CHECKING:
    from erbench.rules import Rules


class Order(NamedTuple):
    function: str
    options: dict[str, Any]
    peer: bool
    rules: Any
    """A path or a mapping, or for a peer their outline. An order is plain data, which another revision can read."""
    data: Path | str
    out: Path | str
    """Paths, or URIs."""
    warm: bool
    grace: float
    """Seconds in which to cancel remote jobs, once told to stop."""


def warm_up(rules: "Rules") -> None:
    """Compile or load the kernels that these rules use."""
    import pyarrow as pa

    from erbench.api.resolve import resolve
    from erbench.errors import InputError
    from erbench.source import Source

    # Two equal records, and for each column one that differs there by a character: so that there are pairs to compare.
    differing = [None, None, *rules.columns]
    cells = {column: [f"2001-01-0{1 + (column == other)}" for other in differing] for column in rules.columns}
    table = pa.table({**cells, rules.id: list(map(str, range(len(differing))))})
    with suppress(InputError):  # some rules cannot run on so few records
        resolve(table, rules)
        source = Source(table, rules)
        for feature in source.features():
            for _, values in source.scan(feature.values):
                for plan in feature.plans(values.tuples):
                    feature.planned(plan).keys(values.tuples)


def carry_out(order: Order) -> dict[str, Any]:
    function = pkgutil.resolve_name(order.function)
    if order.peer:
        start = time.perf_counter()
        measures = function(order.data, order.rules, order.out, **order.options) or {}
    else:
        from erbench.api.resolve import resolve
        from erbench.rules import load_rules

        rules = load_rules(order.rules)
        if order.warm:
            warm_up(rules)
        start = time.perf_counter()
        result = resolve(order.data, rules, algorithm=function, out=order.out, **order.options)
        measures = {"stages": result.stages, "comparisons": int(result.comparisons), "counters": result.counters}
        measures["tasks"] = getattr(result, "tasks", None)
    return {**measures, "seconds": time.perf_counter() - start, "peak_mb": _peak_mb()}


def _peak_mb() -> float:
    """Exact, where Linux keeps it. `getrusage` will not do: it starts from the size of the parent."""
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def _die_with_the_harness(grace: float) -> None:
    os.read(sys.stdin.fileno(), 1)
    if grace:
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(grace)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    spare_the_collector()
    unwind_on_termination()
    order_file, measures_file = map(Path, sys.argv[1:])
    order = Order(*pickle.loads(order_file.read_bytes()))
    threading.Thread(target=_die_with_the_harness, args=[order.grace], daemon=True).start()
    measures_file.write_bytes(pickle.dumps(carry_out(order)))
