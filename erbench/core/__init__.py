"""What every layer stands on, and which knows nothing of records: kernels, threads, memory, digests and progress."""
