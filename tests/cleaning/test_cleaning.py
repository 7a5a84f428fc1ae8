"""`clean`: each check, the levels, the fixes, and that the engines agree."""

import cProfile
import csv
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
import yaml

import erbench
from erbench import InputError
from erbench.tables.outputs import holding

FILES = ("anomalies.csv", "clean.csv", "rejected.csv")


def rows_of(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))[1:]


@pytest.fixture
def clean(tmp_path):
    """From columns and rules in YAML, the anomalies as (row, rule, column, suggestion)."""

    def clean(columns, rules, **options):
        (tmp_path / "checks.yaml").write_text(rules, "utf-8")
        table = pl.DataFrame({"n": range(len(next(iter(columns.values())))), **columns})
        clean.found = erbench.clean(table, tmp_path / "checks.yaml", out=tmp_path / "out", **options)
        return [
            (int(row), rule, column, fix)
            for row, _, rule, column, _, fix, *_ in rows_of(tmp_path / "out/anomalies.csv")
        ]

    return clean


@pytest.mark.parametrize(
    ("rule", "sound", "faulty"),
    [
        ("required: true", ["a", "Null"], {"": "required", " ": "required", "N/A": "required"}),
        ("length: [2, 3]", ["ab", " éáé ", ""], {"a": "length", "abcd": "length"}),
        ("pattern: 'P[0-9]{2}|Q'", ["P12", "Q"], {"P123": "pattern", "xQ": "pattern", "p-12": "pattern P12"}),
        (
            "allowed: [Cheque, None, B12]",
            ["Cheque", "None"],
            {"cheque": "allowed Cheque", "Chequ": "allowed Cheque", "B13": "allowed"},
        ),
        ("allowed: [cart, card]", ["card"], {"carx": "allowed"}),
        ("type: integer, allowed: [0, 20]", ["20", "20.0"], {"21": "allowed"}),
        ("type: boolean", ["Yes", "n", "TRUE", "0"], {"maybe": "type"}),
        ("type: boolean, allowed: [Y, N]", ["Y"], {"yes": "allowed Y"}),
        ("type: integer", ["7", "7.0", "1e3"], {"7.5": "type", "seven": "type", "inf": "type"}),
        ("min: 0, max: 10", ["0", "10", "2.5"], {"-0.1": "min", "(3)": "min", "11": "max", "5%": "type"}),
        ("type: number", ["1.5", "2.25", "3.5", "4.5", "5.5"], {"12,5": "type 12.5", "1,2,3": "type"}),
        ("type: number, unit: '%', max: 50", ["5%", "50 %", "7"], {"51%": "max"}),
        ("type: date", ["2020-02-29", "3 March 2021", "2020-01-01T10:00"], {"2021-02-29": "type", "soon": "type"}),
        ("type: date", [f"{day}/01/2020" for day in range(10, 20)], {"12/25/2020": "type 25/12/2020"}),
        ("type: date", [f"2020-01-{day}" for day in range(10, 30)], {"03/04/2020": "ambiguous"}),
        ("format: DD/MM/YYYY", ["03/04/2020"], {"2020-04-03": "format 03/04/2020", "31/04/2020": "type"}),
        (
            "min: 2020-01-01, max: today",
            ["2020-01-01", str(datetime.now(UTC).date())],
            {"2019-12-31": "min", "2999-01-01": "max"},
        ),
        ("unique: true", ["a", "A", "", ""], {" a": "unique"}),
        ("type: integer, unique: true", ["7", "90071992547409921", "90071992547409922"], {"7.0": "unique"}),
        ("outliers: true", ["10", "11", "12", "13", "14", "17"], {"100": "outlier", "-50": "outlier"}),
        ("outliers: true", ["5"] * 20 + ["6"], {"500": "outlier"}),
    ],
)
@pytest.mark.parametrize("engine", ["local", "serial"])
def test_element_checks(clean, rule, sound, faulty, engine):
    expected = [(row, *found.partition(" ")[::2]) for row, found in enumerate(faulty.values(), len(sound) + 1)]
    found = clean({"c": [*sound, *faulty]}, f"columns: {{c: {{{rule}}}}}", engine=engine)
    assert [(row, name, fix) for row, name, _, fix in found] == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["1234567.5", "-1234"],
        ["1,234,567.50", "(1,234)"],
        ["1.234.567,5 €", "-1.234"],
        ["Rs. 12,34,567.5", "1,234-"],
        ["1 234 567,5", "−1'234"],
    ],
)
def test_numbers_as_people_write_them(clean, cells):
    assert clean({"c": cells}, "business: {r: {check: 'c IN (1234567.5, -1234)'}}") == []
    assert clean.found.rules[-1].not_checked == 0


