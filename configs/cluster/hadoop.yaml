# Your own Hadoop cluster, through the `hadoop` command: give cluster.data_uri. Workers set the number of tasks.
workers: [2, 4, 8, 15]
partitions_per_worker: 2
data_uri: ???
hadoop:
  runner: hadoop
  scratch: ${cluster.data_uri}
  environment: null
  conf: {}
