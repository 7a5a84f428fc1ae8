"""Databases in and out: a SQLite file, a DuckDB file, and a PostgreSQL server that the tests start."""

import secrets
import sqlite3
import stat
import traceback
import uuid
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from postgresql_server import PASSWORD, running_postgresql

import erbench
from erbench import InputError
from erbench.tables import ReadOptions, open_input
from erbench.tables.databases import database_at
from erbench.tables.databases.duckdb_file import _SEALED
from erbench.tables.inputs import fetch

RULES = {"features": {"mail": ["mail"]}}
PEOPLE = (
    "CREATE TABLE people (id integer, mail text)",
    "INSERT INTO people VALUES (7, 'eva@k.example'), (8, 'bo@k.example'), (10, 'EVA@k.example')",
)
ENTITIES = [(7, 7), (8, 8), (10, 7)]
POSTGRESQL = pytest.param("postgresql", marks=pytest.mark.slow)
only_postgresql = pytest.mark.parametrize("db", [POSTGRESQL], indirect=True)
only_files = pytest.mark.parametrize("db", ["sqlite", "duckdb"], indirect=True)
with_types = pytest.mark.parametrize("db", ["duckdb", POSTGRESQL], indirect=True)


def sql(address, *statements):
    """Run statements with the database's usual driver, and return the rows of the last if it is a SELECT."""
    if address.startswith("postgresql:"):
        from adbc_driver_postgresql.dbapi import connect

        connection = connect(address, autocommit=True)
    else:
        is_sqlite = address.endswith(".sqlite")
        connection = sqlite3.connect(address, isolation_level=None) if is_sqlite else duckdb.connect(address)
    with closing(connection), closing(connection.cursor()) as cursor:
        for statement in statements:
            cursor.execute(statement)
        return cursor.fetchall() if statements[-1].startswith("SELECT") else None


def cells(data):
    [table] = open_input(data, lambda _: (), ReadOptions()).tables
    batches = [batch for part in range(table.parts) for batch in table.read(part, range(len(table.header)))]
    return {name: [cell for one in batches for cell in one[n].to_pylist()] for n, name in enumerate(table.header)}


@pytest.fixture(scope="module")
def server():
    with running_postgresql() as uri:
        yield uri


@pytest.fixture(params=["sqlite", "duckdb", POSTGRESQL])
def db(request, tmp_path):
    """The address of a database with the table `people`."""
    address = str(tmp_path / f"crm #1.{request.param}")
    if request.param == "postgresql":
        uri, name = request.getfixturevalue("server"), f"crm_{secrets.token_hex(4)}"
        sql(uri("postgres"), f"CREATE DATABASE {name}")
        address = uri(name)
    sql(address, *PEOPLE)
    return address


def test_a_result_is_written_beside_its_input_and_replaced_by_the_next(db):
    for query, expected in (("SELECT * FROM people WHERE id > 7;", [(8, 8), (10, 10)]), (None, ENTITIES)):
        result = erbench.resolve(db, RULES, table=None if query else "people", query=query, out=db, out_table="e")
        assert sql(db, "SELECT * FROM e ORDER BY id") == expected
    assert result.to_polars().rows() == ENTITIES
    assert sql(db, "SELECT count(*) FROM people") == [(3,)]


@pytest.mark.parametrize("algorithm", ["relational", "disk-index"])
def test_other_algorithms_on_this_machine_take_a_database(tmp_path, algorithm):
    sql(db := str(tmp_path / "crm.sqlite"), *PEOPLE)
    erbench.resolve(db, RULES, algorithm=algorithm, out=db, out_table="e")
    assert sql(db, "SELECT * FROM e ORDER BY id") == ENTITIES


IDS = {
    "bigint": ["9007199254740993", "-2"],
    "text": ["'007'", "'7'"],
    "numeric(10, 2)": ["12.50", "7"],
    "uuid": [f"'{uuid.UUID(int=number)}'" for number in (2**127 + 11, 5)],
    "date": ["'2020-01-31'", "'2021-02-01'"],
}


