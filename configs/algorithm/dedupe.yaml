# @package algorithms.dedupe
function: erbench.experiments.studies.learned.learners:deduplicate
