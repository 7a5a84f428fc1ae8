"""Takes one run: its input without the gold, its place on a cluster, its process, and what that cost."""
