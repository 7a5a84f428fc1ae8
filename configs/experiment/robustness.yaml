# @package _global_
# The default of `dedupe` on files with no duplicates, with few, and on links with several partners or often none.
defaults:
  - override /algorithm: [dedupe]
  - override /rules: []

name: robustness
study: learned
clock: process
figures: []
size:
  repeats: 1
ladder: {smoke: [2000], small: [20000], paper: [20000]}
sets: ${set_ladder.${size.name}}
set_ladder:
  smoke: [persons/none, persons/few, persons/several, persons/some]
  small: [
    dblp-acm/none, abt-buy/none, amazon-google/none, fodors-zagats/none, musicbrainz-20k/none, cora/none,
    historical-50k/none, febrl-3/none, clients/none, persons/none,
    musicbrainz-20k/few, historical-50k/few, febrl-3/few, clients/few, persons/few,
    musicbrainz-20k/several, cora/several, historical-50k/several, febrl-3/several, clients/several, persons/several,
    dblp-acm/some, abt-buy/some, amazon-google/some, fodors-zagats/some, musicbrainz-20k/some, cora/some,
    historical-50k/some, febrl-3/some, clients/some, persons/some,
  ]
  paper: ${set_ladder.small}
