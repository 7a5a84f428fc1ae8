"""Each pipe against a plain definition, and Spark against one machine."""

import random
from itertools import combinations, pairwise

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import JaroWinkler, Levenshtein
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import erbench
from erbench import InputError
from erbench.generators.duplicates import Persons
from erbench.model.pairs import Pairs
from erbench.pipeline import (
    Average,
    Closure,
    Compare,
    DecisionTree,
    FellegiSunter,
    GradientBoosting,
    KeyPart,
    LinearSVM,
    NaiveBayes,
    Pipeline,
    Preprocess,
    SortedNeighbourhood,
    Standard,
    SuffixArray,
    TopK,
    TrainingSet,
)
from erbench.pipeline.compare.similarities import prepare_measure
from erbench.pipeline.pipeline_file import load_pipeline
from erbench.pipeline.stages import Scored, Vectors

PERSONS = pl.DataFrame(Persons(1500, 3).rows(np.arange(1500)))
COMPARE = Compare(measures={"ssn": "levenshtein", "family_name": "jaro_winkler", "born": "equal", "street": "tfidf"})
VECTORS = Preprocess() >> TopK(k=5) >> COMPARE
SUPERVISED = [DecisionTree(), NaiveBayes(), LinearSVM(), GradientBoosting(trees=5, rate=0.5)]
BLOCKERS = [
    Standard(key=[KeyPart(column="family_name", first=2), "initial"]),
    SortedNeighbourhood(key="initial", window=4),
    SuffixArray(key="street", shortest=5, largest_block=6),
    TopK(k=3),
]
keys = st.lists(st.none() | st.text("abé", min_size=1, max_size=6), min_size=1, max_size=25)


@pytest.fixture(scope="module")
def bench():
    return erbench.workbench(PERSONS, ignore=["cluster"], gold=PERSONS["id", "cluster"])


def of_keys(values):
    return erbench.workbench(pl.DataFrame({"id": range(len(values)), "key": pl.Series(values, dtype=pl.String)}))


def listed(stage):
    return list(zip(stage.pairs.ones.tolist(), stage.pairs.others.tolist(), strict=True))


@given(keys)
def test_standard_blocking_pairs_equal_keys(values):
    expected = [(a, b) for a, b in combinations(range(len(values)), 2) if values[a] and values[a] == values[b]]
    assert listed(of_keys(values).run(Standard(key="key")).output) == expected


@given(keys, st.integers(2, 30))
def test_sorted_neighbourhood_slides_a_window(values, window):
    order = [record for _, record in sorted((value, n) for n, value in enumerate(values) if value)]
    expected = {tuple(sorted(pair)) for at in range(len(order)) for pair in combinations(order[at : at + window], 2)}
    assert listed(of_keys(values).run(SortedNeighbourhood(key="key", window=window)).output) == sorted(expected)


@given(keys, st.integers(1, 4), st.integers(2, 5))
def test_suffix_array_drops_large_blocks(values, shortest, largest):
    blocks = {}
    for record, value in enumerate(values):
        for start in range(max(len(value) - shortest + 1, 1) if value else 0):
            blocks.setdefault(value[start:], []).append(record)
    expected = {pair for block in blocks.values() if len(block) <= largest for pair in combinations(block, 2)}
    found = of_keys(values).run(SuffixArray(key="key", shortest=shortest, largest_block=largest)).output
    assert listed(found) == sorted(expected)


def test_top_k_finds_each_records_nearest(bench):
    corpus, found = bench.corpus, set(listed(bench.run(TopK(k=3, effort=10**6)).output))
    everyone = np.flatnonzero(corpus.originals == np.arange(len(corpus))).astype(np.int32)
    for record in everyone[:200]:
        others = everyone[everyone != record]
        nearest = others[corpus.tokens.similarities(np.full_like(others, record), others).argmax()]
        assert (min(record, nearest), max(record, nearest)) in found


