"""Random tables and rules, from so few values that records often match."""

import polars as pl
from hypothesis import strategies as st

COLUMNS = ["a", "b", "c", "d"]
CELLS = [
    *(
        "x",
        "X",
        " x ",
        "y",
        "x y",
        "x  Y",
        "x\u00a0y",
        "xy",
        "a long value of three words",
        "a long valve",
        "yx",
        "xyz",
    ),
    *("é", "e\u0301", "É", "ß", "SS", "1", "01", "1 2", "12", "(1)2", "2", "no digit"),
    *("", " ", None, None, "N/A", "n/a ", "NA", "Na", "0000"),
    *(
        "\u202ax\u202c",
        "\u200e",
        "x\u00ady",
        "ｘ",
        "１２",
        "١٢",
        "12.0",
        "#REF!",
        "—",
        "000-0",
        "1.2E+11",
        "1900-01-01",
    ),
    *(
        '["x", "y"]',
        '["X","x", null]',
        '["xy", "N/A", "\\u00e9"]',
        '[1, 12, "x y"]',
        "[]",
        '["-", "NA"]',
        "[x]",
        '["[1]"]',
    ),
    *("x;y", "1; N/A;é;"),
]
DATES = [
    "1970-03-02",
    "2/3/1970",
    "March 2nd, 1970",
    "03/02/1970",
    "19700203",
    "2/3/70",
    "１９７０-03-02",
    "1/1/1900",
    '["1970-03-04", "2/3/1970", null]',
    None,
]
NUMBERS = [
    *("0.1", "0,4", "0.70", "-0.2", "(1)", "$2", "1e0", "0000", "٣", "12345678901234567890", "12345678901234567891"),
    *('[0.4, "N/A", 2]', '["0000"]', None),
]
PLACES = [
    *(("47.4979", "19.0402"), ("47,498", "19,04"), ("47.6", "19.1"), ("0", "0.0"), ("0", "0.001"), (None, "19.04")),
    *(("-16.8", "179.9999"), ("-16.8", "-180"), ("90", "10"), ("89.9999", "-170"), ("[47.6, -16.8]", "[19.1, 180]")),
]

pools = st.lists(st.sampled_from(COLUMNS), min_size=1, max_size=2, unique=True)
_parts = st.one_of(st.sampled_from(COLUMNS), pools, st.fixed_dictionaries({"optional": st.sampled_from(COLUMNS)}))
_fields = st.lists(st.sampled_from([*COLUMNS, "p", "q"]), min_size=1, max_size=2, unique=True)
_equalities = st.one_of(
    _fields, st.dictionaries(st.sampled_from(["exact", "digits", "same_source"]), _fields, min_size=1, max_size=1)
)
_least = st.sampled_from([0.1, 0.34, 0.5, 0.7, 0.8, 0.9, 1])
_levels = [
    [],
    [{"levenshtein": 1, "chance": 0.1}],
    [{"jaro_winkler": 0.8, "chance": 0.2}, {"jaccard": 0.5, "chance": 0.1}],
]
_attributes = st.fixed_dictionaries(
    {"of": _fields, "levels": st.sampled_from(_levels)}, optional={"equal": st.just(0.6)}
)


_derive = st.sampled_from([{"d": ["c", {"split": ";"}]}, {"d": ["d", {"split": " "}, "fold_accents"]}])


def _shaped(**settings):
    return st.fixed_dictionaries(settings)


_decisive = st.one_of(
    _equalities,
    _shaped(soundex=_fields),
    _shaped(date=st.just("e"), format=st.just("%d/%m/%Y")),
    _shaped(bayes=_fields, entities=st.sampled_from(["50%", "100%", 1]), min=st.sampled_from([0.2, 0.34, 0.5])),
)
_conditions = st.one_of(
    _decisive,
    _shaped(levenshtein=_fields, max=st.integers(0, 3)),
    _shaped(levenshtein=_fields, max=st.integers(0, 2), index=st.sampled_from(["partition", "deletion", "ngram"])),
    _shaped(jaccard=_fields, min=_least, tokens=st.sampled_from(["words", 1, 2, 3])),
    _shaped(jaro_winkler=_fields, min=_least),
    _shaped(
        bayes=st.lists(_attributes, min_size=1, max_size=2), entities=st.just("50%"), min=st.sampled_from([0.2, 0.6])
    ),
    _shaped(within=st.just("n"), max=st.sampled_from([0, 0.3, 1, "2.5"])),
    _shaped(within=st.just("e"), max=st.sampled_from([0, 2, 27]), format=st.just("%d/%m/%Y")),
    _shaped(near=st.just(["lat", "lon"]), km=st.sampled_from([0, 0.02, 15, 9000])),
    st.just({"python": "plugins:SameLetters"}),
)


@st.composite
def _features(draw, conditions):
    when = draw(st.lists(conditions, min_size=1, max_size=2)) + draw(
        st.lists(_shaped(not_different=_fields), max_size=1)
    )
    # On so few records the planner would compare all pairs, and try no index.
    return {"when": when, "key": [draw(st.sampled_from(when))], "weight": draw(_least)} if draw(st.booleans()) else when


def _rule_files(conditions):
    return st.fixed_dictionaries(
        {
            "combine": st.fixed_dictionaries({name: st.lists(_parts, min_size=1, max_size=2) for name in "pq"}),
            "features": st.dictionaries(st.sampled_from("fgh"), _features(conditions), min_size=1),
        },
        optional={"missing": st.just(["x", "12"]), "also_missing": st.just(["01"]), "derive": _derive},
    )


closure_rules = _rule_files(_conditions)


@st.composite
def rule_files(draw):
    rules = draw(closure_rules)
    if draw(st.integers(0, 3)) == 3:
        rules = {**rules, "overlap": ["o"], "features": {**rules["features"], "o": [draw(_decisive)]}}
    splits = st.sampled_from([{"bridges_below": 0.75}, {"python": "plugins:by_first_letter"}])
    return {**rules, "split": draw(splits)} if draw(st.integers(0, 3)) == 3 else rules


@st.composite
def tables(draw, most_rows=25):
    ids = draw(st.lists(st.text("abé019", min_size=1, max_size=9), unique=True, min_size=2, max_size=most_rows))
    cells = st.sampled_from(draw(st.lists(st.sampled_from(CELLS), min_size=2, max_size=8)))
    columns = {name: draw(st.lists(cells, min_size=len(ids), max_size=len(ids))) for name in COLUMNS}
    columns["e"] = draw(st.lists(st.sampled_from(DATES), min_size=len(ids), max_size=len(ids)))
    columns["n"] = draw(st.lists(st.sampled_from(NUMBERS), min_size=len(ids), max_size=len(ids)))
    places = draw(st.lists(st.sampled_from(PLACES), min_size=len(ids), max_size=len(ids)))
    columns["lat"], columns["lon"] = zip(*places, strict=True)
    return pl.DataFrame({"id": ids, **columns}, schema=dict.fromkeys(["id", *columns], pl.String))