@pytest.mark.parametrize("kind", IDS)
def test_ids_keep_their_type_and_join_back(db, kind):
    rows = ", ".join(f"({one}, 'eva@k.example')" for one in IDS[kind])
    sql(db, f"CREATE TABLE t (id {kind}, mail text)", f"INSERT INTO t VALUES {rows}")
    erbench.resolve(db, RULES, table="t", out=db, out_table="e")
    assert sql(db, "SELECT count(*) FROM t JOIN e ON t.id = e.id JOIN t AS first ON first.id = e.entity") == [(2,)]
    assert sql(db, "SELECT id FROM e ORDER BY 1") == sql(db, "SELECT id FROM t ORDER BY 1")


@only_postgresql
def test_ids_keep_their_type_from_one_database_to_another(db, tmp_path):
    query = "SELECT (id || repeat('0', 24) || '.5')::numeric AS id, mail, md5(mail)::uuid AS token FROM people"
    for ending in ("duckdb", "sqlite"):
        erbench.resolve(db, RULES, query=query, out=tmp_path / f"e.{ending}", out_table="e", keep_columns=True)
    long_id = f"7{'0' * 24}.5"
    [(first, token)] = sql(str(tmp_path / "e.duckdb"), "SELECT id, token FROM e LIMIT 1")
    assert (first, type(token)) == (Decimal(long_id), uuid.UUID)
    assert sql(str(tmp_path / "e.sqlite"), "SELECT id FROM e LIMIT 1") == [(long_id,)]  # a float would round it


def test_an_empty_table_gives_an_empty_result(db):
    erbench.resolve(db, RULES, query="SELECT * FROM people WHERE id < 0", out=db, out_table="e")
    assert sql(db, "SELECT count(*) FROM e JOIN people USING (id)") == [(0,)]


def test_several_tables_are_several_sources(db):
    sql(db, "CREATE TABLE leads AS SELECT id, mail FROM people WHERE id = 8")
    erbench.resolve(db, RULES, table=["people", "leads"], out=db, out_table="e")
    rows = sql(db, "SELECT source, id, entity FROM e WHERE id = 8 ORDER BY 1")
    assert rows == [("leads", 8, "leads:8"), ("people", 8, "leads:8")]


@pytest.mark.parametrize("name", ["Old Clients", 'x"; DROP TABLE people; --', "select", "Ügyfél's $1 ?", '"v1.2"'])
def test_names_are_quoted(db, name):
    def in_sql(text):
        return '"' + text.replace('"', '""') + '"'

    bare = name.strip('"')
    sql(db, f'CREATE TABLE {in_sql(bare)} AS SELECT id, mail, 1 AS "A ""b"" c" FROM people')
    out = name.replace(bare, f"{bare} 2")
    erbench.resolve(db, RULES, table=name, out=db, out_table=out, keep_columns=True)
    assert sql(db, f'SELECT id, entity FROM {in_sql(f"{bare} 2")} WHERE "A ""b"" c" = 1 ORDER BY 1') == ENTITIES
    assert sql(db, "SELECT count(*) FROM people") == [(3,)]


@with_types
def test_a_name_may_have_a_schema(db):
    sql(db, 'CREATE SCHEMA "Sales Team"', 'CREATE TABLE "Sales Team"."Clients" AS SELECT * FROM people')
    erbench.resolve(db, RULES, table="Sales Team.Clients", out=db, out_table='"Sales Team".people')
    assert sql(db, 'SELECT * FROM "Sales Team".people ORDER BY id') == ENTITIES
    with pytest.raises(InputError, match=r"table nowhere\.e: cannot write it"):
        erbench.resolve(db, RULES, table="people", out=db, out_table="nowhere.e")


@pytest.mark.parametrize(
    "reading",
    [
        {"table": "people"},
        {"table": "outer_view"},
        {"query": "WITH p AS (SELECT * FROM inner_view) SELECT * FROM p -- a remark"},
        {"query": "SELECT 1 AS id, 'x' AS mail WHERE EXISTS (SELECT 1 FROM people)"},
    ],
)
def test_an_input_is_never_replaced(db, reading):
    sql(db, "CREATE VIEW inner_view AS SELECT * FROM people", "CREATE VIEW outer_view AS SELECT * FROM inner_view")
    if is_server := db.startswith("postgresql:"):
        same = db.replace("postgresql:", "postgres:") + "&application_name=other"
    else:
        Path(same := str(Path(db).with_stem("link"))).symlink_to(db)
    with pytest.raises(InputError, match="would replace an input"):
        erbench.resolve(db, RULES, **reading, out=same, out_table="public.people" if is_server else "main.PEOPLE")
    assert sql(db, "SELECT mail FROM people WHERE id = 8") == [("bo@k.example",)]


