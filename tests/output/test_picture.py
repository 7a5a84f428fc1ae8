"""The pictures of `explain`, judged by what Matplotlib renders."""

import re
import xml.etree.ElementTree as ElementTree
from itertools import combinations

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.font_manager import findSystemFonts, fontManager
from matplotlib.image import imread
from matplotlib.patches import FancyBboxPatch

import erbench
from erbench.output.canvas import Canvas, Style, drawing

FEATURES = {"phone": ["a"], "mail": ["b"], "street": {"when": ["c"], "weight": 0.6}}
RULES, CUT = {"features": FEATURES}, {"features": FEATURES, "split": {"bridges_below": 0.9}}
SCRIPTS = ["王小明 北京市", "やまだ タロウ", "محمد عبد الله 12", "क्षत्रिय किरण", "Фёдор", "김민준 สมชาย שלום"]
PROSE = "lorem ipsum dolor " * 60


def chain(values, weak=(), ids=None):
    """Records of which each shares the next value with the next record, by `street` at the places in `weak`."""
    rows = [{"id": id, "a": None, "b": None, "c": None} for id in ids or map(str, range(len(values) + 1))]
    for place, value in enumerate(values):
        column = "c" if place in weak else "ab"[place % 2]
        rows[place][column] = rows[place + 1][column] = value
    return pl.DataFrame(rows, schema=dict.fromkeys(rows[0], pl.String))


LONG = chain([f"v{number}" for number in range(60)], weak=[30])
BUSHY = pl.concat([LONG, LONG.with_columns(id="twin " + pl.col("id"), c=pl.lit(None, pl.String))])
HUGE = (
    pl.DataFrame({"id": range(5000), "a": ["dummy"] * 4000 + [None] * 1000, "c": None})
    .with_columns(b=pl.format("m{}", pl.col("id") % 1000).replace("m0", None), c=pl.col("c").cast(pl.String))
    .filter(pl.col("id") != 4000)
)
WORDY = chain([PROSE, "W" * 3000, "漢" * 900], ids=["a" * 300 + "1", "W" * 300, "漢" * 100, "z"])
WORDY_APART = WORDY.with_columns(pl.col("a", "b") + pl.col("id"))
needs_noto = pytest.mark.skipif(
    not all(any(name in path for path in findSystemFonts()) for name in ("NotoSansCJK", "NotoSansDevanagari")),
    reason="needs fonts-noto-core and fonts-noto-cjk",
)
HOMES = {"features": FEATURES, "overlap": ["phone", "mail"]}


@pytest.fixture
def draw(tmp_path, monkeypatch):
    """Returns the lines of text in a picture, having checked that no box lies over another or off the page."""
    save, lines = Canvas.save, []

    def save_and_check(canvas, out):
        save(canvas, out)
        figure = canvas.figure
        renderer = FigureCanvasAgg(figure).get_renderer()
        texts = [(text.get_text(), text.get_window_extent(renderer).padded(-1)) for text in figure.texts]
        frames = [one.get_window_extent(renderer) for one in figure.artists if isinstance(one, FancyBboxPatch)]
        strokes = [
            one.get_transform().transform_path(one.get_path()) for one in figure.artists if hasattr(one, "get_xydata")
        ]
        assert [(one[0], other[0]) for one, other in combinations(texts, 2) if one[1].overlaps(other[1])] == []
        assert not any(one.overlaps(other) for one, other in combinations(frames, 2))
        for text, box in texts:
            for outer in (figure.bbox, *filter(box.overlaps, frames)):
                assert outer.count_contains(box.corners()) == 4, text
            assert not any(stroke.intersects_bbox(box, filled=False) for stroke in strokes), text
        assert max(figure.get_size_inches()) < 18
        lines[:] = [text for text, _ in texts]

    def drawn(data, rules, *ids, ending="svg"):
        erbench.explain(data, rules, ids, picture=tmp_path / f"picture.{ending}")
        return list(lines)

    monkeypatch.setattr(Canvas, "save", save_and_check)
    return drawn


def test_a_chain_reads_from_top_to_bottom(draw):
    people = pl.DataFrame({"id": range(1, 5), "a": ["555", "555", None, "555"], "b": [None, "e@x", "E@X", None]})
    assert draw(people.with_columns(c=pl.Series(["Elm", "Elm", None, None])), RULES, "1", "3") == [
        "Records 1 and 3 are in one entity",
        "A chain of 2 matches joins them in entity 1 (4 records).",
        *("1", "+ 1 more record, reached through phone"),
        *("phone", "555", "3 records have this value; the two also match by street"),
        "2",
        *("mail", "2:", "e@x", "3:", "E@X"),
        "3",
    ]


