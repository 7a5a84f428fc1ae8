# @package algorithms.recordlinkage
function: erbench.experiments.peers.recordlinkage_peer:link_records
