# @package _global_
# `clean --fix` on three public sets: erbench run experiment=detection dataset.path=FOLDER
defaults:
  - override /algorithm: []
  - override /rules: []

name: detection
study: detection
figures: []
records: [1]
sets: [hospital, flights, beers]
algorithms:
  local: {function: "erbench.experiments.studies.cleaners:on_one_machine", options: {fix: true}}
  serial: {function: "erbench.experiments.studies.cleaners:on_one_machine", options: {fix: true, engine: serial}}