@pytest.mark.parametrize("columns", ["1 AS id, 'paid' AS state", "1 AS id, 'paid' AS state, 'order' AS entity"])
def test_only_an_earlier_result_is_replaced(db, columns):
    sql(db, f'CREATE TABLE "Old orders" AS SELECT {columns}')
    name = "Old orders" if db.startswith("postgresql:") else "old ORDERS"
    with pytest.raises(InputError, match=f"table {name}: this table exists, and is no earlier output"):
        erbench.resolve(db, RULES, table="people", out=db, out_table=name)
    assert sql(db, 'SELECT state FROM "Old orders"') == [("paid",)]
    for keep_columns in (True, False):
        erbench.resolve(db, RULES, table="people", out=db, out_table="e", keep_columns=keep_columns)
    assert sql(db, "SELECT * FROM e ORDER BY id") == ENTITIES


@pytest.mark.parametrize("taken", ["old", "old_rejected", "old_anomalies"])
def test_clean_replaces_only_its_own_tables(db, taken):
    checks = {"columns": {"id": {"unique": True}}}
    sql(db, f"CREATE TABLE {taken} AS SELECT * FROM people WHERE id = 8")
    with pytest.raises(InputError, match=f"table {taken}: this table exists"):
        erbench.clean(db, checks, table="people", out=db, out_table="old")
    assert sql(db, f"SELECT id FROM {taken}") == [(8,)]
    for query in ("SELECT * FROM people", "SELECT * FROM people WHERE id = 7"):
        erbench.clean(db, checks, query=query, out=db, out_table="checked")
    assert sql(db, "SELECT id FROM checked") == [(7,)]


@only_postgresql
@pytest.mark.parametrize(("table", "out"), [("kept", "people"), ("called", "people"), ("part", "whole")])
def test_nor_is_what_a_server_reads_for_it(db, table, out):
    sql(
        db,
        "CREATE MATERIALIZED VIEW kept AS SELECT * FROM people",
        "CREATE FUNCTION f() RETURNS SETOF people AS 'BEGIN RETURN QUERY SELECT * FROM people; END' LANGUAGE plpgsql",
        "CREATE VIEW called AS SELECT * FROM f()",
        "CREATE TABLE whole (id integer, mail text) PARTITION BY RANGE (id)",
        "CREATE TABLE part PARTITION OF whole DEFAULT",
    )
    with pytest.raises(InputError, match="would replace an input"):
        erbench.resolve(db, RULES, table=table, out=db, out_table=out)


@only_postgresql
def test_nor_is_it_hidden_by_a_table_earlier_on_the_search_path(db):
    sql(db, "CREATE SCHEMA eva")
    with pytest.raises(InputError, match="would replace an input"):
        erbench.resolve(db, RULES, table="people", out=db, out_table="people")


@only_files
def test_nor_is_a_database_that_another_option_reads(db, tmp_path):
    earlier = tmp_path / f"earlier{Path(db).suffix}"
    erbench.resolve(db, RULES, out=earlier, out_table="e")
    assert erbench.evaluate(earlier, against=erbench.resolve(db, RULES, start_from=earlier))
    with pytest.raises(InputError, match="would replace an input"):
        erbench.resolve(db, RULES, start_from=earlier, out=earlier, out_table="e")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM people RETURNING *",
        "SELECT * FROM people; DELETE FROM people",
        "WITH gone AS (DELETE FROM people RETURNING *) SELECT * FROM gone",
        "SELECT * FROM people) AS p; COMMIT; DELETE FROM people; SELECT * FROM (SELECT * FROM people",
    ],
)
def test_a_query_cannot_write(db, query):
    with pytest.raises(InputError, match="A query is one SELECT"):
        erbench.resolve(db, RULES, query=query)
    assert sql(db, "SELECT count(*) FROM people") == [(3,)]


@with_types
def test_nor_can_a_function_in_it(db):
    sql(db, "CREATE SEQUENCE numbers")
    with pytest.raises(InputError, match="read-only"):
        erbench.resolve(db, RULES, query="SELECT nextval('numbers') AS id, mail FROM people")


