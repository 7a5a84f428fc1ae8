"""Clustering: from weighted pairs to entities."""
