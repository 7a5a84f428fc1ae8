# @package _global_
# The distributed engines at scale on this machine, each checked against `indexed`.
defaults:
  - override /algorithm: [indexed, mapreduce, spark]
  - override /rules: [case1]

name: engines
size:
  repeats: 1
  timeout: 1800
cluster:
  hadoop: {runner: hadoop-local}
ladder:
  smoke: [2000]
  small: [2128000]
  paper: [2128000, 13300000]
