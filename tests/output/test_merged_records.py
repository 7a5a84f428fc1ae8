"""`--merged`, `--keep-columns`, and the count of conflicts."""

import random
from collections import Counter

import numpy as np
import polars as pl
import pytest

import erbench
from answers import ALGORITHMS, DISTRIBUTED
from erbench.model.roles.headers import addresses_among
from erbench.values.missing import Markers

CLIENTS = """id,ssn,name,phone,city,updated
1,7,EVA KISS,555,Oslo,13/01/2020 9:00 PM
2,7,Eva Kiss,N/A,Bern,13/01/2020 10:00
10,7,Eva Kiss,0102,,01/02/2021
4,7,Eva Maria Kiss,555 ,Bern,
5,8, Bo,-,,
"""
RULES = {"features": {"ssn": ["ssn"]}}


@pytest.mark.parametrize(
    ("policy", "column", "expected"),
    [
        ("most_frequent", "name", ["Eva Kiss", " Bo"]),
        ("most_frequent", "city", ["Bern", None]),
        ("longest", "name", ["Eva Maria Kiss", " Bo"]),
        ("all", "phone", ["555 | 0102", "-"]),
        ({"newest": "updated"}, "city", ["Oslo", None]),
        ({"newest": "updated"}, "phone", ["0102", "-"]),
        ({"newest": "id"}, "city", ["Bern", None]),
    ],
)
@pytest.mark.parametrize("at_once", [1, 10])
def test_a_policy_in_any_row_order(policy, column, expected, at_once, tmp_path, monkeypatch):
    monkeypatch.setattr("erbench.output.merged_records._RECORDS_AT_ONCE", at_once)
    table, written = pl.read_csv(CLIENTS.encode(), infer_schema=False), set()
    for seed in range(5):
        shuffled = table.sample(fraction=1, shuffle=True, seed=seed)
        erbench.resolve(shuffled, {**RULES, "merge": {column: policy}}, merged=tmp_path / "merged.csv")
        written.add((tmp_path / "merged.csv").read_bytes())
    [content] = written
    merged = pl.read_csv(content, infer_schema=False)
    assert merged[:, :3].rows() == [("1", "4", "1 | 2 | 4 | 10"), ("5", "1", "5")]
    assert merged[column].to_list() == expected


@pytest.fixture
def merge(tmp_path):
    def merged(data, **rules):
        data = pl.read_csv(data.encode(), infer_schema=False) if isinstance(data, str) else data
        erbench.resolve(data, {**RULES, **rules}, merged=tmp_path / "merged.parquet")
        return [row[4:] for row in pl.read_parquet(tmp_path / "merged.parquet").rows()]

    return merged


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["1 Alder,York,None", "9 Birch,Leeds,None"], ("1 Alder", "York", "None")),
        (["1 Alder,York,", "9 Birch,Leeds,", "5 Cedar,Leeds,1900-01-01"], ("5 Cedar", "Leeds", "1900-01-01")),
        (["1 Alder,,", "9 Birch,Leeds,"], ("9 Birch", "Leeds", None)),
        (["1 Alder,York,", "1 Alder,YORK,", "9 Birch,Leeds,", "9 BIRCH,Leeds,"], ("1 Alder", "YORK", None)),
        ([",,None", ",,None", " ,,nuts"], (None, None, "nuts")),
        ([',,"[""b"", ""a""]"', ',,"[""c""]"', ',,"[""b"", ""a""]"'], (None, None, '["b", "a"]')),
    ],
)
def test_a_merged_record_is_one_that_could_be(rows, expected, merge):
    for ordered in (rows, rows[::-1]):  # the ids follow the rows, as where a file has none
        lines = [f"{number},7,{row}" for number, row in enumerate(ordered)]
        assert merge("\n".join(["id,ssn,street,town,note", *lines])) == [expected]


