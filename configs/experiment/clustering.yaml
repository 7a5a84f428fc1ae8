# @package _global_
# Clustering algorithms on the same scored pairs. docs/studies.md says how to add your pairs and your clusterer:
# erbench run experiment=clustering size=small dataset.path=FOLDER
defaults:
  - override /algorithm: []
  - override /rules: []

name: clustering
study: clustering
figures: []
size:
  repeats: 1
records: [2000]
sets: ${set_ladder.${size.name}}
set_ladder:
  smoke: [persons]
  small: [cora, chicago, affiliations, patent-names, fake-1000, abt-buy, amazon-google, wdc-products]
  paper: [cora, chicago, affiliations, patent-names, fake-1000, abt-buy, amazon-google, wdc-products, cddb, review-respiratory, dblp-acm,
    musicbrainz-20k, rldata-10000, historical-50k]
algorithms:
  components: {function: "erbench.experiments.studies.learned.graph_clusterers:connected_components"}
  average: {function: "erbench.experiments.studies.learned.graph_clusterers:average_linkage"}
  centre: {function: "erbench.experiments.studies.learned.graph_clusterers:centre"}
  markov: {function: "erbench.experiments.studies.learned.graph_clusterers:markov"}
  correlation: {function: "erbench.experiments.studies.learned.graph_clusterers:correlation"}
  biconnected: {function: "erbench.experiments.studies.learned.graph_clusterers:biconnected_components"}
