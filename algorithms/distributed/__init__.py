"""What `mapreduce` and `spark` share: one dataflow of scans and reductions over buckets, on either runtime.

A distributed algorithm takes a `Request` and returns a `DistributedResult`. It reads, names and writes on its workers.
"""
