# @package algorithms.mapreduce
# `mapreduce` without its finish on one task, so that even a small graph takes rounds.
function: erbench.algorithms.mapreduce:mapreduce
options:
  limits: {edges_for_a_task: 0}
