"""Sphinx's settings. The source folder is the repository's root, so that links to the README and to results/ work."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from pygments.lexers import TextLexer
from sphinx.pycode import ModuleAnalyzer

project = html_title = "erbench"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx_copybutton"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**"]
exclude_patterns = [".*", "*env", "outputs"]  # large folders, which Sphinx would otherwise walk through

myst_heading_anchors = 4
smartquotes = False  # it would turn the -- of an option into a dash
default_role = "literal"  # docstrings mark code as Markdown does
autodoc_default_options = {"members": True, "undoc-members": True, "member-order": "bysource"}
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_copy_source = html_show_copyright = False
copybutton_exclude = ".gp, .go"  # prompts and output


def navigation():
    """The sidebar: a group for each section of the manual's index, with the page that starts each row of its table."""
    index = Path(__file__).with_name("README.md").read_text(encoding="utf-8")
    groups = ["docs/README"]
    for section in index.split("\n## ")[1:]:
        pages = [f"{title} <docs/{page}>" for title, page in re.findall(r"(?m)^\| \[(.*?)\]\((.*?)\)", section)]
        groups.append("\n".join([f":caption: {section.splitlines()[0]}", *pages]))
    return "".join(f"```{{toctree}}\n:hidden:\n{group}\n```\n" for group in groups)


def commands():
    """Every command's help as Markdown, from Typer's own generator, without its title and its list of commands."""
    line = [sys.executable, "-m", "typer", "erbench.cli", "utils", "docs", "--name", "erbench"]
    page = subprocess.run(line, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    return page[page.index("\n## ") :]


def append_generated(app, name, source):
    """Add to a page what only the site has, so that the files stay plain Markdown."""
    if generate := {"README": navigation, "docs/reference/commands": commands}.get(name):
        source[0] += "\n" + generate()


def list_settings(app, kind, name, cls, options, lines):
    """Add a pipe's settings to its docstring. autodoc would show pydantic's validators and no defaults."""
    if kind != "class" or not getattr(cls, "model_fields", None):
        return
    docs = {}
    for base in reversed([base for base in cls.__mro__ if base.__module__.startswith("erbench.")]):
        attributes = ModuleAnalyzer.for_module(base.__module__).find_attr_docs()
        docs |= {setting: " ".join(text) for (owner, setting), text in attributes.items() if owner == base.__name__}
    lines += ["", ".. rubric:: Settings"]
    for setting, field in cls.model_fields.items():
        default = "" if field.is_required() or field.default_factory else f"={field.default!r}"
        lines += ["", f"- `{setting}{default}`" + (f": {docs[setting]}" if setting in docs else "")]
    lines.append("")


def drop_field_numbers(app, kind, name, member, options, lines):
    """Python gives this docstring to each field of a named tuple that has none."""
    lines[:] = [line for line in lines if not line.startswith("Alias for field number")]


def copy_front_page(app, error):
    """Web servers look for index.html."""
    if not error:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app):
    app.add_lexer("csv", TextLexer)
    app.connect("source-read", append_generated)
    app.connect("autodoc-process-docstring", list_settings)
    app.connect("autodoc-process-docstring", drop_field_numbers)
    app.connect("build-finished", copy_front_page)
