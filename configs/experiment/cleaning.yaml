# @package _global_
# The engines of `clean` side by side, after the SSSIHL paper's Fig. 5.1, with pandera on Polars as the peer.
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
  pandera: {function: "erbench.experiments.cleaners:pandera", peer: true}