def test_a_failure_midway_leaves_every_table_as_it_was(db):
    erbench.resolve(db, RULES, table="people", out=db, out_table="e")
    sql(db, "CREATE VIEW taken AS SELECT 1 AS one")
    tables = dict.fromkeys(["e", "new", "taken"], pa.table({"id": ["1"], "entity": ["1"]}))
    with pytest.raises(InputError, match="cannot write it"):
        database_at(db).write(tables, {name: {"id": "integer", "entity": "integer"} for name in tables})
    assert sql(db, "SELECT * FROM e ORDER BY id") == ENTITIES
    with pytest.raises(InputError, match="table new: cannot read it"):
        fetch(db, "new")


@only_postgresql
def test_a_row_that_the_server_refuses_leaves_the_table_and_writes_no_file(db, tmp_path):
    erbench.resolve(db, RULES, table="people", out=db, out_table="e")
    sql(db, "ALTER TABLE e ADD CHECK (id < 900)")
    many = pl.DataFrame({"id": range(1000), "mail": "x"}, schema_overrides={"id": pl.Int32})
    with pytest.raises(InputError, match="violates check constraint"):
        erbench.resolve(many, RULES, out=db, out_table="e", merged=tmp_path / "merged.csv")
    assert sql(db, "SELECT * FROM e ORDER BY id") == ENTITIES
    assert list(tmp_path.iterdir()) == []


@only_postgresql
def test_a_table_of_the_same_columns_keeps_the_views_on_it(db):
    erbench.resolve(db, RULES, query="SELECT * FROM people LIMIT 1", out=db, out_table="e")
    sql(db, "CREATE VIEW report AS SELECT * FROM e")
    erbench.resolve(db, RULES, table="people", out=db, out_table="e")
    assert sql(db, "SELECT * FROM report ORDER BY id") == ENTITIES
    with pytest.raises(InputError, match="other objects depend on it"):
        erbench.resolve(db, RULES, table="people", out=db, out_table="e", keep_columns=True)
    with pytest.raises(InputError, match="at most 63 bytes"):
        erbench.resolve(db, RULES, table="people", out=db, out_table="é" * 32)


def test_every_scan_sees_the_rows_that_were_fetched(db):
    query = "SELECT id, mail, random() AS luck FROM people ORDER BY random()"
    result = erbench.resolve(db, RULES, query=query, keep_columns=True)
    sql(db, "DROP TABLE people")
    assert (result.summary.records, result.summary.entities) == (3, 2)
    assert sorted(result.to_polars()["id", "entity"].rows()) == ENTITIES


@with_types
def test_types_read_as_in_a_file(db, write):
    columns = {
        "price": ("12.50::numeric(10, 2)", Decimal("12.50")),
        "wide": ("7::numeric(38, 10)", Decimal("7.0000000000")),
        "ratio": ("0.1::real", 0.1),
        "born": ("'1970-03-02'::date", date(1970, 3, 2)),
        "seen": ("'2020-01-02 03:04:05.25'::timestamp", datetime(2020, 1, 2, 3, 4, 5, 250000)),
        "zoned": ("'2020-01-02 03:04:05+02'::timestamptz", datetime(2020, 1, 2, 1, 4, 5, tzinfo=UTC)),
        "flag": ("true", True),
        "phones": ("ARRAY['a', NULL, 'ő']", ["a", None, "ő"]),
        "codes": ("ARRAY[1, 2]", [1, 2]),
        "mood": ("'sad'::mood", "sad"),
        "token": (f"'{uuid.UUID(int=255)}'::uuid", uuid.UUID(int=255)),
        "span": ("'3 days'::interval", "3 days"),
        "bits": ("'101'::bitstring" if db.endswith("duckdb") else "B'101'", "101"),
        "bytes": ("'abc'::bytea", b"abc"),
        "absent": ("NULL::numeric", None),
    }
    document = '{"b": [1, 2.50], "a": "x"}'
    listed = ", ".join(f"{expression} AS {name}" for name, (expression, _) in columns.items())
    sql(db, "CREATE TYPE mood AS ENUM ('sad', 'ok')", f"CREATE TABLE t AS SELECT {listed}, '{document}'::json AS doc")
    expected = cells(pa.table({name: [value] for name, (_, value) in columns.items()}))
    assert cells(fetch(db, "t")) == expected | cells(write("t.jsonl", f'{{"doc": {document}}}'))


