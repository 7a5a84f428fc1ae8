# @package algorithms.r-swoosh
function: erbench.algorithms.r_swoosh:r_swoosh
