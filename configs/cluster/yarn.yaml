# HDFS and YARN of each size, on hosts that are made on this machine. Both MapReduces and Spark run on them.
workers: [2, 4]
yarn: true
