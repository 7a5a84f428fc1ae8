# @package algorithms.sorted-neighbourhood
function: erbench.experiments.studies.approximate.sorted_neighbourhood:sorted_neighbourhood
approximate: true
grid:
  window: [2, 8, 32]
