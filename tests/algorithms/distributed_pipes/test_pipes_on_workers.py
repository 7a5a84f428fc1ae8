"""A pipeline's jobs give what one machine gives. Most tests run them in this process, in the place of Spark."""

import pickle
from contextlib import contextmanager
from types import SimpleNamespace

import polars as pl
import pytest

import erbench
from erbench.algorithms.distributed.listed_inputs import find_inputs
from erbench.runtimes.in_process import InProcess
from erbench.runtimes.pieces import local_pieces
from erbench.runtimes.tasks import Job, Runtime

PREPARING = [
    {"preprocess": {"remove": "[-.']"}},
    {"sorted_neighbourhood": {"key": [{"column": "Family_Name", "first": 2}], "window": 4}},
    {"suffix_array": {"key": "ssn", "shortest": 2, "largest_block": 4}},
    {"standard": {"key": "zip", "other_keys": ["born"]}},
    {"compare": {"ssn": "levenshtein", "given_name": "jaro_winkler", "street": ["tfidf", "containment"]}},
]
DDUP = {"pipes": [*PREPARING, {"training_set": {"size": 300, "test": 0.4}}, {"decision_tree": {"depth": 3}}, "closure"]}


class LocalFiles(InProcess):
    def read_files(self, files):
        self._pieces = list(local_pieces(files, self.partitions))


@pytest.fixture
def in_process(monkeypatch, tmp_path):
    """The keywords for `dedupe` on so many partitions."""
    pytest.importorskip("pyspark", reason="needs the extra `spark`")

    @contextmanager
    def started(**options):
        (folder := tmp_path / f"run-{len([*tmp_path.iterdir()])}").mkdir()
        yield SimpleNamespace(sparkContext=SimpleNamespace(defaultParallelism=1)), folder

    @contextmanager
    def reading(request, session, folder, partitions, scratch):
        runtime, inputs = LocalFiles(partitions), find_inputs(request, folder, None)
        runtime.read_files(inputs.files)
        yield runtime, inputs, list

    monkeypatch.setattr("erbench.api.dedupe_on_spark.require_spark", lambda: None)
    monkeypatch.setattr("erbench.api.dedupe_on_spark.started_spark", started)
    monkeypatch.setattr("erbench.algorithms.distributed.on_spark.reading_on_spark", reading)
    # Last, or the import above would keep this stand-in for all later tests.
    monkeypatch.setattr("erbench.runtimes.spark.filesystem.SparkFiles", lambda session: None)
    return lambda partitions: {"engine": "spark", "spark": {"partitions": partitions}}


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    erbench.generate("persons", 600, out=(path := tmp_path_factory.mktemp("people") / "people.csv"), seed=3)
    return pl.read_csv(path, infer_schema=False).sample(fraction=1, shuffle=True, seed=1)


def outcome(data, folder, **options):
    result = erbench.dedupe(data, pairs=folder / "pairs.parquet", save_model=folder / "model.json", **options)
    return {
        "rows": sorted(result.table.rows()),
        "pairs": sorted(pl.read_parquet(folder / "pairs.parquet").rows()),
        "model": (folder / "model.json").read_text(),
        "figures": [(analysis.pipe, analysis.figures) for analysis in result.analyses],
        "summary": (result.fingerprint, result.sizes, result.choices, [one.records for one in result.inputs]),
        "notes": result.notes,
    }


@pytest.mark.parametrize("partitions", [1, 4])
def test_rows_pairs_model_and_figures_are_those_of_one_machine(people, in_process, tmp_path, partitions):
    options = {"pipeline": DDUP, "ignore": ["cluster"], "gold": people["id", "cluster"]}
    expected = outcome(people, tmp_path, **options)
    assert 0.8 < expected["figures"][-1][1]["F1"] < 1
    assert outcome(people, tmp_path, **options, **in_process(partitions)) == expected


def test_linked_files_keep_their_constraints_and_align_their_columns(people, in_process, tmp_path):
    files = {"b": people[:300], "a": people[300:].rename({"street": "road"})}
    gold = pl.concat(rows.select("id", "cluster", source=pl.lit(name)) for name, rows in files.items())
    # A linear model sees every digit of every feature.
    pipes = [*PREPARING, "training_set", "linear_svm", {"closure": {"threshold": 0.4, "unless": 0.8}}]
    options = {"pipeline": {"pipes": pipes, "duplicate_free": ["a"]}, "gold": gold, "ignore": ["cluster"]}
    expected = outcome(files, tmp_path, **options, differ=["born"])
    assert expected["rows"] != outcome(files, tmp_path, **options)["rows"]
    assert outcome(files, tmp_path, **options, differ=["born"], **in_process(3)) == expected


