"""Finds regressions between two folders of runs, or two revisions of the code."""
