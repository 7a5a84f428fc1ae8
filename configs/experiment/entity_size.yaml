# @package _global_
# Molnár's Fig. 3: the nine cases by their mean entity size; and a sweep in which only that size changes.
# The data is that of `distribution`. At size paper, `mapreduce-paper` gets a tenth of the paper's records, and only
# it, `indexed` and `relational` take the sweep.
defaults:
  - override /algorithm: [indexed, mapreduce-paper, mapreduce, spark, relational]
  - override /rules: [case1, case2, case3, case4, case5, case6, case7, case8, case9]

name: entity_size
figures: [entity_size]
size:
  repeats: 1
  timeout: 3600
cluster:
  hadoop: {runner: "${size.hadoop_runner}"}
dataset:
  replica_records: null
sweep:
  cases: [case1]
  options:
    sizes: [equal, chains]
    mean_size: [2, 4, 8, 16]
  most_records: 133000
ladder:
  smoke: [256]
  small: [133000]
  paper: [1330000, 13300000]
own_ladders:
  spark: {paper: [13300000]}
  mapreduce: {paper: []}
least_records: {mapreduce: 1000, spark: 1000, relational: 1000}
most_records: {mapreduce-paper: 1330000, relational: 133000}
scored_records: 1330000
