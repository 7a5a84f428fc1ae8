"""From Hydra's overrides to a checked `Experiment`."""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, cast

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from erbench import configs
from erbench.errors import InputError, suggest, without_passwords
from erbench.experiments.runner.config import AlgorithmConfig, Experiment
from erbench.experiments.runner.execution.cluster_sites import check_cluster
from erbench.experiments.runner.study import find_study
from erbench.experiments.runner.tab_completion import with_completion


@dataclass
class _Schema(Experiment):
    # Hydra cannot add an entry to a typed mapping from the command line, so `_checked` types these.
    algorithms: dict[str, Any] = field(default_factory=dict)


ConfigStore.instance().store("schema", _Schema)


def compose(overrides: Sequence[str] = (), config_dir: Path | None = None) -> Experiment:
    """The experiment that these overrides make of the built-in configs and those in `config_dir`.

    Bad ones raise `InputError`.
    """
    _refuse_passwords(overrides)
    if config_dir:
        if not config_dir.is_dir():
            raise InputError(f"there is no folder {config_dir}.", setting="--config-dir")
        address = QuotedString(f"file://{config_dir.resolve()}", Quote.single).with_quotes()
        overrides = [*overrides, f"hydra.searchpath=[{address}]"]
    with _as_input_errors(), hydra.initialize_config_module("erbench.configs", version_base="1.3"):
        return _checked(hydra.compose("config", list(overrides)))


class FinishedJob(NamedTuple):
    """An experiment that Hydra has run, and what its job returned."""

    number: int
    experiment: Experiment
    is_well: bool
    multirun: Path | None
    """The folder of the multirun that it was part of."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Hydra drops what jobs return. But a launcher unpickles it in the command's process, which notes it so."""
        return _note_finished, tuple(self)


_finished: dict[int, FinishedJob] = {}


def _note_finished(number: int, experiment: Experiment, is_well: bool, multirun: Path | None) -> FinishedJob:
    _finished[number] = FinishedJob(number, experiment, is_well, multirun)
    return _finished[number]


def under_hydra(job: Callable[[Experiment], bool], arguments: Sequence[str]) -> list[FinishedJob]:
    """Make these arguments the process's command line and hand it to Hydra, so that all its flags work as usual.

    A launcher may call `job` in other processes. What each call returned comes back all the same.
    """
    _refuse_passwords(arguments)
    if (for_hydra := with_completion(arguments)) is None:
        return []
    sys.argv = ["erbench run", *for_hydra]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # or Hydra prints errors in its own way, and exits with 1
    if sys.version_info >= (3, 14):  # whose argparse refuses a help text that Hydra 1.3 makes only on demand
        ArgumentParser._check_help = lambda parser, action: None

    @hydra.main("pkg://erbench.configs", "config", version_base="1.3")
    def main(config: DictConfig) -> FinishedJob:
        settings, number, multirun = HydraConfig.get(), 0, None
        if settings.mode == RunMode.MULTIRUN:
            number, multirun = settings.job.num, Path(settings.sweep.dir)
            # Hydra has saved the settings here, secrets and all. The empty file still marks the folder as a multirun's.
            (multirun / "multirun.yaml").write_bytes(b"")
        experiment = _checked(config)
        if multirun:
            experiment.out = os.path.relpath(settings.runtime.output_dir)
        return _note_finished(number, experiment, job(experiment), multirun)

    _finished.clear()
    with _as_input_errors():
        main()
    return [_finished[number] for number in sorted(_finished)]


def _refuse_passwords(overrides: Sequence[str]) -> None:
    if any("postgres" in word and without_passwords(word) != word for word in overrides):
        raise InputError("An experiment saves its settings, so they may hold no password. Export the table to a file.")


def _checked(config: DictConfig) -> Experiment:
    experiment = cast(Experiment, OmegaConf.to_object(config))
    for name, settings in experiment.algorithms.items():
        if not isinstance(settings, dict) or bool(settings.get("function")) == bool(settings.get("command")):
            setting = f"algorithms.{name}"
            raise InputError(
                f"name its function, as in +{setting}.function=module:function, or else its command, as in "
                f"\"+{setting}.command=[node,match.js,'{{input}}','{{out}}']\".",
                setting=setting,
            )
        typed = OmegaConf.merge(OmegaConf.structured(AlgorithmConfig), settings)
        experiment.algorithms[name] = cast(AlgorithmConfig, OmegaConf.to_object(typed))
    if cast(dict[str, Any], OmegaConf.to_container(config))["records"] != "${ladder.${size.name}}":
        experiment.own_ladders = {}  # `records` was given, and overrides every ladder
    if experiment.records == "all":
        experiment.records = find_study(experiment.study).all_records(experiment)
    records = experiment.records if isinstance(experiment.records, list) else [experiment.records]
    if not records or not all(isinstance(count, int) and count > 0 for count in records):
        raise InputError("give a whole number above 0 or a list of them, as in records=[1000,2000].", setting="records")
    experiment.records = sorted(set(records))
    positive = {
        "size.repeats": experiment.size.repeats,
        "size.timeout": experiment.size.timeout,
        "size.memory_mb": experiment.size.memory_mb,
        "dataset.replica_records": experiment.dataset.replica_records,
        "dataset.population": experiment.dataset.population,
        "sweep.most_records": experiment.sweep.most_records,
        "records_per_worker": experiment.records_per_worker,
        "cluster.workers": min(experiment.cluster.workers, default=None),
        "cluster.partitions_per_worker": experiment.cluster.partitions_per_worker,
    }
    for setting, value in positive.items():
        if value is not None and value <= 0:
            raise InputError("give a number above 0.", setting=setting)
    check_cluster(experiment)
    return experiment


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        advice = suggest(name, error.options or configs.group(group))  # it gives no options for an item of a list
        raise InputError(f"There is no config {error.missing_cfg_file!r}.", advice) from None
    except (HydraException, OmegaConfBaseException) as error:
        cause = f": {error.__cause__}" if isinstance(error.__cause__, OmegaConfBaseException) else ""
        raise InputError(" ".join(f"{error}{cause}".split())) from None
