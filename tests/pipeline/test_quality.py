"""The default of `dedupe`, with no labels and no settings, on look-alikes and on public data."""

import numpy as np
import polars as pl
import pytest
from lookalikes import CASES

import erbench
from erbench.experiments.studies.learned import public_sets
from erbench.generators.corruption import corrupted
from erbench.generators.rng import Rng
from test_real_data import DATA

LOOKALIKES = DATA.parent / "lookalikes"
MISLEADING = DATA.parent / "dedupe-cases"
FEBRL = [f"febrl-{number}" for number in (1, 2, 3, 4)]
# Floors a little below what docs/quality.md reports.
PEOPLE = {"rldata-10000": 0.964, "historical-50k": 0.947, "fake-1000": 0.97} | dict.fromkeys(FEBRL, 0.99)
OTHERS = {"dblp-acm": 0.983, "abt-buy": 0.938, "amazon-google": 0.633, "fodors-zagats": 0.972, "cora": 0.87}
OTHERS |= {"musicbrainz-20k": 0.951, "chicago": 0.94, "tmdb-tvdb": 0.652, "patent-names": 0.75, "senzing": 0.85}
OTHERS |= {"japanese-firms": 0.8, "wdc-products": 0.5, "affiliations": 0.68, "cddb": 0.85, "review-respiratory": 0.96}


def scores(frames, **options):
    """Deduplicate frames that have a `cluster`, under ids that say nothing."""
    ids = np.split(np.random.default_rng(0).permutation(sum(map(len, frames))), [len(frames[0])])
    frames = [frame.with_columns(id=own) for frame, own in zip(frames, ids, strict=False)]
    found = erbench.dedupe(frames, ignore=["cluster"], **options)
    truth = pl.concat(frame["id", "cluster"] for frame in frames)
    return erbench.evaluate(found.table["id", "entity"], truth).scores, truth


def public(name):
    if name not in FEBRL and not (DATA / name).exists():
        pytest.skip("set ERBENCH_DATA to the folder of docs/quality.md")
    return list(public_sets.load_by_source(name, DATA).values())


def assert_right(found):
    assert found.pairwise.f1 >= 0.95 if found.true_pairs else found.found_pairs == 0


@pytest.mark.parametrize("case", CASES)
def test_look_alikes(case):
    assert_right(scores([CASES[case](seed=7)])[0])


@pytest.mark.parametrize("case", CASES)
def test_look_alikes_stay_apart_among_noisy_copies_with_a_model_too(case, tmp_path):
    clean = CASES[case](seed=3).cast(pl.String).drop("id").head(300)
    copied = clean.head(120)
    noisy = corrupted(copied.drop("cluster"), Rng(1, np.arange(len(copied))), 0.25).with_columns(copied["cluster"])
    frames = [pl.concat([clean, noisy], how="diagonal")]
    trained = scores(frames, save_model=tmp_path / "model.json")[0].pairwise.f1
    assert trained >= 0.75  # a street that becomes one entity gives under 0.2
    assert scores(frames, pipeline=tmp_path / "model.json")[0].pairwise.f1 >= trained - 0.03


@pytest.mark.slow
def test_files_of_look_alikes():
    if not LOOKALIKES.exists():
        pytest.skip("needs a folder lookalikes/ beside ERBENCH_DATA")
    for first in sorted(LOOKALIKES.glob("*.csv")):
        if not first.stem.endswith("-b"):
            files = [first, *LOOKALIKES.glob(first.name.replace("-a.", "-b."))][: 1 + first.stem.endswith("-a")]
            assert_right(scores([pl.read_csv(file, infer_schema=False) for file in files])[0])


@pytest.mark.slow
def test_files_that_mislead():
    if not MISLEADING.exists():
        pytest.skip("needs a folder dedupe-cases/ beside ERBENCH_DATA")
    least = dict.fromkeys(MISLEADING.glob("*.csv"), 0.93) | {MISLEADING / "other/account-owner.csv": 0.85}
    found = {file: scores([pl.read_csv(file, infer_schema=False)])[0].pairwise.f1 for file in least}
    assert {file.stem: f1 for file, f1 in found.items() if f1 < least[file]} == {}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "loss"), [("corrections", 0), ("one-slip", 0.01)])
def test_labels_that_mislead(name, loss):
    if not (file := MISLEADING / f"other/{name}.csv").exists():
        pytest.skip("needs a folder dedupe-cases/ beside ERBENCH_DATA")
    without, labelled = (
        erbench.evaluate(erbench.dedupe(file, ignore=["cluster"], labels=labels), file).scores.pairwise.f1
        for labels in (None, file.with_suffix(".labels.csv"))
    )
    assert labelled >= without - loss


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), (PEOPLE | OTHERS).items())
def test_public_sets(name, least, tmp_path):
    found, truth = scores(public(name), pairs=tmp_path / "pairs.parquet")
    assert found.pairwise.f1 >= least
    if name in PEOPLE:
        cluster = (
            pl.col("id1", "id2").str.extract(r"(\d+)$").replace_strict(truth["id"].cast(pl.String), truth["cluster"])
        )
        pairs = pl.read_parquet(tmp_path / "pairs.parquet").filter(pl.col("probability") >= 0.1).with_columns(cluster)
        errors = pl.col("probability") - (pl.col("id1") == pl.col("id2"))
        by_tenth = pairs.group_by((pl.col("probability") * 10).floor().clip(0, 9)).agg(error=errors.sum())
        print(f"{name}: calibration error {(error := by_tenth['error'].abs().sum() / len(pairs)):.3f}")
        assert error <= 0.1


@pytest.mark.slow
def test_offices_that_share_a_building_stay_apart():
    assert scores(public("offices"))[0].found_pairs <= 2


@pytest.mark.slow
def test_a_link_with_second_partners_survives_the_loss_of_some_firsts():
    left, right = public("amazon-google")
    kept = [left.filter(pl.col("cluster") % 10 != 0), right.filter(pl.col("cluster") % 10 != 1)]
    assert scores(kept)[0].pairwise.f1 > 0.55