@pytest.mark.parametrize("keys", ["cabbacd", "a", "-ab-", "--", ""])
def test_a_window_crosses_any_number_of_ranges_even_empty_ones(in_process, write, tmp_path, keys):
    data = write("in.csv", "key,other\n" + "".join(f"{key.strip('-')},x\n" for key in keys))
    model = {"form": "linear", "bias": -1, "weights": [[2, 0], [1, 0]]}
    blocking = {"sorted_neighbourhood": {"key": "key", "window": 5}}
    pipeline = {"pipes": [blocking, {"compare": {"key": "equal"}}, {"trained": {"model": model}}, "closure"]}
    assert outcome(data, tmp_path, pipeline=pipeline, **in_process(6)) == outcome(data, tmp_path, pipeline=pipeline)


def test_the_default_names_the_columns_that_the_workers_cannot_read(people, in_process, write, monkeypatch):
    def resolve_here(data, rules, **options):
        result = erbench.resolve(data, rules)
        result.tasks = ()
        return result

    monkeypatch.setattr("erbench.api.dedupe_by_sample.resolve", resolve_here)
    rows = people[:100]["id", "given_name", "family_name", "born", "ssn", "city", "zip"].write_csv(include_header=False)
    data = write("in.csv", "id,given_name,family_name,born,,Place,place\n" + rows)
    notes = erbench.dedupe(data, **in_process(2)).notes
    assert [note.split(" has no header")[0] for note in notes] == [f"in: column {number}" for number in (5, 6, 7)]
    assert erbench.dedupe(data, columns=["family_name", "born"], **in_process(2)).notes == []


def test_bad_input_is_named_and_nothing_is_written(people, in_process, write, tmp_path):
    options = {"pipeline": DDUP, "out": tmp_path / "out.csv", **in_process(2)}
    with pytest.raises(erbench.InputError, match=r"gold\.csv: the id 'x' is not in the input"):
        erbench.dedupe(people, gold=write("gold.csv", f"id1,id2\n{people['id'][0]},x\n"), **options)
    with pytest.raises(erbench.InputError, match=f"id '{people['id'][0]}'"):
        erbench.dedupe(pl.concat([people, people[:1]]), gold=people, **options)
    with pytest.raises(erbench.InputError, match="no column 'zip'"):
        erbench.dedupe(people.drop("zip"), gold=people, **options)
    with pytest.raises(erbench.InputError, match="no pair to learn from"):
        erbench.dedupe(people, **options)
    part = write("in/a.csv", people.write_csv())
    with pytest.raises(erbench.InputError, match="would replace an input"):
        erbench.dedupe(str(tmp_path / "in/*.csv"), gold=people, pairs=part, **options)
    assert not options["out"].exists()


@pytest.mark.parametrize(
    ("pipes", "options", "reason"),
    [
        (["top_k", *DDUP["pipes"][4:]], {}, "`top_k`"),
        (DDUP["pipes"], {"same": ["ssn"]}, "`same`"),
        (DDUP["pipes"], {"keep_columns": True}, "--keep-columns"),
    ],
)
def test_what_cannot_run_on_the_workers_says_so(people, caplog, pipes, options, reason):
    options = options | {"pipeline": {"pipes": pipes}, "gold": people["id", "cluster"], "ignore": ["cluster"]}
    result = erbench.dedupe(people, engine="spark", **options)
    assert result.notes == caplog.messages
    assert result.notes[0].startswith(f"Spark is not used, since {reason} needs")
    assert result.table.equals(erbench.dedupe(people, **options).table)
    with pytest.raises(erbench.InputError, match=f"{reason} needs all the records"):
        erbench.dedupe("hdfs:///people", engine="spark", **options)


def test_on_spark_no_set_of_records_reaches_the_driver(session, monkeypatch, tmp_path):
    erbench.generate("persons", 20_000, out=(data := tmp_path / "people.parquet"))
    options = {"pipeline": {"pipes": [*DDUP["pipes"][:2], *DDUP["pipes"][4:]]}, "ignore": ["cluster"]}
    here = erbench.dedupe(data, gold=data, pairs=tmp_path / "here.parquet", **options)
    arrived, fetched, of = [], Runtime.fetched, Job.of

    def fetching(*arguments):
        for packet in fetched(*arguments):
            arrived.append(len(packet.payload))
            yield packet

    def reporting(folders, notes):
        arrived.append(len(pickle.dumps(notes)))
        return of(folders, notes)

    monkeypatch.setattr(Runtime, "fetched", fetching)
    monkeypatch.setattr(Job, "of", reporting)
    uris = {name: (tmp_path / f"{name}.parquet").as_uri() for name in ("out", "pairs")}
    spark = {"session": session, "partitions": 2}
    there = erbench.dedupe(data.as_uri(), gold=data.as_uri(), engine="spark", spark=spark, **uris, **options)
    assert 0 < sum(arrived) < 3 * 20_000  # less than the ids alone would take
    assert [analysis.figures for analysis in there.analyses] == [analysis.figures for analysis in here.analyses]
    assert sorted(pl.read_parquet(tmp_path / "out.parquet/*.parquet").rows()) == sorted(here.table.rows())
    pairs = pl.read_parquet(tmp_path / "pairs.parquet/*.parquet")
    assert sorted(pairs.rows()) == sorted(pl.read_parquet(tmp_path / "here.parquet").rows())
