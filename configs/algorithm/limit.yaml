# @package algorithms.limit
# It resolves nothing, and gives no answer.
function: erbench.experiments.studies.rule_sets.limit:limit
