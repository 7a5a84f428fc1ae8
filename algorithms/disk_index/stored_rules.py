"""A store's rules: which it can keep, and getting them back."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from erbench.algorithms.disk_index.store import Store
from erbench.errors import InputError
from erbench.features.conditions.bayes import Bayes, GeneralBayes
from erbench.features.conjunction import conditions_of
from erbench.rules import Rules, load_rules
from erbench.rules.schema import RuleFile
from erbench.values.conventions import CLEAR_LEAD, SURE_LEAD


def save_rules(store: Store, rules: Rules) -> None:
    """Record the rules in a new store. Refuses those whose entities could not be kept up to date by merging."""
    for feature in rules.all_features:
        if any(isinstance(condition, Bayes | GeneralBayes) for condition in conditions_of(feature) or ()):
            raise InputError(
                "a store cannot keep `bayes`, whose answers change with every record.",
                "Use equality, with the dummy values under `also_missing`.",
                setting=f"features.{feature.name}",
            )
    if rules.overlap or rules.bridges_below or rules.split or rules.pair:
        raise InputError("A store cannot keep `overlap`, `split` or `pair`, but for a model's split. Drop it.")
    if rules.definition is None:
        raise InputError("A store keeps only what a rule file says, and no entities to start from. Drop the store.")
    _keep(store, rules)


def rules_of(store: Store, given: Rules | None) -> Rules:
    """The rules for adding to a store: its own, or the `given` ones if they mean the same.

    Other rules, or user code or a model that has changed, raise `InputError`. Old and new records must meet under the
    same rules, or the entities would not be those of a full rerun.
    """
    facts = store.facts
    rules = given or load_rules(facts["rules"], _folder_of_files(store))
    if not rules.definition or _meaning(facts["rules"]) != _meaning(rules.definition):
        raise InputError(
            "it was made with other rules.",
            "Leave out --rules, or give all its files with --rebuild.",
            path=store.folder,
        )
    for name, digest in _code_of(rules).items():
        if facts["code"].get(name) != digest:
            raise InputError(
                f"{name} has changed since it was made.",
                "Undo that, or give all its files with --rules and --rebuild.",
                path=store.folder,
            )
    _keep(store, rules)
    if store.old and not store.is_new:  # its cells were read by this lead, and must stay readable
        facts["lead"] = CLEAR_LEAD
    return replace(rules, lead=facts.get("lead", SURE_LEAD))


def _keep(store: Store, rules: Rules) -> None:
    folders = [code.folder for code in rules.user_code] + [saved.folder for saved in rules.models]
    folder = str(folders[0].absolute()) if folders else None
    store.facts |= {"rules": rules.definition, "code": _code_of(rules), "code_folder": folder}
    if rules.models:
        way = os.path.relpath(folders[0].resolve(), store.folder.resolve())
        store.facts["models"] = {"names": [saved.name for saved in rules.models], "folder": way}


def _folder_of_files(store: Store) -> Path:
    """Where the rules' files are: as far from the store as they last were, if its models are there, or else unmoved."""
    if models := store.facts.get("models"):
        from erbench.core.provenance import file_digest  # slow to import

        folder, digests = Path(store.folder, models["folder"]).resolve(), store.facts["code"]
        if all((folder / name).is_file() and file_digest(folder / name) == digests[name] for name in models["names"]):
            return folder
    return Path(store.facts["code_folder"] or ".")


def _meaning(definition: Mapping[str, Any]) -> tuple[object, ...]:
    """`sources` may grow with the files. Tables are numbered by feature, so their order counts."""
    file = RuleFile.model_validate(definition)
    settings = {name: value for name, value in file if name not in ("sources", "merge", "identifiers", "keep")}
    return settings, [*file.derive], [*file.features]


def _code_of(rules: Rules) -> dict[str, str]:
    of_models = {model.name: model.digest() for model in rules.models}
    return {code.name: code.digest() for code in rules.user_code} | of_models
