"""Trials of the laws on which the algorithms rely, for `erbench check`."""