@with_types
def test_an_infinite_date_is_missing(db):
    query = "SELECT 'infinity'::date AS day, '-infinity'::timestamp AS moment, 'infinity'::timestamptz AS zoned"
    assert cells(fetch(db, query=query)) == {"day": [None], "moment": [None], "zoned": [None]}


@only_postgresql
def test_types_that_only_postgresql_has(db):
    sql(db, "CREATE DOMAIN price AS numeric(38, 10)")
    query = """SELECT 'ab'::char(5) AS padded, '10.0.0.1/8'::inet AS net, 7::price AS price, 3.5::money AS paid,
        'NaN'::numeric AS nan, '{"b": 1, "a": null}'::jsonb AS doc, '1 day'::interval AS span, NULL AS nothing,
        (SELECT people FROM people WHERE id = 8) AS person"""
    assert [cell for [cell] in cells(fetch(db, query=query)).values()] == [
        *("ab", "10.0.0.1/8", "7", "3.50", None, '{"a": null, "b": "1"}', "1 day", None),
        '{"id": "8", "mail": "bo@k.example"}',
    ]


def test_a_sqlite_column_may_mix_types_in_any_batch(tmp_path, monkeypatch):
    monkeypatch.setattr("erbench.tables.databases.sqlite_file.BATCH_ROWS", 2)
    rows = "(1, NULL, 1), (2, NULL, 2), (9007199254740993, 7, 3), ('A-4', 0.5, 4), (5, '007', 5.5), (6, x'ff', 6)"
    sql(db := str(tmp_path / "t.sqlite"), "CREATE TABLE t (id, mail, size)", f"INSERT INTO t VALUES {rows}")
    assert cells(db) == {
        "id": ["1", "2", "9007199254740993", "A-4", "5", "6"],
        "mail": [None, None, "7", "0.5", "007", "ff"],
        "size": ["1", "2", "3", "4", "5.5", "6"],
    }
    erbench.resolve(db, RULES, out=db, out_table="e", keep_columns=True)
    assert sql(db, "SELECT count(*) FROM t JOIN e USING (id)") == [(6,)]
    assert sql(db, "SELECT mail FROM e WHERE id = 5") == [("007",)]


@pytest.mark.parametrize("ending", ["sqlite", "duckdb"])
def test_a_new_file_is_no_more_readable_than_its_input(db, tmp_path, ending):
    if not db.startswith("postgresql:"):
        Path(db).chmod(0o600)
    out = tmp_path / "new" / f"e.{ending}"
    erbench.resolve(db, RULES, table="people", out=out, out_table="e")
    assert {file.name: stat.S_IMODE(file.stat().st_mode) for file in out.parent.iterdir()} == {out.name: 0o600}
    assert sql(str(out), "SELECT * FROM e ORDER BY id") == ENTITIES


@only_files
@pytest.mark.parametrize(("of_input", "too_open"), [(0o600, 0o640), (0o640, 0o644)])
def test_an_existing_file_that_is_more_readable_than_the_input_is_refused(db, write, of_input, too_open):
    (secret := write("secret.csv", "id,mail\n1,eva@k.example\n")).chmod(of_input)
    Path(db).chmod(too_open)
    for run, rules in ((erbench.resolve, RULES), (erbench.clean, {"columns": {"id": {"unique": True}}})):
        with pytest.raises(InputError, match="users who cannot read the input can read this database"):
            run(secret, rules, out=db, out_table="e")
    assert database_at(db)._table_names() == ["people"]
    Path(db).chmod(of_input)
    erbench.resolve(secret, RULES, out=db, out_table="e", keep_columns=True)
    assert sql(db, "SELECT mail FROM e") == [("eva@k.example",)]


@only_files
def test_writing_leaves_a_file_its_mode_and_no_log(db):
    Path(db).chmod(0o640)
    erbench.resolve(db, RULES, out=db, out_table="e")
    assert {file: stat.S_IMODE(file.stat().st_mode) for file in Path(db).parent.iterdir()} == {Path(db): 0o640}


def test_the_log_of_a_private_duckdb_file_is_private(tmp_path):
    sql(db := str(tmp_path / "crm.duckdb"), *PEOPLE)
    Path(db).chmod(0o600)
    with duckdb.connect(db, config=_SEALED):  # which keeps the log from being folded in and removed
        database_at(db).write({"e": pa.table({"id": ["1"]})}, {"e": {}})
        log = Path(f"{db}.wal").stat()
    assert (log.st_size > 0, stat.S_IMODE(log.st_mode)) == (True, 0o600)


