"""Works out the rows of the docs' tables from the runs in results/.

A page marks such a table with `<!-- from the runs: NAME -->`, where NAME is one of the functions below. The page keeps
the heading row. After you record runs, `python tests/doc_tables.py` writes the other rows anew.
"""

import re
from functools import cache
from pathlib import Path
from statistics import mean, median

from erbench.experiments.report.result_rows import exponent
from erbench.experiments.runner.runs_file import read_runs

ROOT = Path(__file__).parents[1]
MARKED_TABLE = re.compile(r"(<!-- from the runs: (\w+) -->\n\n\|.*\n\|.*\n)(?:\|.*\n)*")


def with_recorded_rows(page):
    """The text of a page, with the rows of each marked table as the runs give them."""

    def table(found):
        rows = globals()[found[2]]()
        return found[1] + "".join(f"| {' | '.join(map(str, row))} |\n".replace("|  ", "| ") for row in rows)

    return MARKED_TABLE.sub(table, page)


@cache
def recorded(folder):
    return read_runs(ROOT / "results" / folder / "runs.jsonl")


def runs(folder, **fields):
    """The runs of a folder that ended well, and whose fields have these values."""
    wanted = {"status": "ok", **fields}.items()
    return [run for run in recorded(folder) if all(getattr(run, name) == value for name, value in wanted)]


def distinct(field, some):
    return list(dict.fromkeys(getattr(run, field) for run in some))


def sizes(folder, **fields):
    return sorted(distinct("records", runs(folder, **fields)))


def seconds(some):
    return median(run.seconds for run in some)


def rounded(number):
    """A figure with about three digits."""
    return f"{number:,.{2 if number < 2 else 1 if number < 100 else 0}f}"


def time(some):
    return f"{rounded(seconds(some))} s" if some else ""


def memory(some):
    return f"{median(run.peak_mb for run in some) / 1000:.1f} GB" if some else ""


def cost(some):
    return f"{time(some)}, {memory(some)}" if some else ""


def ratio(slower, faster):
    if not (slower and faster):
        return ""
    times = seconds(slower) / seconds(faster)
    return f"{times:.{2 if times < 2 else 1 if times < 20 else 0}f}" if times != 1 else "1"


def f1(some):
    return f"{some[0].scores['pairwise']['f1']:.3f}" if some else ""


def peers():
    for case in (1, 7):
        for size in sizes("peers"):
            limit, ours, splink = (
                runs("peers", case=case, records=size, algorithm=name) for name in ("limit", "indexed", "splink")
            )
            yield case, f"{size:,}", time(limit), cost(ours), cost(splink), ratio(splink, ours)


def scale():
    for case in (1, 7):
        small, large = (runs("scale", case=case, records=size, algorithm="indexed") for size in (10**7, 10**8))
        growth = seconds(large) / seconds(small) / 10
        yield case, cost(small), cost(large), f"{large[0].entities:,}", f"{growth:.2f}"


def peers_typo():
    for size in sizes("peers_typo"):
        ours, splink, other = (
            runs("peers_typo", records=size, algorithm=name) for name in ("indexed", "splink", "recordlinkage")
        )
        yield f"{size:,}", time(ours), time(splink), ratio(splink, ours), time(other), ratio(other, ours)


def similarity():
    for index in distinct("case", runs("similarity")):
        cells = (runs("similarity", case=index, records=size) for size in sizes("similarity"))
        name = "the planner's choice" if index == "planned" else f"`{index}`"
        yield name, *(f"{time(some)}, {some[0].comparisons:,}" if some else "" for some in cells)


def jaro_winkler():
    for size in sizes("jaro_winkler"):
        ours, splink = (runs("jaro_winkler", records=size, algorithm=name) for name in ("indexed", "splink"))
        yield f"{size:,}", cost(ours), time(splink), ratio(splink, ours)


def incremental():
    for case, name in ((7, "case 7"), ("typo", "`typo`")):
        some = runs("incremental", case=case, algorithm="build-and-add")
        build, add = (median(run.counters[step] for run in some) / 1000 for step in ("build_ms", "add_ms"))
        yield name, f"{rounded(build)} s", f"{rounded(add)} s", f"1/{build / add:.0f}"


def spark_large():
    for size in sizes("spark_large"):
        alone, spark = (runs("spark_large", records=size, algorithm=name) for name in ("indexed", "spark"))
        shuffled = spark[0].execution["shuffle_bytes"] / size
        yield f"{size:,}", cost(alone), cost(spark), ratio(spark, alone), f"{shuffled:.0f}"


def rivals_of_the_engines():
    for folder, engine, rival, name in (
        ("baseline", "mapreduce", "mapreduce-paper", "`mapreduce-paper`"),
        ("spark_peers", "spark", "splink-spark", "Splink on Spark"),
    ):
        for case in distinct("case", runs(folder)):
            alone, ours, theirs = (runs(folder, case=case, algorithm=one) for one in ("indexed", engine, rival))
            times = time(alone), f"`{engine}` {time(ours)}", f"{name} {time(theirs)}"
            yield case, f"{ours[0].records:,}", *times, ratio(theirs, ours)


