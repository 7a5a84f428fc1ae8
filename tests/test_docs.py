"""The docs' examples work, their links lead somewhere, and the index and the reference leave nothing out.

Examples are run, and must print what they show. Those that need a cluster, a person or many minutes are only parsed.
doc_examples.py has the rules. Tables of figures must be those that doc_tables.py works out from the recorded runs.
"""

import re

import pytest

import erbench
import erbench.pipeline
from doc_examples import ROOT, run_examples
from doc_tables import MARKED_TABLE, with_recorded_rows

PAGES = sorted((ROOT / "docs").glob("*.md"))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.slow] * (page.stem not in ("tutorial", "rules")))
        for page in PAGES
        if page.stem not in ("extending", "own-code")  # test_project runs those
    ],
)
def test_examples(page, request, tmp_path):
    if page.stem == "studies":
        request.getfixturevalue("quick_java")
    run_examples(page.read_text(encoding="utf-8"), tmp_path)


def test_tables_are_those_of_the_recorded_runs():
    for page in [ROOT / "README.md", *PAGES]:
        text = page.read_text(encoding="utf-8")
        assert text.count("<!-- from the runs") == len(MARKED_TABLE.findall(text)), page.name
        assert text == with_recorded_rows(text), f"{page.name}: run `python tests/doc_tables.py`"


def test_the_index_lists_every_page():
    listed = re.findall(r"\]\(([\w-]+\.md)", (ROOT / "docs/README.md").read_text(encoding="utf-8"))
    assert {*listed, "README.md"} == {page.name for page in PAGES}


def test_the_reference_has_every_public_name():
    pages = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/reference/*.rst"))
    listed = re.findall(r"\.\. auto\w+:: (?:erbench\.pipeline\.)?(\w+)", pages)
    assert {*erbench.__all__, *erbench.pipeline.__all__} <= set(listed)


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8")) if heading else []
            assert not heading or heading in [
                re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings
            ], target