def test_clean_writes_four_tables(db, tmp_path):
    sql(db, "INSERT INTO people VALUES (11, '=1+1')")
    checks = {"columns": {"id": {"unique": True}, "mail": {"pattern": ".*@.*"}}}
    cleaning = erbench.clean(db, checks, table="people", out=db, out_table='"v1.2"')
    assert (cleaning.clean, cleaning.rejected) == (3, 1)
    assert sql(db, 'SELECT id FROM "v1.2" ORDER BY 1') == [(7,), (8,), (10,)]
    assert sql(db, 'SELECT * FROM "v1.2_rejected"') == [(11, "=1+1")]
    assert sql(db, 'SELECT "row", "key", "value" FROM "v1.2_anomalies"') == [(4, 11, "=1+1")]
    assert sql(db, 'SELECT count(*) FROM "v1.2_fixes"') == [(0,)]
    with pytest.raises(InputError, match="would replace an input"):
        erbench.clean(db, checks, table='"v1.2_rejected"', out=db, out_table='"v1.2"')
    assert erbench.clean(db, checks, table="people", out=tmp_path / "checked").rejected == 1


@only_files
def test_a_store_is_not_exported_into_a_file_that_others_can_read(db, tmp_path):
    (tmp_path / "store").mkdir(0o755)
    erbench.add(tmp_path / "store", db, rules=RULES)
    Path(db).chmod(0o640)
    with pytest.raises(InputError, match="users who cannot read the input can read this database"):
        erbench.export(tmp_path / "store", db, out_table="e")
    assert database_at(db)._table_names() == ["people"]


def test_a_store_remembers_the_type_of_its_ids(db, tmp_path):
    if not db.startswith("postgresql:"):
        Path(db).chmod(0o600)
    erbench.add(tmp_path / "store", db, rules=RULES, query="SELECT * FROM people WHERE id < 10")
    erbench.add(tmp_path / "store", db, query="SELECT * FROM people WHERE id = 10")
    erbench.export(tmp_path / "store", db, out_table="e")
    assert sql(db, "SELECT * FROM e ORDER BY id") == ENTITIES
    erbench.add(tmp_path / "store", pl.DataFrame({"id": ["007"], "mail": ["ida@k.example"]}))
    erbench.export(tmp_path / "store", db, out_table="e")
    assert sorted(sql(db, "SELECT id FROM e")) == [("007",), ("10",), ("7",), ("8",)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "peple"}, r"table peple: cannot read it \(.*\)\. Did you mean 'people'\?"),
        ({}, "not clear which table to read.*There are: 'other', 'people'"),
        ({"table": "people", "query": "SELECT 1"}, "not both"),
        ({"query": "SELECT mail FROM people"}, "no order to number them by"),
        ({"table": "people", "out": "e.duckdb"}, "Name the table to write with --out-table"),
        ({"table": "people", "out": "e.csv", "out_table": "e"}, "--out-table needs a .sqlite"),
        ({"table": "people", "algorithm": "spark"}, "spark neither reads nor writes databases"),
    ],
)
def test_mistakes_are_named(db, options, message):
    sql(db, "CREATE TABLE other (id integer)")
    with pytest.raises(InputError, match=message):
        erbench.resolve(db, RULES, **options)


def test_clusters_refuse_a_database_before_they_start(write):
    people, checks = write("people.csv", "id,mail\n1,a\n"), {"columns": {"id": {"required": True}}}
    with pytest.raises(InputError, match="spark neither"):
        erbench.dedupe(people, engine="spark", out="e.sqlite", out_table="e")
    with pytest.raises(InputError, match="mapreduce neither"):
        erbench.clean("crm.duckdb", checks, engine="mapreduce", out="checked")


@pytest.mark.parametrize("ending", ["sqlite", "duckdb"])
def test_a_file_that_is_absent_or_no_database_stays_so(write, tmp_path, ending):
    with pytest.raises(InputError, match="there is no such file"):
        erbench.resolve(tmp_path / f"absent.{ending}", RULES, table="people")
    notes = write(f"notes.{ending}", "Some notes.\n" * 100)
    with pytest.raises(InputError, match="cannot write it"):
        erbench.resolve(pl.DataFrame({"id": [1], "mail": ["a"]}), RULES, out=notes, out_table="e")
    assert {file: file.read_text() for file in tmp_path.iterdir()} == {notes: "Some notes.\n" * 100}


