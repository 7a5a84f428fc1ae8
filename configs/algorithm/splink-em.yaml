# @package algorithms.splink-em
function: erbench.experiments.learning_peers:splink
peer: true
