"""What `clean` makes of a cell: its type, its markers, and which of its suggestions `--fix` may apply."""

import csv
import random

import polars as pl
import pytest
import yaml

import erbench
from erbench import InputError


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def run(tmp_path):
    """From a column `c` or several, and its settings or whole rules, the anomalies as {row from 0: rule}."""

    def run(cells, rules, **options):
        columns = cells if isinstance(cells, dict) else {"c": cells}
        (tmp_path / "checks.yaml").write_text(
            rules if isinstance(cells, dict) else f"columns: {{c: {{{rules}}}}}", "utf-8"
        )
        table = pl.DataFrame({"n": range(len(next(iter(columns.values())))), **columns})
        run.found = erbench.clean(table, tmp_path / "checks.yaml", out=tmp_path / "out", **options)
        return {int(row["row"]) - 1: row["rule"] for row in read(tmp_path / "out/anomalies.csv")}

    return run


ISO = "format: YYYY-MM-DD"
WORDS = "Active Married Slovakia Male Australia Iraq Nigeria NJ Contract Compliant Causal Filled Hamton Pending Zambia"
OTHERS = (
    "Inactive Unmarried Slovenia Female Austria Iran Niger NY Contact Complaint Casual Filed Hampton Sending Gambia"
)


@pytest.mark.parametrize(
    ("rule", "beside", "fixes"),
    [
        (f"allowed: [{', '.join(WORDS.split())}, Grade A]", [], dict.fromkeys([*OTHERS.split(), "Grade B"])),
        ("allowed: [Active, Pending]", [], {"Actve": "Active", "ＰＥＮＤＩＮＧ": "Pending", "Actvie": "Active"}),
        ("allowed: [Active]", ["Actve"] * 5 + ["Active"] * 20, {"Actve": None}),
        ("allowed: [Active]", ["Actve"] * 2 + ["Active"] * 30, {"Actve": "Active"}),
        ("allowed: [mW, MW]", [], {"mw": None}),
        ("pattern: '[0-9]+'", [], {"-5": None, "1-2": None, "１２": "12"}),
        ("pattern: '[A-Z]{2}[0-9]{3}'", [], {"ab-123": "AB123", "AB 1 23": "AB123", "-AB123": None}),
        ("pattern: '[A-Za-z]+'", [], {"New York": None}),
        ("type: number", ["1.5"] * 9, {"12,5 €": "12.5 €", "1.234,5": "1,234.5"}),
        ("type: number", ["1,234.5"] * 9, {"12,34": None, "1.234,5": "1,234.5"}),
        ("decimal: '.'", [], {"0,12345678901234567890": "0.12345678901234567890"}),
        (ISO, [], {"03/15/2024": "2024-03-15", "03/04/2021": "2021-03-04", "4 May 2020": "2020-05-04"}),
        (ISO, [], {"03/04/2021": None, "05/05/2021": "2021-05-05"}),
        (ISO, ["13/01/2020"] * 9, {"03/04/2021": None, "01/13/2020": None, "14/01/2020": "2020-01-14"}),
        ("format: DD/MM/YYYY", [], {"03-04-2021": None}),
        ("format: DD/MM/YYYY", ["13/01/2020"], {"03-04-2021": "03/04/2021"}),
        ("format: DD/MM/YYYY", [], {"03-14-2021": "14/03/2021", "03-04-2021": "04/03/2021"}),
        (ISO, ["1927-01-02", "1944-11-22"], {"14 Feb 29": "1929-02-14", "14 Feb 85": None}),
        (ISO, ["1920-01-02", "2020-11-22"], {"14 Feb 19": None, "14 Feb 70": "1970-02-14"}),
        (ISO, [], {"14 Feb 85": "1985-02-14", "15 Feb 45": "1945-02-15"}),
        (ISO, [], {"14 Feb 85": None, "15 Feb 05": None}),
        ("format: DD/MM/YY", ["13/01/20"], {"1850-01-13": None}),
        (ISO, [], {"2020-01-13 14:30": None, "2020-01-14 00:00:00": "2020-01-14"}),
        ("type: date, format: '%Y-%m-%d %H:%M'", [], {"2020-01-13T14:30": "2020-01-13 14:30"}),
        (
            "format: YYYY-MM-DD HH:mm:ss",
            [],
            {"13 Jan 2020 2:30 PM": "2020-01-13 14:30:00", "2020-01-13": None, "2020-01-13T14:30:00.5": None}
            | {"2020-01-13T14:30:00+02:00": None, "2020-01-13T14:30:00.000": "2020-01-13 14:30:00"},
        ),
        ("format: '%Y-%m-%dT%H:%M%z'", [], {"2020-01-13 14:30+02": "2020-01-13T14:30+0200", "2020-01-13 14:30": None}),
        ("format: 'HH:mm'", ["09:15"], {"2:30 pm": "14:30", "12 am": "00:00", "14:30:15": None}),
        ("format: '%I:%M'", [], {"14:30": None}),
    ],
)
def test_a_fix_is_applied_only_where_the_cell_can_mean_nothing_else(run, tmp_path, rule, beside, fixes):
    run([*fixes, *beside], rule, fix=True)
    kept = {int(row["n"]): row["c"] for row in read(tmp_path / "out/clean.csv")}
    assert {cell: kept.get(row) for row, cell in enumerate(fixes)} == fixes


