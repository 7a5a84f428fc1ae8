"""Reading cleaning rules, with the files that they include."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from erbench import configs
from erbench.cleaning.format_sampling import Conventions
from erbench.cleaning.schema import ChecksFile
from erbench.core.base_model import naming_the_setting
from erbench.core.yaml_files import read_yaml
from erbench.errors import InputError

ChecksLike = Mapping[str, Any] | str | os.PathLike[str]


class LoadedChecks(NamedTuple):
    """Validated cleaning rules, with their `label` for messages and the `files` that they come from or name."""

    rules: ChecksFile
    """The file merged with all that it includes. Its paths have been joined to their own file's folder."""
    label: str
    files: list[Path]
    upload: Conventions | None = None
    """For a file from the upload page, what its sender has chosen. Such a file may be a corrected rejected.xlsx."""


def load_checks(checks: ChecksLike) -> LoadedChecks:
    """Load cleaning rules from a YAML file, a built-in pack such as `motor`, or a mapping of the file's shape.

    Included files are merged in. Rules that are malformed, conflict or check nothing raise `InputError`.
    """
    merged: dict[str, Any] = {}
    files: list[Path] = []
    label = "rules" if isinstance(checks, Mapping) else str(checks)
    _gather(checks, Path(), merged, files, ())
    with naming_the_setting(label):
        rules = ChecksFile.model_validate(merged)
        if not (rules.columns or rules.unique or rules.business or rules.industry):
            raise InputError("there is nothing to check. Add a section such as `columns: {premium: {type: number}}`.")
    masters = [column.lookup.file for column in rules.columns.values() if column.lookup]
    return LoadedChecks(rules, label, [*files, *map(Path, masters), *(Path(one.file) for one in rules.tables.values())])


def _gather(
    checks: ChecksLike, folder: Path, merged: dict[str, Any], files: list[Path], within: tuple[Path, ...]
) -> None:
    """A file may add to what it includes. It may not change that, or a shared pack could be weakened unseen."""
    label: object = "rules"
    content: Any = checks
    if not isinstance(checks, Mapping):
        label = path = (
            folder / checks if (folder / checks).exists() else configs.group("checks").get(str(checks), folder / checks)
        )
        if path.resolve() in within:
            raise InputError(
                "this file includes itself, directly or through others.", "Remove one `include`.", path=path
            )
        if path.resolve() in files:
            return
        files.append(path.resolve())
        content, folder, within = read_yaml(path, "rule file"), path.parent, (*within, path.resolve())
    with naming_the_setting(label):
        if not isinstance(content, Mapping):
            raise InputError("cleaning rules need a section such as `columns: {premium: {type: number}}`.")
        file = ChecksFile.model_validate({name: part for name, part in content.items() if part != ""})
    for included in file.include:
        _gather(included, folder, merged, files, within)
    declared = file.model_dump(exclude_unset=True, exclude={"include"})
    for table in (
        *declared.get("tables", {}).values(),
        *(column.get("lookup") for column in declared.get("columns", {}).values()),
    ):
        if table:
            table["file"] = str(folder / table["file"])
    with naming_the_setting(label):
        for section, part in declared.items():
            if not isinstance(part, dict):
                merged[section] = (*merged.get(section, ()), *part)
            elif section == "columns":
                for column, settings in part.items():
                    _add(merged.setdefault(section, {}).setdefault(column, {}), settings, f"columns.{column}")
            else:
                _add(merged.setdefault(section, {}), part, section)


def _add(known: dict[str, Any], new: dict[str, Any], place: str) -> None:
    for name, value in new.items():
        if known.setdefault(name, value) != value:
            raise InputError(
                "an included file sets this otherwise.",
                "Drop it, or add a rule of another name.",
                setting=f"{place}.{name}",
            )
