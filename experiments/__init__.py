"""The harness: plan the runs of an experiment, run each in its own process, judge them, and report."""
