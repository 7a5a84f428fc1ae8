"""Blocking: choosing the few pairs of records that are worth comparing."""
