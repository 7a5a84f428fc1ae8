# @package _global_
# Molnár's Fig. 3: the nine cases by their mean entity size; and a sweep in which only that size changes.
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
sweep:
  cases: [case1]
  options:
    sizes: [equal, chains]
    mean_size: [2, 4, 8, 16]
ladder:
  smoke: [256]
  small: [133000]
  paper: [13300000]
least_records: {mapreduce: 1000, spark: 1000, relational: 1000}
