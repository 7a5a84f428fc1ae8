"""Every example in the docs runs and prints what it shows, and every page can be found."""

import re

import pytest

from doc_examples import ROOT, run_examples

PAGES = sorted((ROOT / "docs").glob("*.md"))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.slow] * (page.stem not in ("tutorial", "rules")))
        for page in PAGES
        if page.stem not in ("extending", "own-code")  # test_project runs those
    ],
)
def test_examples(page, tmp_path):
    run_examples(page.read_text(encoding="utf-8"), tmp_path)


def test_the_index_lists_every_page():
    listed = re.findall(r"\]\(([\w-]+\.md)", (ROOT / "docs/README.md").read_text(encoding="utf-8"))
    assert {*listed, "README.md"} == {page.name for page in PAGES}


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *PAGES]:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8")) if heading else []
            assert not heading or heading in [
                re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings
            ], target
