"""Random tables and rules, from so few values that records often match."""

import polars as pl
from hypothesis import strategies as st

COLUMNS = ["a", "b", "c", "d"]
CELLS = [
    *("x", "X", " x ", "y", "x y", "x  Y", "x\u00a0y", "xy", "a long value of three words"),
    *("é", "e\u0301", "É", "ß", "SS", "1", "01", "1 2", "12", "(1)2", "2", "no digit"),
    *("", " ", None, None, "N/A", "n/a ", "NA", "Na", "0000"),
]

pools = st.lists(st.sampled_from(COLUMNS), min_size=1, max_size=2, unique=True)
_parts = st.one_of(st.sampled_from(COLUMNS), pools, st.fixed_dictionaries({"optional": st.sampled_from(COLUMNS)}))
_fields = st.lists(st.sampled_from([*COLUMNS, "p", "q"]), min_size=1, max_size=2, unique=True)
_conditions = st.one_of(
    _fields, st.dictionaries(st.sampled_from(["exact", "digits", "same_source"]), _fields, min_size=1, max_size=1)
)


@st.composite
def _features(draw):
    conditions = draw(st.lists(_conditions, min_size=1, max_size=2))
    return {"when": conditions, "key": conditions[-1:]} if draw(st.booleans()) else conditions


rule_files = st.fixed_dictionaries(
    {
        "combine": st.fixed_dictionaries({name: st.lists(_parts, min_size=1, max_size=2) for name in "pq"}),
        "features": st.dictionaries(st.sampled_from("fgh"), _features(), min_size=1),
    },
    optional={"missing": st.just(["x", "12"]), "also_missing": st.just(["0000"])},
)


@st.composite
def tables(draw, most_rows=25):
    ids = draw(st.lists(st.text("abé019", min_size=1, max_size=9), unique=True, min_size=2, max_size=most_rows))
    cells = st.sampled_from(draw(st.lists(st.sampled_from(CELLS), min_size=2, max_size=8)))
    columns = {name: draw(st.lists(cells, min_size=len(ids), max_size=len(ids))) for name in COLUMNS}
    return pl.DataFrame({"id": ids, **columns}, schema=dict.fromkeys(["id", *COLUMNS], pl.String))
