"""Plans runs, supervises their processes, judges and records them. It knows no study, tool or algorithm by name."""
