# @package algorithms.dedupe
function: erbench.experiments.learners:deduplicate
peer: true
