# @package _global_
# Recall against time: two blocking methods at several settings each, beside the exact `indexed`.
defaults:
  - override /algorithm: [indexed, sorted-neighbourhood, minhash-lsh]
  - override /rules: [typo]

name: approximate
figures: []
ladder:
  smoke: [1000]
  small: [100000]
  paper: [100000, 1000000]
