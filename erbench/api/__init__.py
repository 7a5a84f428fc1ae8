"""The Python function behind each command, one module each. `erbench` itself lends them under their own names."""