@pytest.mark.parametrize(
    ("rows", "policies", "expected"),
    [
        (["A,York,", "A,York,", "B,Leeds,", "C,Leeds,", "D,Leeds,"], {}, ("A", "York", None)),
        (["A,York,", "A,York,", "B,Leeds,LS1"], {}, ("A", "York", None)),
        (["A,York,", "A,York,", "A,York,YO1", ",,LS1", ",,LS1"], {}, ("A", "York", "YO1")),
        (["A,,", ",York,", ",,YO1"], {}, ("A", "York", "YO1")),
        (["Aa,York,YO1", "A,Yrok,YO1", "A,York,YO1", "A,York,Y01"], {}, ("A", "York", "YO1")),
        (["A,York,YO1", "B,,LS1"], {"*": {"newest": "id"}}, ("B", None, "LS1")),
        (["A,Aberdeen,", "Birch Row,Ely,"], {"*": "longest"}, ("Birch Row", "Ely", None)),
        (["A,York,", "A,York,", "B,Leeds,"], {"town": {"newest": "id"}}, ("B", "Leeds", None)),
        (["A,York,", "A,York,", "B,Leeds,LS1"], {"street": "most_frequent", "zip": "longest"}, ("A", "York", "LS1")),
    ],
)
def test_two_addresses_are_never_mixed(rows, policies, expected, merge):
    lines = [f"{number},7,{row}" for number, row in enumerate(rows)]
    assert merge("\n".join(["id,ssn,street,town,zip", *lines]), merge=policies) == [expected]


def test_whole_addresses_give_one_of_them(merge):
    rng, parts = random.Random(0), ["Street", "City", "ZIP", "postal_street", "postal_city"]
    rows = [(f"{ssn}-{n}", f"s{ssn}", *rng.choices("abc", k=5)) for ssn in range(100, 300) for n in range(6)]
    for number, merged in enumerate(merge(pl.DataFrame(rows, ["id", "ssn", *parts], orient="row"))):
        own = rows[6 * number : 6 * number + 6]
        assert merged[:3] in [row[2:5] for row in own]
        assert merged[3:] in [row[5:] for row in own]


@pytest.mark.parametrize(
    "addresses",
    [
        ["street,house,zip,city,unit", "postal_street,postal_house,postal_zip,postal_city,postal_unit"],
        ["Street Address,Address Line 2,Postal Code,City Name,State,Country"],
        ["street1,city1", "street2,city2"],
        ["BillingStreet,BillingPostalCode,BillingCity", "ShippingStreet,ShippingCity"],
        ["Straße,Hausnummer,PLZ,Ort", "birth_city,country_of_birth"],
        ["address.street,address.city,lat,lon"],
    ],
)
def test_the_parts_of_an_address_are_known_by_their_headers(addresses):
    expected = [tuple(address.split(",")) for address in addresses]
    others = ["name", "email_address", "ip address", "unit_price", "order_state"]
    assert addresses_among([*others, *(header for address in expected for header in address)]) == expected


HOMES = """id,ssn,street,town,flat,at
1,7,1 Alder,York,,1
2,7,1 Alder,York,4b,2
3,7,9 Birch Row,Ely,,3
4,7,,Aberdeen,,4
5,7,1 Alder,York,,
"""


@pytest.mark.parametrize(
    ("policies", "expected"),
    [
        ({}, ("1 Alder", "York", "4b")),
        ({"*": "longest"}, ("9 Birch Row", "Ely", None)),
        ({"town": "longest", "street": "all"}, ("9 Birch Row", "Ely", None)),
        ({"home": {"newest": "at"}}, ("9 Birch Row", "Ely", None)),
        ({"home": "all"}, (" | 1 Alder | 1 Alder | 9 Birch Row", "Aberdeen | York | York | Ely", " |  | 4b | ")),
    ],
)
def test_a_combined_value_stays_together(policies, expected, merge):
    combine = {"home": ["plain", "TOWN", {"optional": "flat"}], "unused": ["absent", "id"]}
    [row] = merge(HOMES, derive={"plain": ["street", "fold_accents"]}, combine=combine, merge=policies)
    assert row[:3] == expected


