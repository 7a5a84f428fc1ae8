# @package algorithms.limit
# It resolves nothing, and gives no answer.
function: erbench.experiments.limit:limit
peer: true
