"""Files behind Hadoop URIs, through the `hadoop fs` command."""

import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from erbench.errors import InputError


@dataclass(frozen=True)
class HadoopFiles:
    command: str
    conf: Mapping[str, str]

    def run(self, *arguments: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        settings = [f"-D{name}={value}" for name, value in self.conf.items()]
        words = [self.command, "fs", *settings, *map(str, arguments)]
        done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        if check and done.returncode:
            cause = (done.stderr.strip().splitlines() or [f"exit code {done.returncode}"])[-1]
            raise InputError(f"hadoop fs {' '.join(map(str, arguments))}: {cause}")
        return done

    def exists(self, uri: str) -> bool:
        return self.run("-test", "-e", uri, check=False).returncode == 0

    def listing(self, uri: str) -> list[tuple[str, int]]:
        """The address and size of every file under a URI or glob."""
        rows = (line.split(None, 7) for line in self.run("-ls", "-R", uri).stdout.splitlines())
        return [(row[7], int(row[4])) for row in rows if len(row) == 8 and row[0].startswith("-")]

    def put(self, path: Path, uri: str) -> None:
        """Whole or not at all: the shell copies under another name, and then renames."""
        self.run("-put", "-f", path.resolve().as_uri(), uri)

    def remove(self, uri: str) -> None:
        self.run("-rm", "-R", "-f", "-skipTrash", uri, check=False)

    @contextmanager
    def fetched(self, uri: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="erbench-") as folder:
            copy = Path(folder, PurePosixPath(uri).name).resolve()
            self.run("-get", uri, copy.as_uri())
            yield copy
