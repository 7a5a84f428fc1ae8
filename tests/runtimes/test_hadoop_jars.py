"""Where Hadoop's jars come from. No JVM starts here."""

import pytest

from erbench.errors import InputError
from erbench.runtimes.hadoop.jars import VERSION, hadoop_classpath


@pytest.fixture
def maven(write, tmp_path, monkeypatch):
    """Put a script on PATH as `mvn`, with an empty cache and no release."""
    monkeypatch.setattr("erbench.runtimes.hadoop.jars.require", lambda *needs: None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    monkeypatch.delenv("HADOOP_HOME", raising=False)
    return lambda script: write("bin/mvn", f"#!/bin/sh\n{script}\n").chmod(0o755)


def test_a_failed_fetch_says_how_to_supply_the_jars_and_leaves_nothing(maven, tmp_path):
    maven("mkdir jars; touch jars/hadoop-streaming-1.jar; echo no route; exit 1")
    with pytest.raises(InputError, match=r"set HADOOP_HOME to it, or copy .* mvn said: no route"):
        hadoop_classpath()
    assert not list((tmp_path / "cache/erbench").iterdir())


def test_the_jars_are_fetched_once(maven, tmp_path):
    jars = tmp_path / f"cache/erbench/hadoop-{VERSION}"
    for script in ("mkdir jars; touch jars/hadoop-streaming-1.jar", "exit 1"):
        maven(script)
        assert hadoop_classpath() == ([f"{jars}/*"], jars / "hadoop-streaming-1.jar")


def test_a_release_under_hadoop_home_needs_no_fetch(maven, write, tmp_path, monkeypatch):
    maven("exit 1")
    streaming = write("release/share/hadoop/tools/lib/hadoop-streaming-3.3.6.jar", "")
    monkeypatch.setenv("HADOOP_HOME", str(tmp_path / "release"))
    folders, found = hadoop_classpath()
    assert found == streaming
    assert f"{tmp_path}/release/share/hadoop/common/lib/*" in folders
