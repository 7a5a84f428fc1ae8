"""The default's first pipes, which rewrite each column as its role and its cells call for."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from erbench.model.roles.role import DATED, ROLES, Role
from erbench.pipeline.corpus import Corpus
from erbench.pipeline.pipe import Pipeline
from erbench.pipeline.prepare.preprocess import Preprocess, as_iso_dates
from erbench.pipeline.workbench import Workbench
from erbench.values.dates import OpenDateError
from erbench.values.knowledge.spellings import ESCAPED, OTHER_ALPHABETS, QUANTITY

_LOOKED_AT = 50_000
_COMPARED = tuple(role for role in ROLES if role != "bookkeeping")


def default_preparation(
    bench: Workbench, roles: Mapping[str, Role], kept: Collection[str]
) -> tuple[list[Preprocess], Corpus]:
    """The default's first pipes, and what they give.

    The `kept` columns stay as they are written, but for their dates. So does one that leaves day and month open.
    """
    corpus = bench.corpus
    sample = corpus.cells.gather_every(len(corpus) // _LOOKED_AT + 1)

    def columns(of: Collection[Role], *patterns: str) -> tuple[str, ...]:
        names = (name for name, role in roles.items() if role in of and name not in kept)
        return tuple(name for name in names if all(sample[name].str.contains(pattern).any() for pattern in patterns))

    def prepared(dates: list[str]) -> tuple[list[Preprocess], Corpus]:
        steps = (
            Preprocess(columns=columns(["bookkeeping"]), remove="(?s).+"),
            Preprocess(columns=tuple(dates), dates=True),
            Preprocess(columns=columns(_COMPARED, ESCAPED), unescape=True),
            Preprocess(columns=columns(_COMPARED, OTHER_ALPHABETS, r"\p{Latin}{3}"), romanise=True),
            Preprocess(columns=columns(["title", "variant", "text"], QUANTITY), units=True),
            Preprocess(columns=columns(["identifier"]), identifiers=True),
            Preprocess(columns=columns(["organisation"]), legal_forms=True),
        )
        pipes = [step for step in steps if step.columns]
        return pipes, bench.run(Pipeline(pipes), is_trial=True).output

    dates = [name for name, role in roles.items() if role in DATED]
    with suppress(OpenDateError):
        return prepared(dates)
    return prepared([name for name in dates if not _is_open(corpus, name)])


def _is_open(corpus: Corpus, name: str) -> bool:
    with suppress(OpenDateError):
        return not as_iso_dates([corpus.coded(name)], [name], corpus)
    return True
