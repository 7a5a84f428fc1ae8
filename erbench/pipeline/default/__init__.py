"""What `dedupe` and `label` do when they are given no pipeline."""
