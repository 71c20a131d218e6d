"""Queries: measures, the scanner that fuses them into few statements, and row comparison."""