def test_a_second_blocker_adds_its_pairs(bench):
    one, other = (set(listed(bench.run(blocker).output)) for blocker in BLOCKERS[:2])
    assert listed(bench.run(BLOCKERS[0] >> BLOCKERS[1]).output) == sorted(one | other) != sorted(one)


@given(st.lists(st.text("abcé漢", min_size=1, max_size=80), min_size=2, max_size=6))
def test_measures_agree_with_rapidfuzz(texts):
    ones, others = np.array(list(combinations(range(len(texts)), 2)), np.int32).T.copy()

    def grams(text):
        return {text[at : at + 3] for at in range(max(len(text) - 2, 1))}

    for measure, plain in [
        ("levenshtein", Levenshtein.normalized_similarity),
        ("jaro_winkler", JaroWinkler.similarity),
        ("jaccard_3", lambda a, b: len(grams(a) & grams(b)) / len(grams(a) | grams(b))),
    ]:
        found = prepare_measure(measure, pl.Series(texts), np.ones(len(texts), np.int64))(ones, others)
        assert found == pytest.approx([plain(texts[a], texts[b]) for a, b in zip(ones, others, strict=True)], abs=1e-6)


@pytest.mark.parametrize(
    ("measure", "one", "other", "expected"),
    [
        ("equal", "Eva  KISS", "eva kiss", 1),
        ("digits", "(555) 01", "555-01", 1),
        ("digits", "abc", "abc", np.nan),
        ("soundex", "Robert", "Rupert", 1),
        ("jaccard", "a b c", "b c d", 0.5),
        ("numbers", "v2 for 64 bits", "v2", 1),
        ("ratio", "$1,000.00", "1.250,00 €", 0.8),
        ("ratio", "0", "0", np.nan),
        ("containment", "red kite", "kite, red", 1),
        ("levenshtein", "abc", "xyz", 0),
        ("levenshtein", "N/A", "N/A", np.nan),
    ],
)
def test_missing_is_kept_apart_from_different(measure, one, other, expected):
    pair = erbench.workbench(pl.DataFrame({"id": [1, 2], "key": ["k", "k"], "cell": [one, other]}))
    vectors = pair.run(Standard(key="key") >> Compare(measures={"cell": measure})).output
    assert vectors.values[0, 0] == pytest.approx(expected, nan_ok=True)


def test_preprocessing():
    cells = pl.DataFrame({"id": [1, 2, 3], "name": [" Dr. ÉVA ", "Dr.", "Bo"], "born": ["31/1/1970", "2/3/1970", "?"]})
    pipes = Preprocess(columns=["name"], remove=r"^\s*dr\.", fold_accents=True) >> Preprocess(dates=True, lower=False)
    assert erbench.workbench(cells).run(pipes).output.cells.rows() == [
        ("eva", "1970-01-31"),
        (None, "1970-03-02"),
        ("bo", None),
    ]


def test_pipes_that_do_not_fit_are_refused_before_anything_runs(bench):
    with pytest.raises(InputError, match="`decision_tree` takes Examples, but `compare` gives Vectors"):
        VECTORS >> DecisionTree()
    with pytest.raises(InputError, match="`compare` takes Candidates, but reading gives Corpus"):
        bench.run(COMPARE)
    with pytest.raises(InputError, match=r"`standard`: there is no column 'zipp'.*'zip'"):
        bench.run(TopK() >> Standard(key="zipp"))


