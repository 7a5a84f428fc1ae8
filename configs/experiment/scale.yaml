# @package _global_
# `indexed` on up to a hundred million records. They are replicas, so each size has just so many times the entities.
defaults:
  - override /algorithm: [indexed]
  - override /rules: [case1, case7]

name: scale
size:
  repeats: 1
dataset:
  replica_records: ${ladder.${size.name}[0]}
scored_records: 0
ladder:
  smoke: [1000, 2000]
  small: [100000, 10000000]
  paper: [100000, 10000000, 100000000]
