"""What `mapreduce` and `spark` share: one dataflow of scans and reductions over buckets, on either runtime.

A distributed algorithm takes a `Request` and returns a `Delivery`. It reads, names and writes on its workers.
"""
