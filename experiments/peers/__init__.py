"""Other people's tools, set up to run in the studies. Each loads only what it needs, since start-up may be timed."""
