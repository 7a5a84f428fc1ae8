"""The built-in studies. A file `NAME_study.py` anywhere in this package is the study that a config calls NAME."""