@pytest.mark.parametrize(("severity", "rejected"), [("error", 2), ("warn", 0)])
def test_an_unreadable_cell_does_not_slip_past_a_rule(clean, severity, rejected):
    rules = f"business: {{cap: {{check: claim <= 100 AND day < today, severity: {severity}}}}}"
    columns = {"claim": ["5", "9OO", "7", ""], "day": ["2020-01-05", "2020-01-06", "2020-02-30", "2020-01-07"]}
    assert clean(columns, rules) == [(2, "type", "claim", ""), (3, "type", "day", "")]
    assert clean.found.rejected == rejected


@pytest.mark.parametrize(
    ("cells", "kind", "message"),
    [
        (["1,234", "5"], "number", "'1,234' is ambiguous: it could be 1234 or 1.234.*decimal"),
        (["03/04/2020"], "date", "could be 2020-04-03 or 2020-03-04, and no other cell settles it.*format"),
        (["03/04/2020", "13/04/2020", "04/13/2020"], "date", "other cells mix both ways"),
    ],
)
def test_an_ambiguous_column_is_named_and_nothing_is_written(clean, tmp_path, cells, kind, message):
    with pytest.raises(InputError, match=f"column 'c': .*{message}"):
        clean({"c": cells}, f"columns: {{c: {kind}}}")
    assert not (tmp_path / "out").exists()


def test_a_late_cell_settles_the_column(clean):
    assert clean({"c": ["5"] * 3000 + ["1.234", "2,5"]}, "columns: {c: {max: 100}}") == [(3001, "max", "c", "")]


def test_every_fault_is_reported_and_an_unknown_result_is_never_a_pass(clean):
    columns = {
        "start": ["2020-05-01", "2020-05-01", "soon", "2020-05-01"],
        "accident": ["2020-04-01", "2020-06-01", "2020-04-01", ""],
    }
    columns |= {"premium": ["-5", "2000", "", "5"], "claim": ["200000", "200000", "1", "1"]}
    rules = """
    columns: {start: {type: date}, accident: {type: date}, premium: {type: number, min: 0}}
    business:
      in cover: {check: "accident >= start"}
      has a date: {check: accident IS NOT NULL, severity: warn}
    industry:
      cap: {when: "premium < 1000", check: "claim <= 100000"}
    """
    found = [(row, rule) for row, rule, *_ in clean(columns, rules)]
    assert found == [(1, "min"), (1, "in cover"), (1, "cap"), (3, "type"), (4, "has a date")]
    assert [(rule.applied, rule.not_checked) for rule in clean.found.rules[-3:]] == [(4, 2), (4, 0), (3, 1)]
    assert (clean.found.clean, clean.found.rejected) == (2, 2)
    assert [(row, rule) for row, rule, *_ in clean(columns, rules, staged=True)] == [
        (1, "min"),
        (3, "type"),
        (4, "has a date"),
    ]


@pytest.mark.parametrize("cells", [[], ["", "N/A"]])
def test_a_column_with_no_value_fits_any_rule(clean, cells):
    rules = "business: {a: c < 5, b: c > today, c: \"c LIKE 'x%'\"}"
    assert clean({"c": pl.Series(cells, dtype=pl.String)}, rules) == []
    assert [rule.not_checked for rule in clean.found.rules] == [len(cells)] * 3