def merged_by_definition(records, groups):
    """One entity's cells as docs/merging.md words it. A group is its columns, the required ones, and its policy."""

    def holds(cell):
        return 0 if not (cell or "").strip() else 1 if cell in Markers() else 2

    def spelling(record, columns):
        return tuple(record[c] or "" for c in columns)

    def most_held(record, columns):
        return max(holds(record[c]) for c in columns)

    def value(record, columns):
        plain = tuple(record[c].strip().lower() if holds(record[c]) == 2 else None for c in columns)
        return plain if any(plain) else spelling(record, columns)

    def count(key, record, columns):
        return Counter(key(other, columns) for other in records)[key(record, columns)]

    def length(record, columns):
        return sum(len((record[c] or "").strip()) for c in columns if holds(record[c]) == most_held(record, columns))

    def merit(record, columns, required, policy):
        by_policy = {"longest": length(record, columns), "most_frequent": count(value, record, columns)}
        whole = sum(holds(record[c]) == 2 for c in required), most_held(record, columns)
        return whole, by_policy.get(policy, int(record["at"] or 0))

    def cell(record, column):
        return record[column] if holds(record[column]) else None

    records = sorted(records, key=lambda record: spelling(record, [*list(record)[1:], "id"]))  # max takes the first
    merged, left = {}, [group for group in groups if group[2] != "all"]
    for columns, _, _ in (group for group in groups if group[2] == "all"):
        most, chosen = max(most_held(record, columns) for record in records), {}
        for record in sorted(records, key=lambda record: -count(spelling, record, columns)):
            if most_held(record, columns) == most:
                chosen.setdefault(value(record, columns), record)
        listed = sorted(chosen.values(), key=lambda r: (length(r, columns), [cell(r, c) or "" for c in columns]))
        for column in columns:
            pieces = [cell(record, column) or "" for record in listed]
            merged[column] = " | ".join(pieces) if any(pieces) else None
    support = {r["id"]: sum(count(value, r, own) for own, _, _ in left if most_held(r, own) == 2) for r in records}
    while left:
        best = {group: max(merit(record, *group) for record in records) for group in left}
        wins = {r["id"]: [group for group in left if merit(r, *group) == best[group]] for r in records}
        donor = max(records, key=lambda record: (len(wins[record["id"]]), support[record["id"]]))
        for group in wins[donor["id"]]:
            columns, _, policy = group
            known = [c for c in columns if holds(donor[c]) == 2]
            ranks = {
                r["id"]: (
                    [sum(holds(r[c]) == held for c in columns) for held in (2, 1)],
                    policy == "most_frequent" and count(spelling, r, columns),
                    r is donor,
                )
                for r in records
                if all(value(r, [c]) == value(donor, [c]) for c in known)
            }
            giver = max((r for r in records if r["id"] in ranks), key=lambda record: ranks[record["id"]])
            merged |= {column: cell(giver, column) for column in columns}
            left.remove(group)
    return tuple(merged[column] for column in list(records[0])[2:])


@pytest.mark.parametrize("seed", range(12))
def test_merged_records_are_those_of_the_definition(seed, merge, monkeypatch):
    monkeypatch.setattr("erbench.output.merged_records._RECORDS_AT_ONCE", 80)
    rng, policies = random.Random(seed), ["most_frequent", "longest", "all", "newest"]
    cells = [None, "", " ", "None", "n/a", "x", "X", "x ", "y", "yy", "Yy", "é"]
    entities = [
        [
            {"id": f"{entity}-{number}", "ssn": f"s{entity}", "at": rng.choice([None, "1", "2", "10"])}
            | {column: rng.choice(cells) for column in "abcdef"}
            for number in range(rng.randint(1, 6))
        ]
        for entity in range(10, 70)
    ]
    groups = [(("ssn",), ("ssn",), "most_frequent"), (("at",), ("at",), "most_frequent")]
    groups += [(("a", "b", "c"), ("a", "b"), policies[seed % 4]), *(((c,), (c,), rng.choice(policies)) for c in "def")]
    written = {own[-1]: {"newest": "at"} if policy == "newest" else policy for own, _, policy in groups}
    records = [record for entity in entities for record in entity]
    rng.shuffle(records)
    found = merge(pl.DataFrame(records), combine={"abc": ["a", "b", {"optional": "c"}]}, merge=written)
    assert found == [merged_by_definition(entity, groups) for entity in entities]


