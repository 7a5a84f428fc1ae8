# @package algorithms.mapreduce-paper
function: erbench.algorithms.mapreduce_paper:mapreduce_paper
