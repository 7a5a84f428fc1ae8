"""The checks, from those on one cell to those across all rows, and the compiler that makes them from rules."""