@pytest.mark.parametrize(
    ("data", "rules", "ids", "expected"),
    [
        (LONG, RULES, ["0", "60"], ["doubtful, weight 0.6", "27 more matches in a row: mail (14), phone (13)"]),
        (LONG, CUT, ["0", "60"], ["cut by the split, weight 0.6", "joins them, but the split has cut it."]),
        (LONG, CUT, ["30"], ["cut by the split, weight 0.6", "entity 0 (31 records)"]),
        (LONG[:3], HOMES, ["0", "2"], ["entities that overlap stay apart"]),
        (LONG[:1], RULES, ["0"], ["It matches no other record."]),
        (HUGE, RULES, ["7"], ["4,000 records have this value", "and 3,995 more"]),
        (WORDY, RULES, [WORDY["id"][0], "z"], ["a…a", "漢…漢"]),
        (WORDY, RULES, [WORDY["id"][1]], ["W…W"]),
        (WORDY_APART, RULES, WORDY["id"][:2], ["✕ not met", "✕ a value is missing", "dolor aaa", "dolor WWW"]),
    ],
)
def test_what_matters_is_written_and_no_box_lies_over_another(data, rules, ids, expected, draw):
    written = " ".join(draw(data, rules, *ids))
    assert [text for text in expected if text not in written] == []


@pytest.mark.parametrize(
    ("data", "ids"), [(BUSHY, ["0", "60"]), (BUSHY, ["20"]), (HUGE, ["4001"]), (HUGE, ["4001", "4999"])]
)
def test_each_record_of_the_entity_is_drawn_or_counted_once(data, ids, draw):
    lines = [line.replace(",", "") for line in draw(data, RULES, *ids)]
    counted = [int(found[1]) for line in lines if (found := re.match(r"(?:\+|and) (\d+) (more|beyond)", line))]
    between = [int(found[1]) - 1 for line in lines if (found := re.match(r"(\d+) more matches", line))]
    assert sum(map(set(data["id"].cast(pl.String)).__contains__, lines)) + sum(counted + between) == len(data)


@pytest.mark.parametrize("ids", [["68", "4914"], ["68"], ["68", "69"]])
def test_generated_households(ids, draw, tmp_path):
    erbench.generate("clients", 5000, out=tmp_path / "clients.parquet")
    assert set(ids) < set(draw(tmp_path / "clients.parquet", "case7", *ids))


@needs_noto
@pytest.mark.parametrize("ending", ["svg", "png", "pdf"])
def test_every_script_finds_a_font_even_one_installed_lately(ending, draw, monkeypatch, caplog):
    monkeypatch.setattr(fontManager, "ttflist", [font for font in fontManager.ttflist if "Noto" not in font.name])
    assert set(SCRIPTS) < set(draw(chain(SCRIPTS), RULES, "0", "6", ending=ending))
    assert caplog.messages == []


def test_a_character_that_no_font_has_is_reported(draw, monkeypatch, caplog):
    monkeypatch.setattr(fontManager, "ttflist", [font for font in fontManager.ttflist if "mpl-data" in font.fname])
    monkeypatch.setattr("erbench.output.fonts.findSystemFonts", list)
    written = " ".join(draw(chain(["王 Фёдор محمد"]), RULES, "0", "1"))
    for told in (written, caplog.text):
        assert re.search(r"No installed font has U\+738B, so .* fonts-noto-cjk", told)


def inked_columns(text, tmp_path):
    with drawing() as canvas:
        canvas.text(text, Style(40), 0, 0, 500)
        canvas.save(tmp_path / "text.png")
    return np.trim_zeros((imread(tmp_path / "text.png")[:, :, 0] < 0.5).sum(axis=0))


def test_arabic_is_joined_and_runs_from_right_to_left(tmp_path):
    ink = inked_columns("لبببب", tmp_path)
    assert ink.all()  # no gap between the letters
    assert ink.argmax() > 0.8 * len(ink)  # the first letter is the tall one


@needs_noto
def test_devanagari_letters_form_their_conjunct(tmp_path):
    assert len(inked_columns("क्ष", tmp_path)) < 0.7 * len(inked_columns("कष", tmp_path))


def test_users_text_stays_text_whatever_the_settings(draw, tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        draw(chain(["$x^$ <b>&amp;\x07\n\\end"], ids=["<1>", "$2$"]), RULES, "<1>", "$2$")
    texts = {text.text for text in ElementTree.parse(tmp_path / "picture.svg").iterfind(".//{*}text")}
    assert texts > {"<1>", "$2$", "$x^$ <b>&amp;� \\end"}
