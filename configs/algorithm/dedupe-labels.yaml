# @package algorithms.dedupe-labels
function: erbench.experiments.studies.learned.learners:with_labels
options: {count: 500}