@pytest.mark.parametrize(
    ("pipe", "library", "margin"),
    [
        (DecisionTree(), DecisionTreeClassifier(max_depth=5, random_state=0), None),
        (NaiveBayes(), MultinomialNB(), lambda model, rows: np.diff(model.predict_joint_log_proba(rows))[:, 0]),
        (LinearSVM(), LinearSVC(dual=False), LinearSVC.decision_function),
        (GradientBoosting(), GradientBoostingClassifier(random_state=0), GradientBoostingClassifier.decision_function),
    ],
)
def test_a_model_gives_what_its_library_would(bench, pipe, library, margin):
    examples = bench.run(VECTORS >> TrainingSet(size=300)).output
    logits, inputs = (
        bench.run(VECTORS >> TrainingSet(size=300) >> pipe).output.logits,
        pipe.inputs(examples.vectors.values),
    )
    library.fit(inputs[examples.training], examples.is_match[examples.training])
    assert ((logits > 0) == library.predict(inputs)).all()
    assert margin is None or logits == pytest.approx(margin(library, inputs), abs=1e-3)


def test_the_analysers_give_the_figures_of_the_paper(bench):
    outcome = bench.run(VECTORS >> TrainingSet(size=200, test=0.4) >> DecisionTree() >> Closure())
    _, blocking, _, training, decision, clustering = (analysis.figures for analysis in outcome.analyses)
    truth = PERSONS.sort(pl.col("id").cast(int))["cluster"].to_list()
    candidates, true = (
        set(listed(bench.run(VECTORS).output)),
        {p for p in combinations(range(1500), 2) if truth[p[0]] == truth[p[1]]},
    )
    assert blocking["reduction ratio"] == pytest.approx(1 - len(candidates) / (1500 * 1499 / 2))
    assert blocking["best possible recall"] == pytest.approx(len(candidates & true) / len(true))
    assert training["training pairs"] + training["test pairs"] == 200
    assert training["test pairs"] == pytest.approx(80, abs=1)
    assert decision["training error"] <= decision["test error"] < 0.1
    result = pl.DataFrame({"id": bench.corpus.ids, "entity": outcome.output.components})
    assert clustering["F1"] == erbench.evaluate(result, PERSONS["id", "cluster"]).scores.pairwise.f1 > 0.9


def test_fellegi_sunter_names_the_measures_that_it_does_not_weigh(caplog):
    bench = erbench.workbench(PERSONS[:100])
    bench.run(TopK(k=2) >> Compare(measures={"ssn": "equal"}) >> FellegiSunter())
    assert caplog.messages == []
    bench.run(TopK(k=2) >> Compare(measures={"*": "tfidf", "ssn": ["equal", "levenshtein"]}) >> FellegiSunter())
    assert "and not tfidf of '*', levenshtein of 'ssn'." in caplog.text


def test_fellegi_sunter_needs_no_labels_and_weighs_rare_values_more():
    # It takes the fields for independent, and so would learn that a match is a shared household.
    single = pl.DataFrame(Persons(1500, 3, largest_household=1).rows(np.arange(1500)))
    bench = erbench.workbench(single, ignore=["cluster"], gold=single["id", "cluster"])
    outcome = bench.run(VECTORS >> FellegiSunter() >> Closure())
    assert outcome.analyses[-1].figures["F1"] > 0.95
    model, same_name = outcome.model.pipes[-2].model, np.full((8, 2), np.nan, np.float32)
    same_name[2], same_name[3] = 1, np.log([10, 1000]) / 10
    assert np.diff(model.logits(same_name)) == pytest.approx(np.log(100), abs=1e-4)


def test_a_new_classifier_reuses_the_blocking(tmp_path):
    def cached(data, last, **options):
        bench = erbench.workbench(data, ignore=["cluster"], gold=PERSONS["id", "cluster"], cache=tmp_path)
        outcome = bench.run(Pipeline((VECTORS >> TrainingSet() >> last).pipes, **options))
        return [one.pipe for one in outcome.analyses if one.is_cached], outcome.output.logits.tolist()

    first = cached(PERSONS, NaiveBayes())
    assert first[0] == []
    assert cached(PERSONS, DecisionTree())[0] == ["top_k", "compare"]
    assert cached(PERSONS.reverse(), NaiveBayes()) == (["top_k", "compare"], first[1])
    assert cached(PERSONS.with_columns(pl.col("zip") + "0"), NaiveBayes())[0] == []
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_bytes()[:100])
    assert cached(PERSONS, NaiveBayes()) == first


