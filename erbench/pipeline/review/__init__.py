"""A result as a person checks it: the columns' roles, the reasons for a verdict, and the doubtful cases."""
