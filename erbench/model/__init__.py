"""The model behind `dedupe`, as far as it looks at two records alone. So a saved one is a condition like any other."""
