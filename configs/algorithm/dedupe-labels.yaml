# @package algorithms.dedupe-labels
function: erbench.experiments.learners:with_labels
peer: true
options: {count: 500}
