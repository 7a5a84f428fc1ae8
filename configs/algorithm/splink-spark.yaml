# @package algorithms.splink-spark
defaults:
  - /algorithm/splink@_here_

function: erbench.experiments.peers.splink_spark_peer:splink_on_spark
options:
  lineage: parquet  # faster here than checkpoint or persist
  explode: true
