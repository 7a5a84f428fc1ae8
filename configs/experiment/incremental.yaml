# @package _global_
# Adding 1,000 records to a store, beside building it. The two times are the run's counters.
defaults:
  - override /algorithm: [indexed]
  - override /rules: [case7, typo]

name: incremental
algorithms:
  build-and-add:
    function: erbench.experiments.studies.rule_sets.incremental:build_and_add
dataset:
  replica_records: null
ladder:
  smoke: [2000]
  small: [1001000]
  paper: [1001000]
