"""The compiled tests of a column, held to the definition on single cells."""

import random

import pyarrow as pa
import pytest

from erbench.cleaning.checks.cell_checks import CellChecker, today
from erbench.cleaning.checks.column_checks import ColumnChecker
from erbench.cleaning.checks.fast_paths import FastPath
from erbench.cleaning.schema import ColumnRule
from erbench.values.column_format import ColumnFormat
from erbench.values.dates import DateConvention
from erbench.values.missing import Markers

PIECES = [*"0123456789" * 3, *".,-+ e'\u00a0\té\u00ad\u200b٤２", "e\u0301", "nan", "N/A", "inf", "Unknown", "000"]
MARKED = [
    *("0000", "000-000-0000", "+1 000 0000", "1.5E+11", "4.47701E+11", "19000101", "99991231", "999", "José", "jo"),
    *("#REF!", "#ref!", "Err:502", "??", "—", "¿?", "not  known", "Not\tKnown", "n\u00ad/a", "un\u00adknown", "(NULL)"),
    *("1900-01-01", "01.01.1900", "9999-12-31", "31.12.9999", "1900-01-01 00:00:00", "1900-01-01 00:01", "NaT", "Nat"),
    *("NoReply@x.org", "test@test.com", "0.1000000000000000055", "500.00000000000000001", "1,000.0000000000000001"),
]


def random_cells():
    rng = random.Random(1)
    cells = ["".join(rng.choices(PIECES, k=rng.randint(0, 6))) for _ in range(2500)]
    cells += [str(rng.randrange(10 ** rng.randint(13, 40))) for _ in range(100)]
    cells += [f"{rng.uniform(-600, 600):.{rng.randint(10, 18)}f}" for _ in range(200)]
    for _ in range(800):
        day, month = (str(rng.randrange(most)).zfill(rng.choice([1, 2, 2, 2, 2, 4])) for most in (33, 14))
        year = str(rng.choice([rng.randrange(2100), 2000, 2001, 2002])).zfill(rng.choice([1, 2, 4]))
        clock = f"{rng.choice('T  ')}{rng.randrange(26):02}:{rng.randrange(62):02}"
        clock += rng.choice(["", f":{rng.randrange(62):02}", f":07.{rng.randrange(10 ** rng.randint(1, 8))}"])
        clock += rng.choice(["", "", "", "Z", "+00:00", "-05:30", " pm"])
        cells += [one + rest for one in (f"{year}-{month}-{day}", f"{day}.{month}.{year}") for rest in ("", clock)]
    return [*cells, *MARKED, "500", "2001-12-31 23:59:59", "2002-01-01 00:00", None]


def day_first(kind, format=None):
    return ColumnFormat(kind, dates=DateConvention(format, ("dmy",)), format=format or "%d.%m.%Y")


@pytest.mark.parametrize(
    ("rule", "column_format"),
    [
        ({"required": True}, ColumnFormat("text")),
        ({"required": True, "length": [2, 5]}, ColumnFormat("text")),
        ({"pattern": r"[\d.]+\w?"}, ColumnFormat("text")),
        ({"pattern": r"[0-5]\d{3}"}, ColumnFormat("text")),
        ({"allowed": ["0000", *map(str, range(0, 999, 3))]}, ColumnFormat("text")),
        ({"type": "integer", "min": 0}, ColumnFormat("integer")),
        ({"type": "number", "min": "500.00000000000000001"}, ColumnFormat("number", (".",))),
        ({}, ColumnFormat("number", (".",))),
        *(
            ({"type": "number", "max": 500}, ColumnFormat("number", (mark,), is_grouped=is_grouped))
            for mark in ".,"
            for is_grouped in (False, True)
        ),
        ({"type": "date", "min": "2001-01-01"}, ColumnFormat("date")),
        ({"format": "%d.%m.%Y"}, day_first("date", "%d.%m.%Y")),
        ({"type": "datetime", "min": "2000-06-01 12:00+02:00", "max": "2001-12-31"}, ColumnFormat("datetime")),
        ({"type": "datetime"}, day_first("datetime")),
        *(({"format": one}, day_first("datetime", one)) for one in ("%d.%m.%Y %H:%M", "%Y-%m-%dT%H:%M:%S.%fZ")),
    ],
)
def test_the_fast_path_agrees_with_the_definition(rule, column_format):
    cells, markers = random_cells(), Markers.of(None, ["999", "José"])
    cell_checker = CellChecker(ColumnRule(**rule), column_format, markers, None, today())
    column, array = ColumnChecker(cell_checker), pa.array(["x", *cells], pa.large_string())[1:]
    fast = column.judged(array)
    plain = column.from_verdicts([cell_checker.judge_and_vet_suggestions(cell) for cell in cells])

    def said(verdicts):
        faults = {name: (own.rows.tolist(), own.sure_fixes().tolist()) for name, own in verdicts.faults.items()}
        in_full = [None] * len(cells) if verdicts.in_full is None else verdicts.in_full.to_pylist()
        return verdicts.values().to_pylist(), faults, verdicts.missing, verdicts.unreadable, in_full

    assert said(fast) == said(plain)
    assert fast.coded is None
    repeating = ColumnChecker(cell_checker)
    repeating.judged(pa.repeat(array[0], 1000))  # after which it takes only the distinct cells to the fast path
    assert said(repeating.judged(array)) == said(plain)
    assert FastPath(cell_checker)(array)[0].any()
