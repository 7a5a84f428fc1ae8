"""The conditions that two numbers, days or places are at most so far apart."""
