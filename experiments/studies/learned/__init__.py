"""The study of learned deduplication, in which tools get no rules and are scored against the gold."""
