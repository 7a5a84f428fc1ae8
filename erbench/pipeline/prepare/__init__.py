"""The first pipes: from input files to a corpus whose cells are in one form."""
