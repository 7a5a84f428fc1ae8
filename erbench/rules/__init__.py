"""The rule file: which records match."""

from erbench.rules.loading import RulesLike, load_rules
from erbench.rules.rule_set import Rules

__all__ = ["Rules", "RulesLike", "load_rules"]