def test_a_missing_driver_is_named(monkeypatch):
    monkeypatch.setattr("erbench.tables.databases.postgresql.find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"pip install '.\[postgresql\]'"):
        database_at("postgresql:///crm")


def shows_password(text):
    return any(part in text for part in ("Zq7", "Kv"))


@pytest.mark.slow
def test_no_error_shows_a_password(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    right, frame = server("postgres"), pl.DataFrame({"id": [1], "mail": ["a"]})
    encoded = quote(PASSWORD, safe="")
    in_settings = right.replace(f":{encoded}@", "@") + "&password="
    addresses = [right, server("absent"), server("postgres", "Zq7-wrong"), in_settings + encoded]
    addresses += [right.replace(encoded, raw) for raw in ("Zq7@Kv", "Zq7/Kv", "Zq7%Kv", "Zq7 Kv")]
    addresses += [in_settings + "Zq7&Kv", in_settings + "Zq7&Kv=1", "dbname=crm password=Zq7"]
    addresses += [right.replace("postgresql:", scheme) for scheme in ("postgresql+psycopg:", "mysql:")]
    calls = [
        lambda uri: erbench.resolve(uri, RULES, table="absent"),
        lambda uri: erbench.resolve(uri, RULES),
        lambda uri: erbench.resolve(frame, RULES, out=uri),
        lambda uri: erbench.resolve(frame, RULES, out=uri, out_table="absent.e"),
        lambda uri: erbench.resolve(frame, RULES, merged=uri),
        lambda uri: erbench.resolve(frame, RULES, overrides=Path(uri)),
        lambda uri: erbench.dedupe(uri, query="SELECT nonsense"),
        lambda uri: erbench.clean(uri, "motor", out="checked"),
        lambda uri: erbench.add("store", uri, rules=RULES),
        lambda uri: erbench.add(uri, frame, rules=RULES),
        lambda uri: erbench.resolve(frame, RULES, algorithm="disk-index", store=uri),
        lambda uri: erbench.evaluate(uri, gold=uri),
    ]
    for address in addresses:
        for call in calls:
            with pytest.raises(InputError) as caught:
                call(address)
            shown = "".join(traceback.format_exception(caught.value)) + repr(vars(caught.value))
            assert not shows_password(shown), shown
    with pytest.raises(InputError, match="saves its settings"):
        erbench.run("experiment=own", f"dataset.path='{right}'")
    assert not any(shows_password(str(path)) for path in tmp_path.rglob("*"))


@only_postgresql
def test_commands_neither_print_nor_save_a_password(db, command, write, tmp_path):
    rules = write("rules.yaml", "features: {mail: [mail]}")
    checks = write("checks.yaml", "columns: {mail: {required: true}}")
    saved = "--review", "page.html", "--save-model", "model.json", "--save-pipeline", "pipeline.yaml"
    reading = db, "--table", "people"
    runs = [
        command("resolve", *reading, "--rules", rules, "--out", db, "--out-table", "resolved"),
        command("dedupe", *reading, "--out", db, "--out-table", "deduped", "--cache", "cache", *saved),
        command("add", "store", *reading, "--rules", rules, "--out", db, "--out-table", "added"),
        command("clean", *reading, "--rules", checks, "--out", db, "--out-table", "cleaned"),
        command("clean", *reading, "--rules", checks, "--out", "checked"),
        command("clean", *reading, "--suggest", "--out", "drafted.yaml"),
    ]
    assert [(run.returncode, run.stderr) for run in runs] == [(0, "")] * len(runs)
    assert "eva@/crm_" in runs[0].stdout
    for table in ("resolved", "deduped", "added", "cleaned"):
        assert sql(db, f"SELECT count(*) FROM {table} JOIN people USING (id)") == [(3,)]
    refused = command("add", "other", *reading, "--rules", rules, "--out", db, "--out-table", "people")
    assert "would replace an input" in refused.stderr
    misplaced = command("clean", "people.csv", db, "--rules", checks)
    assert "extra argument" in misplaced.stderr
    texts = [run.stdout + run.stderr for run in (*runs, refused, misplaced)]
    texts += [file.read_text("latin-1") for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(PASSWORD in text or quote(PASSWORD, safe="") in text for text in texts)
