# @package _global_
# The four single-node algorithms side by side, finding households in replicated client records.
defaults:
  - override /algorithm: [naive, r-swoosh, f-swoosh, indexed]
  - override /rules: [case7]

name: quickstart
dataset:
  replica_records: 500
ladder:
  smoke: [500, 1000, 2000, 20000, 200000]
  small: [500, 1000, 2000, 4000, 20000, 200000, 2000000]
  paper: [500, 1000, 2000, 4000, 20000, 200000, 2000000, 13300000]
most_records:
  naive: 4000
  r-swoosh: 4000
  f-swoosh: 200000
