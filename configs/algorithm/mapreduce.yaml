# @package algorithms.mapreduce
function: erbench.algorithms.mapreduce:mapreduce
