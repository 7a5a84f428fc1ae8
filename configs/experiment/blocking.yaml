# @package _global_
# Pair completeness against candidates and time. docs/studies.md says how to add embeddings, your data or your blocker:
# erbench run experiment=blocking size=small dataset.path=FOLDER
defaults:
  - override /algorithm: []
  - override /rules: []

name: blocking
study: blocking
figures: []
size:
  repeats: 1
ladder: {smoke: [1000], small: [3000], paper: [100000]}
sets: ${set_ladder.${size.name}}
set_ladder:
  smoke: [persons]
  small: [abt-buy, amazon-google, dblp-acm, cora, persons]
  paper: [abt-buy, amazon-google, dblp-acm, fodors-zagats, tmdb-tvdb, cora, musicbrainz-20k, chicago, patent-names, rldata-10000, historical-50k,
    fake-1000, persons]
algorithms:
  top_k:
    function: erbench.experiments.studies.blocking.blocker_tools:by_pipe
    options: {pipe: top_k}
    grid: {k: [2, 10, 30]}
  meta_blocking:
    function: erbench.experiments.studies.blocking.blocker_tools:by_pipe
    options: {pipe: meta_blocking}
    grid: {k: [2, 10, 30]}
  learned_keys:
    function: erbench.experiments.studies.blocking.blocker_tools:by_learned_keys
    grid: {keys: [4, 96]}
  standard:
    function: erbench.experiments.studies.blocking.blocker_tools:by_key_columns
    options: {pipe: standard}
    grid: {first: [4, 8, 16]}
  sorted_neighbourhood:
    function: erbench.experiments.studies.blocking.blocker_tools:by_key_columns
    options: {pipe: sorted_neighbourhood}
    grid: {window: [2, 4, 16]}
  suffix_array:
    function: erbench.experiments.studies.blocking.blocker_tools:by_key_columns
    options: {pipe: suffix_array}
    grid: {largest_block: [16, 64]}
