"""The study of rule sets, in which exact algorithms and peers must find the same entities."""
