"""Reading a rule file, with errors that name the setting."""

import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import yaml

from erbench import configs
from erbench.core.base_model import naming_the_setting
from erbench.errors import InputError
from erbench.rules.build import build_rules
from erbench.rules.rule_set import Rules
from erbench.tables.encoding import read_text

RulesLike = Rules | Mapping[str, Any] | str | os.PathLike[str]
_LARGEST, _DEEPEST, _MOST_VALUES = 1 << 20, 30, 100_000


def load_rules(rules: RulesLike, folder: Path | None = None) -> Rules:
    """Load and validate matching rules. A fault in them raises an `InputError` that names the setting.

    Args:
        rules: A YAML file, the name of a built-in rule set such as `case7`, or a mapping of the file's shape.
            `Rules` that are already loaded are returned as they are.
        folder: Where a mapping's lookup tables and Python code are looked for; by default the working directory.
            Those of a file are looked for beside it.

    >>> rules = load_rules({"features": {"phone": ["phone"], "person": ["born", {"soundex": "name"}]}})
    >>> [feature.name for feature in rules.features]
    ['phone', 'person']
    >>> rules.columns
    ('phone', 'born', 'name')
    """
    if isinstance(rules, Rules):
        return rules
    if isinstance(rules, Mapping):
        return _checked(dict(rules), None, folder or Path.cwd())
    path = Path(rules)
    if not path.exists():
        path = configs.group("rules").get(str(rules), path)
    return _checked(read_yaml(path, "rule file"), path, path.absolute().parent)


class _AsWritten(yaml.BaseLoader):
    """Every scalar stays text, so `0000` is not 0 and a column may be called `no`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:  # YAML would keep the last one, and so drop a feature unseen
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} stands twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return mapping


def read_yaml(path: Path, kind: str) -> Any:
    """Parse a YAML file, keeping every scalar as text. `kind` is what messages call it, such as "rule file".

    A file that is missing, malformed, too large or too deeply nested, or that repeats a key, raises `InputError`.
    """
    if not path.is_file():
        raise InputError(f"{path}: there is no such {kind}.")
    if path.stat().st_size > _LARGEST:
        raise InputError(f"{path}: a {kind} may have {_LARGEST >> 20} MB. Put long lists in files of their own.")
    try:
        _refuse_expansion(text := read_text(path), path)
        return yaml.load(text, _AsWritten)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: {error.problem}. Mend the YAML; indent with spaces only.") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path}: this is not a {kind} in YAML.") from None


def _refuse_expansion(text: str, path: Path) -> None:
    """A few aliases can stand for billions of values. They are counted here before any is made."""
    sizes: dict[str | None, int] = {}
    open_ones: list[tuple[str | None, int]] = []
    total = 0
    for event in yaml.parse(text, _AsWritten):
        if isinstance(event, yaml.CollectionStartEvent):
            open_ones.append((event.anchor, total))
            sizes[event.anchor] = _MOST_VALUES  # until it ends, an alias of it would stand in itself
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_ones.pop()
            sizes[anchor] = total - before
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(open_ones) > _DEEPEST:
            raise InputError(f"{path}: its brackets and sections are nested over {_DEEPEST} deep, which is the limit.")
        if total > _MOST_VALUES:
            raise InputError(f"{path}: with its aliases it has over {_MOST_VALUES:,} values, which is the limit.")


def _checked(content: Any, path: Path | None, folder: Path) -> Rules:
    label = path or "rules"
    if not isinstance(content, dict):
        raise InputError(f"{label}: rules need a section such as `features: {{ssn: [ssn]}}`.")
    with naming_the_setting(label):
        return build_rules(content, path, folder)