def test_sums_of_money_are_exact(clean):
    columns = {
        "net": ["0.1", "1234567.89", "0.333333333333"],
        "tax": ["0.2", "0.01", "1"],
        "total": ["0.3", "1234567.9", "1"],
    }
    assert clean(columns, "business: {adds up: net + tax = total}") == [(3, "adds up", "net", "")]


def test_keys_of_several_columns_masters_and_other_files(clean, write):
    write("policies.csv", "No;From;Limit\nP1;01/02/2020;1.000,50\nP2;15/02/2020;20\n")
    rules = """
    columns: {policy: {lookup: {file: policies.csv, column: "No"}}}
    unique: [policy, day]
    tables: {policies: {file: policies.csv, key: {policy: "No"}}}
    business: {covered: 'day >= policies."from" AND paid <= policies.limit'}
    """
    columns = {
        "policy": ["P1", "P1", "p2", "P3", "P1"],
        "day": ["2020-02-01", "2020-01-31", "2020-03-01", "2020-03-01", "1 Feb 2020"],
    }
    found = clean(
        columns | {"paid": [1000.5, 1, 21, 1, 1]},
        rules.replace("policies.limit", 'policies."limit"').replace("{policy: {lookup", "{day: date, policy: {lookup"),
    )
    expected = [
        (2, "covered", "day", ""),
        (3, "lookup", "policy", "P2"),
        (3, "covered", "day", ""),
        (4, "lookup", "policy", ""),
    ]
    assert found == [*expected, (5, "unique", "policy, day", "")]


def test_a_majority_is_suggested_and_a_tie_is_not(clean):
    columns = {"zip": [*"1111223", ""], "city": ["Ely", "Ely", "Eli", "", "Hull", "Bath", "York", "Rye"]}
    rules = "business: {r: {key: zip, determines: city}}"
    assert clean(columns, rules) == [(3, "r", "city", "Ely"), (5, "r", "city", ""), (6, "r", "city", "")]
    assert clean(columns, rules + "\ncolumns: {city: {required: true}}")[1] == (4, "required", "city", "Ely")
    columns = {"zip": list("111"), "city": ["x", "x", "Ely"]}
    assert [rule for _, rule, *_ in clean(columns, rules + "\ncolumns: {city: {length: 3}}", staged=True)] == [
        "length"
    ] * 2


def test_fixes_are_applied_only_when_asked_and_logged_and_checked_again(clean, tmp_path):
    columns = {"code": ["AB", "ab", "cd", "EF"], "paid": ["1,5", "2", "-3,5", "-200"]}
    rules = """
    columns: {code: {pattern: "[A-Z]+", unique: true}, paid: {type: number, max: 100}}
    business: {positive: {check: paid >= 0, fix: -paid}}
    """
    found = clean(columns, rules, fix=True)
    assert found == [
        (2, "pattern", "code", "AB"),
        (2, "unique", "code", ""),
        (3, "pattern", "code", "CD"),
        (3, "positive", "paid", "3,5"),
        (4, "positive", "paid", ""),
    ]
    assert [[row[0], *row[3:6]] for row in rows_of(tmp_path / "out/fixes.csv")] == [
        ["2", "code", "ab", "AB"],
        ["3", "code", "cd", "CD"],
        ["3", "paid", "-3,5", "3,5"],
    ]
    assert rows_of(tmp_path / "out/clean.csv") == [["0", "AB", "1,5"], ["2", "CD", "3,5"]]
    clean(columns, rules)
    assert [row[1] for row in rows_of(tmp_path / "out/rejected.csv")] == ["ab", "cd", "EF"]
    assert not (tmp_path / "out/fixes.csv").exists()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("check: \"c = (SELECT content FROM read_text('checks.yaml'))\"", "has a subquery"),
        ("check: \"getenv('HOME') = c\"", "cannot call 'getenv'"),
        ("check: 'random() < 2 OR c = c'", "cannot call 'random'"),
        ("check: 'c = max(c) OVER ()'", "has a window"),
        ("check: 'true); COPY (SELECT 1) TO ''x''; SELECT (true'", "not one SQL expression"),
        ("check: 'c = c FROM ''checks.yaml'''", "not one SQL expression"),
        ("check: 'c > 1'", "`type`"),
        ("check: 'length(c)'", "true or false"),
        ("check: 'cc IS NULL'", "no column 'cc'"),
        ("chek: 'c IS NULL'", "Did you mean 'check'"),
    ],
)
def test_a_rule_is_an_expression_and_no_more(clean, rule, message):
    with pytest.raises(InputError, match=rf"business\.r.*{message}"):
        clean({"c": ["a"]}, f"business: {{r: {{{rule}}}}}")


