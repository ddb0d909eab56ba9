"""A running chain."""
