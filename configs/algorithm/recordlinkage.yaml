# @package algorithms.recordlinkage
function: erbench.experiments.recordlinkage_peer:link_records
peer: true
