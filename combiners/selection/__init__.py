"""Choosing an ensemble's members, as search in a space of committees."""
