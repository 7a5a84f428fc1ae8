"""What the runner and the report ask of a study, and how one is found by name."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from erbench.core import named_code
from erbench.errors import InputError, suggest
from erbench.experiments.runner.competitor import Competitor, load_competitors
from erbench.experiments.runner.config import Experiment
from erbench.experiments.runner.runs_file import Run

if TYPE_CHECKING:
    from erbench.experiments.report.plots import Drawing, Plot
    from erbench.experiments.report.report_table import ReportTable
    from erbench.experiments.report.result_rows import ResultRow


@dataclass(frozen=True, kw_only=True)
class Problem:
    """One data set and one task on it, which every competitor is given."""

    case: str
    """The name of the task, such as that of a rule set."""
    dataset: str
    records: int
    data: Path
    """A file, or a folder that holds nothing else. A competitor gets it in a folder of its own."""
    gold: Path | None = None
    """The right answer, in any form that the study reads. It may be `data` itself."""
    gold_columns: Collection[str] = ()
    """The columns that give the answer away, and that no competitor's copy has. `data` is then a Parquet file."""
    tag: Mapping[str, Any] = field(default_factory=dict)
    """What is recorded of the data. Its `content` identifies the data, and is by default a digest of the bytes."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """Digests of any other files that the task depends on. A change in one makes its runs new."""
    keywords: Mapping[str, Any] = field(default_factory=dict)
    """A value for each of the study's `keywords`. A path is that of a Parquet file within the folder `data`."""
    repeat: int | None = None
    """Where the study draws the data anew for each repeat, the one that this is. They share a `content` in `tag`."""

    def keywords_for(self, competitor: Competitor) -> dict[str, Any]:
        """Those of the `keywords` that a competitor asks for, with whole paths."""
        values = {name: self.keywords[name] for name in competitor.keywords}
        return {name: self.data / value if isinstance(value, Path) else value for name, value in values.items()}


class Study(ABC):
    """A kind of experiment: its data, what it measures of an answer, and its tables and figures.

    A subclass sets `gives`, and defines `problems` and `measure`. Its constructor refuses whatever can be known to
    fail, so that this happens before the first run. The class methods see recorded runs alone, since a report is
    also drawn with no experiment at hand.
    """

    gives: ClassVar[Collection[str]]
    """The kinds of task input that it has. Every competitor must take one of them."""
    keywords: ClassVar[Collection[str]] = ()
    """What else it hands to a tool that has a parameter of that name, or to a command that has it in braces."""
    optional_figures: ClassVar[Collection[str]] = ()
    """The names that it adds to `growth` for an experiment's `figures`."""
    reads_own_files: ClassVar[bool] = False
    """Whether it takes `dataset.gold`, and a list as `dataset.path`."""
    case_means: ClassVar[str] = "A case is one task, which every competitor is given."
    """What its report says of the word `case`."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.competitors: dict[str, Competitor] = {}
        for name, config in experiment.algorithms.items():
            self.competitors |= load_competitors(name, config, self.gives, self.keywords)
        if not self.reads_own_files and (experiment.dataset.gold or isinstance(experiment.dataset.path, list)):
            raise InputError(
                f"dataset: the study {experiment.study!r} takes no gold and no list of files. "
                "For those, choose experiment=own or experiment=quality."
            )
        if not self.competitors:
            raise InputError("Nothing to run: choose an `algorithm`.")
        known = ["growth", *self.optional_figures]
        if unknown := [name for name in experiment.figures if name not in known]:
            raise InputError(f"figures: this study has no figure {unknown[0]!r}. {suggest(unknown[0], known)}")

    def competitors_at(self, workers: int | None, records: int | None = None) -> dict[str, Competitor]:
        """The competitors that run on a cluster of this size and, if it is given, on this number of records."""
        least, most = self.experiment.least_records, self.experiment.most_records
        return {
            name: competitor
            for name, competitor in self.competitors.items()
            if bool(competitor.declared.runtime and self.experiment.cluster.workers) == bool(workers)
            and (records is None or least.get(competitor.entry, 0) <= records <= most.get(competitor.entry, records))
        }

    @abstractmethod
    def problems(self, folder: Path, workers: int | None) -> Iterator[Problem]:
        """Yield the problems for one size of cluster, smaller inputs first, making any files in the empty `folder`.

        A problem's files are needed only until the next is asked for.
        """

    @abstractmethod
    def measure(self, run: Run, problem: Problem, answer: Path) -> None:
        """Read what a competitor wrote, and fill in the run's `scores`, `counters` or `fingerprint`.

        Runs that have a fingerprint are judged against the oracle or each other. One that has none stays `ok`.
        An `InputError` says what is wrong with the answer, and makes the run `failed`.
        """

    def task_input(self, problem: Problem, takes: str) -> Any:
        """A competitor's second argument, as plain data. The `problem` is as the competitor sees it, with no gold."""
        return None

    def question(self, problem: Problem, competitor: Competitor) -> str | None:
        """What a competitor is asked, as text, or None if any answer will do. Those asked the same must agree."""
        return ""

    def oracle(self, problem: Problem) -> str | None:
        """The fingerprint of the right answer, if the study can work it out. It is asked once for each problem."""
        return None

    def prepare(self, problem: Problem) -> None:  # noqa: B027
        """Do what must come before a problem's first run and off its clock, such as compiling."""

    @classmethod
    def all_records(cls, experiment: Experiment) -> int:
        """The number that `records=all` stands for."""
        raise InputError("records: `all` is for a file and its rules. Give a number, as in records=1000.")

    @classmethod
    def tables(cls, results: "Sequence[ResultRow]") -> "Iterable[ReportTable]":
        """The study's own tables, from its runs that ended `ok`. The report adds those of time and memory."""
        return ()

    @classmethod
    def figures(cls, results: "Sequence[ResultRow]") -> "Iterable[Drawing | Plot]":
        """The study's own figures, from its runs that ended `ok`. The report adds those of growth and scaling."""
        return ()

    @classmethod
    def answers(cls, results: "Sequence[ResultRow]") -> Iterable[str]:
        """The sentences with which its report starts. The report adds who was wrong, and who is the fastest."""
        return ()

    @classmethod
    def describe_case(cls, run: Run) -> str:
        """What a run's case is, for someone who has only the report."""
        return ""

    @classmethod
    def heading(cls, run: Run) -> str:
        """The start of the line that is printed for a run."""
        return f"{run.dataset:<24}"

    @classmethod
    def remark(cls, run: Run) -> str:
        """What the line that is printed for a run shows after its time and memory, such as its main score."""
        return ""


@cache
def built_in_studies() -> dict[str, str]:
    """The module of each built-in study, by the name that a config calls it. Nothing is imported."""
    package = Path(__file__).parents[1]
    files = sorted(file.relative_to(package).with_suffix("") for file in (package / "studies").rglob("*_study.py"))
    return {file.name.removesuffix("_study"): ".".join(["erbench.experiments", *file.parts]) for file in files}


def find_study(name: str) -> type[Study]:
    """The class behind a built-in study's name, or behind `module:Class`, which runs that module."""
    known = built_in_studies()
    if ":" in name:
        candidates = [named_code.find(name)]
    elif name in known:
        members = vars(import_module(known[name])).values()
        candidates = [member for member in members if getattr(member, "__module__", None) == known[name]]
    else:
        raise InputError(f"study: there is no study {name!r}. {suggest(name, known)}")
    for candidate in candidates:
        if isinstance(candidate, type) and issubclass(candidate, Study):
            return candidate
    raise InputError(f"study: {name!r} is no subclass of Study. docs/extending.md shows one.")
