# @package algorithms.f-swoosh
function: erbench.algorithms.f_swoosh:f_swoosh
