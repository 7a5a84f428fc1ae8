"""Draws the report of any study: one page, with its figures and tables also as files."""
