"""Scores against many rows, and the best few of them."""
