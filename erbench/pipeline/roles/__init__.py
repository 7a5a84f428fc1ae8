"""What a column is for: its role, how that is found, and what is known of names, addresses and products."""
