# @package _global_
# The engines of `clean` side by side, after the SSSIHL paper's Fig. 5.1, with pandera on Polars as the peer.
defaults:
  - override /algorithm: []
  - override /rules: []

name: cleaning
study: cleaning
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
  local:
    function: erbench.experiments.studies.cleaners:on_one_machine
    reference: true
  serial:
    function: erbench.experiments.studies.cleaners:on_one_machine
    options: {engine: serial}
  mapreduce:
    function: erbench.experiments.studies.cleaners:on_hadoop
    options: {engine: mapreduce, runner: "${size.hadoop_runner}"}
  spark:
    function: erbench.experiments.studies.cleaners:on_spark
    options: {engine: spark}
  pandera:
    function: erbench.experiments.peers.pandera_peer:pandera
