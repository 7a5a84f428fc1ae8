"""docs/model.md works through one pair, with the numbers that the model really gives it."""

import re
import subprocess
import sys

import pytest

import erbench
from doc_examples import ROOT, run

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs/model.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def people(tmp_path):
    erbench.generate("persons", 2000, out=tmp_path / "people.csv")


def test_the_page_shows_what_explain_prints(tmp_path):
    command = re.search(r"(?m)^erbench (explain .*)", PAGE)[1]
    assert re.search(r"(?s)```text\n(.*?)```", PAGE)[1] in run(command.split(), tmp_path)


def test_the_tables_hold_every_row_that_the_script_prints(tmp_path):
    script = re.search(r"(?s)# one_pair.py\n(.*?)```", PAGE)[1]
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    rows = done.stdout.splitlines()
    assert rows
    assert [row for row in rows if row not in PAGE.splitlines()] == []
