# @package algorithms.spark
function: erbench.algorithms.spark:spark
