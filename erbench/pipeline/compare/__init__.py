"""Comparison: a vector of similarities for each candidate pair."""
