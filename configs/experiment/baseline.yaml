# @package _global_
# `mapreduce` beside the paper's own algorithms, both on Hadoop's runtime.
defaults:
  - override /algorithm: [indexed, mapreduce, mapreduce-paper]
  - override /rules: [case7]

name: baseline
size:
  repeats: 1
  timeout: 3600
cluster:
  hadoop: {runner: hadoop-local}
ladder:
  smoke: [200]
  small: [266000]
  paper: [1064000]
