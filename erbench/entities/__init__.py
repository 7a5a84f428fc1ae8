"""From shared keys to entities: blocks, components, names and the fingerprint."""
