# @package _global_
# The evaluation that Wilcke plans: the paper's pipes on 10^6 tuples and 2, 4 and 8 Spark workers, by stage.
defaults:
  - override /algorithm: []
  - override /rules: []
  - override /cluster: standalone

name: ddup
study: learned
size:
  repeats: 1
  timeout: 1800
cluster:
  workers: [2, 4, 8]
  executor_mb: 768
sets: [persons]
ladder: {smoke: [2000], small: [100000], paper: [1000000]}
algorithms:
  ddup-spark:
    function: erbench.experiments.studies.learned.learners:analyse_on_spark
    options:
      pipeline:
        pipes:
          - preprocess: {lower: true, trim: true, remove: "[-.']"}
          - sorted_neighbourhood: {key: [born, family_name], window: 4}
          - suffix_array: {key: [house, zip], shortest: 6, largest_block: 10}
          - compare: {ssn: levenshtein, given_name: jaro_winkler, family_name: jaro_winkler, born: levenshtein, street: jaro_winkler, zip: levenshtein}
          - training_set: {size: 2000, test: 0.4}
          - decision_tree: {depth: 5}
          - closure: {threshold: 0.5}
