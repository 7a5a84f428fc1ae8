"""A real cluster of HDFS and YARN, on hosts that are made on this machine."""
