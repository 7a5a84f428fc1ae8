"""Spark and Hadoop plumbing. It moves packets and lines, and knows nothing of records."""
