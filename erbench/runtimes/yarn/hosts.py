"""Hosts made of Linux namespaces, on a private network that has no route to this machine's own."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import IPv4Network
from pathlib import Path

from erbench.errors import InputError

MASTER = "master"
_NETWORK = IPv4Network("10.77.0.0/16")
_NEEDS = "Hosts need Linux with bash, util-linux and iproute2, and either root or user namespaces"
_NAMESPACES = ("--net", "--mount", "--uts", "--pid", "--fork", "--kill-child")
_DONE = "erbench: done with status "


class Host:
    """A shell with its own name, network, mounts and processes, which runs what it is sent.

    It is the first process of its namespace. So when its input closes, as it does when this process dies, the kernel
    ends everything on the host, even a container that has left the process group.
    """

    def __init__(self, name: str, unshare: Sequence[str], environment: Mapping[str, str]) -> None:
        self.name = name
        self._process = subprocess.Popen(
            [*unshare, *_NAMESPACES, "bash"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            text=True,
            start_new_session=True,
        )
        self.pid = self._process.pid
        """The process from which all of the host's own descend."""

    def run(self, script: str) -> str:
        """Run shell commands to their end, and return what they printed. A failure raises `InputError`."""
        assert self._process.stdin
        assert self._process.stdout
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), f"(set -e\n{script}\n) </dev/null; echo {_DONE}$?\n".encode())
        printed = ""
        for line in self._process.stdout:
            before, is_done, status = line.partition(_DONE)
            printed += before
            if is_done and int(status) == 0:
                return printed
            if is_done:
                break
        raise InputError(f"The host {self.name} could not be set up: {printed.strip()}. {_NEEDS}.")

    def start(self, command: Sequence[str], log: Path) -> None:
        """Start a daemon with its output in `log`. If it ends, so does the log, with a line `exit code N`."""
        log.touch()
        self.run(f'({shlex.join(command)} || echo "exit code $?") >>{shlex.quote(str(log))} 2>&1 &')

    def entering(self, *namespaces: str) -> list[str]:
        """The words that go before a command to run it in some of the host's namespaces, such as `--net`."""
        as_user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        return ["nsenter", f"--target={self.pid}", *as_user, *namespaces]

    def stop(self) -> None:
        """End every process on the host, and wait until they have gone."""
        self._process.communicate()


def why_no_hosts() -> str | None:
    """What keeps this user from making hosts on this system, or None if nothing does."""
    if not shutil.which("unshare"):
        return "there is no `unshare`"
    tried = subprocess.run([*_unshare(), *_NAMESPACES, "--mount-proc", "true"], capture_output=True, text=True)
    return tried.stderr.strip() or "`unshare` failed" if tried.returncode else None


def _unshare() -> list[str]:
    return ["unshare", *(["--map-root-user"] if os.geteuid() else [])]


@contextmanager
def private_hosts(
    workers: int, folder: Path, hidden: Collection[Path], shared: Collection[Path], environment: Mapping[str, str]
) -> Iterator[list[Host]]:
    """Make a master and so many workers, which know each other by name, and end them after the block.

    The master sees this machine's files. A worker has empty folders of its own, stored in `folder`, in place of `/tmp`
    and of those in `hidden`, but still sees those in `shared`. Without the privilege, this raises `InputError`.
    """
    environment = {**environment, "PATH": f"{environment['PATH']}:/usr/sbin:/sbin"}
    for program in ("bash", "unshare", "nsenter", "ip"):
        if not shutil.which(program, path=environment["PATH"]):
            raise InputError(f"There is no `{program}`. {_NEEDS}.")
    names = [MASTER, *(f"worker-{number + 1}" for number in range(workers))]
    addresses = dict(zip(names, _NETWORK.hosts(), strict=False))
    known = folder / "hosts"
    known.write_text("127.0.0.1 localhost\n" + "".join(f"{address} {name}\n" for name, address in addresses.items()))

    with ExitStack() as stack:
        hosts: list[Host] = []
        for name, address in addresses.items():
            # A NodeManager finds its containers in /proc, so a worker has its own.
            unshare = [*hosts[0].entering("--net"), "unshare", "--mount-proc"] if hosts else _unshare()
            hosts.append(host := Host(name, unshare, environment))
            stack.callback(host.stop)
            host.run(f"hostname {name}; mount --bind {shlex.quote(str(known))} /etc/hosts; ip link set lo up")
            if name == MASTER:
                host.run("ip link add name eth0 type bridge")
            else:
                hosts[0].run(f"ip link add name {name} type veth peer name eth0 netns /proc/{host.pid}/ns/net")
                hosts[0].run(f"ip link set {name} master eth0 up")
                host.run(_own_disk(folder / name, {Path("/tmp"), *hidden}, shared))
            host.run(f"ip address add {address}/{_NETWORK.prefixlen} dev eth0; ip link set eth0 up")
        yield hosts


def _own_disk(disk: Path, hidden: Collection[Path], shared: Collection[Path]) -> str:
    """The shell's folder stays within reach when a mount covers its path, so all is mounted from there."""
    disk.mkdir()
    steps = [["cd", str(disk)]]
    # A folder comes after those that hold it, so the innermost rule holds.
    places = sorted({(path.resolve(), False) for path in hidden} | {(path.resolve(), True) for path in shared})
    for number, (path, is_shared) in enumerate(places):
        (disk / str(number)).mkdir()
        if is_shared:
            steps.append(["mount", "--bind", str(path), str(number)])
    for number, (path, _) in enumerate(places):
        steps += [["mkdir", "-p", str(path)], ["mount", "--no-canonicalize", "--bind", str(number), str(path)]]
    return "\n".join(map(shlex.join, steps))
