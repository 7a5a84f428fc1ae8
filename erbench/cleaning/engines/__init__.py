"""Where the checks run: on this machine's cores, or on a cluster's workers."""
