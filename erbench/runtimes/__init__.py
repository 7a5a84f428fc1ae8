"""Spark and Hadoop plumbing. It moves packets and lines, and knows nothing of records.

A `Runtime` runs two kinds of job. A scan maps pieces of the input to packets, and a reduction takes all packets of one
bucket, which is a partition of the shuffle. A packet's channel names the kind of rows in it.
"""
