"""Classification: from a pair's similarities to its match weight."""
