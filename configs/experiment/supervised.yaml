# @package _global_
# Learning curves on fixed test pairs. docs/studies.md says how to add your data and your matcher:
# erbench run experiment=supervised size=small dataset.path=FOLDER
defaults:
  - override /algorithm: [random-forest]
  - override /rules: []

name: supervised
study: supervised
clock: process
figures: []
size:
  repeats: 3
  timeout: 600
records: [2000]
budgets: ${setting_ladder.${size.name}}
setting_ladder:
  smoke: [50, 200, all]
  small: [50, 200, 1000, all]
  paper: [50, 100, 200, 500, 1000, 2000, all]
sets: ${set_ladder.${size.name}}
set_ladder:
  smoke: [persons/some]
  small: [abt-buy, amazon-google, dblp-acm, fodors-zagats]
  paper: [abt-buy, amazon-google, dblp-acm, fodors-zagats, tmdb-tvdb, japanese-firms, wdc-products, cddb, chicago, musicbrainz-20k]
