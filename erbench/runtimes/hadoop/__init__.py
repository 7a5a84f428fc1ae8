"""Jobs on Hadoop MapReduce, through mrjob."""
