# @package _global_
# `spark` beside Splink's Spark back end: whole processes, with the same Spark settings.
defaults:
  - override /algorithm: [indexed, spark, splink-spark]
  - override /rules: [case1, case7]

name: spark_peers
clock: process
size:
  repeats: 1
  timeout: 1800
dataset:
  replica_records: 125000
cluster:
  spark:
    conf:
      spark.driver.memory: 8g
      spark.sql.shuffle.partitions: 2
      spark.default.parallelism: 2
ladder:
  smoke: [2000]
  small: [1000000]
  paper: [1000000]
