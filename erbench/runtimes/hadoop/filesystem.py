"""Files behind Hadoop URIs, through the `hadoop fs` command."""

import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from erbench.errors import InputError


@dataclass(frozen=True)
class HadoopFiles:
    """The file systems that a `hadoop` command reaches with the settings `conf`. Each call starts a process."""

    command: str
    conf: Mapping[str, str]

    def run(
        self, *arguments: str | Path, check: bool = True, stdin: IO[bytes] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Run `hadoop fs` with these arguments. With `check`, a failure raises `InputError` with its last line."""
        settings = [f"-D{name}={value}" for name, value in self.conf.items()]
        words = [self.command, "fs", *settings, *map(str, arguments)]
        done = subprocess.run(words, capture_output=True, text=True, stdin=stdin or subprocess.DEVNULL)
        if check and done.returncode:
            cause = (done.stderr.strip().splitlines() or [f"exit code {done.returncode}"])[-1]
            raise InputError(f"hadoop fs {' '.join(map(str, arguments))}: {cause}")
        return done

    def exists(self, uri: str) -> bool:
        """Whether there is a file or folder at the URI. A command that fails counts as no."""
        return self.run("-test", "-e", uri, check=False).returncode == 0

    def listing(self, uri: str) -> list[tuple[str, int]]:
        """The address and size of every file under a URI or glob."""
        rows = (line.split(None, 7) for line in self.run("-ls", "-R", uri).stdout.splitlines())
        return [(row[7], int(row[4])) for row in rows if len(row) == 8 and row[0].startswith("-")]

    def put(self, path: Path, uri: str, is_private: bool = False) -> None:
        """Upload a file or folder, over what is there. The shell copies under another name, and then renames.

        With `is_private`, only its owner may read it.
        """
        self.run(*["-Dfs.permissions.umask-mode=077"] * is_private, "-put", "-f", path.resolve().as_uri(), uri)

    def write(self, uri: str, content: bytes) -> None:
        """Store bytes as a file, over what is there. Unlike `put`, this makes any missing folders."""
        with tempfile.TemporaryFile() as file:
            file.write(content)
            file.seek(0)
            self.run("-put", "-f", "-", uri, stdin=file)

    def remove(self, uri: str) -> None:
        """Delete a file or a whole folder, past the trash. A failure is ignored."""
        self.run("-rm", "-R", "-f", "-skipTrash", uri, check=False)

    @contextmanager
    def fetched(self, uri: str) -> Iterator[Path]:
        """Download a file or folder, and yield the path of a copy that lasts for the block."""
        with tempfile.TemporaryDirectory(prefix="erbench-") as folder:
            copy = Path(folder, PurePosixPath(uri).name).resolve()
            self.run("-get", uri, copy.as_uri())
            yield copy