def test_rules_without_sql_load_no_library_for_it(write, tmp_path):
    call = (
        f"erbench.clean({str(write('in.csv', 'c'))!r}, {{'columns': {{'c': 'text'}}}}, out={str(tmp_path / 'out')!r})"
    )
    script = f"import erbench, sys; {call}; print(*{{'duckdb', 'sqlglot', 'stdnum', 'jinja2'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["jinja2"]


def test_the_work_is_linear_in_the_columns(tmp_path):
    def calls(width):
        table = pl.DataFrame({f"c{n}": ["-1"] for n in range(width)})
        with cProfile.Profile() as profile:
            erbench.clean(
                table, {"columns": {name: {"min": 0} for name in table.columns}}, out=tmp_path, engine="serial"
            )
        return sum(entry.callcount for entry in profile.getstats())

    _, few, more, most = map(calls, (1, 50, 100, 150))  # the first call also imports
    assert most - more < 1.05 * (more - few)


def test_a_file_adds_to_what_it_includes_and_cannot_weaken_it(clean, write):
    write("packs/codes.csv", "code\n5\n50\n")
    write("packs/pack.yaml", "columns: {c: {max: 10, lookup: codes.csv}}")
    found = clean({"c": ["50", "", "6"]}, "include: packs/pack.yaml\ncolumns: {c: {required: true}}")
    assert [rule for _, rule, *_ in found] == ["max", "required", "lookup"]
    for rules, message in (
        ("packs/pack.yaml\ncolumns: {c: {max: 99}}", "c.max: an included file"),
        ("checks.yaml", "includes itself"),
    ):
        with pytest.raises(InputError, match=message):
            clean({"c": ["1"]}, f"include: {rules}")


def test_the_command_keeps_values_and_makes_none_a_formula(command, write, tmp_path):
    cells = ["=1+1", "<script>alert(1)</script>", "-5", ' a,"b"\nc ', "007"]
    write(
        "in.csv",
        "Title\n\n" + pl.DataFrame({"id": range(5), "c": cells}).write_csv(separator=";").replace("\n2;", "\n;\n2;"),
    )
    write("checks.yaml", "columns: {c: {pattern: '[0-9]+'}}")
    done = command("clean", "in.csv", "--rules", "checks.yaml", "--out", "out")
    assert (done.returncode, "skipped 2 lines above the header and 1 empty row" in done.stdout) == (1, True)
    assert [row[1] for name in ("rejected", "clean") for row in rows_of(tmp_path / f"out/{name}.csv")] == cells
    assert [(row[0], row[4]) for row in rows_of(tmp_path / "out/anomalies.csv")] == list(
        zip("1234", ["'=1+1", *cells[1:4]], strict=True)
    )
    assert "<script" not in (tmp_path / "out/report.html").read_text()
    assert command("clean", "out/clean.csv", "--rules", "checks.yaml", "--out", "again").returncode == 0
    assert (
        "would replace an input" in command("clean", "out/clean.csv", "--rules", "checks.yaml", "--out", "out").stderr
    )


def test_two_runs_do_not_share_a_folder(clean, tmp_path):
    with holding(tmp_path / "out"), pytest.raises(InputError, match="another run is writing here"):
        clean({"c": ["a"]}, "columns: {c: text}")


