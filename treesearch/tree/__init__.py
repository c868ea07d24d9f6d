"""Immutable trees: structure, prediction, storage and growing."""
