# @package _global_
# Strong and weak scaling of both distributed engines, with `indexed` as the reference answer.
# On one machine, only `cluster.cpu_share` makes more workers more machine.
defaults:
  - override /algorithm: [indexed, mapreduce, spark]
  - override /rules: [case1]
  - override /cluster: standalone

name: cluster
size:
  repeats: 1
  timeout: 1800
dataset:
  replica_records: ${records_per_worker}
ladder:
  smoke: [4000]
  small: [600000]
  paper: [13300000]
own_ladders:  # multiples of a replica
  spark: {paper: [7980000]}
  mapreduce: {paper: [13300000]}
worker_ladder: {smoke: 2000, small: 40000, paper: 133000}
records_per_worker: ${worker_ladder.${size.name}}
