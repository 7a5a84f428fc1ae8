"""Excel workbooks. Import these modules only where one is at hand, since openpyxl would slow every command's start."""

MOST_ROWS = 1 << 20
"""The rows of a sheet in Excel, with its header."""