def curves(folder, *algorithms):
    """For each number of workers, the ideal speed-up and then each algorithm's times and speed-up."""
    counts = sorted(distinct("workers", runs(folder, algorithm=algorithms[0])))
    for workers in counts:
        row = [workers, f"{workers / counts[0]:g}"]
        for algorithm in algorithms:
            fewest, some = (runs(folder, algorithm=algorithm, workers=count) for count in (counts[0], workers))
            row += [" and ".join(rounded(run.seconds) for run in some) + " s", ratio(fewest, some)]
        yield row


def cluster():
    return curves("cluster", "spark", "mapreduce")


def cluster_paper():
    for workers, *cells in curves("cluster_paper", "mapreduce-paper"):
        some = runs("cluster_paper", algorithm="mapreduce-paper", workers=workers)
        yield workers, *cells, f"{median(run.execution['cpu_seconds'] for run in some):.0f} s"


def cluster_yarn():
    return curves("cluster_yarn", "spark", "mapreduce")


def balancer():
    for algorithm, name in (("spark", "HDFS"), ("spark-balanced", "the balancer")):
        some = runs("balancer", algorithm=algorithm)
        times = sorted(run.seconds for run in some)
        reading = median(run.stages["scan"] for run in some)
        blocks = ", ".join(map(str, some[0].execution["blocks"].values()))
        yield name, blocks, time(some), f"{rounded(times[0])} to {rounded(times[-1])} s", f"{rounded(reading)} s"


def million():
    for size in sizes("million"):
        ours, splink = (runs("million", records=size, algorithm=name) for name in ("dedupe", "splink-em"))
        yield f"{size:,}", cost(ours), f1(ours), cost(splink), f1(splink), ratio(splink, ours)


def ddup():
    blockers, classifier = ["sorted_neighbourhood", "suffix_array"], ["training_set", "decision_tree"]
    steps = ["read"], blockers, ["compare"], classifier, ["closure"], ["analysers"]
    for workers, ideal, *whole_run in curves("ddup", "ddup-spark"):
        some = runs("ddup", workers=workers)
        times = (median(sum(run.stages[stage] for stage in step) for run in some) for step in steps)
        yield workers, ideal, *whole_run, *(f"{step_time:.0f}" for step_time in times)


def cleaning_peer():
    for size in sizes("cleaning_peer"):
        ours, pandera = (runs("cleaning_peer", records=size, algorithm=name) for name in ("local", "pandera"))
        yield f"{size:,}", cost(ours), cost(pandera), ratio(pandera, ours)


def cleaning():
    (serial,) = runs("cleaning", algorithm="serial")
    for engine in distinct("algorithm", runs("cleaning")):
        small, large = (runs("cleaning", algorithm=engine, records=size) for size in sizes("cleaning"))
        gain = f"{serial.seconds / serial.records / (seconds(large) / large[0].records):.0f}" if large else ""
        yield f"`{engine}`", time(small), time(large), memory(large), gain


def cleaning_cluster():
    return curves("cleaning_cluster", "spark")


def algorithms():
    in_the_paper = {
        "relational": "DB-GER",
        "disk-index": "index-ER-BDB",
        "f-swoosh": "Java-F-Swoosh",
        "mapreduce-paper": "MapReduce",
    }
    ladders = [
        sorted(runs("algorithms", algorithm=name), key=lambda run: run.records)
        for name in distinct("algorithm", runs("algorithms"))
    ]
    for ladder in sorted(ladders, key=lambda ladder: (-ladder[-1].records, ladder[-1].seconds)):
        last, name = ladder[-1], ladder[-1].algorithm
        growth = exponent((run.records, run.seconds) for run in ladder[-3:])
        yield f"`{name}`", in_the_paper.get(name, ""), f"{last.records:,}", cost([last]), f"{growth:.2f}"


def entity_size():
    for shape, name in (("equal", "as usual, most of them matching each other"), ("chains", "in a chain")):
        sweep = {
            size: runs("entity_size", algorithm="mapreduce-paper", dataset=f"clients sizes={shape} mean_size={size}")
            for size in (2, 4, 8, 16)
        }
        growth = exponent((size, seconds(some)) for size, some in sweep.items())
        yield name, *(f"{some[0].counters['rounds']}, {time(some)}" for some in sweep.values()), f"{growth:.2f}"


def entity_size_large():
    for run in runs("entity_size_large", algorithm="mapreduce-paper"):
        yield run.case, f"{run.records / run.entities:.1f}", run.counters["rounds"], cost([run])


def components():
    names = {"chains": "chains of 16", "stars": "stars", "power-law": "power law", "case1-matches": "matches of case 1"}
    for graph, name in names.items():
        for size in sizes("components", dataset=graph):
            entrants = ("union-find", "star-rounds", "algorithm-2", "graphframes")
            cells = (runs("components", dataset=graph, records=size, algorithm=entrant) for entrant in entrants)
            yield name, f"{size:,}", *(rounded(seconds(some)) for some in cells)


