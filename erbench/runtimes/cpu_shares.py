"""Holding each worker of a cluster on this machine to a share of a core, with Linux's control groups."""

import secrets
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from erbench.errors import InputError

_PERIOD_US = 100_000
"""A new group's period, in each of which it may use its quota."""
LEAST_SHARE = 1000 / _PERIOD_US
"""The kernel takes no quota below a millisecond."""
# The shell's input closes even if this process is killed. A group can be removed once its last process has ended.
_REMOVE_AT_THE_END = """
read _
for group; do
  for try in $(seq 300); do rmdir "$group" || [ ! -d "$group" ] && break; sleep 0.2; done
done
"""
# The task inherits the lock, and so holds its slot until it ends.
_IN_A_FREE_SLOT = """#!/bin/sh
while :; do
  for group in {groups}; do
    exec 7<"$group"
    flock -n 7
    case $? in
      0) echo $$ >"$group/cgroup.procs" && exec "$@"; exit 1 ;;
      1) ;;
      *) exit 1 ;;
    esac
  done
  sleep 0.05
done
"""


class CpuShares(NamedTuple):
    """A control group for each worker. They have no limit until their `quotas` are written."""

    groups: list[Path]
    shares: Sequence[float]
    """The share of a core for each group."""

    def admit(self, workers: Sequence[int]) -> None:
        """Move each worker's process and its descendants into its group. Any that they start later are in it too."""
        for group, leader in zip(self.groups, map(psutil.Process, workers), strict=True):
            for process in (leader, *leader.children(recursive=True)):
                with suppress(ProcessLookupError):
                    (group / "cgroup.procs").write_text(str(process.pid))

    def write_slot_launcher(self, path: Path) -> Path:
        """Write a script that runs its arguments in a group in which it runs nothing else, and return its path."""
        path.write_text(_IN_A_FREE_SLOT.format(groups=shlex.join(map(str, self.groups))))
        path.chmod(0o700)
        return path

    def quotas(self) -> dict[str, str]:
        """The files to write, each with its text, so that the limits hold. Any process of this user may write them."""
        limits = zip(map(_quota_file, self.groups), self.shares, strict=True)
        return {str(file): str(round(share * _PERIOD_US)) for file, share in limits}

    def limit(self) -> None:
        """Hold every worker to its share."""
        for file, quota in self.quotas().items():
            Path(file).write_text(quota)

    def lift(self) -> None:
        """Let every worker use all cores again."""
        for file in map(_quota_file, self.groups):
            file.write_text("max" if file.name == "cpu.max" else "-1")


@contextmanager
def cpu_shares(of_workers: Sequence[float]) -> Iterator[CpuShares]:
    """Make a control group for each share, and remove them after the block, by when their processes must have ended.

    Where this user cannot make groups with a CPU limit, it raises `InputError`.
    """
    name = f"erbench-{secrets.token_hex(4)}"
    with ExitStack() as stack:
        try:
            parent = parent_group(Path("/proc/self/mounts").read_text(), Path("/proc/self/cgroup").read_text())
            shares = CpuShares([parent / f"{name}-worker-{n + 1}" for n in range(len(of_workers))], of_workers)
            remover = ["sh", "-c", _REMOVE_AT_THE_END, "sh", *map(str, shares.groups)]
            stack.enter_context(
                subprocess.Popen(remover, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True)
            )
            for group in shares.groups:
                group.mkdir()
            shares.lift()
        except OSError as error:
            raise InputError(
                f"cluster.cpu_share needs Linux, and the right to make control groups with a CPU limit ({error}). "
                "Run as root, or in a session to which systemd delegates `cpu`, or drop the setting."
            ) from None
        yield shares


def parent_group(mounts: str, memberships: str) -> Path:
    """The control group whose new children can have a CPU limit, given the texts of a process's `mounts` and `cgroup`.

    In version 1 that is the process's own. In version 2 a group with processes cannot pass a controller on, so it is
    the nearest above that does. If there is none, it raises `FileNotFoundError`.
    """
    rows = [line.split(":", 2) for line in memberships.splitlines()]
    groups = {controller: path.lstrip("/") for _, controllers, path in rows for controller in controllers.split(",")}
    for _, folder, kind, options, *_ in map(str.split, mounts.splitlines()):
        if kind == "cgroup" and "cpu" in options.split(","):
            group = Path(folder, groups["cpu"])
            return group if group.exists() else Path(folder)  # a container has its own group mounted as the root
        if kind == "cgroup2":
            for group in (Path(folder, groups[""]), *Path(folder, groups[""]).parents):
                passed_on = group / "cgroup.subtree_control"
                if passed_on.exists() and "cpu" in passed_on.read_text().split():
                    return group
    raise FileNotFoundError("no group here has the controller `cpu`")


def _quota_file(group: Path) -> Path:
    return group / ("cpu.max" if (group / "cgroup.controllers").exists() else "cpu.cfs_quota_us")
