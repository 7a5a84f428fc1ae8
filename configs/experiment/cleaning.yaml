# @package _global_
# The engines of `clean` side by side, after the SSSIHL paper's Fig. 5.1, with pandera on Polars as the peer.
# pandera runs the element level only, and `local-shared` runs just those checks, to hold both to one answer.
defaults:
  - override /algorithm: []
  - override /rules: []

name: cleaning
study: erbench.experiments.cleaning:CleaningStudy
clock: process
size:
  repeats: 1
ladder:
  smoke: [5000]
  small: [100000, 1000000]
  paper: [1000000, 12568455]
most_records:
  serial: 1000000
algorithms:
  local: &engine
    function: erbench.experiments.cleaners:engine
    peer: true
  serial: {<<: *engine, options: {engine: serial}}
  mapreduce: {<<: *engine, runtime: hadoop, options: {engine: mapreduce, runner: "${size.hadoop_runner}"}}
  spark: {<<: *engine, runtime: spark, options: {engine: spark}}
  local-shared: {<<: *engine, options: {shared_only: true}}
  pandera: {function: "erbench.experiments.cleaners:pandera", peer: true, options: {shared_only: true}}
