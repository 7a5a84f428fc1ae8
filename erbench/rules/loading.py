"""Reading a rule file, with errors that name the setting."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from erbench import configs
from erbench.core.base_model import naming_the_setting
from erbench.core.yaml_files import read_yaml
from erbench.errors import InputError
from erbench.rules.build import build_rules
from erbench.rules.rule_set import Rules

RulesLike = Rules | Mapping[str, Any] | str | os.PathLike[str]


def load_rules(rules: RulesLike, folder: Path | None = None) -> Rules:
    """Load and validate matching rules. A fault in them raises an `InputError` that names the setting.

    - `rules`: a YAML file, the name of a built-in rule set such as `case7`, or a mapping of the file's shape.
      `Rules` that are already loaded are returned as they are.
    - `folder`: where a mapping's lookup tables and Python code are looked for; by default the working directory.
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


def _checked(content: Any, path: Path | None, folder: Path) -> Rules:
    label = path or "rules"
    if not isinstance(content, dict):
        raise InputError("rules need a section such as `features: {ssn: [ssn]}`.", path=label)
    with naming_the_setting(label):
        return build_rules(content, path, folder)
