"""Which algorithm is given which data set, found without making any."""

from collections import defaultdict

import pytest

from erbench.experiments.runner.composing import compose
from erbench.experiments.studies.rule_sets.rule_set_study import RuleSetStudy


def sizes(*overrides, workers=None, swept=False):
    study, given = RuleSetStudy(compose(overrides)), defaultdict(set)
    for spec in study._specs(workers):
        for name in study.competitors_at(workers, spec.records) if bool(spec.swept) == swept else ():
            given[name].add(spec.records)
    return given


def test_fig_3_has_the_papers_records_and_a_small_sweep():
    paper, tenth, small = 13_300_000, 1_330_000, {133_000}
    overrides = "experiment=entity_size", "size=paper"
    assert sizes(*overrides) == {"indexed": {tenth, paper}, "mapreduce-paper": {tenth}, "spark": {paper}}
    assert sizes(*overrides, swept=True) == {"indexed": small, "mapreduce-paper": small, "relational": small}


def test_a_limit_holds_for_every_point_of_a_grid():
    given = sizes("algorithm=[indexed,minhash-lsh]", "records=[10,20]", "+most_records.minhash-lsh=10")
    assert given == {"indexed": {10, 20}, **{f"minhash-lsh (bands={bands})": {10} for bands in (2, 8, 32)}}


@pytest.mark.parametrize("records", ["[3000]", "3000", "${ladder.small}"])
def test_records_that_are_given_win_even_if_they_are_the_ladders(records):
    ladders = "ladder.small=[3000]", "+own_ladders.indexed.small=[5000]", "+own_ladders.case7.small=[7000]"
    given = sizes("algorithm=[indexed,naive]", "size=small", *ladders, f"records={records}")
    assert given == {"indexed": {3000}, "naive": {3000}}


def test_each_engine_has_its_own_records_and_the_reference_has_all():
    own = "own_ladders.spark.paper=[5000]", "own_ladders.mapreduce.paper=[3000]", "ladder.paper=[3000]"
    overrides = "experiment=cluster", "size=paper", "cluster.workers=[2,4]", "records_per_worker=1000", *own
    assert sizes(*overrides, workers=2) == {"spark": {2000, 5000}, "mapreduce": {2000, 3000}}
    assert sizes(*overrides) == {"indexed": {2000, 3000, 4000, 5000}}
    assert sizes(*overrides, "records=7000", workers=4) == {"spark": {4000, 7000}, "mapreduce": {4000, 7000}}
