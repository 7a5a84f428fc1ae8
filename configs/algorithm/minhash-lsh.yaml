# @package algorithms.minhash-lsh
function: erbench.experiments.studies.approximate.minhash_lsh:minhash_lsh
approximate: true
grid:
  bands: [2, 8, 32]
