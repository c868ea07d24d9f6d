"""Shrinking a fitted forest to a budget of nodes."""
