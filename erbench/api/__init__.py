"""The Python function behind each command, one module each. Users reach them as `erbench.resolve` and so on."""
