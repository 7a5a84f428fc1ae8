# @package _global_
# `indexed` beside Splink on DuckDB: whole processes, Parquet to Parquet, at the size of Molnár's data.
defaults:
  - override /algorithm: [indexed, splink]
  - override /rules: [case1, case7]
  - override /size: paper

name: peers
clock: process
ladder:
  smoke: [2000]
  small: [133000, 1330000]
  paper: [133000, 1330000, 13300000]
