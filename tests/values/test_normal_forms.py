"""The kernels that make digests, held to their plain definitions."""

import sys
import unicodedata

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erbench.core.digests import FACTORS, START, digest_pairs, digest_texts, is_missing
from erbench.features import Batch
from erbench.tables.cells import WHITE_SPACE, visible
from erbench.values.characters import plain_characters, visible_cells
from erbench.values.folding import digits_of, plain_texts
from erbench.values.missing import Markers
from erbench.values.normal_forms import Form, digest_column, joins_previous

AWKWARD = " \t\n\x00\x1f\x7f\x85\u00a0\u2000\u3000@AZ[`az{09ßİıſKÅΣςᾳǅﬃ\u0301\u0323\u0345"
AWKWARD += "\u1100\u1161\u11a8가٣😀\u200b\xadＡ９ｶﾞ"
texts = st.one_of(
    st.text(AWKWARD, max_size=20), st.text("aZ 1", max_size=30), st.text("100.,+- ٠", max_size=6), st.text(max_size=10)
)


def plain_digest(text):
    data = text.encode()
    words = [int.from_bytes(data[at : at + 8], "little") for at in range(0, len(data), 8)] + [len(data)]
    lanes = []
    for lane, factor in zip(map(int, START), map(int, FACTORS), strict=True):
        for word in words:
            high, low = divmod((lane ^ word) * factor, 2**64)
            lane = high ^ low
        lanes.append(lane)
    return lanes


def column(cells):
    return pa.array(cells, pa.large_string())


@pytest.mark.parametrize("form", Form)
@settings(max_examples=300)
@given(cells=st.lists(st.none() | texts, max_size=12), skipped=st.integers(0, 9))
def test_the_kernel_digests_the_normal_form(form, cells, skipped):
    normal = [form.apply(cell or "") for cell in cells[skipped:]]
    expected = [plain_digest(text) if text else [0, 0] for text in normal]
    for _ in ("while new characters are learnt", "from the table"):
        assert digest_column(column(cells)[skipped:], form).tolist() == expected


@pytest.mark.parametrize("form", [Form.PLAIN, Form.EXACT])
def test_every_character_of_the_basic_plane_between_others(form):
    cells = [f"A{chr(point)}{chr(point)}b" for point in range(0x10000) if not 0xD800 <= point < 0xE000]
    expected = digest_texts(column([form.apply(cell) for cell in cells]))
    for _ in range(2):
        assert (digest_column(column(cells), form) == expected).all()


def test_no_character_that_composes_with_the_one_before_is_taken_alone():
    for character in map(chr, range(sys.maxunicode + 1)):
        _, *seconds = unicodedata.normalize("NFD", character)
        if unicodedata.normalize("NFC", character) == character:
            assert all(map(joins_previous, seconds))
        if unicodedata.combining(character):
            assert joins_previous(character)


def test_white_space_is_pythons():
    assert "".join(filter(str.isspace, map(chr, range(sys.maxunicode + 1)))) == WHITE_SPACE


def test_a_cell_longer_than_the_scratch_space():
    digests = digest_column(column(["É " * 5000, "é  " * 5000, "É " * 4999]), Form.PLAIN).tolist()
    assert digests[0] == digests[1] != digests[2]


def test_a_null_that_hides_bytes_is_missing():
    _, offsets, data = column(["hidden value", "shown"]).buffers()
    cells = pa.Array.from_buffers(pa.large_string(), 2, [pa.py_buffer(b"\x02"), offsets, data])
    assert is_missing(digest_column(cells, Form.PLAIN)).tolist() == [True, False]


def test_each_lane_alone_keeps_similar_values_apart():
    numbers = digest_texts(pa.array(np.arange(1_000_000)).cast(pa.large_string()))
    grid = digest_pairs(np.repeat(numbers[:1000], 1000, axis=0), np.tile(numbers[:1000], (1000, 1)))
    for lane in np.concatenate([numbers, grid]).T:
        assert np.diff(np.sort(lane)).all()
        partitions = np.bincount((lane >> np.uint64(56)).astype(int))
        assert partitions.max() < 1.1 * partitions.min()


@pytest.mark.parametrize("form", Form)
def test_markers_are_missing_in_every_form(form):
    markers = Markers(as_written=Markers().as_written | {"0000"})
    missing = ["N/A", " n/A ", "UNKNOWN", "\\N", "--", "NULL", "nan", "0000", "\u00a00000"]
    values = ["Null 1", "00 01", "000"] + ([] if form is Form.DIGITS else ["Na", "Null", "NAN", "-a-"])
    batch = Batch(pa.record_batch({"a": column(missing + values)}), "", markers)
    assert is_missing(batch.digests("a", form)).tolist() == [True] * len(missing) + [False] * len(values)
    assert batch.column("a").markers_seen()["0000"] == 2


@pytest.mark.parametrize(
    ("form", "one", "other"),
    [
        (Form.PLAIN, "\u202aＥｖａ\u202c K\u00adiss \u200b", "eva kiss"),
        (Form.PLAIN, "ｶﾞ ४२", "ガ 42"),
        (Form.EXACT, "\ufeff Eva\u2060 \u200e", "Eva"),
        (Form.DIGITS, "０９０－٥٥٥", "090555"),
        (Form.DIGITS, "5550102.0", "5550102"),
        (Form.DIGITS, "555.0100", "5550100"),
        (Form.DIGITS, "06.55.50.10.00", "0655501000"),
    ],
)
def test_what_a_form_makes_of_a_text(form, one, other):
    assert form.apply(one) == other


@given(st.lists(texts, min_size=1))
def test_columns_are_folded_as_their_cells_are(cells):
    assert plain_texts(pl.Series(cells)).to_list() == list(map(plain_characters, cells))
    assert visible_cells(column(cells)).to_pylist() == list(map(visible, cells))
    trimmed = pl.Series([visible(cell).strip() for cell in cells])
    assert digits_of(trimmed).to_list() == list(map(Form.DIGITS.apply, cells))
