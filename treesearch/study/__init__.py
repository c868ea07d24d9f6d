"""Paired experiments: protocols, running, bias and statistics."""
