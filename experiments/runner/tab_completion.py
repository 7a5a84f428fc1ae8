"""Tab completion for `erbench run`. Hydra finds the words, but its own script cannot call a subcommand."""

import re
from collections.abc import Sequence

from erbench.errors import InputError

_INSTALL = """\
_erbench_run() {
    local line=${COMP_LINE:0:COMP_POINT}
    [[ ${COMP_WORDS[1]} == run && $COMP_CWORD -gt 1 ]] || return 0
    COMPREPLY=($(COMP_LINE=$line "$1" run -sc query=bash 2>/dev/null))
    # The shell replaces only what follows the last = of a word.
    [[ ${line##* } == *=* && $COMP_WORDBREAKS == *=* ]] && COMPREPLY=("${COMPREPLY[@]#*=}")
    return 0
}
complete -o nospace -o default -F _erbench_run erbench"""
_SCRIPTS = {"install=bash": _INSTALL, "uninstall=bash": "complete -r erbench; unset -f _erbench_run"}


def asks_for_completion(arguments: Sequence[str]) -> bool:
    """Whether a command line has Hydra's flag for completion."""
    return not {"-sc", "--shell-completion"}.isdisjoint(arguments)


def completion_script(arguments: Sequence[str]) -> str | None:
    """The script for the shell that `-sc install=bash` or `uninstall=bash` asks for, or None for a query."""
    request = next((word for word in arguments if word.startswith(("install=", "uninstall="))), None)
    if request and request not in _SCRIPTS:
        raise InputError(f'{request}: completion is for bash. Run eval "$(erbench run -sc install=bash)".')
    return _SCRIPTS[request] if request else None


def for_hydra(line: str) -> tuple[str, list[str]]:
    """A line that is being typed as Hydra expects it, with no subcommand; and the flags that its query must get.

    >>> for_hydra("erbench run --config-dir study exp")
    ('erbench --config-dir study exp', ['--config-dir', 'study'])
    """
    folder = re.search(r"\s(?:--config-dir|-cd)[ =](\S+)\s", line)
    return re.sub(r"^.*?\srun(?=\s|$)", "erbench", line), ["--config-dir", folder[1]] if folder else []
