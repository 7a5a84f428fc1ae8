# @package _global_
# Molnár's Fig. 2: every algorithm on case 1, on ever more records.
defaults:
  - override /algorithm: [indexed, relational, disk-index, f-swoosh, r-swoosh, naive, mapreduce, mapreduce-paper, spark]
  - override /rules: [case1]

name: algorithms
size:
  repeats: 1
  timeout: 900
cluster:
  hadoop: {runner: "${size.hadoop_runner}"}
ladder:
  smoke: [1000]
  small: [1000, 3000, 10000]
  paper: [1000, 3000, 10000, 133000, 532000, 3990000, 13300000, 39900000]
most_records:
  naive: 10000  # quadratic
  r-swoosh: 10000  # quadratic
  f-swoosh: 3990000  # holds 2 KB for each record, which is 26 GB at the next size
  mapreduce-paper: 13300000  # the paper's own size