@pytest.fixture(scope="module")
def motor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("motor")
    erbench.generate("motor", 4000, errors=0.1, out=folder / "motor.csv")
    return folder


def test_every_planted_fault_is_found_and_no_sound_row_is_flagged(motor, tmp_path):
    found = erbench.clean(motor / "motor.csv", "motor", out=tmp_path)
    planted, anomalies = rows_of(motor / "motor.faults.csv"), rows_of(tmp_path / "anomalies.csv")
    assert len(found.rules) >= 89
    assert len({(rule, column) for _, rule, column in planted}) == 31
    assert set(map(tuple, planted)) <= {(row, rule, column) for row, _, rule, column, *_ in anomalies}
    assert {row[0] for row in anomalies} == {row[0] for row in planted}
    assert sorted(rows_of(tmp_path / "clean.csv") + rows_of(tmp_path / "rejected.csv")) == sorted(
        rows_of(motor / "motor.csv")
    )


@pytest.mark.parametrize(
    ("engine", "options"),
    [
        ("local", {}),
        pytest.param("serial", {}, marks=pytest.mark.slow),
        ("mapreduce", {"runner": "inline"}),
        ("spark", {}),
        ("mapreduce", {"runner": "hadoop-local"}),
    ],
)
def test_engines_write_the_same_however_the_rows_are_parted(motor, tmp_path, request, engine, options):
    modes = {} if "hadoop-local" in options.values() else {"fix": True, "staged": True}
    erbench.clean(motor / "motor.csv", "motor", out=tmp_path / "whole", **modes)
    if engine in ("mapreduce", "spark"):
        request.getfixturevalue("java")
        options = (
            options | {"partitions": 3} | ({"session": request.getfixturevalue("session")} if engine == "spark" else {})
        )
    (tmp_path / "parts").mkdir()
    for number, rows in enumerate(pl.read_csv(motor / "motor.csv", infer_schema=False).iter_slices(1500)):
        rows.to_pandas().to_parquet(tmp_path / f"parts/{number}.parquet", row_group_size=800)
    erbench.clean(tmp_path / "parts", "motor", out=tmp_path / "parted", engine=engine, **modes, **options)
    erbench.clean(tmp_path / "parts", "motor", out=tmp_path / "local", **modes)
    for name in (*FILES, *["fixes.csv"] * bool(modes)):
        assert (tmp_path / "parted" / name).read_bytes() == (tmp_path / "local" / name).read_bytes()
        # The later columns of the lists say where a row stands in its file.
        width = 6 if name in ("anomalies.csv", "fixes.csv") else None
        parted, whole = ([row[:width] for row in rows_of(tmp_path / out / name)] for out in ("parted", "whole"))
        assert parted == whole


def test_drafted_rules_run_and_find_most_faults(tmp_path):
    erbench.generate("motor", 3000, out=tmp_path / "m.csv")
    rules = yaml.safe_load(text := erbench.suggest_rules(tmp_path / "m.csv"))
    assert rules["columns"]["policy"] == {"type": "text", "required": True, "pattern": "[A-Z][0-9]{10}", "unique": True}
    assert rules["columns"]["endorsement"]["severity"] == "warn"
    # Nothing in the file says that its rare payments are not words, so they are allowed, and named for its owner.
    assert rules["columns"]["payment"]["allowed"] == ["Card", "Cash", "Cheque", "Crd", "Csh", "Transfer"]
    assert "# 'payment' allows rare values, which may be faults: 'Crd', 'Csh'" in text
    assert re.search(r'"accident" >= "start"', text)
    assert {"city", "state"} <= set(rules["business"]["by office"]["determines"])
    erbench.clean(tmp_path / "m.csv", rules, out=tmp_path)
    planted, flagged = ({row[0] for row in rows_of(tmp_path / name)} for name in ("m.faults.csv", "anomalies.csv"))
    assert len(flagged & planted) > 0.6 * len(planted) > len(flagged - planted)