def blocking():
    for blocker in (
        "top_k",
        "meta_blocking",
        "embedding_top_k",
        "learned_keys",
        "standard",
        "sorted_neighbourhood",
        "suffix_array",
    ):
        row = [f"`{blocker}`"]
        for dataset in ("abt-buy", "amazon-google", "dblp-acm", "cora", "persons"):
            within_budget = [
                (cut["recall"], cut["after_closure"])
                for run in runs("blocking", dataset=dataset)
                for cut in run.scores.get("by_rank") or [run.scores["candidates"]]
                if run.algorithm.split()[0] == blocker and cut["pairs"] <= 10 * run.records
            ]
            cell = "{:.3f} ({:.3f})" if dataset in ("cora", "persons") else "{:.3f}"
            row.append(cell.format(*max(within_budget)) if within_budget else "over the budget")
        yield row


def labelled_sets(*algorithms):
    """Each set that has duplicates, the best first, with the runs of these algorithms on it."""
    with_duplicates = [run for run in runs("quality", algorithm="dedupe") if run.scores["true_pairs"]]
    for run in sorted(with_duplicates, key=lambda run: (-float(f1([run])), run.dataset)):
        yield run.dataset, *(runs("quality", dataset=run.dataset, algorithm=name) for name in algorithms)


def quality():
    for name, (ours,), *others in labelled_sets("dedupe", "splink-em", "recordlinkage-em", "pyjedai"):
        interval = "{:.3f} to {:.3f}".format(*ours.scores["intervals"]["pairwise"]["f1"])
        yield name, f"{ours.records:,}", f1([ours]), interval, *(f1(some) or "not run" for some in others)


def headline_quality():
    for name, dataset, records in (
        ("DBLP-ACM", "dblp-acm", "papers in two bibliographies"),
        ("RLdata", "rldata-10000", "names and birth dates"),
        ("Abt-Buy", "abt-buy", "products in two shops"),
        ("Amazon-Google", "amazon-google", "software in two shops"),
        ("usb-sticks, the worst set", "usb-sticks", "hundreds of offers for each product, in many languages"),
    ):
        (run,) = runs("quality", algorithm="dedupe", dataset=dataset)
        yield name, records, f"{run.scores['pairwise']['f1']:.2f}"


def saved_models():
    for name, ours, saved in labelled_sets("dedupe", "saved-model"):
        if abs(float(f1(ours)) - float(f1(saved))) >= 0.01:
            yield name, f1(ours), f1(saved)


def with_labels():
    for name, (run,) in labelled_sets("dedupe-labels"):
        scores = [run.scores["not_shown"][score] for score in ("f1_without_labels", "f1")]
        if min(scores) < 0.99:
            yield name, *(f"{score:.3f}" for score in scores)


def robustness():
    for name in dict.fromkeys(run.dataset.split("/")[0] for run in runs("robustness")):
        (none,), *cuts = (runs("robustness", dataset=f"{name}/{cut}") for cut in ("none", "few", "several", "some"))
        yield name, f"{none.records - none.entities} of {none.records:,}", *map(f1, cuts)


def ablation():
    meanings = {
        "FALL": "how fast look-alikes in free text get rarer as the cosine rises",
        "WORDED": "the prior for titles and organisations' names, to which words are often added",
        "OVERCOUNT": "a discount on the evidence of free text, which the fields count again",
        "LARGE": "the size from which a cluster may be a piece of a large entity",
        "PULL": "how readily a large cluster of free text takes in another",
        "NEAR_MISS": "the prior for how close the values of two look-alikes are",
        "TOLERANCE": "the change below which EM stops",
        "SHARED": "how often related entities share a value",
    }

    def scores(algorithm):
        return {run.dataset: run.scores["pairwise"]["f1"] for run in runs("ablation", algorithm=algorithm)}

    whole, costs = scores("ablated (without=nothing)"), []
    for algorithm in distinct("algorithm", runs("ablation")):
        changes = {name: score - whole[name] for name, score in scores(algorithm).items()}
        costs.append((mean(changes.values()), algorithm, min(changes.items(), key=lambda change: change[1])))
    for change, algorithm, (worst_set, worst) in sorted(costs)[:8]:
        part = algorithm.removeprefix("ablated (without=").removesuffix(")")
        yield f"`{part}`", meanings[part], f"{change:.3f}", f"{worst_set}, {worst:.3f}"


def detection():
    for run in runs("detection", algorithm="local"):
        shares = (run.scores[step][score] for step in ("detection", "fixes") for score in ("precision", "recall"))
        yield run.dataset, f"{run.scores['wrong_cells']:,}", *(f"{share:.3f}" for share in shares)


if __name__ == "__main__":
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        path.write_text(with_recorded_rows(path.read_text(encoding="utf-8")), encoding="utf-8")
