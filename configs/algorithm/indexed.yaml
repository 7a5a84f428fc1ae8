# @package algorithms.indexed
function: erbench.algorithms.indexed:indexed
