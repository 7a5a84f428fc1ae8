# @package algorithms.recordlinkage-em
function: erbench.experiments.learning_peers:recordlinkage
peer: true
