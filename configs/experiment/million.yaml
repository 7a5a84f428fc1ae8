# @package _global_
# The default of `dedupe` beside Splink, on generated persons. It alone goes on past a million.
defaults:
  - override /algorithm: [dedupe, splink-em]
  - override /rules: []

name: million
study: learned
clock: process
size:
  repeats: 1
sets: [persons]
ladder:
  smoke: [2000]
  small: [10000, 100000]
  paper: [100000, 1000000, 10000000]
most_records: {splink-em: 1000000}
