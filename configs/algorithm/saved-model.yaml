# @package algorithms.saved-model
function: erbench.experiments.studies.learned.learners:by_saved_model
