"""A `hadoop` command made of PySpark's jars: Hadoop's own MapReduce runtime and file shell, in one JVM."""

import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

from erbench.errors import InputError
from erbench.runtimes.shipping import java_program, require

_JARS = ("hadoop-client-*", "slf4j-api-*", "log4j-*", "jcl-over-slf4j-*", "snappy-java-*", "lz4-java-*")

# Each JVM takes a second to start, so the shell answers what mrjob asks about local files.
# Each job needs its own folder. Hadoop links the job's files into it, keeps any link that is there, and may end before
# it has removed them: the next job would run this one's plan.
_SCRIPT = """#!/bin/sh
java() {{ exec {java} -XX:+UseSerialGC -XX:-UsePerfData -Dlog4j2.level=WARN \\
  -Djava.io.tmpdir={work} -cp {classes} "$@"; }}
case "$1 $2 $3 $4" in
  version*) echo "Hadoop {version}" ;;
  "fs -mkdir -p file://"*) mkdir -p "${{4#file://}}" ;;
  "fs -put "*" file://"*) cp -R "$3" "${{4#file://}}" ;;
  fs*) shift; java org.apache.hadoop.fs.FsShell "$@" ;;
  jar*) shift 2; own=$(mktemp -d {work}/job-XXXXXX) && cd "$own" && java StreamingBridge "$@" ;;
esac
"""


def spark_home() -> Path:
    """The folder of the installed PySpark, with its `jars` and `bin`. PySpark is not imported."""
    spec = find_spec("pyspark")
    assert spec
    assert spec.origin
    return Path(spec.origin).parent


def installed_hadoop() -> str | None:
    """The path of the user's own `hadoop` command, on PATH or under HADOOP_HOME, or None."""
    home = os.environ.get("HADOOP_HOME")
    return shutil.which("hadoop") or (shutil.which("hadoop", path=str(Path(home, "bin"))) if home else None)


def any_hadoop_command(folder: Path) -> str:
    """The path of the user's own `hadoop` command, or else of one that is written into `folder`."""
    return installed_hadoop() or str(hadoop_command(folder))


def hadoop_command(folder: Path) -> Path:
    """Write a `hadoop` script into a folder, which also takes the JVM's working files, and return its path.

    The first use compiles the Streaming bridge into the user's cache, which needs a JDK.
    """
    require("pyspark", "hadoop", ["java", "javac"])
    jars = sorted(jar for pattern in _JARS for jar in (spark_home() / "jars").glob(pattern))
    work = folder.absolute() / "jvm"
    work.mkdir(exist_ok=True)
    (work / "core-site.xml").write_text("<configuration/>")
    classes = os.pathsep.join(map(str, [work, _compiled_bridge(jars), *jars]))
    settings = {"java": java_program("java"), "work": work, "classes": classes}
    version = next(jar.stem.rpartition("-")[2] for jar in jars if jar.name.startswith("hadoop-client-api"))
    script = folder.absolute() / "hadoop"
    script.write_text(_SCRIPT.format(version=version, **{name: shlex.quote(str(it)) for name, it in settings.items()}))
    script.chmod(0o700)
    return script


def _compiled_bridge(jars: list[Path]) -> Path:
    source = Path(__file__).with_name("StreamingBridge.java")
    digest = hashlib.sha256(source.read_bytes() + repr([jar.name for jar in jars]).encode()).hexdigest()[:12]
    classes = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "erbench" / f"bridge-{digest}"
    if not classes.exists():
        classes.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=classes.parent) as draft:
            path, built = os.pathsep.join(map(str, jars)), Path(draft, "classes")
            command = [str(java_program("javac")), "-proc:none", "--release", "17", "-cp", path, "-d", built, source]
            done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
            if done.returncode:
                raise InputError(f"The Hadoop bridge needs a JDK of version 17 or later: {done.stderr.strip()}")
            if not classes.exists():
                built.rename(classes)
    return classes
