"""Data for experiments: synthetic records with their truth, samples, and replicas."""