def clustered(pipe, sources, edges, **options):
    """Records are numbered through the sources, and an edge is two records and their logit."""
    starts = np.cumsum([100, *sources])
    files = {"abc"[n]: pl.DataFrame({"id": range(a, b), "x": range(a, b)}) for n, (a, b) in enumerate(pairwise(starts))}
    bench, (ones, others, logits) = erbench.workbench(files), np.array(sorted(edges)).reshape(-1, 3).T
    pairs, logits = Pairs(ones.astype(np.int32), others.astype(np.int32)), logits.astype(np.float32)
    found = pipe.run(
        Scored(Vectors(bench.corpus, pairs, None, None), logits, logits, None), bench.context(Pipeline((), **options))
    )
    return found.components.tolist()


@pytest.mark.parametrize("seed", range(20))
def test_closure_deletes_weak_edges_and_keeps_labels_and_sources_apart(seed):
    rng = random.Random(seed)
    edges = [(*pair, rng.choice([-np.inf, -1, 1, 2, 3])) for pair in rng.sample([*combinations(range(15), 2)], 25)]
    clusters, apart = {n: {n} for n in range(15)}, [{a, b} for a, b, logit in edges if logit == -np.inf]
    for a, b, logit in sorted(edges, key=lambda edge: (-edge[2], edge)):
        both = clusters[a] | clusters[b]
        if logit > 0 and sum(n < 5 for n in both) < 2 and not any(pair <= both for pair in apart):
            clusters |= dict.fromkeys(both, both)
    assert clustered(Closure(), [5, 10], edges, duplicate_free=["a"]) == [min(clusters[n]) for n in range(15)]
    averaged = clustered(Average(), [5, 10], edges, duplicate_free=["a"])
    assert len(set(averaged[:5])) == 5
    assert all(averaged[a] != averaged[b] for a, b in apart)

    finite, graph = [edge for edge in edges if edge[2] > -np.inf], nx.empty_graph(15)
    graph.add_edges_from((a, b) for a, b, logit in finite if logit > 1.5)
    assert clustered(Closure(threshold=0.8), [15], finite) == [
        min(nx.node_connected_component(graph, n)) for n in range(15)
    ]


def test_average_resists_a_bridge_and_a_chain():
    cliques = [(*pair, 5) for first in (0, 4) for pair in combinations(range(first, first + 4), 2)] + [(3, 4, 4)]
    assert clustered(Closure(), [8], cliques) == [0] * 8
    assert clustered(Average(), [8], cliques) == [0] * 4 + [4] * 4
    assert np.bincount(clustered(Average(), [800], [(n, n + 1, 2 + n / 100) for n in range(799)])).max() <= 4


def test_a_second_partner_needs_more_and_never_joins_two_clusters():
    edges = [(0, 2, 9), (0, 3, 6), (0, 4, 2), (1, 5, 9), (1, 2, 8)]
    assert clustered(Closure(), [2, 4], edges, duplicate_free="all") == [0, 1, 0, 3, 4, 1]
    assert clustered(Closure(unless=0.99), [2, 4], edges, duplicate_free="all") == [0, 1, 0, 0, 4, 1]


def test_the_former_default_is_migrated_as_it_is_loaded():
    old = [
        "top_k",
        {"compare": {"*": "tfidf"}},
        {"self_training": {"start": 0.4}},
        {"closure": {"threshold": "most", "unless": "auto"}},
    ]
    pipes = load_pipeline({"pipes": old}).pipeline.pipes
    assert [pipe.kind for pipe in pipes] == ["top_k", "compare_by_role", "same_or_related", "closure"]
    assert pipes[-1] == Closure(threshold=0.5, unless=0.5)
