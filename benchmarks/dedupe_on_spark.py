"""Whether `dedupe --engine spark` keeps records off a small driver, and gives the entities of one machine.

Run it as `python benchmarks/dedupe_on_spark.py [RECORDS]`. It starts a standalone cluster of two workers.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import erbench
from erbench.runtimes.launch import started_spark
from erbench.runtimes.spark.standalone import standalone_cluster


def main(records: int, folder: Path) -> None:
    """Print the driver's peak memory, and whether one machine finds the same entities with the model."""
    people, model = folder / "people.parquet", folder / "model.json"
    generate = [sys.executable, "-m", "erbench", "generate", "persons", "--records", str(records), "--out", str(people)]
    subprocess.run(generate, check=True)  # in a process of its own, whose memory is not the driver's
    with standalone_cluster(2, 1500, folder) as cluster:
        conf, start = cluster.conf | {"spark.driver.memory": "1g"}, time.perf_counter()
        with started_spark(master=cluster.master, conf=conf, ship=False) as (session, _):
            out, spark = (folder / "entities.parquet").as_uri(), {"session": session, "ship": False}
            result = erbench.dedupe(
                people.as_uri(), ignore=["cluster"], out=out, save_model=model, engine="spark", spark=spark
            )
            java = psutil.Process(session.sparkContext._jvm.ProcessHandle.current().pid()).memory_info().rss
    print(*result.choices, *(f"{step.pipe} {step.seconds:.0f} s" for step in result.analyses), sep="\n")
    python = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{time.perf_counter() - start:.0f} s in all.")
    print(f"The driver's Python peaked at {python >> 10} MB, and its JVM ended at {java >> 20} MB.")
    here = erbench.dedupe(people, pipeline=model)
    print(f"One machine gives {'the same' if here.fingerprint == result.fingerprint else 'OTHER'} entities.")
    print(f"F1 {erbench.evaluate(here, people).scores.pairwise.f1:.5f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000, Path(name))