def test_another_column_settles_how_a_date_is_read_but_is_no_ground_for_a_fix(run, tmp_path):
    columns = {"a": ["13/01/2020"], "b": ["03/04/2020"]}
    assert run(columns, f"columns: {{a: date, b: {{{ISO}}}}}", fix=True) == {0: "format"}
    assert (read(tmp_path / "out/anomalies.csv")[0]["suggestion"], run.found.rejected) == ("2020-04-03", 1)


BIG = "1234567890" * 3 + "1234567"


@pytest.mark.parametrize("engine", ["local", "serial"])
@pytest.mark.parametrize(
    ("rule", "sound", "faulty"),
    [
        (
            "type: datetime, unique: true",
            ["2021-09-11 14:30", "2021-09-11 14:30:00.5", "2021-09-11", "2021-09-11 2:30 AM", "2021-09-11 24:00"],
            {"11 Sep 2021 2:30 pm": "unique", "2021-09-11T16:30+02:00": "unique", "2021-09-11 25:00": "type"},
        ),
        ("type: date, unique: true", ["2021-09-11 14:30"], {"2021-09-11 23:30-05:00": "unique"}),
        ("max: 2021-09-11", ["2021-09-11 23:59", "2021-09-11 23:30-05:00"], {"2021-09-12 00:01": "max"}),
        ("min: '2021-09-11 12:00'", ["2021-09-11 12:00"], {"2021-09-11 11:59:59.9": "min", "2021-09-11": "min"}),
        ("min: '9:00', max: 5 pm", ["09:00", "4:59 PM"], {"17:00:01": "max", "12:10 am": "min", "9:61": "type"}),
        ("type: time, allowed: ['14:30']", ["2:30 p.m.", "14:30:00"], {"14:31": "allowed"}),
        ("type: datetime, allowed: ['2021-09-11 14:30']", ["2021-09-11T14:30Z"], {"2021-09-11 08:00": "allowed"}),
        (f"type: integer, max: {BIG}5", [BIG + "5"], {BIG + "6": "max", BIG + ".5": "type"}),
        (f"type: integer, allowed: [{BIG}5]", [BIG + "5.0"], {BIG + "6": "allowed"}),
        (
            "type: number, unique: true",
            [BIG + "1", BIG + "2", "0.1", "0.10000000000000000001"],
            {BIG + "1.0": "unique"},
        ),
        ("type: number, required: true", ["0000", "1.5E+11", "٤٢", "4\u200b2"], {"#DIV/0!": "required"}),
        ("type: integer, required: true", ["0000"], {"1.5E+11": "required"}),
        (
            "required: true",
            ["1111111"],
            dict.fromkeys(["0000", "\u200b", "—", "1900-01-01", "no-reply@a.b"], "required"),
        ),
        ("required: true, allowed: ['-', '0000']", ["-", "0000", "00\u00ad00"], {"?": "required"}),
        ("type: boolean", ["１", "Ｙｅｓ"], {"2": "type"}),
    ],
)
def test_what_a_cell_means(run, rule, sound, faulty, engine):
    assert run([*sound, *faulty], rule, engine=engine) == dict(enumerate(faulty.values(), len(sound)))


def test_a_column_typed_date_says_that_it_leaves_its_times_aside(run):
    assert run(["2021-09-11 08:00"], "type: date") == {}
    assert "`type: datetime` keeps them" in run.found.notes[0]


def test_a_table_has_exact_keys_and_values(run, write):
    write("caps.csv", f"ref,at,most\n{BIG}1,2021-09-11 08:00,{BIG}1\n{BIG}2,2021-09-11 09:00,0.1\n7.0,2021-09-11,1\n")
    rules = """
    columns: {ref: integer, at: datetime}
    tables: {caps: {file: caps.csv, key: [ref, at]}}
    business: {listed: caps IS NOT NULL, cap: paid <= caps.most}
    """
    columns = {
        "ref": [BIG + "1", BIG + "1", BIG + "2", BIG + "2", "7"],
        "paid": [BIG + "1", BIG + "2", "0.1", "0", "1"],
    }
    times = ["2021-09-11 8:00 am", "2021-09-11T08:00", "2021-09-11 09:00", "2021-09-11 08:00", "2021-09-11 00:00"]
    assert run(columns | {"at": times}, rules) == {1: "cap", 3: "listed"}


