# @package _global_
# Molnár's Fig. 4: the sizes of the households of case 7, found twice so that each answer checks the other.
defaults:
  - override /algorithm: [indexed, relational]
  - override /rules: [case7]

name: distribution
figures: [distribution]
size:
  repeats: 1
dataset:
  replica_records: null
ladder:
  smoke: [20000]
  small: [1330000]
  paper: [13300000]
