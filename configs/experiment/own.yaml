# @package _global_
# Your own file and rules: erbench run experiment=own dataset.path=clients.csv cases.own=rules.yaml
defaults:
  - override /algorithm: [indexed, relational, disk-index]
  - override /rules: []
  - override /dataset: file

name: own
records: all
cases:
  own: ???
