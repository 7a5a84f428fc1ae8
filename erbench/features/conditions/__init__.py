"""The conditions beyond plain equality, one in each file."""
