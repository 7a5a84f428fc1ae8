"""What a cleaning found, and the files in which it is handed over."""
