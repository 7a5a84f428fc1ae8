# @package _global_
# `indexed` beside Splink on DuckDB and recordlinkage: whole processes, Parquet to Parquet, at the size of Molnár's data.
defaults:
  - override /algorithm: [indexed, splink, recordlinkage]
  - override /rules: [case1, case7, typo]
  - override /size: paper

name: peers
clock: process
ladder:
  smoke: [2000]
  small: [133000, 1330000]
  paper: [133000, 1330000, 13300000]
own_ladders:
  typo:
    small: [100000, 1000000]
    paper: [100000, 1000000]
most_records:
  recordlinkage: 133000