@pytest.mark.parametrize(
    ("first", "last", "rule", "faulty"),
    [
        (["13/01/2020", *["03/04/2020"] * 2500], ["01/13/2020"] * 5, "max: 2020-03-31", {"13/01/2020"}),
        (["2.5", *["1,234"] * 2500], ["2,5"] * 5, "max: 100", {"2.5"}),
        (["14 Feb 29"] * 2500, ["1935-01-02"], "max: 2000-01-01", set()),
        (["2021-09-11"] * 2500, ["2021-09-11 08:00"], "min: 2021-01-01", set()),
    ],
)
def test_it_is_all_the_same_where_the_telling_cells_stand(run, first, last, rule, faulty):
    for cells in (first + last, last + first):
        assert {cells[row] for row in run(cells, rule)} == faulty


def test_a_late_time_makes_an_untyped_column_one_of_datetimes(run):
    columns = {"a": ["2021-09-11"] * 2500 + ["2021-09-11 08:00"], "b": ["2021-09-12"] * 2500 + ["2021-09-11 17:00"]}
    assert run(columns, "business: {order: b > a}") == {}


@pytest.mark.parametrize(
    ("rule", "message"),
    [("type: time, max: today", "no limit"), ("type: time, format: YYYY-MM-DD", "for the type date or datetime")],
)
def test_settings_that_do_not_fit_the_type_are_refused(run, rule, message):
    with pytest.raises(InputError, match=message):
        run(["14:30"], rule)


def test_engines_agree_on_the_new_meanings_however_the_rows_are_cut(tmp_path):
    rng, rows = random.Random(5), 1200

    def column(usual, *odd):
        return [rng.choice(odd) if rng.random() < 0.03 else usual() for _ in range(rows)]

    def moment():
        return f"2021-09-{rng.randint(1, 30):02} {rng.randrange(24):02}:{rng.randrange(60):02}"

    table = pl.DataFrame(
        {
            "net": column(
                lambda: str(rng.randrange(10**5) / 100), BIG, "0.1234567890123456789", "0000", "#REF!", "2,5"
            ),
            "rate": column(lambda: rng.choice(["3", "0", "7.5"]), "٣", "1e-20"),
            "ref": column(lambda: str(rng.randrange(10**5)), BIG + "1", BIG + "2", "4.47701E+11"),
            "at": column(moment, "2021-09-11T23:30-05:00", "1900-01-01", "2021-09-11", "2021-09-11 2:30:00.5 pm"),
            "day": column(lambda: f"2021-09-{rng.randint(1, 30):02}", "13/09/21", "03/09/2021", "2021-09-11 10:00"),
            "status": column(lambda: "Active", "Actve", "Inactive", "Act\u00adive", "ACTIVE", "?"),
        }
    )
    rules = yaml.safe_load("""
    columns:
      {net: number, ref: {type: integer, unique: true}, at: {type: datetime, unique: true, max: "2021-09-29"},
       day: {format: YYYY-MM-DD}, status: {required: true, allowed: [Active]}}
    business: {exact: net / rate * rate = net, third: net / 3 < 300, order: '"at" <= day', hours: 'hour("at") < 23'}
    """)
    outputs = []
    for size, engine in ((rows, "local"), (rows, "serial"), (550, "local"), (97, "local")):
        table.to_pandas().to_parquet(tmp_path / "in.parquet", row_group_size=size)
        found = erbench.clean(tmp_path / "in.parquet", rules, out=tmp_path / "out", engine=engine, fix=True)
        files = [(tmp_path / f"out/{name}.csv").read_bytes() for name in ("anomalies", "clean", "rejected", "fixes")]
        outputs.append((files, [rule.not_checked for rule in found.rules]))
    assert all(output == outputs[0] for output in outputs)
    broken = {row["rule"] for row in read(tmp_path / "out/anomalies.csv")}
    assert broken == {"type", "unique", "max", "format", "required", "allowed", "third", "order", "hours"}


def test_a_draft_rejects_no_sound_row_even_past_its_sample(tmp_path):
    def column(usual, *rare):
        return [*rare[::2], *(usual(n) for n in range(20_100 - len(rare))), *rare[1::2]]

    table = pl.DataFrame(
        {
            "country": column(lambda n: ["Iran", "Austria", "Iceland"][n % 3], "Iraq", "Australia", "Ireland", "IRAN"),
            "zip": column(lambda n: f"{n:05}", "SW1A 1AA", "12345-6789"),
            "balance": column(lambda n: str(n % 9), "-3", "2.5", ""),
            "code": column(lambda n: f"A{n:05}"),
        }
    )
    rules = yaml.safe_load(erbench.suggest_rules(table))
    assert rules["columns"]["country"]["allowed"] == ["Australia", "Austria", "Iceland", "Iran", "Iraq", "Ireland"]
    assert rules["columns"]["code"] == {"type": "text", "required": True, "pattern": "[A-Z][0-9]{5}", "unique": True}
    erbench.clean(table, rules, out=tmp_path)
    assert [row["country"] for row in read(tmp_path / "rejected.csv")] == ["IRAN"]
