"""What the harness tells the process of one run."""

from pathlib import Path
from typing import Any, NamedTuple


class JobSpec(NamedTuple):
    """One call for `python -m erbench.experiments.worker` to make and measure.

    It travels as a pickled plain tuple, which the worker of another revision must be able to read. So these fields
    and their order are fixed, and none holds an object of erbench's.
    """

    function: str
    """As `module:function`."""
    options: dict[str, Any]
    is_tool: bool
    """Whether the function is called with the files, or is an algorithm and runs inside `resolve`."""
    task_input: Any
    """What the study gives beside the data. For an algorithm, that is the rules or the path of their file."""
    data: Path | str
    out: Path | str
    """Paths, or URIs."""
    warm: bool
    """Whether an algorithm's kernels are loaded before the clock starts."""
    grace: float
    """Seconds in which to cancel remote jobs, once told to stop."""
