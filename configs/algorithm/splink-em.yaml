# @package algorithms.splink-em
function: erbench.experiments.peers.learning_peers:splink
