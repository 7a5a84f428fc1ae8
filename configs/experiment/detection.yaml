# @package _global_
# `clean --fix` on three public sets: erbench run experiment=detection dataset.path=FOLDER
defaults:
  - override /algorithm: []
  - override /rules: []

name: detection
study: erbench.experiments.detection:DetectionStudy
figures: []
records: [1]
sets: [hospital, flights, beers]
algorithms:
  local: {function: "erbench.experiments.cleaners:engine", peer: true, options: {fix: true}}
  serial: {function: "erbench.experiments.cleaners:engine", peer: true, options: {fix: true, engine: serial}}
