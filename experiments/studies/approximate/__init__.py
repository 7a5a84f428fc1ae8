"""Algorithms that may miss matches: two examples, and the report of recall against time."""
