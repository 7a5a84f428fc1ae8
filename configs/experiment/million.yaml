# @package _global_
# The default of `dedupe` beside Splink, on up to a million generated persons.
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
  paper: [10000, 100000, 1000000]
