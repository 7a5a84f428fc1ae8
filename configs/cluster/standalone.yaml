# Clusters of each size on this machine: Spark's standalone master and workers, and Hadoop's runtime with that many
# tasks at once.
workers: [2, 4, 8, 15]
standalone: true
hadoop:
  runner: hadoop-local
