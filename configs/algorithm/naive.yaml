# @package algorithms.naive
function: erbench.algorithms.naive:naive
