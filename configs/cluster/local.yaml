# This machine as it is: Spark in local mode, and mrjob's own runner.
workers: []
