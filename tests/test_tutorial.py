"""The folder that the tutorial sends its reader to holds the files that the page shows. test_docs runs the page."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_folder_has_each_file_as_the_page_shows_it():
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    [folder] = re.findall(r"(?m)^cd (\S+)$", page)
    shown = dict(re.findall(r"(?s)```\w+\n# (\S+)\n(.*?)```", page))
    assert shown
    assert {name: (ROOT / folder / name).read_text(encoding="utf-8") for name in shown} == shown
