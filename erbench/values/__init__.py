"""What a cell means: whether it is missing, its normal forms and tokens, and the number or date that it stands for."""
