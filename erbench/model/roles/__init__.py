"""What a column is for: its role, the fields that it gives, and how names, addresses and products are compared."""
