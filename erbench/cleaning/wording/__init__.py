"""An anomaly in words: which record it is in, what was wanted, and what was found."""
