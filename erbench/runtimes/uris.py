"""What both engines need in order to hand a URI to Hadoop, and to report its refusal."""

import re

from erbench.errors import InputError


def escape_glob(uri: str) -> str:
    """The glob that matches just this URI. Spark's readers and Hadoop's shell take every address for a glob."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", uri)


def file_system_error(subject: str, said: str) -> InputError:
    """The error for a URI or command that failed, from what Java said without its stack."""
    if "S3AFileSystem not found" in said:
        return InputError(
            f"{subject}: this Hadoop lacks its connector for S3. Add hadoop-aws of the same version: on Spark with "
            "spark.jars.packages, and otherwise with HADOOP_CLASSPATH."
        )
    lines = [line for line in said.splitlines() if line.strip() and not line.startswith(("\tat ", "\t... "))]
    return InputError(f"{subject}: {lines[-1][:600]}")
