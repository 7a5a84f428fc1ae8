"""Data cleaning, after the SSSIHL framework: checks at the element, business and industry levels."""
