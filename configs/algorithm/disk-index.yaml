# @package algorithms.disk-index
function: erbench.algorithms.disk_index:disk_index
