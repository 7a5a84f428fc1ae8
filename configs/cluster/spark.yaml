# Your own Spark cluster: give cluster.spark.master and cluster.data_uri.
workers: [2, 4, 8, 15]
partitions_per_worker: 2
data_uri: ???
spark:
  master: ???
  scratch: ${cluster.data_uri}
  environment: null
  conf: {}
