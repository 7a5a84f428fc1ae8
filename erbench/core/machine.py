"""The cores and the memory that this process may use: the machine's, or what a container or a batch system grants."""

import math
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

THREAD_BYTES = 150_000_000
"""What a thread holds while it works on a batch, with the outcomes that wait for their turn."""
_SHARE_OF_THREADS = 1 / 3
"""Of a budget of memory. The rest is for what grows with the records."""
_GROUPS, _MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def visible_cores() -> int:
    """The cores that this process may run on. In a container they are usually all the host's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores() -> int:
    """The visible cores, or as many as a CPU quota can keep busy."""
    return min([visible_cores(), *_quotas()])


@cache
def default_budget() -> int:
    """Half of the machine's memory, or of what a container, a batch system or `ulimit -d` grants, in bytes."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *memory_limits(_GROUPS, _MOUNT)]
    if (limit := resource.getrlimit(resource.RLIMIT_DATA)[0]) != resource.RLIM_INFINITY:
        limits.append(limit)
    return min(limits) // 2


def threads_within(budget: int) -> int:
    """A thread for each usable core, as far as a budget of so many bytes has room for their batches. Any has two."""
    return min(usable_cores(), max(2, int(budget * _SHARE_OF_THREADS / THREAD_BYTES)))


def memory_limits(groups: Path, mount: Path) -> Iterator[int]:
    """Yield the memory limits, in bytes, of this process's control group and all above it, in cgroups v1 or v2.

    `groups` is a file like /proc/self/cgroup, and `mount` is where the hierarchy is mounted.
    """
    for limit, *_ in _settings(groups, mount, "memory", ["memory.limit_in_bytes"], ["memory.max"]):
        yield limit


def cpu_quotas(groups: Path, mount: Path) -> Iterator[int]:
    """Yield the CPU quotas in whole cores, rounded up, as `memory_limits` does the limits on memory."""
    for quota, period in _settings(groups, mount, "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"]):
        if quota > 0:
            yield math.ceil(quota / period)


@cache
def _quotas() -> list[int]:
    return list(cpu_quotas(_GROUPS, _MOUNT))


def _settings(groups: Path, mount: Path, controller: str, v1: list[str], v2: list[str]) -> Iterator[list[int]]:
    """The numbers in a controller's files, which each version names in its own way, for each group that has them."""
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        root, names = (mount / controller, v1) if controllers else (mount, v2)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # a container may not see the group, and "max" means no limit
                yield [int(word) for name in names for word in (root / folder / name).read_text().split()]
