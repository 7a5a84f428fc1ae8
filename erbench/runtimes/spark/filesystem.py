"""Files behind Hadoop URIs, through a SparkSession's own file systems."""

import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import input_file_name

from erbench.errors import InputError
from erbench.runtimes.pieces import File, path_of
from erbench.runtimes.spark.jvm import hadoop_conf, java_packages
from erbench.runtimes.uris import escape_glob, file_system_error
from erbench.tables.folders import is_hidden

_CALLS_AT_ONCE = 8
# By default Spark passes over a name such as `_b.csv`, and a site may tell it to pass over a damaged or missing file.
_EVERY_FILE = {"ignoredPathSegmentRegex": "", "ignoreCorruptFiles": "false", "ignoreMissingFiles": "false"}


def read_files(session: SparkSession, kind: str, files: Sequence[File], **options: str | bool) -> DataFrame:
    """A DataFrame of just these files, in one of Spark's formats. One that Spark will not read raises `InputError`."""
    reader = session.read.format(kind).options(recursiveFileLookup=True, **_EVERY_FILE, **options)
    frame = reader.load([escape_glob(file.address) for file in files])
    # Which hidden names Spark still drops depends on its version, and `inputFiles` lists some of those. So a job asks.
    if hidden := [file for file in files if is_hidden(PurePosixPath(path_of(file.address).name))]:
        taken = {path_of(unquote(uri)) for [uri] in frame.select(input_file_name()).distinct().collect()}
        if dropped := [file.label for file in hidden if path_of(file.address) not in taken]:
            raise InputError("this Spark passes over a file of such a name.", "Rename it.", path=dropped[0])
    return frame


class SparkFiles:
    """The file systems that a session's JVM reaches, with that session's Hadoop settings.

    Their failures raise `InputError`.
    """

    def __init__(self, session: SparkSession) -> None:
        self._hadoop, self._conf = java_packages(session).org.apache.hadoop.fs, hadoop_conf(session)

    def exists(self, uri: str) -> bool:
        """Whether there is a file or folder at the URI."""
        with self._at(uri) as (system, path):
            return bool(system.exists(path))

    def listing(self, uri: str) -> list[tuple[str, int]]:
        """The address and size of every file under a URI, which is taken for a glob only if nothing has that name."""
        with self._at(uri) as (system, path):
            return [
                (file.getPath().toString(), file.getLen()) for file in _walk(system, path) if not file.isDirectory()
            ]

    def is_private(self, uri: str) -> bool:
        """Whether its group or others may not read some file or folder at or under a URI, which may be a glob."""
        with self._at(uri) as (system, path):
            return any(~file.getPermission().toShort() & (stat.S_IRGRP | stat.S_IROTH) for file in _walk(system, path))

    def parquet_schema(self, uri: str, size: int) -> pa.Schema:
        """The Arrow schema of a Parquet file of `size` bytes. Only its footer is read."""
        with self._at(uri) as (system, path):
            stream = system.open(path)
            try:
                stream.seek(size - 8)  # the footer's length, and the format's mark
                length = int.from_bytes(stream.readNBytes(4), "little") + 8
                stream.seek(size - length)
                return pq.read_schema(pa.BufferReader(b"PAR1" + stream.readNBytes(length)))
            finally:
                stream.close()

    def make_folder(self, uri: str) -> None:
        """Create a folder, with any missing parents, unless it is there."""
        with self._at(uri) as (system, path):
            if not system.exists(path):
                system.mkdirs(path)

    def make_private_folder(self, uri: str) -> None:
        """Create a folder if need be, with any missing parents, and let only its owner use it (mode 700)."""
        with self._at(uri) as (system, path):
            system.mkdirs(path, mode := self._hadoop.permission.FsPermission("700"))
            system.setPermission(path, mode)

    def write(self, uri: str, content: bytes) -> None:
        """Store bytes as a file, over what is there."""
        with self._at(uri) as (system, path):
            stream = system.create(path)
            stream.write(content)
            stream.close()

    def rename(self, uri: str, new: str) -> None:
        """Move a file or folder within its file system. A refusal raises `OSError`."""
        with self._at(uri) as (system, path):
            if not system.rename(path, self._hadoop.Path(new)):
                raise OSError(f"{new}: the file system refused to put the output here.")

    def write_all(self, folder: str, contents: Mapping[str, bytes]) -> None:
        """Store files under their paths below a folder, with any folders between."""
        _each(lambda name: self.write(f"{folder}/{name}", contents[name]), contents)

    def move_all(self, moves: Mapping[str, str]) -> None:
        """Move files into folders that exist."""
        _each(lambda uri: self.rename(uri, moves[uri]), moves)

    def remove(self, *uris: str) -> None:
        """Delete those of some files or whole folders that are there."""
        _each(self._delete, uris)

    def _delete(self, uri: str) -> None:
        with self._at(uri) as (system, path):
            system.delete(path, True)

    @contextmanager
    def _at(self, uri: str) -> Iterator[tuple[Any, Any]]:
        try:
            path = self._hadoop.Path(uri)
            yield path.getFileSystem(self._conf), path
        except Py4JJavaError as error:
            raise file_system_error(uri, error.java_exception.toString()) from None
        except PySparkException as error:
            raise file_system_error(uri, str(error)) from None


def _each(act: Callable[[str], None], uris: Iterable[str]) -> None:
    """Even if interrupted, this waits for the calls under way: the JVM would finish a copy after the cleaning up."""
    with ThreadPoolExecutor(_CALLS_AT_ONCE) as pool:
        list(pool.map(act, uris))


def _walk(system: Any, path: Any) -> Iterator[Any]:
    """Yield the status of what a path or glob names, and of everything below that."""
    statuses = [system.getFileStatus(path)] if system.exists(path) else list(system.globStatus(path) or ())
    while statuses:
        yield (status := statuses.pop())
        statuses += system.listStatus(status.getPath()) if status.isDirectory() else []
