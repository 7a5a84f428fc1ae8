# @package algorithms.recordlinkage-em
function: erbench.experiments.peers.learning_peers:recordlinkage
