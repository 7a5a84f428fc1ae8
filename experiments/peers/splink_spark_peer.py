"""Splink's deterministic linkage on its Spark back end, in a session made just as erbench makes its own."""

from pathlib import Path
from typing import Any

from erbench.errors import InputError
from erbench.experiments.peers.splink_peer import keys_and_rules, link
from erbench.experiments.runner.tool import tool
from erbench.runtimes.launch import started_spark
from erbench.runtimes.uris import escape_glob


@tool(takes="outline", runtime="spark")
def splink_on_spark(
    data: Path, outline: dict[str, Any], out: Path, tidy: dict[str, str], lineage: str, explode: bool, **cluster: Any
) -> None:
    """Resolve a Parquet file with Splink on Spark, and write a folder of parts.

    `lineage` is Splink's way of breaking Spark's lineage. With `explode`, a pool of columns is one exploded array.
    """
    from splink.backends.spark import SparkAPI

    if any("similar" in feature for feature in outline["features"]):
        raise InputError("This peer runs no `jaro_winkler`. Drop the feature or the peer.")
    cluster["ship"] = False  # no task runs erbench's code
    with started_spark(**cluster) as (session, folder):
        session.sparkContext.setCheckpointDir(str(folder))
        columns, rules = keys_and_rules(
            outline, tidy, "`", "array_compact(array_distinct(array({})))" if explode else None
        )
        numbered = session.read.parquet(escape_glob(str(data))).selectExpr(
            "monotonically_increasing_id() AS unique_id", f"`{outline['id']}` AS id", *columns
        )
        numbered.write.parquet(f"{folder}/records")
        records = session.read.parquet(escape_glob(f"{folder}/records"))
        api = SparkAPI(spark_session=session, break_lineage_method=lineage, register_udfs_automatically=False)
        clusters = link(api, records.drop("id"), records.select("unique_id"), rules).as_spark_dataframe()
        records.join(clusters, "unique_id").selectExpr("id", "cluster_id AS entity").write.parquet(str(out))