def dated(*dates, **more):
    return pl.DataFrame({"id": range(len(dates)), "ssn": range(1, len(dates) + 1), "at": dates, **more})


def test_each_source_has_its_own_order_of_day_and_month(merge):
    sources = {"eu": dated("03/04/2020", "13/01/2020"), "us": dated("04/02/2020", "01/14/2020"), "none": dated("")}
    assert merge(sources, merge={"at": {"newest": "at"}}) == [("03/04/2020",), ("01/14/2020",)]
    with pytest.raises(erbench.InputError, match="open, column 'at': '05/06/2020' could be more than one day"):
        merge({**sources, "open": dated("05/06/2020")}, merge={"at": {"newest": "at"}})
    with pytest.raises(erbench.InputError, match="'2021' is not a date"):
        merge({"days": dated("2020-01-01"), "years": dated("2021")}, merge={"at": {"newest": "at"}})


@pytest.mark.parametrize(("born", "newest"), [("13/01/1970", "03/04/2020"), ("01/13/1970", "04/03/2020")])
def test_the_rules_other_dates_settle_an_open_order(born, newest, merge):
    rules = {"features": {"born": [{"date": "born"}]}, "merge": {"at": {"newest": "at"}}}
    assert merge(dated("03/04/2020", "04/03/2020", born=born), **rules) == [(newest, born)]
    with pytest.raises(erbench.InputError, match="other cells mix the order"):
        merge(dated("03/04/2020", *["13/01/2020"] * 4, "01/13/2020", born=born), **rules)


@pytest.mark.parametrize(("format", "newest"), [("DD/MM/YYYY", "03/04/2020"), ("MM/DD/YYYY", "04/03/2020")])
def test_so_does_the_format_that_the_rules_give_the_column(format, newest, tmp_path):
    data = pl.DataFrame({"id": [1, 2], "mail": "a@b.example", "at": ["03/04/2020", "04/03/2020"]})
    features = {"mail": ["mail"], "day": [{"date": "at", "format": format}]}
    erbench.resolve(data, {"features": features, "merge": {"at": {"newest": "at"}}}, merged=tmp_path / "merged.csv")
    assert pl.read_csv(tmp_path / "merged.csv")["at"].to_list() == [newest]


@pytest.mark.parametrize("command", ["resolve", "dedupe"])
@pytest.mark.parametrize("id", ["id", "^no$"])
def test_any_column_name(command, id, write, tmp_path):
    data = write("in.csv", f"{id},ssn,^price$,*,0,records\n1,Eva Kiss,1,x,,-\n2,Eva Kiss,1,x,,-\n3,Bo Kim,3,y,,-\n")
    outputs = {"out": tmp_path / "out.csv", "merged": tmp_path / "merged.csv", "keep_columns": True}
    if command == "resolve":
        erbench.resolve(data, {**RULES, "id": id, "merge": {"ssn": {"newest": "^price$"}, "^price$": "all"}}, **outputs)
    else:
        erbench.dedupe(data, id=id, **outputs)
    assert outputs["out"].read_text().splitlines()[:2] == ["id,entity,ssn,^price$,*,0,records", "1,1,Eva Kiss,1,x,,-"]
    assert outputs["merged"].read_text().splitlines() == [
        f"entity,records,{id},ssn,^price$,*,0,records_2",
        "1,2,1 | 2,Eva Kiss,1,x,,-",
        "3,1,3,Bo Kim,3,y,,-",
    ]


def test_times_in_other_zones_are_put_in_order(tmp_path):
    times = ["2020-01-01T12:00:00+05:30", "2020-01-01T07:00Z", "2020-01-01 12:30 AM"]
    table = pl.DataFrame({"id": [1, 2, 3], "ssn": 7, "city": ["a", "b", "c"], "at": times})
    erbench.resolve(table, {**RULES, "merge": {"*": {"newest": "at"}}}, merged=tmp_path / "merged.parquet")
    assert pl.read_parquet(tmp_path / "merged.parquet")["city"].to_list() == ["b"]


