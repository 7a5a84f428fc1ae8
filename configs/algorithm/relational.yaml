# @package algorithms.relational
function: erbench.algorithms.relational:relational
