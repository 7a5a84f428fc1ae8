"""What is made of a result for people: the summary, merged records and pictures."""