@pytest.mark.parametrize("algorithm", ALGORITHMS + DISTRIBUTED, indirect=True)
def test_kept_columns_of_several_sources(algorithm, write, tmp_path):
    one = write("a.csv", 'No,ssn,entity,note,note,\n1,7,x," =1,",p,q\n\n2,8,,,,\n')
    other = write("b.csv", "id,Tax,NOTE,extra\n1,7,r,s\n")
    rules = {**RULES, "sources": {"a": {"id": "No"}, "b": {"ssn": "Tax"}}}
    outputs = {"out": tmp_path / "out.csv", "merged": tmp_path / "merged.csv"}
    erbench.resolve([one, other], rules, algorithm=algorithm, keep_columns=True, **outputs)
    header, *rows = outputs["out"].read_text().splitlines()
    assert header == "id,entity,source,ssn,entity_2,note,note_2,column 6,extra"
    assert sorted(row.replace('""', "") for row in rows) == [
        '1,a:1,a,7,x," =1,",p,q,',
        "1,a:1,b,7,,r,,,s",
        "2,a:2,a,8,,,,,",
    ]
    assert outputs["merged"].read_text().splitlines()[1] == 'a:1,2,a:1 | b:1,7,x," =1,",p,q,s'


@pytest.mark.parametrize(
    ("merge", "merged", "message"),
    [
        ({"nmae": "longest"}, "merged.csv", "merge.nmae: there is no column 'nmae'. Did you mean 'name'"),
        ({"city": {"newest": "name"}}, "merged.csv", "column 'name': no cell is a date"),
        ({}, "out.csv", "two outputs have this name"),
        ({}, "in.csv", "replace an input"),
    ],
)
def test_a_fault_leaves_neither_file(merge, merged, message, write, tmp_path):
    with pytest.raises(erbench.InputError, match=message):
        erbench.resolve(
            write("in.csv", CLIENTS), {**RULES, "merge": merge}, out=tmp_path / "out.csv", merged=tmp_path / merged
        )
    assert [file.name for file in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.parametrize("algorithm", ALGORITHMS + DISTRIBUTED, indirect=True)
@pytest.mark.parametrize("more", [{}, {"split": {"bridges_below": 0.5}}])
def test_the_summary_counts_entities_with_several_values_of_an_id(algorithm, more):
    table = pl.DataFrame({"id": range(6), "ssn": ["1", "2", "3", None, "x", "X "], "a": list("ppqqrr"), "b": "b"})
    rules = {"features": {"ssn": ["ssn"], "both": ["a", "b"]}, **more}
    assert erbench.resolve(table, rules, algorithm=algorithm).summary.conflicts == {"ssn": 1}


@pytest.mark.parametrize("a", ["a", {"exact": "a"}, ["a", "c"]])
def test_conflicts_are_those_of_the_definition(a):
    rng = np.random.default_rng(0)
    cells = {name: [f"{rng.choice(['x', 'X'])}{n}" for n in rng.integers(0, 9000, 3000)] for name in "abc"}
    table = (
        pl.DataFrame(cells).with_columns(pl.when(pl.Series(rng.random(3000) < 0.8)).then(pl.all())).with_row_index("id")
    )
    result = erbench.resolve(table, {"features": {"a": [a], "b": ["b"]}, "identifiers": ["a", "b", "c"]})
    values = table.drop("id").group_by(result.table["entity"]).agg(pl.all().drop_nulls().str.to_lowercase().n_unique())
    assert result.summary.conflicts == {name: (values[name] > 1).sum() for name in "abc"}


def test_a_file_with_no_rows_and_a_header_in_capitals(write, tmp_path):
    rules = {**RULES, "merge": {"city": {"newest": "updated"}}}
    result = erbench.resolve(
        write("in.csv", "ID,SSN,CITY,UPDATED\n"), rules, merged=tmp_path / "m.csv", keep_columns=True
    )
    assert result.table.columns == ["id", "entity", "ssn", "CITY", "UPDATED"]
    assert (tmp_path / "m.csv").read_text() == "entity,records,id,ssn,CITY,UPDATED\n"
